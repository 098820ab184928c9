"""Rows for expressions on resident data: a filter from TPC-H, a physicist's histogram, and the cost
of an expression that the daemon has never seen."""

from __future__ import annotations

import functools
import itertools
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import numexpr  # type: ignore[import-untyped]
import numpy as np
import tpch
from measure import Row, Sampler, require, timed
from peers import PlainRead, threads_of

import gpuoffload

Sides = tuple[Sampler, Sampler]

GIB = 1 << 30
PAIRS_IN_A_GIB = 10_000_000

Q6_SQL = """
    SELECT sum(l_extendedprice * l_discount) FROM lineitem
    WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
      AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24"""
Q6_START, Q6_END = tpch.day_number("1994-01-01"), tpch.day_number("1995-01-01")
Q6_NUMEXPR = f"""where((day >= {Q6_START}) & (day < {Q6_END}) & (discount >= 5) & (discount <= 7) \
    & (quantity < 2400), price * discount, 0)"""


def q6(day: Any, discount: Any, quantity: Any, price: Any) -> int:
    """Gives the revenue in hundredths of a cent."""
    in_year = (day >= Q6_START) & (day < Q6_END)
    wanted = in_year & (discount >= 5) & (discount <= 7) & (quantity < 2400)
    return int((price * discount).sum(where=wanted))


def mass_histogram(pt1: Any, eta1: Any, phi1: Any, pt2: Any, eta2: Any, phi2: Any) -> Any:
    """The same code serves NumPy's arrays and ours."""
    mass = np.sqrt(2 * pt1 * pt2 * (np.cosh(eta1 - eta2) - np.cos(phi1 - phi2)))
    return np.histogram(mass, 200, range=(0, 200))[0]


class Expressions:
    def __init__(self, gpu: gpuoffload.Connection, size: int) -> None:
        self.gpu, self.size, self.threads = gpu, size, threads_of(gpu)

    @functools.cached_property
    def lineitem(self) -> tpch.Lineitem:
        return tpch.Lineitem(max(self.size / GIB, 0.001), self.threads)

    @functools.cached_property
    def q6_columns(self) -> dict[str, Any]:
        return self.lineitem.columns("day", "discount", "quantity", "price")

    @functools.cached_property
    def q6_ours(self) -> Sampler:
        resident = {name: self.gpu.to_device(host) for name, host in self.q6_columns.items()}
        require(q6(**resident) == self.lineitem.query(Q6_SQL)[0][0] * 10_000, "Q6")
        return timed(lambda: q6(**resident))

    def q6_beside_duckdb(self) -> Sides:
        return self.q6_ours, timed(lambda: self.lineitem.query(Q6_SQL))

    def q6_beside_numexpr(self) -> Sides:
        """numexpr's own sum runs on one thread, so it is quicker to store the terms first."""
        numexpr.set_num_threads(self.threads)
        terms = np.empty_like(self.q6_columns["price"])

        def theirs() -> int:
            return int(numexpr.evaluate(Q6_NUMEXPR, self.q6_columns, out=terms).sum())

        require(theirs() == q6(**self.q6_columns), "numexpr's Q6")
        return self.q6_ours, timed(theirs)

    def q6_beside_read(self) -> Sides:
        size = sum(column.nbytes for column in self.q6_columns.values())
        return self.q6_ours, PlainRead(self.threads).sampler(size)

    def masses(self, dtype: str) -> Sides:
        generator, count = np.random.default_rng(1), PAIRS_IN_A_GIB * self.size // GIB
        host = [
            column.astype(dtype)
            for _ in range(2)
            for column in (
                generator.exponential(30, count),
                generator.normal(0, 1.2, count),
                generator.uniform(-np.pi, np.pi, count),
            )
        ]
        resident = [self.gpu.to_device(column) for column in host]
        # The two sides' functions differ in their last bits, which can move a mass over an edge.
        moved = np.abs(mass_histogram(*resident) - mass_histogram(*host)).sum()
        require(moved <= 2 + count * 1e-4, "the histogram of masses")
        return timed(lambda: mass_histogram(*resident)), timed(lambda: mass_histogram(*host))

    def never_seen(self) -> Sides:
        """Each sample is the mean of 200 sums, each with another choice of five operations."""
        hosts = np.random.default_rng(1).uniform(1, 2, (3, 1000))
        resident = [self.gpu.to_device(host) for host in hosts]
        steps: list[Callable[..., Any]] = [
            lambda value, y, z: value + y,
            lambda value, y, z: value - z,
            lambda value, y, z: value * y,
            lambda value, y, z: value / z,
            lambda value, y, z: value * 1.5,
            lambda value, y, z: 2 - value,
            lambda value, y, z: abs(value),
            lambda value, y, z: np.maximum(value, y),
        ]
        choices = list(itertools.product(steps, repeat=5))
        random.Random(1).shuffle(choices)

        def total(choice: tuple[Callable[..., Any], ...], value: Any, y: Any, z: Any) -> Any:
            for step in choice:
                value = step(value, y, z)
            return value.sum()

        def sample() -> float:
            chosen = [choices.pop() for _ in range(200)]
            start = time.perf_counter()
            totals = [total(choice, *resident) for choice in chosen]
            seconds = time.perf_counter() - start
            expected = [total(choice, *hosts) for choice in chosen]
            require(np.allclose(totals, expected, rtol=1e-9, atol=1e-9), "a new expression")
            return seconds / len(chosen)

        return sample, lambda: 100e-6

    def rows(self, wanted: Callable[[str], object]) -> Iterator[Row]:
        table: list[tuple[str, str, float, Callable[[], Sides]]] = [
            ("TPC-H Q6", "DuckDB", 1.2, self.q6_beside_duckdb),
            ("TPC-H Q6", "numexpr", 3, self.q6_beside_numexpr),
            ("TPC-H Q6", "read loop", 0.55, self.q6_beside_read),
            ("histogram of masses, float32", "NumPy", 4, lambda: self.masses("float32")),
            ("histogram of masses, float64", "NumPy", 4, lambda: self.masses("float64")),
            ("a new expression on 1,000 elements", "100 us", 1, self.never_seen),
        ]
        for work, peer_name, target, sides_make in table:
            if wanted(work):
                ours, peer = sides_make()
                yield Row(work, ours, peer_name, peer, target)
