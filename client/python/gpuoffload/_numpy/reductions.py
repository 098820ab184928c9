"""NumPy's reductions, with NumPy's signatures and result types.

Each gives NotImplemented for arguments that the daemon has no answer to, and may also raise
SumOverflowError. NumPy then works on a copy.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np

from .._dtypes import CODES
from .._view import Viewed, as_axes
from .ufuncs import as_data, as_operands

_ABSENT: Any = getattr(np, "_NoValue")  # noqa: B009 - NumPy's own default has no public name.


def is_reducible(a: object) -> bool:
    """NumPy's rules for empty arrays and for rank 0 are its own, and such a copy costs nothing."""
    return isinstance(a, Viewed) and a._view.size > 0 and a._view.rank > 0


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "biu"


def _mean_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if is_float(dtype) else np.dtype(np.float64)


def _norm_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy's norms do not count bfloat16 as a float."""
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def deliver(result: Any, dtype: Any, out: Any) -> Any:
    result = np.asarray(result).astype(dtype, copy=False)[()]
    if out is None:
        return result
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        return NotImplemented
    out[...] = result
    return out


def _given(**options: Any) -> dict[str, Any]:
    """Leaves out the defaults, because a reduction with no options is quicker."""
    return {
        key: value for key, value in options.items() if value is not False and value is not _ABSENT
    }


def _where(where: Any) -> Any:
    """_given() would take a plain False for a default. NumPy takes None as False here."""
    return _ABSENT if where is True else np.False_ if where is False or where is None else where


def _dtype_asked(a: Any, dtype: Any, out: Any) -> Any:
    """NumPy computes in a type that holds `out` too, and narrows only the result."""
    if dtype is not None:
        return np.dtype(dtype)
    return np.result_type(a.dtype, out.dtype) if out is not None and is_reducible(a) else None


def _sum(
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = _ABSENT,
    where: Any = True,
) -> Any:
    dtype = _dtype_asked(a, dtype, out)
    if not is_reducible(a) or (dtype is not None and dtype not in CODES):
        return NotImplemented
    if dtype is not None and dtype != a.dtype:
        a = (np.where(np.isnan(a), 0, a) if skip_nan and is_float(a.dtype) else a).astype(dtype)
    total = a.sum(axis, **_given(keepdims=keepdims, where=_where(where), skip_nan=skip_nan))
    dtype = np.zeros(0, a.dtype).sum().dtype if dtype is None else dtype
    if initial is not _ABSENT and initial is not None:
        total = np.asarray(total) if is_float(dtype) else np.asarray(total).astype(dtype)
        total = np.add(total, total.dtype.type(dtype.type(initial)))
    return deliver(total, dtype, out)


def _moment_about(name: str, a: Any, mean: Any, axis: Any, ddof: Any, keepdims: Any) -> Any:
    if not is_reducible(a) or as_operands([mean]) is None:
        return NotImplemented
    squares = np.square(np.subtract(a, mean))
    if squares.shape != a.shape:
        return NotImplemented
    wide = squares if is_float(a.dtype) else squares.astype(np.float64)
    total = np.asarray(wide.sum(axis, **_given(keepdims=keepdims)))
    variance = total / max(a.size / total.size - ddof, 0)
    return deliver(np.sqrt(variance) if name == "std" else variance, wide.dtype, None)


def _moment(
    name: str,
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
    **others: Any,
) -> Any:
    dtype = _dtype_asked(a, dtype, out)
    others = _given(**others)
    if others.keys() == {"mean"} and dtype is None and where is True and not skip_nan:
        return _moment_about(name, a, others["mean"], axis, ddof, keepdims)
    if not is_reducible(a) or others.keys() - {"correction"}:
        return NotImplemented
    if dtype is not None and (dtype not in CODES or not is_float(dtype)):
        return NotImplemented
    if dtype is not None and dtype != _mean_dtype(a.dtype):
        a = a.astype(dtype)
    options = _given(keepdims=keepdims, where=_where(where), skip_nan=skip_nan, ddof=ddof or False)
    return deliver(getattr(a, name)(axis, **options, **others), _mean_dtype(a.dtype), out)


