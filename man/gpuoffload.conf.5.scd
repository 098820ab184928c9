gpuoffload.conf(5)

# NAME

gpuoffload.conf - configuration of gpuoffloadd

# DESCRIPTION

/etc/gpuoffload.conf is an optional INI file. Each key below is shown with its
default. A reload applies a change at once, unless the key is said to need a
restart. A # or ; starts a comment at the start of a line or after a space,
unless it is inside a value in quotes.

A size looks like 512M, 2 GiB, 25% or unlimited. All units are powers of 1,024.
A limit under 256 KiB must have its unit, so that a forgotten one, as in 90, is
an error. "Main memory" means the machine's, or the limit of the daemon's cgroup
if that is less.

A key that is given twice, or a limit above the memory that it limits, gets a
warning with its line. The file is still used, and the later value counts.

The manual's glossary.md defines arena, slab, slice and other terms.

# [daemon]

*drain_seconds* = 10
	How long the daemon waits for queued work when it is told to stop.

*hang_seconds* = 30
	A device that has work, but finishes no slice of it for this long, has
	failed. Opening the devices, allocating and pinning may each take ten times
	as long. Pinning memory for a GPU, or giving it back, can hold up the
	device, so that time is not counted, up to 8 seconds for each GiB.

The other keys of this section need a restart.

*backend* = auto
	With cuda, the daemon fails unless it has a GPU. With cpu, it ignores the
	GPUs. With auto, it does without GPUs only where there is no driver or no
	GPU. The CPU is available as a device in every case.

*socket* =
	The socket's path. If it is empty, the path is as *gpuoffloadd*(8) says.
	Under systemd, the socket unit decides this key and the next two instead.

*socket_group* =
	The socket's group. If it is empty, the group is gpuoffload, if that exists.

*socket_mode* = 0660
	The socket's permissions, in octal.

*poll_microseconds* = 50
	How long a thread looks for more work before it sleeps. Polling makes small
	requests faster, and costs CPU time.

*slice_size* = 0
	How many bytes of a job run before another client may take a turn. 0 lets
	each device choose. Any other size overrides the tuned slice sizes.

*tuning_file* =
	Where *gpuoffloadctl tune* saves its results. If it is empty, the file is
	tuning.json in $STATE_DIRECTORY, which for the system service is
	/var/lib/gpuoffload. A private daemon then has no file, and *none* gives any
	daemon none. To let the system service write in another folder, add
	ReadWritePaths to its unit.

*state_directory* =
	Where names are kept, so that they outlive the daemon. With none, they are
	not. If it is empty, it is $GPUOFFLOAD_STATE_DIRECTORY or else
	$STATE_DIRECTORY, which the units set. A private daemon ignores both. Only one
	daemon can use a directory.

# [cpu]

These keys need a restart.

*threads* = 0
	How many threads work for the CPU device. 0 means as many as the affinity
	mask and the cgroup allow.

*isa* = auto
	The instruction set to use: auto, avx512, avx2 or baseline.

# [cuda]

This key needs a restart.

*gpus* =
	The GPUs to use, out of those that CUDA_VISIBLE_DEVICES leaves visible. Give
	indices, ranges such as 0-3, or UUIDs, separated by commas. An empty value,
	or all, means every GPU. The indices are CUDA's, which may differ from those
	of nvidia-smi. The start of a UUID is enough, with or without its GPU- or
	MIG-, but digits alone are read as an index. Checking the configuration does
	not check that the GPUs exist.

# [memory]

These limits apply to all users together. By default, those that lie in main
memory come to three quarters of it. If you raise one, lower another.

*pinned_limit* = auto
	The most pinned memory. A percentage is of main memory. Auto means 45% with
	a GPU, 20% without one, and 15% with an integrated GPU.

*device_limit* = auto
	The most memory to take on each GPU. A percentage is of that GPU's memory.
	Auto means 90%. An integrated GPU shares main memory, and gets 40% of that.

*cpu_device_limit* = auto
	The most memory for the CPU device's buffers. A percentage is of main
	memory. Auto means 20% with a GPU, 45% without one, and 10% with an
	integrated GPU.

*bookkeeping_limit* = 10%
	The most memory for connections, handles, names, queued operations,
	expressions and unread replies. A percentage is of main memory. Each of
	those has a fixed part of it, of which one user may take what other users
	have left, less an eighth. This applies whatever their quotas are.

*device_reserve* = 64M
	How much unused memory each device may keep indefinitely, ready for the next
	allocation.

*idle_seconds* = 10
	How long any other unused memory is kept. It is given back at once when the
	last client leaves.

# [quota]

Each quota limits one user, over all of their connections. The same keys may
stand in a section [user _NAME_], which overrides them for the user with that
name or uid. A section for an unknown name is ignored, with a warning. A uid
needs no account.

With auto, a user may fill most of each pool, but must leave room for other
users, as the manual's operations.md explains. Any other value, even unlimited,
replaces that rule. On a private daemon's own socket, auto means unlimited.

*pinned_bytes* = auto
	The arenas that hold the user's host buffers. Small buffers share arenas of
	256 KiB to 2 MiB. A buffer over 1 MiB has its own, rounded up to whole
	pages.

*device_bytes* = auto
	The user's device buffers, names and scratch, each rounded up to 256 bytes.
	A percentage is of all the GPUs together, or of main memory if there is no
	GPU.

	A user's buffers of up to 1 MiB share slabs of 2 MiB. The gaps in those
	slabs are not charged, but they are limited. The user gets no more slabs on
	a device once the gaps there add up to this quota plus 4 MiB.

*kept_bytes* = auto
	The user's names in the state directory. Each array counts 1 KiB more than its
	elements, rounded up to 4 KiB, and each name a further 12 KiB. A percentage is
	of that file system. Here auto means 50%, and leaving room for other users, on
	a private daemon too. Whatever the quota, a tenth of the file system stays
	free.

*connections* = 8192
	The user's connections. An administrator's are counted but never refused. A
	user may have the same number of pairs of rings.

	An arena also ties up one of the daemon's file descriptors at three times:
	before the client has received it, before it is pinned, and while it waits
	to be closed after being released unpinned. A user may have this quota plus
	256 arenas in each of those states.

*handles* = 131072
	The user's buffers, streams, events and plans. A plan counts as one, plus
	one for each of its streams and steps.

*names* = 4096
	The names that the user has published. One with keys counts once for each.

*queued_operations* = 131072
	The user's requests that have not yet been answered.

*expressions* = 131072
	The expressions in the user's plans and queued operations.

*unread_replies* = 64M
	The memory for replies that the user's clients have not yet read, and for
	large requests that have only partly arrived. A connection that exceeds this
	is dropped.

# EXAMPLE

```
[quota]
device_bytes = 25%

[user root]
device_bytes = 60 GiB
```

# SEE ALSO

*gpuoffloadd*(8)

The manual is installed in share/doc/gpuoffload. There, operations.md explains
how to apply a change, and examples/gpuoffload.conf is a file to start from.
