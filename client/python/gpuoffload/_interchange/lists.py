"""Holds Python's lists to the rules for columns. NumPy would make False of None, for example."""

from __future__ import annotations

import datetime
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._times.units import as_times, counts_of
from . import refusals


def _is_null(item: object) -> bool:
    """None, pandas' NA and NaT, or one of Arrow's scalars."""
    is_pandas = type(item).__name__ in ("NAType", "NaTType")
    return item is None or is_pandas or getattr(item, "is_valid", True) is False


def _nulls(objects: NDArray[Any]) -> NDArray[np.bool_]:
    return np.array([_is_null(item) for item in objects.flat], bool).reshape(objects.shape)


def with_nan(value: Any) -> Any:
    """The same nested lists, with NaN for each null."""
    own = np.asanyarray(value)
    return np.where(_nulls(own), np.nan, own).tolist() if own.dtype == object else value


def _holds_times(own: NDArray[Any]) -> bool:
    if own.dtype == object and own.size:
        return all(isinstance(item, (datetime.date, datetime.timedelta)) for item in own.flat)
    return own.dtype.kind in "mM"


def to_numpy(value: Any, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    """As numpy.asanyarray(). `wanted` is a type of numbers, or None."""
    own: NDArray[Any] = np.asanyarray(value)
    if own.dtype == object and (is_null := _nulls(own)).any():
        present = np.array(own[~is_null].tolist())
        if wanted is not None or (present.size and present.dtype.kind in "biuf"):
            dtype = refusals.dtype_with_nulls(present.dtype, wanted, int(is_null.sum()), "values")
            return to_numpy(with_nan(own), dtype if wanted is None else wanted)
    if wanted is None and isinstance(value, (list, tuple)) and _holds_times(own):
        return np.asarray(as_times(value))
    if wanted is None or own.dtype == wanted:
        return own
    if own.dtype.kind in "SU":
        raise refusals.strings("numpy.unique(return_inverse=True)")
    if own.dtype.kind in "mM":
        counts_of(own)  # This refuses NaT.
    is_exact = own.dtype == object and not refusals.is_float(wanted)
    if is_exact and any(isinstance(item, Decimal) for item in own.flat):
        raise refusals.decimals()
    return np.asanyarray(value, wanted)  # Unlike astype(), this refuses what does not fit.
