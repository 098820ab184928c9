"""Rows for selection from resident data, by indices and by masks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np
from measure import Row, Sampler, require, timed

import gpuoffload

Sides = tuple[Sampler, Sampler]


class Selection:
    """The source is a quarter of `size`. Unless a row says so, destinations are made beforehand."""

    def __init__(self, gpu: gpuoffload.Connection, size: int) -> None:
        self.gpu, self.stream, self.count = gpu, gpu.stream(), size // 4 // 4
        self.generator = np.random.default_rng(1)

    @functools.cached_property
    def host(self) -> np.typing.NDArray[np.float32]:
        return self.generator.random(self.count, np.float32)

    @functools.cached_property
    def resident(self) -> gpuoffload.Array:
        return self.gpu.to_device(self.host)

    def take(self, width: int, beside_copy: bool) -> Sides:
        rows = self.count // width
        host, ours = (x[: rows * width].reshape(rows, width) for x in (self.host, self.resident))
        order = self.generator.integers(0, rows, rows)
        indices, out = self.gpu.to_device(order), self.gpu.device_zeros(ours.shape, ours.dtype)
        taken = timed(lambda: self.stream.take(out, ours, indices).result())
        taken()
        expected = host.take(order, 0)
        require(np.array_equal(out.to_numpy(), expected), "take")
        if beside_copy:
            return taken, timed(lambda: self.stream.copy(out, ours).result())
        return taken, timed(lambda: host.take(order, 0, expected, "wrap"))

    def mask(self, share: float) -> Sides:
        host, ours = self.host, self.resident
        require(np.array_equal(ours[ours < share].to_numpy(), host[host < share]), "x[mask]")
        return timed(lambda: ours[ours < share]), timed(lambda: host[host < share])

    def positions(self) -> Sides:
        host, ours = self.host < 0.1, (self.resident < 0.1).copy()
        require(np.array_equal(np.flatnonzero(ours), np.flatnonzero(host)), "flatnonzero")
        return timed(lambda: np.flatnonzero(ours)), timed(lambda: np.flatnonzero(host))

    def rows(self, wanted: Callable[[str], object]) -> Iterator[Row]:
        table: list[tuple[str, str, Callable[[], Sides]]] = [
            ("take random elements", "NumPy", lambda: self.take(1, False)),
            ("take random rows of 12 bytes", "NumPy", lambda: self.take(3, False)),
            ("take random rows of 256 bytes", "our copy", lambda: self.take(64, True)),
            ("take random rows of 3 KiB", "our copy", lambda: self.take(768, True)),
            ("x[x < t] in new memory, selecting 1%", "NumPy", lambda: self.mask(0.01)),
            ("x[x < t] in new memory, selecting half", "NumPy", lambda: self.mask(0.5)),
            ("flatnonzero in new memory, selecting 10%", "NumPy", self.positions),
        ]
        for work, peer_name, sides_make in table:
            if wanted(work):
                ours, peer = sides_make()
                yield Row(work, ours, peer_name, peer, None)
