"""Orders the work of different streams and threads where an expression hides a dependence.

A caller may believe that `y = x + 1` has read `x`. So a write to `x` waits for work that reads `y`,
and the storing of `y` waits for earlier writes to `x`.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable

from .. import _c
from .._c import Queue, View, Work

# Asking whether work is done sends a batch early, so a stream asks only once it has this many.
_UNCHECKED_WRITES = 64

# For each thread that is waiting to write, the one whose call it waits for.
_awaited: dict[threading.Thread, threading.Thread] = {}


def _poll(is_over: Callable[[], bool]) -> None:
    """Waiting for work itself would take its failure from those who should see it."""
    pause = 1e-5
    while not is_over():
        time.sleep(pause)
        pause = min(2 * pause, 1e-2)


def _waits_for_itself(thread: threading.Thread) -> bool:
    other = _awaited.get(thread)
    for _ in range(len(_awaited)):
        if other is None or other is thread:
            break
        other = _awaited.get(other)
    return other is thread


class _PendingRead:
    """Work that reads an expression, from before the thread that makes it has submitted any."""

    __slots__ = ("__weakref__", "thread", "work")

    def __init__(self, work: Work) -> None:
        self.work = work
        self.thread = threading.current_thread()

    def is_over(self) -> bool:
        return self.work.has_left and self.work.is_done()

    def _await_submission(self) -> None:
        """After a fork the other threads are gone."""
        writer = threading.current_thread()
        try:
            _awaited[writer] = self.thread
            _poll(
                lambda: (
                    self.work.has_left
                    or _waits_for_itself(writer)
                    or self.thread not in threading.enumerate()
                )
            )
        finally:
            _awaited.pop(writer, None)

    def before_write(self, writer: Queue) -> int:
        if not self.work.has_left:
            self._await_submission()
        if writer is not self.work.queue:
            _poll(self.work.is_done)
        if not self.work.has_left:
            return -1
        is_ahead = writer is self.work.queue and self.work.succeeded < self.work.submitted
        return self.work.token if is_ahead else 0


class PendingReads:
    """Holds back a write to an expression's operands while other work is still to read them."""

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
        self._streams: dict[StreamWrites, weakref.ref[object]] = {}

    def watch(self, stream: object, writes: StreamWrites) -> None:
        self._streams[writes] = weakref.ref(stream)

    def prune(self) -> None:
        """A stream that is dropped goes on writing, so its work is kept until that has ended."""
        # Listing the items could start a collection, during which another thread may add one.
        for writes, owner in self._streams.copy().items():
            if owner() is None and all(work.is_done() for work in list(writes.works)):
                self._streams.pop(writes, None)

    def wait_for(self, view: View) -> None:
        """Until those writes have ended that could change what the view reads."""
        read = {id(each.buffer) for each in view.buffer.inputs or [view]}
        for writes in list(self._streams):
            for work in reversed(list(writes.works)):
                if not read.isdisjoint(work.written or ()):
                    _poll(work.is_done)
                    break
