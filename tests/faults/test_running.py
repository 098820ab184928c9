"""Faults that strike a daemon while it has clients."""

import contextlib
import errno
import os
import signal
import subprocess

import pytest
from harness import wait_until
from injection import (
    OPERATIONS,
    Client,
    assert_gives_up,
    assert_says,
    injected,
    launches,
    simulator,
    status_of,
)


@pytest.fixture
def switch(tmp_path):
    """A trigger fires while this file exists."""
    return tmp_path / "switch"


def pinned_bytes(daemon):
    pools = status_of(daemon)["pools"]
    return next(pool["reserved_bytes"] for pool in pools if pool["kind"] == "pinned")


def restart(daemon):
    """On the same socket, as systemd would."""
    daemon.stop()
    with open(daemon.directory / "log", "wb") as log:
        daemon.process = subprocess.Popen(
            daemon.process.args, env={**os.environ, **simulator()}, stdout=log, stderr=log
        )
    daemon.expected_status = 0
    wait_until(lambda: "listening" in daemon.log(), "the new daemon")


def assert_survives(client, daemon):
    """After the daemon's death, a client has its memory, gets errors, and can start over."""
    client.do("read")
    assert client.ask("device") == -errno.EIO
    restart(daemon)
    client.do("connect", "read", "host", "device")
    client.work()


def test_a_failed_pin_fails_only_that_allocation(start_daemon, switch):
    daemon = start_daemon("cuda", env=simulator(PIN_FAIL=switch))
    with Client(daemon) as other, Client(daemon) as client:
        other.do("connect", "host", "device")
        client.do("connect", "device")
        before = pinned_bytes(daemon)
        switch.touch()
        assert client.ask("host") == -errno.EIO
        assert_says(client.message, "pinning host memory", "304", "sandbox")
        assert_says(daemon.log(), "cannot pin", "304")
        other.work()
        wait_until(lambda: pinned_bytes(daemon) == before, "the arena to be given up")
        switch.unlink()
        client.do("host")
        client.work()


def test_a_slow_pin_holds_up_nobody_else(start_daemon, switch, tmp_path):
    release, statistics = tmp_path / "release", tmp_path / "statistics"
    env = simulator(PIN_HOLD=switch, PIN_RELEASE=release, STATS=statistics)
    daemon = start_daemon("cuda", env=env)
    with Client(daemon) as other, Client(daemon) as slow, Client(daemon) as newcomer:
        other.do("connect", "host", "device")
        slow.do("connect")
        switch.touch()
        slow.send("host")
        wait_until(lambda: injected(statistics, "PIN_HOLD"), "the pin to start")
        switch.unlink()

        assert status_of(daemon)["totals"]["clients"] == 3
        other.work()
        newcomer.do("connect", "host", "device")
        newcomer.work()
        assert not slow.has_answered()

        release.touch()
        assert slow.receive() == 0
        slow.do("device")
        slow.work()


def test_a_pin_that_never_ends(start_daemon, switch, tmp_path):
    env = simulator(PIN_HOLD=switch, PIN_RELEASE=tmp_path / "never")
    daemon = start_daemon("cuda", "[daemon]\nhang_seconds = 1\n", env)
    with Client(daemon) as client:
        client.do("connect")
        switch.touch()
        assert client.ask("host") == -errno.EIO
        assert_says(client.message, "the driver hangs", "pinning")
    assert_gives_up(daemon, "the driver hangs", "nvidia-smi")


def test_a_client_dies_during_its_pin(start_daemon, switch, tmp_path):
    release, statistics = tmp_path / "release", tmp_path / "statistics"
    env = simulator(PIN_HOLD=switch, PIN_RELEASE=release, STATS=statistics)
    daemon = start_daemon("cuda", env=env)
    slow = Client(daemon)
    slow.do("connect")
    switch.touch()
    slow.send("host")
    wait_until(lambda: injected(statistics, "PIN_HOLD"), "the pin to start")
    slow.process.kill()
    slow.process.communicate()
    wait_until(lambda: status_of(daemon)["totals"]["clients"] == 1, "the client to go")
    release.touch()
    wait_until(lambda: pinned_bytes(daemon) == 0, "the arena to go")


