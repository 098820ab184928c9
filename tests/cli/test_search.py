"""gpuoffloadctl search."""

import numpy as np

MATRIX = np.array([[1, 0], [0, 2], [3, 4], [-1, 0]], "float32")
QUERY = np.array([1.0, 0.0])


def test_metrics_names_and_orders(ctl):
    ctl.output("put", "docs", np.asfortranarray(MATRIX))
    assert ctl.json("search", "@docs", QUERY, "--top", 2) == {"scores": [3, 1], "rows": [2, 0]}
    assert ctl.json("search", MATRIX, QUERY, "--top", 2, "--metric", "cosine")["scores"] == [1, 0.6]
    hits = ctl.json("search", "@docs", "@docs", "--top", 5, "--metric", "l2")
    assert (hits["scores"][0], hits["rows"][0]) == ([0, 4, 5, 20, "inf"], [0, 3, 1, 2, -1])


def test_filters_and_text(cpu_ctl):
    years = f"year={cpu_ctl.file(np.array([2019, 2024, 2018, 2022]))}"
    text = cpu_ctl.output("search", MATRIX, QUERY, "--where", "year > 2020", years).decode()
    assert text.split() == ["ROW", "SCORE", "1", "0.0", "3", "-1.0"]
    text = cpu_ctl.output("search", MATRIX, MATRIX[:2], "--mask", np.arange(4) == 2).decode()
    assert text.split() == ["QUERY", "ROW", "SCORE", "0", "2", "3.0", "1", "2", "8.0"]


def test_mistakes_are_named(cpu_ctl):
    for arguments, words, status in [
        ((MATRIX, np.ones(3)), "the matrix has 2 columns", 1),
        ((MATRIX, np.ones((1, 1, 1, 1, 2))), "only vectors and matrices", 1),
        ((MATRIX, QUERY * np.nan), "query 0 is not finite", 1),
        ((MATRIX, QUERY, "--mask", np.ones(3, bool)), "the matrix has 4 rows", 1),
        ((MATRIX, QUERY, "--metric", "l1"), "not 'l1'", 2),
        ((MATRIX, QUERY, "--top", 0), "65536", 2),
        ((MATRIX, QUERY, QUERY), "variables are for --where", 2),
        (("-", "-"), "standard input", 2),
    ]:
        cpu_ctl.refuses("search", *arguments, saying=words, status=status)


def test_the_metrics_count_queries_and_batches(start_ctl):
    ctl = start_ctl()
    ctl.output("search", MATRIX, MATRIX[:3])
    lines = ctl.output("metrics").decode().splitlines()
    for sample in ["queries_total 3", "passes_total 1", "batch_size_sum 3", "batch_size_count 1"]:
        assert f"gpuoffload_search_{sample}" in lines
    for bound, count in (2, 0), (4, 1), ("+Inf", 1):
        assert f'gpuoffload_search_batch_size_bucket{{le="{bound}"}} {count}' in lines
