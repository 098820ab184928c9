"""The reductions that are methods of an Array, each by NumPy's name where it has one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from ._computations.reduction import Axis, MethodOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Reducible(ABC):
    """Every method takes the keywords of reduce(), and gives its one result."""

    @abstractmethod
    def _reduce_one(self, name: str, axis: Axis, options: MethodOptions) -> Any: ...

    def sum(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The sum: float64 for floats, and exact for integers."""
        return self._reduce_one("sum", axis, options)

    def mean(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The mean, as float64."""
        return self._reduce_one("mean", axis, options)

    def var(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The variance, dividing by the count less `ddof`."""
        return self._reduce_one("var", axis, options)

    def std(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The square root of var()."""
        return self._reduce_one("std", axis, options)

    def min(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The least element, or NaN if there is one."""
        return self._reduce_one("min", axis, options)

    def max(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The greatest element, or NaN if there is one."""
        return self._reduce_one("max", axis, options)

    def argmin(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The first position of the least element, in C order."""
        return self._reduce_one("argmin", axis, options)

    def argmax(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The first position of the greatest element, in C order."""
        return self._reduce_one("argmax", axis, options)

    def count(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """How many elements take part: those that `where` and `skip_nan` leave."""
        return self._reduce_one("count", axis, options)

    def count_nonzero(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """How many elements are not zero."""
        return self._reduce_one("count_nonzero", axis, options)

    def count_nan(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """How many elements are NaN."""
        return self._reduce_one("count_nan", axis, options)

    def any(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """Whether any element is not zero."""
        return self._reduce_one("any", axis, options)

    def all(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """Whether no element is zero."""
        return self._reduce_one("all", axis, options)

    def norm1(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The sum of the absolute values."""
        return self._reduce_one("norm1", axis, options)

    def norm2(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The square root of the sum of the squares."""
        return self._reduce_one("norm2", axis, options)

    def norminf(self, axis: Axis = None, **options: Unpack[MethodOptions]) -> Any:
        """The greatest absolute value."""
        return self._reduce_one("norminf", axis, options)
