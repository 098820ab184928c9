"""Jobs that go to a device before their turn, and small jobs that overtake large ones.

Nothing here is timed. The simulated driver lets a kernel hang, and counts what is issued behind it.
"""

import signal

import numpy as np
import pytest
from harness import PATIENCE_SECONDS, wait_until
from injection import simulator
from package import gpuoffload

# On the CPU a job of this many float64 values is too large to run inline, so it can go early.
LENGTH = 20_000
QUEUED = 40  # more than go early at once


@pytest.fixture
def gpu(daemon):
    with gpuoffload.connect(daemon.socket) as connection:
        yield connection


class Hanging:
    """A daemon whose launches and copies never end if they are issued while `switch` exists."""

    def __init__(self, start_daemon, directory):
        self.switch, self.statistics = directory / "switch", directory / "statistics"
        env = simulator(HANG=self.switch, STATS=self.statistics)
        self.daemon = start_daemon("cuda", "[daemon]\nhang_seconds = 600\n", env)
        self.daemon.expected_status = -signal.SIGKILL

    def wait_for_issues(self, count):
        wait_until(
            lambda: self.statistics.read_text().count("injected HANG\n") >= count,
            f"{count} commands to be issued",
        )


@pytest.fixture
def hanging(start_daemon, tmp_path):
    hanging = Hanging(start_daemon, tmp_path)
    yield hanging
    hanging.daemon.process.kill()


def submit(gpu, in_plan, steps):
    """Gives `steps` a stream, directly or through a plan. Returns the stream that runs them."""
    stream = gpu.stream()
    if in_plan:
        with gpu.plan() as plan:
            steps(plan.stream())
        stream.run(plan)
    else:
        with gpu.batch():
            steps(stream)
    return stream


either_way = pytest.mark.parametrize("in_plan", [False, True], ids=["stream", "plan"])


@either_way
def test_jobs_are_issued_while_the_first_still_runs(hanging, in_plan):
    gpu = gpuoffload.connect(hanging.daemon.socket)
    x = gpu.device_zeros(LENGTH)
    hanging.switch.touch()
    submit(gpu, in_plan, lambda stream: [stream.fill(x, 1.5) for _ in range(4)])
    hanging.wait_for_issues(4)


def test_a_small_job_passes_the_queued_slices_of_another_client(hanging):
    busy, quick = (gpuoffload.connect(hanging.daemon.socket) for _ in range(2))
    large, small = busy.device_zeros(8 << 20), quick.to_device([1.0, 2.0])
    hanging.switch.touch()
    busy.stream().fill(large, 1.5)
    hanging.wait_for_issues(2)
    hanging.switch.unlink()
    assert quick.stream().reduce(small, "sum").result(PATIENCE_SECONDS).sum == 3


@either_way
def test_each_job_sees_the_one_before(gpu, in_plan):
    rows = gpu.device_zeros((QUEUED + 1, LENGTH))

    def steps(stream):
        stream.fill(rows[0], 0.1)
        for row in range(QUEUED):
            stream.copy(rows[row + 1], rows[row])

    submit(gpu, in_plan, steps).synchronize()
    assert np.all(rows[QUEUED].to_numpy() == 0.1)


def overflowing_rows(gpu):
    x, out = gpu.to_device(np.full((2, LENGTH), 1 << 62)), gpu.device_zeros(2, "int64")
    return lambda stream: stream.reduce(x, "sum", axis=1, out=out)


def overflowing_whole(gpu):
    x, out = gpu.to_device(np.full(LENGTH, 1 << 62)), gpu.device_zeros((), "int64")
    return lambda stream: stream.reduce(x, "sum", out=out)


def maximum_of_nothing(gpu):
    x, none, out = gpu.device_zeros(LENGTH), gpu.device_zeros(LENGTH, bool), gpu.device_zeros(())
    return lambda stream: stream.reduce(x, "max", where=none, out=out)


def bad_segments(gpu):
    x, offsets, out = gpu.device_zeros(LENGTH), gpu.to_device([0, 9, 5]), gpu.device_zeros(2)
    return lambda stream: stream.reduce(x, "sum", segments=offsets, out=out)


@either_way
@pytest.mark.parametrize(
    "prepare", [overflowing_rows, overflowing_whole, maximum_of_nothing, bad_segments]
)
def test_nothing_is_written_after_a_failure(gpu, prepare, in_plan):
    failing, x = prepare(gpu), gpu.device_zeros(LENGTH)

    def steps(stream):
        stream.fill(x, 1)
        failing(stream)
        for _ in range(QUEUED):
            stream.fill(x, 2)

    stream = submit(gpu, in_plan, steps)
    with pytest.raises(gpuoffload.Error) as raised:
        stream.synchronize()
    assert not isinstance(raised.value, gpuoffload.CancelledError)
    assert np.all(x.to_numpy() == 1)
    assert stream.reduce(x, "sum").result().sum == LENGTH


def endless(gpu):
    """An array that would take days to reduce."""
    return gpu.asarray(np.broadcast_to(gpu.zeros(1), 1 << 46))


def test_a_failure_in_a_plan_stops_the_steps_that_wait_on_its_other_streams(start_daemon):
    with gpuoffload.connect(start_daemon("cpu", "[cpu]\nthreads = 1\n").socket) as gpu:
        failing, x, out = bad_segments(gpu), gpu.device_zeros(LENGTH), gpu.device_zeros(())
        with gpu.plan() as plan:
            other = plan.stream()
            other.reduce(endless(gpu)[: 1 << 28], "var", out=out)
            other.fill(x, 2)
            failing(plan.stream())
        with pytest.raises(gpuoffload.ArgumentError, match="step 2"):
            gpu.stream().run(plan).result()
        assert not x.any()


def test_the_early_jobs_of_a_client_that_leaves_are_cancelled(daemon, gpu):
    def figures():
        device = gpu.status()["devices"][0]
        return device["running_jobs"], device["jobs"]

    with gpuoffload.connect(daemon.socket) as leaver:
        x, stream = leaver.device_zeros(LENGTH), leaver.stream()
        finished = figures()[1]
        stream.reduce(endless(leaver), "var")
        for _ in range(QUEUED):
            stream.fill(x, 2)
        wait_until(lambda: figures()[0] > 1, "jobs to go early")
    wait_until(lambda: figures()[0] == 0, "the jobs to end")
    assert figures()[1] == finished


def test_an_early_job_counts_as_queued_until_it_starts(gpu):
    stream, x = gpu.stream(timed=True), gpu.device_zeros(LENGTH)
    with gpu.batch():
        operations = [stream.fill(x, 0.5) for _ in range(8)]
    timings = [operation.timing() for operation in operations]
    assert all(timing.device > 0 for timing in timings)
    assert timings[-1].queued >= sum(timing.device for timing in timings[1:-1])
