"""NumPy's medians, quantiles and percentiles. They decline as those in reductions.py do."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from .._computations.quantile import METHODS
from .._view import Viewed
from .reductions import deliver


def _has_lines(a: Any) -> bool:
    """Unlike is_reducible(), this does not refuse dates and durations."""
    return issubclass(type(a), Viewed) and a.size > 0 and a.ndim > 0


def _find(skip_nan: bool, a: Any, q: Any, axis: Any, out: Any, method: str, keepdims: Any) -> Any:
    # The default of the nan forms is NumPy's marker for no value, which would count as true.
    keepdims = isinstance(keepdims, (int, np.bool_)) and bool(keepdims)
    results = a.quantile(q, axis, method=method, skip_nan=skip_nan, keepdims=keepdims)
    return deliver(results, results.dtype, out)


def _median(
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: Any = False,
) -> Any:
    if not _has_lines(a):
        return NotImplemented
    return _find(skip_nan, a, 0.5, axis, out, "mean", keepdims)


def _quantile(
    is_percent: bool,
    skip_nan: bool,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: Any = False,
    **others: Any,
) -> Any:
    """For a `q` of narrower floats, NumPy finds the place in that type, which the daemon cannot."""
    if not _has_lines(a) or method not in METHODS or method == "mean":
        return NotImplemented
    given = np.asarray(q)
    if any(value is not None for value in others.values()):
        return NotImplemented
    if given.dtype.kind not in "iu" and given.dtype != np.float64:
        return NotImplemented
    if is_percent:
        if not np.all((given >= 0) & (given <= 100)):
            raise ValueError(f"a percentile must be from 0 to 100, not {q}")
        q = q / 100 if type(q) in (int, float) else given / 100
    return _find(skip_nan, a, q, axis, out, method, keepdims)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "median": functools.partial(_median, False),
    "nanmedian": functools.partial(_median, True),
    "quantile": functools.partial(_quantile, False, False),
    "nanquantile": functools.partial(_quantile, False, True),
    "percentile": functools.partial(_quantile, True, False),
    "nanpercentile": functools.partial(_quantile, True, True),
}
