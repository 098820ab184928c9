"""Changing names: what an array must be like to be published, and the options of a change."""

from __future__ import annotations

import contextlib
import grp
import math
import operator
import os
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _c
from .._arguments import encode
from .._c import View, Work
from .._dtypes import as_host, as_numpy, check_cast, supported
from .._errors import ArgumentError, Error, UncertainError, error_for, is_loss
from .._interchange import Table, lists, naming_column, refusals, split_table
from .._times import units
from .._transfers.pinned import resident_view
from .._transfers.transfer import assign
from .._unfinished import check_copied, check_finished
from .._view import Viewed

if TYPE_CHECKING:
    from .._connection import Connection

_T = TypeVar("_T")
Access = Literal["owner", "group", "everyone"]
# One array, or several under keys, or the columns of a table.
Data = Union[ArrayLike, Table]
# What the extension takes for each array: its key, its view and its unit.
Entry = tuple[bytes, View, Union[str, None]]

_ACCESS = {"owner": _c.ACCESS_OWNER, "group": _c.ACCESS_GROUP, "everyone": _c.ACCESS_EVERYONE}
_NUMBERS, _LISTS, _ARRAYS = (int, float), (list, tuple), (Viewed, np.ndarray, memoryview)
_MOST_AXES = 64


class Options(NamedTuple):
    """The fields of struct gpuoffload_publish_options."""

    access: int
    group: int
    flags: int
    if_version: int
    reserved_rows: int


class _Changes(threading.local):
    sent = 0


# Counts each thread's changes to names, so that a function which has sent one is never repeated.
changes = _Changes()


def send(change: Callable[..., _T], gpu: Connection, name: str, *arguments: object) -> _T:
    """Every change to a name goes through here."""
    changes.sent += 1
    try:
        return change(gpu._link, encode(name), *arguments)
    except Error as error:
        if not is_loss(error):
            raise
        message = f"{name!r} may or may not have been changed: {error}"
        raise error_for(error.code, message, UncertainError) from None


def _gid(access: Access, group: int | str | None) -> int:
    if group is not None and access != "group":
        raise ArgumentError(f"group {group!r} needs access='group'")
    try:
        gid = grp.getgrnam(group).gr_gid if isinstance(group, str) else group
    except KeyError:
        raise ArgumentError(f"there is no group {group!r}") from None
    if gid is None:
        gid = os.getgid() if access == "group" else 0
    if not 0 <= gid < 2**32:
        raise ArgumentError(f"{gid} is not a gid")
    return gid


def _count(value: int, what: str) -> int:
    if not 0 <= operator.index(value) < 2**63:
        raise ArgumentError(f"{what} is a whole number from 0 up, not {value}")
    return operator.index(value)


def change_options(
    if_version: int | None,
    access: Access = "owner",
    group: int | str | None = None,
    temporary: bool = False,
    reserve: int = 0,
) -> Options:
    if access not in _ACCESS:
        raise ArgumentError(f"access is one of {', '.join(_ACCESS)}, not {access!r}")
    flags = (_c.TEMPORARY if temporary else 0) | (0 if if_version is None else _c.IF_VERSION)
    version, rows = _count(if_version or 0, "if_version"), _count(reserve, "reserve")
    return Options(_ACCESS[access], _gid(access, group), flags, version, rows)


def can_publish(view: View) -> bool:
    """A name stands for all of a device buffer."""
    return (
        view.buffer.device != _c.HOST
        and view.size * view.dtype.itemsize == view.buffer.size
        and (view.is_packed or view.is_fortran)
    )


def _by_key(data: Data) -> dict[str, Any]:
    """A name's only array has the empty key."""
    data = split_table(data)
    if not isinstance(data, Mapping):
        return {"": data}
    if not 1 <= len(data) <= _c.MAX_KEYS:
        raise ArgumentError(f"a name holds 1 to {_c.MAX_KEYS} arrays, not {len(data)}")
    for key in data:
        if not isinstance(key, str):
            raise TypeError(f"a key is a string, not {key!r}")
        if not key:
            raise ArgumentError("a key cannot be empty")
    return dict(data)


