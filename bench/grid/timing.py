"""Times cases, each in turn with a plain read of its bytes, and then by NumPy."""

from __future__ import annotations

import functools
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from measure import timed
from peers import PlainRead, threads_of
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

import gpuoffload
from grid.cases import Case
from grid.device import Device
from grid.numpy_peer import numpy_run
from grid.piece import NARROWEST_COUNTED, Piece, piece_make

MEDIAN_TARGET, WORST_TARGET = 0.6, 0.25
NUMPY_TARGET, NUMPY_TARGET_UNBOUND = 1, 3

# A case this near a target, on either side, gets three times the samples.
NEAR = 1.2


@dataclass(frozen=True)
class Timing:
    case: Case
    elements: int
    read_bytes: int
    seconds: float
    read_seconds: float
    numpy_seconds: float

    @property
    def of_read(self) -> float:
        return self.read_seconds / self.seconds

    @property
    def of_numpy(self) -> float:
        return self.numpy_seconds / self.seconds

    @property
    def margins(self) -> list[float]:
        """Each ratio that has a target, over that target."""
        if self.case.bound_by_memory:
            return [self.of_read / WORST_TARGET, self.of_numpy / NUMPY_TARGET]
        return [self.of_numpy / NUMPY_TARGET_UNBOUND]

    @property
    def met(self) -> bool:
        return min(self.margins) >= 1


def numpy_time(piece: Piece, copies: int, ours: float) -> float:
    """The piece's time is scaled up. It fits the cache, which flatters NumPy, so wherever NumPy
    then comes within twice the target it is timed on the whole."""
    target = NUMPY_TARGET if piece.case.bound_by_memory else NUMPY_TARGET_UNBOUND
    estimate = min(timed(lambda: numpy_run(piece))() for _ in range(2)) * copies
    if estimate > 2 * target * ours:
        return estimate
    whole = timed(functools.partial(numpy_run, piece.repeated(copies)))
    seconds = whole()
    return seconds if seconds > 2 * target * ours else min(seconds, whole())


class Timer:
    def __init__(self, gpu: gpuoffload.Connection, samples: int) -> None:
        self.device, self.read, self.samples = Device(gpu), PlainRead(threads_of(gpu)), samples
        threadpool_limits(1, "blas")

    def time(self, piece: Piece, copies: int, source: gpuoffload.Array) -> Timing:
        read_bytes = piece.traffic(copies, NARROWEST_COUNTED)
        read = self.read.sampler(read_bytes)
        ours = timed(self.device.prepare(piece, copies, source))
        # Each read also drives the case's data out of the cache.
        pairs = [(read(), ours()) for _ in range(self.samples)]
        numpy_seconds = numpy_time(piece, copies, min(seconds for _, seconds in pairs))

        def summarise() -> Timing:
            read_seconds, seconds = map(statistics.median, zip(*pairs))
            return Timing(piece.case, source.size, read_bytes, seconds, read_seconds, numpy_seconds)

        if any(1 / NEAR < margin < NEAR for margin in summarise().margins):
            pairs += [(read(), ours()) for _ in range(2 * self.samples)]
        timing = summarise()
        print(
            f"{piece.case.name:36}{timing.seconds * 1e3:8.1f} ms{timing.of_read:6.2f} of a read"
            f"{timing.of_numpy:8.1f} of NumPy{'' if timing.met else '  missed'}",
            file=sys.stderr,
        )
        return timing


def grid_time(timer: Timer, cases: list[Case], size: int) -> Iterator[Timing]:
    for case in cases:
        piece = piece_make(case, size)
        copies = piece.copies_for(size)
        yield timer.time(piece, copies, timer.device.repeated("source", piece.values, copies))
