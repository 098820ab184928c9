"""Wakes the asyncio tasks that await a connection's operations.

A loop watches the library's descriptor for as long as one of its tasks waits. Whichever thread
dispatches a completion wakes that operation's tasks, in any loop.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._c import Link, Work
from ._errors import DisconnectedError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

# The library keeps each operation that can be awaited until it has been dispatched.
_MOST_UNDISPATCHED = 128


@dataclass
class _Watch:
    descriptor: int
    tasks: int = 0


def _wake(future: Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class Notifier:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._futures: dict[int, list[Future[None]]] = {}
        self._watches: dict[AbstractEventLoop, _Watch] = {}
        self._undispatched = 0

    def note_submission(self, work: Work) -> None:
        self._undispatched += work.submitted
        if self._undispatched >= _MOST_UNDISPATCHED:
            self._dispatch()

    def _dispatch(self) -> None:
        self._undispatched = 0
        try:
            for token in self._link.dispatch():
                self._wake_tasks(token)
        except BaseException:  # after Ctrl-C, nobody knows which tokens were left
            self.wake_all()
            raise

    def wake_all(self) -> None:
        for token in list(self._futures):
            self._wake_tasks(token)

    def _wake_tasks(self, token: int) -> None:
        for future in self._futures.pop(token, ()):
            with contextlib.suppress(RuntimeError):  # its loop is closed
                future.get_loop().call_soon_threadsafe(_wake, future)

    async def until_done(self, work: Work) -> None:
        """Cancelling the task cancels the work."""
        import asyncio  # slow to import, and already loaded in a program that gets here

        loop = asyncio.get_running_loop()
        with self._watching(loop):
            while not work.is_done():
                if self._link.is_closed:
                    raise DisconnectedError("the connection is closed")
                # List the future first and check afterwards, or a wake-up could be missed.
                future = loop.create_future()
                self._futures.setdefault(work.token, []).append(future)
                if work.is_done() or self._link.is_closed:
                    self._wake_tasks(work.token)
                    _wake(future)
                try:
                    await future
                except asyncio.CancelledError:
                    work.cancel()
                    raise

    @contextlib.contextmanager
    def _watching(self, loop: AbstractEventLoop) -> Iterator[None]:
        """The loop gets a duplicate, whose number stays valid if the connection closes first."""
        watch = self._watches.get(loop)
        if watch is None:
            watch = self._watches[loop] = _Watch(os.dup(self._link.descriptor()))
            loop.add_reader(watch.descriptor, self._dispatch)
        watch.tasks += 1
        try:
            yield
        finally:
            watch.tasks -= 1
            if watch.tasks == 0:
                del self._watches[loop]
                loop.remove_reader(watch.descriptor)
                os.close(watch.descriptor)
