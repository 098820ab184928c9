"""An operation that has been submitted, to wait for or to await."""

from __future__ import annotations

import threading
from collections.abc import Generator
from typing import Any, Callable, Generic, NamedTuple, TypeVar

from ._c import Work
from ._errors import ArgumentError
from ._notifier import Notifier

T = TypeVar("T")


class Timing(NamedTuple):
    """Seconds in the daemon's queue before it began, and on the device, with its uploads."""

    queued: float
    device: float


class Operation(Generic[T]):
    """What a Stream's methods give. Dropping it does not stop it, but cancelling its task does."""

    def __init__(self, work: Work, finish: Callable[[], T], notifier: Notifier) -> None:
        self._work = work
        self._finish: Callable[[], T] | None = finish
        self._notifier = notifier
        self._value: T
        self._finishing = threading.RLock()
        self._awaits: dict[object, Generator[Any, None, T]] = {}

    def _running_work(self) -> Work:
        if self._work.queue.plan is not None:
            raise ArgumentError("a plan's step has no result of its own: run the plan")
        return self._work

    def done(self) -> bool:
        """Whether it has ended, well or not. Does not wait."""
        return self._running_work().is_done()

    def cancel(self) -> None:
        """Cancels it, if it is pending, and those that are now behind it. Does not wait.

        result() then raises CancelledError, unless it was too late to stop it.
        """
        self._running_work().cancel()

    def result(self, timeout: float | None = None) -> T:
        """Waits up to `timeout` seconds, then gives its result or raises its failure."""
        if self._finish is not None:
            self._running_work().wait(timeout)
            with self._finishing:
                if (finish := self._finish) is not None:
                    # Dropping `finish` frees the pinned memory that the result came through.
                    self._value, self._finish = finish(), None
        return self._value

    def timing(self) -> Timing:
        """Waits for it. Its stream must have been made with timed=True."""
        self.result()
        return Timing(*self._work.timing())

    def __await__(self) -> Generator[Any, None, T]:
        if not self.done():
            yield from self._notifier.until_done(self._work).__await__()
        return self.result()

    # With these three, asyncio takes it for a coroutine and runs it as a task directly. It would
    # otherwise wrap it in one, which hears nothing if the task is cancelled before its first step.

    def send(self, _: None, /) -> Any:
        """For asyncio."""
        return self._step(next)

    def throw(self, *error: Any) -> Any:
        """For asyncio."""
        import asyncio

        if asyncio.current_task() not in self._awaits:
            self.cancel()
        return self._step(lambda steps: steps.throw(*error))

    def close(self) -> None:
        """For asyncio."""

    def _step(self, advance: Callable[[Generator[Any, None, T]], Any]) -> Any:
        """Several tasks may await it at once, so each has its own place."""
        import asyncio

        task = asyncio.current_task()
        steps = self._awaits.pop(task, None) or self.__await__()
        awaited = advance(steps)
        self._awaits[task] = steps
        return awaited
