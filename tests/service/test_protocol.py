"""Requests that are unknown, malformed or out of range get an answer, and harm nobody else."""

import fcntl
import mmap
import os
import random
import socket
import struct

import pytest
from harness import wait_until
from wire import KIB, MIB, expect, frame, pb, refusal, summing, view

TOP = 1 << 64
FIELD_99 = b"\x98\x06\x01"


def test_the_greeting_comes_first_once_and_agrees_on_a_version(service):
    client = service.start().connect(hello=False)
    expect(client.ask(status={}), "PROTOCOL", "hello")
    expect(client.ask(hello={"version": 0}), "UNSUPPORTED", "version 0")
    assert client.call(hello={"version": 99}).welcome.version == 1
    expect(client.ask(hello={"version": 1}), "INVALID", "once")


def test_request_0_gets_no_reply(client):
    client.send(pb.Request(new_event={"handle": 900}), pb.Request(release={"handle": 901}))
    client.release(900)
    assert not client.notices


def test_a_handle_names_only_its_own_object_and_only_until_released(client):
    """Their low bits are all zero, so any table or cache keyed by those confuses them."""
    handles = [1 << bits for bits in (10, 20, 40, 63)]
    for value, handle in enumerate(handles, 1):
        client.call(allocate={"handle": handle, "size": 8})
        client.fill(handle, 8, value)
    assert [client.sum(handle, 8) for handle in handles] == [8, 16, 24, 32]
    for handle in handles:
        client.endless(handle, client.new_stream())  # which keeps the object alive
        client.release(handle)
        for gone in 0, handle:
            expect(client.ask(release={"handle": gone}), "INVALID", "no object")
        client.call(new_event={"handle": handle})
        expect(client.attempt(reduce=summing(view(handle, 8))), "INVALID", "event")


def test_requests_behind_one_that_gets_a_descriptor_are_served(client):
    sizes = {900: 2 * MIB, 901: 3 * MIB, 902: 4 * MIB}
    wanted = [{"handle": handle, "size": size, "host": True} for handle, size in sizes.items()]
    numbers = client.send(*[client.request(allocate=each) for each in wanted])
    assert [client.wait(number).placement.arena_size for number in numbers] == [*sizes.values()]
    assert [os.fstat(each).st_size for each in client.descriptors] == [*sizes.values()]


def test_a_failure_cancels_what_follows_until_it_is_acknowledged(client):
    buffer, stream = client.allocate(8), client.stream
    expect(client.ask(stream=stream, reduce=summing(view(buffer, 9))), "INVALID", "out of bounds")
    expect(refusal(client.sum, buffer, 8), "CANCELLED", "out of bounds")
    client.call(stream=stream, acknowledge={})
    assert client.sum(buffer, 8) == 0


def test_unknown_requests_and_fields_are_unsupported(client):
    buffer = client.allocate(8)
    unknown_kind, top_level = client.request(), client.request(status={})
    nested = client.request(stream=client.new_stream(), reduce=summing(view(buffer, 8)))
    step = {"fill": {"destination": view(buffer, 8)}}
    repeated = client.request(new_plan={"handle": 900, "stream_devices": [0], "steps": [step] * 2})
    for request, part, name in [
        (unknown_kind, unknown_kind, "Request"),
        (top_level, top_level, "Request"),
        (nested, nested.reduce.source, "View"),
        (repeated, repeated.new_plan.steps[1].fill, "Fill"),
    ]:
        part.MergeFromString(FIELD_99)
        expect(client.wait(*client.send(request)), "UNSUPPORTED", "99", name)
    expect(client.ask(), "UNSUPPORTED", "kind")
    expect(client.attempt(), "UNSUPPORTED", "kind")

    client.socket.sendall(frame(FIELD_99))
    assert client.sum(buffer, 8) == 0
    expect(*client.notices, "UNSUPPORTED", "99")


def part(number, *pieces):
    """A field of bytes, as no protobuf runtime would write it."""
    payload = b"".join(p if isinstance(p, bytes) else p.SerializeToString() for p in pieces)
    assert len(payload) < 128
    return bytes([number << 3 | 2, len(payload)]) + payload


