"""Lets NumPy do, on downloaded copies, what the daemon cannot."""

from __future__ import annotations

import hashlib
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from .._errors import DownloadWarning, warn
from .._view import Viewed

_SILENT_BYTES = 1 << 20


def _arrays_in(value: object) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [array for item in value for array in _arrays_in(item)]
    return [value] if isinstance(value, Viewed) else []


def _replaced(value: Any, others: dict[int, Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_replaced(item, others) for item in value)
    return others.get(id(value), value)


def _freeze_views(result: Any, copies: list[NDArray[Any]]) -> None:
    """A write through a view of a copy would never reach the device, so it must raise."""
    if isinstance(result, (list, tuple)):
        for item in result:
            _freeze_views(item, copies)
    elif isinstance(result, np.ndarray) and any(np.may_share_memory(result, c) for c in copies):
        result.flags.writeable = False


def _digest(copy: NDArray[Any]) -> bytes:
    return hashlib.sha256(copy.ravel("K").view(np.uint8).data).digest()


def _full_name(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"numpy.{owner.__name__}.{function.__name__}"
    return f"{getattr(function, '__module__', 'numpy')}.{function.__name__}"


def call_on_copies(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Whatever NumPy writes to a copy is uploaded again."""
    arrays = {id(array): array for array in _arrays_in([*arguments, *keywords.values()])}
    size = sum(array.nbytes for array in arrays.values())
    if size > _SILENT_BYTES:
        warn(
            f"{_full_name(function)} downloads {size / 2**20:,.1f} MiB, because the daemon cannot "
            "compute it for these arguments; call to_numpy() first to do that in silence",
            DownloadWarning,
        )
    copies = {key: array.to_numpy() for key, array in arrays.items()}
    # A function may write to any argument, so those that it changed are found by their digests.
    digests = {key: _digest(copy) for key, copy in copies.items()}
    plain = getattr(function, "_implementation", function)
    result = plain(
        *_replaced(arguments, copies),
        **{name: _replaced(value, copies) for name, value in keywords.items()},
    )
    written = {id(array) for array in _arrays_in(keywords.get("out"))}
    written |= {key for key, copy in copies.items() if _digest(copy) != digests[key]}
    for key in written:
        arrays[key][...] = copies[key]
    _freeze_views(result, list(copies.values()))
    return _replaced(result, {id(copy): arrays[key] for key, copy in copies.items()})
