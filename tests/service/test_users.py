"""What one user can and cannot do to, or learn about, another."""

import os

import pytest
from harness import wait_until
from wire import ALICE, BOB, CAROL, KIB, MIB, User, expect, pb, refusal, summing, view

TEAM = 61100
SHARED = f"{ALICE.uid}/table"


def test_another_connection_s_handles_mean_nothing(service, client):
    buffer, stream = client.allocate(KIB), client.stream
    client.fill(buffer, KIB, 7)
    _, unpinned = client.place(KIB)
    other = service.connect()
    other.numbers = iter(range(100, 200))
    expect(refusal(other.release, buffer), "INVALID", "no object")
    expect(other.attempt(reduce=summing(view(buffer, KIB))), "INVALID", "no buffer")
    expect(other.ask(stream=stream, acknowledge={}), "INVALID", "no stream")
    expect(other.ask(pin_arena={"handle": unpinned.arena}), "INVALID", "no arena")
    other.call(allocate={"handle": buffer, "size": KIB})
    other.fill(buffer, KIB, 1)
    other.release(buffer)
    assert client.sum(buffer, KIB) == 7 * KIB


@pytest.mark.parametrize("size", [1, 1001, MIB + 3])
def test_device_memory_that_another_left_behind_reads_as_zeros(service, backend, size):
    service.start("[memory]\nidle_seconds = 3600", backend)
    first, second = service.connect(), service.connect()
    secret = first.allocate(size)
    first.fill(secret, size, 0xAB)
    first.release(secret)
    reserved = first.pool()["reserved_bytes"]
    buffer = second.allocate(size)
    assert second.pool()["reserved_bytes"] == reserved, "the same memory should have been reused"
    host = second.allocate_host(size)
    second.memory(host)[:] = b"\1" * size
    copy = {"destination": view(host, size), "source": view(buffer, size)}
    second.call(stream=second.stream, copy=copy)
    assert second.memory(host) == bytes(size)
    expect(second.attempt(reduce=summing(view(buffer, size + 1))), "INVALID", "out of bounds")


def test_an_arena_never_passes_to_another_client(service, client):
    secret = client.allocate_host(KIB)
    client.memory(secret)[:] = b"\xab" * KIB
    client.release(secret)
    other = service.connect()
    _, placement = other.place(KIB)
    assert placement.arena not in client.arenas
    assert not any(os.pread(other.descriptors[0], placement.arena_size, 0))


@pytest.mark.parametrize(
    ("access", "readers"),
    [
        (pb.ACCESS_OWNER, {"owner", "root"}),
        (pb.ACCESS_GROUP, {"owner", "root", "primary", "supplementary"}),
        (pb.ACCESS_EVERYONE, {"owner", "root", "primary", "supplementary", "stranger"}),
    ],
)
def test_the_publisher_chooses_who_may_open_and_see_a_name(service, access, readers):
    service.start().connect(ALICE).publish("table", value=2, access=access, group=TEAM)
    for role, user in {
        "owner": ALICE,
        "root": None,
        "primary": User(BOB.uid, TEAM),
        "supplementary": User(BOB.uid, BOB.gid, (*range(62000, 62100), TEAM)),
        "stranger": BOB,
    }.items():
        client = service.connect(user)
        assert len(client.status()["names"]) == (role in readers), role
        if role in readers:
            buffer = client.open(SHARED)
            assert client.sum(buffer, 256) == 512
            expect(refusal(client.fill, buffer, 256, 0), "DENIED", "read-only")
        else:
            expect(refusal(client.open, SHARED), "NOT_FOUND", "table")


def test_waiting_for_a_name_ends_only_when_it_may_be_opened(service):
    alice, bob = service.start().connect(ALICE), service.connect(BOB)
    waiting = bob.submit(open={"handle": 900, "name": SHARED.encode(), "timeout_ms": -1})
    bob.ping()
    alice.publish("table")
    late = bob.submit(open={"handle": 901, "name": SHARED.encode(), "timeout_ms": -1})
    bob.ping()
    assert waiting not in bob.replies and late not in bob.replies
    alice.publish("table", value=3, access=pb.ACCESS_EVERYONE)
    for number, buffer in (waiting, 900), (late, 901):
        expect(bob.wait(number), "OK")
        assert bob.sum(buffer, 256) == 3 * 256


@pytest.mark.parametrize("access", [pb.ACCESS_OWNER, pb.ACCESS_GROUP], ids=["owner", "group"])
def test_a_name_that_one_may_not_open_looks_absent(service, access):
    alice, bob = service.start().connect(ALICE), service.connect(BOB)

    def answers():
        timed = bob.ask(open={"handle": 900, "name": SHARED.encode(), "timeout_ms": 1})
        replies = [timed, *(refusal(call, SHARED) for call in (bob.open, bob.publish, bob.remove))]
        status = bob.status()
        return [(r.code, r.message) for r in replies], status["names"], status["totals"]["names"]

    absent = answers()
    alice.publish("table", access=access, group=TEAM)
    assert answers() == absent


