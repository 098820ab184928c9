"""`reduce --by` and `reduce histogram --y` against NumPy."""

import math

import numpy as np
import pytest
from program import sample

KEYS = np.arange(600).reshape(20, 30) * 7 % 11


def test_groups_of_a_file_in_fortran_order(ctl):
    array = np.asfortranarray(sample("float32", (20, 30)))
    got = ctl.reduce("sum,argmax,count", array, "--by", KEYS.astype("u1"), "--groups", 12)
    groups = [np.flatnonzero(key == KEYS) for key in range(11)]
    assert got == {
        "sum": [math.fsum(array.ravel()[group]) for group in groups] + [0],
        "argmax": [group[array.ravel()[group].argmax()] for group in groups] + [-1],
        "count": [len(group) for group in groups] + [0],
    }


def test_computed_keys_give_a_table_up_to_the_greatest_that_is_kept(cpu_ctl):
    cuts = ["--by-expression", "x // 4", "--where", "x < 9", "--ddof", 1]
    lines = cpu_ctl.output("reduce", "sum,var", np.array([1, 3, 8, 8, 99]), *cuts).splitlines()
    assert [line.decode().split() for line in lines] == [
        ["key", "sum", "var"],
        ["0", "4", "2.0"],
        ["1", "0", "nan"],
        ["2", "16", "0.0"],
    ]


def test_two_axes_agree_with_numpy(ctl, tmp_path):
    x, y, weights = sample("float64", 900), KEYS.ravel().repeat(2)[:900], np.arange(900)
    for options, arguments in [
        ([], {}),
        (["--bins", "4,3", "--range", "-1:1,2:9"], {"bins": (4, 3), "range": [(-1, 1), (2, 9)]}),
        (
            ["--edges", "-9,0,9/1,2,5", "--weights", weights],
            {"bins": [[-9, 0, 9], [1, 2, 5]], "weights": weights},
        ),
    ]:
        got = ctl.reduce("histogram", x, "--y", y, *options)["histogram"]
        counts, *edges = np.histogram2d(x, y, **arguments)
        assert (got["counts"], got["edges"]) == (counts.tolist(), [e.tolist() for e in edges])
    assert got["underflow"][0] == np.histogram(y, [1, 2, 5], weights=weights * (x < -9))[0].tolist()
    assert got["overflow"][1] == np.histogram(x, [-9, 0, 9], weights=weights * (y > 5))[0].tolist()
    ctl.output("reduce", "histogram", x, "--y", y, *options, "--out", tmp_path / "grid.npy")
    assert np.array_equal(np.load(tmp_path / "grid.npy"), counts)


def test_no_point_outside_the_grid_goes_unreported(cpu_ctl):
    x, y = np.array([0.5, 9, 9, np.nan, -3]), np.array([0.5, 9, 9, np.nan, 7])
    options = [x, "--y", y, "--bins", 1, "--range", "0:1"]
    corners = cpu_ctl.reduce("histogram", *options)["histogram"]["corners"]
    assert corners == [[0, 1, 0], [0, 2, 0], [0, 0, 1]]
    cancelling = np.array([1, 2, 2, -3, -1])
    drawn = cpu_ctl.output("reduce", "histogram", *options, "--weights", cancelling)
    assert b"outside the bins: 0" in drawn


def test_the_grids_edges_have_the_digits_that_tell_them_apart(cpu_ctl):
    x = 1e12 + np.arange(3)
    assert b"1000000000002" in cpu_ctl.output("reduce", "histogram", x, "--y", x - 1e12)
    uneven = "--edges=0,1e12,1000000000001,1000000000002"
    assert b"1000000000001" in cpu_ctl.output("reduce", "histogram", x, "--y", x, uneven)


def test_the_grid_is_shaded_with_y_upwards(cpu_ctl):
    x, weights = np.array([0, 0, 1, 2, 2, 7]), np.array([4, 4, 3, 1, -2, 5])
    options = ["--y", np.array([0, 0, 0, 0, 1, 1]), "--bins", "3,2", "--range", "0:3,0:2"]
    cpu_ctl.env["LC_ALL"] = "C"
    drawn = cpu_ctl.output("reduce", "histogram", x, *options, "--weights", weights)
    assert drawn.decode().splitlines() == [
        "2",
        "1 |        ----|",
        "0 |####::::....|",
        "  0            3",
        ". up to 2   : up to 4   * up to 6   # up to 8",
        "outside the bins: 5",
    ]
    many = cpu_ctl.output(
        "reduce", "histogram", x, "--y-expression", "x * x", "--bins", 200
    ).decode()
    assert "each mark adds up 4 by 4 bins" in many and max(map(len, many.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (
            ["sum", "--by", KEYS, "--groups", 9],
            1,
            "key 10 at position 3 is out of range for 9 groups",
        ),
        (["sum", "--by", KEYS / 2], 1, "--by must give integers or bool"),
        (["sum", "--by", KEYS << 24], 1, "the greatest key is 167772160"),
        (["norm2", "--by", KEYS], 2, "--by does not go with norm2"),
        (["sum", "--by", KEYS, "--axis", 0], 2, "--by does not go with --axis"),
        (["sum", "--groups", 3], 2, "--groups needs --by"),
        (["sum,histogram", "--y", KEYS], 2, "--y does not go with sum"),
        (["histogram", "--y", KEYS, "--bins", 5000], 1, "5000 by 5000 bins are too many"),
    ],
)
def test_refusals(cpu_ctl, arguments, status, message):
    cpu_ctl.refuses("reduce", arguments[0], KEYS, *arguments[1:], saying=message, status=status)


def test_a_range_gives_float32_the_edges_of_numpys_two_axes(cpu_ctl):
    x, y = np.float32([0.1, 0.3, 0.7, 0.9]), np.zeros(4)
    got = cpu_ctl.reduce("histogram", x, "--y", y, "--bins", "10,1", "--range", "0:1")["histogram"]
    assert got["counts"] == np.histogram2d(x, y, (10, 1), [(0, 1)] * 2)[0].tolist()
