"""Turns one elementwise operation on arrays and numbers into an expression.

An operation is a template in the library's language, such as "{0} + {1}". The library knows
NumPy's rules for types, so nothing here depends on them.
"""

from __future__ import annotations

import errno
import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Union, cast

import numpy as np

from .. import _c
from .._c import View, Work
from .._dtypes import CODES, as_numpy, name_of
from .._errors import Error
from .._transfers.pinned import resident_view
from .._transfers.transfer import duplicate, in_memory, low_rank_parts
from .._view import Viewed, fold
from .formula import Formula, Recipe, layout_of, part_of

if TYPE_CHECKING:
    from .._connection import Connection

Value = Union[View, int, float]

_NAMES = "abcdef"
_MAY_COMPLAIN = re.compile(r"//|%|power|int").search
_PYTHON_ERRORS = {errno.EDOM: TypeError, errno.EOVERFLOW: OverflowError}


def is_operand(value: object) -> bool:
    """Whether an expression can take it as it is. A subclass may have rules of its own."""
    if type(value) in (int, float, bool) or isinstance(value, Viewed):
        return True
    is_numpy = type(value) in (np.ndarray, np.memmap) or isinstance(value, np.generic)
    return is_numpy and value.dtype.newbyteorder("=") in CODES  # type: ignore[attr-defined]


@functools.lru_cache(maxsize=1024)
def _text(template: str, *terms: str) -> str:
    return template.format(*terms)


