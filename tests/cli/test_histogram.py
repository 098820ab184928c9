"""Histograms against NumPy, and their bars."""

import math

import numpy as np
import pytest
from program import DTYPES, npy, sample

T = 1_700_000_000_000_000_000


def expect(array, *args, **kwargs):
    values = array.ravel()
    counts, edges = np.histogram(values[~np.isnan(values)], *args, **kwargs)
    return {
        "edges": edges.tolist(),
        "counts": counts.tolist(),
        "underflow": int((values < edges[:1]).sum()),
        "overflow": int((values > edges[-1:]).sum()),
        "nan": int(np.isnan(values).sum()),
    }


@pytest.mark.parametrize(
    "array",
    [
        sample("float64", 2500),
        np.asfortranarray(sample("int16", (30, 20))),
        np.array([0.1, np.nan, 0.7], np.float32),
        sample("float32", 2500),
        sample("float16", 50),
        np.array([T, T + 3000]),
        np.array([0, 1e-307]),
        np.full(5, 3),
        np.zeros(0),
        np.full(2, np.nan),
    ],
)
def test_the_default_range_is_numpys(ctl, array):
    assert ctl.reduce("histogram", array) == {"histogram": expect(array)}
    assert ctl.reduce("histogram", "-", input=npy(array)) == {"histogram": expect(array)}


def test_bins_and_range_with_other_operations(ctl):
    array = np.concatenate([np.linspace(-0.7, 2.3, 31), [np.nan, -np.inf, 9, 9]])
    results = ctl.reduce("count_nan,histogram,sum", array, "--bins", 30, "--range", "-0.7:2.3")
    assert list(results.items()) == [
        ("count_nan", 1),
        ("histogram", expect(array, 30, (-0.7, 2.3))),
        ("sum", "nan"),
    ]
    assert ctl.reduce("histogram", array, "--range=9:9")["histogram"] == expect(array, 10, (9, 9))


def test_float32_has_float32_edges(ctl):
    array = np.arange(101, dtype="f4") / 100
    got = ctl.reduce("histogram", array, "--range", "0:1")["histogram"]
    assert got == expect(array, 10, (0, 1)) and got["counts"] == [10] * 9 + [11]


@pytest.mark.parametrize(
    ("dtype", "start"), [("i8", T), ("u8", T), ("i8", -T), ("u8", 2**63 - 500)]
)
def test_large_integers_are_placed_exactly(cpu_ctl, dtype, start):
    array = np.array([start + i for i in range(-1, 1002)], dtype)
    edges = [start + i for i in range(0, 1001, 100)]
    expected = {
        "edges": edges,
        "counts": [100] * 9 + [101],
        "underflow": 1,
        "overflow": 1,
        "nan": 0,
    }
    for given in np.array(edges, dtype), ",".join(map(str, edges)):
        assert cpu_ctl.reduce("histogram", array, "--edges", given)["histogram"] == expected
    assert (
        str(start + 100) in cpu_ctl.output("reduce", "histogram", array, "--edges", given).decode()
    )
    got = cpu_ctl.reduce("histogram", array, "--bins", 1, f"--range={start - 9000}:{start}")
    assert got["histogram"]["counts"] == [2]


@pytest.mark.parametrize(("dtype", "start"), [("i8", 2**60), ("i8", -(2**60)), ("u8", 2**63)])
def test_infinite_ends_leave_integer_edges_exact(cpu_ctl, dtype, start):
    ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    array = np.array([*ends, *range(start, start + 1000)], dtype)
    got = cpu_ctl.reduce("histogram", array, f"--edges=-inf,{start + 100},{start + 400},inf")
    assert got["histogram"]["counts"] == [101, 300, 601]
    assert got["histogram"]["edges"] == [ends[0], start + 100, start + 400, ends[1]]


def test_listed_edges(ctl):
    array = sample("float32", 500)
    got = ctl.reduce("histogram", array, "--edges", "-5, 0,0 ,1e1,inf\r")["histogram"]
    assert got == {**expect(array, [-5, 0, 0, 10, np.inf]), "edges": [-5, 0, 0, 10, "inf"]}


@pytest.mark.parametrize("dtype", DTYPES)
def test_edges_from_a_file_of_any_type(cpu_ctl, dtype):
    array, edges = sample("float64", 200), np.sort(sample(dtype, 9, 1))
    assert cpu_ctl.reduce("histogram", array, "--edges", edges)["histogram"] == expect(array, edges)


