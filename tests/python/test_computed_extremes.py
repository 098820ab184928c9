"""A reduction looks again at values near the limits of a type. Those of an expression must then be
computed again, at the right places."""

import numpy as np
import pytest
from test_groups import same_bits


def extreme_lines(dtype, lines, length):
    """Every other line has values of another hard kind, and the rest are ordinary."""
    random = np.random.default_rng(0)
    host = random.integers(1, 1000, (lines, length)).astype(dtype)
    if dtype == "int64":
        host[1::2] += 1_700_000_000_000
        return host
    host[1::10] = 0
    host[3::10] *= 1e200
    host[5::10] *= 1e-200
    host[7::10, length // 2] = np.nan
    host[9::10, -1] = np.inf
    return host


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize(("lines", "length"), [(10, 300), (100, 70), (11, 2100)])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_expression_gives_the_bits_of_its_stored_copy(sliced, dtype, lines, length, axis):
    host = extreme_lines(dtype, lines, length)
    x = sliced.to_device(np.ascontiguousarray(host if axis else host.T))
    computed = [x * 2, (x != 0).astype(dtype) * 3, x != 500]
    for where in False, True:
        got, expected = (
            source.reduce(
                "sum", "std", "norm2", "dot", axis=axis, other=other, where=mask if where else None
            )
            for source, other, mask in (computed, [each.copy() for each in computed])
        )
        for ours, stored in zip(got, expected):
            same_bits(ours, stored)


def test_a_column_of_zeros_has_no_variance_and_a_nan_reaches_its_sum(sliced):
    host = np.ones((300, 100))
    host[:, 1], host[5, 2] = 0, np.nan
    x = sliced.to_device(host)
    same_bits(x.var(axis=0, where=x >= 0), np.zeros(100))
    same_bits((x * 2).sum(axis=0), (host * 2).sum(axis=0))
