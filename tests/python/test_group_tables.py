"""Reductions by key in pieces long enough to fill the CPU workers' own tables."""

from fractions import Fraction

import numpy as np
import pytest
from harness import Daemon, isa_config
from package import gpuoffload
from test_groups import OPS, check, fsums, members, same_bits

SAMPLED = 16_384  # A job's window is chosen from this many places.
FULL = 2 - 2.0**-52  # It has every bit set, so it rounds up to the greatest digit.


@pytest.fixture(scope="module", params=["baseline", "avx2", "avx512"])
def unsliced(request):
    config = "[daemon]\nslice_size = 16M\n" + isa_config(request.param)
    with Daemon("cpu", config) as daemon, gpuoffload.connect(daemon.socket) as connection:
        yield connection


@pytest.mark.parametrize("groups", [2, 3000])
@pytest.mark.parametrize("keys_kind", ["same", "alternating"])
def test_one_cell_takes_any_number_of_the_greatest_values(unsliced, groups, keys_kind):
    keys = np.ones(600_000, "i4")
    keys[:SAMPLED] = 0
    if keys_kind == "alternating":
        keys[::64] = 0
    count, resident = int(keys.sum()), unsliced.to_device(keys)
    for value in FULL * 2**10, -FULL * 2**11, FULL * 2**12, 1 + 2.0**-37:
        x = unsliced.to_device(np.where(keys, value, 1.0))
        expected = [len(keys) - count, float(count * Fraction(value))]
        same_bits(x.sum(by=resident, groups=groups)[:2], np.array(expected))
        total, var = x.reduce("sum", "var", by=resident, groups=groups)
        same_bits(total[:2], np.array(expected))
        same_bits(var[:2], np.zeros(2))


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_sorted_keys_and_one_that_takes_most(unsliced, dtype):
    random = np.random.default_rng(0)
    runs = np.repeat(random.permutation(900)[:40], random.integers(1, 400, 40))
    mostly_one = np.where(random.random(3000) < 0.9, 7, random.integers(900, size=3000))
    keys = np.concatenate([runs, mostly_one, runs[::3]])
    host, mask = (random.integers(-50, 50, len(keys)) * 0.3).astype(dtype), keys % 5 > 0
    if dtype != "int64":
        host[[500, 2000, 2001, 4000]] = np.nan, np.inf, np.inf, -np.inf
    x = unsliced.to_device(host)
    check(x.reduce(*OPS, by=keys, groups=900), host, keys, 900)
    check(x.reduce("mean", "argmax", by=keys, groups=900, where=mask), host, keys, 900, mask)


@pytest.mark.parametrize("groups", [9000, 20_000])
def test_many_groups_in_long_pieces(start_daemon, groups):
    """Ties between zeros of either sign go to the first, in whichever piece it lies."""
    random = np.random.default_rng(2)
    keys = random.integers(groups, size=1_200_077)
    host = np.where(random.random(len(keys)) < 0.1, 0.0, random.random(len(keys)))
    host = np.copysign(host, np.where(host == 0, random.normal(size=len(keys)), 1))
    places = members(keys, groups)
    firsts = np.array([group[host[group].argmin()] for group in places])
    with gpuoffload.connect(start_daemon("cpu", "[cpu]\nthreads = 2\n").socket) as gpu:
        x, by = gpu.to_device(host), gpu.to_device(keys)
        same_bits(x.sum(by=by, groups=groups), fsums(host, keys, groups))
        var, least, first = x.reduce("var", "min", "argmin", by=by, groups=groups)
        np.testing.assert_allclose(var, [host[group].var() for group in places], 1e-14)
        same_bits(least, host[firsts])
        same_bits(first, firsts)


@pytest.mark.parametrize("exponent", [-1000, -480, -440, -414, 0, 482, 486, 500, 980, 1010])
def test_squares_are_exact_at_any_scale(unsliced, exponent):
    """Values that differ only in their last bits leave nothing of a variance if a bit is lost."""
    random = np.random.default_rng(1)
    keys = random.integers(8, size=800)
    centers = (1 + random.random(8)) * 2.0 ** np.linspace(exponent - 12, exponent + 12, 8).round()
    host = centers[keys] + np.spacing(centers[keys]) * random.integers(-2, 3, 800)
    check(unsliced.to_device(host).reduce("sum", "std", by=keys), host, keys, 8)
