"""Submits searches, and merges the best of several pieces."""

from __future__ import annotations

import math
import operator
from typing import Any, Callable, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _c
from .._c import Work
from .._dtypes import CODES, as_host, as_numpy, bfloat16, supported
from .._errors import ArgumentError
from .._times.units import is_time
from .._transfers.pinned import pinned_array
from .._transfers.transfer import (
    cast,
    destination_view,
    in_memory,
    operand,
    prepare_outputs,
    read_in_turn,
    source_view,
    writable_view,
)
from .._view import Shape, View, Viewed, as_axes
from .reduction import refuse_keywords

Metric = Literal["dot", "cosine", "l2"]

_METRICS = {"dot": _c.METRIC_DOT, "cosine": _c.METRIC_COSINE, "l2": _c.METRIC_L2}
_SCORE, _ROW = np.dtype(np.float64), np.dtype(np.int64)
_QUERY_TYPES = {bfloat16, *map(np.dtype, ("float16", "float32", "float64", "int8", "uint8"))}

# Queries of up to this many bytes share the hits' pinned memory. Larger ones are uploaded.
_MAX_STAGED_QUERIES = 1 << 20
_STAGING_ALIGNMENT = 64


class SearchOptions(TypedDict, total=False):
    metric: Metric
    where: ArrayLike | None
    first_row: int
    out: tuple[Any, Any] | None


class Hits(NamedTuple):
    """What search() finds, best first along the last axis. A missing hit has row -1."""

    scores: Any
    rows: Any


def _queries_of(work: Work, queries: ArrayLike) -> View | NDArray[Any]:
    """A view, or an array that is still to be staged. Wider integers become float64."""
    view = source_view(work, queries)
    if view is not None:
        return in_memory(work, view if view.dtype in _QUERY_TYPES else cast(work, view, _SCORE))
    array = as_numpy(queries)
    dtype = supported(array.dtype)
    array = array.astype(dtype if dtype in _QUERY_TYPES else _SCORE, copy=False)
    return array if array.nbytes <= _MAX_STAGED_QUERIES else operand(work, array)


def _filter_of(work: Work, where: ArrayLike | None, rows: Shape) -> View | None:
    if where is None or where is True:
        return None
    is_array = isinstance(where, (np.ndarray, Viewed))
    view = operand(work, where if is_array else as_numpy(where, np.dtype(bool)))
    if view.rank == 0:
        return view.broadcast(rows, "where")
    return view if view.rank == 1 else in_memory(work, view)


def _stage(work: Work, *parts: tuple[np.dtype[Any], Shape]) -> list[View]:
    """Takes one pinned buffer for all the parts, because each allocation is a round trip."""
    offsets = [0]
    for dtype, shape in parts:
        end = offsets[-1] + dtype.itemsize * math.prod(shape)
        offsets.append(end + -end % _STAGING_ALIGNMENT)
    if not parts:
        return []
    buffer = work.staging(np.dtype(np.uint8), (offsets[-1],)).buffer
    return [
        View(buffer, offset, dtype, shape, View.packed(buffer, dtype, shape).strides)
        for offset, (dtype, shape) in zip(offsets, parts)
    ]


def _out_views(work: Work, out: tuple[Any, Any] | None, shape: Shape) -> list[View] | None:
    """The views of `out`, or None if the hits have to come by way of staging."""
    if out is None:
        return None
    if not isinstance(out, (tuple, list)) or len(out) != 2:
        raise ArgumentError("out needs two arrays: one for the scores and one for the rows")
    for array, dtype in zip(out, (_SCORE, _ROW)):
        if getattr(array, "shape", None) != shape or array.dtype != dtype:
            raise ArgumentError(f"out needs a float64 array and an int64 one, of shape {shape}")
    find = destination_view if work.is_awaitable else writable_view
    scores, rows = (find(work, array) for array in out)
    return None if scores is None or rows is None else [scores, rows]


