"""Submits top k. The daemon puts the k results of a row on the last axis, and NumPy's way is to
leave them on the axis that they came from."""

from __future__ import annotations

import operator
from typing import Any, Callable, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from .. import _c
from .._c import Work
from .._errors import ArgumentError
from .._transfers.transfer import prepare_outputs, read_in_turn
from .._view import as_axes
from .reduction import refuse_keywords
from .rows import Rows

_MAX_K = 65536


class TopKOptions(TypedDict, total=False):
    largest: bool
    where: ArrayLike | None
    segments: ArrayLike | None
    skip_nan: bool
    first_position: int
    out: tuple[Any, Any] | None


class TopK(NamedTuple):
    """The best values in order, and where each one is. A missing one has index -1."""

    values: Any
    indices: Any


def _moved(array: Any, source: int, destination: int) -> Any:
    """As numpy.moveaxis(), for a device array too."""
    if array is None or source == destination:
        return array
    axes = [axis for axis in range(array.ndim) if axis != source]
    axes.insert(destination, source)
    return array.transpose(axes)


def _check_out(out: Any, shape: tuple[int, ...]) -> None:
    is_pair = isinstance(out, (tuple, list)) and len(out) == 2
    if not is_pair or not all(hasattr(array, "shape") for array in out):
        raise TypeError("out must be a pair of arrays, for the values and the indices")
    for array in out:
        if array.shape != shape:
            raise ArgumentError(f"each array of out must have shape {shape}, not {array.shape}")


def submit_topk(
    work: Work,
    source: ArrayLike,
    k: int,
    axis: int | None,
    /,
    *,
    largest: bool = True,
    where: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    skip_nan: bool = False,
    first_position: int = 0,
    out: tuple[Any, Any] | None = None,
    **unknown: object,
) -> Callable[[], TopK]:
    refuse_keywords("topk", unknown, TopKOptions)
    prepare_outputs(work, out)
    k, first_position = map(operator.index, read_in_turn(work, (k, first_position)))
    if not 0 <= k <= _MAX_K:
        raise ArgumentError(f"k must be from 0 to {_MAX_K}, not {k}")
    if not 0 <= first_position < 2**63:
        raise ArgumentError(f"first_position must be from 0 to 2**63 - 1, not {first_position}")
    axis = None if axis is None else operator.index(axis)
    rows = Rows(work, source, None, where, axis, segments)
    last = place = len(rows.shape)
    if axis is not None and segments is None:
        (place,) = as_axes(axis, last + 1)
    if out is not None:
        _check_out(out, (*rows.shape[:place], k, *rows.shape[place:]))
    outs = [_moved(array, place, last) for array in out or (None, None)]
    values, collect_values = rows.output(outs[0], rows.source.dtype, (k,))
    positions, collect_positions = rows.output(outs[1], np.dtype(np.int64), (k,))
    flags = rows.flags | (_c.SKIP_NAN if skip_nan else 0)

    def submit() -> None:
        settings = flags, rows.axis, not largest, first_position
        work.topk(values, positions, rows.source, *settings, rows.mask, rows.segments)

    rows.send(submit)

    def finish() -> TopK:
        results = collect_values(), collect_positions()
        return TopK(*(out or (_moved(array, last, place) for array in results)))

    return finish
