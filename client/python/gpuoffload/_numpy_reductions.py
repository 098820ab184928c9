"""NumPy's reductions and products, with NumPy's signatures and result types.

Each gives NotImplemented for arguments that the daemon has no answer to, and may also raise
SumOverflowError. NumPy then works on a copy.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np

from ._dtypes import CODES, bfloat16
from ._ufuncs import as_operands
from ._view import Viewed

_ABSENT: Any = getattr(np, "_NoValue")  # noqa: B009 - NumPy's own default has no public name.


def _is_reducible(a: object) -> bool:
    """NumPy's rules for empty arrays and for rank 0 are its own, and such a copy costs nothing."""
    return isinstance(a, Viewed) and a._view.size > 0 and a._view.rank > 0


def _is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "biu"


def _mean_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if _is_float(dtype) else np.dtype(np.float64)


def _norm_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy's norms do not count bfloat16 as a float."""
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def _deliver(result: Any, dtype: Any, out: Any) -> Any:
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
    return np.result_type(a.dtype, out.dtype) if out is not None and _is_reducible(a) else None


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
    if not _is_reducible(a) or (dtype is not None and dtype not in CODES):
        return NotImplemented
    if dtype is not None and dtype != a.dtype:
        a = (np.where(np.isnan(a), 0, a) if skip_nan and _is_float(a.dtype) else a).astype(dtype)
    total = a.sum(axis, **_given(keepdims=keepdims, where=_where(where), skip_nan=skip_nan))
    dtype = np.zeros(0, a.dtype).sum().dtype if dtype is None else dtype
    if initial is not _ABSENT and initial is not None:
        total = np.add(np.asarray(total).astype(dtype), dtype.type(initial))
    return _deliver(total, dtype, out)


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
    if not _is_reducible(a) or others.keys() - {"correction"}:
        return NotImplemented
    if dtype is not None and (dtype not in CODES or not _is_float(dtype)):
        return NotImplemented
    if dtype is not None and dtype != _mean_dtype(a.dtype):
        a = a.astype(dtype)
    options = _given(keepdims=keepdims, where=_where(where), skip_nan=skip_nan, ddof=ddof or False)
    return _deliver(getattr(a, name)(axis, **options, **others), _mean_dtype(a.dtype), out)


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
    if not _is_reducible(a):
        return NotImplemented
    where = _where(where)
    if initial is not _ABSENT and initial is not None:
        bound = a.dtype.type(initial)
        pairs = {"min": (np.minimum, np.fmin), "max": (np.maximum, np.fmax)}
        a = pairs[name][skip_nan](a, bound)
        a, where = a if where is _ABSENT else np.where(where, a, bound), _ABSENT
    options = _given(keepdims=keepdims, where=where, skip_nan=skip_nan)
    return _deliver(getattr(a, name)(axis, **options), a.dtype, out)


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
    if not _is_reducible(a) or (name.startswith("arg") and isinstance(axis, tuple)):
        return NotImplemented
    options = _given(keepdims=keepdims, where=_where(where), skip_nan=skip_nan)
    return _deliver(getattr(a, name)(axis, **options), dtype, out)


def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    if not _is_reducible(a):
        return NotImplemented
    both = a.reduce("max", "min", axis=axis, **_given(keepdims=keepdims))
    return _deliver(np.subtract(*(np.asarray(each, a.dtype) for each in both)), a.dtype, out)


def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: Any = False
) -> Any:
    operands = as_operands([1 if weights is None else weights])
    if not _is_reducible(a) or operands is None:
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
    scale = (weights if _is_float(weights.dtype) else weights.astype(np.float64)).sum(**options)
    if np.any(scale == 0):
        raise ZeroDivisionError("the weights sum to zero, so they cannot be normalised")
    mean = _deliver(a.dot(weights, **options) / scale, dtype, None)
    return (mean, _deliver(scale, dtype, None)) if returned else mean


def _sum_of_products(a: Any, b: Any, axis: Any, out: Any) -> Any:
    """`b` broadcasts to the shape of `a`. A larger operand in ordinary memory is left to NumPy."""
    if not isinstance(a, Viewed) and isinstance(b, Viewed) and a.shape == b._view.shape:
        a, b = b, a
    if not _is_reducible(a):
        return NotImplemented
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype not in CODES:
        return NotImplemented
    if not _is_float(dtype):  # NumPy's integers wrap, and the exact sum of wrapped products does.
        return _deliver((a * b).sum(axis), dtype, out)
    is_by_vector = axis == -1 and b.ndim == 1
    return _deliver(a.dot(b) if is_by_vector else a.dot(b, axis=axis), dtype, out)


