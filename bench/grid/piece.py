"""A case's operands are copies of one piece, laid end to end. So NumPy can work out the answer for
the whole from the piece, in a small part of the time that the whole would take it."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grid.cases import Case

Host = NDArray[Any]

# A piece has too many elements, and segments, for a branch predictor to learn.
PIECE_ELEMENTS = 1 << 18
PIECE_SEGMENTS = 1 << 14

# Sums of 64-bit integers up to this stay far from overflow.
GREATEST_INTEGER = 1 << 33

NARROWEST_COUNTED = 4
RESULT_BYTES = 8


@dataclass(frozen=True)
class Piece:
    case: Case
    values: Host
    other: Host | None = None  # for rows, one vector that all copies share
    mask: Host | None = None
    offsets: Host | None = None

    @functools.cached_property
    def range(self) -> tuple[float, float]:
        """Of a histogram. It leaves a few values outside at each end."""
        if self.values.dtype.kind == "f":
            return -3.0, 3.0
        low, high = integer_range(self.values.dtype)
        return low + (high - low) / 100, high - (high - low) / 100

    @functools.cached_property
    def bins(self) -> Any:
        """Their number, or edges whose spacing grows fiftyfold from one end to the other."""
        if not self.case.explicit_edges:
            return self.case.bins
        return np.interp(np.geomspace(1, 50, self.case.bins + 1), (1, 50), self.range)

    def result_count(self, copies: int) -> int:
        """For each operation."""
        if self.case.bins:
            return self.case.bins + 3
        if self.offsets is not None:
            return copies * (len(self.offsets) - 1)
        if self.case.layout == "rows":
            return copies * len(self.values)
        return self.case.width

    def traffic(self, copies: int, narrowest: int = 1) -> int:
        """The bytes read and written, if no value has fewer than `narrowest`."""
        total = copies * self.values.size * max(self.values.itemsize, narrowest)
        if self.other is not None:
            other_copies = 1 if self.case.layout == "rows" else copies
            total += other_copies * self.other.size * max(self.other.itemsize, narrowest)
        total += sum(copies * a.nbytes for a in (self.mask, self.offsets) if a is not None)
        return total + self.result_count(copies) * max(len(self.case.ops), 1) * RESULT_BYTES

    def copies_for(self, size: int) -> int:
        """How many make the case read and write `size` bytes."""
        return -(-size // (self.traffic(2) - self.traffic(1)))

    def repeated(self, copies: int) -> Piece:
        def tile(array: Host | None) -> Any:
            return None if array is None else np.concatenate([array] * copies)

        return dataclasses.replace(
            self,
            values=tile(self.values),
            other=self.other if self.case.layout == "rows" else tile(self.other),
            mask=tile(self.mask),
            offsets=None if self.offsets is None else offsets_repeat(self.offsets, copies),
        )


def offsets_repeat(offsets: Host, copies: int) -> Host:
    starts = offsets[-1] * np.arange(copies)[:, None] + offsets[:-1]
    return np.append(starts, offsets[-1] * copies)


def integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    limits = np.iinfo(dtype)
    return max(limits.min, -GREATEST_INTEGER), min(limits.max, GREATEST_INTEGER)


@functools.lru_cache(maxsize=4)
def values_make(dtype: str, shape: tuple[int, ...], seed: int, has_nans: bool = False) -> Host:
    """Normal floats or uniform integers. One in 16 is zero and, if asked for, one in 16 is NaN."""
    generator = np.random.default_rng(seed)
    values: Host
    if np.dtype(dtype).kind == "f":
        values = generator.standard_normal(shape).astype(dtype)
    else:
        low, high = integer_range(np.dtype(dtype))
        values = generator.integers(low, high, shape, endpoint=True).astype(dtype)
    lots = generator.integers(16, size=shape)
    values[lots == 0] = 0
    if has_nans:
        values[lots == 1] = np.nan
    return values


@functools.cache
def mask_make(count: int) -> Host:
    return np.random.default_rng(3).random(count) < 0.5


@functools.cache
def offsets_make(mean: int, count: int) -> Host:
    """Lengths are uniform from 0 to twice the mean. The last is not 0, which NumPy would refuse."""
    lengths = np.random.default_rng(4).integers(2 * mean + 1, size=count)
    lengths[-1] = mean
    return np.append(0, np.cumsum(lengths))


def piece_make(case: Case, size: int) -> Piece:
    elements = max(PIECE_ELEMENTS, case.width * PIECE_SEGMENTS * (case.layout == "segments"))
    lines = max(min(elements, size // 128) // case.width, 4)
    offsets = offsets_make(case.width, lines) if case.layout == "segments" else None
    shape: tuple[int, ...] = (lines,) if offsets is None else (int(offsets[-1]),)
    if case.axis is not None:
        shape = (lines, case.width)
    return Piece(
        case,
        values_make(case.dtype, shape, 1, case.layout == "nans"),
        values_make(case.other, (shape[case.axis or 0],), 2) if case.other else None,
        mask_make(lines) if case.layout == "masked" else None,
        offsets,
    )