def test_a_message_in_two_parts_is_refused_rather_than_half_read(client):
    buffer = client.allocate(8)
    client.fill(buffer, 8, 1)
    source, job = view(buffer, 4), summing(view(buffer, 4))
    fill = pb.Fill(destination=source)

    def answer(*pieces):
        request = client.request(stream=client.new_stream())
        client.socket.sendall(frame(part(1, request, *pieces)))
        return client.wait(request.id)

    expect(answer(part(4, part(1, FIELD_99), job)), "UNSUPPORTED", "99", "View")
    expect(answer(part(4, FIELD_99), part(4, job)), "UNSUPPORTED", "99", "Reduce")
    expect(answer(part(4, part(1, pb.View(offset=6)), job)), "UNSUPPORTED", "source", "Reduce")
    expect(answer(part(4, pb.Reduce(ddof=1)), part(4, job)), "UNSUPPORTED", "reduce", "Request")
    expect(answer(part(6, fill), part(4, job)), "UNSUPPORTED", "reduce", "Request")
    expect(answer(part(4, job, part(7, source), part(7))), "UNSUPPORTED", "mask")

    # Numbers are as protobuf says: the last one counts, and lists are joined.
    pieces = part(1, pb.View(offset=6, shape=[2]), view(buffer, 3, offset=1))
    assert answer(part(4, pieces, pb.Reduce(ops=pb.OP_SUM))).results.values == [6]


def test_unknown_flags_and_enum_values_are_unsupported(client):
    buffer = client.allocate(64)
    source, cells = view(buffer, 8), view(buffer, 4, dtype=pb.DTYPE_INT64, offset=32)
    layout = {"dtype": pb.DTYPE_UINT8}
    for operation in [
        {"reduce": {"source": source, "ops": 1 << 20}},
        {"reduce": {"source": source, "ops": 1, "flags": 1 << 20}},
        {"reduce": {"source": source, "ops": 1, "outputs": [{"op": 1 << 20, "view": cells}]}},
        {"reduce": summing(view(buffer, 8, dtype=99))},
        {"reduce": summing(view(buffer, 8, dtype=-1))},
        {"histogram": {"source": source, "destination": cells, "high": 1, "flags": 1 << 20}},
    ]:
        expect(client.attempt(**operation), "UNSUPPORTED")
    for request in [
        {"flags": 1, "status": {}},
        {"flags": 1 << 20, "stream": client.new_stream(), "reduce": summing(source)},
        {"publish": {"buffer": buffer, "name": b"n", "layout": layout, "access": 9}},
        {"publish": {"buffer": buffer, "name": b"n", "layout": {"dtype": 99}}},
        {"new_plan": {"handle": 900, "stream_devices": [0], "steps": [{}]}},
    ]:
        expect(client.ask(**request), "UNSUPPORTED", "unsupported")
    assert client.sum(buffer, 8) == 0


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (struct.pack("<I", MIB + 1), [MIB + 1, MIB]),
        (b"GET / HTTP/1.1\r\n\r\n", ["over the limit"]),
        (frame(b"\xff" * 20), ["not a batch"]),
        (frame(b"\x0a\x7f\x08"), ["not a batch"]),
        (frame(b"\x0a\x02\x08\xff"), ["malformed"]),
    ],
)
def test_a_bad_frame_ends_only_its_own_connection(service, client, data, words):
    offender = service.connect()
    offender.allocate(KIB)
    offender.socket.sendall(data)
    expect(offender.close_reason(), "PROTOCOL", *words)
    assert +client.used() == {"connections": 1}
    assert f"client {offender.welcome.client} (uid {os.geteuid()}" in service.log()


def test_frames_may_be_empty_full_or_sent_a_byte_at_a_time(service, client):
    request = client.request(status={})
    for byte in frame(b"") + frame(pb.Requests(requests=[request]).SerializeToString()):
        client.socket.send(bytes([byte]))
        service.connect().close()
    expect(client.wait(request.id), "OK")
    request = client.request(unpublish={"name": b"x" * (MIB - 15)})
    assert pb.Requests(requests=[request]).ByteSize() == MIB
    expect(client.wait(*client.send(request)), "INVALID", MIB - 15)


