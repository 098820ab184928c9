"""Submits reductions. Each function returns another, which collects the results afterwards."""

from __future__ import annotations

import errno
import math
from collections.abc import Iterable, Sequence
from typing import Any, Callable, Optional, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _c
from .._c import Work
from .._dtypes import CODES, DTYPES, supported
from .._errors import ArgumentError
from .._results import OPS, Partial, Results
from .._transfers.pinned import pinned_array
from .._transfers.transfer import cast, prepare_outputs, read_in_turn
from .._view import ShapeLike, View
from .groups import Groups
from .rows import Rows

Axis = Optional[ShapeLike]


class PartialOptions(TypedDict, total=False):
    other: ArrayLike | None
    where: ArrayLike | None
    skip_nan: bool
    exact: bool
    ddof: float
    correction: float
    by: ArrayLike | None
    groups: int | None


class MethodOptions(PartialOptions, total=False):
    out: Any
    dtype: DTypeLike | None
    keepdims: bool
    segments: ArrayLike | None
    allow_empty: bool


class ReduceOptions(MethodOptions, total=False):
    axis: Axis


_MOMENTS = ("mean", "var", "std")

_INSTEAD = {
    "initial": "numpy.max(), numpy.min() and numpy.sum() do",
    "density": "numpy.histogram() and numpy.histogramdd() do",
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


def _ddof_of(work: Work, ddof: float, correction: float | None) -> float:
    ddof, correction = read_in_turn(work, ddof), read_in_turn(work, correction)
    if correction is not None and ddof != 0:
        raise ArgumentError("give either ddof or correction, which mean the same")
    given = ddof if correction is None else correction
    if not math.isfinite(given):
        raise ArgumentError(f"ddof must be finite, not {given}")
    return float(given)


def _options_of(
    rows: Rows, skip_nan: bool, exact: bool, ddof: float, flags: int = 0
) -> tuple[int, int, float, View | None, View | None, View | None]:
    """The arguments of Work.reduce() between the operations and the outputs."""
    flags |= (_c.SKIP_NAN if skip_nan else 0) | (_c.EXACT if exact else 0)
    return flags, rows.last_axes, ddof, rows.second, rows.mask, rows.segments


def _result_dtype(name: str, source: View) -> np.dtype[Any]:
    return DTYPES[_c.op_dtype(OPS[name], CODES[source.dtype])]


def _cast_source(
    work: Work, rows: Rows, names: Sequence[str], dtype: np.dtype[Any]
) -> np.dtype[Any]:
    """As NumPy's dtype=. Where that is the results' own type, a cast could only lose digits."""
    for name in names:
        own = _result_dtype(name, rows.source)
        if dtype != own and name != "sum" and (name not in _MOMENTS or dtype.kind in "biu"):
            raise ArgumentError(f"this {name} is {own}, and cannot be computed as {dtype}")
    if any(dtype != _result_dtype(name, rows.source) for name in names):
        rows.source = cast(work, rows.source, dtype)
    return dtype


def _outs_of(out: Any, names: Sequence[str]) -> Sequence[Any]:
    if out is None:
        return [None] * len(names)
    outs = out if isinstance(out, (tuple, list)) else (out,)
    if len(outs) != len(names):
        raise ArgumentError(f"out needs {len(names)} arrays, one for each operation")
    return outs


def _require_selections(work: Work, rows: Rows, names: Sequence[str]) -> None:
    """Fails the work if a line's result would be a placeholder that passes for a number.

    The daemon refuses only a whole array's extremum of nothing. So this asks for that of one
    element, selected if every line has a selection, which works in a stream or a plan as well.
    """
    is_integer = rows.source.dtype.kind in "biu"
    at_risk = ("argmin", "argmax", "min", "max") if is_integer else ("argmin", "argmax")
    extremum = next((name for name in names if name in at_risk), None)
    if extremum is None or rows.mask is None:
        return

    def reduce(name: str, source: View, out: View, where: View | None = None) -> None:
        last_axes = rows.last_axes if out.shape else 0
        work.reduce(source, OPS[name], 0, last_axes, 0, None, where, None, ((OPS[name], out),))

    lines, word, flag = rows.sent_shape, np.dtype(np.int64), np.dtype(bool)
    # One buffer holds a flag for each line, and then two words for the other results.
    end = (math.prod(lines) // word.itemsize + 1) * word.itemsize
    scratch = _c.Buffer(work.link, work.queue.device, end + 2 * word.itemsize)
    each_line, every_line = View.packed(scratch, flag, lines), View(scratch, end, flag, (), ())
    reduce("any", rows.mask, each_line)
    reduce("all", each_line, every_line)
    reduce(extremum, every_line, View(scratch, end + word.itemsize, word, (), ()), every_line)


def _refuse_beside_keys(**options: Any) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise ArgumentError(f"{name} does not go with by=")


def _submit_groups(
    groups: Groups, names: Sequence[str], out: Any, skip_nan: bool, ddof: float
) -> Callable[[], Results]:
    outputs = {
        name: groups.rows.output(given, _result_dtype(name, groups.rows.source), (groups.count,))
        for name, given in zip(names, _outs_of(out, names))
    }
    places = tuple((OPS[name], view) for name, (view, _) in outputs.items())
    groups.send(_ops_of(names), skip_nan, ddof, places)
    return lambda: Results({name: collect() for name, (_, collect) in outputs.items()}, None)


def _totals_in(room: bytes) -> Partial:
    return Partial(room[: _c.totals_describe(room)[0]])


def totals_output(
    work: Work, ops: int, cells: int, span: int
) -> tuple[View, Callable[[], Partial]]:
    """A place for totals, whose values span at most so many powers of two unless that is 0."""
    word = np.dtype(np.uint64)
    view = work.staging(word, (_c.totals_room(ops, cells, span) // word.itemsize,))
    return view, lambda: _totals_in(pinned_array(view).tobytes())


def with_least_room(attempt: Callable[[int], Partial]) -> Partial:
    """Tries the spans of totals_output() from the smallest, since the widest is seldom needed."""
    for span in 64, 512:
        try:
            return attempt(span)
        except ArgumentError as error:
            if error.code != errno.ENOBUFS:
                raise
    return attempt(0)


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
    allow_empty: bool = False,
    other: ArrayLike | None = None,
    where: ArrayLike | None = None,
    skip_nan: bool = False,
    exact: bool = False,
    ddof: float = 0,
    correction: float | None = None,
    by: ArrayLike | None = None,
    groups: int | None = None,
    **unknown: object,
) -> Callable[[], Results]:
    refuse_keywords("a reduction", unknown, ReduceOptions)
    if out is not None:
        prepare_outputs(work, out)
    ops, ddof = _ops_of(names), _ddof_of(work, ddof, correction)
    if by is not None or groups is not None:
        _refuse_beside_keys(
            axis=axis, segments=segments, keepdims=keepdims, other=other, dtype=dtype
        )
        return _submit_groups(Groups(work, source, by, groups, where), names, out, skip_nan, ddof)
    rows = Rows(work, source, other, where, axis, segments, keepdims, is_reduction=True)
    result_dtype = None if dtype is None else _cast_source(work, rows, names, supported(dtype))
    is_whole = rows.is_whole
    is_in_reply = is_whole and not rows.shape and work.queue.plan is None
    outputs = {
        name: rows.output(given, _result_dtype(name, rows.source))
        for name, given in zip(names, _outs_of(out, names))
        if given is not None or not is_in_reply
    }
    if rows.last_axes and not allow_empty:
        _require_selections(work, rows, names)
    places = tuple((OPS[name], view) for name, (view, _) in outputs.items())
    rows.send(
        lambda: work.reduce(rows.source, ops, *_options_of(rows, skip_nan, exact, ddof), places)
    )

    def finish() -> Results:
        scalars, count = work.results() if is_whole else ({}, None)
        values: dict[str, Any] = {name: scalars.get(name) for name in names}
        for name, (_, collect) in outputs.items():
            values[name] = collect()
        if result_dtype is not None and out is None:
            values = {name: value.astype(result_dtype) for name, value in values.items()}
        return Results(values, count)

    return finish


def submit_partial(
    work: Work,
    source: ArrayLike,
    names: Sequence[str],
    span: int = 0,
    /,
    *,
    other: ArrayLike | None = None,
    where: ArrayLike | None = None,
    skip_nan: bool = False,
    exact: bool = False,
    ddof: float = 0,
    correction: float | None = None,
    by: ArrayLike | None = None,
    groups: int | None = None,
    **unknown: object,
) -> Callable[[], Partial]:
    refuse_keywords("a partial reduction", unknown, PartialOptions)
    ops, ddof = _ops_of(names), _ddof_of(work, ddof, correction)
    if by is not None or groups is not None:
        _refuse_beside_keys(other=other)
        grouped = Groups(work, source, by, groups, where)
        span = 1 if grouped.rows.source.dtype.kind in "biu" else span
        totals, collect = totals_output(work, ops, grouped.count, span)
        grouped.send(ops, skip_nan, ddof, totals)
        return collect
    rows = Rows(work, source, other, where, None, None)
    rows.send(
        lambda: work.reduce(
            rows.source, ops, *_options_of(rows, skip_nan, exact, ddof, _c.PARTIAL), ()
        )
    )
    return lambda: Partial(work.partial())
