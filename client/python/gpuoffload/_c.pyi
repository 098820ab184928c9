"""The extension in client/python/extension. Constants are gpuoffload.h's, less their prefix.

Arguments are positional. Timeouts are in seconds, and None never expires. A call that blocks
releases the GIL, and ends when a signal handler raises.
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar, final

import numpy as np

_T = TypeVar("_T")
# The two ends, and the code of their type or 0. An int stays exact if it fits 64 bits.
_Range = tuple[float, float, int]
# The bytes of the values and of their positions.
_Lists = tuple[bytearray, bytearray]
# For each array: its key or b"", all of it from the start of its buffer, and its unit.
_Named = tuple[tuple[bytes, View, str | None], ...]
# The access, group, flags, if_version and reserved_rows of struct gpuoffload_publish_options.
_Options = tuple[int, int, int, int, int]

VERSION: str
HOST: int
MAX_RANK: int
MAX_QUANTILES: int
CONNECT_NO_POLLING: int
ZEROED: int
SKIP_NAN: int
ALONG_AXIS: int
EXACT: int
PARTIAL: int
ACCUMULATE: int
HISTOGRAM_UNDERFLOW: int
HISTOGRAM_OVERFLOW: int
HISTOGRAM_NAN: int
HISTOGRAM_EXTRAS: int
MAX_AXES: int
MAX_GROUPS: int
METRIC_DOT: int
METRIC_COSINE: int
METRIC_L2: int
MAX_SEARCH_K: int
BEST_SMALLEST: int
ACCESS_OWNER: int
ACCESS_GROUP: int
ACCESS_EVERYONE: int
TEMPORARY: int
IF_VERSION: int
MAX_KEYS: int
TUNE_NONE: int
TUNE_RAPID: int
TUNE_NORMAL: int
TUNE_EXHAUSTIVE: int
PARTIAL_SIZE: int

@final
class Link:
    """A connection. It ends on close(), or with the last object that was made from it."""

    def __new__(
        cls, socket: bytes | None, command: bytes | None, timeout: float | None, flags: int, /
    ) -> Link: ...
    @property
    def device_count(self) -> int: ...
    @property
    def default_device(self) -> int: ...
    @property
    def is_closed(self) -> bool: ...
    def close(self) -> None: ...
    def describe_device(self, index: int, /) -> tuple[bytes, bytes, bytes, bytes, int]:
        """Its back end, name, UUID, problem and memory."""
    def least_loaded_device(self) -> int: ...
    def descriptor(self) -> int:
        """It is readable when dispatch() has something to do."""
    def dispatch(self) -> list[int]:
        """The tokens of the awaitable operations that have ended since the last call."""

@final
class Batch:
    def __new__(cls, link: Link, /) -> Batch: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

class _Reader(Protocol):
    def before_write(self, writer: Queue, /) -> int: ...

@final
class Buffer:
    def __new__(cls, link: Link, device: int, size: int, flags: int = 0, /) -> Buffer: ...
    @property
    def link(self) -> Link: ...
    @property
    def device(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def address(self) -> int:
        """Where pinned memory is mapped for as long as this lives, or 0."""
    @property
    def unfinished(self) -> list[Any]:
        """The writes in several parts that are not yet known to have succeeded."""
    def mark_unwritten(self, offset: int, size: int, /) -> None:
        """Keeps it from being published until these bytes have been written."""
    @property
    def inputs(self) -> list[View] | None:
        """If it is an expression, the memory that it reads. The list must not be changed."""
    def prepare_write(self, writer: Queue, /) -> None:
        """Calls its readers, as every write does before it is submitted: see add_reader()."""

@final
class View:
    """Elements of a buffer, in up to 64 axes. An operation takes at most MAX_RANK."""

    def __new__(
        cls,
        buffer: Buffer,
        offset: int,
        dtype: np.dtype[Any],
        shape: Iterable[int],
        strides: Iterable[int],
        /,
    ) -> View: ...
    @staticmethod
    def packed(
        buffer: Buffer, dtype: np.dtype[Any], shape: Iterable[int], fortran: bool = False, /
    ) -> View: ...
    @staticmethod
    def allocate(
        link: Link,
        device: int,
        dtype: np.dtype[Any],
        shape: Iterable[int],
        fortran: bool = False,
        flags: int = 0,
        /,
    ) -> View: ...
    @property
    def buffer(self) -> Buffer: ...
    @property
    def offset(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def is_packed(self) -> bool:
        """Whether it is contiguous in C order."""
    @property
    def is_fortran(self) -> bool:
        """Whether it is contiguous in Fortran order and not in C order."""
    def select(self, key: object, /) -> View:
        """NumPy's basic indexing."""
    def restride(self, shape: Iterable[int], strides: Iterable[int], /) -> View: ...
    def transpose(self, axes: Iterable[int], /) -> View: ...
    def reversed(self) -> View: ...
    def broadcast(self, shape: Iterable[int], role: str, /) -> View: ...
    def reshape(self, shape: Iterable[int], /) -> View | None:
        """The same elements in C order, or None if no strides reach them."""

