"""reduce against NumPy: operations, types, shapes, options, and how results are written."""

import io
import math

import numpy as np
import pytest
from expected import EVERY_OP, OPERATIONS, assert_close, assert_like_numpy
from program import DTYPES, npy, sample


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_operation_on_every_type(ctl, dtype):
    array = sample(dtype, (3, 700))
    results = ctl.reduce(EVERY_OP, array)
    assert list(results) == list(OPERATIONS)
    assert_like_numpy(results, array)
    assert_like_numpy(ctl.reduce(EVERY_OP, array, "--axis", 1), array, 1)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(5,), (4, 3), (2, 1, 3, 4), (2, 3, 2, 1, 2, 3)])
def test_every_axis(ctl, shape, order):
    array = np.asarray(sample("int8", shape) // 40, order=order)
    path = ctl.file(array)
    for axis in [*range(len(shape)), -1, -len(shape)]:
        assert_like_numpy(ctl.reduce("sum,argmax", path, "--axis", axis), array, axis)


@pytest.mark.parametrize("shape", [(7, 9), (3, 4, 2, 5), (2, 3, 2, 4, 3), (2,) * 11])
def test_ties_in_fortran_order_go_to_the_first_in_c_order(ctl, shape):
    array = np.zeros(shape, np.float32, order="F")
    first, last = (0,) * (len(shape) - 1) + (1,), (1,) + (0,) * (len(shape) - 1)
    array[first] = array[last] = 1
    assert ctl.reduce("argmax,sum", array) == {"argmax": 1, "sum": 2.0}
    assert ctl.reduce("argmin", np.asfortranarray(-array)) == {"argmin": 1}

    mask = np.ones(shape, bool)
    mask[first] = False
    results = ctl.reduce("argmax,dot", array, "--mask", mask, "--with", np.array(3.0))
    assert results == {"argmax": np.ravel_multi_index(last, shape), "dot": 3.0}


def test_scalars_and_empty_arrays(ctl):
    assert_like_numpy(ctl.reduce(EVERY_OP, np.array(-2.5)), np.array(-2.5))
    for shape in [(0,), (3, 0, 2)]:
        results = ctl.reduce("sum,mean,any,all", np.zeros(shape))
        assert results == {"sum": 0.0, "mean": "nan", "any": False, "all": True}
        ctl.refuses("reduce", "min", np.zeros(shape), saying="empty")
    empty = np.zeros((2, 0), np.int32)
    assert ctl.reduce("sum", empty, "--axis", 1) == {"sum": [0, 0]}
    ctl.refuses("reduce", "argmin", empty, "--axis", 1, saying="axis 1 is empty")
    assert ctl.reduce("sum", empty, "--axis", 0) == {"sum": []}
    assert ctl.reduce("sum", np.zeros((2, 0, 3), order="F"), "--axis", 2) == {"sum": [[], []]}


def test_extreme_values_survive_streaming(ctl):
    stamps = 1_700_000_000_000_000_000 + np.arange(5000)
    assert_close(ctl.reduce("std", stamps)["std"], np.arange(5000).std())
    assert ctl.reduce("dot", stamps, "--with", np.resize([-1, 1], 5000))["dot"] == 2500
    assert_close(ctl.reduce("norm2", np.array([3e200, 4e200]))["norm2"], 5e200)
    assert ctl.reduce("mean", np.full(2, 1.5e308), "--exact")["mean"] == 1.5e308
    assert np.isnan(float(ctl.reduce("max", np.full(2, np.nan), "--skip-nan")["max"]))


def test_ddof_skip_nan_and_exact(ctl):
    array = sample("float64", (4, 50))
    for ddof in (3, 1.5, -1):
        assert_close(ctl.reduce("var", array, "--ddof", ddof)["var"], array.var(ddof=ddof))
    array[1, 7] = np.nan
    assert ctl.reduce("max,argmin,count_nan", array) == {"max": "nan", "argmin": 57, "count_nan": 1}
    results = ctl.reduce("std,argmax", array, "--skip-nan", "--axis", 1, "--ddof", 1)
    assert_close(results["std"], np.nanstd(array, 1, ddof=1))
    assert_close(results["argmax"], np.nanargmax(array, 1))
    hard = np.array([1e308, 1, 1e308, -1e308, -1e308])
    assert ctl.reduce("sum,mean,max", hard, "--exact") == {"sum": 1.0, "mean": 0.2, "max": 1e308}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("shape", "other_shape"),
    [((6, 5), (6, 5)), ((6, 5), (5,)), ((6, 5), (6, 1)), ((2, 3, 2, 3, 2, 3), (3, 1, 3, 1, 3))],
)
def test_dot_and_mask_broadcast(ctl, shape, other_shape, order):
    array = np.asarray(sample("float32", shape), order=order)
    other, mask = sample("int16", other_shape, 1), sample("bool", other_shape, 2)
    products = np.where(mask, array.astype(float) * other, 0)
    for axis in [None, 0, -1]:
        along = [] if axis is None else ["--axis", axis]
        results = ctl.reduce("dot,sum", array, "--with", other, "--mask", mask, *along)
        assert_close(results["dot"], products.sum(axis))
        assert_close(results["sum"], array.astype(float).sum(axis, where=mask))


