"""NumPy's indexing by an array, and its functions that select.

NotImplemented leaves a call to NumPy.
"""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple

import numpy as np

from .. import _c
from .._c import View
from .._computations.selection import as_selector, check_mask_shape, compressed, positions, taken
from .._dtypes import as_element
from .._view import Viewed, as_axes
from .ufuncs import as_operands


def _is_array(item: object) -> bool:
    return isinstance(item, (Viewed, list, tuple, range)) or (
        isinstance(item, np.ndarray) and item.ndim > 0
    )


def has_array(key: object) -> bool:
    return any(map(_is_array, key)) if isinstance(key, tuple) else _is_array(key)


class _Key(NamedTuple):
    """An index with one array in it. `plain` keeps whole the axes that the array selects along."""

    plain: tuple[Any, ...]
    selector: Any
    axis: int  # the first of those, once `plain` has been applied
    stays: bool  # whether the result has its new axes there, and not in front


def _covered(selector: Any) -> int:
    return int(selector.ndim) if selector.dtype.kind == "b" else 1


def _parse(key: object, rank: int) -> _Key:
    items = key if isinstance(key, tuple) else (key,)
    at, *others = (i for i, item in enumerate(items) if _is_array(item))
    if others:
        raise IndexError(
            f"an index can hold one array, not {1 + len(others)}; index one axis at a time, or "
            "call to_numpy() first"
        )
    selector = as_selector(items[at])
    before, after = items[:at], items[at + 1 :]
    plain = (*before, *[slice(None)] * _covered(selector), *after)
    used = sum(item is not None and item is not ... for item in plain)
    axis = sum(
        rank - used if item is ... else item is None or isinstance(item, slice) for item in before
    )
    # Beside an array, an integer counts as one too. NumPy puts arrays that stand apart in front.
    arrays = [
        i
        for i, item in enumerate(items)
        if item is not None and item is not ... and not isinstance(item, slice)
    ]
    return _Key(plain, selector, axis, arrays[-1] - arrays[0] < len(arrays))


def _gather(array: Any, selector: Any, axis: int, is_mask: bool, stays: bool = True) -> Any:
    """Selects along the axes from `axis` on."""
    end = axis + (selector.ndim if is_mask else 1)
    with array._begin(selector) as work:
        source = array._read_view(work)
        source = source.transpose([*range(axis, end), *range(axis), *range(end, source.rank)])
        view = (compressed if is_mask else taken)(work, source, selector)
    new = 1 if is_mask else selector.ndim
    if stays:
        view = view.transpose([*range(new, new + axis), *range(new), *range(new + axis, view.rank)])
    return _wrap(array, view)


def _wrap(array: Any, view: View) -> Any:
    return type(array)(array._connection, view, view.buffer.device)


def get_item(array: Any, key: object) -> Any:
    plain, selector, axis, stays = _parse(key, array.ndim)
    part = array._like(array._view.select(plain))
    result = _gather(part, selector, axis, selector.dtype.kind == "b", stays)
    return result if result.ndim or any(item is ... for item in plain) else result[()]


def set_item(array: Any, key: object, value: Any) -> None:
    plain, mask, axis, _ = _parse(key, array.ndim)
    if mask.dtype.kind != "b" or np.ndim(value):
        raise IndexError(
            "an assignment can take an array as its index only as x[mask] = scalar; for others, "
            "use np.copyto(x, values, where=mask), or call to_numpy() first"
        )
    part = array._like(array._written_view().select(plain))
    check_mask_shape(mask.shape, part.shape[axis:])
    mask = mask[(..., *[None] * (part.ndim - axis - mask.ndim))]
    element = value if isinstance(value, Viewed) else as_element(value, part.dtype)
    part._store("{0}", (element,), mask, "unsafe")


def _positions(a: Any, is_flat: bool) -> Any:
    with a._begin() as work:
        return _wrap(a, positions(work, a._read_view(work), is_flat))


def nonzero(a: Any) -> tuple[Any, ...]:
    if not a.ndim:
        raise ValueError("an array of rank 0 has no positions; reshape it to a vector first")
    if a.ndim <= _c.MAX_RANK:
        return tuple(_positions(a, is_flat=False).T)
    flat = _positions(a, is_flat=True)
    return tuple(flat // math.prod(a.shape[i + 1 :]) % a.shape[i] for i in range(a.ndim))


def _argwhere(a: Any) -> Any:
    return _positions(a, is_flat=False) if a.ndim <= _c.MAX_RANK else np.stack(nonzero(a), 1)


def _along(a: Any, axis: Any) -> tuple[Any, int]:
    if axis is None or not a.ndim:
        a, axis = a.reshape(-1), axis or 0
    (counted,) = as_axes((axis,), a.ndim)
    return a, counted


def take(a: Any, indices: Any, axis: Any = None) -> Any:
    (a, axis), indices = _along(a, axis), as_selector(indices)
    result = _gather(a, indices.astype("u1") if indices.dtype.kind == "b" else indices, axis, False)
    return result if result.ndim else result[()]


def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    (a, axis), condition = _along(a, axis), as_selector(condition)
    if condition.ndim != 1:
        raise ValueError(f"the condition must be a vector, not of shape {condition.shape}")
    if len(condition) > a.shape[axis]:  # It is no mistake unless it is true beyond the end.
        return take(a, np.flatnonzero(condition), axis)
    return _gather(a[(*[slice(None)] * axis, slice(len(condition)))], condition, axis, True)


def _can_select(a: Any, selector: Any, out: Any = None) -> bool:
    """An ordinary array is not worth uploading only to be selected from."""
    return isinstance(a, Viewed) and out is None and as_operands([selector]) is not None


def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    if mode != "raise" or not _can_select(a, indices, out):
        return NotImplemented
    return take(a, indices, axis) if as_selector(indices).dtype.kind in "biu" else NotImplemented


def _compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    return compress(condition, a, axis) if _can_select(a, condition, out) else NotImplemented


def _extract(condition: Any, arr: Any) -> Any:
    if not _can_select(arr, condition):
        return NotImplemented
    mask = as_selector(condition)
    return _gather(arr, mask, 0, True) if mask.shape == arr.shape else compress(mask.ravel(), arr)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "nonzero": lambda a: nonzero(a) if a.ndim else NotImplemented,
    "flatnonzero": lambda a: _positions(a, is_flat=True),
    "argwhere": _argwhere,
    "take": _take,
    "compress": _compress,
    "extract": _extract,
}
