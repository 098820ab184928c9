"""Each row of docs/limits.md: the limit works, and more is refused without taking memory."""

import struct

import pytest
from harness import ROOT
from wire import MIB, expect, field, frame, pb, refusal, summing, view

TOP = (1 << 64) - 1


@pytest.fixture
def client(service):
    """Its daemon can take little more than one request's unpacking, and serves to the end."""
    client = service.start().connect()
    client.sum(client.allocate(8), 8)
    with service.memory_capped((documented("A request, unpacked") + 24) * MIB):
        yield client
        assert client.sum(client.allocate(8), 8) == 0


def documented(row):
    """The first number in that row's second column."""
    lines = (ROOT / "docs" / "limits.md").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith(f"| {row} |"))
    return int(line.split("|")[2].split()[0].replace(",", ""))


def with_rank(client, rank):
    return client.attempt(reduce=summing(view(client.allocate(8), *[1] * rank)))


def publishing(client, name=b"a", rank=1):
    layout = {"dtype": pb.DTYPE_UINT8, "shape": [1] * rank}
    return client.ask(publish={"buffer": client.allocate(8), "name": name, "layout": layout})


def planning(client, streams=1, steps=1):
    plan = {"handle": next(client.numbers), "stream_devices": [0] * streams}
    reply = client.ask(new_plan={**plan, "steps": [{"wait": {}}] * steps})
    return reply if reply.code else client.attempt(run_plan={"handle": plan["handle"]})


def binning(client, bins):
    buffer = client.allocate(8 * (bins + 3))
    work = {"source": view(client.allocate(8), 8), "high": 1}
    destination = view(buffer, bins + 3, dtype=pb.DTYPE_INT64)
    reply = client.attempt(histogram={**work, "destination": destination})
    client.release(buffer)
    return reply


def with_axes(client, count):
    axis = {"coordinates": view(client.allocate(8), 8), "bins": 1, "high": 1}
    totals = view(client.allocate(4096), 512, dtype=pb.DTYPE_UINT64)
    return client.attempt(histogram={"axes": [axis] * count, "totals": totals})


def with_groups(client, count):
    """A plan checks it without running it."""
    totals = view(client.allocate(4096), 512, dtype=pb.DTYPE_UINT64)
    group = {"keys": view(client.allocate(8), 8), "ops": pb.OP_COUNT, "totals": totals}
    steps = [{"group": {**group, "groups": count}}]
    plan = {"handle": next(client.numbers), "stream_devices": [0], "steps": steps}
    return client.ask(new_plan=plan)


def with_ddof(client, ddof):
    source = view(client.allocate(8), 8)
    return client.attempt(reduce={"source": source, "ops": pb.OP_VAR, "ddof": ddof})


def with_elements(client, count):
    """A plan checks it without running it."""
    source, total = view(client.allocate(8), count, strides=[0]), client.allocate(8)
    output = {"op": pb.OP_SUM, "view": view(total, dtype=pb.DTYPE_UINT64)}
    step = {"reduce": {"source": source, "ops": pb.OP_SUM, "outputs": [output]}}
    plan = {"handle": next(client.numbers), "stream_devices": [0], "steps": [step]}
    return client.ask(new_plan=plan)


# The row, a request with that many, and an absurd amount that still fits a frame or a buffer.
LIMITS = [
    ("Rank of a view", with_rank, 1_000_000),
    ("Rank of a named array", lambda client, rank: publishing(client, rank=rank), 1_000_000),
    ("Name", lambda client, size: publishing(client, name=b"x" * size), 1_000_000),
    ("Plan streams", lambda client, count: planning(client, streams=count), 1_000_000),
    ("Plan steps", lambda client, count: planning(client, steps=count), 200_000),
    ("Bins", binning, 5_000_000),
    ("Axes of a histogram", with_axes, 100),
    ("Groups", with_groups, 1 << 40),
    ("The whole number `ddof` of the C options", with_ddof, TOP),
]


@pytest.mark.parametrize(("row", "ask", "absurd"), LIMITS, ids=[each[0] for each in LIMITS])
def test_the_limit_works_and_more_is_refused(client, row, ask, absurd):
    limit = documented(row)
    expect(ask(client, limit), "OK")
    for amount in limit + 1, absurd:
        expect(ask(client, amount), "INVALID", limit, amount)


def test_a_limit_on_file_size_refuses_large_host_buffers_and_no_more(service):
    client = service.start(wrapper=["prlimit", f"--fsize={4 * MIB}"]).connect()
    expect(refusal(client.place, 8 * MIB), "NO_MEMORY", 8 * MIB, "File too large")
    assert client.sum(client.allocate_host(MIB), MIB) == 0


def test_elements_of_a_view(client):
    expect(with_elements(client, 1 << 62), "OK")
    for count in (1 << 62) + 1, TOP:
        expect(with_elements(client, count), "INVALID", "2^62", count)


def test_the_user_in_a_name(client):
    limit = documented("`USER` in `USER/NAME`")
    for size, words in (limit, ["NOT_FOUND"]), (limit + 1, ["INVALID", limit, limit + 1]):
        expect(client.ask(unpublish={"name": b"u" * size + b"/a"}), *words)


def test_a_command_is_cut(service, client):
    service.connect(command=b"c" * 1_000_000)
    assert client.status()["clients"][-1]["command"] == "c" * documented("Command")


