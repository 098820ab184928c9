"""Searches from Python on each back end, against brute force in float64."""

import asyncio
import re

import numpy as np
import pytest
from harness import ROOT

import gpuoffload
from gpuoffload import ArgumentError, merge_best

SENTENCES = ROOT.parent / "shared" / "data" / "sentences.npy"
METRICS = ["dot", "cosine", "l2"]


def fold(terms):
    """Adds the upper half of each row onto the lower half, as docs/numerics.md defines a sum."""
    padding = 2 ** (terms.shape[-1] - 1).bit_length() - terms.shape[-1]
    terms = np.pad(terms, [(0, 0), (0, padding)])
    while terms.shape[1] > 1:
        terms = np.add(*np.hsplit(terms, 2))
    return terms[:, 0]


def scores_of(matrix, query, metric):
    x, q = matrix.astype(float), np.asarray(query).astype(float)[None]
    with np.errstate(all="ignore"):
        if metric == "l2":
            return fold((x - q) ** 2)
        norms = np.sqrt(fold(x * x)) * np.sqrt(fold(q * q)) if metric == "cosine" else 1
        return fold(x * q) / norms + 0.0


def brute_force(matrix, query, k, metric="dot", where=True):
    scores, sign = scores_of(matrix, query, metric), 1 if metric == "l2" else -1
    rows = np.flatnonzero(~np.isnan(scores) & where)
    rows = rows[np.argsort(sign * scores[rows], kind="stable")][:k]
    missing = k - len(rows)
    return np.append(scores[rows], [sign * np.inf] * missing), np.append(rows, [-1] * missing)


def assert_hits(hits, expected):
    assert hits[1].tolist() == expected[1].tolist()
    assert hits[0].tobytes() == expected[0].tobytes()


def assert_exact(x, matrix, queries, k, metric):
    scores, rows = x.search(queries, k, metric=metric)
    for i, query in enumerate(queries):
        assert_hits((scores[i], rows[i]), brute_force(matrix, query, k, metric))


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).normal(0, 30, shape).astype(dtype)


@pytest.mark.skipif(not SENTENCES.exists(), reason="../shared/data is absent")
@pytest.mark.parametrize("metric", METRICS)
def test_real_embeddings(gpu, metric):
    matrix = np.load(SENTENCES)
    x, queries = gpu.to_device(matrix), matrix[::1000]
    assert_exact(x, matrix, queries, 10, metric)
    wide = matrix.astype(float)
    plain = wide @ wide[0]
    if metric == "cosine":
        plain /= np.linalg.norm(wide, axis=1) * np.linalg.norm(wide[0])
    elif metric == "l2":
        plain = ((wide - wide[0]) ** 2).sum(axis=1)
    best = np.sort(plain)[:10] if metric == "l2" else np.sort(plain)[::-1][:10]
    assert x.search(matrix[0], 10, metric=metric).scores == pytest.approx(best, rel=1e-13)


SCALES = 2.0 ** np.resize([0, 30, 60, 90, 120], (200, 1))
HARD = {
    "near ties": (normal(1, 24) * (1 + normal(200, 24) * 4e-9)).astype("float32"),
    "near ties in float64": normal(1, 24) + normal(200, 24, dtype=float) * 1e-12,
    "all rows equal": np.repeat(normal(1, 24), 200, axis=0),
    "a huge offset": normal(200, 24) / 30 + np.float32(4e6),
    "overflow": (normal(200, 24) * SCALES).astype("float32"),
    "underflow": (normal(200, 24) / SCALES * 2.0**-25).astype("float32"),
    "above float32": normal(200, 24, dtype=float) * SCALES * 2.0**100,
    "below float32": normal(200, 24, dtype=float) / SCALES * 2.0**-100,
}


@pytest.mark.parametrize("name", HARD)
def test_data_made_to_defeat_the_screen(gpu, name):
    matrix = HARD[name]
    for metric in METRICS:
        assert_exact(gpu.to_device(matrix), matrix, matrix[[3, 104]], 7, metric)


@pytest.mark.parametrize("dtype", ["float16", gpuoffload.bfloat16, "int8", "uint8", "float64"])
def test_scores_have_the_bits_of_the_reductions(gpu, dtype):
    x = gpu.to_device(np.abs(normal(12, 2500)).clip(0, 127).astype(dtype))[::-2, 3:]
    for query in normal(2497), gpu.to_device(normal(2497).clip(-99, 99).astype("int8")):
        scores, rows = x.search(query, 6)
        assert scores.tobytes() == x.dot(query)[rows].tobytes()
        cosines = x.dot(query) / (x.norm2(axis=1) * gpu.to_device(query).norm2())
        scores, rows = x.search(query, 6, metric="cosine")
        assert scores.tobytes() == cosines[rows].tobytes()


