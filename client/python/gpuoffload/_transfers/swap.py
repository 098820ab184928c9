"""Notices when compiled code swaps two rows, as NumPy's shuffles do.

For anything but NumPy's own arrays they run `x[i], x[j] = x[j], x[i]`. Rows are views, so row i
would be overwritten before it is read, and lost. The same statement in Python loses it in NumPy
too, and is left alone. What tells the two apart is that the compiled swap reads and writes within
one instruction of its Python caller.
"""

from __future__ import annotations

import sys
import threading
import weakref
from typing import NamedTuple, TypeVar

from .._view import Viewed

RowType = TypeVar("RowType", bound=Viewed)

_TIME_ARRAYS = "gpuoffload._times.array"  # Their methods call those of their counts.


class _Row(NamedTuple):
    array: weakref.ref[Viewed]
    parent: int
    number: int
    instruction: object


class _LatestRows(threading.local):
    rows: tuple[_Row, ...] = ()


_latest = _LatestRows()


def _calling_instruction() -> object:
    """Where Python called the method that called this module."""
    frame = sys._getframe(2).f_back
    while frame and frame.f_globals.get("__name__") == _TIME_ARRAYS:
        frame = frame.f_back
    return frame and (frame.f_code, frame.f_lasti)


def note_row(parent: Viewed, number: int, row: Viewed) -> None:
    noted = _Row(weakref.ref(row), id(parent), number, _calling_instruction())
    _latest.rows = *_latest.rows[-1:], noted


def row_being_swapped(parent: RowType, number: int, value: object) -> RowType | None:
    """If `parent[number] = value` begins such a swap, the view that is to be assigned next."""
    rows, place = _latest.rows, (id(parent), _calling_instruction())
    if len(rows) < 2 or any((row.parent, row.instruction) != place for row in rows):
        return None
    row = rows[1].array()
    is_swap = rows[0].array() is value and rows[1].number == number
    return row if is_swap and isinstance(row, type(parent)) else None
