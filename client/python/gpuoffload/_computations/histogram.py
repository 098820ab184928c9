"""Submits histograms, whose cells are the bins and then underflow, overflow and NaN."""

from __future__ import annotations

import math
import operator
from typing import Any, Callable, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _c
from .._binned import Histogram
from .._c import Work
from .._dtypes import CODES, as_numpy
from .._errors import ArgumentError
from .._transfers.transfer import operand, packed_copy, prepare_outputs, read_in_turn, source_view
from .._view import Shape, View, Viewed
from .reduction import Axis, refuse_keywords
from .rows import Rows

_MAX_BINS = 2**20


class HistogramOptions(TypedDict, total=False):
    weights: ArrayLike | None
    where: ArrayLike | None
    axis: Axis
    segments: ArrayLike | None
    skip_nan: bool
    variances: bool
    out: Any
    accumulate: bool


def is_bin_count(bins: Any) -> bool:
    """Whether it is one integer, in any of the forms that NumPy takes."""
    if isinstance(bins, Viewed):
        return bins._view.rank == 0 and bins._view.dtype.kind in "iu"
    if isinstance(bins, np.ndarray):
        return bins.ndim == 0 and bins.dtype.kind in "iu"
    return hasattr(bins, "__index__")


def bin_count(bins: Any) -> int:
    count = operator.index(bins)
    if not 1 <= count <= _MAX_BINS:
        raise ArgumentError(f"bins must be from 1 to {_MAX_BINS}, not {count}")
    return count


def _range_end(end: Any) -> tuple[float, np.dtype[Any] | None]:
    """Its value, and its type unless it is a plain number, which takes that of the data."""
    dtype = None
    if hasattr(end, "dtype"):
        array = np.asarray(end)
        end, dtype = array.item(), array.dtype if array.dtype in CODES else np.dtype(np.float64)
    return end if isinstance(end, int) else float(end), dtype


def _equal_edges(source: View, bins: Any, limits: tuple[float, float] | None) -> tuple[Any, Any]:
    """The edges, and the range as the extension takes it."""
    if limits is None:
        raise ArgumentError("on a stream, equal bins need range=(low, high)")
    count = bin_count(bins)
    (low, low_dtype), (high, high_dtype) = map(_range_end, limits)
    dtypes = [dtype for dtype in (low_dtype, high_dtype) if dtype is not None]
    ends = low, high, CODES[np.result_type(*dtypes)] if dtypes else 0
    edges, dtype = _c.histogram_edges(source.dtype, count, ends)
    return np.frombuffer(edges).astype(dtype), ends


def _as_integers(bins: Any, dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """Integers and infinities as 64-bit integers, if floats will not do and those will.

    NumPy would round [0, 2**63 + 1], and any large integer beside an infinity.
    """
    if dtype.kind not in "iu" or len(bins) < 2:
        return None
    if not all(isinstance(e, (int, np.integer)) or e in (-math.inf, math.inf) for e in bins):
        return None
    bins = [int(edge) if isinstance(edge, np.integer) else edge for edge in bins]
    if not any(2**53 <= abs(edge) < math.inf for edge in bins):
        return None
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    # Edges below the data's type can move up to its start, and the last down to its end. Those that
    # decrease stay as they are, for the daemon to refuse.
    edges, are_ordered = bins, bins == sorted(bins)
    if are_ordered:
        edges = [max(edge, min(least, bins[-1])) for edge in bins[:-1]]
        edges.append(min(bins[-1], max(edges[-1], greatest)))
    for wide in np.iinfo(np.int64), np.iinfo(np.uint64):
        if wide.min <= min(edges) and max(edges) <= wide.max:
            return np.array(edges, wide.dtype)
    # Floats will do, unless rounding could carry a value across an edge.
    rounded = [e for e in bins if abs(e) >= 2**53 and least <= e <= greatest + 2**11]
    if rounded and are_ordered:
        raise ArgumentError(
            f"the edge {rounded[0]} cannot be compared exactly, because the last bin starts at "
            f"{bins[-2]}, beyond {dtype}; leave out the bins that no value can reach"
        )
    return None


def _explicit_edges(work: Work, source: View, bins: Any) -> tuple[Any, View]:
    if isinstance(bins, str):
        raise ArgumentError(
            f"bins is a whole number or the edges, not a rule such as {bins!r}; "
            "numpy.histogram_bin_edges() applies one to a downloaded sample"
        )
    if np.isscalar(bins):
        raise ArgumentError(f"bins is a whole number or the edges, not {bins!r}")
    view = source_view(work, bins)
    if view is not None:
        return bins, view if view.is_packed and not view.buffer.inputs else packed_copy(work, view)
    edges = np.array(bins)
    if edges.dtype.kind in "fO" and edges.ndim == 1:
        integers = _as_integers(bins, source.dtype)
        if integers is not None:
            return edges, operand(work, integers)
    if edges.dtype.kind == "O" or edges.dtype == np.longdouble:
        edges = edges.astype(np.float64)
    else:
        as_numpy(bins)  # This refuses masked arrays, and types that are not numbers.
    return edges, operand(work, edges)


def explicit_edges(work: Work, source: View, bins: Any) -> tuple[Any, View]:
    """The edges as the result has them, and as the daemon reads them."""
    edges, view = _explicit_edges(work, source, bins)
    if edges.ndim != 1 or edges.size < 2:
        raise ArgumentError(f"edges must be a vector of 2 or more, not of shape {edges.shape}")
    return edges, view


def histogram_outputs(
    rows: Rows, shape: Shape, variances: bool, out: Any, accumulate: bool
) -> tuple[tuple[View, View | None], Callable[[Any], Histogram]]:
    """The places for the cells and their variances, and what makes the result from the edges."""
    dtype = np.dtype(np.int64 if rows.second is None else np.float64)
    outs = [out]
    if variances and rows.second is not None:
        if out is not None and not (isinstance(out, (tuple, list)) and len(out) == 2):
            raise ArgumentError("with variances, out is a pair of arrays: the cells and theirs")
        outs = [None, None] if out is None else list(out)
    if accumulate and any(getattr(each, "dtype", np.dtype(object)) != dtype for each in outs):
        raise ArgumentError(f"accumulate needs an out of type {dtype} to add to")
    views, collectors = zip(*(rows.output(each, dtype, shape) for each in outs))

    def finish(edges: Any) -> Histogram:
        cells, *squares = (collect() for collect in collectors)
        return Histogram(cells, edges, *squares)

    return (views[0], views[1] if len(views) > 1 else None), finish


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
    variances: bool = False,
    out: Any = None,
    accumulate: bool = False,
    **unknown: object,
) -> Callable[[], Histogram]:
    refuse_keywords("a histogram", unknown, HistogramOptions)
    prepare_outputs(work, out)
    rows = Rows(work, source, weights, where, axis, segments)
    flags = rows.flags | (_c.SKIP_NAN if skip_nan else 0) | (_c.ACCUMULATE if accumulate else 0)
    ends, edges_view = None, None
    if is_bin_count(bins):
        edges, ends = _equal_edges(rows.source, *read_in_turn(work, (bins, limits)))
    else:
        edges, edges_view = explicit_edges(work, rows.source, bins)
    shape = (edges.size - 1 + _c.HISTOGRAM_EXTRAS,)
    (cells, squares), collect = histogram_outputs(rows, shape, variances, out, accumulate)

    def submit() -> None:
        views = edges_view, rows.second, rows.mask, rows.segments, squares
        work.histogram(cells, rows.source, flags, rows.axis, ends, *views)

    rows.send(submit)
    return lambda: collect(edges)
