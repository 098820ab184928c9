"""Handles to names, which hold no connection of their own and so survive forks and restarts."""

from __future__ import annotations

import errno
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._connection import Connection, connect
from .._errors import ArgumentError, DisconnectedError, Error, is_loss
from .._interchange import rereadable
from .names import Data, changes

_T = TypeVar("_T")

# Each connection may make systemd start a daemon that then fails, and it allows only ten starts.
_MOST_LOSSES = 5
_LONGEST_PAUSE_SECONDS = 0.05

# All handles of a process share one connection to each socket.
_connections: dict[str | None, Connection] = {}
os.register_at_fork(after_in_child=_connections.clear)


@dataclass(frozen=True)
class Shared:
    """shared() makes one. Threads may share it."""

    name: str
    socket: str | None = None
    timeout: float | None = 30

    def _connect(self) -> Connection:
        patience = math.inf if self.timeout is None else self.timeout
        deadline, pause = time.monotonic() + patience, 0.001
        while (gpu := _connections.get(self.socket)) is None:
            try:
                _connections.setdefault(self.socket, connect(self.socket, timeout=max(patience, 1)))
            except Error as error:
                is_absent = error.code in (errno.ENOENT, errno.ECONNREFUSED)
                if not is_absent or time.monotonic() >= deadline:
                    raise
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return gpu

    def _persist(self, attempt: Callable[[Connection], _T]) -> _T:
        """Makes the attempt again on a new connection, unless it had sent a change."""
        losses = 0
        while True:
            gpu, sent = None, changes.sent
            try:
                gpu = self._connect()
                return attempt(gpu)
            except Error as error:
                if error.code in (errno.ENOENT, errno.ECONNREFUSED):
                    raise
                # Once another handle has connected again, its arrays do not go with ours.
                is_replaced = gpu is not None and _connections.get(self.socket) is not gpu
                if not is_loss(error) and not is_replaced:
                    raise
                if gpu is not None and not _is_lost(gpu):
                    raise  # The error is from some other connection.
                if _connections.get(self.socket) is gpu:
                    _connections.pop(self.socket, None)
                if changes.sent != sent or losses == _MOST_LOSSES:
                    if isinstance(error, ArgumentError):
                        raise DisconnectedError(f"the daemon has restarted: {error}") from error
                    raise
            losses += 1

    def _change(self, change: Callable[..., int], data: Data, /, **options: Any) -> int:
        """Each attempt reads the data again."""
        data = rereadable(data)
        return self._persist(lambda gpu: change(gpu, self.name, data, **options))

    def current(self) -> Any:
        """Opens the current version, as Connection.open() does. It lasts until a restart."""
        return self._persist(lambda gpu: gpu.open(self.name))

    def call(self, function: Callable[..., _T], /, *args: Any, **keywords: Any) -> _T:
        """Returns `function(self.current(), *args, **keywords)`.

        If the daemon restarts meanwhile, the function is called again, unless it has sent a change
        to any name.
        """
        return self._persist(lambda gpu: function(gpu.open(self.name), *args, **keywords))

    def publish(self, data: Data, **options: Any) -> int:
        """As Connection.publish(). This and the other changes are sent at most once."""
        return self._change(Connection.publish, data, **options)

    def append(self, rows: Data, *, if_version: int | None = None) -> int:
        """As Connection.append()."""
        return self._change(Connection.append, rows, if_version=if_version)

    def update(self, data: Data, *, if_version: int | None = None) -> int:
        """As Connection.update()."""
        return self._change(Connection.update, data, if_version=if_version)


def _is_lost(gpu: Connection) -> bool:
    try:
        return bool(gpu.status()["stopping"])
    except Error as error:
        return is_loss(error)


def shared(
    name: str, socket: str | os.PathLike[str] | None = None, *, timeout: float | None = 30
) -> Shared:
    """A handle to a name that can be made before a fork, pickled, and used after a restart.

    It connects on first use, to `socket` or as connect() does, and holds no version while idle.

    timeout: seconds to wait for a daemon that is not there.
    """
    return Shared(name, None if socket is None else os.fspath(socket), timeout)