def test_descriptors_that_nobody_asked_for_are_closed(service, client):
    offender = service.connect()
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            socket.send_fds(offender.socket, [frame(b"")], [theirs.fileno()] * 200)
        expect(offender.close_reason(), "PROTOCOL", "descriptors")
        ours.settimeout(client.socket.gettimeout())
        assert ours.recv(1) == b""
    wait_until(lambda: client.used()["connections"] == 1, "their charge to end")


@pytest.mark.parametrize(
    ("shape", "offset", "strides"),
    [
        ([1], TOP - 8, []),
        ([2], TOP - 8, []),
        ([0], TOP - 8, []),
        ([TOP - 1], 0, []),
        ([1 << 61], 0, []),
        ([(1 << 61) + 1], 0, [8]),
        ([1 << 32, 1 << 32], 0, [0, 0]),
        ([1 << 16] * 4, 0, []),
        ([2], 0, [-8]),
        ([2], 8, [-(1 << 63)]),
        ([3], 0, [-(1 << 63)]),
        ([5], 0, [1 << 62]),
        ([2, 2], 0, [(1 << 63) - 8, -(1 << 63) + 8]),
        ([2], 1 << 63, [-(1 << 63)]),
        ([2], 4, []),
        ([2], 0, [12]),
        ([1] * 5, 0, []),
        ([2, 2], 0, [8]),
    ],
)
def test_views_that_would_wrap_around_are_refused(client, shape, offset, strides):
    buffer, other = client.allocate(KIB), client.allocate(KIB)
    bad = view(buffer, *shape, dtype=pb.DTYPE_INT64, offset=offset, strides=strides)
    good = view(other, 2, dtype=pb.DTYPE_INT64)
    expect(client.attempt(reduce=summing(bad)), "INVALID", "source")
    expect(client.attempt(fill={"destination": bad, "value": 1}), "INVALID", "destination")
    expect(client.attempt(copy={"destination": good, "source": bad}), "INVALID", "source")
    masked = {"source": good, "ops": 1, "mask": bad}
    expect(client.attempt(reduce=masked), "INVALID", "mask")
    assert client.sum(buffer, KIB) == client.sum(other, KIB) == 0


@pytest.mark.parametrize("host", [False, True])
def test_sizes_and_numbers_out_of_range_are_refused(client, host):
    for size in TOP - 1, TOP - 255, TOP - 4096, 1 << 63, 1 << 56:
        expect(client.ask(allocate={"handle": 900, "size": size, "host": host}), "NO_MEMORY", size)
    expect(client.ask(allocate={"handle": 0, "host": host}), "INVALID", "reserved")
    client.call(allocate={"handle": TOP - 1, "host": host})
    expect(client.ask(new_event={"handle": TOP - 1}), "INVALID", "already in use")
    expect(refusal(client.allocate, 1, device=(1 << 32) - 1), "NO_DEVICE", (1 << 32) - 1)
    expect(client.ask(stream=TOP - 1, acknowledge={}), "INVALID", "buffer", "stream")
    expect(client.ask(pin_arena={"handle": TOP - 1}), "INVALID", "no arena")


def field_randomize(message, field, generator):
    """Small numbers are handles that exist, and lengths that fit."""
    edges = [0, 1, 2, 3, 4, 5, 8, 12] * 4 + [1 << 20, (1 << 31) - 1]
    if field.cpp_type == field.CPPTYPE_UINT64:
        edges += [1 << 62, TOP - 1]
    value = generator.choice([b"a", b"0/a", b"\xff"] if field.type == field.TYPE_BYTES else edges)
    if field.label == field.LABEL_REPEATED:
        getattr(message, field.name).append(value)
    else:
        setattr(message, field.name, bool(value % 2) if field.type == field.TYPE_BOOL else value)


