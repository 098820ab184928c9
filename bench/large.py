"""Rows for large arrays, resident on the CPU device. Each answer is checked before it is timed,
which also warms both sides up. A row makes its arrays only when it is measured."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from measure import Row, Sampler, require, timed
from numpy.typing import NDArray
from peers import openmp_sum, read_loop, threads_of
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

import gpuoffload

Host = NDArray[Any]
Sides = tuple[Sampler, Sampler]

TOGETHER = "mean, var, min, max, float32"


def close(ours: Any, expected: Any, tolerance: float = 1e-9) -> bool:
    return bool(np.allclose(ours, expected, rtol=tolerance, atol=0))


class Large:
    def __init__(self, gpu: gpuoffload.Connection, size: int) -> None:
        self.gpu, self.size, self.threads = gpu, size, threads_of(gpu)
        self.array = functools.lru_cache(maxsize=1)(self.array_make)
        threadpool_limits(self.threads)

    def array_make(self, dtype: str, on_edges: bool = False) -> tuple[Host, gpuoffload.Array]:
        """Uniform values: from 0 to 1, or integers below 2^30."""
        generator, count = np.random.default_rng(1), self.size // np.dtype(dtype).itemsize
        host: Host
        if dtype == "int32":
            host = generator.integers(1 << 30, size=count, dtype=np.int32)
        elif dtype == "float64":
            host = generator.random(count)
        else:
            host = generator.random(count, np.float32).astype(dtype, copy=False)
        if dtype == "float16":
            host -= 0.5  # so that NumPy's float16 sum stays finite
        if on_edges:
            np.floor(host * 256, out=host)
            host /= 256
        return host, self.gpu.to_device(host)

    def flat(self, op: str, dtype: str) -> Sides:
        host, x = self.array(dtype)
        expected = host.sum(dtype=np.float64) if op == "sum" else getattr(host, op)()
        require(close(getattr(x, op)(), expected, 1e-9 if op == "sum" else 0), op)
        return timed(getattr(x, op)), read_loop(host, self.threads)

    def dot(self, dtype: str) -> Sides:
        host, x = self.array(dtype)
        half = len(host) // 2
        dot = partial(x[:half].dot, x[half:])
        require(close(dot(), np.einsum("i,i", host[:half], host[half:], dtype=np.float64)), "dot")
        return timed(dot), read_loop(host, self.threads)

    def exact_sum(self) -> Sides:
        host, x = self.array("float64")
        exact = partial(x.sum, exact=True)
        # Every value is a multiple of 2^-53, so integers can sum them exactly.
        upper, lower = np.divmod((host * 2.0**53).astype(np.int64), 1 << 26)
        require(exact() == ((int(upper.sum()) << 26) + int(lower.sum())) / 2**53, "exact sum")
        return timed(exact), read_loop(host, self.threads)

    def sum_beside_openmp(self) -> Sides:
        return self.flat("sum", "float32")[0], openmp_sum(self.array("float32")[0], self.threads)

    def sum_beside_numpy(self, dtype: str, tolerance: float) -> Sides:
        host, x = self.array(dtype)
        require(close(x.sum(), host.sum(dtype=np.float64), tolerance), f"{dtype} sum")
        return timed(x.sum), timed(np.errstate(over="ignore")(host.sum))

    def together(self, beside_numpy: bool) -> Sides:
        host, x = self.array("float32")

        def four_calls() -> tuple[Any, ...]:
            return host.mean(), host.var(), host.min(), host.max()

        together = partial(x.reduce, "mean", "var", "min", "max")
        require(close(tuple(together()), four_calls(), 1e-4), TOGETHER)
        return timed(together), timed(four_calls) if beside_numpy else read_loop(host, self.threads)

    def along(self, width: int, axis: int) -> Sides:
        """Both sides write to memory that they have already touched."""
        host, x = self.array("float32")
        host, x = host.reshape(-1, width), x.reshape(-1, width)
        theirs = host.sum(axis=axis)
        out = self.gpu.device_zeros(theirs.shape, "float64")
        ours = partial(x.sum, axis=axis, out=out)
        ours()
        require(close(out.to_numpy(), host.sum(axis=axis, dtype=np.float64)), f"axis {axis}")
        return timed(ours), timed(lambda: host.sum(axis=axis, out=theirs))

    def pairs(self) -> Sides:
        return self.along(2, 1)[0], timed(self.array("float32")[1].sum)

    def interior(self) -> Sides:
        host, x = self.array("float32")
        side = math.floor(len(host) ** (1 / 3))
        inside = host[: side**3].reshape(side, side, side)[1:-1, 1:-1, 1:-1]
        interior = x[: side**3].reshape(side, side, side)[1:-1, 1:-1, 1:-1]
        require(close(interior.sum(), inside.sum(dtype=np.float64)), "interior")
        return timed(interior.sum), timed(inside.sum)

    def cube(self, order: Literal["C", "F"], op: str, axis: int | tuple[int, ...] | None) -> Sides:
        host, x = self.array("float32")
        side = math.floor(len(host) ** (1 / 3))
        cubes = [a[: side**3].reshape(side, side, side) for a in (x, host)]
        ours, theirs = (partial(getattr(a.T if order == "F" else a, op), axis) for a in cubes)
        require(close(ours(), theirs(), 1e-4), f"{op} of a cube")
        return timed(ours), timed(theirs)

    def matrix_times_vector(self) -> Sides:
        host, x = self.array("float32")
        count = len(host) // 768
        matrix, rows = (a[: count * 768].reshape(count, 768) for a in (host, x))
        theirs, out = matrix @ host[:768], self.gpu.device_zeros(count, "float64")
        dots = partial(rows.dot, x[:768], out=out)
        dots()
        require(close(out.to_numpy(), theirs, 1e-4), "rows dotted with a vector")
        return timed(dots), timed(lambda: np.dot(matrix, host[:768], out=theirs))

    def histogram(self, dtype: str, on_edges: bool) -> Sides:
        host, x = self.array(dtype, on_edges)
        ours = partial(x.histogram, 256, range=(0, 1))
        theirs = partial(np.histogram, host, 256, range=(0, 1))
        require(np.array_equal(ours().counts, theirs()[0]), "histogram")
        return timed(ours), timed(theirs)

    def topk(self, k: int, order: str, beside_numpy: bool = False) -> Sides:
        host, x = self.array("float32")
        if order != "random":
            host = np.sort(host) if order == "rising" else np.ones_like(host)
            x = self.gpu.to_device(host)
        values, positions = x.topk(k)
        expected = np.sort(np.partition(host, -k)[-k:])[::-1]
        require(np.array_equal(values, expected) and (host[positions] == values).all(), "topk")
        peer = timed(partial(np.argpartition, host, -k))
        return timed(partial(x.topk, k)), peer if beside_numpy else read_loop(host, self.threads)

    def table(self) -> Iterator[tuple[str, str, float, Callable[[], Sides]]]:
        """Each row's work, peer and target, and what makes its two sides."""
        yield "sum, float32", "OpenMP loop", 0.95, self.sum_beside_openmp
        yield "sum, float32", "NumPy", 1.7, partial(self.sum_beside_numpy, "float32", 1e-9)
        yield TOGETHER, "read loop", 0.75, partial(self.together, beside_numpy=False)
        yield TOGETHER, "NumPy's four calls", 8, partial(self.together, beside_numpy=True)
        for axis in (0, 1):
            yield f"sum of (n, 16), axis {axis}", "NumPy", 6, partial(self.along, 16, axis)
        yield "sum of rows of 2", "our flat sum", 1 / 3, self.pairs
        yield "sum of a 3-D interior", "NumPy", 2, self.interior
        cube = "of a cube in Fortran order"
        yield f"max {cube}", "NumPy", 1, partial(self.cube, "F", "max", None)
        for axis in range(3):
            yield f"sum {cube}, axis {axis}", "NumPy", 1, partial(self.cube, "F", "sum", axis)
        yield "sum of a cube, axes 0 and 2", "NumPy", 1, partial(self.cube, "C", "sum", (0, 2))
        yield "rows of 768 dotted with a vector", "OpenBLAS sgemv", 0.9, self.matrix_times_vector
        for dtype in ("float32", "int32", "float64"):
            for op in ("sum", "min", "argmax"):
                yield f"{op}, {dtype}", "read loop", 0.9, partial(self.flat, op, dtype)
            yield f"dot, {dtype}", "read loop", 0.9, partial(self.dot, dtype)
        for order in ("random", "rising", "equal"):
            yield f"top 10, float32, {order}", "read loop", 0.8, partial(self.topk, 10, order)
        for k in (1000, 65536):
            sides = partial(self.topk, k, "random", beside_numpy=True)
            yield f"top {k}, float32", "NumPy's argpartition", 5, sides
        yield "exact sum, float64", "read loop", 0.5, self.exact_sum
        yield "sum, float16", "NumPy", 20, partial(self.sum_beside_numpy, "float16", 1e-6)
        for dtype in ("float32", "float64"):
            histogram = partial(self.histogram, dtype)
            yield f"histogram, {dtype}, continuous", "NumPy", 10, partial(histogram, False)
            yield f"histogram, {dtype}, on bin edges", "NumPy", 2, partial(histogram, True)

    def rows(self, wanted: Callable[[str], object]) -> Iterator[Row]:
        for work, peer_name, target, sides_make in self.table():
            if wanted(work):
                ours, peer = sides_make()
                yield Row(work, ours, peer_name, peer, target)
