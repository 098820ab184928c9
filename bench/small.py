"""Rows for small operations and many clients. bench_probe takes and checks each sample."""

from __future__ import annotations

import csv
import functools
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from measure import Row, Sampler, require, timed
from servers import BUILD, CORES, Server, daemon, on_core, redis

import gpuoffload

PROBE = str(BUILD / "bench" / "bench_probe")
IDLE_CLIENTS = 4000
BESIDE_IDLE, IDLE_MEMORY = "small sum, 4,000 idle clients", "daemon memory, an idle client"
CROWDED_SUM = "small sum, beside another user's 2,000 busy connections"
CROWDED_STATUS = "status, beside another user's 2,000 busy connections"
BATCHES = "sums of 64 floats, in batches of 64"


def environment(server: Server | None, polling: bool = True) -> dict[str, str]:
    socket = {"GPUOFFLOAD_SOCKET": str(server.socket)} if server else {}
    return {**os.environ, **socket, **({} if polling else {"BENCH_NO_POLLING": "1"})}


def probe(
    server: Server | None, mode: str, count: int, polling: bool = True, core: int | None = None
) -> Sampler:
    command = [*on_core(core), PROBE, mode, str(count)]
    return lambda: float(subprocess.check_output(command, env=environment(server, polling)))


@contextmanager
def background(server: Server, mode: str, count: int) -> Iterator[None]:
    with subprocess.Popen(
        [PROBE, mode, str(count)],
        env=environment(server),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        require(process.stdout and process.stdout.readline() == b"ready\n", f"the {mode} clients")
        yield
        process.communicate()
        require(process.returncode == 0, f"the {mode} clients")


def round_trips() -> Iterator[Row]:
    ping_pong = probe(None, "ping-pong", 5000)
    for polling, name, target in ((True, "", 0.4), (False, ", polling off", 1.5)):
        with daemon(polling, CORES[0]) as server:
            ours = probe(server, "sum", 5000, polling, CORES[-1])
            yield Row(f"sum of 1,024 floats{name}", ours, "bare socket", ping_pong, target, True)
    if len(CORES) > 1:
        floor = probe(None, "spin-pong", 5000)
        yield Row("no work, on a polled bare socket", floor, "bare socket", ping_pong, None, True)


def repeated(call: Callable[[], object], count: int) -> Sampler:
    """The mean time of a call, from the core that bench_probe gets."""

    def loop() -> None:
        for _ in range(count):
            call()

    def sample() -> float:
        os.sched_setaffinity(0, CORES[-1:])
        try:
            loop()  # As in bench_probe, the first calls only warm up.
            return timed(loop)() / count
        finally:
            os.sched_setaffinity(0, CORES)

    return sample


def from_python() -> Iterator[Row]:
    with daemon(core=CORES[0]) as server, gpuoffload.connect(server.socket) as gpu:
        values = np.arange(1024, dtype=np.float32)
        x, vector = gpu.to_device(values), values[:32].copy()
        matrix = x.reshape(32, 32)
        require(x.sum() == values.sum(), "the small sum from Python")
        require((matrix.dot(vector) == values.reshape(32, 32) @ vector).all(), "the small product")
        total, in_c = repeated(x.sum, 5000), probe(server, "sum", 5000, core=CORES[-1])
        yield Row("Python: sum of 1,024 floats", total, "from C", in_c, 2.5, True)
        product = repeated(functools.partial(matrix.dot, vector), 5000)
        yield Row("Python: 32 x 32 dot a NumPy vector", product, "that sum", total, 4, True)


def batches(server: Server) -> Iterator[Row]:
    with redis() as peer:
        command = ["redis-benchmark", "-s", str(peer.socket), "--csv", "-c", "1", "-P", "64"]
        subprocess.check_output([*command, "-t", "set", "-n", "64"])

        def get() -> float:
            lines = subprocess.check_output([*command, "-t", "get", "-n", "320000"], text=True)
            return 1 / float(next(csv.DictReader(lines.splitlines()))["rps"])

        ours = probe(server, "batches", 5000)
        yield Row(BATCHES, ours, "Redis GET, pipelined", get, 1.5)


def neighbours(server: Server, size: int) -> Iterator[Row]:
    def beside_large_sums() -> float:
        with background(server, "saturate", size // 4):
            return probe(server, "sum-p99", 1000)()

    with gpuoffload.connect(str(server.socket)) as gpu:
        large = timed(gpu.device_zeros(size // 4, "float32").sum)
        whose = "user" if os.geteuid() == 0 else "client"
        name = f"small sum at p99, beside another {whose}"
        yield Row(name, beside_large_sums, "one large sum", large, 0.1, True)


def idle_clients() -> Iterator[Row]:
    with daemon(core=CORES[0]) as crowded, daemon(core=CORES[0]) as empty:
        before = crowded.anonymous_bytes()
        with background(crowded, "idle", IDLE_CLIENTS):
            ours, peer = (probe(one, "sum", 5000, core=CORES[-1]) for one in (crowded, empty))
            yield Row(BESIDE_IDLE, ours, "with none", peer, 1.2, True)

            def each() -> float:
                return (crowded.anonymous_bytes() - before) / IDLE_CLIENTS

            yield Row(IDLE_MEMORY, each, "32 KiB", lambda: 32768, 1, True, "B")


def busy_crowd() -> Iterator[Row]:
    with daemon() as server, background(server, "crowd", 2000):
        yield Row(CROWDED_SUM, probe(server, "sum-median", 200), "2 ms", lambda: 2e-3, 1, True)
        yield Row(CROWDED_STATUS, probe(server, "status", 3), "100 ms", lambda: 0.1, 1, True)


def rows(size: int, wanted: Callable[[str], object]) -> Iterator[Row]:
    """Leaves out the rows that are not wanted only where they take long to set up."""
    yield from round_trips()
    yield from from_python()
    with daemon() as server, daemon(polling=False) as sleeping:
        if wanted(BATCHES):
            yield from batches(server)
        plan, steps = probe(server, "plan", 2000), probe(server, "steps", 200)
        yield Row("a plan of 32 small steps", plan, "one by one", steps, 5)
        pinned, fresh = probe(server, "pinned", 2000), probe(None, "memfd", 10)
        yield Row("allocate and free 16 MiB pinned", pinned, "a fresh memfd", fresh, 20)
        yield from neighbours(server, size)
        busy, peer = probe(server, "busy", 64), probe(sleeping, "busy", 64, polling=False)
        yield Row("64 busy clients", busy, "polling off", peer, 0.9)
    if wanted(BESIDE_IDLE) or wanted(IDLE_MEMORY):
        yield from idle_clients()
    # Only root can act as a second user.
    if os.geteuid() == 0 and (wanted(CROWDED_SUM) or wanted(CROWDED_STATUS)):
        yield from busy_crowd()
