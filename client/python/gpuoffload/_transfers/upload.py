"""Connection.to_device(): copies arrays, dates and tables from any library to a device."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._array import Array
from .._c import Work
from .._dtypes import as_host, supported
from .._errors import ArgumentError
from .._interchange import host_pieces, joined, naming_column, split_table
from .._times import units
from .._times.array import TimeArray
from .transfer import duplicate

if TYPE_CHECKING:
    from .._connection import Connection

# Below this mean size, joining the pieces on the host costs less than a round trip for each.
_SMALL_PIECE_BYTES = 256 << 10


def _upload_numbers(gpu: Connection, value: Any, dtype: np.dtype[Any] | None, device: int) -> Array:
    if isinstance(value, Array) and not gpu._reaches(value._view, device):
        value = value.to_numpy()
    with Work(gpu._default_queue(device)) as work:
        view = duplicate(work, value, None if dtype is None else supported(dtype))
        work.wait()
    return Array(gpu, view, device)


def _upload_whole(gpu: Connection, value: Any, dtype: np.dtype[Any] | None, device: int) -> Array:
    """`value` is an Array or a NumPy array."""
    final = value.dtype if dtype is None else dtype
    if not units.is_time(value.dtype) and not units.is_time(final):
        return _upload_numbers(gpu, value, dtype, device)
    if not units.is_time(final):
        counts = value.view(np.int64) if isinstance(value, Array) else units.counts_of(value)
        return _upload_numbers(gpu, counts, final, device)
    final = units.time_dtype(final)
    if isinstance(value, Array):
        counts = value.astype(final, copy=False).view(np.int64)
    else:
        counts = units.counts_of(units.converted(value, final))
    return TimeArray(_upload_numbers(gpu, counts, None, device), final)


def _upload_pieces(
    gpu: Connection, pieces: list[NDArray[Any]], dtype: np.dtype[Any] | None, device: int
) -> Array:
    own = pieces[0].dtype
    is_small = sum(piece.nbytes for piece in pieces) < len(pieces) * _SMALL_PIECE_BYTES
    if (
        len(pieces) == 1
        or is_small
        or (dtype is not None and "m" in (own.kind + dtype.kind).lower())
    ):
        return _upload_whole(gpu, joined(pieces), dtype, device)
    shape, start = (sum(map(len, pieces)), *pieces[0].shape[1:]), 0
    array = gpu.device_zeros(shape, own if dtype is None else dtype, device=device)
    for piece in pieces:
        array[start : start + len(piece)] = piece
        start += len(piece)
    return array


def upload_array(
    gpu: Connection, value: Any, dtype: np.dtype[Any] | None, device: int, is_column: bool = False
) -> Array:
    """`is_column` says that the dtype was given for a whole table, so it is not meant for dates."""
    if (pieces := host_pieces(value, dtype)) is not None:
        value = pieces[0]
    elif not isinstance(value, Array):
        # NumPy's own conversion to a unit would wrap some dates, and round those of pandas.
        host = as_host(value, None if units.is_time(dtype) else dtype)
        is_listed = units.is_time(dtype) and isinstance(value, (list, tuple))
        value = units.as_times(value, dtype) if is_listed else host
    if is_column and dtype is not None and units.is_time(value.dtype) and not units.is_time(dtype):
        raise TypeError(
            f"its {value.dtype} would become {dtype}; give dtype as a dict, such as "
            f"{{'price': '{dtype}'}}, to convert only some columns"
        )
    if pieces is not None:
        return _upload_pieces(gpu, pieces, dtype, device)
    return _upload_whole(gpu, value, dtype, device)


def _element(like: Any) -> np.dtype[Any] | None:
    dtype = None if like is None else np.dtype(like)
    return dtype if dtype is None or units.is_time(dtype) else supported(dtype)


def upload(gpu: Connection, value: Any, dtype: Any, device: int) -> Any:
    value = split_table(value)
    if not isinstance(value, dict):
        return upload_array(gpu, value, _element(dtype), device)
    is_shared = not isinstance(dtype, Mapping)
    dtypes = dict.fromkeys(value, _element(dtype)) if is_shared else dtype
    if unknown := [key for key in dtypes if key not in value]:
        raise ArgumentError(f"there is no column {unknown[0]!r} to give a dtype to")
    columns = {}
    for key, column in value.items():
        with naming_column(key):
            columns[key] = upload_array(gpu, column, _element(dtypes.get(key)), device, is_shared)
    return columns
