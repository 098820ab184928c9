"""The `topk` command against a stable argsort."""

import numpy as np
import pytest
from program import parse_json, sample


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16"])
def test_json_along_an_axis(cpu_ctl, dtype):
    array = np.asfortranarray(sample(dtype, (3, 40, 2)))
    got = parse_json(cpu_ctl.output("topk", 4, array, "--axis", 1, "--smallest", "--json"))
    lines = np.moveaxis(array, 1, -1)
    positions = np.argsort(lines, kind="stable")[..., :4]
    assert got["positions"] == positions.tolist()
    assert got["values"] == np.take_along_axis(lines, positions, -1).tolist()


def test_text_leaves_out_what_is_missing(ctl):
    array = np.array([1, np.nan, 7, 7, -2], "float32")
    assert ctl.output("topk", 3, array) == b"1\tnan\n2\t7.0\n3\t7.0\n"
    cut = ["--segments", np.array([0, 2, 5]), "--skip-nan", "--where", "x != 7"]
    assert ctl.output("topk", 2, array, *cut) == b"0\t0\t1.0\n1\t2\t-2.0\n"
    assert parse_json(ctl.output("topk", 2, array, *cut, "--json")) == {
        "values": [[1.0, "-inf"], [-2.0, "-inf"]],
        "positions": [[0, -1], [2, -1]],
    }