@pytest.fixture
def first_occasion(start_daemon, tmp_path):
    """Which launch, copy or memset is a client's first operation. Each of those is just one."""
    statistics = tmp_path / "undisturbed"
    daemon = start_daemon("cuda", env=simulator(STATS=statistics))
    status_of(daemon)
    return len(launches(statistics)) + 2  # after warming up, and clearing the device buffer


def assert_failed_from(client, index, *words):
    """What came before has succeeded, and fault_client has checked its effect."""
    assert client.outcomes() == [0] * index + [-errno.EIO] * (OPERATIONS - index)
    assert_says(client.message, *words)


@pytest.mark.parametrize("index", range(OPERATIONS))
def test_a_fatal_error_in_mid_stream(start_daemon, first_occasion, index):
    daemon = start_daemon("cuda", env=simulator(FAULT=first_occasion + index, SEED=index))
    with Client(daemon) as client, Client(daemon) as idle:
        idle.do("connect", "host")
        uuid = status_of(daemon)["devices"][0]["uuid"]
        client.do("connect", "host", "device", "submit")
        words = [f"GPU 0 (Simulated GPU 0, {uuid})", "ILLEGAL_ADDRESS", "Xid"]
        # A fault also spoils the news of earlier jobs that were still on the GPU's queue.
        outcomes = client.outcomes()
        done = outcomes.count(0)
        assert done <= index and outcomes == [0] * done + [-errno.EIO] * (OPERATIONS - done)
        assert_says(client.message, *words)
        assert client.ask("wait") == -errno.EIO
        assert_gives_up(daemon, *words)
        assert idle.ask("device") == -errno.EIO
        assert_says(idle.message, *words)
        idle.do("read")
        assert_survives(client, daemon)


def test_a_fatal_error_while_clearing_new_memory(start_daemon, switch):
    daemon = start_daemon("cuda", env=simulator(FAULT=switch))
    with Client(daemon) as client:
        client.do("connect", "host")
        switch.touch()
        assert client.ask("device") == -errno.EIO
        assert_gives_up(daemon, "ILLEGAL_ADDRESS")
        assert_survives(client, daemon)


@pytest.mark.parametrize("index", [3, 4, 5], ids=["upload", "kernel", "download"])
def test_a_stream_that_never_ends(start_daemon, first_occasion, index):
    env = simulator(HANG=first_occasion + index)
    daemon = start_daemon("cuda", "[daemon]\nhang_seconds = 3\n", env)
    with Client(daemon) as client:
        client.do("connect", "host", "device", "submit")
        words = ["device 0 (Simulated GPU 0) hangs", "hang_seconds", "Xid"]
        assert_failed_from(client, index, *words)
        assert_gives_up(daemon, *words)
        assert_survives(client, daemon)


@pytest.fixture
def hang(start_daemon, switch, tmp_path):
    """Gives a daemon, and a client whose first operation never ends."""
    with contextlib.ExitStack() as stack:

        def start(config):
            statistics = tmp_path / "statistics"
            daemon = start_daemon("cuda", config, simulator(HANG=switch, STATS=statistics))
            client = stack.enter_context(Client(daemon))
            client.do("connect", "host", "device")
            switch.touch()
            client.do("submit")
            wait_until(lambda: injected(statistics, "HANG"), "the hang")
            return daemon, client

        yield start


def test_status_answers_during_a_hang_and_a_kill_frees_the_client(hang):
    daemon, client = hang("[daemon]\nhang_seconds = 600\n")
    assert status_of(daemon)["devices"][0]["running_jobs"] > 0
    daemon.expected_status = -signal.SIGKILL
    daemon.process.kill()
    assert client.outcomes() == [-errno.ECONNRESET] * OPERATIONS
    client.do("read")


def test_sigterm_does_not_wait_for_ever_for_a_hung_stream(hang):
    daemon, client = hang("[daemon]\nhang_seconds = 3\ndrain_seconds = 1\n")
    daemon.process.terminate()
    assert set(client.outcomes()) in ({-errno.ESHUTDOWN}, {-errno.EIO})  # whichever came first
    assert_gives_up(daemon, "hang_seconds")
    client.do("read")
