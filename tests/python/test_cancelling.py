"""Ctrl-C, Operation.cancel() and cancelled tasks. The sum of `endless` would take hours."""

import asyncio
import contextlib
import signal
import threading
import time

import numpy as np
import pytest
from harness import PATIENCE_SECONDS, wait_until

import gpuoffload
from gpuoffload._transfers import transfer as _transfer


@pytest.fixture
def endless(cpu):
    return cpu.to_device([1.0]).broadcast_to(2**45)


@contextlib.contextmanager
def ctrl_c(seconds=0.06, otherwise=lambda: None):
    """The signal comes from a Python thread, which can run only if the wait releases the GIL."""
    interrupted, was_in_time = threading.Event(), []

    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        was_in_time.append(interrupted.wait(PATIENCE_SECONDS))
        otherwise()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(seconds, interrupt)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        yield
    interrupted.set()
    timer.join()
    assert was_in_time == [True]


def flood(stream, x):
    while True:
        stream.fill(x, 1)


def record(gpu):
    with gpu.plan() as plan:
        plan.stream()


CALLS = {
    "reduction": lambda gpu, x, _: x.sum(),
    "upload": lambda gpu, x, _: x.__setitem__(..., np.ones(x.shape)),
    "download": lambda gpu, x, _: x.to_numpy(),
    "room": lambda gpu, x, _: flood(gpu.default_stream(), x[:1]),
    "synchronize": lambda gpu, x, _: (gpu.default_stream().fill(x[:1], 1), gpu.synchronize()),
    "pinned": lambda gpu, x, _: gpu.zeros(10),
    "allocation": lambda gpu, x, _: gpu.device_zeros(10),
    "stream": lambda gpu, x, _: gpu.stream(),
    "event": lambda gpu, x, _: gpu.event(),
    "plan": lambda gpu, x, _: record(gpu),
    "open": lambda gpu, x, _: gpu.open("absent", timeout=None),
    "publish": lambda gpu, x, _: x.publish("interrupted"),
    "unpublish": lambda gpu, x, _: gpu.unpublish("absent"),
    "device": lambda gpu, x, _: gpu.least_loaded_device(),
    "status": lambda gpu, x, _: gpu.status(),
    "evict": lambda gpu, x, _: gpu.evict(2**60),
    "connect": lambda gpu, x, socket: gpuoffload.connect(socket, timeout=None),
}


def handles(gpu):
    return sum(client["handles"] for client in gpu.status()["clients"])


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_ends_any_call_on_a_stopped_daemon_and_leaks_nothing(cpu, cpu_daemon, paused, name):
    x = cpu.to_device(np.ones(1 << 20))
    before = handles(cpu)
    with paused(cpu_daemon), ctrl_c(0.06, lambda: cpu_daemon.process.send_signal(signal.SIGCONT)):
        CALLS[name](cpu, x, cpu_daemon.socket)
    assert x.sum() == x.size
    wait_until(lambda: handles(cpu) <= before, "what the call had made to be freed")


def behind(gpu, endless, wait):
    gpu.default_stream().reduce(endless, "sum")
    wait()


def publishing(gpu, endless):
    x = gpu.device_zeros(1)
    gpu.default_stream().reduce(endless, "sum", out=x)
    x.publish("never")


def between_events(gpu, endless):
    event = gpu.event()
    gpu.default_stream().reduce(endless, "sum")
    gpu.default_stream().record(event)
    event.seconds_since(event)


WAITS = {
    "sum": lambda gpu, endless: endless.sum(),
    "lines": lambda gpu, endless: endless.reshape(2, -1).sum(axis=1),
    "options": lambda gpu, endless: endless.reduce("min", "max", skip_nan=True),
    "histogram": lambda gpu, endless: endless.histogram(2, (0, 1)),
    "topk": lambda gpu, endless: endless.topk(2),
    "median": lambda gpu, endless: endless.median(),
    "download": lambda gpu, endless: behind(gpu, endless, endless[:9].to_numpy),
    "result": lambda gpu, endless: gpu.default_stream().reduce(endless, "sum").result(),
    "stream": lambda gpu, endless: behind(gpu, endless, gpu.default_stream().synchronize),
    "streams": lambda gpu, endless: (gpu.stream().reduce(endless, "sum"), gpu.synchronize()),
    "publish": publishing,
    "events": between_events,
}


@pytest.mark.parametrize("name", WAITS)
def test_ctrl_c_cancels_and_leaves_no_stale_failure(cpu, endless, name):
    cpu.default_stream()
    with ctrl_c():
        WAITS[name](cpu, endless)
    assert cpu.default_stream().reduce(endless[:3], "sum").result(PATIENCE_SECONDS).sum == 3
    cpu.synchronize(PATIENCE_SECONDS)


