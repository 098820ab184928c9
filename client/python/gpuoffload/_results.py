"""The results of a reduction, finished or partial. They need no daemon, and can be pickled."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, KeysView
from typing import Any

import numpy as np

from . import _c
from ._binned import Histogram
from ._dtypes import CODES, DTYPES
from ._errors import ArgumentError

OPS: dict[str, int] = {
    name.decode(): 1 << bit
    for bit, name in enumerate(itertools.takewhile(bool, (_c.op_name(1 << i) for i in range(31))))
}


class Results:
    """Unpack them in the order asked for, or name one: `results.mean`, `results["mean"]`.

    `count` is the number of elements selected. Along an axis or over segments it must be asked
    for, and is otherwise None.
    """

    def __init__(self, values: dict[str, Any], count: int | None) -> None:
        self._values = values
        self.count = values.get("count", count)

    def __getattr__(self, name: str) -> Any:
        if name in OPS and name in self._values:
            return self._values[name]
        raise AttributeError(f"{name!r} is not among these results")

    def __getitem__(self, key: int | str) -> Any:
        return self._values[key] if isinstance(key, str) else list(self)[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values.values())

    def __len__(self) -> int:
        return len(self._values)

    def keys(self) -> KeysView[str]:
        """The operations' names, so that dict(results) works."""
        return self._values.keys()

    def __repr__(self) -> str:
        return f"Results({', '.join(f'{name}={value}' for name, value in self._values.items())})"


def _finish_totals(data: bytes) -> Results | Histogram:
    _, code, ops, cells, axes = _c.totals_describe(data)

    def results(name: str) -> Any:
        dtype = DTYPES[_c.op_dtype(OPS[name], code or CODES[np.dtype(np.int64)])]
        return np.frombuffer(_c.totals_finish(data, OPS[name], cells), dtype)

    names = [name for name, op in OPS.items() if op & ops]
    if not axes:
        return Results({name: results(name) for name in names}, None)
    edges = [
        np.frombuffer(data, DTYPES[_c.op_dtype(OPS["min"], kind)], bins + 1, offset).astype(
            DTYPES[kind]
        )
        for bins, kind, offset in axes
    ]
    shape = [bins + _c.HISTOGRAM_EXTRAS for bins, _, _ in axes]
    first, *squares = (results(name).reshape(shape) for name in names)
    return Histogram(first, edges, *squares)


class Partial:
    """The state of a whole-array reduction, of groups or of a histogram.

    `bytes(partial)` can be stored or sent anywhere.
    """

    def __init__(self, data: bytes) -> None:
        self._data = bytes(memoryview(data))
        if not self._is_totals and len(self._data) != _c.PARTIAL_SIZE:
            raise ArgumentError(
                f"a partial result has {_c.PARTIAL_SIZE} bytes, not {len(self._data)}"
            )

    @property
    def _is_totals(self) -> bool:
        return self._data.startswith(b"GOGT")

    def __bytes__(self) -> bytes:
        return self._data

    def _whole(self) -> bytes:
        """The library reads totals from the start of any room, and ignores the rest."""
        size = _c.totals_describe(self._data)[0] if self._is_totals else len(self._data)
        if size < len(self._data):
            raise ArgumentError(
                f"the partial result has {size} bytes, and {len(self._data) - size} more follow it"
            )
        return self._data

    def merge(self, following: Partial) -> Partial:
        """The state of these elements and then those of `following`."""
        if not isinstance(following, Partial):
            raise TypeError(
                f"a Partial merges with another, not with {type(following).__name__}; "
                "make one of bytes with gpuoffload.Partial()"
            )
        merge = _c.totals_merge if self._is_totals or following._is_totals else _c.partial_merge
        return Partial(merge(self._whole(), following._whole()))

    def finish(self) -> Any:
        """A Histogram, or Results. The bytes do not hold the order that was asked for, so take
        those by name."""
        if self._is_totals:
            return _finish_totals(self._whole())
        return Results(*_c.partial_finish(self._data))
