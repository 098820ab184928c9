"""A large pin can hold up the whole driver. That is no hang, until it outlasts its size."""

import mmap
import os
import time

import pytest
from harness import wait_until
from service import simulated
from wire import MIB, expect, view

SIZE = 256 * MIB
GRACE_SECONDS = 2  # for SIZE


@pytest.fixture
def stuck(service, tmp_path):
    """A client whose pin never ends, on a GPU that has stopped. Also gives when it asked."""
    switch, statistics = tmp_path / "switch", tmp_path / "statistics"
    env = simulated(PIN_HOLD=switch, PIN_RELEASE=tmp_path / "never", HANG=switch, STATS=statistics)
    client = service.start("hang_seconds = 1", "cuda", env).connect()
    service.expected_status = 1
    buffer = client.allocate(256)
    _, placement = client.place(SIZE)
    descriptor = client.descriptors.popleft()
    with mmap.mmap(descriptor, SIZE) as arena:
        arena[:: mmap.PAGESIZE] = bytes(SIZE // mmap.PAGESIZE)
    os.close(descriptor)

    switch.touch()
    started = time.monotonic()
    client.submit(pin_arena={"handle": placement.arena})
    wait_until(lambda: "injected PIN_HOLD" in statistics.read_text(), "the pin to start")
    yield client, buffer, started
    service.process.wait()


def test_a_gpu_may_stand_still_meanwhile(stuck):
    client, buffer, started = stuck
    client.submit(stream=client.stream, fill={"destination": view(buffer, 256), "value": 1})
    expect(client.close_reason(), "DEVICE_FAILED", "(Simulated GPU 0) hangs")
    assert time.monotonic() - started > GRACE_SECONDS


def test_the_pin_itself_has_that_much_longer(stuck):
    client, _, started = stuck
    expect(client.close_reason(), "DEVICE_FAILED", "the driver hangs")
    assert time.monotonic() - started > 10 + GRACE_SECONDS
