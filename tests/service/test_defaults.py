"""With no configuration, one user who takes all that they can leaves others room to work."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD
from service import after, after_mounting, require_root, run, simulated
from wire import ALICE, BOB, KIB, MIB, Refused, User, expect, pb, refusal, summing, view


def in_cgroup(service, memory):
    """A wrapper under which the daemon finds that its cgroup has this much memory."""
    limit = service.directory / "memory.max"
    limit.write_text(f"{memory}\n")
    return after_mounting(
        "mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory\n"
        f"cp {limit} /sys/fs/cgroup; cp {limit} /sys/fs/cgroup/memory/memory.limit_in_bytes"
    )


def exhaust(take, sizes=(None,)):
    """Takes things of each size until they are refused, and returns the last refusal."""
    for size in sizes:
        with pytest.raises(Refused) as caught:
            while True:
                take(size)
    return caught.value.reply


def upload_and_sum(client, size=64 * MIB, summed=None):
    staging, buffer = client.allocate_host(8 * MIB), client.allocate(size)
    client.memory(staging)[:] = b"\2" * 8 * MIB
    for offset in range(0, size, 8 * MIB):
        copy = {
            "destination": view(buffer, 8 * MIB, offset=offset),
            "source": view(staging, 8 * MIB),
        }
        client.call(stream=client.stream, copy=copy)
    assert client.sum(buffer, summed or size) == 2 * (summed or size)


def unpinned(client):
    """Arenas are charged from the start, so a test need not fill them."""

    def place(size):
        client.place(size)
        os.close(client.descriptors.pop())

    return place


def test_a_user_who_fills_every_pool_and_leaves_names_starves_nobody(service):
    service.start(wrapper=in_cgroup(service, 512 * MIB))
    alice, root = service.connect(ALICE), service.connect()
    names = map(str, range(10_000))
    sizes = 32 * MIB, 2 * MIB, 256 * KIB
    reply = exhaust(lambda size: alice.publish(next(names), size), sizes)
    expect(reply, "NO_MEMORY", "other users")
    expect(exhaust(unpinned(alice), (*sizes, 1)), "NO_MEMORY", "kept for others")
    for device in 0, None:
        assert root.pool(device)["reserved_bytes"] > 0.6 * root.pool(device)["limit_bytes"]
    upload_and_sum(service.connect(BOB))


def test_a_lone_user_fills_most_of_a_gpu_and_leaves_some(service):
    """The daemon's own scratch memory leaves so small a GPU less room than its pool's limit."""
    service.start(backend="cuda", env=simulated(SMS=1, MEMORY_MIB=448))
    alice = service.connect(ALICE)
    expect(exhaust(alice.allocate, (32 * MIB, 2 * MIB)), "NO_MEMORY", "other users")
    assert alice.pool()["used_bytes"] > 224 * MIB
    upload_and_sum(service.connect(BOB), summed=64 * KIB)


def test_each_greedy_user_leaves_room_for_the_next(service):
    root = service.start("[memory]\npinned_limit = 8G").connect()
    held = []
    for user in ALICE, BOB:
        exhaust(unpinned(service.connect(user)), (1024 * MIB, 128 * MIB, 2 * MIB))
        held.append(root.used(user)["pinned_bytes"] // MIB)
    assert held == [7168, 896]
    upload_and_sum(root, 8 * MIB)


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_user_keeps_some_room_to_work_whatever_others_then_take(service, backend):
    limits = "[memory]\ncpu_device_limit = 600M\ndevice_limit = 600M"
    root = service.start(limits, backend, simulated(SMS=1, MEMORY_MIB=1024)).connect()
    alice, bob = service.connect(ALICE), service.connect(BOB)
    alice.allocate(400 * MIB)
    bob.allocate(110 * MIB)
    alice.release(alice.allocate(2 * MIB))
    expect(exhaust(bob.allocate, (2 * MIB,)), "NO_MEMORY", "other users")
    alice.allocate(32 * MIB)
    for client in alice, bob, alice:
        expect(exhaust(client.allocate, (2 * MIB,)), "NO_MEMORY", "other users")
    root.allocate(40 * MIB)


def test_that_room_is_kept_on_a_gpu_with_less_free_than_its_limit(service):
    root = service.start(backend="cuda", env=simulated(SMS=1, MEMORY_MIB=720)).connect()
    alice, bob = service.connect(ALICE), service.connect(BOB)
    alice.allocate(420 * MIB)
    expect(exhaust(bob.allocate, (32 * MIB, 2 * MIB)), "NO_MEMORY", "other users")
    alice.allocate(2 * MIB), alice.allocate(20 * MIB)
    expect(exhaust(alice.allocate, (32 * MIB, 2 * MIB)), "NO_MEMORY", "other users")
    root.allocate(38 * MIB)


def test_that_room_is_kept_for_memory_that_was_reused(service):
    service.start("[memory]\ncpu_device_limit = 600M")
    alice, bob = service.connect(ALICE), service.connect(BOB)
    for buffer in [bob.allocate(16 * MIB) for _ in range(25)]:
        bob.release(buffer)
    for _ in range(25):
        alice.allocate(16 * MIB)
    expect(exhaust(bob.allocate, (32 * MIB, 2 * MIB)), "NO_MEMORY", "other users")
    alice.allocate(20 * MIB)


def test_an_old_version_counts_only_on_its_own_device(service):
    env = simulated(SMS=1, DEVICES=2, MEMORY_MIB=1024)
    root = service.start("[memory]\ndevice_limit = 240M", "cuda", env).connect()
    alice, bob = service.connect(ALICE), service.connect(BOB)
    table = alice.allocate(150 * MIB)
    layout = {"dtype": pb.DTYPE_UINT8, "shape": [150 * MIB]}
    alice.call(
        publish={"buffer": table, "name": b"t", "layout": layout, "access": pb.ACCESS_EVERYONE}
    )
    bob.open(f"{ALICE.uid}/t")
    alice.release(table), alice.remove("t"), root.allocate(150 * MIB, 1)
    bob.allocate(30 * MIB, 1)
    alice.allocate(30 * MIB, 1), alice.allocate(60 * MIB, 0)


def test_a_quota_or_a_private_daemon_gives_the_whole_pool(service):
    limit = "[memory]\npinned_limit = 1G\n"
    service.start(f"{limit}[user {ALICE.uid}]\npinned_bytes = unlimited")
    expect(refusal(service.connect(BOB).place, 1024 * MIB), "NO_MEMORY", "kept for others")
    service.connect(ALICE).place(1024 * MIB)
    script = "import os, wire; wire.Client(os.environ['GPUOFFLOAD_SOCKET']).place(1 << 30)"
    path = f"{Path(__file__).parent}:{Path(__file__).parent.parent}"
    command = ["--backend", "cpu", "--config", service.config, "--", sys.executable, "-Bc", script]
    result = run(*command, env={"PYTHONPATH": path})
    assert result.returncode == 0, result.stderr


def test_keeping_another_user_s_old_versions_counts_as_taking_room(service):
    service.start("[memory]\ncpu_device_limit = 200M")
    alice, bob = service.connect(ALICE), service.connect(BOB)

    for _ in range(20):
        bob.publish("table", 16 * MIB, access=pb.ACCESS_EVERYONE)
        reply = alice.ask(open={"handle": next(alice.numbers), "name": b"%d/table" % BOB.uid})
    expect(reply, "NO_MEMORY", "other users")
    bob.publish("table", 16 * MIB)


@pytest.mark.parametrize("gpu", [None, {}, {"INTEGRATED": 1}], ids=["cpu", "gpu", "integrated"])
def test_the_limits_in_main_memory_leave_a_quarter_of_it(service, gpu):
    memory = 1000 * MIB
    options = {} if gpu is None else {"backend": "cuda", "env": simulated(MEMORY_MIB=4096, **gpu)}
    pools = service.start(wrapper=in_cgroup(service, memory), **options).connect().status()["pools"]
    total = sum(pool["limit_bytes"] for pool in (pools[1:] if gpu == {} else pools))
    assert total + memory // 10 == memory * 3 // 4


def test_handles_and_queues_of_all_users_stay_within_a_tenth_of_memory(service):
    memory = 160 * MIB
    root = service.start(wrapper=in_cgroup(service, memory)).connect()
    before, counts = service.memory("RssAnon"), []
    for user in ALICE, BOB:
        client = service.connect(user)
        buffer, stream = client.allocate(8), client.stream
        names = map(str, range(10_000))
        reply = exhaust(lambda _, c=client, n=names: c.publish(next(n)))
        expect(reply, "OVER_QUOTA", "names", "bookkeeping_limit")
        expect(exhaust(lambda _, c=client: c.new_stream()), "OVER_QUOTA", "handles", "bookkeeping")
        client.endless(buffer)
        work = {"stream": stream, "reduce": summing(view(buffer, 8))}
        numbers = client.send(*[client.request(**work) for _ in range(1000)])
        expect(client.wait(numbers[-1]), "OVER_QUOTA", "queued_operations", "bookkeeping_limit")
        counts.append(root.used(user))
    assert all(counts[0][quota] > counts[1][quota] > 5 for quota in ("handles", "names"))
    assert root.sum(root.allocate(8), 8) == 0
    if not re.search("lib[at]san", service.proc("maps").read_text()):
        assert service.memory("RssAnon") - before < memory // 10 + 6 * MIB  # three users' slabs


def test_connections_are_within_the_bookkeeping_limit_too(service):
    service.start("[memory]\nbookkeeping_limit = 2M")
    expect(exhaust(lambda _: service.connect(ALICE)), "OVER_QUOTA", "connections", "bookkeeping")
    bob = service.connect(BOB)
    # No connection is roomy under this limit, and a long batch is served all the same.
    numbers = bob.send(*[bob.request(least_loaded={}) for _ in range(1000)])
    assert {bob.wait(number).code for number in numbers} == {pb.CODE_OK}
    assert bob.used(BOB)["unread_replies"] == 0


@pytest.mark.parametrize("thing", ["connections", "arenas", "rings"])
def test_no_user_takes_all_descriptors_and_an_administrator_always_gets_in(service, thing):
    require_root()
    service.start(wrapper=after("ulimit -n 128"))

    def take_all(user):
        with contextlib.suppress(Refused):
            first = service.connect(user)
            while thing == "arenas":
                unpinned(first)(2 * MIB)
            while thing == "rings":
                service.connect(user).new_rings()
        expect(exhaust(lambda _: service.connect(user)), "NO_DESCRIPTORS", "kept for others")

    take_all(ALICE)
    assert len(service.descriptors()) > 64
    upload_and_sum(service.connect(BOB), 8 * MIB)
    for uid in range(62000, 62004):
        take_all(User(uid, uid))
    command = [BUILD / "bin" / "gpuoffloadctl", "disconnect", "1", "--socket", service.socket]
    subprocess.run(command, check=True)


@pytest.mark.parametrize("method", ["allocate", "allocate_host"])
def test_no_user_takes_all_memory_mappings(service, method):
    (service.directory / "count").write_text("60\n")
    script = f"mount --bind {service.directory}/count /proc/sys/vm/max_map_count"
    alice = service.start(wrapper=after_mounting(script)).connect(ALICE)
    expect(exhaust(getattr(alice, method), [MIB + 1]), "NO_MEMORY", "vm.max_map_count")
    upload_and_sum(service.connect(BOB), 8 * MIB)


def test_one_user_s_slow_pins_leave_a_thread_for_others(service):
    switch, release = service.directory / "switch", service.directory / "release"
    service.start(backend="cuda", env=simulated(PIN_HOLD=switch, PIN_RELEASE=release))
    alice, bob = service.connect(ALICE), service.connect(BOB)
    switch.touch()
    pins = [alice.submit(pin_arena={"handle": alice.map(alice.place(1)[1])}) for _ in range(8)]
    alice.ping()
    bob.start_rings()
    release.touch()
    assert {alice.wait(number).code for number in pins} == {pb.CODE_OK}


@pytest.mark.parametrize("order", [1, -1], ids=["bob last", "bob first"])
def test_users_take_turns_at_getting_device_memory(service, order):
    """The pool has room for two buffers, so Bob gets none if he waits for all of Alice's."""
    service.start("[memory]\ncpu_device_limit = 4M")
    clients = {service.connect(ALICE): 10, (bob := service.connect(BOB)): 1}
    with service.frozen():
        numbers = {
            each: each.send(
                *[each.request(allocate={"handle": 100 + n, "size": 2 * MIB}) for n in range(count)]
            )
            for each, count in list(clients.items())[::order]
        }
    expect(bob.wait(numbers[bob][0]), "OK")
