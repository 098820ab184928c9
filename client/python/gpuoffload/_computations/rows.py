"""What reductions and histograms share: operands cut into rows, and a place for each result.

The library takes a whole array, segments or some axes, of up to four in all. The chosen axes are
moved to the back. They are joined into one, by a copy if need be, unless a reduction can take them.
"""

from __future__ import annotations

import errno
import math
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _c
from .._c import Work
from .._dtypes import as_numpy
from .._errors import ArgumentError, SumOverflowError
from .._expressions.overlap import may_overlap
from .._transfers.pinned import pinned_array
from .._transfers.transfer import (
    destination_view,
    in_memory,
    operand,
    reshaped,
    snapshot,
    writable_view,
)
from .._view import Shape, ShapeLike, View, Viewed, as_axes, fold, is_in_c_order

_LEAST_COLUMNS_BYTES = 32


def _as_mask(where: ArrayLike | None) -> ArrayLike | None:
    """As in NumPy, numbers count by their truth, unless they are already in an array."""
    if where is None or where is True:
        return None
    return where if isinstance(where, (np.ndarray, Viewed)) else as_numpy(where, np.dtype(bool))


def _check_fits(results: NDArray[Any], dtype: np.dtype[Any]) -> None:
    """NumPy's cast would wrap around in silence."""
    if dtype.kind not in "biu" or not results.size:
        return
    least, greatest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for result in int(results.min()), int(results.max()):
        if not least <= result <= greatest:
            raise SumOverflowError(f"the result {result} does not fit out, which is {dtype}")


