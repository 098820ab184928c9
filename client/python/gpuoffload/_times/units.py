"""NumPy's dates and durations on the host, and exact conversions between their units.

A device holds them as int64 counts of their unit. It has no NaT, which is the least int64.
"""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._errors import ArgumentError

MAX_COUNT = 2**63 - 1

_MONTHS = {"Y": 12, "M": 1}
_ATTOSECONDS = {
    **{unit: 1000**i for i, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])},
    **{unit: n * 10**18 for unit, n in {"m": 60, "h": 3600, "D": 86400, "W": 604800}.items()},
}
_DAYS_IN_400_YEARS = 146_097
_DAYS_BEFORE_1970, _MONTHS_BEFORE_1970 = 719_468, 12 * 1970 - 2  # These count from 1 March of 0.
_UNIT = re.compile(rf"(datetime|timedelta)64\[([1-9]\d{{0,8}})?(Y|M|{'|'.join(_ATTOSECONDS)})\]")


def is_time(dtype: np.dtype[Any] | None) -> bool:
    return dtype is not None and dtype.kind in "mM"


def time_dtype(like: DTypeLike) -> np.dtype[Any]:
    """The type in this machine's byte order. It must have a unit."""
    dtype: np.dtype[Any] = np.dtype(like).newbyteorder("=")
    if np.datetime_data(dtype)[0] == "generic":
        raise TypeError(f"{dtype} has no unit; give one, as in '{dtype}[s]'")
    return dtype


def dtype_of_unit(unit: str | None) -> np.dtype[Any] | None:
    """The type that a named array's unit stands for. A C program may have given it any text."""
    return np.dtype(unit) if unit and _UNIT.fullmatch(unit) else None


