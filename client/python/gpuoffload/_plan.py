"""Plans: steps that are recorded once and replayed with one request."""

from __future__ import annotations

from . import _c
from ._arguments import resolve_device
from ._notifier import Notifier
from ._stream import Stream


class Plan:
    """Connection.plan() makes one, and Stream.run() replays it. Leaving `with` finishes it."""

    def __init__(self, link: _c.Link, notifier: Notifier) -> None:
        self._link = link
        self._notifier = notifier
        self._handle = _c.Plan(link)
        self._is_finished = False

    def stream(self, device: int | None = None) -> Stream:
        """A new stream that records what it is given, instead of running it."""
        queue = _c.Queue(self._link, resolve_device(self._link, device), False, self._handle)
        return Stream(queue, self._notifier)

    def finish(self) -> None:
        """Has the daemon check the steps. An error names the one at fault."""
        self._is_finished = True
        self._handle.finish()

    def __enter__(self) -> Plan:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.finish()