def submit_search(
    work: Work,
    matrix: ArrayLike,
    queries: ArrayLike,
    k: int,
    /,
    *,
    metric: Metric = "dot",
    where: ArrayLike | None = None,
    first_row: int = 0,
    out: tuple[Any, Any] | None = None,
    **unknown: object,
) -> Callable[[], Hits]:
    refuse_keywords("a search", unknown, SearchOptions)
    prepare_outputs(work, out)
    k, first_row = map(operator.index, read_in_turn(work, (k, first_row)))
    if metric not in _METRICS:
        raise ArgumentError(f"metric must be 'dot', 'cosine' or 'l2', not {metric!r}")
    if not 1 <= k <= _c.MAX_SEARCH_K:
        raise ArgumentError(f"k is {k}, but must be from 1 to {_c.MAX_SEARCH_K}")
    if not 0 <= first_row < 2**63:
        raise ArgumentError(f"first_row is {first_row}, but must be from 0 to {2**63 - 1}")
    source = in_memory(work, operand(work, matrix))
    given = _queries_of(work, queries)
    mask = _filter_of(work, where, source.shape[:1])
    shape = (*given.shape[:-1], operator.index(k))
    outs = _out_views(work, out, shape)
    parts = [] if outs else [(_SCORE, shape), (_ROW, shape)]
    if isinstance(given, View):
        staged, sent = _stage(work, *parts), given
    else:
        *staged, sent = _stage(work, *parts, (given.dtype, given.shape))
        pinned_array(sent)[...] = given
    scores, rows = outs or staged
    work.search(scores, rows, source, sent, _METRICS[metric], mask, first_row)

    def finish() -> Hits:
        if out is None:
            return Hits(*(pinned_array(view).copy() for view in staged))
        for array, view in zip(out, staged):
            array[...] = pinned_array(view)
        return Hits(*out)

    return finish


def merge_best(
    *pieces: tuple[ArrayLike, ArrayLike], largest: bool = True, axis: int | None = -1
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Merges pairs of values and positions, from search() or topk() on pieces of an array.

    Each list runs along `axis`, and the result has the k of the first pair. The positions must
    count from the start of the whole array. Give largest=False for the metric "l2".
    """
    if not pieces:
        raise ArgumentError("merge_best() needs at least one pair of values and positions")
    if any(isinstance(x, tuple) and x and isinstance(x[0], np.ndarray) for x in pieces[0]):
        raise TypeError("merge_best() takes each pair as an argument, as in merge_best(*pieces)")
    pairs = [(as_host(values), as_numpy(positions)) for values, positions in pieces]
    dtype, shape = pairs[0][0].dtype, pairs[0][0].shape
    if is_time(dtype) and all(values.dtype == dtype for values, _ in pairs):
        counts = [(values.view(np.int64), positions) for values, positions in pairs]
        merged, positions = merge_best(*counts, largest=largest, axis=axis)
        return merged.view(dtype), positions
    dtype = supported(dtype)
    (axis,) = as_axes(-1 if axis is None else operator.index(axis), len(shape))
    lists = shape[:axis] + shape[axis + 1 :]
    for values, positions in pairs:
        own_lists = values.shape[:axis] + values.shape[axis + 1 :]
        if values.ndim != len(shape) or values.shape != positions.shape or own_lists != lists:
            raise ArgumentError(
                f"values of shape {values.shape} with positions of shape {positions.shape} cannot "
                f"merge with lists of shape {shape}"
            )
        if supported(values.dtype) != dtype or positions.dtype.kind not in "iu":
            raise ArgumentError(
                f"the values must all be {dtype} and the positions integers, not {values.dtype} "
                f"and {positions.dtype}"
            )

    def packed(array: NDArray[Any], dtype: np.dtype[Any]) -> bytearray:
        return bytearray(np.moveaxis(array, axis, -1).astype(dtype).tobytes())

    def unpacked(data: bytearray, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.moveaxis(np.frombuffer(data, dtype).reshape(*lists, shape[axis]), -1, axis)

    (best, places), *others = [(packed(one, dtype), packed(at, _ROW)) for one, at in pairs]
    flags = 0 if largest else _c.BEST_SMALLEST
    for other in others:
        _c.best_merge(CODES[dtype], flags, math.prod(lists), (best, places), other)
    return unpacked(best, dtype), unpacked(places, _ROW)
