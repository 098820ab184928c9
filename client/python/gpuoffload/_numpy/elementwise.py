"""NumPy's elementwise functions that are not ufuncs. NotImplemented leaves a call to NumPy."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable

import numpy as np

from .._dtypes import CODES, as_copied
from .._view import Viewed
from .ufuncs import as_operands, store


def _compute(template: str, *values: Any, out: Any = None) -> Any:
    operands = as_operands(values)
    array: Any = next((x for x in (*values, out) if isinstance(x, Viewed)), None)
    if operands is None or array is None:
        return NotImplemented
    if out is None:
        return array._compute(template, operands)
    return store(array, out, template, operands, True, "same_kind")


def _where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    return (
        _compute("where({0}, {1}, {2})", condition, *choices)
        if len(choices) == 2
        else NotImplemented
    )


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if type(condlist) not in (list, tuple) or type(choicelist) not in (list, tuple):
        return NotImplemented
    conditions, choices = as_operands(condlist), as_operands([*choicelist, default])
    if not conditions or not choices or len(conditions) != len(choicelist):
        return NotImplemented
    dtype = np.result_type(*(getattr(each, "dtype", each) for each in choices))
    if dtype not in CODES or any(np.result_type(each).kind != "b" for each in conditions):
        return NotImplemented
    *values, result = ((x if np.ndim(x) else np.asarray(x)).astype(dtype) for x in choices)
    for condition, value in zip(conditions[::-1], values[::-1]):
        result = np.where(condition, value, result)
    return result


def _polyval(p: Any, x: Any) -> Any:
    if as_operands([p, x]) is None or np.ndim(p) != 1 or not len(p) or not hasattr(x, "dtype"):
        return NotImplemented
    result = np.zeros((), x.dtype)
    for coefficient in np.asarray(p):
        result = np.multiply(result, x) + coefficient
    return result


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **others: Any) -> Any:
    if others.keys() & {"min", "max"} and (a_min is not None or a_max is not None):
        return NotImplemented
    low, high = others.pop("min", a_min), others.pop("max", a_max)
    if others or (low is None and high is None):
        return NotImplemented
    if low is not None and high is not None:
        return _compute("clip({0}, {1}, {2})", a, low, high, out=out)
    bound = high if low is None else low
    if type(bound) is int and isinstance(a, Viewed) and (dtype := a._view.dtype).kind in "iu":
        limits = np.iinfo(dtype)  # NumPy ignores a bound that can never apply.
        bound = min(bound, limits.max) if low is None else max(bound, limits.min)
    return _compute("minimum({0}, {1})" if low is None else "maximum({0}, {1})", a, bound, out=out)


def _round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    return _compute(f"round({{0}}, {operator.index(decimals)})", a, out=out)


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not isinstance(x, Viewed) or any(np.ndim(value) for value in (nan, posinf, neginf)):
        return NotImplemented
    dtype = x._view.dtype
    if dtype.kind != "f":
        return _compute("{0}", x) if copy else x
    limits = np.finfo(dtype)
    values = nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    template = "where(isnan({0}), {1}, where({0} == inf, {2}, where({0} == -inf, {3}, {0})))"
    return _compute(template, x, *map(dtype.type, values), out=None if copy else x)


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    operands = as_operands([a, b])
    if operands is None:
        return NotImplemented
    y = "({1} * 1.0)"  # An integer becomes a float, so that its magnitude cannot wrap.
    template = f"((abs({{0}} - {y}) <= {{3}} + {{2}} * abs({y})) & isfinite({y})) | ({{0}} == {y})"
    template += " | (isnan({0}) & isnan({1}))" if equal_nan else ""
    return _compute(template, *operands, rtol, atol)


def _all_of(flags: Any) -> Any:
    return flags if flags is NotImplemented else bool(flags.all())


def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    operands = as_operands([a1, a2])
    if operands is None or not np.ndim(a1):
        return NotImplemented
    template = "({0} == {1})" + (" | (isnan({0}) & isnan({1}))" if equal_nan else "")
    return np.shape(a1) == np.shape(a2) and _all_of(_compute(template, *operands))


def _array_equiv(a1: Any, a2: Any) -> Any:
    try:
        np.broadcast_shapes(np.shape(a1), np.shape(a2))
    except ValueError:
        return False
    arrays = [np.asarray(each) if np.isscalar(each) else each for each in (a1, a2)]
    return _all_of(_compute("{0} == {1}", *arrays))


def _diff(a: Any, n: int = 1, axis: int = -1, *ends: Any, **named_ends: Any) -> Any:
    if ends or named_ends or n < 0 or not -a.ndim <= axis < a.ndim:
        return NotImplemented
    before = (slice(None),) * (axis % a.ndim)
    for _ in range(n):
        later, earlier = a[(*before, slice(1, None))], a[(*before, slice(None, -1))]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> Any:
    operands = as_operands([src])
    if operands is None or not isinstance(dst, Viewed):
        return NotImplemented
    if type(src) in (int, float):
        operands = (as_copied(src, dst._view.dtype, casting),)
    elif (extra := np.ndim(operands[0]) - dst._view.rank) > 0:  # Leading ones may be dropped.
        operands = (np.squeeze(operands[0], tuple(range(extra))),)
    return (
        NotImplemented
        if store(dst, dst, "{0}", operands, where, casting) is NotImplemented
        else None
    )


def _putmask(a: Any, /, mask: Any, values: Any) -> Any:
    """NumPy repeats several values in C order, which is not broadcasting."""
    operands = as_operands([mask])
    if not isinstance(a, Viewed) or type(values) not in (int, float, bool) or operands is None:
        return NotImplemented
    if np.shape(operands[0]) != a._view.shape:
        return NotImplemented
    return _copyto(a, np.array(values, a._view.dtype), where=operands[0] != 0)


def _triangle(keeps: np.ufunc, /, m: Any, k: int = 0) -> Any:
    if m.ndim < 2:
        return NotImplemented
    rows, columns = (m._connection.to_device(np.arange(n), device=m.device) for n in m.shape[-2:])
    return _where(keeps(columns - k, rows[:, None]), m, m.dtype.type(0))


def outer_by_ufunc(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """As ufunc.outer(), which makes arrays of Python's numbers."""
    operands = as_operands([a, b])
    if operands is None or not all(map(np.ndim, operands)):
        return NotImplemented
    a, b = operands
    return ufunc(a[(..., *[None] * b.ndim)], b)


def _outer(a: Any, b: Any, out: Any = None) -> Any:
    operands = as_operands([a, b])
    if operands is None:
        return NotImplemented
    a, b = map(np.ravel, operands)
    return np.multiply(a[:, None], b, out=out)


def _astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    return x.astype(dtype, copy=copy) if np.dtype(dtype) in CODES else NotImplemented


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "select": _select,
    "polyval": _polyval,
    "clip": _clip,
    "round": _round,
    "around": _round,
    "fix": lambda x, out=None: np.trunc(x, out=out),
    "nan_to_num": _nan_to_num,
    "isposinf": lambda x, out=None: _compute("{0} == inf", x, out=out),
    "isneginf": lambda x, out=None: _compute("{0} == -inf", x, out=out),
    "isclose": _isclose,
    "allclose": lambda *arguments, **keywords: _all_of(_isclose(*arguments, **keywords)),
    "array_equal": _array_equal,
    "array_equiv": _array_equiv,
    "diff": _diff,
    "copyto": _copyto,
    "putmask": _putmask,
    "tril": functools.partial(_triangle, np.less_equal),
    "triu": functools.partial(_triangle, np.greater_equal),
    "outer": _outer,
    "astype": _astype,
}
