"""Each quota and pool limit: what it refuses, what it says, and that everything comes back."""

import os
import pwd
import random
import socket
import subprocess

import pytest
from harness import BUILD, PATIENCE_SECONDS, wait_until
from service import simulated
from wire import ALICE, BOB, KIB, MIB, Refused, User, expect, pb, refusal, summing, view

BYTES = pytest.mark.parametrize(
    ("quota", "method"), [("device_bytes", "allocate"), ("pinned_bytes", "allocate_host")]
)


@BYTES
def test_bytes_are_counted_for_each_user_over_all_connections(service, quota, method):
    service.start(f"[quota]\n{quota} = 8M\n[user {BOB.uid}]\n{quota} = 12M")
    first, second, bob = service.connect(ALICE), service.connect(ALICE), service.connect(BOB)
    held = getattr(first, method)(6 * MIB)
    reply = refusal(getattr(second, method), 4 * MIB)
    expect(reply, "OVER_QUOTA", quota, ALICE.uid, f"limit is {8 * MIB}", f"with {6 * MIB}")
    getattr(bob, method)(12 * MIB)
    expect(refusal(getattr(bob, method), 1), "OVER_QUOTA", f"limit is {12 * MIB}")
    first.release(held)
    getattr(second, method)(8 * MIB)
    assert bob.status()["totals"]["quota_refusals"] == 2


def test_an_override_can_name_its_user(service):
    nobody = pwd.getpwuid(65534)
    service.start(f"[quota]\nhandles = 1\n[user {nobody.pw_name}]\nhandles = 2")
    named, other = service.connect(User(nobody.pw_uid, nobody.pw_gid)), service.connect(ALICE)
    for client in named, named, other:
        client.new_stream()
    expect(refusal(named.new_stream), "OVER_QUOTA", f"user {nobody.pw_name}", "limit is 2,")
    expect(refusal(other.new_stream), "OVER_QUOTA", f"user {ALICE.uid}", "limit is 1,")


def test_connections(service):
    service.start("[quota]\nconnections = 2")
    first, second = service.connect(ALICE), service.connect(ALICE)
    expect(refusal(service.connect, ALICE), "OVER_QUOTA", "connections", "is 2, with 2 in use")
    service.connect(BOB)
    first.close()
    wait_until(lambda: second.used(ALICE)["connections"] == 1, "the charge to end")
    service.connect(ALICE)


@pytest.mark.parametrize("user", [None, ALICE], ids=["root", "the daemon's own"])
def test_an_administrator_gets_in_with_every_quota_used_up(service, user):
    quotas = ["connections", "handles", "queued_operations"]
    service.start("[quota]\n" + "".join(f"{quota} = 2\n" for quota in quotas), user=user)
    runaway, _ = service.connect(user), service.connect(user)
    buffer = runaway.allocate(8)
    runaway.endless(buffer)
    runaway.endless(buffer)
    runaway.ping()
    rescuer = service.connect(user)
    assert [rescuer.used(user)[quota] for quota in quotas] == [3, 2, 2]
    for arguments in ["status"], ["disconnect", str(runaway.welcome.client)]:
        command = [BUILD / "bin" / "gpuoffloadctl", *arguments, "--socket", service.socket]
        subprocess.run(command, check=True, timeout=PATIENCE_SECONDS)
    expect(runaway.close_reason(), "SHUT_DOWN", "administrator")


def test_handles_count_buffers_streams_events_and_the_steps_of_plans(service):
    client = service.start("[quota]\nhandles = 8").connect()
    buffer = client.allocate(8)
    client.allocate_host(8)
    client.publish("name")
    client.call(new_event={"handle": 900})
    steps = [{"fill": {"destination": view(buffer, 8)}}]
    reply = client.ask(new_plan={"handle": 901, "stream_devices": [0], "steps": steps * 3})
    expect(reply, "OVER_QUOTA", "handles", "is 8, with 4 in use and 5 more")
    client.call(new_plan={"handle": 901, "stream_devices": [0], "steps": steps * 2})
    for call, argument in (client.allocate, 1), (client.place, 1), (client.open, "name"):
        expect(refusal(call, argument), "OVER_QUOTA", "is 8, with 8 in use")
    client.release(901)
    assert client.used()["handles"] == 4