def test_a_frame_is_refused_by_its_header_alone(service, client):
    limit = documented("Frame of requests")
    for size in limit + 1, (1 << 32) - 1:
        offender = service.connect()
        offender.socket.sendall(struct.pack("<I", size))
        expect(offender.close_reason(), "PROTOCOL", limit, size)
    for _ in range(200):  # twice the cap, if a header reserved its frame
        service.connect().socket.sendall(struct.pack("<I", limit) + b"\n")
    client.ping()
    assert client.used()["connections"] == 201


def test_a_status_too_large_for_a_frame_fails_alone(service):
    client, limit = (
        service.start("[quota]\nnames = unlimited\n[memory]\nbookkeeping_limit = 4G").connect(),
        documented("Frame of replies"),
    )
    layout = {"dtype": pb.DTYPE_UINT8, "shape": [1] * 64}
    for _ in range(23):
        handles = [next(client.numbers) for _ in range(1000)]
        names = [str(each).encode().ljust(255, b'"') for each in handles]  # JSON doubles these
        requests = [client.request(allocate={"handle": each, "size": 1}) for each in handles]
        for number in client.send(*requests):
            expect(client.wait(number), "OK")
        for handle, name in zip(handles, names, strict=True):
            client.submit(publish={"buffer": handle, "name": name, "layout": layout})
    expect(client.ask(status={}), "NO_MEMORY", "the status", limit)
    other = service.connect()
    assert other.sum(other.open(names[-1].decode()), 1) == 0


def test_a_batch_is_as_many_requests_as_fill_a_frame(client):
    """The least request is two bytes. It is refused, in silence since it has no id."""
    last = client.request(least_loaded={})
    last.id = 1 << 7
    tail = pb.Requests(requests=[last]).SerializeToString()
    payload = (b"\n\0" * MIB)[: documented("Frame of requests") - len(tail)] + tail
    client.socket.sendall(frame(payload))
    expect(client.wait(last.id), "OK")


def test_a_batch_beyond_the_window_waits_and_loses_nothing(client):
    assert client.welcome.window == documented("Window")
    size = MIB // 16  # too large to run inline
    work = {"stream": client.stream, "reduce": summing(view(client.allocate(size), size))}
    numbers = client.send(*[client.request(**work) for _ in range(3 * client.welcome.window)])
    assert {client.wait(number).code for number in numbers} == {pb.CODE_OK}


def test_a_plan_of_the_most_steps_with_every_output_fits(client):
    source, results = view(client.allocate(8), dtype=pb.DTYPE_FLOAT64), client.allocate(128)
    types = dict.fromkeys([3, 4, 8, 9], pb.DTYPE_INT64) | dict.fromkeys([10, 11], pb.DTYPE_BOOL)
    outputs = [
        {"op": 1 << bit, "view": view(results, dtype=types.get(bit, source.dtype), offset=8 * bit)}
        for bit in range(16)
    ]
    step = pb.Step(reduce={"source": source, "second": source, "ops": 0xFFFF, "outputs": outputs})
    steps = [step] * documented("Plan steps")
    client.call(new_plan={"handle": 900, "stream_devices": [0], "steps": steps})
    expect(client.attempt(run_plan={"handle": 900}), "OK")


def crammed(piece):
    return piece * ((MIB - 64) // len(piece))


def in_second_step(source):
    return field(18, field(3, b"") + field(3, field(2, field(1, source))))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (field(18, crammed(field(3, b""))), ["INVALID", "524256 steps", 4096]),
        (field(18, crammed(field(3, field(2, field(1, b""))))), ["INVALID", "174752 steps"]),
        (field(18, crammed(b"\x10\0")), ["INVALID", "524256 streams", 64]),
        (field(4, crammed(field(9, b""))), ["INVALID", "524256 outputs", 17]),
        (in_second_step(crammed(field(4, b"\x80\1"))), ["INVALID", "step 1: source: rank 262128"]),
        (field(4, field(7, field(5, crammed(b"\1")))), ["INVALID", "mask: it has 1048512 strides"]),
        (field(19, field(3, field(2, crammed(b"\1")))), ["INVALID", "layout: rank 1048512", 64]),
        (field(4, crammed(b"\xf8\x07\0")), ["UNSUPPORTED", "field 127 of Reduce"]),
        (field(4, crammed(field(1, field(4, b"\1")))), ["UNSUPPORTED", "source of Reduce"]),
    ],
    ids=["steps", "nested", "streams", "outputs", "shape", "strides", "layout", "unknown", "twice"],
)
def test_a_full_frame_of_tiny_parts_is_refused_without_being_unpacked(service, body, words):
    client = service.start().connect()
    buffer, flags = client.allocate(8), pb.REQUEST_FLAG_SELF_ACKNOWLEDGING
    requests = [client.request(stream=client.stream, flags=each) for each in (flags, 0)]
    with service.memory_capped(4 * MIB):
        for request, afterwards in zip(requests, ["OK", "CANCELLED"], strict=True):
            client.socket.sendall(frame(field(1, body + request.SerializeToString())))
            expect(client.wait(request.id), *words)
            expect(client.attempt(reduce=summing(view(buffer, 8))), afterwards)


def test_a_large_malformed_request_ends_its_connection(service, client):
    offender = service.connect()
    offender.socket.sendall(frame(field(1, field(18, field(3, b"") * 4000 + b"\x1a\1"))))
    expect(offender.close_reason(), "PROTOCOL", "NewPlan is malformed")
