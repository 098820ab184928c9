"""Puts a case on the device, in memory that is allocated once, and runs it through the daemon."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from measure import require

import gpuoffload
from grid.answers import answers_find
from grid.piece import Host, Piece, offsets_repeat

# No result has this value, so one that was never written cannot pass for right.
UNWRITTEN = 1 << 62


@dataclass
class Slot:
    array: gpuoffload.Array
    piece: Host | None = None
    copies: int = 0


def result_dtype(op: str, source: np.dtype[Any]) -> str:
    if op in ("argmin", "argmax", "count_nonzero", "histogram"):
        return "int64"
    integer = {"i": "int64", "u": "uint64"}.get(source.kind)
    return integer if integer and op in ("sum", "min", "max") else "float64"


class Device:
    def __init__(self, gpu: gpuoffload.Connection) -> None:
        self.gpu = gpu
        self.slots: dict[tuple[str, str], Slot] = {}

    def slot(self, role: str, dtype: str, count: int) -> Slot:
        """Spare room costs nothing until it is touched, and saves most later allocations."""
        slot = self.slots.get((role, dtype))
        if slot is None or slot.array.size < count:
            slot = self.slots[role, dtype] = Slot(self.gpu.device_zeros(count + count // 4, dtype))
        return slot

    def repeated(self, role: str, piece: Host, copies: int) -> gpuoffload.Array:
        slot = self.slot(role, piece.dtype.name, piece.size * copies)
        whole: gpuoffload.Array = slot.array[: piece.size * copies].reshape(copies, *piece.shape)
        if slot.piece is not piece or slot.copies < copies:
            whole[...] = self.gpu.to_device(piece).broadcast_to(whole.shape)
            slot.piece, slot.copies = piece, copies
        return whole.reshape(-1, *piece.shape[1:])

    def offsets(self, piece: Host, copies: int) -> gpuoffload.Array:
        count = (len(piece) - 1) * copies + 1
        slot = self.slot(f"offsets to {piece[-1]}", piece.dtype.name, count)
        if slot.piece is not piece or slot.copies < copies:
            slot.array[:count] = offsets_repeat(piece, copies)
            slot.piece, slot.copies = piece, copies
        offsets: gpuoffload.Array = slot.array[:count]
        return offsets

    def operands(self, piece: Piece, copies: int) -> dict[str, Any]:
        options: dict[str, Any] = {"skip_nan": piece.case.layout == "nans"}
        if piece.other is not None:
            other = self.repeated("other", piece.other, 1 if piece.case.axis == 1 else copies)
            options["other"] = other.reshape(-1, 1) if piece.case.axis == 0 else other
        if piece.mask is not None:
            options["where"] = self.repeated("mask", piece.mask, copies)
        if piece.offsets is not None:
            options["segments"] = self.offsets(piece.offsets, copies)
        return options

    def prepare(self, piece: Piece, copies: int, source: gpuoffload.Array) -> Callable[[], object]:
        """Runs the case once and checks its answer. Returns the call to time."""
        case, count, options = piece.case, piece.result_count(copies), self.operands(piece, copies)
        outs = [
            self.slot(f"result {index}", result_dtype(op, source.dtype), count).array[:count]
            for index, op in enumerate(case.ops or ["histogram"])
        ]
        run: Callable[[], object]
        if case.bins:
            bins = self.gpu.to_device(piece.bins) if case.explicit_edges else case.bins
            options["range"] = None if case.explicit_edges else piece.range
            run = functools.partial(source.histogram, bins, out=outs[0], **options)
        else:
            options.update(axis=case.axis, exact=case.exact, out=outs)
            run = functools.partial(source.reduce, *case.ops, **options)

        parts = copies if case.results_repeat else 1
        checked = [
            (out.reshape(parts, -1)[part], answer)
            for out, answer in zip(outs, answers_find(piece, copies))
            for part in {0, parts // 2, parts - 1}
        ]
        for out, _ in checked:
            out.fill(UNWRITTEN)
        run()
        require(all(answer.agrees_with(out.to_numpy()) for out, answer in checked), case.name)
        return run
