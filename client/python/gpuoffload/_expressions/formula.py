"""The elements of an array that an operator gave, which are computed only when they are needed.

Such an array must behave as if they had been computed at once. So they are computed and stored
before any write to what they are computed from, and before any write to the array itself.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from .. import _c
from .._c import Queue, View, Work

if TYPE_CHECKING:
    from .._connection import Connection

# The offset, shape and strides of a part of a formula's elements.
Layout = tuple[int, tuple[int, ...], tuple[int, ...]]

# An expression that a plan can read afresh, after the stores (destination, source) that it needs.
Recipe = tuple[View, tuple[tuple[View, View], ...]]

# Of two threads that evaluate one formula at once, only the first may give it its memory.
_evaluating = threading.Lock()


class Formula:
    """`view` has all the elements: at first as an expression, and later in memory."""

    __slots__ = ("__weakref__", "connection", "device", "recipe", "view")

    def __init__(
        self, connection: Connection, device: int, view: View, recipe: Recipe | None
    ) -> None:
        self.connection = connection
        self.device = device
        self.view = view
        self.recipe = recipe
        if _c.add_reader(view, self):
            self.evaluate()

    def before_write(self, writer: Queue) -> int:
        self.evaluate()
        return 0

    def evaluate(self) -> None:
        """Gives the elements memory of their own. A plan can then no longer read them afresh."""
        expression = self.view
        if not expression.buffer.inputs:
            return
        self.connection._pending_writes.wait_for(expression)
        with Work(self.connection._default_queue(self.device)) as work:
            stored = stored_whole(work, expression)
            work.wait()
        with _evaluating:
            if self.view is expression:
                self.view, self.recipe = stored, None


def stored_whole(work: Work, expression: View) -> View:
    """Stores an expression of a rank that the library takes, in C order."""
    stored = View.allocate(work.link, work.queue.device, expression.dtype, expression.shape)
    work.copy(stored, expression)
    return stored


def layout_of(view: View) -> Layout:
    return view.offset, view.shape, view.strides


def part_of(whole: View, layout: Layout | None) -> View:
    if layout is None:
        return whole
    offset, shape, strides = layout
    return View(whole.buffer, offset, whole.dtype, shape, strides)
