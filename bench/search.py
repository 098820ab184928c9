"""Rows for the best 10 of 200,000 x 384 float32 rows, beside Faiss on the same cores."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from measure import Row, Sampler, require, timed
from numpy.typing import NDArray
from peers import threads_of
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

import gpuoffload

Host = NDArray[Any]

ROWS_IN_A_GIB, COLUMNS, K = 200_000, 384, 10
PROCESSES, QUERIES_EACH = 16, 8


def vectors_make(count: int, seed: int) -> Host:
    vectors = np.random.default_rng(seed).standard_normal((count, COLUMNS), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def index_make(matrix: Host, threads: int) -> Any:
    # Faiss brings an old OpenBLAS, which would give a newer CPU kernels a third as fast.
    features = Path("/proc/cpuinfo").read_text().split()
    if "avx2" in features:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if "avx512vl" in features else "Haswell"
    import faiss

    faiss.omp_set_num_threads(threads)
    index = faiss.IndexFlatIP(COLUMNS)
    index.add(matrix)
    return index


def worker_serve(pipe: Connection, socket: str | None, rows: int, seed: int) -> None:
    """Asks its queries one at a time whenever it is told to. With no socket, it asks Faiss."""
    if socket is None:
        searcher = index_make(vectors_make(rows, 0), 1)
    else:
        searcher = gpuoffload.connect(socket).open("rows")
    queries = vectors_make(QUERIES_EACH, seed)
    while pipe.recv():
        pipe.send([searcher.search(query[None], K)[0] for query in queries])


@contextlib.contextmanager
def crowd(socket: str | None, rows: int) -> Iterator[Callable[[], list[Any]]]:
    """Gives a function that has every process ask its queries, and returns all their scores."""
    context = multiprocessing.get_context("fork")
    pipes = [context.Pipe() for _ in range(PROCESSES)]
    workers = [
        context.Process(target=worker_serve, args=(theirs, socket, rows, seed), daemon=True)
        for seed, (_, theirs) in enumerate(pipes, 1)
    ]

    def ask() -> list[Any]:
        for ours, _ in pipes:
            ours.send(True)
        return [ours.recv() for ours, _ in pipes]

    for worker, (_, theirs) in zip(workers, pipes):
        worker.start()
        theirs.close()
    try:
        yield ask
    finally:
        for worker in workers:
            worker.terminate()
            worker.join()


def each_query(search: Callable[[Host], object], queries: Host) -> Sampler:
    def sample() -> float:
        start = time.perf_counter()
        for query in queries:
            search(query[None])
        return (time.perf_counter() - start) / len(queries)

    return sample


class Search:
    def __init__(self, gpu: gpuoffload.Connection, socket: str, size: int) -> None:
        self.gpu, self.socket, self.count = gpu, socket, ROWS_IN_A_GIB * size >> 30
        self.queries = vectors_make(128, 99)
        threadpool_limits(threads_of(gpu))

    @functools.cached_property
    def host(self) -> Host:
        return vectors_make(self.count, 0)

    @functools.cached_property
    def matrix(self) -> gpuoffload.Array:
        return self.gpu.to_device(self.host).publish("rows")

    @functools.cached_property
    def index(self) -> Any:
        return index_make(self.host, threads_of(self.gpu))

    def one(self, host: Host, matrix: gpuoffload.Array, where: Host | None = None) -> Sampler:
        scores = host.astype(np.float64) @ self.queries[0]
        best = np.argsort(np.where(True if where is None else where, -scores, np.inf))[:K]
        mask = None if where is None else self.gpu.to_device(where)
        found = matrix.search(self.queries[0], K, metric="dot", where=mask)[1]
        require(
            all(row in (-1, right) for row, right in zip(found, best)) and found[0] >= 0, "hits"
        )
        return each_query(lambda q: matrix.search(q, K, metric="dot", where=mask), self.queries[:4])

    def rows(self, wanted: Callable[[str], object]) -> Iterator[Row]:
        if wanted(work := f"{PROCESSES} processes, one query at a time each"):
            require(self.matrix.is_current(), "publishing")
            with crowd(self.socket, self.count) as ours, crowd(None, self.count) as theirs:
                require(np.allclose(ours(), theirs(), atol=1e-5), work)
                yield Row(work, timed(ours), "Faiss in each", timed(theirs), 5)
        if wanted(work := "one query"):
            peer = each_query(lambda query: self.index.search(query, K), self.queries[:4])
            peer()
            yield Row(work, self.one(self.host, self.matrix), "Faiss", peer, 1.7)
        if wanted(work := "128 queries in one call"):
            all_ours = functools.partial(self.matrix.search, self.queries, K, metric="dot")
            all_theirs = functools.partial(self.index.search, self.queries, K)
            require(np.allclose(all_ours()[0], all_theirs()[0], atol=1e-5), work)
            yield Row(work, timed(all_ours), "Faiss", timed(all_theirs), 1)
        if wanted(work := "one query, 5% of rows selected"):
            where = np.random.default_rng(2).random(self.count) < 0.05
            filtered = self.one(self.host, self.matrix, where)
            yield Row(work, filtered, "ours, unfiltered", self.one(self.host, self.matrix), 4)
        for dtype, scale in ("float16", 1), ("int8", 400):
            if wanted(work := f"one query, {dtype}"):
                host = (self.host * scale).astype(dtype)
                narrow = self.one(host, self.gpu.to_device(host))
                yield Row(work, narrow, "ours, float32", self.one(self.host, self.matrix), 1.5)
