"""NumPy's functions that give views, or that read no elements at all.

NotImplemented leaves a call to NumPy.
"""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any, Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from .._c import View
from .._view import Viewed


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


def _share(name: str, a: Any, b: Any, /, *others: Any, **keywords: Any) -> Any:
    """NumPy compares the addresses of two stand-ins, and never reads them."""
    buffers = [each._view.buffer for each in (a, b) if isinstance(each, Viewed)]
    is_one_buffer = len(buffers) == 2 and buffers[0] is buffers[1]
    if not is_one_buffer and not all(buffer.address for buffer in buffers):
        return False
    return getattr(np, name)(_at_its_address(a), _at_its_address(b), *others, **keywords)


def _at_its_address(value: Any) -> Any:
    """A device's memory has no address here, so it gets one that is only good for comparing."""
    if not isinstance(value, Viewed):
        return value
    view = value._view
    interface = {
        "version": 3,
        "typestr": f"|V{view.dtype.itemsize}",
        "shape": view.shape,
        "strides": view.strides,
        "data": ((view.buffer.address or 1) + view.offset, True),
    }
    return SimpleNamespace(__array_interface__=interface)


def _rearrange(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """NumPy makes its views of a stand-in, and the Array's views then take the same layouts."""
    if not arguments or not isinstance(arguments[0], Viewed):
        return NotImplemented
    array, *others = arguments
    if any(isinstance(other, Viewed) for other in (*others, *keywords.values())):
        return NotImplemented
    view = array._view
    if view.rank == _RANKS_THAT_GIVE_NO_VIEW.get(function.__name__):
        return NotImplemented
    if function is sliding_window_view and view.buffer.inputs:
        view = array._stored_view()  # An expression cannot follow every overlap of its axes.
    # The stand-in's elements have no bytes, so its strides lead nowhere that could be read.
    before = as_strided(np.empty(1, np.dtype([])), view.shape, view.strides)

    def like(after: Any) -> Any:
        offset = after.__array_interface__["data"][0] - before.__array_interface__["data"][0]
        result = array._like(
            View(view.buffer, view.offset + offset, view.dtype, after.shape, after.strides)
        )
        result._is_writable &= after.flags.writeable
        return result

    after = function(before, *others, **keywords)
    return like(after) if isinstance(after, np.ndarray) else type(after)(map(like, after))


def _broadcast_arrays(*arrays: Any, subok: bool = False) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(
        a if np.shape(a) == shape and np.ndim(a) else np.broadcast_to(a, shape) for a in arrays
    )


def _reshape(a: Any, /, shape: Any = None, order: str = "C", **others: Any) -> Any:
    shape = others.pop("newshape", shape)
    if order == "A":
        order = "F" if a._view.is_fortran else "C"
    if order not in ("C", "F"):
        return NotImplemented
    if others.get("copy"):
        a = a.copy(order)
    elif others.get("copy") is not None:
        reshaped = _reshape(a, shape, order)
        if a.size and reshaped._view.buffer is not a._view.buffer:
            raise ValueError(f"an array of shape {a.shape} cannot become {shape} without a copy")
        return reshaped
    return a.reshape(shape) if order == "C" else a.T.reshape(np.atleast_1d(shape)[::-1]).T


def _writable_diagonal(matrix: Any) -> Any:
    return as_strided(matrix, (min(matrix.shape),), (sum(matrix.strides),))


def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> Any:
    if np.ndim(a) != 2 or wrap or type(val) not in (int, float, bool):
        return NotImplemented
    _rearrange(_writable_diagonal, a)[...] = val
    return None


def _trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, *rest: Any, **named: Any
) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, *rest, **named)


_DESCRIBING = "shape ndim size result_type can_cast iscomplexobj isrealobj common_type"
_MAKING = "empty_like zeros_like ones_like full_like"
_REARRANGING = (
    "transpose swapaxes moveaxis rollaxis squeeze expand_dims flip fliplr flipud rot90 diagonal "
    "broadcast_to matrix_transpose diag split array_split hsplit vsplit dsplit unstack"
)
_RANKS_THAT_GIVE_NO_VIEW = {"flip": 0, "unstack": 1, "diag": 1}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_describe, name, _hollow) for name in _DESCRIBING.split()},
    **{name: functools.partial(_describe, name, _blank) for name in _MAKING.split()},
    **{n: functools.partial(_rearrange, getattr(np, n, None)) for n in _REARRANGING.split()},
    **{name: functools.partial(_share, name) for name in ("shares_memory", "may_share_memory")},
    **{
        f"atleast_{rank}d": lambda *arrays, rank=rank: _at_least(rank, arrays) for rank in (1, 2, 3)
    },
    "real": lambda val: val,
    "reshape": _reshape,
    "ravel": lambda a, order="C": a.ravel(order),
    "copy": lambda a, order="K", subok=False: a.copy(order),
    "broadcast_arrays": _broadcast_arrays,
    "lib.stride_tricks.sliding_window_view": functools.partial(_rearrange, sliding_window_view),
    "fill_diagonal": _fill_diagonal,
    "trace": _trace,
    "linalg.trace": lambda x, /, *, offset=0, dtype=None: _trace(x, offset, -2, -1, dtype),
    "linalg.diagonal": lambda x, /, *, offset=0: np.diagonal(x, offset, -2, -1),
    "linalg.matrix_transpose": lambda x, /: np.swapaxes(x, -1, -2),
}


def _at_least(rank: int, arrays: tuple[Any, ...]) -> Any:
    function = getattr(np, f"atleast_{rank}d")
    return _rearrange(function, *arrays) if len(arrays) == 1 else tuple(map(function, arrays))