def with_kind(kind: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type of dates ("M") or durations ("m") that has the same unit."""
    unit, multiple = np.datetime_data(dtype)
    return np.dtype(f"{kind}8[{multiple}{unit}]")


def is_calendar(dtype: np.dtype[Any]) -> bool:
    """Months and years have no fixed length."""
    return np.datetime_data(dtype)[0] in _MONTHS


def ratio(source: np.dtype[Any], target: np.dtype[Any]) -> Fraction:
    """How many of the target's units one of the source's is."""
    if is_calendar(source) != is_calendar(target):
        raise TypeError(
            f"{source} cannot become {target} on a device, because months and years vary in "
            "length; convert it with NumPy"
        )
    lengths = _MONTHS if is_calendar(source) else _ATTOSECONDS
    (unit, multiple), (other, other_multiple) = map(np.datetime_data, (source, target))
    return Fraction(lengths[unit] * multiple, lengths[other] * other_multiple)


def exact_common(first: np.dtype[Any], second: np.dtype[Any]) -> np.dtype[Any]:
    """A type that holds both exactly. For weeks and months, NumPy's own choice is weeks."""
    is_mixed = first.kind == second.kind == "M" and is_calendar(first) != is_calendar(second)
    return np.result_type(first, second, "M8[D]" if is_mixed else first)


def months_of_days(days: Any) -> Any:
    """Both count from 1970. Years start in March here, so that a leap day ends its year."""
    quarters = 4 * (days + _DAYS_BEFORE_1970) + 3
    in_century = quarters % _DAYS_IN_400_YEARS | 3
    year, day = 100 * (quarters // _DAYS_IN_400_YEARS) + in_century // 1461, in_century % 1461 // 4
    return 12 * year + (5 * day + 2) // 153 - _MONTHS_BEFORE_1970


def first_days(months: Any) -> Any:
    """The day on which each month starts, in the terms of months_of_days()."""
    year, month = divmod(months + _MONTHS_BEFORE_1970, 12)
    leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * month + 2) // 5 - _DAYS_BEFORE_1970


def _check_range(counts: Any, source: np.dtype[Any], target: np.dtype[Any], scale: Any) -> None:
    """NumPy's own conversions wrap around in silence."""
    if not counts.size:
        return
    is_host = isinstance(counts, (np.ndarray, np.generic))
    for count in map(int, (counts.min(), counts.max()) if is_host else counts.reduce("min", "max")):
        if abs(count * scale) > MAX_COUNT:
            raise OverflowError(f"{np.int64(count).view(source)} is out of the range of {target}")


def rescaled(counts: Any, source: np.dtype[Any], target: np.dtype[Any]) -> Any:
    """Counts of another unit, rounded down. They may be on a device or on the host."""
    if source.kind == target.kind == "M" and is_calendar(source) != is_calendar(target):
        months, days = np.dtype("M8[M]"), np.dtype("M8[D]")
        # A month has at most 31 days, and months_of_days() counts quarters of a day.
        if is_calendar(source):
            own, other, growth = months, days, 32
        else:
            own, other, growth = days, months, 5
        counts = rescaled(counts, source, own)
        if ratio(source, own) * growth >= 1:  # A finer unit has no count that could overflow.
            _check_range(counts, own, other, growth)
        convert = first_days if is_calendar(source) else months_of_days
        return rescaled(convert(counts), other, target)
    scale = ratio(source, target)
    up, down = scale.numerator, scale.denominator
    if up * down > MAX_COUNT:
        raise OverflowError(f"the units of {source} and {target} are too far apart to convert")
    if scale > 1:
        _check_range(counts, source, target, scale)
    if up > 1 and down > 1:
        return counts // down * up + counts % down * up // down
    return counts * up if up > 1 else counts // down if down > 1 else counts


def counts_of(array: NDArray[Any]) -> NDArray[np.int64]:
    """A view of the counts, or a copy if their byte order is foreign."""
    counts = array.astype(array.dtype.newbyteorder("="), copy=False).view(np.int64)
    if counts.size and counts.min() < -MAX_COUNT:
        raise ArgumentError(
            f"{np.isnat(array).sum():,} of the values are NaT, which a device cannot hold; drop or "
            "replace those, which numpy.isnat() finds"
        )
    return counts


def _has_unit(dtype: np.dtype[Any] | None) -> bool:
    return dtype is not None and is_time(dtype) and np.datetime_data(dtype)[0] != "generic"


def converted(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As astype(), but it raises where that would wrap."""
    if array.dtype.kind in {"M": "OSU", "m": "O"}.get(dtype.kind, ""):
        array = array.astype("U") if array.dtype.kind == "S" else array
        array = np.asarray(as_times(array.tolist(), dtype))
    is_alike = array.dtype.kind == dtype.kind and _has_unit(array.dtype) and _has_unit(dtype)
    if not is_alike or not array.size or array.dtype == dtype:
        return array.astype(dtype, copy=False)
    counts = np.asarray(rescaled(counts_of(array), array.dtype, dtype), np.int64)
    return counts.view(time_dtype(dtype))


def _gathered(items: list[Any]) -> NDArray[Any]:
    """As numpy.array(), in a unit that holds every item exactly. It raises if none does."""
    dtypes = {item.dtype for item in items if _has_unit(getattr(item, "dtype", None))}
    if len(dtypes) < 2:
        return np.array(items)
    if len({dtype.kind for dtype in dtypes}) > 1:
        raise TypeError("a list cannot hold both dates and durations")
    common = functools.reduce(exact_common, sorted(dtypes, key=is_calendar))
    others = dtypes - {common}
    exact = [
        converted(np.asarray(x), common) if getattr(x, "dtype", None) in others else x
        for x in items
    ]
    return np.array(exact, common)


def _parsed(text: str) -> Any:
    """NumPy takes the unit from the last digit, even if the date is then out of its range."""
    date = np.datetime64(text)
    if "." in text and not np.isnat(date):
        per_second = ratio(np.dtype("M8[s]"), date.dtype)
        if int(date.view(np.int64)) // per_second != int(np.datetime64(text, "s").view(np.int64)):
            raise OverflowError(
                f"{text!r} is out of the range of {date.dtype}; give fewer decimals"
            )
    return date


def _list_as_times(values: Sequence[Any], wanted: np.dtype[Any] | None) -> NDArray[Any]:
    items = [as_times(item, wanted) for item in values]
    if wanted is not None and _has_unit(wanted):
        dtypes = {np.asarray(item).dtype for item in items}
        if other := {dtype for dtype in dtypes if is_time(dtype) and dtype.kind != wanted.kind}:
            raise TypeError(f"an array of {wanted} cannot hold {other.pop()}")
        if 0 < sum(map(_has_unit, dtypes)) < len(dtypes):
            items = [x if _has_unit(np.asarray(x).dtype) else np.array(x, wanted) for x in items]
    return _gathered(items)


def as_times(value: Any, wanted: np.dtype[Any] | None = None) -> Any:
    """Turns ISO text, and the dates and durations of Python and pandas, into NumPy's.

    Plain numbers among them are counts of the `wanted` type, and so is the text of a duration.
    """
    if isinstance(value, (list, tuple)):
        return _list_as_times(value, wanted)
    if isinstance(value, str) and wanted is not None and wanted.kind == "m":
        return np.array(value).astype(wanted)
    if isinstance(value, str) and re.fullmatch(r"\s*\d{5,}\s*", value):
        raise ArgumentError(f"{value!r} would be read as a year; write a date as YYYY-MM-DD")
    if isinstance(value, (datetime.date, datetime.timedelta)) and hasattr(value, "to_numpy"):
        return value.to_numpy()
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(value, (datetime.date, str)):
        return _parsed(value) if isinstance(value, str) else np.datetime64(value)
    if isinstance(value, datetime.timedelta):
        if abs(value // value.resolution) > MAX_COUNT:
            raise OverflowError(f"{value} is out of the range of timedelta64[us]")
        return np.timedelta64(value)
    return value


def exact_count(scalar: NDArray[Any], dtype: np.dtype[Any]) -> Fraction:
    """A date or a duration in another's unit. One within a month counts as the middle of that."""
    count = int(counts_of(scalar))
    if np.datetime_data(scalar.dtype)[0] == "generic":
        return Fraction(count)
    if dtype.kind == "M" and is_calendar(scalar.dtype) and not is_calendar(dtype):
        return exact_count(converted(scalar, np.dtype("M8[D]")), dtype)
    if dtype.kind == "M" and is_calendar(dtype) and not is_calendar(scalar.dtype):
        start = converted(scalar, dtype)
        return int(counts_of(start)) + Fraction(int(start != scalar), 2)
    return count * ratio(scalar.dtype, dtype)