def test_nans_are_no_hits_and_missing_hits_have_row_minus_one(gpu):
    x = gpu.to_device([[np.nan, 1], [0, 0], [-np.inf, 1], [2, 1]])
    inf = np.inf
    for metric, scores, rows in [
        ("dot", [2, 0, -inf, -inf, -inf], [3, 1, 2, -1, -1]),
        ("cosine", [2 / np.sqrt(5), -inf, -inf, -inf, -inf], [3, -1, -1, -1, -1]),
        ("l2", [1, 2, inf, inf, inf], [1, 3, 2, -1, -1]),
    ]:
        hits = x.search([1, 0], 5, metric=metric)
        assert (hits.scores.tolist(), hits.rows.tolist()) == (scores, rows)
    assert x[:0].search([1, 0], 2, where=x[:0, 0] > 0).rows.tolist() == [-1, -1]
    assert x.search(np.zeros((0, 2)), 3).rows.shape == (0, 3)


def test_filters(gpu):
    matrix, queries, year = normal(300, 8), normal(2, 8), np.arange(300) % 50
    x, years = gpu.to_device(matrix), gpu.to_device(year)
    expected = brute_force(matrix, queries[0], 9, where=year < 3)
    for where in year < 3, (year < 3).tolist(), gpu.to_device(year < 3), years < 3:
        assert_hits(x.search(queries[0], 9, where=where), expected)
    for where in year == [[4], [5]], years == np.array([[4], [5]]):
        scores, rows = x.search(queries, 9, where=where)
        assert_hits((scores[1], rows[1]), brute_force(matrix, queries[1], 9, where=year == 5))
    assert x.search(queries[0], 1, where=False).rows.tolist() == [-1]
    with pytest.warns(RuntimeWarning, match="zero"):
        assert x.search(queries[0], 1, where=7 // years == 7).rows[0] % 50 == 1


def test_an_expression_filters_more_rows_than_its_scratch_memory_holds(cpu):
    count = 2**22 + 100
    values = np.zeros((count, 1), "int8")
    values[[5, 2**22 - 1, 2**22, count - 2, count - 1], 0] = 9, 7, 9, 8, 100
    x = cpu.to_device(values)
    hits = x.search([[1], [-1]], 5, where=(x[:, 0] > 0) & (x[:, 0] < 100), first_row=10)
    assert (hits.rows - 10).tolist() == [
        [5, 2**22, count - 2, 2**22 - 1, -11],
        [2**22 - 1, count - 2, 5, 2**22, -11],
    ]


def test_more_queries_and_hits_than_a_pass_takes(cpu):
    matrix = normal(40, 3)
    assert_exact(cpu.to_device(matrix), matrix, normal(300, 3), 2, "l2")
    matrix = normal(66000, 1)
    assert_exact(cpu.to_device(matrix), matrix, normal(2, 1), 65536, "dot")


def test_passes_shrink_to_fit_a_quota(start_daemon):
    with gpuoffload.connect(start_daemon(config="[quota]\ndevice_bytes = 512K").socket) as gpu:
        matrix = normal(5000, 1)
        x = gpu.to_device(matrix)
        assert_exact(x, matrix, normal(16, 1), 4096, "l2")
        assert 1 < gpu.status()["searches"]["passes"] < 16
        with pytest.raises(gpuoffload.QuotaError, match="scratch memory"):
            x.search([1], 65536)


def test_filters_in_host_memory_shorten_a_gpus_slices(start_daemon, tmp_path):
    """Each byte of these filters costs 128 on the bus, and a slice may move 16 MiB."""
    statistics = tmp_path / "statistics"
    daemon = start_daemon("cuda", env={"GPUOFFLOAD_SIM_STATS": str(statistics)})
    with gpuoffload.connect(daemon.socket) as gpu:
        x, filters = gpu.device_zeros((40_000, 1), "int8"), gpu.zeros((40_000, 128), "bool")
        filters[-1] = True
        before = statistics.read_text().count("launch search_merge")
        assert x.search(np.ones((16, 1)), 1, where=filters.T[:16]).rows.tolist() == [[39_999]] * 16
        assert statistics.read_text().count("launch search_merge") - before >= 5


def test_mistakes_are_named(cpu):
    x, q = cpu.to_device(normal(5, 3)), [1, 2, 3]
    late = np.ones((200, 3))
    late[150, 1] = np.inf
    for call, words in [
        (lambda: x.search([1, 2], 1), r"shape \(2,\), but the matrix has 3 columns"),
        (lambda: x.search(np.ones((1, 1, 3)), 1), r"the query has shape \(1, 1, 3\)"),
        (lambda: x[0].search(q, 1), r"the matrix has shape \(3,\)"),
        (lambda: x.astype("int32").search(q, 1), "the matrix is int32"),
        (lambda: cpu.device_zeros((1, 16385)).search(np.ones(16385), 1), "16385 columns.*16384"),
        (lambda: x.search(q, 0), "k is 0"),
        (lambda: x.search(q, 65537), "k is 65537.*65536"),
        (lambda: x.search(q, 1, metric="L1"), "not 'L1'"),
        (lambda: x.search(q, 1, where=[True] * 4), r"shape \(4,\), but the matrix has 5 rows"),
        (lambda: x.search(q, 1, where=np.ones(5)), "the filter is float64"),
        (lambda: x.search(q, 1, first_row=2**63 - 2), "does not fit an int64"),
        (lambda: x.search(q, 2, out=(np.zeros(2), np.zeros(2))), "an int64 one"),
        (lambda: x.search([1, np.nan, 3], 1), "query 0 is not finite"),
        (lambda: x.search(late, 1), "query 150 is not finite"),
    ]:
        with pytest.raises(ArgumentError, match=words):
            call()
    assert_hits(x.search(q, 2), brute_force(x.to_numpy(), q, 2))


def test_streams_plans_and_out(gpu):
    matrix, queries = normal(50, 4), normal(2, 4)
    x, query = gpu.to_device(matrix), gpu.to_device(queries[0])

    async def both():
        return await asyncio.gather(*(gpu.stream().search(x, one, 3) for one in queries))

    for hits, one in zip(asyncio.run(both()), queries, strict=True):
        assert_hits(hits, brute_force(matrix, one, 3))
    ordinary = np.zeros(3), np.zeros(3, "int64")
    x.search(query, 3, out=ordinary)
    assert_hits(ordinary, brute_force(matrix, queries[0], 3))

    out, limit = (gpu.device_zeros(3), gpu.device_zeros(3, "int64")), gpu.device_zeros(1)
    with gpu.plan() as plan:
        plan.stream().search(x, query, 3, metric="l2", where=x[:, 0] > limit, out=out)
    for one, least in zip(queries, [-10, 20], strict=True):
        query[:], limit[:] = one, least
        gpu.stream().run(plan).result()
        expected = brute_force(matrix, one, 3, "l2", matrix[:, 0] > least)
        assert_hits([array.to_numpy() for array in out], expected)


def test_a_batch_changes_no_bit(gpu, daemon, paused):
    matrix = HARD["near ties"]
    x, queries = gpu.to_device(matrix), gpu.to_device(normal(12, 24))
    masks = gpu.to_device(normal(12, 200) > 0)
    searches = [
        (x[: 200 - i], queries[i], 1 + i, METRICS[i % 3], masks[i, : 200 - i] if i % 2 else None)
        for i in range(12)
    ]
    alone = [m.search(q, k, metric=metric, where=where) for m, q, k, metric, where in searches]
    outs = [(gpu.device_zeros(k), gpu.device_zeros(k, "int64")) for _, _, k, _, _ in searches]
    streams = [gpu.stream() for _ in searches]
    before = gpu.status()["searches"]
    with paused(daemon), gpu.batch():
        operations = [
            stream.search(m, q, k, metric=metric, where=where, out=out)
            for stream, (m, q, k, metric, where), out in zip(streams, searches, outs, strict=True)
        ]
    for operation, hits in zip(operations, alone, strict=True):
        assert_hits([array.to_numpy() for array in operation.result()], hits)
    after = gpu.status()["searches"]
    assert after["queries"] - before["queries"] == 12 > after["passes"] - before["passes"]
    assert after["shared_passes"] > before["shared_passes"]


@pytest.mark.parametrize("metric", METRICS)
def test_pieces_merge_into_the_whole(cpu, metric):
    matrix, queries = (normal(90, 3) // 25).astype("int8"), normal(4, 3)
    x = cpu.to_device(matrix)
    pieces = [
        x[start:end].search(queries, 20, metric=metric, first_row=start)
        for start, end in [(60, 90), (0, 7), (7, 7), (7, 60)]
    ]
    assert_hits(merge_best(*pieces, largest=metric != "l2"), x.search(queries, 20, metric=metric))


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32", gpuoffload.bfloat16])
@pytest.mark.parametrize("largest", [True, False])
def test_lists_of_any_type_merge(dtype, largest):
    choices = [0, 1, 100] if dtype == "uint64" else [-100, -1, 0, 1, 100]
    if np.dtype(dtype).kind not in "iu":
        choices += [-0.0, np.inf, -np.inf, np.nan, -np.nan]
    values = np.random.default_rng(1).choice(choices, 60).astype(dtype)
    keys = np.nan_to_num(values.astype(float), nan=2000, posinf=1000, neginf=-1000)

    def best(start, end, k):
        order = start + np.argsort(keys[start:end] * (-1 if largest else 1), kind="stable")[:k]
        return values[order], order

    merged = merge_best(best(25, 60, 35), best(0, 10, 10), best(10, 25, 15), largest=largest)
    assert_hits(merged, best(0, 60, 35))


def test_lists_that_cannot_merge_are_refused():
    rising = [1.0, 2.0], [0, 1]
    with pytest.raises(ArgumentError, match="out of order at entry 1: the largest"):
        merge_best(rising, rising)
    with pytest.raises(ArgumentError, match=r"shape \(1, 2\)"):
        merge_best(rising, ([[1.0, 2.0]], [[2, 3]]))
    with pytest.raises(ArgumentError, match="must all be float64"):
        merge_best(rising, ([1, 2], [2, 3]))


def test_the_snippets_of_the_manual_run(cpu_daemon, run_script):
    page = (ROOT / "docs" / "search.md").read_text()
    snippets = re.findall(r"^```python\n(.*?)^```", page, flags=re.M | re.S)
    assert snippets
    run_script(cpu_daemon, "\n".join(snippets))
