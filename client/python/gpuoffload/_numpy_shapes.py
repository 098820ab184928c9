"""NumPy's functions that only rearrange elements, or that read none at all.

NotImplemented leaves a call to NumPy.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ._c import View
from ._dtypes import CODES
from ._ufuncs import as_operands
from ._view import Viewed


def _blank(value: Any) -> Any:
    """A NumPy array with an Array's type, shape and order. Its pages are never touched."""
    if not isinstance(value, Viewed):
        return value
    view = value._view
    return np.empty(view.shape, view.dtype, "F" if view.is_fortran else "C")


def _hollow(value: Any) -> Any:
    """A NumPy array with an Array's type and shape, and one element of memory."""
    if not isinstance(value, Viewed):
        return value
    return np.broadcast_to(np.zeros((), value._view.dtype), value._view.shape)


def _describe(name: str, stand_in: Callable[[Any], Any], *arguments: Any, **keywords: Any) -> Any:
    """For a function that reads no element of its first argument, or of any of them."""
    count = 1 if name == "full_like" else len(arguments)
    keywords = {key: stand_in(v) if key != "fill_value" else v for key, v in keywords.items()}
    return getattr(np, name)(*map(stand_in, arguments[:count]), *arguments[count:], **keywords)


def _rearrange(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """NumPy makes its view of a stand-in, and the Array's view then takes the same layout."""
    if not arguments or not isinstance(arguments[0], Viewed):
        return NotImplemented
    array, *others = arguments
    if any(isinstance(other, Viewed) for other in (*others, *keywords.values())):
        return NotImplemented
    view = array._view
    if not view.shape and function is np.flip:  # NumPy gives a scalar.
        return NotImplemented
    # The stand-in's elements have no bytes, so its strides lead nowhere that could be read.
    before = as_strided(np.empty(1, np.dtype([])), view.shape, view.strides)
    after = function(before, *others, **keywords)
    offset = after.__array_interface__["data"][0] - before.__array_interface__["data"][0]
    result = array._like(
        View(view.buffer, view.offset + offset, view.dtype, after.shape, after.strides)
    )
    result._is_writable &= after.flags.writeable
    return result


def _reshape(a: Any, /, shape: Any = None, order: str = "C", **others: Any) -> Any:
    shape = others.pop("newshape", shape)
    if others.get("copy") is not None or order not in ("C", "F"):
        return NotImplemented
    return a.reshape(shape) if order == "C" else a.T.reshape(np.atleast_1d(shape)[::-1]).T


def _concatenate(arrays: Any, /, axis: Any = 0, out: Any = None, **others: Any) -> Any:
    operands = as_operands(arrays) if type(arrays) in (list, tuple) else None
    if not operands or others or out is not None or not all(map(np.ndim, operands)):
        return NotImplemented
    if axis is None:
        operands, axis = tuple(map(np.ravel, operands)), 0
    lead: Any = next(each for each in operands if isinstance(each, Viewed))
    dtype = np.result_type(*(each.dtype for each in operands))
    if dtype not in CODES or not -lead.ndim <= axis < lead.ndim:
        return NotImplemented
    axis %= lead.ndim
    before, after = lead.shape[:axis], lead.shape[axis + 1 :]
    if any(
        each.shape != (*before, *each.shape[axis : axis + 1], *after) or each.ndim != lead.ndim
        for each in operands
    ):
        raise ValueError(
            f"cannot join shapes {[each.shape for each in operands]} along axis {axis}"
        )
    shape, start = (*before, sum(each.shape[axis] for each in operands), *after), 0
    joined = lead._connection.device_zeros(shape, dtype, device=lead.device)
    for each in operands:
        joined[(*(slice(None),) * axis, slice(start, start + each.shape[axis]))] = each
        start += each.shape[axis]
    return joined


def _stack(arrays: Any, axis: int = 0, out: Any = None, **others: Any) -> Any:
    operands = as_operands(arrays) if type(arrays) in (list, tuple) else None
    if not operands or len(set(map(np.shape, operands))) > 1:
        return NotImplemented
    return _concatenate([np.expand_dims(each, axis) for each in operands], axis, out, **others)


def _trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, *rest: Any, **named: Any
) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, *rest, **named)


_DESCRIBING = "shape ndim size result_type can_cast iscomplexobj isrealobj common_type"
_MAKING = "empty_like zeros_like ones_like full_like"
_REARRANGING = (
    "transpose swapaxes moveaxis rollaxis squeeze expand_dims flip fliplr flipud rot90 diagonal "
    "broadcast_to"
)

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_describe, name, _hollow) for name in _DESCRIBING.split()},
    **{name: functools.partial(_describe, name, _blank) for name in _MAKING.split()},
    **{n: functools.partial(_rearrange, getattr(np, n)) for n in _REARRANGING.split()},
    **{
        f"atleast_{rank}d": lambda *arrays, rank=rank: _at_least(rank, arrays) for rank in (1, 2, 3)
    },
    "real": lambda val: val,
    "reshape": _reshape,
    "ravel": lambda a, order="C": a.ravel(order),
    "copy": lambda a, order="K", subok=False: a.copy(order),
    "concatenate": _concatenate,
    "stack": _stack,
    "trace": _trace,
}


def _at_least(rank: int, arrays: tuple[Any, ...]) -> Any:
    function = getattr(np, f"atleast_{rank}d")
    return _rearrange(function, *arrays) if len(arrays) == 1 else tuple(map(function, arrays))
