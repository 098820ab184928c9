"""Queries of a matrix from a file. One process tiles and publishes it, and this one opens it."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from measure import require

import gpuoffload
from grid.cases import Case
from grid.piece import Host, Piece, mask_make
from grid.timing import Timer, Timing


def matrix_load(path: Path) -> Host:
    try:
        matrix = np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise SystemExit(f"bench: cannot read {path}: {error}") from None
    is_matrix = isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.size > 0
    if not is_matrix or matrix.dtype.kind != "f" or not np.isfinite(matrix).all():
        raise SystemExit(f"bench: {path} does not hold one matrix of finite floats")
    return np.ascontiguousarray(matrix)


def publish(socket: str, name: str, matrix: Host, copies: int) -> None:
    with gpuoffload.connect(socket) as gpu:
        whole = gpu.device_zeros((copies * len(matrix), matrix.shape[1]), matrix.dtype)
        parts = whole.reshape(copies, *matrix.shape)
        parts[...] = gpu.to_device(matrix).broadcast_to(parts.shape)
        whole.publish(name)


def queries(matrix: Host) -> list[Piece]:
    dtype, width = matrix.dtype.name, matrix.shape[1]
    query, mask = matrix[len(matrix) // 2], mask_make(matrix.size)
    return [
        Piece(Case(f"moments {dtype} columns:{width}", ["mean", "std"]), matrix),
        Piece(Case(f"norm2 {dtype} rows:{width}", ["norm2"]), matrix),
        Piece(Case(f"max {dtype} masked", ["max"]), matrix.ravel(), mask=mask),
        Piece(Case(f"dot {dtype} rows:{width}", ["dot"], dtype), matrix, query),
    ]


def real_data_time(
    timer: Timer, socket: str, matrix: Host, size: int, wanted: Callable[[str], object]
) -> Iterator[Timing]:
    gpu = timer.device.gpu
    for dtype in ("float32", "float16"):
        typed = matrix.astype(dtype)
        pieces = [piece for piece in queries(typed) if wanted(piece.case.name)]
        if not pieces:
            continue
        copies = -(-size // typed.nbytes)
        publisher = multiprocessing.get_context("spawn").Process(
            target=publish, args=(socket, dtype, typed, copies)
        )
        publisher.start()
        publisher.join()
        require(publisher.exitcode == 0, "the publishing process")
        for piece in pieces:
            yield timer.time(piece, copies, gpu.open(dtype).reshape(-1, *piece.values.shape[1:]))
        gpu.unpublish(dtype)
