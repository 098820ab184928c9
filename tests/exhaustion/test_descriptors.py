"""The daemon with each small number of descriptors to spare. tests/service/test_sharing.py has a
crowd that takes them all, and tests/client/resources.c has the library's side. Work runs on the
CPU only, since the simulated driver needs descriptors of its own."""

import contextlib
import itertools
import json
import os
import resource

import pytest
from conversation import Bystander, Speaker, search, tuning, work
from harness import wait_until
from service import Service, after
from setting import BOTH_BACKENDS, lasting
from wire import ALICE, KIB, MIB, Client, Refused, expect, pb, refusal

NAMED = "Too many open files", "file descriptors"


def names_the_lack(message):
    return any(words in message for words in NAMED)


@contextlib.contextmanager
def limited(service, limit):
    old = resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, (limit, old[1]))
    try:
        yield
    finally:
        resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, old)


def sparing(service, count):
    """Meanwhile the daemon can open only `count` more."""
    taken = set(service.descriptors())
    free = (number for number in itertools.count() if number not in taken)
    return limited(service, next(itertools.islice(free, count, None)))


@pytest.fixture
def service(setting):
    with setting.running() as service:
        yield service


@BOTH_BACKENDS
def test_starting(setting):
    for limit in itertools.count(4):
        with Service() as service:
            if not setting.start(service, wrapper=after(f"ulimit -Sn {limit}")):
                service.exits(1)
                assert names_the_lack(service.log().splitlines()[-1])
                assert not service.socket.exists()
                continue
            assert lasting(service.connect().status()) == setting.reference
            break
    assert limit > 8


@pytest.mark.parametrize("talk", [work, tuning, search])
def test_a_client_is_told_and_the_daemon_recovers(setting, service, talk):
    bystander = Bystander(service)
    for spare in itertools.count():
        with sparing(service, spare), contextlib.closing(Speaker(service.socket)) as client:
            try:
                client.greet()
                talk(client)
                break
            except Refused as refused:
                assert refused.reply.code == pb.CODE_NO_DESCRIPTORS, refused
                assert names_the_lack(refused.reply.message)
        bystander.check()
        assert json.loads(setting.tuning_file.read_text()) == setting.tuning
        assert list(setting.tuning_file.parent.iterdir()) == [setting.tuning_file]
    assert spare >= 3
    bystander.check()


def test_a_client_that_is_let_in_ends_with_its_process(service):
    bystander = Bystander(service)
    for spare in range(3):
        with sparing(service, spare):
            client = service.connect(forked=True, hello=False)
            assert client.ask(hello={"version": 1}).code in (pb.CODE_OK, pb.CODE_NO_DESCRIPTORS)
        client.kill()
        bystander.check()


def test_reloading(setting, service):
    client = Bystander(service).client
    for spare in itertools.count():
        with sparing(service, spare):
            service.reload(setting.config(names=51))
            client.ping()
        assert {"RELOADING=1", "READY=1"} <= set(setting.notices())
        if "reloaded" in (verdict := service.log().splitlines()[-1]):
            break
        assert names_the_lack(verdict) and lasting(client.status()) == setting.reference
    assert spare > 0 and "there is no user" not in service.log()
    assert lasting(client.status())["quotas"]["names"] == 51


def test_the_watchdog_is_still_fed(setting):
    """Every wait reads the notices, since a daemon blocks when too many are unread."""

    def await_notice(line):
        setting.notices()
        wait_until(lambda: line in setting.notices(), line)

    with setting.running({"WATCHDOG_USEC": "200000"}) as service:
        await_notice("WATCHDOG=1")
        with sparing(service, 0):
            for _ in range(3):
                await_notice("WATCHDOG=1")
        service.process.terminate()
        wait_until(lambda: not setting.notices() and service.process.poll() == 0, "the end")


def test_without_even_its_spare_one_it_rests_and_then_serves_who_waited():
    def wake_ups_and_ticks():
        switches, ticks = service.activity()
        return int(switches[0].split()[1]), sum(map(int, ticks))

    with Service() as service:
        bystander = Bystander(service.start())
        with limited(service, 3):
            client = service.connect(hello=False)
            hello = client.submit(hello={"version": 1})
            naps, ticks = wake_ups_and_ticks()
            wait_until(lambda: wake_ups_and_ticks()[0] >= naps + 10, "the daemon to rest")
            assert wake_ups_and_ticks()[1] - ticks <= 20
            assert bystander.client.sum(bystander.device, KIB) == 7 * KIB
        expect(client.wait(hello), "OK")
        client.close()
        bystander.check()


def test_more_in_transit_than_the_kernel_allows():
    """Root is exempt from that limit."""
    with Service() as service:
        service.start(wrapper=after("ulimit -n 64"), user=ALICE if os.geteuid() == 0 else None)
        bystander, hoarder = Bystander(service), service.connect()
        at_rest = len(service.descriptors())
        for handle in range(1000, 1100):
            allocate = {"handle": handle, "size": 1, "host": True}
            hoarder.send(hoarder.request(allocate=allocate), pb.Request(release={"handle": handle}))
            # Another thread closes the daemon's own copies. Left behind, it would hit the limit.
            bystander.client.ping()
            wait_until(lambda: len(service.descriptors()) < at_rest + 16, "arenas to be closed")
        service.wait_for_log("dropped")
        client = bystander.client  # whose library would ask for rings by itself
        before, rings = client.request(least_loaded={}), client.request(new_rings={})
        client.send(before, rings)
        expect(client.wait(before.id), "OK")
        expect(client.wait(rings.id), "BUSY", "descriptor")
        expect(hoarder.close_reason(), "NO_DESCRIPTORS", "in transit", "LimitNOFILE")
        hoarder.close()
        bystander.check()
        service.connect().allocate_host(KIB)


def test_ten_thousand_failures_leak_nothing():
    with Service() as service:
        bystander = Bystander(service.start())
        client = service.connect()
        with sparing(service, 0):
            for _ in range(8000):
                expect(refusal(client.place, MIB), "NO_DESCRIPTORS")
        for spare in 0, 1:
            with sparing(service, spare):
                for _ in range(1000):
                    with contextlib.closing(Client(service.socket, hello=False)) as refused:
                        expect(refused.close_reason(), "NO_DESCRIPTORS")
        client.close()
        bystander.check()
        service.connect().allocate_host(MIB)
