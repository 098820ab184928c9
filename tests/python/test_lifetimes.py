"""Arrays outlive their connection, and nothing outlives its last reference."""

import gc
import signal
from functools import partial

import numpy as np
import pytest
from harness import wait_until

import gpuoffload


@pytest.fixture
def no_collector():
    """Leaves only reference counts to free things."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_arrays_outlive_the_connection(start_daemon, backend, ending):
    daemon = start_daemon(backend)
    gpu = gpuoffload.connect(daemon.socket)
    part, x = gpu.zeros((1000, 100))[500:, ::2], gpu.to_device([[1, 2]])
    part[:] = 2
    stream, event, plan = gpu.stream(), gpu.event(), gpu.plan()
    finished = stream.reduce(x, "sum", axis=1)
    stream.synchronize()
    if ending == "close":
        gpu.close()
    else:
        daemon.expected_status = -signal.SIGKILL
        daemon.process.kill()
        daemon.process.wait()
    uses = [x.T.sum, x.to_numpy, x.copy, x.is_current, gpu.status, gpu.event, plan.finish]
    for use in [*uses, stream.synchronize, partial(stream.record, event), partial(gpu.zeros, 1)]:
        with pytest.raises(ConnectionError):
            use()
    assert finished.result().sum.tolist() == [3]
    gpu.close()
    del gpu, uses, use, x, stream, event, plan, finished
    gc.collect()
    part += 1
    assert part.sum() == 3 * part.size


@pytest.mark.usefixtures("no_collector")
def test_memory_is_freed_with_the_last_view(start_daemon):
    with gpuoffload.connect(start_daemon().socket) as gpu:
        views = [gpu.device_zeros(1000)[5:], gpu.zeros(1000)[5:]]
        assert gpu.status()["clients"][0]["device_bytes"] >= 8000
        handles = gpu.status()["clients"][0]["handles"]
        views.clear()
        wait_until(lambda: gpu.status()["clients"][0]["handles"] == handles - 2, "both frees")


@pytest.mark.usefixtures("no_collector")
def test_a_connection_ends_on_close_or_with_its_last_array(start_daemon):
    daemon = start_daemon()
    with gpuoffload.connect(daemon.socket) as watcher:
        x = gpuoffload.connect(daemon.socket).to_device([1, 2])
        assert x.sum() == 3
        with gpuoffload.connect(daemon.socket) as closed, pytest.raises(KeyError) as kept:
            closed.open("absent")
        wait_until(lambda: len(watcher.status()["clients"]) == 2, "the close")
        del x
        wait_until(lambda: len(watcher.status()["clients"]) == 1, "the last array's connection")
        assert closed.closed and "absent" in str(kept.value)


@pytest.mark.usefixtures("no_collector")
def test_an_idle_client_holds_no_pinned_memory(start_daemon):
    daemon = start_daemon(config="[memory]\nidle_seconds = 1\n")
    with gpuoffload.connect(daemon.socket) as watcher, gpuoffload.connect(daemon.socket) as gpu:
        x = gpu.to_device(np.ones((4096, 1024), np.float32))
        kept = gpu.stream().reduce(x, "sum", axis=0)
        assert x.to_numpy().all() and x[:9].dot(np.ones(1024)).all() and kept.result().sum.all()

        def pinned():
            return sum(client["pinned_bytes"] for client in watcher.status()["clients"])

        wait_until(lambda: pinned() == 0, "the staging to be given back")


def test_operands_may_be_dropped_while_pending(gpu):
    stream = gpu.stream()
    operations = [stream.reduce(gpu.to_device(np.full(3000, n)), "max") for n in range(20)]
    del stream
    assert [operation.result().max for operation in operations] == list(range(20))


def test_no_daemon_is_a_connection_error(tmp_path):
    with pytest.raises(ConnectionError, match="no daemon is listening"):
        gpuoffload.connect(tmp_path / "absent")


COLLECTING = """
import gc, threading, gpuoffload
gc.set_threshold(1, 1, 50)

class Cycle:
    def __init__(self, gpu):
        self.x, self.stream, self.host = gpu.to_device([1, 2]), gpu.stream(), gpu.zeros(9)
        self.pending, self.cycle = self.stream.reduce(self.x, "sum"), self

    def __del__(self):
        assert not self.host.any()
        for use in (self.pending.result, lambda: self.stream.reduce(self.x, "max")):
            try:
                use()
            except gpuoffload.Error:
                pass

def churn():
    for _ in range(30):
        assert Cycle(gpu).x.sum() == 3

gpu = gpuoffload.connect()
threads = [threading.Thread(target=churn) for _ in range(2)]
for thread in threads:
    thread.start()
churn()
for thread in threads:
    thread.join()
print("done")
"""

EXITING = """
import atexit
atexit.register(lambda: print(x.sum(axis=0)[0], gpu.zeros(3).sum(), host.sum()))
import threading, gpuoffload
gpu = gpuoffload.connect()
x, host, plan, busy = gpu.to_device([[1], [2]]), gpu.zeros(9), gpu.plan(), threading.Event()
steps, pending = plan.stream(), gpu.stream().reduce(host, "sum")

def work():
    while x.sum():
        busy.set()

threading.Thread(target=work, daemon=True).start()
threading.Thread(target=gpu.open, args=("absent", None), daemon=True).start()
busy.wait()
"""


def test_collection_is_safe_at_any_moment(cpu_daemon, run_script):
    assert run_script(cpu_daemon, COLLECTING) == "done\n"


def test_exit_is_clean_with_everything_in_use(cpu_daemon, run_script):
    assert run_script(cpu_daemon, EXITING) == "3 0.0 0.0\n"
