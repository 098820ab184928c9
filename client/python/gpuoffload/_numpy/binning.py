"""NumPy's bincount and its histograms with several axes. The sums of weights are exact."""

from __future__ import annotations

import math
import operator
from typing import Any, Callable

import numpy as np

from .. import _c
from .._computations.histogram import is_bin_count
from .._computations.histogramdd import columns_of, for_each_axis
from .._dtypes import CODES
from .._errors import ArgumentError
from .._view import Viewed
from .ufuncs import as_data


def _vectors(*values: Any) -> list[Any] | None:
    """The values that are not None as Arrays, if they are vectors of one length, and not empty."""
    operands = as_data([value for value in values if value is not None])
    owner: Any = next((each for each in operands or () if isinstance(each, Viewed)), None)
    if operands is None or owner is None or owner.ndim != 1 or not owner.size:
        return None
    if any(np.shape(each) != owner.shape or each.dtype not in CODES for each in operands):
        return None
    return [
        each if isinstance(each, Viewed) else owner._connection.asarray(each, device=owner.device)
        for each in operands
    ]


def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    vectors = _vectors(x, weights)
    if vectors is None or vectors[0].dtype.kind not in "biu" or operator.index(minlength) < 0:
        return NotImplemented
    keys = vectors[0]
    least, greatest = keys.reduce("min", "max")
    if least < 0:
        raise ArgumentError(f"bincount takes no negative keys, such as {least}")
    groups = max(int(greatest) + 1, minlength)
    if groups > _c.MAX_GROUPS:
        return NotImplemented
    if weights is None:
        return keys.count(by=keys, groups=groups)
    values = vectors[1] if vectors[1].dtype.kind in "fV" else vectors[1].astype(np.float64)
    return values.sum(by=keys, groups=groups)


def _histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    try:
        columns = columns_of(sample)
    except ArgumentError:
        return NotImplemented
    vectors = _vectors(*columns, weights)
    if vectors is None:
        return NotImplemented
    bins, range = for_each_axis(bins, range, len(columns))
    lengths = [operator.index(each) if is_bin_count(each) else np.size(each) - 1 for each in bins]
    if (
        min(lengths) < 1
        or max(lengths) > 2**20
        or math.prod(n + 3 for n in lengths) > _c.MAX_GROUPS
    ):
        return NotImplemented
    # NumPy first puts the coordinates in one array, whose type then decides that of the edges.
    dtype = np.result_type(*(column.dtype for column in vectors[: len(columns)]))
    columns = [column.astype(dtype, copy=False) for column in vectors[: len(columns)]]
    weights = None if weights is None else vectors[-1]
    counts, edges = columns[0]._connection.histogramdd(columns, bins, range, weights=weights)
    counts, edges = counts.astype(np.float64), [np.asarray(each) for each in edges]
    if not density:
        return counts, edges
    total = counts.sum()
    for widths in np.ix_(*(np.diff(each) for each in edges)):
        counts = counts / widths
    return counts / total, edges


def _histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if not is_bin_count(bins) and not np.isscalar(bins) and len(bins) not in (1, 2):
        bins = [bins, bins]
    result = _histogramdd((x, y), bins, range, density, weights)
    return result if result is NotImplemented else (result[0], *result[1])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "bincount": _bincount,
    "histogram2d": _histogram2d,
    "histogramdd": _histogramdd,
}