@final
class Plan:
    def __new__(cls, link: Link, /) -> Plan: ...
    def finish(self) -> None: ...

@final
class Queue:
    """A stream. With `plan`, it records instead of running."""

    def __new__(cls, link: Link, device: int, timed: bool, plan: Plan = ..., /) -> Queue: ...
    @property
    def link(self) -> Link: ...
    @property
    def device(self) -> int: ...
    @property
    def plan(self) -> Plan | None: ...
    def synchronize(self, timeout: float | None, /) -> None: ...

@final
class Event:
    def __new__(cls, link: Link, /) -> Event: ...
    def seconds_since(self, start: Event, timeout: float | None, /) -> float: ...

@final
class Work:
    """The operations of one Python call. Use it in `with`, so that Ctrl-C cancels the queue."""

    def __new__(cls, queue: Queue, is_awaitable: bool = False, /) -> Work: ...
    def __enter__(self) -> Work: ...
    def __exit__(self, kind: object, value: object, traceback: object, /) -> None: ...
    @property
    def queue(self) -> Queue: ...
    @property
    def link(self) -> Link: ...
    @property
    def is_awaitable(self) -> bool: ...
    @property
    def written(self) -> set[int] | None:
        """The id() of each Buffer that it writes, if it is awaitable and there are any."""
    @property
    def succeeded(self) -> int:
        """How many of its first operations a wait has seen succeed."""
    @property
    def has_left(self) -> bool:
        """Whether its `with` statement has ended."""
    @property
    def submitted(self) -> int:
        """How many operations it has. A plan's steps do not count."""
    @property
    def token(self) -> int:
        """What Link.dispatch() lists when the last of them has ended."""
    def staging(self, dtype: np.dtype[Any], shape: Iterable[int], /) -> View:
        """New pinned memory, which a plan's step cannot have."""
    def copy(self, destination: View, source: View, /) -> None: ...
    def fill(self, destination: View, element: bytes, /) -> None: ...
    def reduce(
        self,
        source: View,
        ops: int,
        flags: int,
        last_axes: int,
        ddof: float,
        second: View | None,
        mask: View | None,
        segments: View | None,
        outputs: tuple[tuple[int, View], ...],
        /,
    ) -> None: ...
    def take(self, destination: View, source: View, indices: View, /) -> None: ...
    def compress(
        self, destination: View, count: View | None, source: View | None, mask: View, /
    ) -> None:
        """Without a source, it writes positions."""
    def quantile(
        self,
        destination: View,
        source: View,
        fractions: bytes,
        flags: int,
        axis: int,
        method: int,
        mask: View | None,
        /,
    ) -> None: ...
    def topk(
        self,
        values: View,
        positions: View,
        source: View,
        flags: int,
        axis: int,
        smallest: bool,
        first_position: int,
        mask: View | None,
        segments: View | None,
        /,
    ) -> None: ...
    def histogram(
        self,
        cells: View,
        source: View,
        flags: int,
        axis: int,
        range: _Range | None,
        edges: View | None,
        weights: View | None,
        mask: View | None,
        segments: View | None,
        variances: View | None,
        /,
    ) -> None: ...
    def histogramdd(
        self,
        axes: tuple[tuple[Any, ...], ...],
        flags: int,
        weights: View | None,
        mask: View | None,
        cells: View | None,
        variances: View | None,
        totals: View | None,
        /,
    ) -> None:
        """Each axis is its coordinates, its bins, the ends of its range, and its edges or None."""
    def group(
        self,
        values: View | None,
        keys: View | None,
        groups: int,
        ops: int,
        flags: int,
        ddof: float,
        mask: View | None,
        outputs: tuple[tuple[int, View], ...],
        totals: View | None,
        /,
    ) -> None: ...
    def search(
        self,
        scores: View,
        rows: View,
        matrix: View,
        queries: View,
        metric: int,
        filter: View | None,
        first_row: int,
        /,
    ) -> None: ...
    def record(self, event: Event, /) -> None: ...
    def wait_event(self, event: Event, /) -> None: ...
    def run(self, plan: Plan, /) -> None: ...
    def wait(self, timeout: float | None = None, /) -> None: ...
    def wait_for(self, count: int, /) -> None:
        """Waits for the first `count` operations."""
    def finish(self, read: Callable[[], _T], /) -> _T:
        """Waits, and then gives what `read` does."""
    def is_done(self) -> bool: ...
    def cancel(self) -> None: ...
    def timing(self) -> tuple[float, float]: ...
    def results(self) -> tuple[dict[str, Any], int]:
        """The scalars and the count of the last operation, which is a whole-array reduction."""
    def partial(self) -> bytes: ...

