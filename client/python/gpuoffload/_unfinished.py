"""Keeps a write that stopped between its parts from being published.

The daemon knows when one operation has stopped halfway. But a write to a strided or high-rank view
can take many operations, and only this package knows that they belong together.
"""

from __future__ import annotations

import contextlib
import errno

from ._c import HOST, Buffer, View, Work, check_written
from ._errors import Error, error_for
from ._expressions.overlap import extent_of


class Write:
    """Its buffer lists it, so it must not hold a View, which would keep that buffer for ever."""

    def __init__(self, work: Work, view: View) -> None:
        self.work = work
        self.layout = view.offset, view.shape, view.strides, view.dtype.itemsize
        self.extent = extent_of(view)
        self.has_gaps = self.extent[1] - self.extent[0] != view.size * view.dtype.itemsize
        self.start = work.submitted
        self.end: int | None = None  # It is set once all the parts have been submitted.

    def has_succeeded(self) -> bool:
        return self.end is not None and self.work.succeeded >= self.end

    def covers(self, other: Write) -> bool:
        (low, high), (other_low, other_high) = self.extent, other.extent
        is_around = not self.has_gaps and low <= other_low and other_high <= high
        return is_around or self.layout == other.layout


def _forget(buffer: Buffer, writes: list[Write]) -> None:
    for write in writes:
        with contextlib.suppress(ValueError):  # Another thread may have removed it.
            buffer.unfinished.remove(write)


def begin_write(work: Work, view: View, has_parts: bool) -> Write | None:
    """A write of one operation is listed only if it may mend one that is listed already."""
    buffer = view.buffer
    if not (has_parts or buffer.unfinished) or buffer.address or work.queue.plan is not None:
        return None
    _forget(buffer, [write for write in buffer.unfinished[:] if write.has_succeeded()])
    write = Write(work, view)
    if not has_parts and not any(map(write.covers, buffer.unfinished[:])):
        return None
    buffer.unfinished.append(write)
    return write


def end_write(view: View, write: Write | None, is_update: bool = False) -> None:
    """The write now stands for those that it covers, unless it is computed from what they left."""
    if write is None:
        return
    write.end = write.work.submitted
    others = [] if is_update else [each for each in view.buffer.unfinished[:] if each is not write]
    _forget(view.buffer, [each for each in others if write.covers(each)])


def withdraw_write(view: View, write: Write | None) -> None:
    """For a write that stopped, once other work has done all of it."""
    _forget(view.buffer, [] if write is None else [write])


def check_finished(view: View) -> None:
    """Waits for the listed writes to the view's extent, and raises if any has left out a part."""
    for write in view.buffer.unfinished[:]:
        low, high = write.extent
        start, end = extent_of(view)
        if high <= start or end <= low:
            continue
        cause = None
        try:
            write.work.wait_for(write.end or 0)
        except Error as error:
            cause = error
        if not write.has_succeeded() and write.work.submitted > write.start:
            raise error_for(
                errno.ECANCELED,
                f"not published, because a write to bytes {low} to {high} stopped before its end: "
                "write them again",
            ) from cause


def check_copied(view: View) -> None:
    """A copy is whole as far as the daemon knows, so its source is checked before it is published.

    Nobody can tell whether pinned memory has been written again, so none of it is half written.
    """
    if view.size:
        check_finished(view)
        low, high = (0, 0) if view.buffer.device == HOST else extent_of(view)
        check_written(view.buffer, low, high - low)
