"""No client, however greedy, slow or numerous, keeps the daemon from the others."""

import collections
import contextlib
import mmap
import os
import resource
import select
import socket
import time

import pytest
from harness import BUILD, wait_until
from service import after
from wire import ALICE, BOB, KIB, MIB, Refused, expect, field, frame, pb, refusal, summing, view

CROWD = 4096


def queue_jobs(client, count, size):
    """Requests that are not sent yet, each with a stream of its own so that none has to wait."""
    source = view(client.allocate(size), size // 4, dtype=pb.DTYPE_FLOAT32)
    job = {"flags": pb.REQUEST_FLAG_TIMED, "reduce": {"source": source, "ops": pb.OP_VAR}}
    streams = range(10_000, 10_000 + count)
    client.send(*[pb.Request(new_stream={"handle": stream}) for stream in streams])
    client.ping()
    return [client.request(stream=stream, **job) for stream in streams]


def test_a_device_is_shared_among_users_then_among_their_clients(service):
    """Each job fits in one slice, so the jobs that have ended measure the device's time."""
    service.start("slice_size = 8M\n[cpu]\nthreads = 1")
    clients = [service.connect(user) for user in (ALICE, BOB, BOB, BOB)]
    batches = [queue_jobs(client, 900, MIB) for client in clients]
    with service.frozen():
        sent = [client.send(*batch) for client, batch in zip(clients, batches, strict=True)]
    ends = [
        [client.wait(number).timing.finished_ns for number in numbers]
        for client, numbers in zip(clients, sent, strict=True)
    ]
    # Only the jobs that ended while all four were competing count.
    first, last = max(map(min, ends)), min(map(max, ends))
    counts = [sum(first <= end <= last for end in each) for each in ends]
    assert sum(counts) > 300
    shares = [count / sum(counts) for count in counts]
    assert shares == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6], rel=0.25)


def test_endless_jobs_leave_room_for_others(service):
    service.start("[cpu]\nthreads = 1")
    greedy, modest = service.connect(), service.connect()
    buffer = greedy.allocate(8)
    for stream in [greedy.new_stream() for _ in range(50)]:
        greedy.endless(buffer, stream)
    greedy.ping()
    buffer = modest.allocate(8 * MIB)
    modest.fill(buffer, 8 * MIB, 1)
    assert modest.sum(buffer, 8 * MIB) == 8 * MIB
    assert modest.used()["queued_operations"] == 50


def flood(client, neighbour, request):
    """Sends numbered copies until the daemon reads no more, though it serves the neighbour."""
    client.socket.setblocking(False)
    numbers, refusals = [], 0
    while refusals < 20:
        requests = [client.request(**request) for _ in range(50)]
        data = frame(pb.Requests(requests=requests).SerializeToString())
        try:
            assert client.socket.send(data) == len(data)
            numbers += [each.id for each in requests]
            refusals = 0
        except BlockingIOError:
            neighbour.ping()
            refusals += 1
        assert len(numbers) < 100_000, "the daemon never stopped reading"
    client.socket.settimeout(neighbour.socket.gettimeout())
    return numbers


def test_a_client_that_stops_reading_is_paused_and_loses_nothing(service, client):
    deaf = service.connect()
    numbers = flood(deaf, client, {"release": {"handle": 0}})
    assert 0 < client.used()["unread_replies"] < MIB
    service.wait_for_sleep()
    assert {deaf.wait(number).code for number in numbers} == {pb.CODE_INVALID}
    assert client.used()["unread_replies"] == 0


def test_a_flood_of_work_stops_at_the_window_and_its_end_is_noticed(service, client):
    greedy = service.connect()
    buffer = greedy.allocate(8)
    greedy.endless(buffer)
    flood(greedy, client, {"stream": greedy.stream, "reduce": summing(view(buffer, 8))})
    # It reads one request more, which could have been a cancellation.
    assert client.used()["queued_operations"] == greedy.welcome.window + 1
    assert client.sum(client.allocate(MIB), MIB) == 0
    greedy.close()
    wait_until(lambda: client.used()["queued_operations"] == 0, "its work to be cancelled")


def test_a_flood_of_cheap_requests_takes_turns_with_others(service, client):
    greedy = service.connect()
    timed = []
    for each in greedy, client:
        each.call(new_event={"handle": 90_000})
        timed.append({"stream": each.stream, "record_event": {"handle": 90_000}})
    with service.frozen():
        numbers = greedy.send(*[greedy.request(**timed[0]) for _ in range(2000)])
        number = client.submit(**timed[1])
    served = client.wait(number).timing.finished_ns
    assert sum(greedy.wait(each).timing.finished_ns < served for each in numbers) <= 256


def ends_before(moment, clients, numbers):
    """How many of these clients' timed requests ended before the moment."""
    return sum(
        each.wait(number).timing.finished_ns < moment
        for each, own in zip(clients, numbers, strict=True)
        for number in own
    )