def expression(link: Link, text: str, operands: list[View | int | float], /) -> View:
    """The text calls its operands a, b, c and so on. The result has the layout of C order."""

def whole_expression(part: View, /) -> View | None:
    """All of the expression that this is a view of, or None if it is a view of memory."""

def add_reader(expression: View, reader: _Reader, /) -> bool:
    """Has reader.before_write() called before each write to an input, while the reader lives.

    That covers every stream, and the replay of every plan. It must allow for being called again,
    even by two threads at once. If it raises, so does the write, and nothing is submitted. It
    returns 0 if it has finished reading, and -1 if it must be called before later writes too. If
    its work is ahead of the writer's on one stream, it returns that work's token, and of such
    readers only the last is kept.

    Returns whether a write to an input is calling its readers now. That write may overlook a new
    expression, since a busy thread could otherwise hold it back for ever.
    """

def reduce_directly(
    queue: Queue, source: View, op: int, axis: object, vector: object = ..., /
) -> Any:
    """One reduction's result, or None, with nothing done, if it needs the general way.

    `vector` is a View or an ndarray in ordinary memory, as long as the source's last axis.
    """

def synchronize(link: Link, timeout: float | None, /) -> None: ...
def histogram_edges(
    source: np.dtype[Any], bins: int, range: _Range, /
) -> tuple[bytearray, np.dtype[Any]]:
    """The edges of equal bins as float64, and the type that they were rounded to."""

def best_merge(dtype: int, flags: int, list_count: int, best: _Lists, other: _Lists, /) -> None: ...
def partial_merge(first: bytes, following: bytes, /) -> bytes: ...
def partial_finish(partial: bytes, /) -> tuple[dict[str, Any], int]: ...
def totals_room(ops: int, cells: int, span: int, /) -> int: ...
def totals_describe(totals: bytes, /) -> tuple[int, int, int, int, list[tuple[int, int, int]]]:
    """Their size, type, operations and cells, and each axis's bins, type and edges' offset."""

def totals_merge(first: bytes, following: bytes, /) -> bytes: ...
def totals_finish(totals: bytes, op: int, cells: int, /) -> bytearray: ...
def publish(link: Link, name: bytes, arrays: _Named, options: _Options, /) -> int: ...
def append(link: Link, name: bytes, arrays: _Named, options: _Options, /) -> int: ...
def update(link: Link, name: bytes, arrays: _Named, options: _Options, /) -> int: ...
def publication(buffer: Buffer, /) -> tuple[int, str | None] | None:
    """The version and the unit of a buffer that was published or opened."""

@final
class Snapshot:
    """One version of a name. The key of a name's only array is empty."""

    def __new__(cls, link: Link, name: bytes, timeout: float | None, /) -> Snapshot: ...
    @property
    def version(self) -> int: ...
    @property
    def device(self) -> int: ...
    def describe(self) -> dict[str, tuple[np.dtype[Any], str | None]]:
        """The type and the unit under each key."""
    def view(self, key: bytes, /) -> View: ...
    def is_current(self) -> bool: ...

def open(link: Link, name: bytes, timeout: float | None, /) -> View | Snapshot: ...
def open_or_publish(
    link: Link, name: bytes, timeout: float | None, load: Callable[[], object], /
) -> Snapshot: ...
def unpublish(link: Link, name: bytes, /) -> None: ...
def check_written(buffer: Buffer, offset: int, size: int, /) -> None: ...
def is_current(buffer: Buffer, /) -> bool: ...
def status(link: Link, timeout: float | None, /) -> bytes: ...
def evict(link: Link, client: int, /) -> None: ...
def tune(link: Link, device: int, level: int, /) -> bytes: ...
def dtype_name(code: int, /) -> bytes:
    """It is empty for an unknown type, as op_name() is for an unknown operation."""

def op_name(op: int, /) -> bytes: ...
def op_dtype(op: int, source: int, /) -> int: ...
