"""CSV files. pyarrow parses them and chooses each column's type."""

from __future__ import annotations

import codecs
import functools
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from . import csv_quotes, csv_text
from .source import LoadError, Source, TypesChanged

_BLOCK_BYTES = 2 << 20
_CONVERSION_ERROR = re.compile(r"column #(\d+): Row #(\d+): CSV conversion error.*?'(.*)'", re.S)

_TEXTS = (pa.string(), pa.binary())
_OTHER_VALUE = re.compile(r"[-+]?(inf|infinity|nan)|0x[0-9a-f]+|\d\d:\d\d(:\d\d)?", re.I)
_TOTAL = re.compile(r"\W*(grand )?(totals?|sum)\W*", re.I)

# pyarrow trims the space after a separator from numbers and dates, but not from these.
_SPELLINGS = {
    name: [
        space + word for word in getattr(pyarrow.csv.ConvertOptions(), name) for space in ("", " ")
    ]
    for name in ("null_values", "true_values", "false_values")
}

# pyarrow infers a type from the first block. If a later value does not fit, the next is tried.
_WIDER = {
    pa.null(): pa.int64(),
    pa.int64(): pa.float64(),
    pa.date32(): pa.timestamp("s"),
    pa.timestamp("s"): pa.timestamp("ns"),
    pa.timestamp("s", "UTC"): pa.timestamp("ns", "UTC"),
}


def _is_numeric(field: Any) -> bool:
    return bool(pa.types.is_integer(field.type) or pa.types.is_floating(field.type))


def _is_named_by_a_value(field: Any) -> bool:
    """Words such as NA and true count only above a column that is not text."""
    if re.match(f"{csv_text.NUMBER}|{csv_text.DATE}", field.name):
        return True
    is_word = any(field.name in words for words in _SPELLINGS.values())
    is_value = is_word or _OTHER_VALUE.fullmatch(field.name)
    return bool(is_value and field.name and field.type not in _TEXTS)


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    decimal: str | None
    encoding: str | None
    skip_rows: int | None
    names: list[str] | None