@pytest.mark.parametrize("kind", ["requests", "plans"])
def test_turns_of_the_loop_go_by_user_and_then_by_connection(service, kind):
    """Wherever the modest user comes in the kernel's list, few of the crowd are served first."""
    modest = service.start().connect(BOB)
    crowd = [service.connect() for _ in range(300)]
    record = {"stream": 900, "record_event": {"handle": 901}}
    replay = {"stream": 900, "flags": pb.REQUEST_FLAG_TIMED, "run_plan": {"handle": 902}}
    for each in modest, *crowd:
        each.send(
            pb.Request(new_stream={"handle": 900}),
            pb.Request(new_event={"handle": 901}),
            pb.Request(
                new_plan={"handle": 902, "stream_devices": [0], "steps": [{"wait": {}}] * 64}
            ),
        )
        each.ping()
    work = record if kind == "requests" else replay
    with service.frozen():
        numbers = [each.send(*[each.request(**work) for _ in range(20)]) for each in crowd]
        number = modest.submit(**record)
    assert ends_before(modest.wait(number).timing.finished_ns, crowd, numbers) <= 20 * 128
    # No connection of the crowd waits for another's second helping.
    greedy, last = crowd[0], crowd[-1]
    with service.frozen():
        numbers = greedy.send(*[greedy.request(**work) for _ in range(1000)])
        number = last.submit(**record)
    assert ends_before(last.wait(number).timing.finished_ns, [greedy], [numbers]) <= 256


