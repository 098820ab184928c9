"""Timeouts and asyncio. A paused daemon keeps operations pending for as long as needed."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from harness import PATIENCE_SECONDS

import gpuoffload


def test_every_timeout_holds_and_leaves_the_operation_running(cpu, cpu_daemon, paused):
    stream, event, x = cpu.stream(), cpu.event(), cpu.to_device([1, 2]).publish("present")
    with paused(cpu_daemon):
        operation = stream.reduce(x, "sum")
        stream.record(event)
        waits = [operation.result, stream.synchronize, cpu.synchronize, cpu.status]
        waits += [partial(event.seconds_since, event), partial(cpu.open, "present")]
        for wait in (*waits, partial(gpuoffload.connect, cpu_daemon.socket)):
            with pytest.raises(TimeoutError, match="timed out"):
                wait(timeout=0.07)
            with pytest.raises(ValueError, match="NaN"):
                wait(timeout=float("nan"))
        assert not operation.done()
    assert operation.result().sum == 3


def test_the_loop_runs_while_operations_are_awaited(cpu, cpu_daemon, paused):
    stream, x = cpu.stream(), cpu.to_device(np.arange(300))

    async def main():
        descriptors = os.listdir("/proc/self/fd")
        with paused(cpu_daemon):
            with cpu.batch():  # one by one, they would fill the socket
                operations = [stream.reduce(x[:n], "sum") for n in range(300)]
            gathered = asyncio.gather(*operations)
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(asyncio.shield(operations[0]), 0.05)
            assert not gathered.done()
            assert threading.active_count() == 1
        sums = [results.sum for results in await gathered]
        assert len(os.listdir("/proc/self/fd")) <= len(descriptors) + 2  # the library's own two
        return sums

    assert asyncio.run(main()) == [sum(range(n)) for n in range(300)]


def test_awaiting_raises_the_failure(gpu):
    async def main():
        stream = gpu.stream()
        with pytest.raises(OverflowError):
            await stream.reduce([2**62, 2**62], "sum")
        return await stream.reduce([[1, 2]], "sum", axis=1)

    assert asyncio.run(main()).sum.tolist() == [3]


def test_loops_and_waiting_threads_share_a_connection(gpu):
    x = gpu.to_device([1, 2, 3])

    async def awaiting():
        stream = gpu.stream()
        return sum([(await stream.reduce(x, "sum")).sum for _ in range(100)])

    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(asyncio.run, awaiting()) for _ in range(2)]
        futures.append(pool.submit(lambda: sum(x.sum() for _ in range(100))))
        assert [future.result(PATIENCE_SECONDS) for future in futures] == [600] * 3


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_the_end_of_a_connection_wakes_tasks_and_threads(start_daemon, paused, ending):
    daemon = start_daemon()
    daemon.expected_status = -signal.SIGKILL if ending == "kill" else 0
    gpu = gpuoffload.connect(daemon.socket)
    stream, x = gpu.stream(), gpu.to_device([1])

    async def main():
        waits = [stream.reduce(x, "sum"), asyncio.to_thread(stream.reduce(x, "sum").result)]
        gathered = asyncio.gather(*waits, return_exceptions=True)
        await asyncio.sleep(0.05)
        gpu.close() if ending == "close" else daemon.process.kill()
        return await asyncio.wait_for(gathered, PATIENCE_SECONDS)

    with paused(daemon):
        assert [type(error) for error in asyncio.run(main())] == [gpuoffload.DisconnectedError] * 2
