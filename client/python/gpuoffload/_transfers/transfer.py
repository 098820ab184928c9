"""Copies and fills of any rank, and the way between ordinary NumPy arrays and buffers.

Ordinary memory goes in pieces through pinned staging. NumPy converts the type, byte order and
strides of each piece as it fills the staging, so no whole copy is ever made.
"""

from __future__ import annotations

import errno
import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _c
from .._c import Work
from .._dtypes import as_copied, as_element, as_numpy, check_cast, name_of, supported
from .._errors import ArgumentError, Error, OutOfMemoryError
from .._expressions.formula import layout_of, part_of, stored_whole
from .._expressions.overlap import is_same, may_overlap, reads_in_place, repeats_elements
from .._unfinished import begin_write, end_write, withdraw_write
from .._view import Shape, View, Viewed, fold
from .pinned import pinned_array, resident_view

_PLAIN_NUMBERS = {int, float, type(None)}
_SLOTS = 3
_MIN_STAGING = 4 << 10
_MAX_STAGING = 2 << 20
# Beyond this a slot has the full size, whose memory the daemon reuses and can wholly take back.
_MAX_SMALL_STAGING = 256 << 10


def low_rank_parts(*views: View) -> Iterator[list[View]]:
    """Cuts views of one shape into parts that the library takes, looping over the shortest axes."""
    if len(views[0].shape) <= _c.MAX_RANK:
        yield list(views)
        return
    folded = fold(*views)
    shape = folded[0].shape
    looped = sorted(range(len(shape)), key=shape.__getitem__)[: max(len(shape) - _c.MAX_RANK, 0)]
    choices: list[Any] = [
        range(length) if axis in looped else [slice(None)] for axis, length in enumerate(shape)
    ]
    for key in itertools.product(*choices):
        yield [view.select(key) for view in folded]


def _has_parts(*views: View) -> bool:
    return views[0].rank > _c.MAX_RANK and fold(*views)[0].rank > _c.MAX_RANK


def _check_destination(view: View) -> None:
    """The daemon sees only one part of a view at a time, so it could miss this."""
    if repeats_elements(view):
        raise ArgumentError(
            f"the destination overlaps itself: its strides {view.strides} are too small for its "
            f"shape {view.shape}"
        )


def _copy_apart(work: Work, destination: View, source: View) -> None:
    for to, origin in low_rank_parts(destination, source):
        work.copy(to, cast(work, origin, to.dtype))


def _expression(work: Work, text: str, view: View, *others: View) -> View:
    """If `view` is an expression that leaves no room for more, it is stored first."""
    try:
        return _c.expression(work.link, text, [view, *others])
    except ArgumentError as error:
        if error.code != errno.E2BIG:
            raise
    return _c.expression(work.link, text, [in_memory(work, view), *others])


def cast(work: Work, view: View, dtype: np.dtype[Any]) -> View:
    """An expression for a view of a rank that the library takes."""
    return view if view.dtype == dtype else _expression(work, f"{name_of(dtype)}(a)", view)


def in_memory(work: Work, view: View) -> View:
    """The view itself or, if it is of an expression, the same layout of that once it is stored."""
    whole = _c.whole_expression(view)
    return view if whole is None else part_of(stored_whole(work, whole), layout_of(view))


def source_view(work: Work, value: object) -> View | None:
    """As resident_view(), for a value that this work reads."""
    return value._read_view(work) if isinstance(value, Viewed) else resident_view(work.link, value)


def packed_copy(work: Work, view: View) -> View:
    """A copy in C order on the work's device."""
    packed = View.allocate(work.link, work.queue.device, view.dtype, view.shape)
    _copy_apart(work, packed, view)
    return packed


def snapshot(work: Work, view: View) -> View:
    """A copy on the work's device, in which the axes that `view` broadcasts take no room."""
    lengths = [
        length if stride else min(length, 1) for length, stride in zip(view.shape, view.strides)
    ]
    distinct = packed_copy(work, view.restride(lengths, view.strides))
    return distinct.broadcast(view.shape, "the source")


def _replace(work: Work, destination: View, source: View) -> None:
    """Copies by a store that reads its own destination, which the daemon never stops halfway."""
    for to, origin in low_rank_parts(destination, source):
        views = [cast(work, origin, to.dtype), to]
        if not views[0].buffer.inputs:  # As integers, NaNs keep their bits.
            bits = np.dtype(f"u{to.dtype.itemsize}")
            views = [View(v.buffer, v.offset, bits, v.shape, v.strides) for v in views]
        work.copy(views[1], _expression(work, "where(1, a, b)", *views))


def _replace_in_parts(work: Work, destination: View, source: View) -> None:
    """If Ctrl-C stops it between the parts, it writes them all again before it raises."""
    work.wait()
    write = begin_write(work, destination, has_parts=True)
    try:
        _replace(work, destination, source)
        end_write(destination, write, is_update=True)
        work.wait()
    except Error:
        raise
    except BaseException:
        _replace(again := Work(work.queue), destination, source)
        again.wait()
        withdraw_write(destination, write)
        raise


