"""What a client that speaks the protocol itself can reach of a name's versions."""

import pytest
from wire import ALICE, BOB, MIB, expect, pb, summing, view

SHARED = f"{ALICE.uid}/table".encode()


def array(client, key, size, value, room=0, **layout):
    buffer = client.allocate(room or size)
    client.fill(buffer, room or size, value)
    layout = {"dtype": pb.DTYPE_UINT8, "shape": [size], **layout}
    return {"key": key, "buffer": buffer, "layout": layout}


def change(client, kind, *arrays, name=b"table", **fields):
    return client.ask(publish={"name": name, "change": kind, "arrays": arrays, **fields})


def open_key(client, name=b"table", index=0):
    snapshot, buffer = next(client.numbers), next(client.numbers)
    client.call(open_snapshot={"handle": snapshot, "name": name})
    size = client.call(
        open_key={"handle": buffer, "snapshot": snapshot, "index": index}
    ).opened.size
    client.release(snapshot)
    return buffer, size


@pytest.mark.parametrize("room", [0, 1000], ids=["moved", "in place"])
def test_nobody_can_address_spare_room(service, backend, room):
    alice, bob = service.start(backend=backend).connect(ALICE), service.connect(BOB)
    first = array(alice, b"a", 10, 1, room)
    options = {"access": pb.ACCESS_EVERYONE, "reserved_rows": 1000}
    expect(change(alice, pb.CHANGE_PUBLISH, first, **options), "OK")
    old, size = open_key(bob, SHARED)
    expect(change(alice, pb.CHANGE_APPEND, array(alice, b"a", 5, 100)), "OK")
    new, new_size = open_key(bob, SHARED)
    assert (size, bob.sum(old, 10), new_size, bob.sum(new, 15)) == (10, 10, 15, 510)
    for client, buffer, end in (bob, old, 10), (bob, new, 15), (alice, first["buffer"], 10):
        expect(client.attempt(reduce=summing(view(buffer, end + 1))), "INVALID", "out of bounds")
    assert bob.used(BOB)["device_bytes"] == 0


def test_appending_leaves_the_tail_of_a_larger_buffer_as_its_readers_saw_it(client):
    expect(change(client, pb.CHANGE_PUBLISH, array(client, b"", 10, 1, room=100)), "OK")
    old = client.open("table")
    expect(change(client, pb.CHANGE_APPEND, array(client, b"", 5, 100)), "OK")
    assert (client.sum(old, 100), client.sum(client.open("table"), 15)) == (100, 510)


def test_a_unit_comes_back_and_rows_must_have_it(client):
    days = {"unit": b"datetime64[D]"}
    expect(change(client, pb.CHANGE_PUBLISH, array(client, b"", 2, 1, **days)), "OK")
    expect(change(client, pb.CHANGE_APPEND, array(client, b"", 2, 1)), "INVALID", "datetime64[D]")
    expect(change(client, pb.CHANGE_APPEND, array(client, b"", 2, 1, **days)), "OK")
    assert client.call(open={"handle": 900, "name": b"table"}).opened.layout.unit == days["unit"]
    assert client.status()["names"][0]["unit"] == "datetime64[D]"
    for bad in b"\n", b"\xff", b"u" * 64:
        expect(
            change(client, pb.CHANGE_PUBLISH, array(client, b"", 2, 1, unit=bad)), "INVALID", "unit"
        )


def test_only_the_owner_changes_or_claims_a_name(service):
    alice, bob = service.start().connect(ALICE), service.connect(BOB)

    def answers():
        replies = [change(bob, kind, array(bob, b"a", 1, 1), name=SHARED) for kind in range(3)]
        replies += [
            bob.ask(open_snapshot={"handle": 900, "name": SHARED, "claims": claims})
            for claims in (False, True)
        ]
        assert all(reply.code for reply in replies)
        return [(reply.code, reply.message) for reply in replies], bob.status()["old_versions"]

    absent = answers()
    for _ in range(2):
        expect(change(alice, pb.CHANGE_PUBLISH, array(alice, b"a", 1, 1)), "OK")
    assert answers() == absent


def test_old_versions_show_only_ones_own_holders(service):
    alice, bob = service.start().connect(ALICE), service.connect(BOB)
    alice.publish("table", MIB, access=pb.ACCESS_EVERYONE)
    for _ in range(2):
        bob.open(SHARED.decode())
    alice.remove("table")
    for viewer, holders in (alice, []), (bob, [bob.child]), (service.connect(), [bob.child]):
        (old,) = viewer.status()["old_versions"]
        assert (old["name"], old["version"], old["bytes"], old["readers"]) == ("table", 1, MIB, 2)
        assert [holder["pid"] for holder in old["holders"]] == holders


def test_each_key_counts_as_a_name_and_as_a_handle_of_a_snapshot(service):
    client = service.start("[quota]\nnames = 3").connect()
    arrays = [array(client, key, 1, 1) for key in (b"a", b"b", b"c", b"d")]
    expect(change(client, pb.CHANGE_PUBLISH, *arrays), "OVER_QUOTA", "names")
    assert client.used()["names"] == 0
    expect(change(client, pb.CHANGE_PUBLISH, *arrays[:3]), "OK")
    expect(change(client, pb.CHANGE_UPDATE, arrays[3]), "OVER_QUOTA", "names")
    before = client.used()
    client.call(open_snapshot={"handle": 900, "name": b"table"})
    assert (before["names"], client.used()["handles"] - before["handles"]) == (3, 3)
    expect(client.ask(open={"handle": 901, "name": b"table"}), "HAS_KEYS", '"a"')
    expect(client.ask(open_key={"handle": 901, "snapshot": 900, "index": 3}), "INVALID", "index 3")


def test_bad_lists_of_arrays_are_refused(client):
    a, b = array(client, b"a", 1, 1), array(client, b"b", 1, 1)
    for arrays, words in [
        ([a, {**b, "key": b"a"}], "twice"),
        ([a, {**a, "key": b"b"}], "another key"),
        ([a, {**b, "key": b""}], "needs a key"),
        ([a] * 1025, "1025"),
    ]:
        expect(change(client, pb.CHANGE_PUBLISH, *arrays), "INVALID", words)
    expect(change(client, pb.CHANGE_APPEND, a, temporary=True), "INVALID", "only publishing")
    expect(change(client, pb.CHANGE_APPEND, a), "NOT_FOUND")
    expect(change(client, pb.CHANGE_PUBLISH, a, reserved_rows=2**63), "NO_MEMORY", 2**63)
    expect(change(client, pb.CHANGE_PUBLISH, a, b), "OK")


def test_rows_in_pinned_memory_are_refused_after_a_write_to_them_failed(client):
    change(client, pb.CHANGE_PUBLISH, array(client, b"a", 8, 1))
    rows = client.allocate_host(8)
    copy = {"destination": view(rows, 8), "source": view(client.allocate(16), 16)}
    expect(client.ask(stream=client.stream, copy=copy), "INVALID")
    pinned = {"key": b"a", "buffer": rows, "layout": {"dtype": pb.DTYPE_UINT8, "shape": [8]}}
    expect(change(client, pb.CHANGE_APPEND, pinned), "CANCELLED", "did not happen")
    client.call(stream=client.stream, acknowledge={})
    expect(change(client, pb.CHANGE_APPEND, pinned), "OK")
