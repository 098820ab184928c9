"""Submits histograms with several axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Callable, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from .. import _c
from .._binned import Histogram
from .._c import Work
from .._errors import ArgumentError
from .._results import OPS, Partial
from .._transfers.transfer import operand, prepare_outputs, read_in_turn
from .._view import View
from .histogram import bin_count, explicit_edges, histogram_outputs, is_bin_count
from .reduction import refuse_keywords, totals_output
from .rows import Rows


class PartialHistogramOptions(TypedDict, total=False):
    weights: ArrayLike | None
    where: ArrayLike | None
    skip_nan: bool


class HistogramddOptions(PartialHistogramOptions, total=False):
    variances: bool
    out: Any
    accumulate: bool


def columns_of(sample: Any) -> list[Any]:
    """As in NumPy: a sequence with each axis's coordinates, a matrix of points, or one vector."""
    if not hasattr(sample, "shape"):
        columns = list(sample)
        columns = [columns] if all(np.isscalar(each) for each in columns) else columns
    elif sample.ndim in (1, 2):
        points = getattr(sample, "iloc", sample)  # A DataFrame's own indexes are labels.
        columns = [sample] if sample.ndim == 1 else [points[:, i] for i in range(sample.shape[1])]
    else:
        raise ArgumentError(f"an array of points has rank 1 or 2, not shape {sample.shape}")
    if not 1 <= len(columns) <= _c.MAX_AXES:
        raise ArgumentError(f"a histogram has from 1 to {_c.MAX_AXES} axes, not {len(columns)}")
    return columns


def for_each_axis(bins: Any, limits: Any, count: int) -> tuple[list[Any], list[Any]]:
    bins = [bins] * count if is_bin_count(bins) or np.isscalar(bins) else list(bins)
    limits = [None] * count if limits is None else list(limits)
    if len(bins) != count or len(limits) != count:
        raise ArgumentError(
            f"bins and range need an entry for each of {count} axes, "
            f"not {len(bins)} and {len(limits)}; the edges of one axis make one entry, as [edges]"
        )
    for each in limits:
        if np.isscalar(each):
            raise ArgumentError(f"each axis needs its own range, as (low, high), not {each!s}")
    return bins, limits


def _equal_edges(count: int, limits: Any) -> Any:
    """Those of numpy.histogramdd(), whose type follows that of the range."""
    if limits is None:
        raise ArgumentError("here, equal bins need a range for their axis")
    low, high = limits
    if not (low <= high and math.isfinite(low) and math.isfinite(high)):
        raise ArgumentError(f"the range {low} to {high} must be finite, and must not fall")
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    edges = np.linspace(low, high, count + 1)
    return edges if edges.dtype.kind == "f" else edges.astype(np.float64)


def _axis_of(work: Work, coordinates: View, bins: Any, limits: Any) -> tuple[Any, tuple[Any, ...]]:
    """The edges, and all of the axis but its coordinates as the extension takes it."""
    if is_bin_count(bins):
        bins, limits = read_in_turn(work, (bins, limits))
        bins = _equal_edges(bin_count(bins), limits)
        if bins.dtype == np.float64 and np.all(bins[:-1] < bins[1:]):
            return bins, (len(bins) - 1, bins[0], bins[-1], None)
    edges, view = explicit_edges(work, coordinates, bins)
    return edges, (bin_count(edges.size - 1), 0, 0, view)


class _Points:
    def __init__(
        self, work: Work, sample: Any, bins: Any, limits: Any, weights: Any, where: Any
    ) -> None:
        views = [operand(work, column) for column in columns_of(sample)]
        try:
            shape = np.broadcast_shapes(*(view.shape for view in views))
        except ValueError:
            shapes = ", ".join(str(view.shape) for view in views)
            raise ArgumentError(f"the coordinates have different shapes: {shapes}") from None
        first, *further = (view.broadcast(shape, "the coordinates") for view in views)
        self._work = work
        self.rows = Rows(work, first, weights, where, None, None, further=further)
        each = zip(views, *for_each_axis(bins, limits, len(views)))
        self.edges, self._axes = map(list, zip(*(_axis_of(work, *axis) for axis in each)))
        self.shape = tuple(axis[0] + _c.HISTOGRAM_EXTRAS for axis in self._axes)
        if math.prod(self.shape) > _c.MAX_GROUPS:
            raise ArgumentError(
                f"{math.prod(self.shape)} cells are over the limit of {_c.MAX_GROUPS}; each axis "
                "has 3 more than its bins"
            )

    def send(self, flags: int, outputs: Sequence[View | None]) -> None:
        """The outputs are the cells, the variances and the totals."""
        rows = self.rows

        def submit() -> None:
            axes = zip((rows.source, *rows.further), self._axes)
            sent = tuple((view, *axis) for view, axis in axes)
            self._work.histogramdd(sent, flags, rows.second, rows.mask, *outputs)

        rows.send(submit)


def submit_histogramdd(
    work: Work,
    sample: Any,
    bins: Any,
    limits: Any,
    /,
    *,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    skip_nan: bool = False,
    variances: bool = False,
    out: Any = None,
    accumulate: bool = False,
    **unknown: object,
) -> Callable[[], Histogram]:
    refuse_keywords("histogramdd", unknown, HistogramddOptions)
    prepare_outputs(work, out)
    points = _Points(work, sample, bins, limits, weights, where)
    views, collect = histogram_outputs(points.rows, points.shape, variances, out, accumulate)
    flags = (_c.SKIP_NAN if skip_nan else 0) | (_c.ACCUMULATE if accumulate else 0)
    points.send(flags, (*views, None))
    return lambda: collect(points.edges)


def submit_partial_histogram(
    work: Work,
    sample: Any,
    bins: Any,
    limits: Any,
    span: int,
    /,
    *,
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    skip_nan: bool = False,
    **unknown: object,
) -> Callable[[], Partial]:
    refuse_keywords("a partial histogram", unknown, PartialHistogramOptions)
    points = _Points(work, sample, bins, limits, weights, where)
    ops = OPS["count"] if weights is None else OPS["sum"] | OPS["var"]
    totals, collect = totals_output(work, ops, math.prod(points.shape), span)
    points.send(_c.SKIP_NAN if skip_nan else 0, (None, None, totals))
    return collect