def test_ctrl_c_between_submitting_and_waiting_cancels_too(cpu, endless):
    class Interrupting:
        def __array__(self, *_, **__):
            raise KeyboardInterrupt

    cpu.default_stream().reduce(endless, "sum")
    with pytest.raises(KeyboardInterrupt):
        endless[:3].sum(where=Interrupting())
    cpu.synchronize(PATIENCE_SECONDS)


def test_an_upload_that_stops_between_its_pieces_cannot_be_published(cpu):
    x, values = cpu.device_zeros(3 << 20, "float32"), np.ones(3 << 20)
    values[-1] = 1e300
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        x[...] = values
    with pytest.raises(gpuoffload.CancelledError, match="write them again"):
        x.publish("upload")
    x[...] = np.ones(x.shape)
    assert x.publish("upload").sum() == x.size


def test_a_strided_upload_that_stops_between_its_pieces_cannot_be_published(cpu):
    x, values = cpu.device_zeros(1 << 21, "float32"), np.ones(1 << 20)
    values[-1] = 1e300
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        x[::2] = values
    for does_not_mend in (lambda: x[1::2].fill(0), lambda: np.add(x, 0, out=x)):
        does_not_mend()
        with pytest.raises(gpuoffload.CancelledError, match="write them again"):
            x.publish("strided")
    x[::2] = np.ones(values.shape)
    assert x.publish("strided").sum() == values.size


@pytest.mark.parametrize("step", [1, 2])
def test_a_half_written_part_cannot_be_published_either(cpu, step):
    x, values = cpu.device_zeros(2 + step * (1 << 20), "float32"), np.ones(1 << 20)
    values[-1] = 1e300
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        x[2::step] = values
    for part in x[2::step], x[1:], x[::-1], x[-2:]:
        with pytest.raises(gpuoffload.CancelledError, match="write them again"):
            part.publish("part")
    assert (x[:2].publish("part").sum(), x[-1:-1].publish("part").size) == (0, 0)
    cpu.default_stream().copy(x[2::step], np.ones(values.shape))
    assert x[2::step].publish("part").sum() == values.size


def test_a_cancelled_compress_can_be_tried_again(cpu, endless):
    x, stream = cpu.device_zeros(4), cpu.stream()

    def was_stopped_halfway():
        operation = stream.compress(x, endless, endless < 0)
        time.sleep(0.02)
        operation.cancel()
        with pytest.raises(gpuoffload.CancelledError) as raised:
            operation.result()
        return "while it was running" in str(raised.value)

    wait_until(was_stopped_halfway, "the compress to start")
    stream.compress(x[:3], [5.0], [True]).result()
    with pytest.raises(gpuoffload.CancelledError, match="write them again"):
        x.publish("selected")
    stream.compress(x, [7.0], [True]).result()
    assert x.publish("selected").tolist() == [7, 0, 0, 0]


CORNER = (slice(1, None),) * 5


@contextlib.contextmanager
def ctrl_c_before_second_part(x):
    """Interrupts the first write to `x` that has several parts, once its first part is done."""
    whole, struck = _transfer.low_rank_parts, []

    def parts(*views):
        for index, part in enumerate(whole(*views)):
            if index == 1 and views[0].buffer is x._view.buffer and not struck:
                struck.append(x._connection.synchronize())
                raise KeyboardInterrupt
            yield part

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_transfer, "low_rank_parts", parts)
        yield


@pytest.mark.parametrize("kind", ["fill", "copy", "upload"])
def test_a_high_rank_write_that_stops_between_its_parts_cannot_be_published(cpu, kind):
    x, ones = cpu.device_zeros((3,) * 5), np.ones((2,) * 5)
    value = {"fill": 1, "copy": cpu.to_device(ones), "upload": ones}[kind]
    with ctrl_c_before_second_part(x):
        x[CORNER] = value
    assert x.sum() == 16
    x[CORNER] *= 2  # An update mends nothing.
    with pytest.raises(gpuoffload.CancelledError, match="write them again"):
        x.publish("parts")
    x.fill(0)
    cpu.stream().copy(x[CORNER], value)
    assert x.publish("parts").sum() == 32


def test_ctrl_c_leaves_no_high_rank_update_half_done(cpu):
    expected = np.arange(3.0**5).reshape((3,) * 5)
    x = cpu.to_device(expected)
    with ctrl_c_before_second_part(x):
        x[CORNER] += 1
    expected[CORNER] += 1
    assert np.array_equal(x.publish("update").to_numpy(), expected)