def message_randomize(message, generator):
    message.SetInParent()
    if isinstance(message, pb.View) and generator.random() < 0.8:
        message.buffer, message.dtype = generator.randint(1, 3), generator.choice([5, 6, 13])
        message.shape.append(generator.choice([0, 1, 4, 4, 4]))
        return
    for field in message.DESCRIPTOR.fields:
        repeated = field.label == field.LABEL_REPEATED
        wanted = field.name in ("source", "destination", "ops") or generator.random() < 0.35
        for _ in range(wanted * (generator.randint(1, 3) if repeated else 1)):
            part = getattr(message, field.name)
            if field.message_type:
                message_randomize(part.add() if repeated else part, generator)
            else:
                field_randomize(message, field, generator)


def test_random_requests_are_each_answered_and_leave_nothing_behind(service):
    observer = service.start("[quota]\ndevice_bytes = 8M\npinned_bytes = 8M").connect()
    fields = pb.Request.DESCRIPTOR.oneofs[0].fields
    kinds = [field.name for field in fields if field.name not in ("evict", "tune")]
    generator, codes = random.Random(1), set()
    for _ in range(60):
        client = service.connect()
        client.numbers = iter(range(100, 10_000))
        for handle in 1, 2, 3:
            client.call(allocate={"handle": handle, "size": KIB})
        client.call(new_stream={"handle": 4})
        client.call(new_event={"handle": 5})
        requests = []
        for kind in generator.choices(kinds + kinds[:4] * 4, k=100):
            operation = kind in kinds[:7]
            requests.append(client.request(stream=4 * operation, flags=2 * operation))
            message_randomize(getattr(requests[-1], kind), generator)
            if kind == "open":
                requests[-1].open.timeout_ms %= 3
        codes |= {client.wait(number).code for number in client.send(*requests)}
        client.close()
    assert {pb.CODE_OK, pb.CODE_INVALID, pb.CODE_UNSUPPORTED, pb.CODE_NOT_FOUND} <= codes
    for name in observer.status()["names"]:
        observer.remove(name["name"])
    wait_until(lambda: +observer.used() == {"connections": 1}, "everything to come back")


def test_an_arena_cannot_be_resized_nor_punched_once_pinned(client):
    buffer, placement = client.place(KIB)
    descriptor = client.descriptors[0]
    for size in 0, 2 * placement.arena_size:
        with pytest.raises(PermissionError):
            os.ftruncate(descriptor, size)
    arena = mmap.mmap(descriptor, placement.arena_size)
    arena[:] = b"\1" * placement.arena_size
    expect(client.attempt(reduce=summing(view(buffer, KIB))), "INVALID", "not yet")
    client.call(pin_arena={"handle": placement.arena})
    expect(client.ask(pin_arena={"handle": placement.arena}), "INVALID", "no arena")
    with pytest.raises(PermissionError):
        arena.madvise(mmap.MADV_REMOVE)
    assert client.sum(buffer, KIB) == KIB


@pytest.mark.parametrize("fault", ["unfilled", "punched", "sealed"])
def test_an_arena_that_is_not_whole_is_not_pinned(client, fault):
    buffer, placement = client.place(4 * MIB)
    arena = mmap.mmap(client.descriptors[0], placement.arena_size)
    if fault != "unfilled":
        arena[:] = bytes(placement.arena_size)
    if fault == "punched":
        arena.madvise(mmap.MADV_REMOVE, 0, 2 * MIB)
    if fault == "sealed":
        fcntl.fcntl(client.descriptors[0], fcntl.F_ADD_SEALS, fcntl.F_SEAL_SEAL)
    reply = client.ask(pin_arena={"handle": placement.arena})
    expect(reply, "INVALID", "seal" if fault == "sealed" else "filled only")
    expect(client.attempt(reduce=summing(view(buffer, KIB))), "INVALID", "not yet")
    client.release(buffer)
    assert client.used()["pinned_bytes"] == 0
    os.close(client.descriptors.popleft())
    assert client.sum(client.allocate_host(KIB), KIB) == 0
