"""Turns Arrow's arrays into NumPy's, through pyarrow."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from . import refusals

_ENCODING = ".combine_chunks().dictionary_encode().indices"
_TEXTS = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")


def chunked(value: Any) -> Any:
    if isinstance(value, pa.Array) or not hasattr(value, "__arrow_c_stream__"):
        value = [value if isinstance(value, pa.Array) else pa.array(value)]
    return value if isinstance(value, pa.ChunkedArray) else pa.chunked_array(value)


def adopt(value: Any) -> Any:
    """A list of a table's names and columns, or else a chunked array."""
    if isinstance(value, (pa.Table, pa.RecordBatch)):
        return list(zip(value.schema.names, value.columns))
    column = chunked(value)
    if pa.types.is_struct(column.type):
        return list(zip((field.name for field in column.type), column.flatten()))
    return column


def _is_list(kind: Any) -> bool:
    return isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType))


def _element_dtype(kind: Any, wanted: np.dtype[Any] | None) -> np.dtype[Any]:
    """Dates with a time zone are in UTC, and a time of day is the duration since midnight."""
    if _is_list(kind) or pa.types.is_dictionary(kind):
        return _element_dtype(kind.value_type, wanted)
    if isinstance(kind, pa.FixedShapeTensorType):
        return _element_dtype(kind.storage_type, wanted)
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return np.asarray(pa.array([], kind)).dtype
    if pa.types.is_date(kind):
        return np.dtype("M8[D]" if pa.types.is_date32(kind) else "M8[ms]")
    if pa.types.is_timestamp(kind):
        return np.dtype(f"M8[{kind.unit}]")
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        return np.dtype(f"m8[{kind.unit}]")
    if refusals.is_float(wanted) and (pa.types.is_decimal(kind) or pa.types.is_null(kind)):
        return np.dtype(np.float64)
    if pa.types.is_decimal(kind):
        raise refusals.decimals()
    raise refusals.strings(_ENCODING) if str(kind) in _TEXTS else refusals.others(kind)


def _width(lists: Any) -> int:
    if pa.types.is_fixed_size_list(lists.type):
        return int(lists.type.list_size)
    least, most = pc.min_max(pc.list_value_length(lists)).as_py().values()
    if least != most:
        raise TypeError(f"the lists have from {least} to {most} values; pad them to one length")
    return most or 0


def _flattened(column: Any) -> tuple[Any, tuple[int, ...]]:
    """The elements in C order, and the shape of a row. A null list gives a row of nulls."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        chunks = [chunk.dictionary_decode() for chunk in column.chunks]
        return _flattened(pa.chunked_array(chunks, kind.value_type))
    if isinstance(kind, pa.FixedShapeTensorType):
        chunks = [chunk.storage for chunk in column.chunks]
        return _flattened(pa.chunked_array(chunks, kind.storage_type))[0], tuple(kind.shape)
    if not _is_list(kind):
        return column, ()
    width = _width(column)
    chunks = [_list_values(chunk, width) for chunk in column.chunks]
    elements, shape = _flattened(pa.chunked_array(chunks, kind.value_type))
    return elements, (width, *shape)


def _list_values(lists: Any, width: int) -> Any:
    values = lists.flatten()  # This leaves out the null lists.
    if not lists.null_count:
        return values
    is_null = np.repeat(lists.is_null().to_numpy(zero_copy_only=False), width)
    return values.take(pa.array(np.cumsum(~is_null) - 1, mask=is_null))


def _elements(chunk: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "mM":
        chunk = chunk.view(pa.int32() if chunk.type.bit_width == 32 else pa.int64())
        return np.asarray(chunk, np.int64).view(dtype)
    if pa.types.is_decimal(chunk.type):
        chunk = chunk.cast(pa.string())  # Arrow's direct cast does not always round correctly.
    return np.asarray(chunk.cast(pa.from_numpy_dtype(dtype), safe=False))


def pieces(column: Any, wanted: np.dtype[Any] | None) -> list[NDArray[Any]]:
    """As host_pieces(), with a piece for each chunk."""
    column = chunked(column)
    dtype = _element_dtype(column.type, wanted)
    elements, shape = _flattened(column)
    if elements.null_count:
        dtype = refusals.dtype_with_nulls(dtype, wanted, elements.null_count, ".fill_null()")
    flat = [_elements(chunk, dtype) for chunk in elements.chunks if len(chunk)]
    rows = [each.reshape(-1, *shape) for each in flat] or [np.empty((len(column), *shape), dtype)]
    order = getattr(column.type, "permutation", None)
    return [each.transpose(0, *(axis + 1 for axis in order)) for each in rows] if order else rows