def _mean(
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    return _moment("mean", skip_nan, a, axis, dtype, out, 0, keepdims, where=where)


def _extremum(
    name: str,
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = _ABSENT,
    where: Any = True,
) -> Any:
    if not is_reducible(a):
        return NotImplemented
    where = _where(where)
    if initial is not _ABSENT and initial is not None:
        bound = a.dtype.type(initial)
        pairs = {"min": (np.minimum, np.fmin), "max": (np.maximum, np.fmax)}
        a = pairs[name][skip_nan](a, bound)
        if where is not _ABSENT:
            if np.broadcast_shapes(np.shape(where), a.shape) != a.shape:
                raise ValueError(f"where has shape {np.shape(where)}, and the array {a.shape}")
            a, where = np.where(where, a, bound), _ABSENT
    options = _given(keepdims=keepdims, where=where, skip_nan=skip_nan)
    return deliver(getattr(a, name)(axis, **options), a.dtype, out)


def _simple(
    name: str,
    dtype: Any,
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    if not is_reducible(a) or (name.startswith("arg") and isinstance(axis, tuple)):
        return NotImplemented
    options = _given(keepdims=keepdims, where=_where(where), skip_nan=skip_nan)
    return deliver(getattr(a, name)(axis, **options), dtype, out)


def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    if not is_reducible(a):
        return NotImplemented
    both = a.reduce("max", "min", axis=axis, **_given(keepdims=keepdims))
    return deliver(np.subtract(*(np.asarray(each, a.dtype) for each in both)), a.dtype, out)


def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: Any = False
) -> Any:
    operands = as_data([1 if weights is None else weights])
    if not is_reducible(a) or operands is None:
        return NotImplemented
    if weights is None:
        mean = _mean(False, a, axis, keepdims=keepdims)
        return (mean, np.full(mean.shape, a.size / mean.size, mean.dtype)[()]) if returned else mean
    (weights,) = operands
    if np.shape(weights) != a.shape:
        if not isinstance(axis, int) or np.shape(weights) != a.shape[axis:][:1]:
            return NotImplemented
        weights = weights.reshape(-1, *(1,) * (a.ndim - 1 - axis % a.ndim))
    weights = a._connection.asarray(weights, device=a.device).broadcast_to(a.shape)
    dtype = np.result_type(a.dtype, weights.dtype, _mean_dtype(a.dtype))
    options = {"axis": axis, **_given(keepdims=keepdims)}
    scale = (weights if is_float(weights.dtype) else weights.astype(np.float64)).sum(**options)
    if np.any(scale == 0):
        raise ZeroDivisionError("the weights sum to zero, so they cannot be normalised")
    mean = deliver(a.dot(weights, **options) / scale, dtype, None)
    return (mean, deliver(scale, dtype, None)) if returned else mean


def _vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if not is_reducible(x) or type(ord) not in (int, float):
        return NotImplemented
    dtype, options = _norm_dtype(x.dtype), _given(keepdims=keepdims)
    name = {0: "count_nonzero", 1: "norm1", 2: "norm2", math.inf: "norminf"}.get(ord)
    if name is not None:
        return deliver(getattr(x, name)(axis, **options), dtype, None)
    magnitudes = abs(x.astype(np.float64))
    if ord == -math.inf:
        return deliver(magnitudes.min(axis, **options), dtype, None)
    return deliver((magnitudes**ord).sum(axis, **options) ** (1 / ord), dtype, None)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if not is_reducible(x):
        return NotImplemented
    if axis is None and ord is None:
        return _vector_norm(x, keepdims=keepdims)
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(axes) == 1 or (len(axes) == 2 and ord in (None, "fro")):
        is_plain = ord is None or len(axes) == 2
        return _vector_norm(x, axis=tuple(axes), keepdims=keepdims, ord=2 if is_plain else ord)
    if len(axes) != 2 or ord not in (1, -1, math.inf, -math.inf):
        return NotImplemented
    sums = x.norm1(axes[math.isinf(ord)], keepdims=True)
    extremum = (np.max if ord > 0 else np.min)(sums, tuple(axes), keepdims=keepdims)
    return deliver(extremum, _norm_dtype(x.dtype), None)


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    operands = as_operands([y, dx if x is None else x])
    if operands is None or not np.ndim(y):
        return NotImplemented
    y, steps = operands
    if x is not None and np.ndim(steps) == 1:
        steps = np.diff(steps).reshape(-1, *(1,) * (y.ndim - 1 - axis % y.ndim))
    elif x is not None:
        steps = np.diff(steps, axis=axis)
    before = (slice(None),) * as_axes((axis,), y.ndim)[0]
    return np.sum(steps * (y[(*before, slice(1, None))] + y[(*before, slice(-1))]) / 2.0, axis)


def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    """The daemon's weighted sums are float64, which cannot give every integer exactly."""
    operands = as_data([1.0 if weights is None else weights])
    if not is_reducible(a) or isinstance(bins, str) or operands is None:
        return NotImplemented
    weights = weights if weights is None else operands[0]
    if weights is not None and np.shape(weights) != a.shape:
        return NotImplemented
    is_whole = weights is not None and not is_float(weights.dtype)
    if is_whole and (weights.dtype.kind == "b" or np.linalg.norm(np.ravel(weights), 1) >= 2**53):
        return NotImplemented
    counts, edges = a.histogram(bins, range, weights=weights)
    edges = np.asarray(edges)
    if weights is not None:
        counts = (counts.astype(np.int64) if is_whole else counts).astype(weights.dtype)
    return (counts / np.diff(edges).astype(float) / counts.sum() if density else counts), edges


def _with_nan_forms(name: str, function: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {
        name: functools.partial(function, False),
        f"nan{name}": functools.partial(function, True),
    }


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_with_nan_forms("sum", _sum),
    **_with_nan_forms("mean", _mean),
    **_with_nan_forms("var", functools.partial(_moment, "var")),
    **_with_nan_forms("std", functools.partial(_moment, "std")),
    **_with_nan_forms("min", functools.partial(_extremum, "min")),
    **_with_nan_forms("max", functools.partial(_extremum, "max")),
    **_with_nan_forms("argmin", functools.partial(_simple, "argmin", np.intp)),
    **_with_nan_forms("argmax", functools.partial(_simple, "argmax", np.intp)),
    "amin": functools.partial(_extremum, "min", False),
    "amax": functools.partial(_extremum, "max", False),
    "any": functools.partial(_simple, "any", bool, False),
    "all": functools.partial(_simple, "all", bool, False),
    "count_nonzero": functools.partial(_simple, "count_nonzero", np.intp, False),
    "ptp": _ptp,
    "average": _average,
    "trapezoid": _trapezoid,
    "histogram": _histogram,
    "linalg.norm": _norm,
    "linalg.vector_norm": _vector_norm,
    "linalg.matrix_norm": lambda x, /, *, keepdims=False, ord="fro": _norm(
        x, ord, (-2, -1), keepdims
    ),
}

_REDUCE_METHODS: dict[np.ufunc, str] = {
    np.add: "sum",
    np.minimum: "min",
    np.maximum: "max",
    np.fmin: "nanmin",
    np.fmax: "nanmax",
    np.logical_or: "any",
    np.logical_and: "all",
}


def reduce_by_ufunc(ufunc: np.ufunc, a: Any, keywords: dict[str, Any]) -> Any:
    """As ufunc.reduce()."""
    name, options = _REDUCE_METHODS.get(ufunc), {"axis": 0, **keywords}
    (options["out"],) = options.get("out", (None,))
    if name != "sum" and options.pop("dtype", None) is not None:
        return NotImplemented
    if name is None or (name in ("any", "all") and "initial" in options):
        return NotImplemented
    return FUNCTIONS[name](a, **options)