class Elementwise:
    """One operation. Its operands are read when it is made, and ordinary memory is uploaded."""

    __slots__ = ("connection", "device", "operands", "reads_pinned", "text", "values")

    def __init__(
        self, connection: Connection, device: int, template: str, operands: Sequence[Any]
    ) -> None:
        self.connection = connection
        self.device = device
        self.operands = operands
        self.reads_pinned = False
        self.values: list[Value] = []
        self.text = _text(template, *map(self._add, operands, _NAMES))

    def _add(self, operand: Any, name: str) -> str:
        """Appends the operand's value, and gives the text that stands for it."""
        if isinstance(operand, Viewed):
            value = operand._view
        elif type(operand) is float or (type(operand) is int and abs(operand) < 2**63):
            self.values.append(operand)
            return name
        elif type(operand) in (int, bool):
            self.values.append(0)
            return f"({operand})"
        else:
            value = resident_view(self.connection._link, operand)  # type: ignore[assignment]
            if value is None and operand.ndim == 0:
                number = float(operand) if operand.dtype.kind in "fV" else operand.item()
                return f"{name_of(operand.dtype)}({self._add(number, name)})"
            if value is None:
                with self._begin() as work:
                    value = duplicate(work, as_numpy(operand))
                    work.wait()
        self.reads_pinned |= bool(value.buffer.address)
        self.values.append(value)
        return name

    def _begin(self) -> Work:
        return Work(self.connection._default_queue(self.device))

    def _expression(self, values: list[Value]) -> View:
        try:
            return _c.expression(self.connection._link, self.text, values)
        except Error as error:
            if error.code == errno.EINVAL:
                _broadcast(values)  # NumPy's message names the shapes and not our variables.
            message = str(error).partition(": ")[2] if str(error).startswith("column") else None
            if message is None or error.code == errno.E2BIG:
                raise
            raise _PYTHON_ERRORS.get(error.code, type(error))(message) from None

    def _expression_within_limits(self) -> View:
        """If the whole is too large, its operands are evaluated one by one until it fits."""
        for index, operand in enumerate(self.operands):
            try:
                return self._expression(self.values)
            except Error as error:
                if error.code != errno.E2BIG:
                    raise
            if isinstance(operand, Viewed) and operand._formula is not None:
                operand._formula.evaluate()
                old = cast(View, self.values[index])
                self.values[index] = part_of(operand._formula.view, layout_of(old))
        return self._expression(self.values)

    def _recipe(self) -> Recipe | None:
        """The same operation on what a plan would read, if it can read all the operands afresh."""
        values, stores = list(self.values), list[tuple[View, View]]()
        for index, operand in enumerate(self.operands):
            if isinstance(operand, Viewed):
                recipe = operand._recipe()
                if recipe is None:
                    return None
                values[index] = recipe[0]
                stores += [store for store in recipe[1] if store not in stores]
            elif isinstance(values[index], View) and not self._is_pinned(operand):
                return None
        if any(isinstance(value, View) and value.rank > _c.MAX_RANK for value in values):
            return None
        for index, value in enumerate(values):
            try:
                expression = self._expression(values)
            except Error as error:
                if error.code != errno.E2BIG:
                    raise
            else:
                return expression, tuple(stores)
            if isinstance(value, View) and value.buffer.inputs:
                stored = View.allocate(value.buffer.link, self.device, value.dtype, value.shape)
                stores.append((stored, value))
                values[index] = stored
        return self._expression(values), tuple(stores)

    def _is_pinned(self, operand: object) -> bool:
        return resident_view(self.connection._link, operand) is not None

    def _is_fresh(self) -> bool:
        """Whether each value is the very one that a plan would read."""
        for operand, value in zip(self.operands, self.values):
            if isinstance(operand, Viewed):
                formula = operand._formula
                recipe = None if formula is None else formula.recipe
                if formula is not None and (recipe is None or recipe[0] is not formula.view):
                    return False
            elif type(value) is View and not self._is_pinned(operand):
                return False
        return True

    def _must_complain_now(self, view: View) -> bool:
        """Errors, and a numpy.errstate() that may soon end, apply where it is written."""
        if not _MAY_COMPLAIN(self.text) or view.dtype.kind not in "iu":
            return False
        if self.text.startswith("power"):
            exponent = self.values[1]
            return isinstance(exponent, View) and exponent.dtype.kind == "i"
        modes = np.geterr()
        return (modes["divide"], modes["invalid"]) != ("warn", "warn")

    def _has_high_rank(self) -> bool:
        for value in self.values:  # noqa: SIM110 - A generator would take four times as long.
            if type(value) is View and value.rank > _c.MAX_RANK:
                return True
        return False

    def _fold(self) -> tuple[int, ...]:
        """Gives the views one shape with as few axes as can be, and returns the original shape."""
        shape = _broadcast(self.values)
        views = [v.broadcast(shape, "an operand") for v in self.values if isinstance(v, View)]
        folded = iter(fold(*views))
        self.values = [next(folded) if isinstance(v, View) else v for v in self.values]
        return shape

    def _store_by_parts(self) -> View:
        """For folded views that still have more axes than the library takes."""
        views = [value for value in self.values if isinstance(value, View)]

        def part_expression(parts: list[View]) -> View:
            each = iter(parts)
            return self._expression([next(each) if isinstance(v, View) else v for v in self.values])

        for view in views:
            self.connection._pending_writes.wait_for(view)
        with self._begin() as work:
            views = [in_memory(work, view) for view in views]
            dtype = part_expression([view.restride((), ()) for view in views]).dtype
            stored = View.allocate(work.link, self.device, dtype, views[0].shape)
            for destination, *parts in low_rank_parts(stored, *views):
                work.copy(destination, part_expression(parts))
            work.wait()
        return stored

    def formula(self) -> tuple[Formula, tuple[int, ...] | None]:
        """Gives the elements, and their shape if that is not the shape of the formula's view."""
        shape = None
        if self._has_high_rank():
            shape = self._fold()
            if self._has_high_rank():
                return Formula(self.connection, self.device, self._store_by_parts(), None), shape
        is_recording = bool(self.connection._plans_recording) and self.connection._is_recording()
        recipe = self._recipe() if is_recording and shape is None else None
        view = self._expression_within_limits()
        if self._is_fresh():
            recipe = view, ()
        formula = Formula(self.connection, self.device, view, recipe)
        if self.reads_pinned or self._must_complain_now(
            view
        ):  # NumPy changes pinned memory unseen.
            formula.evaluate()
            formula.recipe = recipe if is_recording else None
        return formula, shape

    def is_outdated(self) -> bool:
        """Whether an operand has since been stored, as it is before another thread's write."""
        for operand, value in zip(self.operands, self.values):
            formula = getattr(operand, "_formula", None)
            if formula is not None and formula.view.buffer is not cast(View, value).buffer:
                return True
        return False

    def view(self) -> View:
        """The elements as they are now, for a caller who uses them before anything is written."""
        if not self._has_high_rank():
            return self._expression_within_limits()
        formula, shape = self.formula()
        return View.packed(formula.view.buffer, formula.view.dtype, shape or ())


def _broadcast(values: list[Value]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(value.shape for value in values if isinstance(value, View)))