def test_only_the_owner_and_administrators_change_a_name(service):
    service.start(user=CAROL)
    alice, bob = service.connect(ALICE), service.connect(BOB)
    alice.publish("table", value=1, access=pb.ACCESS_EVERYONE)
    expect(refusal(bob.publish, SHARED), "DENIED", "administrator")
    expect(refusal(bob.remove, SHARED), "DENIED", "administrator")
    expect(refusal(bob.remove, "table"), "NOT_FOUND")
    bob.publish("table", value=9)
    assert alice.sum(alice.open("table"), 256) == 256
    for administrator in service.connect(), service.connect(CAROL):
        alice.publish("table")
        administrator.publish(SHARED, value=3)
        assert alice.sum(alice.open("table"), 256) == 3 * 256
        assert administrator.used(ALICE)["names"] == 1
        administrator.remove(SHARED)
        expect(refusal(alice.open, "table"), "NOT_FOUND")


def test_a_name_outlives_its_publisher_and_stays_charged(service, client):
    alice = service.connect(ALICE)
    alice.publish("table", MIB, access=pb.ACCESS_EVERYONE)
    alice.close()
    remains = {"names": 1, "device_bytes": MIB}
    wait_until(lambda: +client.used(ALICE) == remains, "the publisher to leave")
    bob = service.connect(BOB)
    assert bob.sum(bob.open(SHARED), MIB) == MIB
    assert client.used(BOB)["device_bytes"] == 0
    client.remove(SHARED)
    assert not +client.used(ALICE)


@pytest.mark.parametrize("change", ["replace", "remove"])
def test_readers_pay_for_a_version_once_it_has_lost_its_name(service, change):
    root = service.start(f"[user {BOB.uid}]\ndevice_bytes = 1M").connect()
    alice, carol = service.connect(ALICE), service.connect(CAROL)
    readers = [service.connect(BOB), service.connect(BOB), carol]
    alice.publish("table", 2 * MIB, access=pb.ACCESS_EVERYONE)
    alice.publish("other", access=pb.ACCESS_EVERYONE)
    handles = [reader.open(SHARED) for reader in readers]

    def charges():
        return [root.used(user)["device_bytes"] for user in (ALICE, BOB, CAROL)]

    assert charges() == [2 * MIB + 256, 0, 0]
    assert carol.call(is_current={"handle": handles[2]}).number == 1
    if change == "replace":
        alice.publish("table", value=5)
    else:
        alice.remove("table")
    assert charges() == [512 if change == "replace" else 256, 2 * MIB, 2 * MIB]
    assert carol.call(is_current={"handle": handles[2]}).number == 0
    expect(refusal(readers[0].open, f"{ALICE.uid}/other"), "OVER_QUOTA", "device_bytes")
    for reader, handle in zip(readers, handles, strict=True):
        assert reader.sum(handle, KIB) == KIB
        reader.release(handle)
    assert charges()[1:] == [0, 0]
    assert root.pool()["used_bytes"] == charges()[0]


def test_ordinary_users_see_totals_and_their_own_clients(service, client):
    alice, bob = service.connect(ALICE, command=b"mine"), service.connect(BOB, command=b"secret")
    bob.publish("secret")
    alice.allocate(KIB)
    alice.allocate_host(2 * MIB)
    status = alice.status()
    assert "secret" not in str(status) and [user["uid"] for user in status["users"]] == [ALICE.uid]
    assert (status["totals"]["clients"], status["totals"]["names"]) == (3, 0)
    assert status["clients"] == [
        {
            "id": alice.welcome.client,
            "pid": alice.child,
            "uid": ALICE.uid,
            "user": str(ALICE.uid),
            "command": "mine",
            "pinned_bytes": 2 * MIB,
            "device_bytes": KIB,
            "handles": 2,
            "queued_operations": 0,
        }
    ]
    assert [entry["command"] for entry in client.status()["clients"]] == ["test", "mine", "secret"]


def test_only_an_administrator_disconnects_a_client(service):
    service.start(user=CAROL)
    alice, bob, root = service.connect(ALICE), service.connect(BOB), service.connect()
    alice.endless(alice.allocate(KIB))
    expect(bob.ask(evict={"handle": alice.welcome.client}), "DENIED")
    alice.ping()
    service.connect(CAROL).call(evict={"handle": alice.welcome.client})
    expect(alice.close_reason(), "SHUT_DOWN", "administrator", CAROL.uid)
    wait_until(lambda: not +root.used(ALICE), "everything to come back")
    expect(root.ask(evict={"handle": alice.welcome.client}), "NOT_FOUND", alice.welcome.client)
    root.call(evict={"handle": root.welcome.client})
    expect(root.close_reason(), "SHUT_DOWN", "root")


def test_commands_and_names_stay_text(service):
    client = service.start().connect(command=b'"\\\x1b[2J\n\xff\0' + "é".encode() * 200)
    assert client.status()["clients"][0]["command"] == '"\\\x1b[2J\n??' + "é" * 123
    client.publish('"é" \\ %s')
    assert client.status()["names"][0]["name"] == '"é" \\ %s'
    for name in b"a\nb", b"\x1b[2J", b"\xff", b"a\0b", b"", b"a/b/c", b"/a", b"x" * 256:
        reply = client.ask(open={"handle": 900, "name": name})
        expect(reply, "INVALID", "name")
        assert reply.message.isprintable()
