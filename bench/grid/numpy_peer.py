"""Each case as a NumPy user would write it, in the array's own type. These calls are only timed."""

from __future__ import annotations

from typing import Any

import numpy as np

from grid.piece import Host, Piece


def along_axis(op: str, values: Host, other: Any, axis: int | None) -> Any:
    if op == "dot":
        return other @ values if axis == 0 else values @ other
    if op == "norm2":
        return np.linalg.norm(values, axis=axis)
    return getattr(np, op)(values, axis=axis)


def masked(op: str, values: Host, other: Any, mask: Host) -> Any:
    """Arithmetic on the mask is several times faster than where=, which branches on each value."""
    if op in ("sum", "dot", "count_nonzero"):
        return along_axis(op, values * mask, other, None)
    return along_axis(op, values.compress(mask), other, None)


def without_nans(op: str, values: Host, other: Any) -> Any:
    if op == "dot":
        return np.nansum(values * other)
    if op == "count_nonzero":
        return np.count_nonzero(values) - np.count_nonzero(np.isnan(values))
    return getattr(np, f"nan{op}")(values)


def segmented(op: str, values: Host, other: Any, offsets: Host) -> Any:
    starts = offsets[:-1]
    if op in ("min", "max"):
        return (np.minimum if op == "min" else np.maximum).reduceat(values, starts)
    if op in ("argmin", "argmax"):
        best = np.repeat(segmented(op[3:], values, other, offsets), np.diff(offsets))
        places = np.where(values == best, np.arange(len(values)), len(values))
        return np.minimum.reduceat(places, starts) - starts
    if op == "mean":
        return np.add.reduceat(values, starts) / np.diff(offsets)
    if op == "std":
        deviations = values - np.repeat(segmented("mean", values, other, offsets), np.diff(offsets))
        return np.sqrt(segmented("mean", deviations * deviations, other, offsets))
    terms = values * other if op == "dot" else values != 0 if op == "count_nonzero" else values
    return np.add.reduceat(terms, starts)


def histogram(piece: Piece) -> Any:
    values = piece.values if piece.mask is None else piece.values.compress(piece.mask)
    if values.dtype == np.float16:  # whose own edges would be too coarse to tell apart
        values = values.astype(np.float32)
    return np.histogram(values, piece.bins, piece.range)


def reduction(op: str, piece: Piece) -> Any:
    if piece.mask is not None:
        return masked(op, piece.values, piece.other, piece.mask)
    if piece.offsets is not None:
        return segmented(op, piece.values, piece.other, piece.offsets)
    if piece.case.layout == "nans":
        return without_nans(op, piece.values, piece.other)
    return along_axis(op, piece.values, piece.other, piece.case.axis)


def numpy_run(piece: Piece) -> object:
    with np.errstate(all="ignore"):
        return (
            histogram(piece) if piece.case.bins else [reduction(op, piece) for op in piece.case.ops]
        )
