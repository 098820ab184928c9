"""The arrays of one version of a name that has keys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from .. import _c
from .._arguments import encode
from .._array import Array
from .._times.array import TimeArray
from .._times.units import dtype_of_unit

if TYPE_CHECKING:
    from .._connection import Connection


def _named_array(connection: Connection, view: _c.View) -> Array:
    array = Array(connection, view, view.buffer.device)
    publication = _c.publication(view.buffer)
    dtype = dtype_of_unit(publication[1]) if publication and view.dtype == "int64" else None
    return array if dtype is None else TimeArray(array, dtype)


class Snapshot(Mapping[str, Array]):
    """A read-only mapping from keys to read-only arrays. Later changes to the name do not show."""

    def __init__(self, connection: Connection, handle: _c.Snapshot) -> None:
        self._connection = connection
        self._handle = handle
        self._described = handle.describe()
        self._opened: dict[str, Array] = {}

    def __getitem__(self, key: str) -> Array:
        if key not in self._opened:
            if not isinstance(key, str):
                raise KeyError(key)
            view = self._handle.view(encode(key))
            self._opened.setdefault(key, _named_array(self._connection, view))
        return self._opened[key]

    def __contains__(self, key: object) -> bool:
        return key in self._described

    def __iter__(self) -> Iterator[str]:
        return iter(self._described)

    def __len__(self) -> int:
        return len(self._described)

    # A mapping's own comparison would ask for the truth of whole arrays.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Snapshot of version {self.version} with keys {list(self)}>"

    @property
    def version(self) -> int:
        return self._handle.version

    @property
    def device(self) -> int:
        return self._handle.device

    def is_current(self) -> bool:
        """Whether this is still the name's current version."""
        return self._handle.is_current()


def opened(connection: Connection, handle: _c.View | _c.Snapshot) -> Array | Snapshot:
    """An Array if the name has no keys."""
    if isinstance(handle, _c.View):
        return _named_array(connection, handle)
    if "" in handle.describe():
        return opened(connection, handle.view(b""))
    return Snapshot(connection, handle)
