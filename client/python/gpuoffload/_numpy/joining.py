"""NumPy's functions that build an array from copies. NotImplemented leaves a call to NumPy."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from .._dtypes import CODES
from .._view import Viewed, as_axes, as_integers
from .ufuncs import as_operands


def _pieces(arrays: Any) -> tuple[Any, ...] | None:
    """An Array stands for its rows."""
    if isinstance(arrays, Viewed) and arrays._view.rank > 1:
        return tuple(arrays)  # type: ignore[arg-type]
    return as_operands(arrays) if type(arrays) in (list, tuple) else None


def _concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    operands = _pieces(arrays)
    if not operands or out is not None or not all(map(np.ndim, operands)):
        return NotImplemented
    if axis is None:
        operands, axis = tuple(map(np.ravel, operands)), 0
    lead: Any = next(each for each in operands if isinstance(each, Viewed))
    given = [each.dtype for each in operands]
    dtype = np.result_type(*given) if dtype is None else np.dtype(dtype)
    if not all(np.can_cast(each, dtype, casting) for each in given):
        return NotImplemented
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
    operands = _pieces(arrays)
    if not operands or len(set(map(np.shape, operands))) > 1:
        return NotImplemented
    return _concatenate([np.expand_dims(each, axis) for each in operands], axis, out, **others)


def _stack_as(shaped: Callable[[Any], Any], axis: int, /, tup: Any, **others: Any) -> Any:
    """hstack() joins vectors along their only axis."""
    operands = [shaped(each) for each in _pieces(tup) or ()]
    if not operands:
        return NotImplemented
    return _concatenate(operands, min(axis, operands[0].ndim - 1), **others)


def _as_columns(a: Any) -> Any:
    return a if np.ndim(a) > 1 else np.reshape(a, (np.size(a), 1))


def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    operands = as_operands([arr, values])
    if operands is None:
        return NotImplemented
    if axis is None:
        return _concatenate([np.ravel(each) for each in operands])
    return _concatenate(operands, axis)


def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    if as_operands([ary]) is None or not np.ndim(ary):
        return NotImplemented
    flat = np.ravel(ary)
    steps = flat[1:] - flat[:-1]
    pieces = [np.ravel(each) for each in (to_begin, steps, to_end) if each is not None]
    return steps if len(pieces) == 1 else np.concatenate(pieces, dtype=flat.dtype)


def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if not isinstance(a, Viewed) or not a._view.size or not a._view.rank:
        return NotImplemented
    rolled: Any = a
    rolled = rolled.reshape(-1) if axis is None else rolled
    steps = np.broadcast(np.asarray(shift), 0 if axis is None else np.asarray(axis))
    if steps.ndim > 1 or not steps.size:
        return NotImplemented
    for places, given in steps:
        (along,) = as_axes((given,), rolled.ndim)
        head, tail = np.split(rolled, [-int(places) % rolled.shape[along]], along)
        rolled = _concatenate([tail, head], along)
    return rolled.reshape(a._view.shape)


def _tile(A: Any, reps: Any) -> Any:
    if not isinstance(A, Viewed):
        return NotImplemented
    source: Any = A
    counts, lengths = as_integers(reps), source.shape
    rank = max(len(counts), len(lengths))
    pairs = list(zip(((1,) * rank + counts)[-rank:], ((1,) * rank + lengths)[-rank:]))
    source = source.reshape([n for _, length in pairs for n in (1, length)])
    tiles = source.broadcast_to([n for pair in pairs for n in pair]).copy()
    return tiles.reshape([count * length for count, length in pairs])


def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    if not isinstance(repeats, (int, np.integer)) or not a.ndim:
        return NotImplemented
    a = a.reshape(-1) if axis is None else a
    (along,) = as_axes((axis or 0,), a.ndim)
    before, length, after = a.shape[:along], a.shape[along], a.shape[along + 1 :]
    source: Any = np.expand_dims(a, along + 1)
    copies = source.broadcast_to((*before, length, repeats, *after)).copy()
    return copies.reshape((*before, length * int(repeats), *after))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "concatenate": _concatenate,
    "stack": _stack,
    "vstack": functools.partial(_stack_as, np.atleast_2d, 0),
    "hstack": functools.partial(_stack_as, np.atleast_1d, 1),
    "dstack": functools.partial(_stack_as, np.atleast_3d, 2),
    "column_stack": functools.partial(_stack_as, _as_columns, 1),
    "append": _append,
    "ediff1d": _ediff1d,
    "roll": _roll,
    "tile": _tile,
    "repeat": _repeat,
}
