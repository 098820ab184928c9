"""`python -m gpuoffload put NAME FILE` loads a Parquet, Arrow or CSV file under a name."""

from __future__ import annotations

import argparse
import codecs
import importlib.util
import os
import sys
from typing import Any

from ._array import Array
from ._connection import Connection, connect
from ._errors import ArgumentError, Error
from ._sharing.names import change_options

_PROGRAM = "python -m gpuoffload"


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _character(text: str) -> str:
    character = "\t" if text in ("tab", "\\t") else text
    if len(character) != 1 or not character.isascii() or character in "\r\n":
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character, or tab")
    return character


def _encoding(text: str) -> str:
    try:
        "a".encode(text)  # This refuses the codecs that are not for text.
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no encoding {text!r}") from None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(_PROGRAM, allow_abbrev=False)
    summary = "Load the columns of a Parquet, Arrow or CSV file onto a device, under one name."
    commands = parser.add_subparsers(required=True, dest="command")
    put = commands.add_parser("put", help=summary, description=summary, allow_abbrev=False)
    put.add_argument("name", metavar="NAME")
    put.add_argument("file", metavar="FILE")
    names: dict[str, Any] = {"metavar": "A,B", "type": _names, "action": "extend"}
    add = put.add_argument
    add("--columns", **names, help="load only these, and fail if one cannot be loaded")
    add("--float", **names, default=[], help="load these as float64, with NaN for nulls")
    add("--append", action="store_true", help="add the rows to those that the name has")
    add("--access", metavar="WHO", help="owner (default), group:GROUP or everyone may read it")
    add("--temporary", action="store_true", help="do not keep the name on disk")
    add("--device", metavar="N", type=_count, help="the device, as numbered by the status")
    add("--socket", metavar="PATH", help="the daemon's socket (default $GPUOFFLOAD_SOCKET)")
    add = put.add_argument_group("options for CSV").add_argument
    add("--separator", metavar="C", type=_character, help="between columns: , (default), ; or tab")
    add("--decimal", metavar="C", type=_character, help="the decimal point: . (default) or ,")
    add("--encoding", metavar="NAME", type=_encoding, help="such as utf-16; the default is utf-8")
    add("--skip-rows", metavar="N", type=_count, help="skip this many lines before the header")
    add("--names", **names, help="the names of all columns, if the file has no header")
    return parser


def _printable(text: str) -> str:
    """A file's own text must not disturb the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _say(text: str) -> None:
    print(f"gpuoffload: {_printable(text)}", file=sys.stderr)


def _draw(line: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)


def _show_progress(fraction: float, rows: int) -> None:
    _draw(f"[{'#' * round(30 * fraction):30}] {fraction:4.0%}  {rows:,} rows")


def _load(gpu: Connection, given: argparse.Namespace) -> dict[str, Array]:
    """The columns, or none if that has failed and the cause has been given."""
    import pyarrow

    from ._tables.csv_file import CsvSource, Dialect
    from ._tables.loader import Loader, open_source
    from ._tables.source import LoadError

    dialect = Dialect(given.separator, given.decimal, given.encoding, given.skip_rows, given.names)
    try:
        try:
            source = open_source(given.file, dialect, given.float, bool(given.columns))
            loader = Loader(source, given.columns, given.float)
            columns = loader.load(gpu, given.device, _show_progress)
        finally:
            _draw("")
        for warning in source.warnings:
            _say(warning)
        for name, cause in loader.left_out.items():
            _say(f"{'cannot load' if given.columns else 'left out'} column {name!r}: {cause}")
        if loader.left_out and given.columns:
            raise LoadError("was not loaded")
        if not columns:
            advice = "; it needs one header row, and --skip-rows passes over any lines above that"
            raise LoadError(
                f"has no usable column{advice if isinstance(source, CsvSource) else ''}"
            )
    except LoadError as error:
        _say(f"{given.file} {error}")
    except Error:
        raise
    except UnicodeError as error:
        _say(f"{given.file} is not in {given.encoding or 'UTF-8'} ({error}); give its --encoding")
    except (OSError, pyarrow.ArrowException) as error:
        _say(f"cannot read {given.file}: {getattr(error, 'strerror', None) or error}")
    else:
        return columns
    return {}


def _check_hides_no_key(gpu: Connection, name: str) -> None:
    """gpuoffloadctl reads @NAME:KEY as the longest name that exists, and then a key."""
    known = {entry["name"]: entry["keys"] or [] for entry in gpu.status()["names"]}
    owners = [other for other in known if f"{name}:".startswith(f"{other}:")]
    owner = max(owners, key=len, default=name)
    if (key := name[len(owner) + 1 :]) and any(each["key"] == key for each in known[owner]):
        raise ArgumentError(f"{name} would be a new name that hides the key {key!r} of {owner}")


def _put(given: argparse.Namespace) -> int:
    access, _, group = (given.access or "owner").partition(":")
    options: dict[str, Any] = {"access": access, "temporary": given.temporary}
    options["group"] = int(group) if group.isdecimal() else group or None
    change_options(None, **options)  # A mistake here should not wait for the whole file.
    name = given.name.removeprefix("@")
    with connect(given.socket) as gpu:
        if given.append:
            given.device = gpu.open(name).device
        elif ":" in name:
            _check_hides_no_key(gpu, name)
        if not (columns := _load(gpu, given)):
            return 1
        if given.append:
            gpu.append(name, columns)
        else:
            gpu.publish(name, columns, **options)
        width = max(len(_printable(key)) for key in columns)
        for key, array in columns.items():
            print(f"{_printable(key):{width}}  {array.dtype} {array.shape}")
    return 0


def main() -> int:
    parser = _parser()
    given = parser.parse_args()
    if given.append and (given.access or given.temporary or given.device is not None):
        parser.error("--append keeps the name's --access, --temporary and --device")
    if importlib.util.find_spec("pyarrow") is None:
        _say("put needs pyarrow: pip install pyarrow, or this package with its extra [tables]")
        return 1
    try:
        return _put(given)
    except (Error, TypeError, OverflowError) as error:
        _say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    # A thread of pyarrow's that calls into Python while that shuts down would abort the process.
    os._exit(status)