def test_a_line_with_nothing_selected_has_no_extremum(ctl):
    table, lines = np.array([[1, 2], [5, 9]], np.int8), ["--axis", 1, "--where", "x > 4"]
    for ops, array in ("min", table), ("sum,max", table), ("argmax", table.astype(float)):
        ctl.refuses("reduce", ops, array, *lines, saying=["nothing is selected", "--allow-empty"])
    ctl.refuses("reduce", "argmin", table, "--axis", 1, "--mask", table > 4, saying="1 of the 2")
    assert ctl.reduce("min", table, "--axis", 0, "--where", "x > 4") == {"min": [5, 9]}
    assert ctl.reduce("min", table.astype(float), *lines) == {"min": ["nan", 5.0]}
    results = ctl.reduce("min,argmax", table, *lines, "--allow-empty")
    assert results == {"min": [127, 5], "argmax": [-1, 1]}


def test_segments(ctl):
    array, offsets = np.arange(1.0, 11), np.array([1, 4, 4, 10], np.int32)
    results = ctl.reduce("sum,max", array, "--segments", offsets)
    assert results == {"sum": [9.0, 0.0, 45.0], "max": [4.0, "nan", 10.0]}
    assert ctl.reduce("sum", array, "--segments", np.array([3])) == {"sum": []}
    ctl.refuses("reduce", "sum", array, "--segments", np.array([0, 11]), saying="segment")


@pytest.mark.parametrize(
    ("args", "saying"),
    [
        (["sum", np.ones((2, 3)), "--axis", 2], ["--axis 2", "(2, 3)", "-2 to 1"]),
        (["sum", np.ones((2, 3)), "--axis", -3], "--axis -3"),
        (["sum", np.array(1), "--axis", 0], "scalar"),
        (["dot", np.ones((2, 3)), "--with", np.ones(2)], ["--with", "(2,)", "(2, 3)"]),
        (["sum", np.ones(3), "--mask", np.ones((1, 3), bool)], ["--mask", "broadcast"]),
        (["sum", np.ones(3), "--mask", np.ones(3)], ["--mask", "float64"]),
        (["sum", np.ones(3), "--segments", np.ones(2)], ["--segments", "float64"]),
        (["sum", np.ones(3), "--segments", np.ones(0, int)], ["--segments", "(0,)"]),
        (["sum", np.ones((2, 3)), "--segments", np.array([0, 1])], "one dimension"),
        (["sum", np.full(2, 2**63 - 1)], "does not fit int64"),
        (["sum", np.ones(3), "--device", 7], ["no device 7", "0 (cpu)"]),
        (["sum", "@absent"], "absent"),
    ],
)
def test_requests_that_do_not_suit_the_arrays(cpu_ctl, args, saying):
    cpu_ctl.refuses("reduce", *args, saying=saying)


def test_floats_are_written_in_their_shortest_form(cpu_ctl):
    bits = np.random.default_rng(1).integers(0, 2**64, 3000, np.uint64).view(np.float64)
    values = [*bits[np.isfinite(bits)].tolist(), *(2.0**e for e in range(-1074, 1024))]
    values += [float(f"1e{e}") for e in range(-30, 30)] + [0.1, -0.0, 1e23, 123456.789, 0.3]
    out = cpu_ctl.output("reduce", "max", np.array(values)[:, None], "--axis", 1, "--json")
    assert out.decode().split(", ") == f'{{"max": {values}}}\n'.split(", ")


def test_extreme_values_in_json_and_text(cpu_ctl):
    big = np.array([2**64 - 2, 1], np.uint64)
    assert cpu_ctl.reduce("sum,max", big) == {"sum": 2**64 - 1, "max": 2**64 - 2}
    assert cpu_ctl.reduce("min", np.array([-(2**63)])) == {"min": -(2**63)}
    infinite = np.array([math.inf, -math.inf])
    assert cpu_ctl.reduce("min,max,sum", infinite) == {"min": "-inf", "max": "inf", "sum": "nan"}
    text = cpu_ctl.output("reduce", "sum,argmin,all,sum", big)
    assert text == b"sum     18446744073709551615\nargmin  1\nall     true\n"


def test_text_is_a_table_that_loses_its_middle(cpu_ctl):
    array = np.asfortranarray(np.arange(8).reshape(2, 2, 2) * 5)
    assert cpu_ctl.output("reduce", "sum,mean", array, "--axis", 2).decode().splitlines() == [
        "index  sum  mean",
        "0,0      5   2.5",
        "0,1     25  12.5",
        "1,0     45  22.5",
        "1,1     65  32.5",
    ]
    lines = cpu_ctl.output("reduce", "max", np.arange(5000)[None], "--axis", 0).splitlines()
    assert len(lines) < 24
    assert lines[-2].split() == [b"4999", b"4999"]
    assert b"4980 of 5000 rows left out" in lines[-1]


@pytest.mark.parametrize(("op", "axis"), [("sum", None), ("max", 1), ("any", 0), ("argmin", 2)])
def test_out(cpu_ctl, tmp_path, op, axis):
    array = np.asfortranarray(sample("uint16", (2, 3, 4)))
    along = [] if axis is None else ["--axis", axis]
    assert cpu_ctl.output("reduce", op, array, *along, "--out", "result.npy") == b""
    saved = np.load(tmp_path / "result.npy")
    np.testing.assert_array_equal(saved, np.asarray(OPERATIONS[op](array, axis)), strict=True)
    piped = cpu_ctl.output("reduce", op, "-", *along, "--out", "-", input=npy(array))
    np.testing.assert_array_equal(np.load(io.BytesIO(piped)), saved, strict=True)


def test_a_failed_reduction_leaves_the_old_file(cpu_ctl, tmp_path):
    (tmp_path / "result.npy").write_text("old")
    cpu_ctl.refuses("reduce", "min", "-", "--out", "result.npy", input=npy([]), saying="empty")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("result.npy", "old")]