class CsvSource(Source):
    def __init__(self, path: str, dialect: Dialect, floats: list[str], is_chosen: bool) -> None:
        """`is_chosen` says that the user named columns, and so knows the header to be one."""
        super().__init__(path)
        self.dialect, self.floats, self.is_chosen = dialect, floats, is_chosen
        is_tabbed = re.search(r"\.(tsv|tab)(\.\w+)?$", path, re.I)
        self.separator = dialect.separator or ("\t" if is_tabbed else ",")
        self._check_is_text()
        inferred = self._open({}, []).schema
        self.header: list[str] = inferred.names
        self.schema = pa.schema(field.with_name(field.name.strip()) for field in inferred)
        self._check_header()
        self.types = {
            own: pa.float64() if field.name in floats and field.type != pa.bool_() else field.type
            for own, field in zip(self.header, self.schema)
        }
        # For each column of floats whose text has been read, this names an integer that they round.
        self.rounded: dict[str, str | None] = {}
        self._find_hexadecimals()
        self._check_points([own for own, kind in self.types.items() if kind == pa.float64()])

    def _stream(self) -> Any:
        """The name's ending, such as .gz, says whether to decompress it."""
        self.file = pa.OSFile(self.path)
        try:
            return pa.CompressedInputStream(self.file, pa.Codec.detect(self.path).name)
        except (TypeError, ValueError):
            return self.file

    def _text(self) -> io.TextIOWrapper:
        encoding = self.dialect.encoding or "utf-8"
        encoding = "utf-8-sig" if encoding == "utf-8" else encoding
        return io.TextIOWrapper(self._stream(), encoding, "replace", newline="")

    def _check_is_text(self) -> None:
        start = self._stream().read(4096)
        if self.dialect.encoding is None and start[:2] in (codecs.BOM_LE, codecs.BOM_BE):
            raise LoadError("is text in UTF-16; give --encoding utf-16")
        if self.dialect.encoding is None and b"\0" in start:
            raise LoadError(
                "has NUL bytes, so it is not Parquet, Arrow or CSV in UTF-8; for .npy, .npz and "
                "safetensors files use gpuoffloadctl put, and for other text give --encoding"
            )

    def _open(self, types: dict[str, Any], chosen: list[str], has_nulls: bool = True) -> Any:
        dialect, blank = self.dialect, self.separator + " \t\r\n"
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,  # Only then do its errors give the row.
            block_size=_BLOCK_BYTES,
            skip_rows=dialect.skip_rows,
            column_names=dialect.names,
            encoding=dialect.encoding or "utf8",
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=chosen,
            strings_can_be_null=has_nulls,
            **_SPELLINGS,
            decimal_point=dialect.decimal,
        )
        try:
            return pyarrow.csv.open_csv(self._stream(), reading, parsing, converting)
        except pa.ArrowInvalid as error:
            raise self._explained(error) from None

    def _read(self, types: dict[str, Any], chosen: list[str], **options: bool) -> Iterator[Any]:
        """Batches that are not empty. With none chosen, they have all the columns."""
        try:
            yield from filter(len, self._open(types, chosen, **options))
        except pa.ArrowInvalid as error:
            raise self._explained(error) from None

    def _check_header(self) -> None:
        """Either mistake would give wrong columns with no error."""
        names = self.schema.names
        for other in ";\t|" if self.dialect.separator is None else "":
            if other != self.separator and any(other in name for name in names):
                raise LoadError(
                    f"has {other!r} in its header; say what separates the columns with --separator"
                )
        if self.is_chosen or self.dialect.names:
            return
        values = [field.name for field in self.schema if _is_named_by_a_value(field)]
        if not values:
            return
        remedy = "name the columns with --names"
        if not any(_is_numeric(field) and field.name not in ("", *values) for field in self.schema):
            raise LoadError(
                f"seems to have no header, as its first row has the value {values[0]}; {remedy} "
                "or, if those are their names, list them with --columns"
            )
        self.warnings.append(
            f"took the first row for the header, though it has the value {values[0]}; "
            f"if it is data, {remedy}"
        )

    def _cause(self, finding: csv_text.Finding, first: int = 0) -> str | None:
        return finding and f"row {self.row_number(first + finding[0])} has {finding[1]}"

    def _find_hexadecimals(self) -> None:
        """As int64, pyarrow would make negative numbers of those with the top bit set."""
        integers = [own for own, kind in self.types.items() if kind == pa.int64()]
        integers = [own for own in integers if self.header.count(own) == 1]
        if not integers:
            return
        texts = next(self._read(dict.fromkeys(integers, pa.string()), integers))
        for own in integers:
            if csv_text.has_hexadecimal(texts[own]):
                self.types[own] = pa.uint64()

    def _find_late_hexadecimals(self, negative: list[str]) -> None:
        """Takes the columns that have a negative integer. Few files need to be parsed again."""
        with self._text() as text:
            blocks = iter(lambda: text.read(_BLOCK_BYTES) + text.readline(), "")
            if not any("0x" in block or "0X" in block for block in blocks):
                return
        for texts in self._read(dict.fromkeys(negative, pa.string()), negative):
            if found := [own for own in negative if csv_text.has_hexadecimal(texts[own])]:
                self.types.update(dict.fromkeys(found, pa.uint64()))
                raise TypesChanged

    def _check_points(self, floats: list[str]) -> None:
        """Reads on until each column has shown a decimal point, as most do at once."""
        causes: dict[str, str | None] = {own: None for own in floats if self.header.count(own) == 1}
        if self.separator != ";" or self.dialect.decimal is not None or not causes:
            return
        first = 0
        for texts in self._read(dict.fromkeys(causes, pa.binary()), list(causes)):
            causes = {
                own: cause or self._cause(csv_text.doubtful_point(texts[own]), first)
                for own, cause in causes.items()
                if csv_text.could_be_whole(texts[own])
            }
            if not causes:
                return
            first += len(texts)
        self.unsuitable.update({own.strip(): cause for own, cause in causes.items() if cause})

    def _explained(self, error: Exception) -> Exception:
        """Also widens a column's type, or gives the column up, if a value did not fit it."""
        failure = _CONVERSION_ERROR.search(str(error))
        if failure is None:
            if "straddl" in str(error):
                return LoadError(
                    f"has a row of over {_BLOCK_BYTES:,} bytes, or a quote that is never closed"
                )
            is_ragged = "Expected" in str(error)
            advice = (
                "; check that row, its quotes, --separator and --skip-rows" if is_ragged else ""
            )
            return LoadError(f"cannot be read: {error}{advice}")
        own = self.header[int(failure[1])]
        if self.types[own] == pa.uint64() and (cause := self.rounded.get(own)):
            self.unsuitable[own.strip()] = cause
        elif self.types[own] in _WIDER:
            self.types[own] = _WIDER[self.types[own]]
            self._check_points([own] if self.types[own] == pa.float64() else [])
        else:
            self._check_is_no_total(failure[3])
            kind = "number" if self.types[own] == pa.float64() else f"valid {self.types[own]}"
            self.unsuitable[own.strip()] = f"row {failure[2]} has {failure[3][:60]!r}, not a {kind}"
        return TypesChanged()

    def _check_is_no_total(self, value: object) -> None:
        if isinstance(value, str) and _TOTAL.fullmatch(value) and not self.is_chosen:
            raise LoadError(
                f"has a row labelled {value!r}, which would count the others twice; "
                "remove it or, if it is data, list the columns to load with --columns"
            )

    def _note_text(self, own: str, column: Any) -> None:
        cause = self._cause(csv_text.stray_value(column, self.dialect.decimal))
        self.unsuitable[own.strip()] = "it is text, since " + (
            cause or "no one type holds all its values, as when only some have a time zone"
        )

    def _check_nothing_is_rounded(self, batch: Any, floats: list[str]) -> None:
        """Only the text tells whether a large float was an integer. uint64 may then hold them."""
        floats = [own for own in floats if own not in self.rounded]
        if all((pc.max(pc.abs(batch[own])).as_py() or 0) < 2**53 for own in floats):
            return
        file, first = self.file, 0
        self.rounded.update(dict.fromkeys(floats))
        for texts in self._read(dict.fromkeys(floats, pa.string()), floats):
            for own in floats:
                finding = None if self.rounded[own] else csv_text.rounded_integer(texts[own])
                if finding:
                    self.rounded[own], self.types[own] = self._cause(finding, first), pa.uint64()
            first += len(texts)
        if any(self.rounded[own] for own in floats):
            raise TypesChanged
        self.file = file  # The reading that this interrupted goes on, and shows its progress.

    def _drop_empty_rows(self) -> None:
        """A spreadsheet saves `,,,` for the empty rows below its data. `NA,NA` is a row of data."""
        done = length = 0
        for batch in self._read(dict.fromkeys(self.header, pa.binary()), [], has_nulls=False):
            is_filled = [pc.match_substring_regex(column, r"[^ \t]") for column in batch.columns]
            if len(filled := pc.indices_nonzero(functools.reduce(pc.or_, is_filled))):
                length = done + filled[-1].as_py() + 1
            done += len(batch)
        if length < done:
            self.rows = length
            raise TypesChanged

    def _check_quotes(self) -> None:
        with self._text() as lines:
            warning = csv_quotes.check(lines, self.separator, self.dialect.skip_rows or 0)
        self.warnings += [warning] if warning else []

    def row_number(self, index: int) -> int:
        """As in pyarrow's errors and in a spreadsheet, the header and skipped rows count."""
        return index + 1 + (self.dialect.skip_rows or 0) + (self.dialect.names is None)

    def batches(self, names: list[str]) -> Iterator[Any]:
        wanted = {own: self.types[own] for own in self.header if own.strip() in names}
        # A label of totals or a stray quote can be in any column, loaded or not.
        types = {**dict.fromkeys(self.header, pa.binary()), **wanted}
        floats = [own for own in wanted if wanted[own] == pa.float64()]
        floats = [own for own in floats if own.strip() not in self.floats]
        integers = [own for own in wanted if wanted[own] == pa.int64()]
        done, last_row, negative = 0, [], set[str]()
        has_breaks = any("\n" in own or "\r" in own for own in self.header)
        for whole in self._read(types, []):
            batch = whole if self.rows is None else whole[: self.rows - done]
            if not len(batch):
                break
            for own in wanted if not done else ():
                if wanted[own] in _TEXTS:
                    self._note_text(own, batch[own])
            self._check_nothing_is_rounded(batch, floats)
            negative.update(own for own in integers if (pc.min(batch[own]).as_py() or 0) < 0)
            texts = [column for column in batch.columns if column.type in _TEXTS]
            has_breaks = has_breaks or any(map(csv_quotes.has_line_break, texts))
            done, last_row = done + len(batch), [column[-1] for column in batch.columns]
            yield batch.select(list(wanted)).rename_columns([own.strip() for own in wanted])
        if not done:
            return
        # With one column, an empty row is how a null is written.
        is_null = not any(cell.is_valid for cell in last_row)
        if is_null and self.rows is None and len(self.header) > 1:
            self._drop_empty_rows()
        if negative:
            self._find_late_hexadecimals(sorted(negative))
        if has_breaks or csv_quotes.may_end_in_a_quote(self._stream(), self.separator):
            self._check_quotes()
        for text in [cell.as_py() for cell in last_row if cell.type in _TEXTS]:
            self._check_is_no_total(text.decode("latin-1") if isinstance(text, bytes) else text)