def test_weights_are_summed_exactly(ctl):
    array, weights = np.array([0, 0, 0, 1, 5]), np.array([1e20, 0.1, -1e20, 2, 4])
    got = ctl.reduce("histogram", array, "--weights", weights, "--edges", "0,1,2")["histogram"]
    assert (got["counts"], got["overflow"]) == ([math.fsum(weights[:3]), 2], 4)


def test_the_range_is_that_of_what_the_mask_selects(ctl):
    array = sample("float64", 300)
    got = ctl.reduce("histogram", array, "--mask", array > 0)["histogram"]
    assert got == expect(array[array > 0])


@pytest.mark.parametrize("order", "CF")
def test_along_an_axis(ctl, tmp_path, order):
    array = np.asarray(sample("float64", (2, 40, 3)), order=order)
    args = ["--axis", 1, "--bins", 4, "--range", "-9:9", "--out", "counts.npy"]
    got = ctl.reduce("histogram", array, *args)["histogram"]
    lines = [[expect(array[i, :, j], 4, (-9, 9)) for j in range(3)] for i in range(2)]
    for key in ("counts", "underflow", "overflow", "nan"):
        assert got[key] == [[line[key] for line in row] for row in lines]
    assert np.load(tmp_path / "counts.npy").tolist() == got["counts"]


def test_over_segments(ctl):
    got = ctl.reduce("histogram", np.arange(5), "--segments", np.array([0, 3, 3, 5]), "--bins", 2)
    assert got["histogram"]["counts"] == [[2, 1], [0, 0], [0, 2]]


def test_bars(cpu_ctl):
    array = np.array([0, 0, 0, 0, 1, 1, np.nan, 7])
    args = ["reduce", "histogram", array, "--edges", "0,1,2,3"]
    lines = cpu_ctl.output(*args).decode().splitlines()
    assert [line.replace("█", "").split() for line in lines] == [
        ["from", "to", "count"],
        ["0.0", "1.0", "4"],
        ["1.0", "2.0", "2"],
        ["2.0", "3.0", "0"],
        ["overflow", "1"],
        ["nan", "1"],
    ]
    tall, half, none = (line.count("█") for line in lines[1:4])
    assert tall > 20 and abs(tall - 2 * half) <= 1 and none == 0
    assert max(map(len, lines)) <= 80
    cpu_ctl.env["LC_ALL"] = "C"
    assert cpu_ctl.output(*args).decode("ascii").count("#") == tall + half


def test_many_bars_are_left_out(cpu_ctl):
    text = cpu_ctl.output("reduce", "histogram", np.arange(9.0), "--bins", 10000).decode()
    assert "9960 of 10000 bins left out" in text
    text = cpu_ctl.output("reduce", "histogram", np.eye(100), "--axis", 0).decode()
    assert "index 99:" in text and "96 of 100 histograms left out" in text


@pytest.mark.parametrize(
    ("args", "saying"),
    [
        ([np.array([1, np.inf])], ["1.0 to inf", "--range"]),
        ([np.ones(3), "--edges", np.array([0, 2, 1])], "1 follows 2"),
        ([np.ones(3), "--edges", np.array([T + 1, T])], f"{T} follows {T + 1}"),
        ([np.array([T, T + 1])], "too narrow"),
        ([np.ones(3), "--edges", np.array([0, np.nan])], "nan follows 0.0"),
        ([np.ones(3), "--edges", np.ones((2, 2))], ["--edges", "(2, 2)"]),
        ([np.ones(3), "--weights", np.ones(2)], ["--weights", "(2,)", "(3,)"]),
    ],
)
def test_refusals(cpu_ctl, args, saying):
    cpu_ctl.refuses("reduce", "histogram", *args, saying=saying)


def test_ends_beyond_the_type_leave_integer_edges_exact(cpu_ctl):
    inner = 2**53 + 1
    for dtype, last in ("i8", 2**63), ("i8", 2**64), ("u8", 2**63):
        array = np.array([inner - 1, inner], dtype)
        got = cpu_ctl.reduce("histogram", array, f"--edges=-1,{inner},{last}")
        assert got["histogram"]["counts"] == [1, 1]
    for beyond in f"{2**63},{2**63 + 9}", "inf,inf":
        edges = f"--edges=-1,{inner},{beyond}"
        cpu_ctl.refuses("reduce", "histogram", array.astype("i8"), edges, saying="compared exactly")
