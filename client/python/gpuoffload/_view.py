"""Shapes and axes as callers give them, and the folding of views.

A View may have any rank. The library takes four axes, so operations fold theirs before they send.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, SupportsIndex, Union

from ._c import View as View
from ._c import Work, whole_expression
from ._errors import ArgumentError
from ._expressions.formula import Formula, Layout, Recipe, part_of

if TYPE_CHECKING:
    from ._connection import Connection

Shape = tuple[int, ...]
ShapeLike = Union[SupportsIndex, Sequence[SupportsIndex]]


def as_integers(like: ShapeLike) -> Shape:
    if isinstance(like, Iterable) and getattr(like, "shape", None) != ():
        return tuple(map(operator.index, like))
    return (operator.index(like),)  # type: ignore[arg-type]


def as_shape(like: ShapeLike) -> Shape:
    shape = as_integers(like)
    if any(not 0 <= length < 2**63 for length in shape):
        raise ArgumentError(f"shape {shape} has a length that is negative or too large")
    return shape


def as_axes(like: ShapeLike, rank: int) -> Shape:
    """Counted from the front."""
    given = as_integers(like)
    for axis in given:
        if not -rank <= axis < rank:
            raise ArgumentError(f"axis {axis} is out of range for an array of rank {rank}")
    axes = tuple(axis % rank for axis in given)
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"axes {given} name one axis twice")
    return axes


class Viewed:
    """The elements of an Array, which is what the modules below it need to know of one.

    They lie in a view of memory, or they are those of a formula: all of them, or some layout.
    """

    _connection: Connection
    _is_writable: bool
    _own_view: View
    _formula: Formula | None = None
    _layout: Layout | None = None

    @property
    def _view(self) -> View:
        """It may be a view of an expression, which can be read but has no memory."""
        formula = self._formula
        return self._own_view if formula is None else part_of(formula.view, self._layout)

    def _stored_view(self) -> View:
        if self._formula is not None:
            self._formula.evaluate()
        return self._view

    def _written_view(self) -> View:
        """From now on these are no longer a formula's elements, but those of an ordinary array."""
        view = self._stored_view()
        if self._formula is not None:
            self._formula.recipe = self._formula.view, ()
        return view

    def _recipe(self) -> Recipe | None:
        """What a plan reads for these elements, or None if it could not read them afresh."""
        if self._formula is None:
            return self._own_view, ()
        recipe = self._formula.recipe
        return recipe and (part_of(recipe[0], self._layout), recipe[1])

    def _read_view(self, work: Work) -> View:
        """The view through which this work reads the elements."""
        if self._formula is None:
            return self._own_view
        if work.queue.plan is None:
            if (whole := self._formula.view).buffer.inputs:
                self._connection._pending_reads.add(work, whole)
            return self._view  # Another thread may have stored it before it saw that read.
        recipe = self._recipe()
        if recipe is None:
            raise ArgumentError(
                "a plan's step reads an expression afresh at each replay, but this one has already "
                "been evaluated, or has an operand in ordinary memory; write it while the plan is "
                "open, over device arrays and pinned ones, or copy() it to keep its values"
            )
        for destination, source in recipe[1]:
            work.copy(destination, source)
        return recipe[0]


def can_join_axes(view: View) -> bool:
    """An expression's strides do not show which of its axes are adjacent in all its arrays."""
    whole = whole_expression(view)
    return whole is None or whole.reshape((whole.size,)) is not None


def fold(*views: View) -> list[View]:
    """Views of one shape, with as few axes as keep the C order of them all."""
    if views[0].size == 0:
        return [view.restride((0,), (view.dtype.itemsize,)) for view in views]
    joins = all(map(can_join_axes, views))
    shape: list[int] = []
    steps: list[list[int]] = []
    for length, *strides in zip(views[0].shape, *(view.strides for view in views)):
        if length == 1:
            continue
        if joins and steps and steps[-1] == [stride * length for stride in strides]:
            length *= shape.pop()
            steps.pop()
        shape.append(length)
        steps.append(strides)
    return [view.restride(shape, [step[i] for step in steps]) for i, view in enumerate(views)]


def is_full_index(key: object, selected: View) -> bool:
    """Whether it names one element, for which NumPy gives a scalar rather than a view."""
    items = key if isinstance(key, tuple) else (key,)
    return not selected.shape and not any(item is ... for item in items)


def is_in_c_order(view: View) -> bool:
    """Whether its axes lie in memory from the slowest to the fastest, if with gaps or backwards."""
    steps = [abs(step) for length, step in zip(view.shape, view.strides) if length > 1 and step]
    return steps == sorted(steps, reverse=True)


def axes_in_order(view: View, order: str) -> list[int]:
    """Its axes from the slowest to the fastest, as they lie in a copy of this order in NumPy."""
    if order not in ("C", "F", "A", "K"):
        raise ArgumentError(f"order is 'C', 'F', 'A' or 'K', not {order!r}")
    axes = list(range(len(view.shape)))
    if order == "F" or (order != "C" and view.is_fortran):
        return axes[::-1]
    if order == "K" and not view.is_packed:
        axes.sort(key=lambda axis: -abs(view.strides[axis]))
    return axes