def test_ctrl_c_in_a_copy_onto_itself_spoils_nothing(cpu):
    """Python ends `x[key] += 1` with such a copy."""
    x = cpu.device_zeros((3,) * 5)
    with ctrl_c_before_second_part(x):
        x[CORNER] = x[CORNER]
    assert x.publish("itself").sum() == 0


UPDATES = {
    "assignment": lambda x: x.__setitem__(..., x * 2),
    "reversal": lambda x: x.__setitem__(..., x[::-1]),
    "operand": lambda x: np.add(x * 2, 1, out=x),
}


@pytest.mark.parametrize("name", UPDATES)
def test_a_write_that_is_computed_from_its_destination_is_never_half_done(start_daemon, name):
    """Ctrl-C comes as soon as another thread sees the first element change."""
    before = np.arange(1, 1 << 21, dtype="int32")
    after = before.copy()
    UPDATES[name](after)
    with gpuoffload.connect(start_daemon(config="[daemon]\nslice_size = 4K").socket) as gpu:
        x = gpu.to_device(before)

        def interrupt():
            wait_until(lambda: any(x[1] != before[1] for _ in range(1000)), "the write")
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        watcher = threading.Thread(target=interrupt)
        with pytest.raises(KeyboardInterrupt):
            watcher.start()
            UPDATES[name](x)
            time.sleep(PATIENCE_SECONDS)
        watcher.join()
        assert np.array_equal(x.publish("update").to_numpy(), after)


def test_ctrl_c_stops_tuning(start_daemon):
    with gpuoffload.connect(start_daemon().socket) as gpu:
        before = gpu.status()["devices"][0]["tuning"]
        with ctrl_c():
            gpu.tune("exhaustive")
        assert gpu.status()["devices"][0]["tuning"] == before

        def is_free():
            with contextlib.suppress(gpuoffload.Error):
                return gpu.tune("none")

        wait_until(is_free, "the search to stop")
        assert not gpu.status()["clients"][0]["device_bytes"]


def test_cancel_takes_what_is_behind_and_spares_the_rest(cpu, endless):
    stream, x = cpu.stream(), cpu.device_zeros(3)
    earlier = stream.reduce(endless[: 2**26], "sum")
    cancelled, dependent = stream.reduce(endless, "sum"), stream.fill(x, 1)
    cancelled.cancel()
    later = stream.reduce(x, "sum")
    assert (earlier.result().sum, later.result(PATIENCE_SECONDS).sum) == (2**26, 0)

    failed = stream.reduce(x[:0], "min")
    wait_until(failed.done, "the failure")
    for operation in (cancelled, dependent):
        with pytest.raises(gpuoffload.CancelledError):
            operation.result()
    later.cancel()
    assert later.result().sum == 0
    with pytest.raises(ValueError, match="min"):
        stream.synchronize()


def test_cancelling_a_task_cancels_its_operation(cpu, endless):
    async def main():
        stream = cpu.stream()
        operation = stream.reduce(endless, "sum")
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(operation, 0.05)
        later = await asyncio.wait_for(stream.reduce(endless[:3], "sum"), PATIENCE_SECONDS)
        with pytest.raises(gpuoffload.CancelledError):
            await operation
        return later.sum

    assert asyncio.run(main()) == 3


def test_a_task_that_is_cancelled_before_its_first_step_cancels_too(cpu, endless):
    async def main():
        stream = cpu.stream()
        task = asyncio.ensure_future(stream.reduce(endless, "sum"))
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        later = stream.reduce(endless[: 2**24], "sum")
        both = asyncio.gather(asyncio.shield(later), asyncio.shield(later))
        return [results.sum for results in await asyncio.wait_for(both, 5)]

    assert asyncio.run(main()) == [2**24] * 2


STORM = """
import random, signal, time, numpy as np, gpuoffload
gpu = gpuoffload.connect()
x, stream, vector = gpu.to_device(np.ones((8, 8))), gpu.stream(), np.ones(8)
x.sum()

def handles():
    return gpu.status()["clients"][0]["handles"]

def everything():
    x.sum(), x.dot(vector), x[1:].copy().max(axis=0), gpu.zeros(3), gpu.event(), gpu.stream()
    with gpu.batch():
        stream.reduce(x, "sum", axis=0)
    x[0] = vector

before, chance = handles(), random.Random(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(600):
    try:
        signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-6, 5e-4))
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            everything()
        time.sleep(1)
        print("lost")
    except KeyboardInterrupt:
        pass
gpu.synchronize()
print(x.sum(), handles() - before)
"""


def test_no_interrupt_is_lost_wherever_it_strikes(start_daemon, run_script):
    assert run_script(start_daemon(), STORM).split() == ["64.0", "0"]
