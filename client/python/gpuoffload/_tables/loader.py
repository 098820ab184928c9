"""Uploads a file's columns batch by batch, and leaves out those that a device cannot hold."""

from __future__ import annotations

import contextlib
import os
import stat
import unicodedata
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._array import Array
from .._errors import ArgumentError
from .._interchange import arrow, joined
from .._times.units import is_time
from .binary_files import ArrowFileSource, ArrowStreamSource, ParquetSource
from .csv_file import CsvSource, Dialect
from .source import LoadError, Source, TypesChanged

if TYPE_CHECKING:
    from .._connection import Connection

_SIGNATURES: dict[bytes, type[Source]] = {
    b"PAR1": ParquetSource,
    b"ARROW1\0\0": ArrowFileSource,
    b"\xff\xff\xff\xff": ArrowStreamSource,
}
_MAX_KEY_BYTES = 255


def open_source(path: str, dialect: Dialect, floats: list[str], is_chosen: bool) -> Source:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise LoadError("is a directory or a pipe; give one file")
    with open(path, "rb") as file:
        start = file.read(8)
    kind = _SIGNATURES.get(start) or _SIGNATURES.get(start[:4])
    if kind is None:
        return CsvSource(path, dialect, floats, is_chosen)
    for option, value in vars(dialect).items():
        if value is not None:
            raise LoadError(f"is not a CSV file, so it takes no --{option.replace('_', '-')}")
    return kind(path)


