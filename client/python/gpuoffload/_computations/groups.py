"""Submits reductions by key."""

from __future__ import annotations

import operator
from typing import Any

from numpy.typing import ArrayLike

from .. import _c
from .._c import Work
from .._errors import ArgumentError
from .._results import OPS
from .._transfers.transfer import read_in_turn
from .._view import View
from .rows import Rows


class Groups:
    """The operands of one reduction by key. The keys and the mask broadcast to the values."""

    def __init__(
        self,
        work: Work,
        values: ArrayLike,
        keys: ArrayLike | None,
        count: Any,
        where: ArrayLike | None,
    ) -> None:
        if keys is None:
            raise ArgumentError("groups= needs by=, the keys")
        if count is None:
            raise ArgumentError("by= needs groups=, the number of groups, on a stream or in a plan")
        self.count = operator.index(read_in_turn(work, count))
        if not 1 <= self.count <= _c.MAX_GROUPS:
            raise ArgumentError(f"groups must be from 1 to {_c.MAX_GROUPS}, not {self.count}")
        self._work = work
        self.rows = Rows(work, values, keys, where, None, None, second_role="by")

    def send(
        self, ops: int, skip_nan: bool, ddof: float, outputs: tuple[tuple[int, View], ...] | View
    ) -> None:
        """`outputs` has a place for each operation's results, or is the place for totals."""
        rows, flags = self.rows, _c.SKIP_NAN if skip_nan else 0
        pairs, totals = ((), outputs) if isinstance(outputs, View) else (outputs, None)

        def submit() -> None:
            values = rows.source if skip_nan or ops != OPS["count"] else None
            settings = self.count, ops, flags, ddof
            self._work.group(values, rows.second, *settings, rows.mask, pairs, totals)

        rows.send(submit)


def count_groups(keys: Any, shape: tuple[int, ...], where: ArrayLike | None) -> int:
    """One more than the greatest selected key of an Array."""
    if keys.dtype.kind not in "biu":
        raise ArgumentError(f"keys are integers or bool, not {keys.dtype}")
    try:
        selected = keys if where is None else keys.broadcast_to(shape)
        state = selected.partial("max", where=where)
    except ValueError:
        return 1  # The reduction itself will say what is wrong with the shapes.
    try:
        greatest = int(state.finish().max)
    except ArgumentError:  # Nothing is selected.
        return 1
    if greatest >= _c.MAX_GROUPS:
        raise ArgumentError(
            f"the greatest key is {greatest}, but keys must be below {_c.MAX_GROUPS}; "
            "numpy.unique() with return_inverse turns sparse ones into codes"
        )
    return max(greatest, 0) + 1
