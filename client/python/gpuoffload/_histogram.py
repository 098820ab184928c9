"""Submits histograms, whose cells are the bins and then underflow, overflow and NaN."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Callable, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _c
from ._c import Work
from ._errors import ArgumentError
from ._pinned import resident_view
from ._reduction import Axis, refuse_keywords
from ._rows import Rows
from ._transfer import operand
from ._view import View, Viewed

_MAX_BINS = 2**20


class HistogramOptions(TypedDict, total=False):
    weights: ArrayLike | None
    where: ArrayLike | None
    axis: Axis
    segments: ArrayLike | None
    skip_nan: bool
    out: Any
    accumulate: bool


@dataclass(frozen=True, eq=False)
class Histogram:
    """Unpacks as numpy.histogram's result does: `counts, edges = histogram`."""

    counts: Any
    edges: Any
    underflow: Any
    overflow: Any
    nan: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.counts, self.edges))

    def __getitem__(self, index: int) -> Any:
        return (self.counts, self.edges)[index]


def is_bin_count(bins: ArrayLike) -> bool:
    return isinstance(bins, (int, np.integer))


def _equal_edges(bins: Any, limits: tuple[float, float] | None) -> tuple[Any, float, float]:
    if limits is None:
        raise ArgumentError("on a stream, equal bins need range=(low, high)")
    if not 1 <= operator.index(bins) <= _MAX_BINS:
        raise ArgumentError(f"bins must be from 1 to {_MAX_BINS}, not {bins}")
    low, high = map(float, limits)
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    with np.errstate(all="ignore"):  # the daemon says what is wrong with a range
        return np.linspace(low, high, bins + 1), low, high


def _explicit_edges(work: Work, bins: ArrayLike) -> tuple[Any, View]:
    if isinstance(bins, str):
        raise ArgumentError(
            f"bins is a whole number or the edges, not a rule such as {bins!r}; "
            "numpy.histogram_bin_edges() applies one to a downloaded sample"
        )
    if np.isscalar(bins):
        raise ArgumentError(f"bins is a whole number or the edges, not {bins!r}")
    if isinstance(bins, Viewed):
        return bins, bins._view
    view = resident_view(work.link, bins)
    if view is not None and view.dtype == np.float64 and view.is_packed:
        return bins, view
    edges = np.array(bins, np.float64)
    return edges, operand(work, edges)


def submit_histogram(
    work: Work,
    source: ArrayLike,
    bins: ArrayLike,
    limits: tuple[float, float] | None,
    /,
    *,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    axis: Axis = None,
    segments: ArrayLike | None = None,
    skip_nan: bool = False,
    out: Any = None,
    accumulate: bool = False,
    **unknown: object,
) -> Callable[[], Histogram]:
    refuse_keywords("a histogram", unknown, HistogramOptions)
    dtype = np.dtype(np.int64 if weights is None else np.float64)
    if accumulate and getattr(out, "dtype", np.dtype(object)) != dtype:
        raise ArgumentError(f"accumulate needs an out of type {dtype} to add to")
    rows = Rows(work, source, weights, where, axis, segments)
    flags = rows.flags | (_c.SKIP_NAN if skip_nan else 0) | (_c.ACCUMULATE if accumulate else 0)
    if is_bin_count(bins):
        (edges, low, high), edges_view = _equal_edges(bins, limits), None
    else:
        (edges, edges_view), low, high = _explicit_edges(work, bins), 0, 0
    if edges.ndim != 1 or edges.size < 2:
        raise ArgumentError(f"edges must be a vector of 2 or more, not of shape {edges.shape}")
    count = edges.size - 1
    destination, collect = rows.output(out, dtype, (count + _c.HISTOGRAM_EXTRAS,))
    views = edges_view, rows.second, rows.mask, rows.segments
    work.histogram(destination, rows.source, flags, rows.axis, low, high, *views)

    def finish() -> Histogram:
        cells = collect()
        extras = _c.HISTOGRAM_UNDERFLOW, _c.HISTOGRAM_OVERFLOW, _c.HISTOGRAM_NAN
        return Histogram(cells[..., :count], edges, *(cells[..., count + i][()] for i in extras))

    return finish
