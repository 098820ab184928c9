"""The elements of an array that an operator gave, which are computed only when they are needed.

Such an array must behave as if they had been computed at once. So they are computed and stored
before any write to what they are computed from, and before any write to the array itself.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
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

# Asking whether work is done sends a batch early, so a stream asks only once it has this many.
_UNCHECKED_WRITES = 64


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
        _c.add_reader(view, self)

    def evaluate(self, writer: Queue | None = None) -> None:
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


def _outlast(work: Work) -> None:
    """Waiting for the work itself would take its failure from those who should see it."""
    pause = 1e-5
    while not work.is_done():
        time.sleep(pause)
        pause = min(2 * pause, 1e-2)


class _PendingRead:
    """Work that reads an expression. Its caller may believe that it has no need of the operands."""

    __slots__ = ("__weakref__", "work")

    def __init__(self, work: Work) -> None:
        self.work = work

    def is_over(self) -> bool:
        return self.work.has_left and self.work.is_done()

    def evaluate(self, writer: Queue | None) -> None:
        if writer is not self.work.queue:
            _outlast(self.work)


class PendingReads:
    """Holds back a write to an expression's operands while another stream is still reading them."""

    def __init__(self) -> None:
        self._reads: set[_PendingRead] = set()
        self._prune_at = 1

    def add(self, work: Work, expression: View) -> None:
        if len(self._reads) >= self._prune_at:
            self._reads.difference_update([read for read in list(self._reads) if read.is_over()])
            self._prune_at = 2 * len(self._reads) + 8
        read = _PendingRead(work)
        self._reads.add(read)
        _c.add_reader(expression, read)


class StreamWrites:
    """The work of one stream that writes, from the oldest that may not have ended."""

    def __init__(self) -> None:
        self.works: deque[Work] = deque()
        self._pruning = threading.Lock()

    def add(self, work: Work) -> None:
        self.works.append(work)
        if len(self.works) > _UNCHECKED_WRITES:
            with self._pruning:
                while len(self.works) > _UNCHECKED_WRITES // 2 and self.works[0].is_done():
                    self.works.popleft()


class PendingWrites:
    """An expression is evaluated on the default stream, but after other streams' earlier writes."""

    def __init__(self) -> None:
        self._streams: set[weakref.ref[StreamWrites]] = set()
        self._prune_at = 1

    def watch(self, writes: StreamWrites) -> None:
        if len(self._streams) >= self._prune_at:
            self._streams.difference_update([each for each in list(self._streams) if not each()])
            self._prune_at = 2 * len(self._streams) + 8
        self._streams.add(weakref.ref(writes))

    def wait_for(self, view: View) -> None:
        """Until those writes have ended that could change what the view reads."""
        read = {id(each.buffer) for each in view.buffer.inputs or [view]}
        for reference in list(self._streams):
            writes = reference()
            for work in reversed(list(writes.works) if writes else []):
                if not read.isdisjoint(work.written or ()):
                    _outlast(work)
                    break
