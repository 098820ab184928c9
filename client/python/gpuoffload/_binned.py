"""The result of a histogram, which follows the UHI plotting protocol. It needs no daemon."""

from __future__ import annotations

import functools
import itertools
import numbers
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Callable, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._errors import ArgumentError

_T = TypeVar("_T")
_OPERATORS = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor"


def _never_in_place(kind: type[_T]) -> type[_T]:
    """`histogram.counts *= 2` raises, so it must not have changed them first."""
    for name in _OPERATORS.split():
        setattr(kind, f"__i{name}__", getattr(kind, f"__{name}__"))
    return kind


@_never_in_place
class _CallableArray(np.ndarray):
    """The protocol calls `counts` and `variances`, which are arrays here."""

    call: Callable[[Any], Any]

    def __call__(self, flow: object = False) -> Any:
        """pandas and xarray call any callable value with their own data, and then get the array."""
        return self.call(flow) if isinstance(flow, (int, np.bool_)) else np.asarray(self)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain if plain.ndim else plain[()]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@functools.cache
def _callable_kind(kind: Any) -> type:
    """The same for the type of a device array, which is downloaded by the call."""

    def call(self: Any, flow: object = False) -> Any:
        return self.call(flow) if isinstance(flow, (int, np.bool_)) else self

    return _never_in_place(type(kind.__name__, (kind,), {"__call__": call}))


def _are_same(first: Any, second: Any) -> bool:
    """NumPy would round integers to compare them with floats, or take them for durations."""
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.kind in "mM" or second.dtype.kind in "mM":
        return first.dtype.kind == second.dtype.kind and np.array_equal(first, second)
    if first.dtype == second.dtype:
        return np.array_equal(first, second)
    return bool(first.tolist() == second.tolist())


class HistogramAxis:
    """The bins of one axis, as a sequence of their lower and upper edges."""

    traits = SimpleNamespace(circular=False, discrete=False, underflow=True, overflow=True)

    def __init__(self, edges: Any) -> None:
        self.edges = np.asarray(edges)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, index: int) -> tuple[float, float]:
        return self.edges[:-1][index].item(), self.edges[1:][index].item()

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return zip(self.edges[:-1].tolist(), self.edges[1:].tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HistogramAxis) and np.array_equal(self.edges, other.edges)


