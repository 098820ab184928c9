"""Arrays of dates and durations. Each wraps an Array of int64 counts, and keeps their unit."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection
from typing import Any, Callable

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._array import Array
from .._binned import Histogram
from .._computations.histogram import is_bin_count
from .._computations.quantile import whole_quantiles
from .._computations.topk import TopK
from .._dtypes import as_host
from .._errors import ArgumentError
from .._numpy import quantiles
from .._numpy.fallback import call_on_copies
from .._results import Results
from .._sharing.names import Options
from . import units

# Each comparison leads to the one that means the same when the operands change places.
_COMPARISONS: dict[np.ufunc, np.ufunc] = {
    np.equal: np.equal,
    np.not_equal: np.not_equal,
    np.less: np.greater,
    np.less_equal: np.greater_equal,
    np.greater: np.less,
    np.greater_equal: np.less_equal,
}

# These give the kind of the result for the kinds of the operands. "M" is a date, "m" a duration.
_ARITHMETIC: dict[np.ufunc, dict[str, str]] = {
    np.add: {"Mm": "M", "mM": "M", "mm": "m"},
    np.subtract: {"MM": "m", "Mm": "M", "mm": "m"},
    np.minimum: {"MM": "M", "mm": "m"},
    np.maximum: {"MM": "M", "mm": "m"},
    np.multiply: {"mi": "m", "im": "m"},
    np.remainder: {"mm": "m"},
    np.floor_divide: {"mm": ""},
    np.divide: {"mm": ""},
    np.negative: {"m": "m"},
    np.positive: {"m": "m"},
    np.absolute: {"m": "m"},
    **{ufunc: {"MM": "", "mm": ""} for ufunc in _COMPARISONS},
}

# NumPy's functions whose first argument is the array, by what they give.
_PLAIN_FUNCTIONS = {"shape", "ndim", "size", "argmin", "argmax"}
_TIME_FUNCTIONS = {"min", "max", "amin", "amax", "copy", "take", "reshape", "ravel", "transpose"}
_TIME_FUNCTIONS |= {"swapaxes", "moveaxis", "squeeze", "expand_dims", "flip", "broadcast_to"}
_TIME_FUNCTIONS |= {"ptp", "diff"}


def with_unit(counts: Any, dtype: np.dtype[Any]) -> Any:
    """Makes dates or durations of counts, on the device or on the host."""
    if isinstance(counts, Array):
        return TimeArray(counts, dtype)
    return np.asarray(counts, np.int64).view(dtype)[()]


def _of_counts(name: str) -> Any:
    return property(lambda self: getattr(self._counts, name))


def _rearranging(name: str) -> Any:
    def method(self: TimeArray, *arguments: Any, **keywords: Any) -> Any:
        return with_unit(getattr(self._counts, name)(*arguments, **keywords), self._dtype)

    return method


def _operator(ufunc: np.ufunc) -> Any:
    """Unlike an Array's own operators, these do not yield to pandas' scalars."""
    return lambda *operands: ufunc(*operands)


def _reflected(ufunc: np.ufunc) -> Any:
    return lambda self, other: ufunc(other, self)


def _as_operand(value: Any, wanted: np.dtype[Any] | None = None) -> Any:
    return value if isinstance(value, Array) else as_host(units.as_times(value, wanted))


def _may_hold_times(value: Any) -> bool:
    typed = value if isinstance(value, Array) else np.asarray(value)
    is_text = isinstance(value, str) and len(value) > 1  # An order is one letter.
    return is_text or (value is not None and typed.dtype.kind in "mMO")


def _counts_in(value: Any, dtype: np.dtype[Any]) -> Any:
    """An operand's counts of this unit. Integers are counts already."""
    if not units.is_time(value.dtype):
        return value.astype(np.int64, casting="safe", copy=False)
    dtype = units.with_kind(value.dtype.kind, dtype)
    if isinstance(value, TimeArray):
        return value.astype(dtype, copy=False).view(np.int64)
    return units.counts_of(units.converted(value, dtype))