def _numbers_and_unit(value: Any) -> tuple[Any, str | None]:
    """Dates and durations are stored as counts. Any other unit stays with an opened array."""
    if not isinstance(value, Viewed):
        value = as_host(value)
    if units.is_time(value.dtype):
        counts = units.counts_of(value) if isinstance(value, np.ndarray) else value.view(np.int64)
        return counts, str(units.time_dtype(value.dtype))
    publication = isinstance(value, Viewed) and _c.publication(value._view.buffer)
    unit = publication[1] if publication else None
    value = value if isinstance(value, Viewed) else as_numpy(value)
    return value, unit if units.dtype_of_unit(unit) is None else None


def _check_written(gpu: Connection, value: Any) -> None:
    """Comes before any copy or conversion, which would hide a write that failed."""
    if isinstance(value, Viewed):
        gpu = value._connection
        view: View | None = _numbers_and_unit(value)[0]._stored_view()
    else:
        view = resident_view(
            gpu._link, np.asarray(value) if isinstance(value, memoryview) else value
        )
    if view is not None:
        gpu._pending_writes.wait_for(view)
        check_copied(view)


def _check_listed(gpu: Connection, value: Any) -> None:
    """The same for each array in nested lists. One that starts with a number can hold none."""
    level = [value]
    for _ in range(_MOST_AXES):
        outer = [x for x in level if isinstance(x, _LISTS) and x and not isinstance(x[0], _NUMBERS)]
        if not outer:
            return
        level = [x for rows in outer for x in rows]
        for array in [x for x in level if isinstance(x, _ARRAYS)]:
            _check_written(gpu, array)


def _copied(work: Work, value: Any, reserve: int = 0) -> View:
    """A copy in C order on the work's device, at the start of a buffer with room for more rows."""
    if isinstance(value, Viewed):
        view = value._stored_view()
        is_near = view.buffer.link is work.link and view.buffer.device in (
            work.queue.device,
            _c.HOST,
        )
        value = value if is_near else np.asarray(value)
    else:
        value = as_numpy(value)
    dtype, shape = supported(value.dtype), value.shape
    room = (max(shape[0], reserve), *shape[1:]) if shape else shape
    copy = View.packed(
        View.allocate(work.link, work.queue.device, dtype, room).buffer, dtype, shape
    )
    assign(work, copy, value)
    return copy


def _lies_ready(work: Work, value: object) -> bool:
    """Whether it is an Array that fills a buffer of the work's device."""
    if not isinstance(value, Viewed):
        return False
    view = value._stored_view()
    is_here = view.buffer.link is work.link and view.buffer.device == work.queue.device
    return is_here and can_publish(view)


def _first_device(gpu: Connection, arrays: dict[str, Any]) -> int:
    own = (x for x in arrays.values() if getattr(x, "_connection", None) is gpu)
    return next((x.device for x in own), gpu.default_device)


def publish(gpu: Connection, name: str, data: Data, device: int | None, options: Options) -> int:
    arrays, entries = _by_key(data), list[Entry]()
    device = _first_device(gpu, arrays) if device is None else device
    with Work(gpu._default_queue(device)) as work:
        for key, given in arrays.items():
            _check_listed(gpu, given)
            with naming_column(key):
                value, unit = _numbers_and_unit(given)
            is_taken = (
                not options.reserved_rows
                and _lies_ready(work, value)
                and not _c.publication(value._view.buffer)
                and all(view.buffer is not value._view.buffer for _, view, _ in entries)
            )
            if is_taken:
                check_finished(value._view)
            else:
                _check_written(gpu, value)
            view = value._view if is_taken else _copied(work, value, options.reserved_rows)
            entries.append((encode(key), view, unit))
        work.wait()
        return send(_c.publish, gpu, name, tuple(entries), options)


def _as_timed_rows(value: Any, dtype: np.dtype[Any]) -> Any:
    """Gives dates or durations the array's unit, if that rounds none of them."""
    rows: Any = value if isinstance(value, Viewed) else as_host(units.as_times(value, dtype))
    if rows.size and rows.dtype.kind != dtype.kind:
        raise TypeError(f"an array of {dtype} cannot hold {rows.dtype}")
    is_host = isinstance(rows, np.ndarray)
    ours = units.converted(rows, dtype) if is_host else rows.astype(dtype, copy=False)
    if ours.dtype != rows.dtype and rows.size:
        common = units.exact_common(ours.dtype, rows.dtype)
        if ((ours.astype(common) if is_host else ours) != rows).any():
            raise ArgumentError(f"the rows are {rows.dtype}, and {dtype} would round some of them")
    return ours


