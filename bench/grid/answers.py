"""The right answers, which NumPy works out in float64 from a piece."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from grid.piece import Host, Piece

ROUNDING = 1e-12


@dataclass(frozen=True)
class Answer:
    values: Host  # NaN where an empty segment has no answer
    tolerance: Any = 0

    def agrees_with(self, ours: Host) -> bool:
        close = np.abs(ours - self.values) <= self.tolerance
        right = close if np.any(self.tolerance) else ours == self.values
        return ours.shape == self.values.shape and bool(np.all(right | np.isnan(self.values)))


def as_lines(piece: Piece, array: Host) -> Host:
    """One line for each result. Segments are padded with NaN."""
    array = array.astype(np.float64)
    if piece.offsets is None:
        return np.atleast_2d(array.T if piece.case.layout == "columns" else array)
    lengths = np.diff(piece.offsets)
    lines = np.full((len(lengths), lengths.max()), np.nan)
    lines[np.arange(lines.shape[1]) < lengths[:, None]] = array
    return lines


def exact_sum(values: Host) -> Fraction:
    terms, total = values.ravel().tolist(), Fraction()
    while part := math.fsum(terms):
        total += Fraction(part)
        terms.append(-part)
    return total


def sum_answer(terms: Host, factor: Any) -> Answer:
    return Answer(terms.sum(axis=1) * factor, np.abs(terms).sum(axis=1) * factor * ROUNDING)


def extremum_answer(op: str, lines: Host, selected: Host) -> Answer:
    filled = np.where(selected, lines, np.inf if op.endswith("min") else -np.inf)
    return Answer(np.where(selected.any(axis=1), getattr(filled, op)(axis=1), np.nan))


def reduction_answer(piece: Piece, op: str, lines: Host, copies: int) -> Answer:
    selected = ~np.isnan(lines)
    if op in ("min", "max", "argmin", "argmax"):
        return extremum_answer(op, lines, selected)
    terms = np.where(selected, lines, 0)
    if op == "sum" and piece.case.exact:
        return Answer(np.array([float(exact_sum(terms) * copies)]))
    if op == "sum" and piece.values.dtype.kind != "f":
        return Answer(terms.astype(np.int64).sum(axis=1) * copies)
    if op == "sum":
        return sum_answer(terms, copies)
    if op == "count_nonzero":
        return Answer(np.count_nonzero(terms, axis=1) * copies)
    if op == "dot" and piece.other is not None:
        return sum_answer(terms * np.nan_to_num(as_lines(piece, piece.other)), copies)
    squares = np.einsum("ij,ij->i", terms, terms)
    if op == "norm2":
        return Answer(np.sqrt(squares * copies), np.sqrt(squares * copies) * ROUNDING)
    count = np.count_nonzero(selected, axis=1)
    share = 1 / np.where(count > 0, count, np.nan)
    mean = sum_answer(terms, share)
    if op == "mean":
        return mean
    deviations = np.where(selected, lines - mean.values[:, None], 0)
    variance = np.einsum("ij,ij->i", deviations, deviations) * share
    return {"std": Answer(np.sqrt(variance), np.sqrt(squares * share) * ROUNDING)}[op]


def edges_find(piece: Piece) -> Any:
    try:
        with np.errstate(all="ignore"):
            return np.histogram_bin_edges(piece.values[:0], piece.bins, piece.range)
    except ValueError:  # float16 cannot tell them apart
        return np.histogram_bin_edges([], piece.bins, piece.range)


def answers_find(piece: Piece, copies: int) -> list[Answer]:
    """One for each operation: for the whole or, if the results repeat, for any one copy."""
    lines = as_lines(piece, piece.values)
    if piece.mask is not None:
        lines[:, ~piece.mask] = np.nan
    if piece.case.bins:
        values, edges = lines[~np.isnan(lines)], edges_find(piece)
        outside = (values < edges[0]).sum(), (values > edges[-1]).sum()
        return [Answer(np.append(np.histogram(values, edges)[0], [*outside, 0]) * copies)]
    copies = 1 if piece.case.results_repeat else copies
    return [reduction_answer(piece, op, lines, copies) for op in piece.case.ops]