def copy(work: Work, destination: View, source: View, is_update: bool = False) -> None:
    """As if all of the source were read before any of the destination is written.

    `is_update` says that the source was computed from the destination, though it lies apart. Half
    an update would leave neither the old elements nor the new ones.
    """
    source = source.broadcast(destination.shape, "the source")
    _check_destination(destination)
    overlaps, changes = may_overlap(destination, source), not is_same(destination, source)
    has_parts = changes and _has_parts(destination, source)
    is_update = changes and (is_update or overlaps)
    if is_update and has_parts and not work.is_awaitable:
        _replace_in_parts(work, destination, snapshot(work, source) if overlaps else source)
        return
    is_in_place = overlaps and reads_in_place(destination, source)
    if overlaps and not is_in_place:
        source = snapshot(work, source)
    write = begin_write(work, destination, has_parts)
    (_replace if is_update and not is_in_place else _copy_apart)(work, destination, source)
    end_write(destination, write, is_update or overlaps)


def fill(work: Work, destination: View, value: ArrayLike) -> None:
    source = source_view(work, value) if work.is_awaitable else None
    if source is not None and not source.shape:
        copy(work, destination, source)  # the stream's earlier operations may be writing it
        return
    bits = as_element(value, destination.dtype).tobytes()
    _check_destination(destination)
    write = begin_write(work, destination, _has_parts(destination))
    for (part,) in low_rank_parts(destination):
        work.fill(part, bits)
    end_write(destination, write)