def _loses_numbers(given: Any, floats: NDArray[Any]) -> bool:
    """Whether an integer was rounded, or a float became infinite. Neither happens below 256."""
    wide = floats.astype(np.float64)
    is_large = np.abs(wide) >= 256
    if not is_large.any():
        return False
    owns = (x.item() if hasattr(x, "item") else x for x in np.array(given, object)[is_large])
    pairs = zip(owns, wide[is_large].tolist())
    return any(own != made and (isinstance(own, int) or math.isinf(made)) for own, made in pairs)


def _as_rows(value: Any, dtype: np.dtype[Any], unit: str | None) -> Any:
    """Gives the rows the array's type if that loses nothing. Otherwise the daemon refuses them."""
    if (timed := units.dtype_of_unit(unit)) is not None:
        return _as_timed_rows(value, timed)
    if isinstance(value, _LISTS):
        own = as_numpy(lists.with_nan(value) if refusals.is_float(dtype) else value)
        if own.dtype.kind == "f" and dtype.kind in "iu":
            # NumPy makes floats of a list that has integers both below 2**63 and above it.
            exact = np.array(value, object)
            own = exact if all(isinstance(x, (int, np.integer)) for x in exact.flat) else own
        if own.size and not (own.dtype.kind in "iuO" and dtype.kind in "iu"):
            check_cast(own.dtype, np.dtype("f4") if dtype.kind == "V" else dtype, "same_kind")
        with contextlib.suppress(OverflowError, FloatingPointError), np.errstate(over="raise"):
            numbers = [int(x) for x in own.flat] if own.dtype.kind == "O" else own.tolist()
            rows = np.array(numbers, dtype).reshape(own.shape)
            if not (refusals.is_float(dtype) and _loses_numbers(value, rows)):
                return rows
        raise ArgumentError(f"the rows hold a number that does not fit {dtype}")
    value = value if isinstance(value, Viewed) else as_numpy(value)
    if value.dtype == dtype or not np.can_cast(value.dtype, dtype):
        return value
    rounds = value.dtype.kind in "iu" and dtype.kind == "f" and value.dtype.itemsize == 8
    return value if rounds else value.astype(dtype)


def _look_at(gpu: Connection, name: str) -> tuple[int, dict[str, tuple[np.dtype[Any], str | None]]]:
    """The name's device, and its types and units. No version stays open."""
    snapshot = _c.Snapshot(gpu._link, encode(name), 0)
    return snapshot.device, snapshot.describe()


def append(gpu: Connection, name: str, data: Data, options: Options) -> int:
    arrays, entries = _by_key(data), list[Entry]()
    device, described = _look_at(gpu, name)
    with Work(gpu._default_queue(device)) as work:
        for key, value in arrays.items():
            _check_listed(gpu, value)
            _check_written(gpu, value)
            with naming_column(key):
                rows = _as_rows(value, *described[key]) if key in described else value
                rows, unit = _numbers_and_unit(rows)
            is_ready = _lies_ready(work, rows) and rows._view.is_packed
            view = rows._view if is_ready else _copied(work, rows)
            entries.append((encode(key), view, unit))
        work.wait()
        return send(_c.append, gpu, name, tuple(entries), options)


def update(gpu: Connection, name: str, data: Data, options: Options) -> int:
    arrays, entries = _by_key(data), list[Entry]()
    device, _ = _look_at(gpu, name)
    with Work(gpu._default_queue(device)) as work:
        for key, given in arrays.items():
            _check_listed(gpu, given)
            with naming_column(key):
                value, unit = _numbers_and_unit(given)
            _check_written(gpu, value)
            entries.append((encode(key), _copied(work, value), unit))
        work.wait()
        return send(_c.update, gpu, name, tuple(entries), options)