def test_expressions_count_while_a_plan_holds_them(service):
    client = service.start("[quota]\nexpressions = 2").connect()
    byte, word = pb.DTYPE_UINT8, pb.DTYPE_INT32
    load_and_store = bytes([0, byte, word, 0, 0, 0, 0, 1, word, byte, 0, 0, 0, 0])
    program = {"arrays": [view(client.allocate(8), 8)], "instructions": load_and_store}
    store = {"destination": view(client.allocate(8), 8), "source": view(0, 8), "program": program}
    client.call(new_plan={"handle": 900, "stream_devices": [0], "steps": [{"store": store}] * 2})
    expect(client.attempt(store=store), "OVER_QUOTA", "expressions", "is 2, with 2 in use")
    client.release(900)
    expect(client.attempt(store=store), "OK")
    assert client.used()["expressions"] == 0


def test_names(service):
    client = service.start("[quota]\nnames = 2").connect()
    for name in "aba":
        client.publish(name)
    expect(refusal(client.publish, "c"), "OVER_QUOTA", "names", "is 2, with 2 in use")
    client.remove("a")
    client.publish("c")
    assert client.used()["device_bytes"] == 2 * 256


def test_queued_operations_are_refused_at_once_behind_endless_work(service):
    service.start("[quota]\nqueued_operations = 3")
    client, other = service.connect(), service.connect()
    buffer, idle = client.allocate(8), other.allocate(8)
    client.endless(buffer)
    client.endless(buffer)
    client.submit(open={"handle": 900, "name": b"never", "timeout_ms": -1})
    expect(refusal(client.sum, buffer, 8), "OVER_QUOTA", "queued_operations", "is 3, with 3 in use")
    expect(other.attempt(reduce=summing(view(idle, 8))), "OVER_QUOTA", "queued_operations")
    client.close()
    wait_until(lambda: other.used()["queued_operations"] == 0, "the queue to empty")
    assert other.sum(idle, 8) == 0


def test_a_client_that_leaves_too_many_replies_unread_is_dropped(service):
    service.start("[quota]\nunread_replies = 100K")
    deaf, other = service.connect(), service.connect()
    deaf.send(*[deaf.request(status={}) for _ in range(3000)])
    service.wait_for_log("dropped: over the unread_replies quota")
    assert f"the limit is {100 * KIB} bytes" in service.log()
    assert +other.used() == {"connections": 1}


def test_half_of_a_large_frame_is_charged_too(service):
    service.start("[quota]\nunread_replies = 200K")
    first, second, observer = service.connect(), service.connect(), service.connect()
    half = MIB.to_bytes(4, "little") + bytes(100 * KIB)
    first.socket.sendall(half)
    wait_until(lambda: observer.used()["unread_replies"] >= len(half), "the charge")
    second.socket.sendall(half)
    expect(second.close_reason(), "OVER_QUOTA", "unread_replies")


def test_arenas_that_are_never_pinned_cannot_take_all_descriptors(service):
    client = service.start("[quota]\nconnections = 2").connect()
    for _ in range(258):
        last, _ = client.place(1)
        os.close(client.descriptors.pop())
    expect(refusal(client.place, 1), "OVER_QUOTA", "258 arenas")
    client.release(last)
    client.allocate_host(1)


def test_nor_can_those_that_wait_to_be_closed_behind_a_slow_unpinning(service):
    release = service.directory / "release"
    service.start("[quota]\nconnections = 2", "cuda", simulated(UNPIN_HOLD=1, PIN_RELEASE=release))
    leaver = service.connect()
    leaver.allocate_host(1)
    leaver.close()
    client = service.connect()
    wait_until(lambda: client.used()["pinned_bytes"] == 0, "the unpinning to begin")
    for _ in range(258):
        client.release(client.place(1)[0])
        os.close(client.descriptors.pop())
    expect(refusal(client.place, 1), "OVER_QUOTA", "258 arenas waiting to be closed")
    if os.geteuid() == 0:
        service.connect(BOB).allocate_host(1)
    release.touch()
    allocate = {"handle": 1000, "size": 1, "host": True}
    wait_until(lambda: client.ask(allocate=allocate).code == 0, "the arenas to be closed")


@BYTES
def test_a_large_request_is_rounded_up_by_at_most_2_mib(service, backend, quota, method):
    client = service.start(backend=backend).connect()
    device = 0 if quota == "device_bytes" else None
    for size in MIB + 1, 2 * MIB + 1, 5 * MIB - 1, 16 * MIB + 1:
        charged, reserved = client.used()[quota], client.pool(device)["reserved_bytes"]
        getattr(client, method)(size)
        assert 0 <= client.used()[quota] - charged - size <= 2 * MIB
        assert 0 <= client.pool(device)["reserved_bytes"] - reserved - size <= 2 * MIB


