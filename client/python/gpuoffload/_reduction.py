"""Submits reductions. Each function returns another, which collects the results afterwards."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Callable, Optional, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _c
from ._c import Work
from ._dtypes import CODES, DTYPES
from ._errors import ArgumentError
from ._results import OPS, Partial, Results
from ._rows import Rows
from ._view import ShapeLike, View

Axis = Optional[ShapeLike]


class PartialOptions(TypedDict, total=False):
    other: ArrayLike | None
    where: ArrayLike | None
    skip_nan: bool
    exact: bool
    ddof: int


class MethodOptions(PartialOptions, total=False):
    out: Any
    dtype: DTypeLike | None
    keepdims: bool
    segments: ArrayLike | None


class ReduceOptions(MethodOptions, total=False):
    axis: Axis


_INSTEAD = {
    "initial": "combine the result with that value yourself",
    "density": "divide the counts by their sum and by the bins' widths",
    "mask": "use where=",
}


def refuse_keywords(what: str, unknown: Iterable[str], options: type) -> None:
    """Python's own error would name a private function, and offer no other way."""
    for name in unknown:
        advice = _INSTEAD.get(name) or f"its keywords are {', '.join(options.__annotations__)}"
        raise TypeError(f"{what} does not take {name}=; {advice}")


def _ops_of(names: Sequence[str]) -> int:
    ops = 0
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"give each operation's name as an argument of its own, not {name!r}")
        if name not in OPS:
            raise ArgumentError(f"{name!r} is not an operation; these are: {', '.join(OPS)}")
        if ops & OPS[name]:
            raise ArgumentError(f"{name} is asked for twice")
        ops |= OPS[name]
    return ops


def _options_of(
    rows: Rows, skip_nan: bool, exact: bool, ddof: int, flags: int = 0
) -> tuple[int, int, float, View | None, View | None, View | None]:
    """The arguments of Work.reduce() between the operations and the outputs."""
    if not 0 <= operator.index(ddof) < 2**32:
        raise ArgumentError(f"ddof must be at least 0 and below 2^32, not {ddof}")
    flags |= rows.flags | (_c.SKIP_NAN if skip_nan else 0) | (_c.EXACT if exact else 0)
    return flags, rows.axis, ddof, rows.second, rows.mask, rows.segments


def _result_dtype(name: str, source: View) -> np.dtype[Any]:
    return DTYPES[_c.op_dtype(OPS[name], CODES[source.dtype])]


def _outs_of(out: Any, names: Sequence[str]) -> Sequence[Any]:
    if out is None:
        return [None] * len(names)
    outs = out if isinstance(out, (tuple, list)) else (out,)
    if len(outs) != len(names):
        raise ArgumentError(f"out needs {len(names)} arrays, one for each operation")
    return outs


def submit_reduction(
    work: Work,
    source: ArrayLike,
    names: Sequence[str],
    /,
    *,
    axis: Axis = None,
    out: Any = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    segments: ArrayLike | None = None,
    other: ArrayLike | None = None,
    where: ArrayLike | None = None,
    skip_nan: bool = False,
    exact: bool = False,
    ddof: int = 0,
    **unknown: object,
) -> Callable[[], Results]:
    refuse_keywords("a reduction", unknown, ReduceOptions)
    ops = _ops_of(names)
    rows = Rows(work, source, other, where, axis, segments, keepdims)
    options = _options_of(rows, skip_nan, exact, ddof)
    for name in names if dtype is not None else ():
        if np.dtype(dtype) != (own := _result_dtype(name, rows.source)):
            raise ArgumentError(f"this {name} is always {own}, never {np.dtype(dtype)}")
    is_whole = rows.is_whole
    is_in_reply = is_whole and not rows.shape and work.queue.plan is None
    outputs = {
        name: rows.output(given, _result_dtype(name, rows.source))
        for name, given in zip(names, _outs_of(out, names))
        if given is not None or not is_in_reply
    }
    places = tuple((OPS[name], view) for name, (view, _) in outputs.items())
    work.reduce(rows.source, ops, *options, places)

    def finish() -> Results:
        scalars, count = work.results() if is_whole else ({}, None)
        values = {name: scalars.get(name) for name in names}
        for name, (_, collect) in outputs.items():
            values[name] = collect()
        return Results(values, count)

    return finish


def submit_partial(
    work: Work,
    source: ArrayLike,
    names: Sequence[str],
    /,
    *,
    other: ArrayLike | None = None,
    where: ArrayLike | None = None,
    skip_nan: bool = False,
    exact: bool = False,
    ddof: int = 0,
    **unknown: object,
) -> Callable[[], Partial]:
    refuse_keywords("a partial reduction", unknown, PartialOptions)
    ops = _ops_of(names)
    rows = Rows(work, source, other, where, None, None)
    work.reduce(rows.source, ops, *_options_of(rows, skip_nan, exact, ddof, _c.PARTIAL), ())
    return lambda: Partial(work.partial())
