"""Reads a CSV column's text to say why its values cannot be loaded as pyarrow would take them.

A finding is the index of a value and what is wrong with it, or None.
"""

from __future__ import annotations

import re
from typing import Any, Optional

import pyarrow.compute as pc

Finding = Optional[tuple[int, str]]

NUMBER = r"^\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*$"
DATE = r"^\s*\d{4}-\d\d-\d\d"
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+([.,]\d+)?\s*$"
_BELOW_A_THOUSAND = r"^\s*[-+]?\d{1,3}\s*$"


def _first(mask: Any) -> int | None:
    index: int = pc.index(mask, True).as_py()
    return None if index < 0 else index


def _matches(column: Any, pattern: str) -> Any:
    return pc.match_substring_regex(column, pattern)


def has_hexadecimal(column: Any) -> bool:
    return _first(_matches(column, r"^\s*0[xX]")) is not None


def stray_value(column: Any, decimal: str | None) -> Finding:
    """One stray value makes text of a whole column. The first value shows what it was to be."""
    starts_with_date = pc.any(_matches(column.drop_null()[:1], DATE)).as_py()
    usual = DATE if starts_with_date else NUMBER.replace(".,", re.escape(decimal or "."))
    if (index := _first(pc.invert(_matches(column, usual)))) is None:
        return None
    value = column[index].as_py()
    cause = f"{value[:60]!r}, which is not {'' if starts_with_date else 'a number or '}an ISO date"
    if re.match(_THOUSANDS, str(value)):
        cause += "; if that separates thousands, save the file without such separators"
    if decimal is None and not starts_with_date and re.match(NUMBER, str(value)):
        cause += "; if that comma is a decimal point, give --decimal ,"
    return index, cause


def could_be_whole(column: Any) -> bool:
    """Where semicolons separate the columns, 1.234 often means 1234."""
    return _first(pc.invert(_matches(column, f"{_THOUSANDS}|{_BELOW_A_THOUSAND}"))) is None


def doubtful_point(column: Any) -> Finding:
    if (index := _first(_matches(column, _THOUSANDS))) is None:
        return None
    return index, (
        f"{column[index].as_py().decode()!r}, whose point may separate thousands; if it is a "
        "decimal point, give --decimal . and otherwise save the file without such separators"
    )


def rounded_integer(column: Any) -> Finding:
    """pyarrow makes floats of integers that int64 cannot hold, and of those among floats."""
    for index in pc.indices_nonzero(_matches(column, r"^\s*[-+]?\d{16,}\s*$")).to_pylist():
        value = column[index].as_py()
        if f"{abs(float(value)):.0f}" != value.strip().lstrip("+-0").rjust(1, "0"):
            return index, f"{value[:60]!r}, which float64 would round; give --float to allow that"
    return None
