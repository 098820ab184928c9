"""Streams, which submit without waiting, and the events that order one after another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, TypeVar

from numpy.typing import ArrayLike

from . import _c
from ._binned import Histogram
from ._c import Queue, Work
from ._computations.histogram import HistogramOptions, submit_histogram
from ._computations.histogramdd import (
    HistogramddOptions,
    PartialHistogramOptions,
    submit_histogramdd,
    submit_partial_histogram,
)
from ._computations.quantile import QuantileOptions, submit_quantile
from ._computations.reduction import (
    Axis,
    PartialOptions,
    ReduceOptions,
    submit_partial,
    submit_reduction,
)
from ._computations.search import Hits, SearchOptions, submit_search
from ._computations.selection import submit_compress, submit_take
from ._computations.topk import TopK, TopKOptions, submit_topk
from ._expressions.pending import StreamWrites
from ._notifier import Notifier
from ._operation import Operation
from ._results import Partial, Results
from ._transfers.transfer import copy_to, destination_view, fill

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ._array import Array
    from ._plan import Plan

T = TypeVar("T")


class Event:
    """A point in a stream. Connection.event() makes one."""

    def __init__(self, handle: _c.Event) -> None:
        self._handle = handle

    def seconds_since(self, start: Event, timeout: float | None = None) -> float:
        """Waits for the latest records of both events, and gives the time between them."""
        return self._handle.seconds_since(start._handle, timeout)


class Stream:
    """A queue on one device, whose operations run in order. Connection.stream() makes one.

    After one fails, those behind it are cancelled until the failure has been raised: by its
    result, by that of one which it cancelled, or by synchronize().
    """

    def __init__(self, queue: Queue, notifier: Notifier) -> None:
        self._queue = queue
        self._notifier = notifier
        self._writes = StreamWrites()

    @property
    def device(self) -> int:
        return self._queue.device

    def _compute(self, submit: Callable[[Work], Callable[[], T]]) -> Operation[T]:
        """`submit` gives the function that collects the result."""
        with Work(self._queue, True) as work:
            finish = submit(work)
            if work.written:
                self._writes.add(work)
            self._notifier.note_submission(work)
            return Operation(work, finish, self._notifier)

    def _submit(self, step: Callable[[Work], None]) -> Operation[None]:
        def submit(work: Work) -> Callable[[], None]:
            step(work)
            return lambda: None

        return self._compute(submit)

    def reduce(
        self, source: ArrayLike, *ops: str, **options: Unpack[ReduceOptions]
    ) -> Operation[Results]:
        """As Array.reduce()."""
        return self._compute(lambda work: submit_reduction(work, source, ops, **options))

    def partial(
        self, source: ArrayLike, *ops: str, **options: Unpack[PartialOptions]
    ) -> Operation[Partial]:
        """As Array.partial()."""
        return self._compute(lambda work: submit_partial(work, source, ops, **options))

    def quantile(
        self, source: ArrayLike, q: ArrayLike, axis: Axis = None, **options: Unpack[QuantileOptions]
    ) -> Operation[Any]:
        """As Array.quantile()."""
        return self._compute(lambda work: submit_quantile(work, source, q, axis, **options))

    def topk(
        self, source: ArrayLike, k: int, axis: int | None = -1, **options: Unpack[TopKOptions]
    ) -> Operation[TopK]:
        """As Array.topk()."""
        return self._compute(lambda work: submit_topk(work, source, k, axis, **options))

    def histogram(
        self,
        source: ArrayLike,
        bins: ArrayLike = 10,
        range: tuple[float, float] | None = None,
        **options: Unpack[HistogramOptions],
    ) -> Operation[Histogram]:
        """As Array.histogram(), but equal bins need a range."""
        return self._compute(lambda work: submit_histogram(work, source, bins, range, **options))

    def histogramdd(
        self, sample: Any, bins: Any = 10, range: Any = None, **options: Unpack[HistogramddOptions]
    ) -> Operation[Histogram]:
        """As Connection.histogramdd(), but equal bins need a range."""
        return self._compute(lambda work: submit_histogramdd(work, sample, bins, range, **options))

    def partial_histogram(
        self, sample: Any, bins: Any, range: Any = None, **options: Unpack[PartialHistogramOptions]
    ) -> Operation[Partial]:
        """As Connection.partial_histogram()."""
        return self._compute(
            lambda work: submit_partial_histogram(work, sample, bins, range, 0, **options)
        )

    def search(
        self, matrix: ArrayLike, queries: ArrayLike, k: int, **options: Unpack[SearchOptions]
    ) -> Operation[Hits]:
        """As Array.search(). Searches on different streams can share a pass."""
        return self._compute(lambda work: submit_search(work, matrix, queries, k, **options))

    def copy(self, destination: Array | NDArray[Any], source: ArrayLike) -> Operation[None]:
        """As numpy.copyto(), to a device array or a pinned one."""
        return self._submit(lambda work: copy_to(work, destination_view(work, destination), source))

    def fill(self, destination: Array | NDArray[Any], value: ArrayLike) -> Operation[None]:
        """Sets every element of a device array or a pinned one."""
        return self._submit(lambda work: fill(work, destination_view(work, destination), value))

    def take(
        self, destination: Array | NDArray[Any], source: ArrayLike, indices: ArrayLike
    ) -> Operation[None]:
        """Writes source[indices] to a contiguous device array or pinned one of that shape."""
        return self._submit(lambda work: submit_take(work, destination, source, indices))

    def compress(
        self,
        destination: Array | NDArray[Any],
        source: ArrayLike,
        mask: ArrayLike,
        *,
        count: Array | NDArray[Any] | None = None,
    ) -> Operation[int]:
        """Writes source[mask] to the destination's first rows, and gives how many those are.

        `count`, an array of one int64, gets that number too. A plan has no other way to give it.
        """
        return self._compute(lambda work: submit_compress(work, destination, source, mask, count))

    def nonzero(
        self,
        destination: Array | NDArray[Any],
        mask: ArrayLike,
        *,
        count: Array | NDArray[Any] | None = None,
    ) -> Operation[int]:
        """As compress(), but writes numpy.flatnonzero(mask) or, to a matrix, numpy.argwhere()."""
        return self._compute(lambda work: submit_compress(work, destination, None, mask, count))

    def record(self, event: Event) -> Operation[None]:
        """Marks this point. Awaiting the operation waits for all that came before it."""
        return self._submit(lambda work: work.record(event._handle))

    def wait_event(self, event: Event) -> Operation[None]:
        """Holds the stream, not the caller, until the event's latest record is reached."""
        return self._submit(lambda work: work.wait_event(event._handle))

    def run(self, plan: Plan) -> Operation[None]:
        """Replays a finished plan as one operation."""
        return self._submit(lambda work: work.run(plan._handle))

    def synchronize(self, timeout: float | None = None) -> None:
        """Waits for all that has been submitted, and raises a failure not yet raised."""
        self._queue.synchronize(timeout)
