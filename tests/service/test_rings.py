"""The daemon's end of the rings: the order of bytes, setting up, and clients that misuse them."""

import mmap
import random
import select
import signal
import time

import pytest
from harness import BUILD, PATIENCE_SECONDS, wait_until
from ring_client import CAPACITY, RingClient, framed
from wire import ALICE, KIB, RINGS_SIZE, expect, pb, summing, view

POLLING = "poll_microseconds = 100000\n"


def connect(service, **options):
    service.clients.append(RingClient(service.socket, **options))
    return service.clients[-1]


def mapped_rings(service):
    """Only for a daemon with no arenas."""
    return service.proc("maps").read_text().count("memfd:gpuoffload")


@pytest.fixture
def client(service):
    return connect(service.start(POLLING))


def fill_then_sum(client, buffer, value):
    fill = {"destination": view(buffer, KIB), "value": value}
    return (
        client.request(stream=client.stream, fill=fill),
        client.request(stream=client.stream, reduce=summing(view(buffer, KIB))),
    )


def test_a_request_and_its_reply_pass_with_no_byte_on_the_socket(service, client):
    fill, total = fill_then_sum(client, client.allocate(KIB), 3)
    with client.caught_open(service):
        assert client.requests.put(framed(fill, total))
        before = client.answers.position
        client.answers.open()
    wait_until(lambda: client.answers.end.value // 2 > before, "a reply in the ring")
    client.from_ring = client.answers.close()
    assert client.answers.sent.value == before
    assert client.wait(total.id).results.values == [3 * KIB]


def test_bytes_keep_their_order_wherever_a_frame_is_cut(service, client):
    buffer = client.allocate(KIB)
    for cut in range(1, len(framed(*fill_then_sum(client, buffer, 1)))):
        fill, total = fill_then_sum(client, buffer, cut)
        data = framed(fill) + framed(total)
        with client.caught_open(service):
            assert client.requests.put(data[:cut])
            client.write(data[cut:])
            assert not client.requests.put(b"x")
        assert client.wait(total.id).results.values == [cut * KIB]


def test_a_full_ring_is_served_through_the_pauses_for_descriptors(service, client):
    requests = []
    while len(framed(*requests)) < CAPACITY - 20:
        host = {"allocate": {"handle": next(client.numbers), "size": KIB, "host": True}}
        requests.append(client.request(**({"least_loaded": {}} if len(requests) % 100 else host)))
    with client.caught_open(service):
        assert client.requests.put(framed(*requests))
    assert [client.wait(request.id).code for request in requests] == [pb.CODE_OK] * len(requests)
    assert len(client.descriptors) == (len(requests) + 99) // 100


@pytest.mark.parametrize("earlier", range(10))
def test_no_reply_overtakes_its_descriptor(client, earlier):
    requests = [client.request(least_loaded={}) for _ in range(earlier)]
    requests.append(client.request(allocate={"handle": 900, "size": KIB, "host": True}))
    with client.listening():
        client.send(*requests)
        select.select([client.socket], [], [], PATIENCE_SECONDS)
    assert client.wait(requests[-1].id).placement.arena_size and len(client.descriptors) == 1


def test_the_ring_of_a_client_over_its_window_waits_without_spinning(service):
    client = connect(service.start(POLLING))
    waits = [
        client.request(open={"handle": 5000 + number, "name": b"late", "timeout_ms": 1 << 30})
        for number in range(client.welcome.window)
    ]
    pings = [client.request(least_loaded={}) for _ in range(500)]
    for request in waits[1:]:  # singly, so that the daemon's buffer stays too small for the pings
        client.send(request)
        client.ping()
    with client.caught_open(service):
        assert client.requests.put(framed(waits[0]) + b"".join(map(framed, pings)))

    def rested():
        before = service.activity()[1]
        time.sleep(0.3)
        return service.activity()[1] == before

    service.reload("")
    wait_until(rested, "the daemon to rest")
    service.connect().publish("late")
    assert {client.wait(request.id).code for request in waits + pings} == {pb.CODE_OK}


def test_a_sleeping_daemon_has_closed_the_ring(service):
    client = connect(service.start())
    client.ping()
    service.wait_for_sleep()
    assert client.requests.end.value == 0


def test_a_silent_client_s_ring_is_closed_while_the_daemon_polls_on(service, client):
    other = service.connect()
    with client.caught_open(service):
        pass
    wait_until(lambda: other.ping() or client.requests.end.value == 0, "the ring to close")


def test_requests_in_the_ring_are_answered_before_a_stop(service, client):
    """There are more than the daemon takes at once."""
    fill, total = fill_then_sum(client, client.allocate(KIB), 5)
    unanswered = pb.Request(stream=fill.stream, fill=fill.fill)
    with client.caught_open(service):
        assert client.requests.put(framed(*[unanswered] * 200, total))
        service.process.send_signal(signal.SIGTERM)
    assert client.wait(total.id).results.values == [5 * KIB]
    expect(client.close_reason(), "SHUT_DOWN")
    service.exits(0)


def test_an_end_too_far_ahead_drops_only_that_client(service, client):
    other = connect(service)
    with client.caught_open(service):
        client.requests.end.value += 2 * (CAPACITY + 1)
    expect(client.close_reason(), "PROTOCOL", CAPACITY + 1, CAPACITY)
    other.ping()
    wait_until(lambda: mapped_rings(service) == 1, "its rings to be unmapped")


@pytest.mark.parametrize("taken", [0, 1 << 40, (1 << 64) - CAPACITY])
def test_replies_go_by_the_socket_if_taken_is_impossible(client, taken):
    while client.answers.position <= CAPACITY:
        client.status()
    with client.listening():
        client.answers.taken.value = taken
        client.ping()
    assert client.from_ring == b""


def test_scribbling_harms_nobody_else(service):
    other, chance = service.start(POLLING).connect(), random.Random(2)
    buffer = other.allocate(KIB)
    for value in range(40):
        client = connect(service)
        with client.caught_open(service):
            end = client.requests.end.value
            client.rings[:] = chance.randbytes(RINGS_SIZE)
            if value % 2:
                client.requests.end.value = end + 2 * chance.randrange(CAPACITY)
        other.fill(buffer, KIB, value)
        assert other.sum(buffer, KIB) == value * KIB
        client.close()
    wait_until(lambda: mapped_rings(service) == 0, "all rings to be unmapped")


def test_holes_cannot_be_punched(client):
    with pytest.raises(PermissionError):
        client.rings.madvise(mmap.MADV_REMOVE)


def test_steps_out_of_turn_are_refused(service):
    client = service.start().connect()
    expect(client.ask(start_rings={}), "INVALID", "no rings")
    client.send(pb.Request(new_rings={}))  # with no reply, there is nothing to carry a descriptor
    client.new_rings()
    expect(client.ask(new_rings={}), "INVALID", "already")
    expect(client.ask(start_rings={}), "INVALID", "filled only")
    client.start_rings()
    expect(client.ask(start_rings={}), "INVALID", "no rings")
    assert not client.descriptors


def test_a_kernel_without_the_seal_gives_no_rings(service):
    client = service.start(wrapper=[BUILD / "tests" / "service_old_kernel"]).connect()
    client.new_rings()[:] = bytes(RINGS_SIZE)
    expect(client.ask(start_rings={}), "UNSUPPORTED", "Linux 5.1")
    client.ping()


def test_leaving_at_any_step_gives_everything_back(service):
    other = service.start().connect()
    before = service.descriptors()
    for steps in [0, 1, 2] * 5:
        client = service.connect()
        client.new_rings()[:] = bytes(RINGS_SIZE)
        if steps == 2:
            client.call(start_rings={})
        with service.frozen():
            if steps == 1:
                client.send(pb.Request(start_rings={}))
            client.close()
    wait_until(lambda: service.descriptors() == before, "the descriptors")
    wait_until(lambda: mapped_rings(service) == 0, "all rings to be unmapped")
    assert other.used()["connections"] == 1


def test_rings_take_no_quota_but_are_bounded_by_that_of_connections(service):
    service.start("[quota]\nconnections = 2\npinned_bytes = 0\nqueued_operations = 1")
    first, second = connect(service, user=ALICE), service.connect(ALICE)
    first.endless(first.allocate(KIB))
    first.ping()
    second.start_rings()
    admin = [service.connect() for _ in range(3)]  # who may exceed the quota of connections
    admin[0].start_rings()
    admin[1].start_rings()
    expect(admin[2].ask(new_rings={}), "OVER_QUOTA", "2 pairs")
    admin[0].close()
    wait_until(lambda: not admin[2].ask(new_rings={}).code, "its place to come back")
