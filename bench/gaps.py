"""How much time a GPU loses between queued kernels, on the simulated driver.

    GPUOFFLOAD_BUILD=build GPUOFFLOAD_LIBRARY=build/lib/libgpuoffload.so PYTHONPATH=client/python \\
        python3 bench/gaps.py

Each kernel takes a set time, and starts once it has been issued and the one before has ended. So
the figures show how promptly the daemon issues work on this machine. They say nothing of a GPU.
"""

from __future__ import annotations

import argparse
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from servers import BUILD, serving

import gpuoffload

KERNELS = 8
TARGET_MICROSECONDS, TARGET_LOSS = 350, 0.03

# With an H100's 132 multiprocessors, filling this much is one kernel and one full slice.
FULL_SLICE_BYTES = 1 << 30


def loss(log: Path, submit: Callable[[], object]) -> float:
    """The share of the time, from the first kernel's start to the last one's end, with none."""
    log.write_text("")
    submit()
    times = [
        (int(start), int(end))
        for start, end in re.findall(r"start_ns=(\d+) end_ns=(\d+)", log.read_text())
    ]
    if len(times) != KERNELS:
        raise SystemExit(f"gaps: expected {KERNELS} kernels, and the driver ran {len(times)}")
    return 1 - sum(end - start for start, end in times) / (times[-1][1] - times[0][0])


def measure(daemon: Path, microseconds: int, rounds: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "statistics")
        settings = {"KERNEL_US": microseconds, "DELAY_US": 0, "SMS": 132, "STATS": log}
        command = ["env", f"LD_LIBRARY_PATH={BUILD.resolve() / 'tests' / 'sim'}"]
        command += [f"GPUOFFLOAD_SIM_{name}={value}" for name, value in settings.items()]
        command += [str(daemon.resolve()), "--backend", "cuda", "--config", "/dev/null"]
        with serving(command, "--socket") as server, gpuoffload.connect(server.socket) as gpu:
            share = min(microseconds / TARGET_MICROSECONDS, 1)
            x = gpu.device_zeros(int(FULL_SLICE_BYTES * share) // 4, "float32")
            stream = gpu.stream()
            with gpu.plan() as plan:
                steps = plan.stream()
                for _ in range(KERNELS):
                    steps.fill(x, 1.5)

            def queued() -> None:
                with gpu.batch():
                    for _ in range(KERNELS):
                        stream.fill(x, 1.5)
                stream.synchronize()

            ways: dict[str, Callable[[], object]] = {
                "queued on a stream": queued,
                "steps of a plan": lambda: stream.run(plan).result(),
                "awaited one by one": lambda: [
                    stream.fill(x, 1.5).result() for _ in range(KERNELS)
                ],
            }
            losses: dict[str, list[float]] = {name: [] for name in ways}
            for _ in range(rounds):
                for name, submit in ways.items():
                    losses[name].append(loss(log, submit))
            return losses


def main() -> int:
    parser = argparse.ArgumentParser(description="Measures the gaps between queued kernels.")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--daemon", type=Path, default=BUILD / "bin" / "gpuoffloadd")
    arguments = parser.parse_args()
    print(f"Time lost between {KERNELS} kernels on the simulated driver, not on a GPU\n")
    print(f"{'Kernel':>8}  {'Submitted':<20}{'Median':>8}{'Mean':>8}  Target")
    missed = False
    for microseconds in (TARGET_MICROSECONDS, 8):
        for name, losses in measure(arguments.daemon, microseconds, arguments.rounds).items():
            median, mean = statistics.median(losses), statistics.mean(losses)
            verdict = ""
            if microseconds == TARGET_MICROSECONDS and name != "awaited one by one":
                missed |= median >= TARGET_LOSS
                verdict = f"under {TARGET_LOSS:.0%}: {'met' if median < TARGET_LOSS else 'MISSED'}"
            print(f"{microseconds:>5} us  {name:<20}{median:>8.1%}{mean:>8.1%}  {verdict}".rstrip())
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
