"""Finds the stray quotes that make one row of several lines of a CSV file.

pyarrow accepts text after a closing quote, and a quote that is never closed. Python's csv module
can refuse both. It is much slower, so it reads only files that have a line break in some value,
or that may end inside a quote.
"""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable
from typing import Any

from .source import LoadError

_TAIL_BYTES = 4096


def has_line_break(texts: Any) -> bool:
    """Looks at all the bytes of an array of strings or binaries at once."""
    data = texts.buffers()[2]
    raw = b"" if data is None else data.to_pybytes()
    return b"\n" in raw or b"\r" in raw


def may_end_in_a_quote(stream: Any, separator: str) -> bool:
    """Whether the last value starts with a quote, and has no other. A download may stop there."""
    if stream.seekable():
        stream.seek(max(stream.size() - _TAIL_BYTES, 0))
    tail = b""
    while block := stream.read(1 << 20):
        tail = (tail + block)[-_TAIL_BYTES:]
    tail = tail.replace(b"\0", b"")  # Those are the other halves in UTF-16.
    return bool(re.search(f'[\\r\\n{re.escape(separator)}]"([^"]|"")*$', tail.decode("latin-1")))


def check(lines: Iterable[str], separator: str, skipped: int) -> str | None:
    """Raises for a stray quote. Gives a warning if valid quotes seem to enclose whole rows."""
    csv.field_size_limit(2**31 - 1)
    padding = re.compile(f'" +(?=[{re.escape(separator)}\\r\\n]|$)')
    lines = itertools.islice(lines, skipped, None)
    if separator != " ":
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader, warning = csv.reader(lines, delimiter=separator, strict=True), None
    while True:
        first = skipped + reader.line_num + 1
        try:
            row = next(reader)
        except StopIteration:
            return warning
        except csv.Error as error:
            if skipped + reader.line_num == first and "end of data" not in str(error):
                continue  # A mistake within one line loses no row.
            raise LoadError(
                f"has a quote in line {first} that is never closed, or only by a stray one in a "
                "later line; remove or close it"
            ) from None
        last = skipped + reader.line_num
        if warning is None and last > first:
            least = (len(row) - 1) * (last - first)
            if any(cell.count(separator) >= least and re.search("[\r\n]", cell) for cell in row):
                warning = (
                    f"took lines {first} to {last} as one row, since quotes enclose their line "
                    "breaks; if they are rows of their own, remove those quotes"
                )
