"""Parquet files, and Arrow's own files and streams."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .source import LoadError, Source

_BATCH_BYTES = 16 << 20
_MAX_BATCH_ROWS = 1 << 17


class ParquetSource(Source):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.reader = self._open("ns")
        self.schema, self.rows = self.reader.schema_arrow, self.reader.metadata.num_rows
        self.far = self._columns_beyond_nanoseconds()
        if self.far:
            pairs = zip(self.schema, self._open("us").schema_arrow)
            self.schema = pa.schema(
                coarse if own.name in self.far else own for own, coarse in pairs
            )

    def _open(self, int96_unit: str) -> Any:
        return pq.ParquetFile(
            self.file,
            pre_buffer=False,
            buffer_size=1 << 20,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
        )

    def _columns_beyond_nanoseconds(self) -> set[str]:
        """Spark and Hive write timestamps of 96 bits. pyarrow wraps those that 64 cannot hold."""
        leaves = [leaf.path for leaf in self.reader.schema if leaf.physical_type == "INT96"]
        far = set[str]()
        for batch in self._open("ms").iter_batches(columns=leaves) if leaves else ():
            for name, column in zip(batch.schema.names, batch.columns):
                while hasattr(column.type, "value_field"):
                    column = column.flatten()
                if pa.types.is_timestamp(column.type):
                    farthest = pc.max(pc.abs(column.cast(pa.int64()))).as_py() or 0
                    far |= {name} if farthest >= 2**63 // 10**6 else set()
        return far

    def _batch_rows(self) -> int:
        """A row with long lists has many values, and each may take 8 bytes once it is decoded."""
        if not self.reader.metadata.num_row_groups:
            return 1
        group = self.reader.metadata.row_group(0)
        values = sum(group.column(i).num_values for i in range(group.num_columns))
        rows: int = _BATCH_BYTES * group.num_rows // max(8 * values, 1)
        return min(max(rows, 64), _MAX_BATCH_ROWS)

    def batches(self, names: list[str]) -> Iterator[Any]:
        rows, far = self._batch_rows(), self.far.intersection(names)
        coarse = self._open("us").iter_batches(rows, columns=names) if far else iter(())
        for batch in self.reader.iter_batches(rows, columns=names):
            twin = next(coarse, batch)
            for name in far:
                batch = batch.set_column(batch.schema.get_field_index(name), name, twin[name])
            yield batch


class ArrowFileSource(Source):
    """This is also version 2 of Feather."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.reader = pa.ipc.open_file(self.file)
        self.schema, self.done = self.reader.schema, 0

    def batches(self, names: list[str]) -> Iterator[Any]:
        for index in range(self.reader.num_record_batches):
            self.done = index + 1
            yield _validated(self.reader.get_batch(index))

    def fraction_read(self, rows: int) -> float:
        return float(self.done / self.reader.num_record_batches)


class ArrowStreamSource(Source):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.reader = pa.ipc.open_stream(self.file)
        self.schema = self.reader.schema

    def batches(self, names: list[str]) -> Iterator[Any]:
        yield from map(_validated, self.reader)
        if self.file.tell() < self.file.size():
            raise LoadError(
                f"has more data after its Arrow stream ends at byte {self.file.tell():,}; "
                "save each stream in a file of its own"
            )


def _validated(batch: Any) -> Any:
    """Arrow's readers believe the lengths and offsets that a file gives."""
    batch.validate(full=True)
    return batch
