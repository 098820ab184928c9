"""A connection to the daemon, from which arrays, streams, events and plans are made."""

from __future__ import annotations

import contextlib
import errno
import json
import operator
import os
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _c
from ._arguments import encode, resolve_device
from ._array import Array
from ._binned import Histogram
from ._c import Link, Queue, View
from ._computations.histogram import is_bin_count
from ._computations.histogramdd import (
    HistogramddOptions,
    PartialHistogramOptions,
    columns_of,
    for_each_axis,
    submit_histogramdd,
    submit_partial_histogram,
)
from ._computations.reduction import with_least_room
from ._dtypes import supported
from ._errors import ArgumentError, DisconnectedError, NotFoundError, VersionError, error_for
from ._expressions.pending import PendingReads, PendingWrites
from ._interchange import Table
from ._notifier import Notifier
from ._plan import Plan
from ._results import Partial
from ._sharing import names as _names
from ._sharing.names import Access, Data, change_options
from ._sharing.snapshot import opened
from ._stream import Event, Stream
from ._times.array import TimeArray
from ._times.units import is_time
from ._transfers.pinned import pinned_array, resident_view
from ._transfers.transfer import is_writable
from ._transfers.upload import upload, upload_array
from ._view import ShapeLike, as_shape

if TYPE_CHECKING:
    from typing_extensions import Unpack

Order = Literal["C", "F"]
Level = Literal["none", "rapid", "normal", "exhaustive"]

_LEVELS = {
    "none": _c.TUNE_NONE,
    "rapid": _c.TUNE_RAPID,
    "normal": _c.TUNE_NORMAL,
    "exhaustive": _c.TUNE_EXHAUSTIVE,
}


@dataclass(frozen=True)
class Device:
    """`backend` is "cuda" or "cpu". `problem` says why it is unusable, if it is."""

    index: int
    backend: str
    name: str
    uuid: str
    memory_bytes: int
    problem: str | None


def _describe_device(link: Link, index: int) -> Device:
    *texts, memory_bytes = link.describe_device(index)
    backend, name, uuid, problem = (text.decode(errors="replace") for text in texts)
    return Device(index, backend, name, uuid, memory_bytes, problem or None)


class _DefaultStreams(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[int, Stream] = {}


def _program_name() -> str | None:
    """The module of `python -m`, whose file may be any package's __main__.py, or the script."""
    module = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "__main__")
    if module != "__main__":
        return module.removesuffix(".__main__")
    if sys.argv and sys.argv[0] not in ("", "-", "-c", "-m"):
        return os.path.basename(os.path.abspath(sys.argv[0]))
    return None


def connect(
    socket: str | os.PathLike[str] | None = None,
    *,
    timeout: float | None = 60,
    command: str | None = None,
    polling: bool = True,
) -> Connection:
    """Connects to `socket`, else $GPUOFFLOAD_SOCKET, else the user's or the system's daemon.

    timeout: seconds to wait for the daemon's greeting.
    command: what `gpuoffloadctl status` calls this client; by default its script or module.
    polling: whether waits poll for some microseconds before they sleep.
    """
    command = _program_name() if command is None else command
    path, name = (None if text is None else encode(text) for text in (socket, command))
    try:
        return Connection(Link(path, name, timeout, 0 if polling else _c.CONNECT_NO_POLLING))
    except NotFoundError as error:
        raise error_for(errno.ENOENT, str(error), DisconnectedError) from None


