"""How the daemon ends: drained, cut short, killed, or after a device's fatal error."""

import signal
import time

import pytest
from harness import wait_until
from service import simulated
from wire import KIB, MIB, expect, pb, summing, view


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_work_that_was_sent_before_the_signal_is_finished(service, backend, number):
    client = service.start("drain_seconds = 3600", backend).connect()
    idle, size = service.connect(), 4 * MIB if backend == "cpu" else 16 * KIB
    buffer = client.allocate(size)
    client.fill(buffer, size, 1)
    client.publish("name")
    waiting = client.submit(open={"handle": 900, "name": b"never", "timeout_ms": -1})
    job = {"stream": client.stream, "reduce": summing(view(buffer, size))}
    with service.frozen():
        jobs = client.send(*[client.request(**job) for _ in range(40)])
        service.process.send_signal(number)
    assert [list(client.wait(each).results.values) for each in jobs] == [[size]] * len(jobs)
    assert client.wait(waiting).code in (pb.CODE_SHUT_DOWN, pb.CODE_NOT_FOUND)
    for each in client, idle:
        expect(each.close_reason(), "SHUT_DOWN", "stopping")
    service.exits(0)
    assert "cancelling" not in service.log()


def test_the_deadline_cancels_the_rest(service):
    client = service.start("drain_seconds = 1").connect()
    buffer = client.allocate(KIB)
    jobs = [client.endless(buffer), client.endless(buffer)]
    service.process.terminate()
    for job in jobs:
        expect(client.wait(job), "SHUT_DOWN", "stopping")
    service.exits(0)
    assert "cancelling the work that is left after drain_seconds" in service.log()


def test_while_draining_it_takes_no_new_clients_and_a_second_signal_ends_it(service):
    client = service.start("drain_seconds = 3600").connect()
    job = client.endless(client.allocate(KIB))
    service.process.terminate()
    wait_until(lambda: client.status()["stopping"], "draining")
    with pytest.raises(FileNotFoundError):
        service.connect()
    service.process.terminate()
    expect(client.wait(job), "SHUT_DOWN")
    service.exits(0)


def test_a_client_that_neither_reads_nor_finishes_its_frame_cannot_prevent_the_end(service):
    client = service.start("drain_seconds = 1").connect()
    client.send(*[client.request(status={}) for _ in range(2000)])
    service.connect().socket.sendall(b"\x10\0\0\0half")
    service.process.terminate()
    service.exits(0)


def test_after_a_crash_host_buffers_stay_readable_and_a_successor_serves(service, new_service):
    client = service.start().connect()
    buffer = client.allocate_host(KIB)
    client.fill(buffer, KIB, 9)
    client.publish("name")
    job = client.endless(buffer)
    service.process.kill()
    service.exits(-signal.SIGKILL)
    with pytest.raises(EOFError):
        client.wait(job)
    assert client.memory(buffer) == b"\x09" * KIB

    successor = new_service()
    successor.socket = service.socket
    successor.start().wait_for_log("listening on")
    assert successor.connect().status()["names"] == []


@pytest.mark.parametrize(("fault", "word"), [("FAULT", "ILLEGAL_ADDRESS"), ("HANG", "hangs")])
def test_a_fatal_device_error_reaches_every_client(service, fault, word):
    trigger = service.directory / "trigger"
    env = simulated(**{fault: trigger})
    client = service.start("hang_seconds = 3" * (fault == "HANG"), "cuda", env).connect()
    bystander = service.connect()
    waiting = bystander.submit(open={"handle": 900, "name": b"never", "timeout_ms": -1})
    host, device = client.allocate_host(KIB), client.allocate(KIB)
    client.memory(host)[:] = b"\x09" * KIB
    job = {"stream": client.stream, "reduce": summing(view(device, KIB))}
    trigger.touch()
    for number in client.send(*[client.request(**job) for _ in range(3)]):
        expect(client.wait(number), "DEVICE_FAILED", word)
    expect(bystander.wait(waiting), "DEVICE_FAILED", word)
    service.exits(1)
    assert word in service.log() and client.memory(host) == b"\x09" * KIB
    if fault == "HANG":
        assert f"reset {client.welcome.devices[0].uuid}" in service.log()


def test_time_spent_suspended_is_not_a_hang(service):
    trigger = service.directory / "trigger"
    client = service.start("hang_seconds = 5", "cuda", simulated(HANG=trigger)).connect()
    job = {"stream": client.stream, "reduce": summing(view(client.allocate(KIB), KIB))}
    trigger.touch()
    client.submit(**job)
    time.sleep(0.5)
    with service.frozen():
        time.sleep(5)
    for _ in range(5):
        client.ping()
    service.process.kill()
    service.exits(-signal.SIGKILL)
