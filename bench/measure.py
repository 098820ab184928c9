"""One row of the table: our work and its peer, timed in turn, and the ratio of their medians."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Takes one sample, in seconds.
Sampler = Callable[[], float]

# OpenBLAS's threads spin for a while after their work, and would slow the next sample.
SETTLE_SECONDS = 0.15


@dataclass(frozen=True)
class Row:
    """`target` is the least ratio of our speed to the peer's or, with `of_time`, the greatest
    ratio of our time to the peer's. A row without one is for comparison."""

    work: str
    ours: Sampler
    peer_name: str
    peer: Sampler
    target: float | None
    of_time: bool = False
    unit: str = "s"


@dataclass(frozen=True)
class Figure:
    median: float
    spread: float  # the interquartile range, as a share of the median

    @staticmethod
    def of(samples: list[float]) -> Figure:
        low, median, high = statistics.quantiles(samples, method="inclusive")
        return Figure(median, (high - low) / median)


@dataclass(frozen=True)
class Result:
    work: str
    peer_name: str
    unit: str
    ours: Figure
    peer: Figure
    ratio: float
    ratio_of: str
    target: float | None
    met: bool
    stolen: float  # the time that a hypervisor withheld, as a share of all cores' busy time


def timed(work: Callable[[], object]) -> Sampler:
    def sample() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return sample


def require(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"bench: wrong answer: {what}")


def ticks_read() -> tuple[int, int]:
    """Of all cores: those spent running, and those that a hypervisor gave to others."""
    user, nice, system, *_, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system, stolen


def measure(row: Row, samples: int) -> Result:
    taken: tuple[list[float], list[float]] = ([], [])
    before = ticks_read()
    for _ in range(samples):
        for sampler, into in zip((row.ours, row.peer), taken):
            time.sleep(SETTLE_SECONDS)
            into.append(sampler())
    ran, stolen = (now - then for now, then in zip(ticks_read(), before))
    ours, peer = map(Figure.of, taken)
    ratio = ours.median / peer.median if row.of_time else peer.median / ours.median
    met = row.target is None or (ratio <= row.target if row.of_time else ratio >= row.target)
    kind = "time" if row.of_time else "speed"
    return Result(
        row.work,
        row.peer_name,
        row.unit,
        ours,
        peer,
        ratio,
        kind,
        row.target,
        met,
        stolen / max(ran, 1),
    )