def _product(a: Any, b: Any, out: Any = None) -> Any:
    """dot() and matmul() are the same where either operand is a vector."""
    operands = as_operands([a, b])
    if operands is None or min(map(np.ndim, operands)) != 1:
        return NotImplemented
    a, b = operands
    if b.ndim == 1 and a.shape[-1:] == b.shape:
        return _sum_of_products(a, b, -1, out)
    if b.ndim > 1 and a.shape == b.shape[-2:-1]:
        return _sum_of_products(b, a[:, None], -2, out)
    raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned for a product")


def _dot(a: Any, b: Any, out: Any = None) -> Any:
    """With a scalar it is a plain product, in which a Python number is not weak."""
    operands = as_operands([np.asarray(x) if type(x) in (int, float) else x for x in (a, b)])
    if operands is not None and out is None and not all(map(np.ndim, operands)):
        return np.multiply(*operands)
    return _product(a, b, out)


def _inner(a: Any, b: Any) -> Any:
    operands = as_operands([a, b])
    if operands is None:
        return NotImplemented
    a, b = sorted(operands, key=np.ndim)
    return _dot(b, a)


def _vdot(a: Any, b: Any) -> Any:
    operands = as_operands([a, b])
    return NotImplemented if operands is None else _product(*map(np.ravel, operands))


def _vecdot(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    operands = as_operands([a, b])
    if operands is None:
        return NotImplemented
    b, a = sorted(operands, key=np.ndim)
    is_by_vector = np.ndim(b) == 1 and axis == -1 and a.shape[-1:] == b.shape
    if not is_by_vector and (np.shape(a) != np.shape(b) or not np.ndim(a)):
        return NotImplemented
    return _sum_of_products(a, b, axis, None)


def _vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if not _is_reducible(x) or type(ord) not in (int, float):
        return NotImplemented
    dtype, options = _norm_dtype(x.dtype), _given(keepdims=keepdims)
    name = {0: "count_nonzero", 1: "norm1", 2: "norm2", math.inf: "norminf"}.get(ord)
    if name is not None:
        return _deliver(getattr(x, name)(axis, **options), dtype, None)
    magnitudes = abs(x.astype(np.float64))
    if ord == -math.inf:
        return _deliver(magnitudes.min(axis, **options), dtype, None)
    return _deliver((magnitudes**ord).sum(axis, **options) ** (1 / ord), dtype, None)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if not _is_reducible(x):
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
    return _deliver(extremum, _norm_dtype(x.dtype), None)


def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    """The daemon's weighted sums are float64, which cannot give every integer exactly."""
    operands = as_operands([1.0 if weights is None else weights])
    if not _is_reducible(a) or isinstance(bins, str) or operands is None:
        return NotImplemented
    weights = weights if weights is None else operands[0]
    if weights is not None and np.shape(weights) != a.shape:
        return NotImplemented
    is_whole = weights is not None and not _is_float(weights.dtype)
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
    "dot": _dot,
    "inner": _inner,
    "vdot": _vdot,
    "histogram": _histogram,
    "linalg.norm": _norm,
    "linalg.vector_norm": _vector_norm,
    "linalg.matrix_norm": lambda x, /, *, keepdims=False, ord="fro": _norm(
        x, ord, (-2, -1), keepdims
    ),
    "linalg.vecdot": lambda x1, x2, /, *, axis=-1: multiply_by_ufunc(
        np.vecdot, (x1, x2), {"axis": axis}
    ),
    "linalg.matmul": lambda x1, x2, /: np.matmul(x1, x2),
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


def multiply_by_ufunc(ufunc: np.ufunc, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """As the ufuncs that sum products along an axis. They have no loops for bfloat16."""
    operands = as_operands(inputs)
    if operands is None or not all(map(np.ndim, operands)):
        return NotImplemented
    if np.result_type(*(each.dtype for each in operands)) == bfloat16:
        inputs = tuple(each.astype(np.float32) for each in operands)
    if ufunc.__name__ == "matmul" and keywords.keys() <= {"out"}:
        return _product(*inputs, *keywords.get("out", ()))
    if ufunc.__name__ == "vecdot" and keywords.keys() <= {"axis"}:
        return _vecdot(*inputs, **keywords)
    vector = {"matvec": 1, "vecmat": 0}.get(ufunc.__name__)
    if vector is not None and not keywords and np.ndim(inputs[vector]) == 1:
        return _product(*inputs) if np.ndim(inputs[1 - vector]) > 1 else NotImplemented
    return NotImplemented