def loop_seconds(service):
    """The processor time of the event loop, which is the daemon's first thread."""
    ticks = service.proc(f"task/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(ticks[11]) + int(ticks[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("kind", ["large", "status"])
def test_costly_requests_take_a_bounded_share_though_their_user_reconnects(service, kind):
    """A busy machine only makes the share smaller. The bound allows for reading and closing."""
    owner = service.start("poll_microseconds = 0").connect()
    for number in range(500 if kind == "status" else 0):
        owner.publish(f"array{number}")
    padding = b"\x18\0" * 200_000 if kind == "large" else b""
    request = pb.Request(id=9, **{"least_loaded" if padding else "status": {}})
    data = frame(field(1, padding + request.SerializeToString()))
    before, started = loop_seconds(service), time.monotonic()
    while loop_seconds(service) < before + 0.3:
        *patient, impatient = (service.connect() for _ in range(3))
        for each in *patient, impatient:
            each.socket.sendall(data)
        impatient.close()
        for each in patient:
            expect(each.wait(request.id), "OK")
            each.close()
    spent = loop_seconds(service) - before
    owner.status()  # waits until the last is paid for
    assert spent < 0.07 + (time.monotonic() - started) / 5


def test_only_the_costly_requests_of_a_user_wait_for_its_budget(service):
    service.start()
    greedy, same, other = service.connect(), service.connect(), service.connect(BOB)
    for number in range(500):
        greedy.publish(f"array{number}")
    line = [service.connect() for _ in range(500)]
    with service.frozen():
        for each in line:
            each.send(pb.Request(status={}))
    greedy.ping()  # so all of those have been served, or are in line
    number = greedy.submit(status={})
    assert same.sum(same.allocate(8), 8) == 0
    assert [each["uid"] for each in other.status()["users"]] == [BOB.uid]
    assert not select.select([greedy.socket], [], [], 0)[0]
    for each in line:
        each.close()
    expect(greedy.wait(number), "OK")


def test_the_client_that_a_polling_daemon_served_last_cannot_keep_it(service):
    """Empty frames space out the requests, so no read has enough of them to use up a turn."""
    service.start("poll_microseconds = 100000")
    for _ in range(10):
        greedy, modest = service.connect(), service.connect()
        record = {"stream": 900, "record_event": {"handle": 901}}
        for each in modest, greedy:
            each.call(new_stream={"handle": 900})
            each.call(new_event={"handle": 901})
        requests = [greedy.request(**record) for _ in range(40)]
        frames = [frame(pb.Requests(requests=[each]).SerializeToString()) for each in requests]
        greedy.ping()
        with service.frozen():
            greedy.socket.sendall(bytes(2 * KIB).join(frames))
            number = modest.submit(**record)
        served = modest.wait(number).timing.finished_ns
        assert sum(greedy.wait(each.id).timing.finished_ns < served for each in requests) <= 10


def test_queued_replays_of_a_long_plan_take_turns_with_other_work(client):
    """Its steps are waits that are over at once, so only the turn allowance interrupts replays."""
    plan = {"handle": 90_000, "stream_devices": [0], "steps": [{"wait": {}}] * 4096}
    client.call(new_plan=plan)
    client.call(new_event={"handle": 90_001})
    buffer, other, event = client.allocate(8), client.new_stream(), {"handle": 90_001}
    timed = {"stream": client.stream, "flags": pb.REQUEST_FLAG_TIMED}
    for length in (1 << bits for bits in range(26, 40, 2)):
        gate = client.request(**timed, reduce=summing(view(buffer, length, strides=[0])))
        opening = client.request(**timed, record_event=event)
        replays = [client.request(**timed, run_plan={"handle": 90_000}) for _ in range(200)]
        waiter = client.request(stream=other, flags=pb.REQUEST_FLAG_TIMED, await_event=event)
        client.send(gate, opening, *replays, waiter)
        client.ping()
        if gate.id not in client.replies:  # so all were queued before any could run
            break
    served = client.wait(waiter.id).timing.finished_ns
    ends = [client.wait(each.id).timing.finished_ns for each in replays]
    assert min(ends) > 0 and sum(end < served for end in ends) <= 4


def test_clients_that_stop_in_mid_message_hold_up_nobody(service, client):
    data = frame(pb.Requests(requests=[{"id": 1, "hello": {"version": 1}}]).SerializeToString())
    stalled = [service.connect(hello=False) for _ in data]
    for cut, each in enumerate(stalled):
        each.socket.sendall(data[:cut])
    assert client.sum(client.allocate(KIB), KIB) == 0
    service.wait_for_sleep()
    for cut, each in enumerate(stalled):
        if cut % 2:
            each.socket.sendall(data[cut:])
            assert each.wait(1).welcome.version == 1
        each.close()
    wait_until(lambda: client.used()["connections"] == 1, "them to be closed")


def test_4096_clients_work_at_once(service):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 3 * CROWD:
        pytest.skip(f"the hard limit on descriptors is only {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    observer = service.start(wrapper=after("ulimit -Sn 1024")).connect()
    idle = len(service.descriptors())
    crowd = [service.connect(hello=False) for _ in range(CROWD)]
    for each in crowd:
        each.send(
            pb.Request(hello={"version": 1}),
            pb.Request(new_stream={"handle": 100}),
            each.request(allocate={"handle": 101, "size": 8}),
        )
    words = view(101, 1, dtype=pb.DTYPE_INT64)
    for index, each in enumerate(crowd):
        expect(each.wait(1), "OK")
        fill = each.request(stream=100, fill={"destination": words, "value": index})
        each.send(fill, each.request(stream=100, reduce=summing(words)))
    assert [each.wait(3).results.values[0] for each in crowd] == list(range(CROWD))
    assert len(observer.status()["clients"]) == CROWD + 1
    for each in crowd:
        each.close()
    wait_until(lambda: len(service.descriptors()) == idle, "their descriptors to be closed")
    assert +observer.used() == {"connections": 1}


def test_an_idle_daemon_uses_no_processor_time(service, backend):
    client = service.start(backend=backend).connect()
    assert client.sum(client.allocate_host(64 * KIB), 64 * KIB) == 0
    assert client.sum(client.allocate(64 * KIB), 64 * KIB) == 0
    service.wait_for_sleep()


def test_out_of_descriptors_it_says_so_sleeps_and_recovers(service):
    client = service.start(wrapper=after("ulimit -n 64")).connect()
    buffer, idle = client.allocate(KIB), len(service.descriptors())
    crowd = [service.connect(hello=False) for _ in range(100)]
    replies = [each.ask(hello={"version": 1}) for each in crowd]
    codes = collections.Counter(reply.code for reply in replies)
    assert set(codes) == {pb.CODE_OK, pb.CODE_NO_DESCRIPTORS}
    expect(replies[-1], "NO_DESCRIPTORS", "LimitNOFILE")
    with contextlib.suppress(Refused):
        while True:
            client.place(KIB)
    expect(refusal(client.place, KIB), "NO_DESCRIPTORS", "Too many open files")
    assert client.sum(buffer, KIB) == 0
    service.wait_for_sleep()
    assert 0 < service.log().count("out of file descriptors") <= 40
    for each in crowd:
        each.close()
    wait_until(lambda: len(service.descriptors()) < idle + 8, "descriptors to be closed")
    fresh = service.connect()
    assert fresh.sum(fresh.allocate_host(KIB), KIB) == 0


def test_a_client_ends_with_its_process_though_a_child_holds_the_socket(service, client):
    try:
        os.close(os.pidfd_open(os.getpid()))
    except OSError:
        pytest.skip("this kernel has no pidfd_open")
    parent = service.connect(forked=True)
    parent.endless(parent.allocate(MIB))
    parent.allocate_host(MIB)
    parent.kill()
    assert parent.close_reason() is None
    wait_until(lambda: +client.used() == {"connections": 1}, "everything to come back")


def test_a_kernel_without_pidfds_or_the_future_write_seal(service):
    client = service.start(wrapper=[BUILD / "tests" / "service_old_kernel"]).connect()
    buffer = client.allocate_host(KIB)
    client.memory(buffer)[:] = b"\1" * KIB
    assert client.sum(buffer, KIB) == KIB
    next(iter(client.arenas.values())).madvise(mmap.MADV_REMOVE)
    assert client.sum(buffer, KIB) == 0

    parent = service.connect(forked=True)
    parent.kill()
    parent.ping()
    parent.socket.shutdown(socket.SHUT_RDWR)
    wait_until(lambda: client.used()["connections"] == 1, "the socket's end to be noticed")