class Connection:
    """connect() makes one. Threads may share it; a forked child needs its own."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._defaults = _DefaultStreams()
        self._notifier = Notifier(link)
        self._pending_reads = PendingReads()
        self._pending_writes = PendingWrites()
        self._plans_recording: list[weakref.ref[Plan]] = []
        self._devices = tuple(_describe_device(link, i) for i in range(link.device_count))

    def close(self) -> None:
        """Pending operations fail, and device arrays raise from now on. Pinned arrays live on."""
        self._link.close()
        self._notifier.wake_all()
        self._defaults = _DefaultStreams()

    @property
    def closed(self) -> bool:
        """Whether close() has been called."""
        return self._link.is_closed

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def devices(self) -> tuple[Device, ...]:
        """The GPUs, then the CPU. Wherever `device` is an argument, it is an index into these."""
        return self._devices

    @property
    def default_device(self) -> int:
        return self._link.default_device

    def least_loaded_device(self) -> int:
        """The usable GPU with the fewest clients, of which this one counts as one from now on."""
        return self._link.least_loaded_device()

    def _pinned(self, shape: ShapeLike, dtype: DTypeLike, order: Order, flags: int) -> NDArray[Any]:
        if order not in ("C", "F"):
            raise ArgumentError(f"order is 'C' or 'F', not {order!r}")
        lengths, element = as_shape(shape), supported(dtype)
        return pinned_array(
            View.allocate(self._link, _c.HOST, element, lengths, order == "F", flags)
        )

    def empty(self, shape: ShapeLike, dtype: DTypeLike = float, order: Order = "C") -> NDArray[Any]:
        """A NumPy array in pinned memory, which every device can use in place."""
        return self._pinned(shape, dtype, order, 0)

    def zeros(self, shape: ShapeLike, dtype: DTypeLike = float, order: Order = "C") -> NDArray[Any]:
        """As empty(), and zeroed."""
        return self._pinned(shape, dtype, order, _c.ZEROED)

    def empty_like(self, like: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """As empty(), with the shape, type and order of another array."""
        return self.empty(*_layout_of(like, dtype))

    def zeros_like(self, like: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """As zeros(), with the shape, type and order of another array."""
        return self.zeros(*_layout_of(like, dtype))

    def device_zeros(
        self, shape: ShapeLike, dtype: DTypeLike = float, *, device: int | None = None
    ) -> Array:
        """Zeros in a device's memory."""
        if is_time(np.dtype(dtype)):
            return TimeArray(self.device_zeros(shape, np.int64, device=device), np.dtype(dtype))
        device = resolve_device(self._link, device)
        view = View.allocate(self._link, device, supported(dtype), as_shape(shape))
        return Array(self, view, device)

    @overload
    def to_device(  # type: ignore[overload-overlap]
        self,
        array: Table,
        dtype: DTypeLike | Mapping[str, DTypeLike] | None = None,
        *,
        device: int | None = None,
    ) -> dict[str, Array]: ...

    @overload
    def to_device(
        self, array: object, dtype: DTypeLike | None = None, *, device: int | None = None
    ) -> Array: ...

    def to_device(self, array: Any, dtype: Any = None, *, device: int | None = None) -> Any:
        """A copy in a device's memory. A table or a mapping gives a dict of its columns.

        It takes an Array, anything that NumPy takes, Arrow's and pandas' arrays and tables, and
        tensors in host memory that offer DLPack. A null becomes NaN in floats, or else is refused.
        For a table, `dtype` may be a mapping with a type for some of the columns.
        """
        return upload(self, array, dtype, resolve_device(self._link, device))

    def _reaches(self, view: View, device: int) -> bool:
        return view.buffer.link is self._link and view.buffer.device in (device, _c.HOST)

    def asarray(self, array: ArrayLike, *, device: int | None = None) -> Array:
        """As to_device(), but with no copy of a pinned array or of one that is already there."""
        if device is None and isinstance(array, Array) and array._connection is self:
            return array
        if isinstance(array, TimeArray):
            return TimeArray(self.asarray(array._counts, device=device), array.dtype)
        device = resolve_device(self._link, device)
        view = (
            array._stored_view() if isinstance(array, Array) else resident_view(self._link, array)
        )
        if view is None or not self._reaches(view, device):
            return upload_array(self, array, None, device)
        return Array(self, view, device, is_writable(array))

    def _columns(self, sample: Any) -> list[Array]:
        """Coordinates that must be uploaded go to the device of those that need not be."""
        columns = columns_of(sample)
        device = next((each.device for each in columns if isinstance(each, Array)), None)
        return [c if isinstance(c, Array) else self.asarray(c, device=device) for c in columns]

    def histogramdd(
        self, sample: Any, bins: Any = 10, range: Any = None, **options: Unpack[HistogramddOptions]
    ) -> Histogram:
        """As numpy.histogramdd(), with up to four axes.

        sample: the coordinates on each axis, which broadcast together, or a matrix of points.
        bins, range: for each axis, a number of equal bins and their range, or the edges.
        weights, where, skip_nan, variances, accumulate: as in Array.histogram().
        out: takes bins + 3 cells on each axis. With variances, it is a pair of such arrays.
        """
        columns = self._columns(sample)
        bins, range = for_each_axis(bins, range, len(columns))
        where = options.get("where")
        timed_edges = {}
        for axis, column in enumerate(columns):
            if isinstance(column, TimeArray):
                counted = column._as_axis(bins[axis], range[axis], options)
                columns[axis], bins[axis], timed_edges[axis] = counted
            elif range[axis] is None and is_bin_count(bins[axis]) and not options.get("accumulate"):
                shape = np.broadcast_shapes(column.shape, () if where is None else np.shape(where))
                range[axis] = column.broadcast_to(shape)._extent(
                    where, options.get("skip_nan", False)
                )
        with columns[0]._begin(*columns, *options.values()) as work:
            result = work.finish(submit_histogramdd(work, columns, bins, range, **options))
        result.edges = [timed_edges.get(axis, edges) for axis, edges in enumerate(result.edges)]
        return result

    def partial_histogram(
        self, sample: Any, bins: Any, range: Any = None, **options: Unpack[PartialHistogramOptions]
    ) -> Partial:
        """The unfinished state of histogramdd(), with variances, to merge with those of other
        pieces of the data. Equal bins need a range."""
        columns = self._columns(sample)

        def attempt(span: int) -> Partial:
            with columns[0]._begin(*columns, *options.values()) as work:
                return work.finish(
                    submit_partial_histogram(work, columns, bins, range, span, **options)
                )

        return with_least_room(attempt)

    def publish(
        self,
        name: str,
        data: Data,
        *,
        access: Access = "owner",
        group: int | str | None = None,
        temporary: bool = False,
        if_version: int | None = None,
        reserve: int = 0,
        device: int | None = None,
    ) -> int:
        """Gives a name to an array, a mapping of them or a table, and returns the version's number.

        A whole Array on the device becomes read-only for good. Anything else is copied.

        access, group: who may open it. The group is this process's by default.
        temporary: keeps it only in memory, even if the daemon has a state directory.
        if_version: raises VersionError unless the name is at this version, or absent for 0.
        reserve: makes room for this many rows in all, so that no append moves the arrays.
        device: by default that of the first Array, or else the default device.
        """
        options = change_options(if_version, access, group, temporary, reserve)
        device = None if device is None else resolve_device(self._link, device)
        return _names.publish(self, name, data, device, options)

    def append(self, name: str, rows: Data, *, if_version: int | None = None) -> int:
        """Adds a copy of some rows to a name's arrays, and returns the new version's number."""
        return _names.append(self, name, rows, change_options(if_version))

    def update(self, name: str, data: Data, *, if_version: int | None = None) -> int:
        """Replaces or adds some keys, with copies, and returns the new version's number."""
        return _names.update(self, name, data, change_options(if_version))

    def open(self, name: str, timeout: float | None = 0) -> Any:
        """The current version of a name, read-only: an Array or, if it has keys, a Snapshot.

        Waits up to `timeout` seconds for the name to appear.
        """
        return opened(self, _c.open(self._link, encode(name), timeout))

    def open_or_publish(
        self, name: str, load: Callable[[], Data], *, timeout: float | None = None, **options: Any
    ) -> Any:
        """As open(), but if the name is absent, what `load()` returns is first published.

        Of all who call this together, one runs `load`. If it fails or its process dies, another
        takes over. The rest wait up to `timeout` seconds. `options` are those of publish().
        """

        def load_and_publish() -> None:
            data = load()
            with contextlib.suppress(VersionError):  # Someone has published it in another way.
                self.publish(name, data, if_version=0, **options)

        return opened(self, _c.open_or_publish(self._link, encode(name), timeout, load_and_publish))

    def unpublish(self, name: str) -> None:
        """Removes a name. Those who have it open keep their array."""
        _names.send(_c.unpublish, self, name)

    def stream(self, device: int | None = None, *, timed: bool = False) -> Stream:
        """A new stream. With `timed`, its operations have a timing()."""
        self._pending_writes.prune()
        queue = Queue(self._link, resolve_device(self._link, device), timed)
        stream = Stream(queue, self._notifier)
        self._pending_writes.watch(stream, stream._writes)
        return stream

    def default_stream(self, device: int | None = None) -> Stream:
        """The stream on which this thread's calls of Array methods run."""
        device, streams = resolve_device(self._link, device), self._defaults.by_device
        if device not in streams:
            streams[device] = self.stream(device)
        return streams[device]

    def _default_queue(self, device: int) -> Queue:
        return (self._defaults.by_device.get(device) or self.default_stream(device))._queue

    def event(self) -> Event:
        return Event(_c.Event(self._link))

    def plan(self) -> Plan:
        plan = Plan(self._link, self._notifier)
        self._plans_recording.append(weakref.ref(plan))
        self._is_recording()
        return plan

    def _is_recording(self) -> bool:
        """Whether some plan may yet take an expression as a step."""
        for reference in list(self._plans_recording):
            if (plan := reference()) is None or plan._is_finished:
                with contextlib.suppress(ValueError):  # Another thread may have removed it.
                    self._plans_recording.remove(reference)
        return bool(self._plans_recording)

    def batch(self) -> AbstractContextManager[None]:
        """Inside `with`, operations are gathered and sent together. Waiting sends them early."""
        return _c.Batch(self._link)

    def synchronize(self, timeout: float | None = None) -> None:
        """Stream.synchronize() for every stream, even a dropped one or one of an ended thread."""
        _c.synchronize(self._link, timeout)

    def status(self, timeout: float | None = None) -> dict[str, Any]:
        """What `gpuoffloadctl status --json` prints: devices, clients, names, quotas and more."""
        return dict(json.loads(_c.status(self._link, timeout)))

    def evict(self, client: int) -> None:
        """Drops the client with this `id` in the status. For root and the daemon's own user."""
        if not 0 <= operator.index(client) < 2**64:
            raise ArgumentError(f"{client} is not a client's id")
        _c.evict(self._link, operator.index(client))

    def tune(self, level: Level = "normal", *, device: int | None = None) -> dict[str, Any]:
        """Tunes one device, and gives what `gpuoffloadctl tune --json` prints for it.

        For root and the daemon's own user. Ctrl-C stops the search.
        """
        if level not in _LEVELS:
            raise ArgumentError(f"level is one of {', '.join(_LEVELS)}, not {level!r}")
        device = resolve_device(self._link, device)
        return dict(json.loads(_c.tune(self._link, device, _LEVELS[level])))


def _layout_of(like: ArrayLike, dtype: DTypeLike | None) -> tuple[ShapeLike, DTypeLike, Order]:
    if isinstance(like, Array):
        shape, own, fortran = like.shape, like.dtype, like._view.is_fortran
    else:
        array = np.asarray(like)
        shape, own, fortran = array.shape, array.dtype, array.flags.fnc
    return shape, own if dtype is None else dtype, "F" if fortran else "C"