class _Column:
    """Rows go straight to their place if their number is known. Otherwise they fill blocks, which
    grow so that a long file needs few handles, and are joined at the end."""

    def __init__(self, gpu: Connection, device: int | None, total: int | None) -> None:
        self.gpu, self.device, self.total = gpu, device, total
        self.blocks: list[Array] = []
        self.length = self.capacity = 0
        # Only a list that is not null tells how long a row is. Whole batches of nulls wait for one.
        self.sample: Any = None
        self.nulls: list[tuple[Any, int]] = []

    def _allocate(self, length: int, like: Any) -> Array:
        return self.gpu.device_zeros((length, *like.shape[1:]), like.dtype, device=self.device)

    def add(self, rows: NDArray[Any]) -> None:
        if self.blocks and rows.shape[1:] != self.blocks[0].shape[1:]:
            raise TypeError("the lists differ in length")
        while len(rows) or not self.blocks:
            if self.length == self.capacity:
                size = self.total or max(len(rows), self.length // 8)
                self.blocks.append(self._allocate(size, rows))
                self.capacity += size
            room = self.capacity - self.length
            fitting, rows = rows[:room], rows[room:]
            self.blocks[-1][-room:][: len(fitting)] = fitting
            self.length += len(fitting)

    def finish(self) -> Array:
        if len(self.blocks) > 1:
            whole, start = self._allocate(self.length, self.blocks[0]), 0
            for block in self.blocks:
                whole[start : start + len(block)] = block[: self.length - start]
                start += len(block)
            self.blocks = [whole]
        return self.blocks[0]


class Loader:
    """`chosen` columns must all load. With None, those that cannot are put in `left_out`."""

    def __init__(self, source: Source, chosen: list[str] | None, floats: list[str]) -> None:
        self.source, self.chosen, self.floats = source, chosen, floats
        self.left_out: dict[str, str] = {}
        names = source.schema.names
        for name in [*(chosen or ()), *floats]:
            if name not in names:
                raise LoadError(f"has no column {name!r}; it has {', '.join(map(repr, names))}")
        self.names: list[str] = list(dict.fromkeys(chosen or names))
        for name in self.names:
            if name and names.count(name) > 1:
                raise LoadError(f"has two columns called {name!r}; rename one, or use --columns")

    def _rows(self, name: str, column: Any, first: int) -> NDArray[Any]:
        """Raises TypeError with the cause, and with the command's own remedy."""
        wanted = np.dtype(np.float64) if name in self.floats else None
        try:
            rows = joined(arrow.pieces(column, wanted))
        except ArgumentError:
            index = pc.index(column.is_null(), True).as_py()
            where = f"row {self.source.row_number(first + index)}" if index >= 0 else "a list"
            remedy = "" if pa.types.is_temporal(column.type) else "; give --float to have NaN there"
            raise TypeError(f"{where} has no value, and its type has no NaN{remedy}") from None
        except TypeError as error:
            remedy = "; give --float to round them" if pa.types.is_decimal(column.type) else ""
            cause = "it has no values" if column.type == pa.null() else str(error).partition(";")[0]
            raise TypeError(cause + remedy) from None
        if wanted is not None and is_time(rows.dtype):
            raise TypeError(f"--float is for numbers, not for {rows.dtype}")
        return rows if wanted is None else rows.astype(wanted, copy=False)

    def _no_rows(self, name: str) -> NDArray[Any]:
        return self._rows(name, pa.chunked_array([], self.source.schema.field(name).type), 0)

    def _names_worth_reading(self) -> list[str]:
        """Only its values tell whether a column of a CSV file is of use, and why not."""
        self.left_out = {k: cause for k, cause in self.source.unsuitable.items() if k in self.names}
        for name in self.names:
            has_controls = any(unicodedata.category(c) == "Cc" for c in name)
            try:
                if not name or has_controls or len(name.encode()) > _MAX_KEY_BYTES:
                    raise TypeError("its name is empty, too long or has a control character")
                if not isinstance(self.source, CsvSource):
                    self._no_rows(name)
            except TypeError as error:
                self.left_out[name] = str(error)
        return [name for name in self.names if name not in self.left_out]

    def _add(self, name: str, column: _Column, chunk: Any, first: int) -> None:
        is_list = isinstance(chunk.type, (pa.ListType, pa.LargeListType))
        if is_list and chunk.null_count == len(chunk):
            column.nulls.append((chunk, first))
            return
        if is_list and column.sample is None:
            column.sample = chunk.take(pc.indices_nonzero(chunk.is_valid())[:1])
        self._add_nulls(name, column)
        column.add(self._rows(name, chunk, first))

    def _add_nulls(self, name: str, column: _Column) -> None:
        lead = [] if column.sample is None else [column.sample]
        for chunk, first in column.nulls:
            rows = self._rows(name, pa.chunked_array([*lead, chunk]), first - len(lead))
            column.add(rows[len(lead) :])
        column.nulls.clear()

    @contextlib.contextmanager
    def _leaving_out(self, name: str, columns: dict[str, _Column]) -> Iterator[None]:
        try:
            yield
        except (TypeError, ArgumentError) as error:
            self.left_out[name] = self.source.unsuitable.get(name, str(error))
            del columns[name]

    def _read(self, columns: dict[str, _Column], progress: Callable[[float, int], None]) -> None:
        done = 0
        for batch in self.source.batches(list(columns)) if columns else ():
            for name in list(columns) if len(batch) else ():
                with self._leaving_out(name, columns):
                    self._add(name, columns[name], batch[name], done)
            done += len(batch)
            progress(self.source.fraction_read(done), done)
        for name in list(columns):
            with self._leaving_out(name, columns):
                self._add_nulls(name, columns[name])
        if columns and self.source.rows not in (None, done):
            raise LoadError(f"is damaged: it claims {self.source.rows:,} rows, and has {done:,}")
        if not done and columns and isinstance(self.source, CsvSource):
            raise LoadError("has a header and no rows")
        for name, column in columns.items() if not done else ():
            column.add(self._no_rows(name))

    def load(
        self, gpu: Connection, device: int | None, progress: Callable[[float, int], None]
    ) -> dict[str, Array]:
        while True:
            names = self._names_worth_reading()
            if self.chosen and self.left_out:
                return {}
            columns = {name: _Column(gpu, device, self.source.rows) for name in names}
            try:
                self._read(columns, progress)
            except TypesChanged:
                continue
            return {name: column.finish() for name, column in columns.items()}