class Histogram:
    """Unpacks as NumPy's result does: `counts, edges = histogram`.

    counts: the count, or the sum of the weights, in each bin.
    edges: a vector or, from histogramdd(), a list of one for each axis.
    variances: the sums of the squared weights. They are NaN unless they were asked for, and
        without weights they are the counts.
    underflow, overflow, nan: what lies outside the bins. From histogramdd(), each is a tuple with
        an array for each axis, which has the bins of the other axes.
    cells: all of it in one array. On each axis the bins come first, and then those three.

    Two with the same edges add with `+`, and one scales with `*` and `/`. mplhep draws one, and
    boost-histogram converts it.
    """

    kind = "COUNT"
    __array_priority__ = 1  # NumPy's scalars then leave `factor * histogram` to __rmul__.
    cells: Any
    edges: Any

    def __init__(self, cells: Any, edges: Any, squares: Any = None) -> None:
        self.cells, self.edges, self._squares = cells, edges, squares

    @property
    def _edge_list(self) -> Sequence[Any]:
        return self.edges if isinstance(self.edges, list) else [self.edges]

    def _bins(self, cells: Any, axis: int | None = None, extra: int = 0) -> Any:
        """The bins of `cells`, or one of the extra cells of an axis."""
        key: list[Any] = [slice(len(edges) - 1) for edges in self._edge_list]
        if axis is not None:
            key[axis] = key[axis].stop + extra
        return cells[(..., *key)]

    def _extra(self, extra: int) -> Any:
        parts = [self._bins(self.cells, axis, extra)[()] for axis in range(len(self._edge_list))]
        return tuple(parts) if isinstance(self.edges, list) else parts[0]

    @property
    def underflow(self) -> Any:
        return self._extra(_c.HISTOGRAM_UNDERFLOW)

    @property
    def overflow(self) -> Any:
        return self._extra(_c.HISTOGRAM_OVERFLOW)

    @property
    def nan(self) -> Any:
        return self._extra(_c.HISTOGRAM_NAN)

    @property
    def _variance_cells(self) -> Any:
        return self.cells if self.cells.dtype.kind == "i" else self._squares

    def _arranged(self, cells: Any, flow: bool) -> Any:
        """With `flow`, each axis has underflow, the bins, and then overflow together with NaN."""
        if cells is None or not flow:
            return None if cells is None else self._bins(np.asarray(cells))
        for axis in range(-len(self._edge_list), 0):
            bins, under, over, nan = np.split(np.asarray(cells), [-3, -2, -1], axis)
            cells = np.concatenate([under, bins, over + nan], axis)
        return cells

    def values(self, flow: bool = False) -> NDArray[Any]:
        """`counts`, as a NumPy array. With `flow`, underflow comes first on each axis, and last
        comes overflow, which then has the NaNs too."""
        return np.asarray(self._arranged(self.cells, flow))

    @staticmethod
    def _callable(array: Any, call: Callable[[bool], Any]) -> Any:
        if isinstance(array, np.ndarray):
            array = array.view(_CallableArray)
        else:
            array.__class__ = _callable_kind(array.__class__)
        array.call = call
        return array

    @property
    def counts(self) -> Any:
        return self._callable(self._bins(self.cells), self.values)

    @counts.setter
    def counts(self, values: Any) -> None:
        raise AttributeError("counts cannot be replaced; scale the whole histogram with * or /")

    @property
    def variances(self) -> Any:
        cells = self._variance_cells
        known = np.broadcast_to(np.nan, self.cells.shape) if cells is None else cells
        return self._callable(self._bins(known), functools.partial(self._arranged, cells))

    @property
    def axes(self) -> tuple[HistogramAxis, ...]:
        if self.cells.ndim > len(self._edge_list):
            raise AttributeError("this is a histogram for each row, so it has no one set of axes")
        return tuple(HistogramAxis(edges) for edges in self._edge_list)

    def _to_boost_histogram_(self) -> Any:
        import boost_histogram as bh

        axes = [bh.axis.Variable(axis.edges) for axis in self.axes]
        values = self.values(flow=True)
        if self._squares is None:
            made = bh.Histogram(
                *axes,
                storage=bh.storage.Int64() if values.dtype.kind == "i" else bh.storage.Double(),
            )
            made[...] = values
            # Once it has been filled with weights, it no longer takes its values for variances.
            return made if values.dtype.kind == "i" else made.fill(*[[]] * len(axes), weight=[])
        weighted = bh.Histogram(*axes, storage=bh.storage.Weight())
        weighted[...] = np.stack([values, self._arranged(self._squares, True)], -1)
        return weighted

    def __add__(self, other: object) -> Histogram:
        if not isinstance(other, Histogram):
            return NotImplemented
        pairs = itertools.zip_longest(self._edge_list, other._edge_list, fillvalue=())
        if self.cells.shape != other.cells.shape or not all(_are_same(*pair) for pair in pairs):
            raise ArgumentError("histograms add only if they have the same shape and edges")
        cells = np.asarray(self.cells) + np.asarray(other.cells)
        variances = self._variance_cells, other._variance_cells
        if cells.dtype.kind == "i" or any(each is None for each in variances):
            return Histogram(cells, self.edges)
        return Histogram(cells, self.edges, np.asarray(variances[0]) + np.asarray(variances[1]))

    def __radd__(self, other: object) -> Histogram:
        """sum() starts from 0."""
        return self if type(other) is int and other == 0 else NotImplemented

    def _scaled(self, ufunc: np.ufunc, number: object) -> Histogram:
        if not isinstance(number, numbers.Real):
            raise TypeError(f"a histogram scales by one number, not by {type(number).__name__}")
        factor, squares = np.float64(float(number)), self._variance_cells
        if squares is not None:
            squares = ufunc(ufunc(np.asarray(squares), factor), factor)
        return Histogram(ufunc(np.asarray(self.cells), factor), self.edges, squares)

    def __mul__(self, factor: object) -> Histogram:
        return self._scaled(np.multiply, factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: object) -> Histogram:
        return self._scaled(np.divide, divisor)

    def __iter__(self) -> Iterator[Any]:
        return iter((self._bins(self.cells), self.edges))

    def __getitem__(self, index: int) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        return (
            f"Histogram(counts={self.counts!r}, edges={self.edges!r}, "
            f"underflow={self.underflow!r}, overflow={self.overflow!r}, nan={self.nan!r})"
        )
