"""Shapes and axes as callers give them, and the folding of views.

A View may have any rank. The library takes four axes, so operations fold theirs before they send.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import SupportsIndex, Union

from ._c import View as View
from ._errors import ArgumentError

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
    """What the modules below Array need to know of one."""

    _view: View
    _is_writable: bool


def fold(*views: View) -> list[View]:
    """Views of one shape, with as few axes as keep the C order of them all."""
    if views[0].size == 0:
        return [view.restride((0,), (view.dtype.itemsize,)) for view in views]
    shape: list[int] = []
    steps: list[list[int]] = []
    for length, *strides in zip(views[0].shape, *(view.strides for view in views)):
        if length == 1:
            continue
        if steps and steps[-1] == [stride * length for stride in strides]:
            length *= shape.pop()
            steps.pop()
        shape.append(length)
        steps.append(strides)
    return [view.restride(shape, [step[i] for step in steps]) for i, view in enumerate(views)]


def is_full_index(key: object, selected: View) -> bool:
    """Whether it names one element, for which NumPy gives a scalar rather than a view."""
    items = key if isinstance(key, tuple) else (key,)
    return not selected.shape and not any(item is ... for item in items)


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
