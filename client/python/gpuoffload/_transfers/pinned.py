"""NumPy arrays over pinned buffers, and the way back from any view of one to its buffer."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._c import Buffer, Link, View
from .._dtypes import CODES
from .._view import Viewed


class _PinnedMemory:
    """The `base` of a pinned array, which so keeps its buffer mapped."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (buffer.size,),
            "data": (buffer.address, False),
        }


def pinned_array(view: View) -> NDArray[Any]:
    memory: Any = np.asarray(_PinnedMemory(view.buffer))
    return np.ndarray(view.shape, view.dtype, memory, view.offset, view.strides)


def resident_view(link: Link, value: object) -> View | None:
    """The view that the daemon can use in place, if `value` is an Array or is pinned by `link`."""
    if isinstance(value, Viewed):
        return value._view
    if not isinstance(value, np.ndarray) or value.base is None:
        return None
    if value.dtype not in CODES or hasattr(value, "mask"):
        return None
    owner: object = value
    while owner is not None and not isinstance(owner, _PinnedMemory):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    if owner is None or owner.buffer.link is not link:
        return None
    offset = value.__array_interface__["data"][0] - owner.buffer.address
    if any(step % value.itemsize for step in (offset, *value.strides)):
        return None
    return View(owner.buffer, offset, value.dtype, value.shape, value.strides)