def _compare_with_scalar(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    """The scalar moves to the array's unit, so no element is converted and none can overflow."""
    if not isinstance(left, TimeArray):
        return _compare_with_scalar(_COMPARISONS[ufunc], right, left)
    count = units.exact_count(right, left.dtype)
    is_never_equal = count.denominator > 1 and ufunc in (np.equal, np.not_equal)
    if is_never_equal or abs(count) > units.MAX_COUNT:
        is_always_true = ufunc(0, 1 if count > 0 else -1)
        return (np.equal if is_always_true else np.not_equal)(left._counts, left._counts)
    rounded = math.ceil(count) if ufunc in (np.less, np.greater_equal) else math.floor(count)
    return ufunc(left._counts, rounded)


def _call_ufunc(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
    """As in NumPy, an integer counts as a duration in the other operand's unit."""
    operands = [_as_operand(each) for each in inputs]
    kinds = "".join(each.dtype.kind for each in operands)
    times = [each.dtype for each in operands if units.is_time(each.dtype)]
    if ufunc in (np.add, np.subtract, *_COMPARISONS):
        kinds = kinds.replace("i", "m").replace("u", "m")
    if (kind := _ARITHMETIC[ufunc].get(kinds)) is None:
        return NotImplemented
    is_scalar = [isinstance(each, np.ndarray) and not each.ndim for each in operands]
    is_compared = ufunc in _COMPARISONS and len(times) == 2
    if is_compared and any(is_scalar):
        return _compare_with_scalar(ufunc, *operands)
    common = units.exact_common(*times) if is_compared else np.result_type(*times)
    result = ufunc(*(_counts_in(each, common) for each in operands))
    return with_unit(result, units.with_kind(kind, common)) if kind else result


class TimeArray(Array):
    """An Array of numpy.datetime64 or numpy.timedelta64 values, none of which is NaT."""

    def __init__(self, counts: Array, dtype: np.dtype[Any]) -> None:
        self._counts, self._dtype = counts, units.time_dtype(dtype)
        self._connection, self._device = counts._connection, counts._device
        self._is_writable = counts._is_writable

    @property
    def _own_view(self) -> Any:  # type: ignore[override]
        """Whatever would read the elements as plain numbers comes here."""
        raise TypeError(
            f"this cannot be done with {self._dtype}; use .view('int64') to work on its counts"
        )

    shape = _of_counts("shape")
    strides = _of_counts("strides")
    ndim = _of_counts("ndim")
    size = _of_counts("size")
    version = _of_counts("version")

    __getitem__ = _rearranging("__getitem__")
    take = _rearranging("take")
    compress = _rearranging("compress")
    transpose = _rearranging("transpose")
    reshape = _rearranging("reshape")
    ravel = _rearranging("ravel")
    flatten = _rearranging("flatten")
    broadcast_to = _rearranging("broadcast_to")
    copy = _rearranging("copy")

    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __neg__, __pos__, __abs__ = map(_operator, (np.negative, np.positive, np.absolute))
    __add__, __radd__ = _operator(np.add), _reflected(np.add)
    __sub__, __rsub__ = _operator(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _operator(np.divide), _reflected(np.divide)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _reflected(np.floor_divide)
    __mod__, __rmod__ = _operator(np.remainder), _reflected(np.remainder)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def T(self) -> Array:
        return TimeArray(self._counts.T, self._dtype)

    def __repr__(self) -> str:
        return repr(self._counts).replace("int64", str(self._dtype))

    def view(self, dtype: DTypeLike) -> Array:
        return self._counts.view(dtype)

    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> Array:
        """Another unit rounds down, as in NumPy, and raises if it cannot hold every value."""
        target = np.dtype(dtype)
        if not np.can_cast(self._dtype, target, casting):
            raise TypeError(f"cannot cast {self._dtype} to {target} by the rule {casting!r}")
        if not units.is_time(target):
            return self._counts.astype(target)
        target = units.time_dtype(target)
        counts: Any = self._counts.astype(np.int64, copy=copy)
        if target.kind == self._dtype.kind:
            counts = units.rescaled(counts, self._dtype, target)
        if not isinstance(counts, Array):  # Arithmetic on rank 0 gives a scalar.
            counts = self._connection.to_device(counts, device=self._device)
        return TimeArray(counts, target)

    def _assignable(self, value: Any) -> Any:
        operand = _as_operand(value, self._dtype)
        if operand.dtype.kind + self._dtype.kind == "im":
            operand = operand.astype(self._dtype)
        if operand.dtype.kind != self._dtype.kind:
            raise TypeError(f"an array of {self._dtype} cannot hold {operand.dtype}")
        return _counts_in(operand, self._dtype)

    def __setitem__(self, key: object, value: Any) -> None:
        self._counts[key] = self._assignable(value)

    def fill(self, value: Any) -> None:
        self._counts.fill(self._assignable(value))

    def to_numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        if out is not None and out.dtype != self._dtype:
            raise ArgumentError(f"out, {out.shape} of {out.dtype}, cannot hold {self!r}")
        counts = self._counts.to_numpy(None if out is None else out.view(np.int64))
        return counts.view(self._dtype) if out is None else out

    def _publish(self, name: str, options: Options, unit: str | None = None) -> Array:
        counts = self._counts._publish(name, options, str(self._dtype))
        return self if counts is self._counts else TimeArray(counts, self._dtype)

    def is_current(self) -> bool:
        return self._counts.is_current()

    def _reduce_one(self, name: str, axis: Any, options: Any) -> Any:
        return self.reduce(name, axis=axis, **options)[name]

    def reduce(self, *ops: str, **options: Any) -> Results:
        """Extrema and their positions, and the sum of durations. An extremum of nothing is NaT."""
        timed = ("min", "max", "sum") if self._dtype.kind == "m" else ("min", "max")
        refused = [op for op in ops if op not in (*timed, "argmin", "argmax", "count")]
        refused += [f"{key}=" for key in ("out", "dtype") if options.get(key) is not None]
        if refused:
            raise TypeError(f"{self._dtype} has no {refused[0]}; use .view('int64') for its counts")
        # The minimum of nothing is also a valid count, but the maximum of nothing is NaT.
        may_be_empty = any(options.get(key) is not None for key in ("where", "segments", "by"))
        needs_max = may_be_empty and "min" in ops
        results = self._counts.reduce(*ops, *["max"] * (needs_max and "max" not in ops), **options)
        values = results._values
        if needs_max:
            most = values["max"] if "max" in ops else values.pop("max")
            values["min"] = np.minimum(values["min"], most)
        values.update({op: with_unit(values[op], self._dtype) for op in ops if op in timed})
        return results

    def topk(self, k: int, axis: int | None = -1, **options: Any) -> TopK:
        if options.get("out") is not None:
            raise TypeError(f"{self._dtype} has no out=; use .view('int64') for its counts")
        values, indices = self._counts.topk(k, axis, **options)
        return TopK(with_unit(np.where(indices < 0, -(2**63), values), self._dtype), indices)

    def quantile(self, q: Any, axis: Any = None, *, method: str = "linear", **options: Any) -> Any:
        """A quantile that lies between two elements is cut to the unit, as in NumPy."""
        for key in "out", "allow_empty":
            if (value := options.pop(key, None)) is not None and value is not False:
                raise TypeError(f"{self._dtype} has no {key}=; use .view('int64') for its counts")
        return with_unit(whole_quantiles(self._counts, q, axis, method, **options), self._dtype)

    def _edges(self, bins: Any, limits: Any, where: Any) -> NDArray[Any]:
        """Those of equal bins are rounded up to the unit, which moves no value to another bin."""
        if isinstance(bins, TimeArray) or not is_bin_count(bins):
            return np.asarray(units.as_times(bins)).copy()
        if not 1 <= (count := operator.index(bins)) <= 2**20:
            raise ArgumentError(f"bins must be from 1 to {2**20}, not {count}")
        if limits is None:
            limits = [with_unit(end, self._dtype) for end in self._counts._extent(where, False)]
        ends = np.asarray(units.as_times(limits))
        if ends.dtype.kind != self._dtype.kind:
            return ends
        dtype = units.exact_common(self._dtype, ends.dtype)
        low, high = units.counts_of(units.converted(ends, dtype)).tolist()
        if low > high:
            raise ArgumentError(f"the range from {ends[0]} to {ends[1]} is reversed")
        span = high - low or 1
        return np.array([low - (-span * i // count) for i in range(count + 1)]).view(dtype)

    def _as_axis(self, bins: Any, limits: Any, options: Any) -> tuple[Array, Any, NDArray[Any]]:
        """The elements and the edges as counts of one unit, and then the edges themselves."""
        if options.get("accumulate") and limits is None and np.ndim(bins) == 0:
            raise ArgumentError("accumulate needs range=(low, high) or edges")
        edges = self._edges(bins, limits, options.get("where"))
        if edges.dtype.kind != self._dtype.kind:
            raise TypeError(f"the bins of {self._dtype} cannot be given as {edges.dtype}")
        common = units.exact_common(self._dtype, edges.dtype)
        return _counts_in(self, common), _counts_in(edges, common), edges

    def histogram(self, bins: Any = 10, range: Any = None, **options: Any) -> Histogram:
        """The range and the edges are dates or durations too, in any unit."""
        counts, bins, edges = self._as_axis(bins, range, options)
        result = counts.histogram(bins, **options)
        result.edges = edges
        return result

    def _numpy_histogram(self, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
        counts, bins, edges = self._as_axis(bins, range, {})
        if weights is not None:  # NumPy's own sums between explicit edges would not be exact.
            weights = weights if isinstance(weights, Array) else as_host(weights)
            weights = weights.astype(np.float64) if weights.dtype.kind == "b" else weights
        return np.histogram(counts, bins, weights=weights)[0], edges

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        (out,) = keywords.get("out", (None,))[:1]
        is_plain = not keywords or (keywords.keys() == {"out"} and isinstance(out, TimeArray))
        result = NotImplemented
        if method == "__call__" and ufunc in _ARITHMETIC and is_plain:
            result = _call_ufunc(ufunc, inputs)
        if result is NotImplemented:
            function = ufunc if method == "__call__" else getattr(ufunc, method)
            return call_on_copies(function, inputs, keywords)
        if out is not None:
            out[...] = result
        return result if out is None else out

    def __array_function__(
        self,
        function: Callable[..., Any],
        kinds: Collection[type],
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> Any:
        name, others = function.__name__, (*arguments[1:], *keywords.values())
        if name in ("shares_memory", "may_share_memory"):
            counts = [each._counts if isinstance(each, TimeArray) else each for each in arguments]
            return function(*counts, **keywords)
        if arguments and arguments[0] is self:
            if name in quantiles.FUNCTIONS:
                return super().__array_function__(function, kinds, arguments, keywords)
            is_counting = len(arguments) <= 3 and keywords.keys() <= {"bins", "range", "weights"}
            if name == "histogram" and is_counting:
                return self._numpy_histogram(*arguments[1:], **keywords)
            subtracts = name == "ptp" or (name == "diff" and arguments[1:2] != (0,))
            dtype = units.with_kind("m", self._dtype) if subtracts else self._dtype
            is_simple = keywords.keys() <= {"axis", "keepdims"}
            if is_simple and not any(map(_may_hold_times, others)):
                if name in _PLAIN_FUNCTIONS:
                    return function(self._counts, *arguments[1:], **keywords)
                if name in _TIME_FUNCTIONS:
                    return with_unit(function(self._counts, *arguments[1:], **keywords), dtype)
        return call_on_copies(function, arguments, keywords)
