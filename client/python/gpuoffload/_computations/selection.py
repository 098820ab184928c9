"""Selection by indices or by a mask. The library selects along the leading axes, of up to four."""

from __future__ import annotations

import errno
import math
from typing import Any, Callable

import numpy as np
from numpy.typing import ArrayLike

from .. import _c
from .._c import Work
from .._dtypes import as_numpy
from .._errors import ArgumentError, OutOfRangeError
from .._results import OPS
from .._transfers.pinned import pinned_array
from .._transfers.transfer import (
    cast,
    copy,
    destination_view,
    in_memory,
    operand,
    prepare_outputs,
    reshaped,
)
from .._view import Shape, View, Viewed

_INT64 = np.dtype(np.int64)


def as_selector(value: ArrayLike) -> Any:
    """An Array or a NumPy array. As in NumPy, an empty list holds integers."""
    if isinstance(value, Viewed):
        return value
    try:
        array = as_numpy(value)
    except TypeError as error:
        raise OutOfRangeError(f"an index array holds integers or bools: {error}") from None
    return array if array.size or isinstance(value, np.ndarray) else array.astype(_INT64)


def _within_rank(work: Work, view: View) -> View:
    return view if view.rank <= _c.MAX_RANK else reshaped(work, view, (view.size,))


def _truths(work: Work, mask: View) -> View:
    return mask if mask.dtype.itemsize == 1 else cast(work, mask, np.dtype(bool))


def _as_vector(destination: View) -> View:
    if not destination.is_packed:
        raise ArgumentError("the destination of a selection must be contiguous, in C order")
    vector = destination.reshape((destination.size,))
    assert vector is not None
    return vector


def check_mask_shape(mask: Shape, source: Shape) -> None:
    if mask != source[: len(mask)]:
        raise OutOfRangeError(f"a mask of shape {mask} does not match axes of shape {source}")


def _send_take(work: Work, destination: View, source: View, indices: View) -> None:
    if indices.dtype.kind not in "iu":
        raise OutOfRangeError(f"indices are integers, not {indices.dtype}")
    source = in_memory(work, source)
    if source.rank > _c.MAX_RANK:
        source = reshaped(work, source, (source.shape[0], math.prod(source.shape[1:])))
    work.take(_as_vector(destination), source, _within_rank(work, indices))


def _send_compress(
    work: Work, destination: View, count: View | None, source: View, mask: View
) -> None:
    """If the two expressions are too large together, the source is stored."""
    check_mask_shape(mask.shape, source.shape)
    if source.rank > _c.MAX_RANK:
        source = reshaped(work, source, (mask.size, math.prod(source.shape[mask.rank :])))
        mask = reshaped(work, mask, (mask.size,))
    destination, mask = _as_vector(destination), _truths(work, mask)
    try:
        return work.compress(destination, count, source, mask)
    except ArgumentError as error:
        if error.code != errno.E2BIG:
            raise
    return work.compress(destination, count, in_memory(work, source), mask)


def _allocate(work: Work, dtype: np.dtype[Any], shape: Shape) -> View:
    return View.allocate(work.link, work.queue.device, dtype, shape)


def taken(work: Work, source: View, indices: ArrayLike) -> View:
    """source[indices], in new memory. It waits, and so do the next two."""
    view = operand(work, indices)
    destination = _allocate(work, source.dtype, view.shape + source.shape[1:])
    _send_take(work, destination, source, view)
    work.wait()
    return destination


def _selected(
    work: Work, mask: View, dtype: np.dtype[Any], row: Shape, send: Callable[[View, View], None]
) -> View:
    """Counts first, to know how much to allocate. A mask in pinned memory may select less later."""
    count = work.staging(_INT64, ())
    op, truths = OPS["count_nonzero"], _within_rank(work, mask)
    work.reduce(truths, op, 0, 0, 0.0, None, None, None, ((op, count),))
    work.wait_for(work.submitted)
    destination = _allocate(work, dtype, (int(pinned_array(count)), *row))
    send(destination, count)
    work.wait()
    return destination.select(slice(int(pinned_array(count))))


def compressed(work: Work, source: View, mask: ArrayLike) -> View:
    """source[mask], where any element that is not zero selects."""
    view = operand(work, mask)
    check_mask_shape(view.shape, source.shape)

    def send(destination: View, count: View) -> None:
        _send_compress(work, destination, count, source, view)

    return _selected(work, view, source.dtype, source.shape[view.rank :], send)


def positions(work: Work, mask: View, is_flat: bool) -> View:
    """As numpy.flatnonzero() or, for a rank that the library takes, numpy.argwhere()."""
    truths = _truths(work, _within_rank(work, mask))

    def send(destination: View, count: View) -> None:
        work.compress(destination, count, None, truths)

    return _selected(work, truths, _INT64, () if is_flat else (mask.rank,), send)


def _check_shape(destination: View, shape: Shape) -> None:
    if destination.shape != shape:
        raise ArgumentError(f"the destination must have shape {shape}, not {destination.shape}")


def submit_take(work: Work, destination: object, source: ArrayLike, indices: ArrayLike) -> None:
    prepare_outputs(work, destination)
    to, rows = destination_view(work, destination), operand(work, source)
    chosen = operand(work, as_selector(indices))
    _check_shape(to, chosen.shape + rows.shape[1:])
    _send_take(work, to, rows, chosen)


def submit_compress(
    work: Work, destination: object, source: ArrayLike | None, mask: ArrayLike, count: object
) -> Callable[[], int]:
    """Writes positions if there is no source."""
    prepare_outputs(work, destination, count)
    to, truths = destination_view(work, destination), operand(work, mask)
    given = None if count is None else destination_view(work, count)
    if given is not None and (given.dtype, given.size) != (_INT64, 1):
        raise ArgumentError(f"count is one int64, not {given.dtype} of shape {given.shape}")
    sent = given if work.queue.plan is not None else work.staging(_INT64, ())
    if source is None:
        truths = _within_rank(work, truths) if to.rank == 1 else truths
        work.compress(to, sent, None, _truths(work, truths))
    else:
        rows = operand(work, source)
        _check_shape(to, (to.shape[:1] or (1,)) + rows.shape[truths.rank :])
        _send_compress(work, to, sent, rows, truths)
    if given is not None and sent is not None and sent is not given:
        copy(work, given, sent)
    return lambda: 0 if sent is None else int(pinned_array(sent).item())
