"""NumPy's elementwise functions as templates in the library's language, with their keywords."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._dtypes import CODES, name_of
from .._expressions.elementwise import is_operand
from .._view import Viewed

_OPERATORS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.remainder,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}

_SAME_NAMES: tuple[np.ufunc, ...] = (
    *(np.sign, np.square, np.power, np.sqrt, np.minimum, np.maximum),
    *(np.floor, np.ceil, np.trunc, np.rint, np.isnan, np.isinf, np.isfinite),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.exp, np.log, np.sin, np.cos, np.sinh, np.cosh, np.tanh),
)

TEMPLATES: dict[np.ufunc, str] = {
    **{ufunc: f"{{0}} {symbol} {{1}}" for symbol, ufunc in _OPERATORS.items()},
    **{f: f.__name__ + ("({0})" if f.nin == 1 else "({0}, {1})") for f in _SAME_NAMES},
    np.negative: "-{0}",
    np.positive: "+{0}",
    np.invert: "~{0}",
    np.absolute: "abs({0})",
}

# These are right only once the operands have the types that NumPy computes in.
_TEMPLATES_AFTER_CASTS: dict[np.ufunc, str] = {
    np.fabs: "abs({0})",
    np.conjugate: "{0}",
    np.float_power: "power({0}, {1})",
    np.fmin: "where(isnan({0}), {1}, where(isnan({1}), {0}, minimum({0}, {1})))",
    np.fmax: "where(isnan({0}), {1}, where(isnan({1}), {0}, maximum({0}, {1})))",
    np.reciprocal: "1 / {0}",
    np.heaviside: "where({0} == 0, {1}, maximum(sign({0}), 0))",
}

_ANGLE_CONVERSIONS = (np.deg2rad, np.radians, np.rad2deg, np.degrees)


def as_operands(values: Any) -> tuple[Any, ...] | None:
    """Makes arrays of lists, as NumPy would. Gives None if an expression cannot take some value."""
    operands = tuple(np.asarray(v) if type(v) in (list, tuple, range) else v for v in values)
    return operands if all(map(is_operand, operands)) else None


def as_data(values: Any) -> tuple[Any, ...] | None:
    """The same for arguments that NumPy makes arrays of whatever their class, such as weights."""
    return as_operands(v if is_operand(v) else np.asanyarray(v) for v in values)


def _with_casts(
    ufunc: np.ufunc, template: str, operands: tuple[Any, ...], dtype: Any, casting: Any
) -> str | None:
    """Casts each operand to the type of the loop that NumPy would choose."""
    given = [np.dtype(bool) if type(x) is bool else getattr(x, "dtype", type(x)) for x in operands]
    if casting == "equiv":  # With a Python number, NumPy 2.4's resolve_dtypes() crashes.
        return None
    signature = (None,) * ufunc.nin + (None if dtype is None else np.dtype(dtype),)
    loop = ufunc.resolve_dtypes((*given, None), signature=signature, casting=casting)
    if any(each not in CODES for each in loop) or (ufunc is np.reciprocal and loop[0].kind != "f"):
        return None
    for operand, each in zip(operands, loop):
        if type(operand) is int and each.kind in "iu":
            if loop[-1].kind == "b":  # A comparison is exact, even if it does not fit.
                return template
            each.type(operand)  # This raises if it does not fit, where a cast would wrap.
    return template.format(*(f"{name_of(loop[i])}({{{i}}})" for i in range(ufunc.nin)))


def _convert_angles(ufunc: np.ufunc, x: Any) -> Any:
    """NumPy multiplies by a constant, in float32 at the least."""
    dtype = ufunc.resolve_dtypes((x.dtype, None))[1]
    wide = np.promote_types(dtype, np.float32)
    return (x.astype(wide) * ufunc(wide.type(1))).astype(dtype)


def call_ufunc(
    array: Any,
    ufunc: np.ufunc,
    inputs: tuple[Any, ...],
    *,
    out: tuple[Any, ...] | None = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    order: str = "K",
    subok: bool = True,
    **unknown: object,
) -> Any:
    """`array` is an Array among the arguments. Gives NotImplemented if the daemon cannot do it."""
    template = TEMPLATES.get(ufunc) or _TEMPLATES_AFTER_CASTS.get(ufunc)
    operands = as_operands(inputs)
    if operands and casting == "same_kind" and not (out or unknown or dtype or where is not True):
        if ufunc is np.divmod:
            return np.floor_divide(*operands), np.remainder(*operands)
        if ufunc in _ANGLE_CONVERSIONS:
            return _convert_angles(ufunc, *operands)
    if template is None or operands is None or unknown or order not in ("K", "C"):
        return NotImplemented
    if dtype is not None or casting != "same_kind" or ufunc not in TEMPLATES:
        template = _with_casts(ufunc, template, operands, dtype, casting)
    (destination,) = out or (None,)
    if template is None or not (destination is None or is_operand(destination)):
        return NotImplemented
    if destination is None:
        return array._compute(template, operands)
    return store(array, destination, template, operands, where, casting)


def store(
    array: Any, destination: Any, template: str, operands: Any, where: Any, casting: Any
) -> Any:
    """Writes the template's values to an Array or a NumPy array, where a mask is true."""
    if not isinstance(destination, Viewed):
        values = np.asarray(array._compute(template, operands))
        np.copyto(destination, values, casting=casting, where=np.asarray(where))
        return destination
    mask = None if where is True else as_operands([where])
    if where is not True and (mask is None or np.result_type(mask[0]).kind != "b"):
        return NotImplemented
    destination._store(template, operands, mask and mask[0], casting)  # type: ignore[attr-defined]
    return destination
