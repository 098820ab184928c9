"""Arrays that the daemon can read. Their methods run on the thread's default stream, and wait."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _c
from ._binned import Histogram
from ._c import Queue, Work
from ._computations.groups import count_groups
from ._computations.histogram import HistogramOptions, is_bin_count, submit_histogram
from ._computations.quantile import MedianOptions, QuantileOptions, submit_quantile
from ._computations.reduction import (
    Axis,
    MethodOptions,
    PartialOptions,
    ReduceOptions,
    refuse_keywords,
    submit_partial,
    submit_reduction,
    with_least_room,
)
from ._computations.search import Hits, SearchOptions, submit_search
from ._computations.topk import TopK, TopKOptions, submit_topk
from ._dtypes import check_cast, name_of, supported
from ._errors import ArgumentError
from ._expressions.elementwise import Elementwise
from ._expressions.formula import Formula, Layout, layout_of
from ._expressions.operators import Operators
from ._numpy import selection
from ._numpy.protocols import NumpyProtocols
from ._reducible import Reducible
from ._results import OPS, Partial, Results
from ._sharing.names import Access, Options, can_publish, change_options, send
from ._times.units import MAX_COUNT, is_time
from ._transfers.pinned import resident_view
from ._transfers.swap import note_row, row_being_swapped
from ._transfers.transfer import assign, check_writable, copy, download, fill, packed_copy, reads
from ._unfinished import check_copied, check_finished
from ._view import (
    Shape,
    ShapeLike,
    View,
    Viewed,
    as_axes,
    as_integers,
    as_shape,
    axes_in_order,
    is_full_index,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._connection import Connection

_FLOAT_PRODUCTS = {(np.dtype(a), np.dtype(b)): np.promote_types(a, b) for a in "fd" for b in "fd"}


class Array(Viewed, Reducible, Operators, NumpyProtocols):
    """A strided view of device memory or, from Connection.asarray(), of pinned memory.

    One that an operator gives has no memory until it needs some, but that never shows.
    """

    __array_priority__ = 0.0  # NumPy's own, which Dask expects every chunk to have

    def __init__(
        self, connection: Connection, view: View, device: int, is_writable: bool = True
    ) -> None:
        self._connection = connection
        self._own_view = view
        self._device = device
        self._is_writable = is_writable

    def _like(self, view: View) -> Array:
        """Another view of the same elements."""
        if self._formula is None:
            return Array(self._connection, view, self._device, self._is_writable)
        array = self._of_formula(self._formula, layout_of(view))
        array._is_writable = self._is_writable
        return array

    @staticmethod
    def _of_formula(formula: Formula, layout: Layout | None) -> Array:
        array = Array.__new__(Array)
        array._connection, array._device = formula.connection, formula.device
        array._formula, array._layout, array._is_writable = formula, layout, True
        return array

    def _compute(self, template: str, operands: tuple[Any, ...]) -> Any:
        device = self._device_for(operands)
        while True:
            operation = Elementwise(self._connection, device, template, operands)
            formula, shape = operation.formula()
            if not operation.is_outdated():
                break
        view = formula.view
        if shape is not None:
            view = View.packed(view.buffer, view.dtype, shape)
        array = self._of_formula(formula, None if shape is None else layout_of(view))
        if view.rank or self._connection._is_recording():  # A plan cannot read a scalar afresh.
            return array
        self._connection._pending_writes.wait_for(view)
        return array[()]

    def _store(self, template: str, operands: tuple[Any, ...], where: Any, casting: Any) -> None:
        """Writes the template's values here, with no copy of them if that can be helped."""
        check_writable(self)
        view, device = self._written_view(), self._device_for(operands)
        with Work(self._connection._default_queue(device)) as work:
            is_update = where is not None or any(reads(each, view) for each in operands)
            view.buffer.prepare_write(work.queue)  # An operand may be among its readers.
            for operand in (*operands, where):
                if isinstance(operand, Array):
                    operand._read_view(work)  # Other threads' writes now wait for this work.
            source = Elementwise(self._connection, device, template, operands).view()
            check_cast(source.dtype, view.dtype, casting)
            if where is not None:
                values = Array(self._connection, source, device)
                choice = f"where({{0}}, {name_of(view.dtype)}({{1}}), {{2}})"
                source = Elementwise(self._connection, device, choice, (where, values, self)).view()
            copy(work, view, source, is_update)
            work.wait()

    def _device_for(self, operands: tuple[object, ...]) -> int:
        """Work on pinned memory goes to the device of an operand that has one."""
        device = self._device
        if operands and self._view.buffer.device == _c.HOST:
            flat = [x for item in operands for x in (item if isinstance(item, tuple) else [item])]
            devices = (x._view.buffer.device for x in flat if isinstance(x, Array))
            device = next((other for other in devices if other != _c.HOST), device)
        return device

    def _queue(self, *operands: object) -> Queue:
        return self._connection._default_queue(self._device_for(operands))

    def _begin(self, *operands: object) -> Work:
        return Work(self._queue(*operands))

    @property
    def shape(self) -> Shape:
        return self._view.shape

    @property
    def strides(self) -> Shape:
        return self._view.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def ndim(self) -> int:
        return self._view.rank

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def device(self) -> int:
        """The device that holds it or, for pinned memory, that reduces it."""
        return self._device

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        pinned = ", pinned" if self._view.buffer.device == _c.HOST else ""
        return f"<Array {self.shape} of {name_of(self.dtype)} on device {self.device}{pinned}>"

    def __getitem__(self, key: object) -> Any:
        """A view, by integers, slices, None and `...`. An integer for each axis gives a scalar.

        With one array of integers or bools among those, it is a copy, as in NumPy.
        """
        if selection.has_array(key):
            return selection.get_item(self, key)
        selected = self._like(self._view.select(key))
        if is_full_index(key, selected._view):
            return selected.to_numpy()[()]
        if type(key) is int:
            note_row(self, key, selected)
        return selected

    def take(self, indices: ArrayLike, axis: int | None = None) -> Any:
        """The elements or rows at these indices, as numpy.take() gives."""
        return selection.take(self, indices, axis)

    def compress(self, condition: ArrayLike, axis: int | None = None) -> Any:
        """The elements or rows where a vector is true, as numpy.compress() gives."""
        return selection.compress(condition, self, axis)

    def nonzero(self) -> tuple[Array, ...]:
        """For each axis, the coordinates of the elements that are not zero."""
        return selection.nonzero(self)

    def transpose(self, *axes: ShapeLike | None) -> Array:
        """A view with the axes in this order, or reversed."""
        given: Any = axes[0] if len(axes) == 1 else axes or None
        if given is None:
            return self.T
        order = as_axes(given, self.ndim)
        if len(order) != self.ndim:
            raise ArgumentError(f"axes {order} do not match an array of rank {self.ndim}")
        return self._like(self._view.transpose(order))

    @property
    def T(self) -> Array:
        return self._like(self._view.reversed())

    def reshape(self, *shape: ShapeLike) -> Array:
        """In C order; one length may be -1. As in NumPy, a view if strides allow, else a copy."""
        given: Any = shape[0] if len(shape) == 1 else shape
        lengths = as_integers(given)
        known = math.prod(length for length in lengths if length != -1)
        if lengths.count(-1) == 1 and known > 0 and self.size % known == 0:
            lengths = tuple(self.size // known if length == -1 else length for length in lengths)
        if min(lengths, default=0) < 0 or math.prod(lengths) != self.size:
            raise ArgumentError(f"cannot reshape an array of shape {self.shape} to {lengths}")
        view = self._view.reshape(as_shape(lengths))
        if view is None and self._view.buffer.inputs:
            view = self._stored_view().reshape(lengths)
        return self.copy().reshape(lengths) if view is None else self._like(view)

    def ravel(self, order: Literal["C", "F", "A", "K"] = "C") -> Array:
        """A contiguous vector. As in NumPy, it is a view if the elements already lie that way."""
        ordered = self.transpose(axes_in_order(self._view, order))
        return (ordered if ordered._view.is_packed else ordered.copy()).reshape(-1)

    def flatten(self, order: Literal["C", "F", "A", "K"] = "C") -> Array:
        """As ravel(), but always a copy."""
        return self.transpose(axes_in_order(self._view, order)).copy().reshape(-1)

    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> Array:
        """The elements as another type, with NumPy's values."""
        if is_time(np.dtype(dtype)):
            check_cast(self.dtype, np.dtype(dtype), casting)
            return self.astype(np.int64, casting="same_kind").view(dtype)
        element = supported(dtype)
        check_cast(self.dtype, element, casting)
        if element == self.dtype and not copy:
            return self
        cast: Array = self._compute(
            f"{name_of(element)}({{0}})", (self if self.ndim else self[None],)
        )
        return cast if self.ndim else cast.reshape(())

    def view(self, dtype: DTypeLike) -> Array:
        """Dates or durations as their int64 counts, or such counts as dates or durations."""
        from ._times.array import TimeArray  # It is a subclass.

        target = np.dtype(dtype)
        if self.dtype == np.int64 and is_time(target):
            if self.size and self.min() < -MAX_COUNT:
                raise ArgumentError("the least int64 stands for NaT, which a device cannot hold")
            return TimeArray(self, target)
        if target != self.dtype:
            raise TypeError(f"{self.dtype} cannot be viewed as {target}; use astype()")
        return self

    def conj(self) -> Array:
        """The array itself, since its elements are real."""
        return self

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        return np.clip(self, min, max, out)

    def round(self, decimals: int = 0, out: Any = None) -> Any:
        return np.round(self, decimals, out)

    def broadcast_to(self, shape: ShapeLike) -> Array:
        """A read-only view that repeats elements, as numpy.broadcast_to() gives."""
        array = self._like(self._view.broadcast(as_shape(shape), "the array"))
        array._is_writable = False
        return array

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        check_writable(self)
        if selection.has_array(key):
            selection.set_item(self, key, value)
            return
        if type(key) is int and (row := row_being_swapped(self, key, value)) is not None:
            row._own_view, row._formula, row._layout = row.copy()._view, None, None
        view = self._written_view().select(key)
        write = fill if is_full_index(key, view) else assign
        with self._begin(value) as work:
            write(work, view, value)
            work.wait()

    def fill(self, value: ArrayLike) -> None:
        check_writable(self)
        with self._begin() as work:
            fill(work, self._written_view(), value)
            work.wait()

    def copy(self, order: Literal["C", "F", "A", "K"] = "C") -> Array:
        """A contiguous, writable copy on the same device. `order` is as in NumPy."""
        axes = axes_in_order(self._view, order)
        with self._begin() as work:
            view = packed_copy(work, self._read_view(work).transpose(axes))
            work.wait()
        restored = view.transpose([axes.index(axis) for axis in range(self.ndim)])
        return Array(self._connection, restored, self._device)

    def __copy__(self) -> Array:
        return self.copy("K")

    def __deepcopy__(self, _: object) -> Array:
        return self.copy("K")

    def to_numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Downloads it into a new NumPy array, or into `out`: directly, if that is pinned."""
        view = self._view
        if out is None:
            out = np.empty(self.shape, self.dtype, "F" if view.is_fortran else "C")
        elif out.shape != self.shape or not np.can_cast(self.dtype, out.dtype, "same_kind"):
            raise ArgumentError(f"out, {out.shape} of {out.dtype}, cannot hold {self!r}")
        with self._begin() as work:
            download(work, out, self._read_view(work))
            work.wait()
        return out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("NumPy cannot use an Array without a copy")
        return np.asarray(self.to_numpy(), dtype)

    def item(self) -> Any:
        """Its one element, as a Python number."""
        if self.size != 1:
            raise ArgumentError(f"an array of shape {self.shape} is not one number")
        return self.to_numpy().item()

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def tolist(self) -> Any:
        """Nested lists of Python numbers."""
        return self.to_numpy().tolist()

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def reduce(self, *ops: str, **options: Unpack[ReduceOptions]) -> Results:
        """Several reductions from one pass over memory, as NumPy scalars or arrays.

        axis, keepdims, where, ddof, correction: as in NumPy.
        out: a NumPy array or an Array for each operation, in a tuple if there are several.
        skip_nan: leaves NaNs out, as numpy.nansum() and its like do.
        exact: rounds the sum of floats only once, and takes the mean from that.
        segments: n + 1 offsets that cut a vector into n rows, each with its own results.
        allow_empty: gives placeholders for the extrema of lines that `where` leaves empty.
        other: the second operand of "dot", which broadcasts to this array's shape.
        dtype: for sum, mean, var and std, the type that the elements are cast to first.
        by: integer keys, which broadcast to this array's shape. Each result is then a vector, with
            an element for each key. It goes with count, sum, mean, var, std and the extrema.
        groups: the length of those vectors; by default, one more than the greatest key.
        """
        self._settle_groups(options)
        with self._begin(*options.values()) as work:
            return work.finish(submit_reduction(work, self, ops, **options))

    def _settle_groups(self, options: PartialOptions) -> None:
        by = options.get("by")
        if by is not None and options.get("groups") is None:
            keys = (
                by if isinstance(by, Array) else self._connection.asarray(by, device=self._device)
            )
            options["by"] = keys
            options["groups"] = count_groups(keys, self.shape, options.get("where"))

    def _reduce_one(self, name: str, axis: Axis, options: MethodOptions) -> Any:
        if not options and self._layout is None:
            queue, view = self._connection._default_queue(self._device), self._view
            value = _c.reduce_directly(queue, view, OPS[name], axis)
            # If another thread has stored an expression meanwhile, its operands may have changed.
            if value is not None and (self._formula is None or self._formula.view is view):
                return value
        return self.reduce(name, axis=axis, **options)[name]

    def dot(self, b: ArrayLike, /, **options: Unpack[ReduceOptions]) -> Any:
        """With a vector, NumPy's product along the last axis.

        Given `axis` (None for all) or `segments`, the sum of `self * b` over those.
        """
        if not options and self._formula is None and getattr(b, "_formula", None) is None:
            queue = self._queue(b)
            vector = resident_view(queue.link, b) or b
            if (value := _c.reduce_directly(queue, self._view, OPS["dot"], -1, vector)) is not None:
                return value
        if "axis" not in options and options.get("segments") is None:
            shape = b.shape if isinstance(b, Array) else np.shape(b)
            if len(shape) != 1 or shape != self.shape[-1:]:
                raise ArgumentError(
                    f"dot of shape {self.shape} needs a vector as long as its last axis, not shape "
                    f"{shape}; or give axis=, to sum the elementwise products"
                )
            options["axis"] = -1
        options["other"] = b
        return self.reduce("dot", **options)["dot"]

    def search(self, queries: ArrayLike, k: int, **options: Unpack[SearchOptions]) -> Hits:
        """The scores and numbers of this matrix's best k rows, for a vector or each row of several.

        metric: "dot" (the default), "cosine", or "l2" for the least squared distance.
        where: a truth for each row, or a row of those for each query.
        first_row: the number of the first row, if this is a piece of a larger matrix.
        out: a float64 array for the scores and an int64 one for the rows.
        """
        with self._begin(queries, options.get("where"), *(options.get("out") or ())) as work:
            return work.finish(submit_search(work, self, queries, k, **options))

    def __matmul__(self, other: Any) -> Any:
        """Floats times a NumPy vector go straight to dot(), as NumPy's dispatch is slow."""
        view = self._view
        if type(other) is np.ndarray and view.size and view.rank and other.shape == view.shape[-1:]:
            dtype = _FLOAT_PRODUCTS.get((view.dtype, other.dtype))
            if dtype is not None:
                return self.dot(other).astype(dtype, copy=False)
        return super().__matmul__(other)

    def partial(self, *ops: str, **options: Unpack[PartialOptions]) -> Partial:
        """The unfinished state of reduce(), to merge with those of other pieces of an array."""
        if options.get("by") is not None and options.get("groups") is None:
            raise ArgumentError("a partial result by key needs groups=, the same for every piece")

        def attempt(span: int) -> Partial:
            with self._begin(*options.values()) as work:
                return work.finish(submit_partial(work, self, ops, span, **options))

        return with_least_room(attempt)

    def quantile(self, q: ArrayLike, axis: Axis = None, **options: Unpack[QuantileOptions]) -> Any:
        """As numpy.quantile(), with its values and types. The axes of `q` come first in the result.

        A line gives NaN if it has a NaN, or no selected element.

        method: "linear", "lower", "higher", "nearest", "midpoint", or "mean" as in median().
        where, skip_nan, keepdims, out: as in reduce().
        allow_empty: makes integer results float64, so that an empty line is NaN and no error.
        """
        with self._begin(*options.values()) as work:
            return work.finish(submit_quantile(work, self, q, axis, **options))

    def median(self, axis: Axis = None, **options: Unpack[MedianOptions]) -> Any:
        """As numpy.median(): the middle element, or the mean of the two. See quantile()."""
        unknown = [name for name in options if name not in MedianOptions.__annotations__]
        refuse_keywords("median", unknown, MedianOptions)
        return self.quantile(0.5, axis, method="mean", **options)

    def topk(self, k: int, axis: int | None = -1, **options: Unpack[TopKOptions]) -> TopK:
        """The k largest elements along an axis, in order, and their indices.

        With axis=None they come from the whole array, and the indices count in C order. The lowest
        index wins a tie. NaN is above infinity. Where there are fewer than k, the index is -1.

        largest: False finds the smallest.
        where, segments, skip_nan: as in reduce().
        first_position: is added to each index, for a piece of a larger array.
        out: a pair of arrays, for the values and the indices.
        """
        out = options.get("out")
        with self._begin(*options.values(), *(out if isinstance(out, tuple) else ())) as work:
            return work.finish(submit_topk(work, self, k, axis, **options))

    def histogram(
        self,
        bins: ArrayLike = 10,
        range: tuple[float, float] | None = None,
        **options: Unpack[HistogramOptions],
    ) -> Histogram:
        """As numpy.histogram(): `bins` is a number of equal bins in `range`, or their edges.

        weights, where: broadcast to this array's shape.
        axis, segments, skip_nan: as in reduce().
        variances: also gives the sums of the squared weights.
        out: takes bins + 3 cells on its last axis: the bins, underflow, overflow and NaN. With
            variances, it is a pair of such arrays.
        accumulate: adds to what `out` holds. It needs `range`, or edges.
        """
        if range is None and is_bin_count(bins):
            if options.get("accumulate"):
                raise ArgumentError(
                    "accumulate needs range=(low, high) or edges, because the data's own range "
                    "would give other bins each time"
                )
            range = self._extent(options.get("where"), options.get("skip_nan", False))
        with self._begin(bins, *options.values()) as work:
            return work.finish(submit_histogram(work, self, bins, range, **options))

    def _extent(self, where: ArrayLike | None, skip_nan: bool) -> tuple[float, float]:
        state = self.partial("min", "max", where=where, skip_nan=skip_nan)
        try:
            extrema = state.finish()
        except ArgumentError:  # nothing is selected
            return 0, 1
        if not extrema.count:
            return 0, 1
        return self.dtype.type(extrema.min), self.dtype.type(extrema.max)

    def publish(
        self,
        name: str,
        *,
        access: Access = "owner",
        group: int | str | None = None,
        temporary: bool = False,
        if_version: int | None = None,
        reserve: int = 0,
    ) -> Array:
        """Lets other processes open it, replacing any holder of the name, and returns it.

        It becomes read-only for good. Of pinned memory or part of an array, a copy is published
        and returned. The options are those of Connection.publish().
        """
        return self._publish(name, change_options(if_version, access, group, temporary, reserve))

    def _publish(self, name: str, options: Options, unit: str | None = None) -> Array:
        array = self
        if not can_publish(self._stored_view()):
            self._connection._pending_writes.wait_for(self._view)
            array = self._connection.to_device(self, device=self._device)
        with array._begin():  # Ctrl-C cancels the writes that it waits for.
            (check_finished if array is self else check_copied)(self._view)
            send(_c.publish, array._connection, name, ((b"", array._view, unit),), options)
        return array

    @property
    def version(self) -> int | None:
        """The version of the name that it was opened or published by, or None."""
        publication = _c.publication(self._view.buffer)
        return publication and publication[0]

    def is_current(self) -> bool:
        """Whether its version is still the current one of its name."""
        return _c.is_current(self._stored_view().buffer)
