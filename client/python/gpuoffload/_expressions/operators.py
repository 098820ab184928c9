"""Python's operators on an Array. Each is the NumPy ufunc of the same meaning."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable

import numpy as np

from .._numpy.ufuncs import TEMPLATES
from .elementwise import is_operand


def _yields(array: object, other: object) -> bool:
    """By NumPy's convention, such an operand wants its own reflected operator called."""
    if hasattr(type(other), "__array_ufunc__"):
        return type(other).__array_ufunc__ is None  # type: ignore[attr-defined]
    return getattr(other, "__array_priority__", 0) > 0


def _binary(ufunc: np.ufunc, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    template = TEMPLATES.get(ufunc)

    def operator(self: Operators, other: Any) -> Any:
        operands = (other, self) if is_reflected else (self, other)
        if template is not None and is_operand(other):
            return self._compute(template, operands)
        return NotImplemented if _yields(self, other) else ufunc(*operands)

    return operator


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    template = TEMPLATES[ufunc]
    return lambda self: self._compute(template, (self,))


def _in_place(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda self, other: ufunc(self, other, out=(self,))


def _three(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], ...]:
    return _binary(ufunc), _binary(ufunc, is_reflected=True), _in_place(ufunc)


class Operators(ABC):
    @abstractmethod
    def _compute(self, template: str, operands: tuple[Any, ...]) -> Any:
        """An Array of the template's values or, as in NumPy, a scalar if it has no axes."""

    __add__, __radd__, __iadd__ = _three(np.add)
    __sub__, __rsub__, __isub__ = _three(np.subtract)
    __mul__, __rmul__, __imul__ = _three(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _three(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three(np.floor_divide)
    __mod__, __rmod__, __imod__ = _three(np.remainder)
    __lshift__, __rlshift__, __ilshift__ = _three(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _three(np.right_shift)
    __and__, __rand__, __iand__ = _three(np.bitwise_and)
    __or__, __ror__, __ior__ = _three(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _three(np.bitwise_xor)
    __matmul__, __rmatmul__, _ = _three(np.matmul)
    __divmod__, __rdivmod__, _ = _three(np.divmod)
    _, __rpow__, __ipow__ = _three(np.power)
    del _

    __eq__ = _binary(np.equal)
    __ne__ = _binary(np.not_equal)
    __lt__ = _binary(np.less)
    __le__ = _binary(np.less_equal)
    __gt__ = _binary(np.greater)
    __ge__ = _binary(np.greater_equal)

    __neg__ = _unary(np.negative)
    __pos__ = _unary(np.positive)
    __abs__ = _unary(np.absolute)
    __invert__ = _unary(np.invert)

    def __imatmul__(self, other: Any) -> Any:
        if np.ndim(other) < 2:  # The product would be broadcast back.
            raise ValueError(f"@= needs a matrix on its right, not shape {np.shape(other)}")
        return np.matmul(self, other, out=(self,))  # type: ignore[call-overload]

    def __pow__(self, exponent: Any) -> Any:
        """NumPy takes `** 2` as square(), whose type differs from power()'s for bools, and `** 0.5`
        as sqrt(), whose values differ for float16."""
        base: Any = self
        if type(exponent) is float and exponent == 0.5 and base.dtype == np.float16:
            return np.sqrt(base)
        is_square = type(exponent) is int and exponent == 2
        return np.square(base) if is_square else np.power(base, exponent)