@pytest.mark.parametrize(
    ("setting", "method", "code"),
    [
        ("[quota]\ndevice_bytes", "allocate", "OVER_QUOTA"),
        ("[quota]\npinned_bytes", "allocate_host", "OVER_QUOTA"),
        ("[memory]\ncpu_device_limit", "allocate", "NO_MEMORY"),
        ("[memory]\npinned_limit", "allocate_host", "NO_MEMORY"),
    ],
)
def test_the_whole_limit_is_there_after_any_churn(service, setting, method, code):
    limit, generator, held, refusals = 16 * MIB, random.Random(2), [], 0
    service.start(f"{setting} = {limit}")
    clients = [service.connect() for _ in range(3)]
    for _ in range(400):
        if held and generator.random() < 0.4:
            owner, buffer = held.pop(generator.randrange(len(held)))
            owner.release(buffer)
            continue
        owner = generator.choice(clients)
        try:
            held.append((owner, getattr(owner, method)(int(2 ** generator.uniform(0, 22.5)))))
        except Refused as refused:
            expect(refused.reply, code, limit, "in use")
            refusals += 1
    assert refusals > 0
    for owner, buffer in held:
        owner.release(buffer)
    clients[0].release(getattr(clients[0], method)(limit))
    for _ in range(limit // (256 * KIB)):
        getattr(clients[1], method)(256 * KIB)
    expect(refusal(getattr(clients[2], method), 1), code, limit)


@pytest.mark.parametrize("setting", ["[quota]\npinned_bytes", "[memory]\npinned_limit"])
def test_memory_is_unpinned_before_its_room_is_pinned_again(service, setting):
    release = service.directory / "release"
    service.start(f"{setting} = 8M", "cuda", simulated(UNPIN_HOLD=1, PIN_RELEASE=release))
    client = service.connect()
    client.release(client.allocate_host(6 * MIB))
    buffer, placement = client.place(4 * MIB)
    pin = client.submit(pin_arena={"handle": client.map(placement)})
    for _ in range(20):
        client.sum(client.allocate(KIB), KIB)
    assert service.proc("maps").read_text().count("memfd:gpuoffload") == 1
    assert pin not in client.replies
    if "quota" in setting and os.geteuid() == 0:
        service.connect(BOB).allocate_host(4 * MIB)
    release.touch()
    expect(client.wait(pin), "OK")
    assert client.sum(buffer, KIB) == 0


def test_idle_pools_shrink_while_their_client_stays(service, backend):
    config = "[memory]\nidle_seconds = 1\ndevice_reserve = 0"
    client = service.start(config, backend).connect()
    kept = client.allocate(2 * MIB)
    buffers = [client.allocate(4 * MIB), client.allocate(KIB), client.allocate_host(4 * MIB)]
    assert client.pool()["reserved_bytes"] > 6 * MIB
    for buffer in buffers:
        client.release(buffer)
    wait_until(lambda: client.pool()["reserved_bytes"] == 2 * MIB, "the device pool to shrink")
    wait_until(lambda: client.pool(None)["reserved_bytes"] == 0, "the pinned pool to shrink")
    assert [notice.arena_retired for notice in client.notices] == list(client.arenas)
    wait_until(lambda: "memfd:gpuoffload" not in service.proc("maps").read_text(), "unmapping")
    assert client.sum(kept, KIB) == 0


def test_when_the_last_client_leaves_only_names_and_the_reserve_stay(service, backend):
    service.start("[memory]\nidle_seconds = 3600\ndevice_reserve = 4M", backend)
    client = service.connect()
    idle = len(service.descriptors())
    client.publish("kept", 3 * MIB)
    for buffer in [client.allocate(2 * MIB) for _ in range(5)]:
        client.release(buffer)
    assert client.pool()["reserved_bytes"] == 13 * MIB
    client.close()
    wait_until(lambda: len(service.descriptors()) < idle, "the client to be closed")
    pool = service.connect().pool()
    assert (pool["used_bytes"], pool["reserved_bytes"]) == (3 * MIB, 7 * MIB)


def test_a_killed_client_gives_everything_back(service, client):
    victim = service.connect(forked=True)
    device, host = victim.allocate(4 * MIB), victim.allocate_host(4 * MIB)
    victim.place(8 * MIB)
    victim.endless(device)
    victim.endless(host, victim.new_stream())
    victim.call(new_event={"handle": 900})
    victim.submit(stream=victim.stream, record_event={"handle": 900})
    victim.submit(stream=victim.new_stream(), await_event={"handle": 900})
    victim.submit(stream=victim.stream, fill={"destination": view(device, 8)})
    victim.submit(publish={"buffer": device, "name": b"a", "layout": {"dtype": pb.DTYPE_UINT8}})
    victim.submit(open={"handle": 901, "name": b"never", "timeout_ms": -1})
    victim.release(device)
    victim.release(host)
    used = client.used()
    assert used["queued_operations"] == 7
    assert used["device_bytes"] >= 4 * MIB and used["pinned_bytes"] == 12 * MIB
    victim.kill()
    victim.close()
    wait_until(lambda: +client.used() == {"connections": 1}, "everything to come back")
    assert client.pool()["used_bytes"] == client.pool(None)["reserved_bytes"] == 0
    assert client.status()["devices"][0]["running_jobs"] == 0


def test_a_buffer_freed_with_work_in_flight_is_reused_only_afterwards(service, backend):
    client = service.start("slice_size = 16K", backend).connect()
    size = 256 * KIB
    buffer = client.allocate(size)
    client.fill(buffer, size, 3)
    sums = [client.request(stream=client.stream, reduce=summing(view(buffer, size))) for _ in "abc"]
    release = client.request(release={"handle": buffer})
    again = client.request(allocate={"handle": buffer, "size": size})
    replies = [client.wait(number) for number in client.send(*sums, release, again)]
    assert [reply.code for reply in replies] == [pb.CODE_OK] * 5
    assert [reply.results.values[0] for reply in replies[:3]] == [3 * size] * 3
    assert client.used()["device_bytes"] == size


def test_scattered_small_buffers_cannot_hold_the_pool(service):
    service.start("[quota]\ndevice_bytes = 8M")
    alice, bob = service.connect(ALICE), service.connect(BOB)
    kept = []

    def scatter():
        """Leaves two tiny buffers in a new slab, with no room for a large one between them."""
        for _ in range(40):
            spacer = alice.allocate(MIB)
            kept.append(alice.allocate(256))
            alice.release(spacer)
            spacer = alice.allocate(MIB - 256)
            kept.append(alice.allocate(256))
            alice.release(spacer)

    expect(refusal(scatter), "OVER_QUOTA", "device_bytes", "gaps")
    assert bob.pool()["reserved_bytes"] <= 16 * MIB
    bob.allocate(256)
    for buffer in kept:
        alice.release(buffer)
    for _ in range(8):
        alice.allocate(MIB)


def test_unread_descriptors_stay_counted_after_their_connection_ends(service):
    service.start("[quota]\nconnections = 2")
    watcher, hoarders = service.connect(), []
    for _ in range(6):
        hoarders.append(hoarder := service.connect(ALICE))
        for handle in range(1000, 1043):
            allocate = {"handle": handle, "size": 1, "host": True}
            hoarder.send(hoarder.request(allocate=allocate), pb.Request(release={"handle": handle}))
        hoarder.socket.shutdown(socket.SHUT_WR)
        wait_until(lambda: watcher.used(ALICE)["connections"] == 0, "the hoarder to be closed")
    alice = service.connect(ALICE)
    expect(refusal(alice.allocate_host, 1), "OVER_QUOTA", "258 arenas' descriptors unread")
    service.connect(BOB).allocate_host(1)
    hoarders[0].close()
    allocate = {"handle": 1000, "size": 1, "host": True}
    wait_until(lambda: alice.ask(allocate=allocate).code == 0, "the descriptors to be forgotten")


def test_acknowledging_a_refusal_does_not_hide_a_later_failure(service):
    client = service.start("[quota]\nqueued_operations = 3").connect()
    buffer, stream = client.allocate(8), client.stream
    slow = summing(view(buffer, 1 << 26, strides=[0]))
    requests = [
        client.request(stream=stream, reduce=slow),
        client.request(stream=stream, reduce=summing(view(buffer, 9))),
        client.request(stream=stream, reduce=slow),
        client.request(stream=stream, reduce=slow),
        client.request(stream=stream, acknowledge={}),
    ]
    codes = [pb.Code.Name(client.wait(number).code)[5:] for number in client.send(*requests)]
    assert codes == ["OK", "INVALID", "CANCELLED", "OVER_QUOTA", "OK"]
    expect(refusal(client.sum, buffer, 8), "CANCELLED", "out of bounds")


def test_an_administrator_cannot_take_a_name_over_its_owner_s_quota(service):
    root = service.start(f"[user {ALICE.uid}]\ndevice_bytes = 10M").connect()
    service.connect(ALICE).publish("table")
    expect(refusal(root.publish, f"{ALICE.uid}/table", 30 * MIB), "OVER_QUOTA", "device_bytes")
    assert root.used(ALICE)["device_bytes"] == 256
    root.publish(f"{ALICE.uid}/table", 8 * MIB)


def test_a_lowered_limit_applies_to_memory_that_lay_idle(service):
    client = service.start().connect()
    client.release(client.allocate(60 * MIB))
    service.reload("[memory]\ncpu_device_limit = 10M")
    expect(refusal(client.allocate, 60 * MIB), "NO_MEMORY", "(10 MiB)")
