"""multiprocessing under fork and spawn, and the example pool of workers."""

import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from harness import PATIENCE_SECONDS, ROOT

import gpuoffload

POOL = """
import multiprocessing, sys, gpuoffload

def row_sum(row):
    with gpuoffload.connect() as gpu:
        return gpu.open("rows")[row].reduce("sum")

def fail():
    gpuoffload.connect().open("absent")

if __name__ == "__main__":
    x = gpuoffload.connect().to_device([[1, 2], [3, 4]]).publish("rows")
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(*(results.sum for results in pool.map(row_sum, [0, 1])))
        try:
            pool.apply(fail)
        except gpuoffload.NotFoundError as error:
            print("absent" in str(error), error.code)
    print(x.sum())
"""

INHERITING = """
import os, sys, gpuoffload
gpu = gpuoffload.connect()
host, x = gpu.zeros(3), gpu.to_device([1.0, 2.0, 3.0])
if os.fork() == 0:
    try:
        x[...] = [7.0, 7.0, 7.0]
    except ConnectionError as error:
        print("parent" in str(error))
    host[:] = 5
    print(gpuoffload.connect().asarray(host).sum())
    gpu.close()
    sys.exit()
print(os.wait()[1], x.sum(), gpu.asarray(host).sum())
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_connect_and_send_back_results_and_errors(daemon, run_script, method):
    assert run_script(daemon, POOL, method).split() == ["3", "7", "True", "2", "10"]


def test_a_forked_child_leaves_the_parents_connection_alone(cpu_daemon, run_script):
    assert run_script(cpu_daemon, INHERITING).split() == ["True", "15.0", "0", "6.0", "15.0"]


FORKING = """
import os, gpuoffload
gpu, (wait, release), children = gpuoffload.connect(), os.pipe(), []
for i in range(6):
    a = gpu.empty(1000)
    a[:] = i
    if (child := os.fork()) == 0:
        os.close(release)
        os.read(wait, 1)
        seen = int(a.max()) if a.min() == a.max() else 99
        a[:] = 7
        os._exit(seen)
    children.append(child)
del a
later = [gpu.zeros(1000) for _ in range(6)]
os.close(release)
print(*(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children))
print(sum(array.sum() for array in later))
"""


def test_a_forked_childs_pinned_arrays_are_not_handed_out_again(daemon, run_script):
    assert run_script(daemon, FORKING).splitlines() == ["0 1 2 3 4 5", "0.0"]


def test_an_array_says_why_it_cannot_be_pickled(cpu):
    with pytest.raises(TypeError, match="publish"):
        pickle.dumps(cpu.to_device([1]))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_example_pool_outlives_a_republished_matrix_and_a_restart(start_daemon, method):
    first = start_daemon()
    example = ROOT / "examples" / "python" / "worker_pool.py"
    command = [sys.executable, example, "matrix", "--workers", "2", "--start-method", method]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def publish(shift):
        with gpuoffload.connect(first.socket) as gpu:
            gpu.to_device(np.roll(np.eye(3), shift, axis=0)).publish("matrix")

    def ask():
        print("1 0 0\n0 1 0\n0 0 1\n" * 3, end="", file=pool.stdin, flush=True)

    def answers():
        return [int(pool.stdout.readline()) for _ in range(9)]

    with subprocess.Popen(command, env=first.client_env, **pipes) as pool:
        for shift, rows in enumerate([[0, 1, 2], [1, 2, 0]]):
            publish(shift)
            ask()
            assert answers() == rows * 3
        first.expected_status = -signal.SIGKILL
        first.process.kill()
        first.process.wait()
        ask()
        second = start_daemon()
        first.socket.unlink()
        first.socket.symlink_to(second.socket)
        publish(2)
        assert answers() == [2, 0, 1] * 3
        pool.stdin.close()
        assert pool.wait(PATIENCE_SECONDS) == 0
