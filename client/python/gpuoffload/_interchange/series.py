"""Turns pandas' series, indexes and arrays into NumPy's."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._times.units import as_times
from . import refusals

# These are the types of Python objects, by what pandas infers about a series of them.
_INFERRED = {
    "boolean": "bool",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "integer-na": "float64",
    "date": "M8[D]",
    "empty": "float64",
}


def _objects(present: Any, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    """A series of Python objects, as pandas has for dates, for lists and for bools with nulls."""
    inferred = pd.api.types.infer_dtype(present)
    if inferred in ("string", "bytes"):
        raise refusals.strings("pandas.factorize()")
    if inferred == "decimal" and not refusals.is_float(wanted):
        raise refusals.decimals()
    if inferred == "date" and any(isinstance(each, datetime.datetime) for each in present):
        return np.asarray(as_times(present.tolist()))
    if inferred == "decimal" or inferred in _INFERRED:
        return np.array(present.tolist(), _INFERRED.get(inferred, "float64"))
    if all(isinstance(row, (list, np.ndarray)) for row in present):
        if len(shapes := sorted(set(map(np.shape, present)))) > 1:
            raise TypeError(f"the rows have shapes from {shapes[0]} to {shapes[-1]}; pad them")
        if (rows := np.stack(present.tolist())).dtype.kind not in "OSU":
            return rows
    elif (better := present.infer_objects()).dtype.kind in "iufmM":
        return _values(better, wanted)
    raise refusals.others(f"object ({inferred})")


def _values(present: Any, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    """The series has no nulls, unless they are NaN."""
    if isinstance(present.dtype, pd.DatetimeTZDtype):
        present = present.dt.tz_convert(None)
    array: NDArray[Any] = present.to_numpy(getattr(present.dtype, "numpy_dtype", None))
    return _objects(pd.Series(array, dtype=object), wanted) if array.dtype == object else array


def pieces(value: Any, wanted: np.dtype[Any] | None) -> list[NDArray[Any]]:
    """As host_pieces(). As pandas does, this counts NaN as a null."""
    series = pd.Series(value, dtype=value.dtype, copy=False)
    if isinstance(series.dtype, getattr(pd, "ArrowDtype", ())):
        from . import arrow

        return arrow.pieces(series.array.__arrow_array__(), wanted)
    if isinstance(series.dtype, pd.StringDtype):
        raise refusals.strings("pandas.factorize()")
    holds_nan = isinstance(series.dtype, np.dtype) and series.dtype.kind == "f"
    if (holds_nan and (wanted is None or refusals.is_float(wanted))) or not series.hasnans:
        return [_values(series, wanted)]
    is_present = series.notna().to_numpy()
    values = _values(series[is_present], wanted)
    dtype = refusals.dtype_with_nulls(values.dtype, wanted, len(series) - len(values), ".fillna()")
    filled = np.full((len(series), *values.shape[1:]), np.nan, dtype)
    filled[is_present] = values
    return [filled]
