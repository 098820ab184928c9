"""Submits quantiles. The daemon puts those of a row on the last axis, and NumPy puts them first."""

from __future__ import annotations

import functools
from typing import Any, Callable, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _c
from .._c import Work
from .._errors import ArgumentError
from .._transfers.transfer import prepare_outputs, read_in_turn
from .reduction import Axis, refuse_keywords
from .rows import Rows

# In the order of enum gpuoffload_quantile_method.
METHODS = ("linear", "lower", "higher", "nearest", "midpoint", "mean")
_PICKING = ("lower", "higher", "nearest")


class MedianOptions(TypedDict, total=False):
    where: ArrayLike | None
    skip_nan: bool
    keepdims: bool
    out: Any


class QuantileOptions(MedianOptions, total=False):
    method: str
    allow_empty: bool


def _fractions_of(q: ArrayLike) -> NDArray[Any]:
    fractions = np.asarray(q)
    if fractions.dtype.kind not in "biuf":
        raise TypeError(f"q must be real numbers from 0 to 1, not {fractions.dtype}")
    outside = fractions[~((fractions >= 0) & (fractions <= 1))]
    if outside.size:
        raise ArgumentError(f"a quantile must be from 0 to 1, not {outside[0]}")
    return fractions


def _result_dtype(source: np.dtype[Any], q: ArrayLike, method: str) -> np.dtype[Any]:
    """As in NumPy 2, a plain Python number leaves a float's type as it is."""
    is_weak = type(q) in (int, float) and source.kind not in "biu"
    return source if is_weak or method in _PICKING else np.dtype(np.float64)


def _with_quantiles_last(out: Any, shape: tuple[int, ...], q_shape: tuple[int, ...]) -> Any:
    if not hasattr(out, "shape"):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if out.shape != q_shape + shape:
        raise ArgumentError(f"out must have shape {q_shape + shape}, not {out.shape}")
    if len(q_shape) > 1:
        raise ArgumentError(f"with out, q must be a number or a vector, not of shape {q_shape}")
    return out.transpose(*range(1, out.ndim), 0) if q_shape else out[..., None]


def whole_quantiles(integers: Any, q: ArrayLike, axis: Axis, method: str, **options: Any) -> Any:
    """Quantiles of an Array of int64, cut to whole numbers as NumPy cuts those of durations.

    The daemon's float64 results would lose the last digits of dates in nanoseconds.
    """
    if method not in METHODS or method in _PICKING:
        return integers.quantile(q, axis, method=method, **options)
    lower, upper = (
        np.asarray(integers.quantile(q, axis, method=side, **options))
        for side in ("lower", "higher")
    )
    if method == "mean":
        floor = (lower & upper) + ((lower ^ upper) >> 1)
        return floor + ((lower ^ upper) & (floor < 0))
    weight: Any = 0.5
    if method == "linear":
        weight = np.multiply.outer(_fractions_of(q), integers.count(axis, **options) - 1.0) % 1
    gap = np.subtract(upper.view(np.uint64), lower.view(np.uint64))
    step = (gap * np.minimum(weight, 1 - weight)).astype(np.int64)
    return np.where(weight < 0.5, np.add(lower, step), np.subtract(upper, step))


def submit_quantile(
    work: Work,
    source: ArrayLike,
    q: ArrayLike,
    axis: Axis,
    /,
    *,
    method: str = "linear",
    where: ArrayLike | None = None,
    skip_nan: bool = False,
    keepdims: bool = False,
    allow_empty: bool = False,
    out: Any = None,
    **unknown: object,
) -> Callable[[], Any]:
    refuse_keywords("quantile", unknown, QuantileOptions)
    prepare_outputs(work, out)
    if method not in METHODS:
        raise ArgumentError(f"{method!r} is not a method; these are: {', '.join(METHODS)}")
    q = read_in_turn(work, q)
    fractions = _fractions_of(q)
    if method == "linear" and fractions.dtype.kind != "f":
        method = "lower"  # NumPy gives the element itself for an integer 0 or 1.
    rows = Rows(work, source, None, where, axis, None, keepdims)
    dtype = _result_dtype(rows.source.dtype, q, method)
    if allow_empty and dtype.kind in "biu":
        dtype = np.dtype(np.float64)
    given = None if out is None else _with_quantiles_last(out, rows.shape, fractions.shape)
    destination, collect = rows.output(given, dtype, (fractions.size,))
    flags, number = rows.flags | (_c.SKIP_NAN if skip_nan else 0), METHODS.index(method)
    listed = fractions.astype(np.float64).ravel()

    def submit(some: slice) -> None:
        part, packed = destination.select((..., some)), listed[some].tobytes()
        work.quantile(part, rows.source, packed, flags, rows.axis, number, rows.mask)

    for first in range(0, max(listed.size, 1), _c.MAX_QUANTILES):
        rows.send(functools.partial(submit, slice(first, first + _c.MAX_QUANTILES)))

    def finish() -> Any:
        results = collect()
        if out is not None:
            return out
        return np.moveaxis(results, -1, 0).reshape(fractions.shape + rows.shape)[()]

    return finish