def _piece_keys(shape: Shape, limit: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into pieces of at most `limit` elements."""
    if math.prod(shape) <= limit:
        yield (...,)
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= limit)
    count = limit // math.prod(shape[axis + 1 :])
    for outer in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], count):
            yield (*outer, slice(start, start + count))


def _take_slots(work: Work, view: View) -> list[View]:
    """Under a tight quota, fewer and smaller slots only make the transfer slower."""
    itemsize, slots = view.dtype.itemsize, list[View]()
    is_small = view.size * itemsize <= _MAX_SMALL_STAGING
    length = max(view.size, 1) if is_small else _MAX_STAGING // itemsize
    while len(slots) < _SLOTS and len(slots) * length < max(view.size, 1):
        try:
            slots.append(work.staging(view.dtype, (length,)))
        except OutOfMemoryError:
            if slots:
                break
            if length * itemsize <= _MIN_STAGING:
                raise
            length //= 4
    return slots


def _mark_unwritten(view: View) -> None:
    """So that an upload which stops between its pieces cannot be published."""
    if view.is_packed and not view.buffer.address:
        view.buffer.mark_unwritten(view.offset, view.size * view.dtype.itemsize)


def _transfer(work: Work, view: View, array: NDArray[Any], is_upload: bool) -> None:
    """An upload returns with its last few pieces pending, but has finished reading `array`."""
    if view.is_fortran:
        view, array = view.reversed(), array.T
    slots = _take_slots(work, view)
    # The daemon itself follows the pieces of a contiguous upload.
    has_parts = not view.is_packed and (view.size > slots[0].size or _has_parts(view))
    write = begin_write(work, view, has_parts) if is_upload else None
    pending: deque[tuple[int, NDArray[Any], NDArray[Any]]] = deque()

    def finish_oldest() -> None:
        count, piece, staged = pending.popleft()
        work.wait_for(count)
        if not is_upload:
            piece[...] = staged

    for key, slot in zip(_piece_keys(view.shape, slots[0].size), itertools.cycle(slots)):
        if len(pending) == len(slots):
            finish_oldest()
        far = view.select(key)
        near = View.packed(slot.buffer, view.dtype, far.shape)
        staged = pinned_array(near)
        if is_upload:
            staged[...] = array[key]
            if far.offset == view.offset and far.size < view.size:
                _mark_unwritten(view)
        _copy_apart(work, *((far, near) if is_upload else (near, far)))
        pending.append((work.submitted, array[key], staged))
    end_write(view, write)
    while pending and not is_upload:
        finish_oldest()


def _spare_axes(shape: Shape, destination: View) -> tuple[Any, ...]:
    """An index that drops leading axes of length 1 which the destination lacks, as NumPy does."""
    spare = shape[: max(len(shape) - len(destination.shape), 0)]
    return (0,) * len(spare) + (...,) if set(spare) == {1} else (...,)


def _shares_memory(view: View, array: NDArray[Any]) -> bool:
    """A transfer goes piece by piece, so an early piece could overwrite what a later one reads."""
    is_pinned = view.buffer.address and view.size
    return bool(is_pinned and np.may_share_memory(pinned_array(view), array))


def reads(value: object, view: View) -> bool:
    """Whether `value` is an Array whose elements lie in `view`, or are to be computed from it."""
    return isinstance(value, Viewed) and may_overlap(view, value._view)


def assign(work: Work, destination: View, value: ArrayLike) -> None:
    """As NumPy's `destination[...] = value`."""
    is_update = reads(value, destination)
    if isinstance(value, Viewed) and work.queue.plan is None:
        destination.buffer.prepare_write(work.queue)  # The value may be among its readers.
    source = source_view(work, value)
    if source is not None:
        copy(work, destination, source.select(_spare_axes(source.shape, destination)), is_update)
        return
    if np.isscalar(value):
        fill(work, destination, value)
        return
    array = as_numpy(value, destination.dtype)
    if not isinstance(value, (list, tuple)):
        array = array[_spare_axes(array.shape, destination)]
    if array.ndim == 0:
        fill(work, destination, array)
        return
    if _shares_memory(destination, array):
        array = array.copy()
    try:
        array = np.broadcast_to(array, destination.shape)
    except ValueError:
        raise ArgumentError(
            f"the source has shape {array.shape}, and cannot broadcast to {destination.shape}"
        ) from None
    _check_destination(destination)
    _transfer(work, destination, array, is_upload=True)


def copy_to(work: Work, destination: View, value: ArrayLike) -> None:
    """As numpy.copyto(), which unlike an assignment refuses to turn floats into integers."""
    source = resident_view(work.link, value)
    if source is not None:
        check_cast(source.dtype, destination.dtype, "same_kind")
    assign(work, destination, as_copied(value, destination.dtype) if source is None else value)


def download(work: Work, array: NDArray[Any], source: View) -> None:
    destination = writable_view(work, array)
    if destination is not None and destination.dtype == source.dtype:
        copy(work, destination, source)
        return
    if _shares_memory(source, array):
        source = snapshot(work, source)
    _transfer(work, source, array, is_upload=False)


def read_in_turn(work: Work, value: Any) -> Any:
    """Numbers that a request carries. Those in arrays wait for the stream's earlier work."""
    if not work.is_awaitable or type(value) in _PLAIN_NUMBERS:
        return value
    if isinstance(value, (list, tuple)):
        return [read_in_turn(work, each) for each in value]
    if resident_view(work.link, value) is None:
        return value
    if work.queue.plan is not None:
        raise ArgumentError(
            "a plan's step takes a range, q or other such number once, when it is recorded, so "
            "give plain numbers and not a device array or a pinned one"
        )
    numbers = np.empty(value.shape, value.dtype)
    download(work, numbers, operand(work, value))
    return numbers


def is_writable(value: object) -> bool:
    if isinstance(value, Viewed):
        return value._is_writable
    return not isinstance(value, np.ndarray) or value.flags.writeable


def check_writable(value: object) -> None:
    if not is_writable(value):
        raise ArgumentError("the destination is a read-only view; copy() it to get a writable one")


def writable_view(work: Work, value: object) -> View | None:
    check_writable(value)
    return value._written_view() if isinstance(value, Viewed) else resident_view(work.link, value)


def prepare_outputs(work: Work, *outputs: object) -> None:
    """This comes before any source is read, so that two threads do not wait for each other."""
    for output in outputs:
        if isinstance(output, (tuple, list)):
            prepare_outputs(work, *output)
        elif isinstance(output, Viewed) and work.queue.plan is None:
            output._view.buffer.prepare_write(work.queue)


def destination_view(work: Work, value: object) -> View:
    view = writable_view(work, value)
    if view is None:
        raise ArgumentError(
            "a stream writes only to device arrays and to its connection's pinned arrays, "
            f"not to this {type(value).__name__}"
        )
    return view


def duplicate(work: Work, value: ArrayLike, dtype: np.dtype[Any] | None = None) -> View:
    """A packed copy on the work's device. Fortran order is kept where the library can walk it."""
    source = resident_view(work.link, value)
    if source is not None:
        own, shape, fortran = source.dtype, source.shape, source.is_fortran
    else:
        value = as_numpy(value, dtype)
        own, shape, fortran = supported(value.dtype), value.shape, value.flags.fnc
    fortran = fortran and len(shape) <= _c.MAX_RANK
    dtype = own if dtype is None else dtype
    view = View.allocate(work.link, work.queue.device, dtype, shape, fortran)
    assign(work, view, value)
    return view


def operand(work: Work, value: ArrayLike) -> View:
    """`value` in place if the daemon can read it there, and otherwise uploaded."""
    view = source_view(work, value)
    return duplicate(work, value) if view is None else view


def reshaped(work: Work, view: View, shape: Shape) -> View:
    """In place if strides allow that, and otherwise by way of a copy on the device."""
    same = view.reshape(shape)
    if same is not None:
        return same
    return View.packed(packed_copy(work, view).buffer, view.dtype, shape)
