gpuoffloadd(8)

# NAME

gpuoffloadd - share GPUs and pinned memory among processes

# SYNOPSIS

*gpuoffloadd* [_OPTION_...] [*--* _COMMAND_...]

# DESCRIPTION

*gpuoffloadd* owns this machine's GPUs and pinned memory. Programs that use
libgpuoffload connect to its socket to store, filter, reduce, search and share
arrays, and need no CUDA context of their own. The daemon stays in the
foreground, and logs to the journal or to standard error.

Given a _COMMAND_, it is a private daemon. It makes a socket, runs the command
with that socket's path in *GPUOFFLOAD_SOCKET*, and stops when the command ends.
This needs neither root nor systemd. A private daemon reads no configuration
file, and keeps no names on disk, unless you name a file or a directory.

Under systemd, *gpuoffloadd.socket* starts the daemon when the first client
connects.

# OPTIONS

Options override the configuration file.

*--backend* auto|cuda|cpu
	Set the key *backend* of *gpuoffload.conf*(5), which chooses whether to use
	GPUs.

*--threads* _N_
	Set the key *threads*, the number of threads that work for the CPU device.

*--socket* _PATH_
	Listen on this socket. The default is $GPUOFFLOAD_SOCKET. If that is not
	set, it is $XDG_RUNTIME_DIR/gpuoffload/socket, or /run/gpuoffload/socket for
	root and where that variable is not set either. The daemon replaces a socket
	that was left behind, but never one on which another daemon is listening.

*--state-directory* _DIR_
	Set the key *state_directory*, which is where names are kept on disk.

*--config* _FILE_
	Read this configuration file. The default is /etc/gpuoffload.conf, if it
	exists.

*--check-config*
	Check the configuration and exit. A mistake is reported with its file and
	line. So is a doubtful line, but that leaves the exit status 0.

*--help*, *--version*
	Show the usage or the version.

# SIGNALS

*SIGHUP*
	Read the configuration file again. If it is bad, all the old settings stay.

*SIGTERM*, *SIGINT*, *SIGQUIT*, *SIGXCPU*, *SIGALRM*
	Finish the queued work and exit. After *drain_seconds*, or a second signal,
	the work that remains fails.

A private daemon passes these signals on to its command instead, as it does
*SIGUSR1* and *SIGUSR2*. It stops when the command has ended.

# EXIT STATUS

The status is 0 after an orderly stop, 1 for a failure such as a fatal device
error, and 2 for wrong usage. Under systemd, a configuration file or a state
directory that cannot be used gives 78, because a restart would not help. A private daemon exits
with its command's status, or with 1 if the command succeeded but the daemon
failed.

# EXAMPLES

```
gpuoffloadd -- gpuoffloadctl reduce mean,std data.npy
gpuoffloadd --check-config --config new.conf
```

# SEE ALSO

*gpuoffloadctl*(1), *gpuoffload.conf*(5)

The manual is installed in share/doc/gpuoffload. There, operations.md explains
how to run the service, and troubleshooting.md lists symptoms and their causes.
