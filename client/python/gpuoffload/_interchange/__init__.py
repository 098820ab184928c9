"""Takes the arrays and tables of other libraries. None of those is imported until it is met."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any, Protocol, Union

import numpy as np
from numpy.typing import NDArray

from .._errors import ArgumentError
from . import dlpack


class _Columnar(Protocol):
    @property
    def columns(self) -> Any: ...


Table = Union[Mapping[str, Any], _Columnar]


def _is_pandas(value: object, *kinds: str) -> bool:
    """Whether it is of one of pandas' classes. It cannot be unless pandas has been imported."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(isinstance(value, attrgetter(kind)(pandas)) for kind in kinds)


def _is_arrow(value: object) -> bool:
    """Arrow's own objects, and those of libraries such as Polars and DuckDB that export them."""
    kind = type(value)
    if isinstance(value, getattr(sys.modules.get("xarray"), "DataArray", ())):
        return False  # It exports a table of its coordinates and its flattened values.
    exports = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    return exports and importlib.util.find_spec("pyarrow") is not None


def split_table(value: Any) -> Any:
    """A dict of a table's columns, or any other value in a form that can still be read.

    An Arrow stream must be read to learn what it is, and it can be read only once.
    """
    if isinstance(value, (np.ndarray, list)) or _is_pandas(value, "Series"):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if _is_pandas(value, "DataFrame"):
        return _by_name(list(value.items()))
    if not _is_arrow(value):
        return value
    from . import arrow

    table = arrow.adopt(value)
    return _by_name(table) if isinstance(table, list) else table


def rereadable(value: Any) -> Any:
    """The same data, with each Arrow stream in it read into memory."""
    if isinstance(value, Mapping):
        return {key: rereadable(each) for key, each in value.items()}
    if _is_pandas(value, "Series", "DataFrame") or not _is_arrow(value):
        return value
    from . import arrow

    return arrow.chunked(value)


def _by_name(columns: list[tuple[Any, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, column in columns:
        if str(name) in table:
            raise ArgumentError(f"two columns are called {str(name)!r}; rename one")
        table[str(name)] = column
    return table


@contextlib.contextmanager
def naming_column(key: str) -> Iterator[None]:
    """Says which column a refusal is about, unless the key is empty."""
    try:
        yield
    except (TypeError, OverflowError, ArgumentError) as error:
        error.args = (f"column {key!r}: {error}",) if key else error.args
        raise


def host_pieces(value: Any, dtype: np.dtype[Any] | None) -> list[NDArray[Any]] | None:
    """NumPy arrays that hold a foreign array's rows in turn, or None if it is for NumPy to convert.

    They share its memory where they can. `dtype`, which the caller will convert them to, decides
    whether nulls can become NaN.
    """
    if isinstance(value, (np.ndarray, np.generic, list, tuple, int, float)):
        return None
    if _is_pandas(value, "Series", "Index", "api.extensions.ExtensionArray"):
        from . import series

        return series.pieces(value, dtype)
    if _is_pandas(value, "DataFrame") or _is_arrow(value):
        column = split_table(value)
        if isinstance(column, dict):
            columns = [joined(host_pieces(each, dtype) or []) for each in column.values()]
            return [np.column_stack(columns)] if columns else None
        from . import arrow

        return arrow.pieces(column, dtype)
    return [dlpack.to_numpy(value)] if dlpack.is_host_tensor(value) else None


def joined(pieces: list[NDArray[Any]]) -> NDArray[Any]:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
