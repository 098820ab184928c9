"""Partial results of format 1 still merge and finish as they did, and are still made the same.

stored/partial-1.bin has two pieces for each example, which between them use every accumulator.
"""

import math

import numpy as np
from common import STORED
from package import OPS, gpuoffload

PIECE, COUNT, PARTIAL_SIZE = 2048, 2825, 512
EXTREMA = ["min", "max", "argmin", "argmax"]

# The type, the operations, the options, and a value for one float of the second piece.
EXAMPLES = [
    ("float64", OPS, {}, 0),
    ("float32", OPS, {"skip_nan": True}, math.nan),
    ("float64", [*EXTREMA, "sum", "count_nan"], {}, math.nan),
    ("float64", [*EXTREMA, "sum", "mean"], {"exact": True}, -(2.0**40)),
    ("float64", ["sum"], {"exact": True}, -math.inf),
    ("int64", OPS, {}, 0),
    ("uint64", [*EXTREMA, "sum"], {}, 0),
]


def example_data(dtype, special):
    states = np.cumsum(np.cumprod([1, *[6364136223846793005] * COUNT], dtype="u8"))[1:]
    integers = (states >> np.uint64(12)).astype("i8") - 2**51
    if "int" in dtype:
        return integers if dtype == "int64" else states >> np.uint64(11)
    reals = integers / 2**30 / np.arange(1, COUNT + 1)
    reals[PIECE + 5] = special
    return reals.astype(dtype)


def test_stored_pieces_merge_and_finish_to_the_same_bits():
    stored, lines = np.fromfile(STORED / "partial-1.bin", "u1"), []
    for first, second in stored.reshape(len(EXAMPLES), 2, PARTIAL_SIZE):
        results = gpuoffload.Partial(first).merge(gpuoffload.Partial(second)).finish()
        lines.append(f"count {results.count}")
        for op, value in dict(results).items():
            lines.append(f"  {op} {value.dtype} {int(value.view(f'u{value.itemsize}')):016x}")
    assert lines == (STORED / "partial-1-results.txt").read_text().splitlines()


def test_the_same_data_gives_the_same_pieces(daemon):
    made = b""
    with gpuoffload.connect(daemon.socket) as gpu:
        for dtype, ops, options, special in EXAMPLES:
            data = gpu.to_device(example_data(dtype, special))
            whole, first, second = (
                piece.partial(*ops, other=piece if "dot" in ops else None, ddof=1, **options)
                for piece in (data, data[:PIECE], data[PIECE:])
            )
            assert bytes(first.merge(second)) == bytes(whole)
            made += bytes(first) + bytes(second)
    assert made == (STORED / "partial-1.bin").read_bytes()