class Rows:
    """`shape` is that of a result as the caller sees it, and `sent_shape` as the daemon does."""

    def __init__(
        self,
        work: Work,
        source: ArrayLike | View,
        second: ArrayLike | None,
        where: ArrayLike | None,
        axis: ShapeLike | None,
        segments: ArrayLike | None,
        keepdims: bool = False,
        *,
        second_role: str = "the second operand",
        further: Sequence[View] = (),
        is_reduction: bool = False,
    ) -> None:
        self._work = work
        self.source = source if isinstance(source, View) else operand(work, source)
        self.further = list(further)  # more operands with the shape of a whole source
        self.second = self._companion(second, second_role)
        self.mask = self._companion(_as_mask(where), "where")
        self.segments = None if segments is None else in_memory(work, operand(work, segments))
        self.flags = 0
        self.shape: Shape = ()
        self.sent_shape: Shape = ()
        shape = self.source.shape
        axes = range(len(shape)) if axis is None else sorted(as_axes(axis, len(shape)))
        if self.segments is not None:
            if keepdims:
                raise ArgumentError("keepdims does not go with segments, which remove no axis")
            self._take_segments(self.segments, len(axes))
            return
        kept = [] if axis is None else [i for i in range(len(shape)) if i not in axes]
        if keepdims:
            self.shape = tuple(1 if i in axes else length for i, length in enumerate(shape))
        elif kept:
            self.shape = tuple(shape[i] for i in kept)
        if not kept and self.source.buffer.inputs and not is_in_c_order(self.source):
            self.source = in_memory(work, self.source)  # so that it is read in the same order
        if kept:
            self._take_axes(kept, list(axes), is_reduction)
        elif len(shape) > _c.MAX_RANK:
            self._take_whole()

    def _companion(self, value: ArrayLike | None, role: str) -> View | None:
        if value is None:
            return None
        return operand(self._work, value).broadcast(self.source.shape, role)

    def _views(self) -> list[View]:
        views = self.source, self.second, self.mask, *self.further
        return [view for view in views if view is not None]

    def _change_views(self, change: Callable[[View], View]) -> None:
        self.source = change(self.source)
        self.second = None if self.second is None else change(self.second)
        self.mask = None if self.mask is None else change(self.mask)
        self.further = [change(view) for view in self.further]

    def _take_segments(self, offsets: View, axis_count: int) -> None:
        if (len(self.source.shape), len(offsets.shape), axis_count) != (1, 1, 1):
            raise ArgumentError(
                "segments are a vector of offsets along a vector's one axis; here they have shape "
                f"{offsets.shape} and the array has shape {self.source.shape}"
            )
        self.shape = self.sent_shape = (max(offsets.size - 1, 0),)

    def _take_whole(self) -> None:
        shape = fold(*self._views())[0].shape
        if len(shape) > _c.MAX_RANK:
            shape = (self.source.size,)
        self._change_views(lambda view: reshaped(self._work, view, shape))

    def _line_shape(self, first: int) -> Shape:
        """The axes from this one on, joined where every operand allows if there are too many."""
        if self.source.rank <= _c.MAX_RANK:
            return self.source.shape[first:]
        lines = (view.restride(view.shape[first:], view.strides[first:]) for view in self._views())
        return fold(*lines)[0].shape

    def _take_axes(self, kept: list[int], reduced: list[int], is_reduction: bool) -> None:
        shape = self.source.shape
        self.flags = _c.ALONG_AXIS
        self.sent_shape = tuple(shape[i] for i in kept)
        if len(kept) >= _c.MAX_RANK:
            cut = reduced[0] if reduced else 0
            self.sent_shape = (math.prod(self.sent_shape[:cut]), math.prod(self.sent_shape[cut:]))
        sent = (*self.sent_shape, math.prod(shape[i] for i in reduced))
        self._change_views(lambda view: view.transpose(kept + reduced))
        has_choice = is_reduction and len(reduced) > 1
        if has_choice and any(view.reshape(sent) is None for view in self._views()):
            line = self._line_shape(len(kept))
            if 0 < len(line) <= _c.MAX_RANK - len(kept):
                sent = (*self.sent_shape, *line)
            elif self._suits_columns(len(kept) - 1):
                self._change_views(lambda view: self._as_columns(view, len(kept), sent[-1]))
        self._change_views(lambda view: reshaped(self._work, view, sent))

    def _suits_columns(self, axis: int) -> bool:
        """A copy is quicker if the elements that are adjacent stay so, unless they are few."""
        size = self.source.dtype.itemsize
        is_adjacent = self.source.strides[axis] == size
        return is_adjacent and self.source.shape[axis] * size >= _LEAST_COLUMNS_BYTES

    def _as_columns(self, view: View, kept: int, length: int) -> View:
        turned = view.transpose([*range(kept, view.rank), *range(kept)])
        columns = reshaped(self._work, turned, (length, *self.sent_shape))
        return columns.transpose([*range(1, columns.rank), 0])

    def send(self, submit: Callable[[], None]) -> None:
        """Calls `submit`. If the operands' expressions are too large together, stores some."""
        for role in ("mask", "second", "source"):
            try:
                return submit()
            except ArgumentError as error:
                if error.code != errno.E2BIG:
                    raise
            if (view := getattr(self, role)) is not None:
                setattr(self, role, in_memory(self._work, view))
        self.further = [in_memory(self._work, view) for view in self.further]
        return submit()

    @property
    def axis(self) -> int:
        return len(self.sent_shape) if self.flags & _c.ALONG_AXIS else 0

    @property
    def last_axes(self) -> int:
        """How many of the source's axes each row runs along, or 0 if it is not cut that way."""
        return len(self.source.shape) - self.axis if self.flags & _c.ALONG_AXIS else 0

    @property
    def is_whole(self) -> bool:
        return not self.sent_shape

    def output(
        self, out: Any, dtype: np.dtype[Any], cells: Shape = ()
    ) -> tuple[View, Callable[[], Any]]:
        """Where the daemon writes one result, and how to collect that when the work has ended."""
        work, shape, sent_shape = self._work, self.shape + cells, self.sent_shape + cells
        if out is None:
            staged = work.staging(dtype, sent_shape)
            return staged, lambda: pinned_array(staged).reshape(shape).copy()
        view = destination_view(work, out) if work.is_awaitable else writable_view(work, out)
        if view is None and not isinstance(out, np.ndarray):
            raise TypeError(f"out must be an array, not {type(out).__name__}")
        if out.shape != shape and not (shape == () and out.size == 1):
            raise ArgumentError(f"out must have shape {shape}, not {out.shape}")
        sent = None if view is None else view.reshape(sent_shape)
        if not work.is_awaitable and (sent is None or out.dtype != dtype):
            return self._output_by_staging(out, dtype, sent_shape)
        if sent is None:
            raise ArgumentError(f"on a stream, an out of rank {len(shape)} must be contiguous")
        self._move_operands_from(sent)
        return sent, lambda: out

    def _move_operands_from(self, output: View) -> None:
        """As in NumPy, an operand that the output overlaps is read from a copy."""

        def apart(view: View) -> View:
            return snapshot(self._work, view) if may_overlap(output, view) else view

        self._change_views(apart)
        self.segments = None if self.segments is None else apart(self.segments)

    def _output_by_staging(
        self, out: Any, dtype: np.dtype[Any], sent_shape: Shape
    ) -> tuple[View, Callable[[], Any]]:
        is_integer = dtype.kind in "biu" and out.dtype.kind in "biu"
        if not is_integer and not np.can_cast(dtype, out.dtype, "same_kind"):
            raise ArgumentError(f"out is {out.dtype}, which cannot hold {dtype} results")
        staged = self._work.staging(dtype, sent_shape)
        if dtype == out.dtype:  # a histogram may add to what it holds
            pinned_array(staged)[...] = np.asarray(out).reshape(sent_shape)

        def collect() -> Any:
            results = pinned_array(staged).reshape(out.shape)
            _check_fits(results, out.dtype)
            out[...] = results
            return out

        return staged, collect
