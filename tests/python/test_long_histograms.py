"""Rows long enough for the CPU to index their edges or bit patterns, and to guess in float32."""

import numpy as np
import pytest
from harness import Daemon, isa_config

import gpuoffload

LENGTH = 8 * 65536 + 77
TYPES = ["bool", "int8", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64"]
EQUAL = [(256, (-3, 3)), (3000, (-0.7, 90.1)), (100, (0, 100)), (9, (16777200, 16777290))]
EXPLICIT = [
    np.geomspace(1e-4, 100, 700),
    np.array([-np.inf, -1, 0, 0, 0, 2.5, 77, np.inf]),
    np.array([-np.inf, -np.inf, 3, np.inf, np.inf]),
    np.array([1.0, 50.0]),
    np.linspace(-40, 40, 80001),
]


@pytest.fixture(scope="module", params=["baseline", "avx2", "avx512"])
def device(request):
    with (
        Daemon("cpu", isa_config(request.param)) as daemon,
        gpuoffload.connect(daemon.socket) as connection,
    ):
        yield connection


def equal_edges(bins, limits, dtype):
    try:
        with np.errstate(all="ignore"):
            edges = np.histogram_bin_edges(
                np.zeros(0, "u1" if dtype == "bool" else dtype), bins, limits
            )
    except ValueError:  # float16 cannot tell them apart
        edges = np.linspace(*limits, bins + 1)
    return edges.astype(np.float64)


def values_near(edges, dtype, generator):
    """Spread over the edges' range, with so few on or beside an edge that a guess carries on."""
    edges = edges[np.isfinite(edges)]
    margin = (edges[-1] - edges[0]) / 10 + 1
    values = generator.uniform(edges[0] - margin, edges[-1] + margin, 20011)
    values[::100] = generator.choice(edges, len(values[::100]))
    values[1::50] = 0
    if np.dtype(dtype).kind != "f":
        return values.astype(np.int64).astype(dtype)
    with np.errstate(over="ignore"):
        values = values.astype(dtype)
        for start, toward in ((0, -np.inf), (100, np.inf)):
            values[start::300] = np.nextafter(values[start::300], np.array(toward, dtype))
    tiny = np.finfo(dtype).smallest_subnormal
    values[2:8] = np.nan, np.inf, -np.inf, tiny, -tiny, -0.0
    return values


@pytest.mark.parametrize("dtype", TYPES)
def test_counts_are_numpy_s(device, dtype):
    generator = np.random.default_rng(1)
    mask = generator.random(LENGTH) < 0.5
    for number, (bins, limits) in enumerate(EQUAL + [(edges, None) for edges in EXPLICIT]):
        edges = equal_edges(bins, limits, dtype) if limits else bins
        values = values_near(edges, dtype, generator)
        where, skip_nan = (mask if number % 2 else None), number % 3 == 0
        ours = device.to_device(np.resize(values, LENGTH)).histogram(
            bins, range=limits, where=where, skip_nan=skip_nan
        )

        places = np.arange(LENGTH) if where is None else np.flatnonzero(where)
        times, wide = np.bincount(places % len(values)), values.astype(np.float64)
        known = ~np.isnan(wide)
        counts = np.histogram(wide[known], edges, weights=times[known])[0]
        assert np.array_equal(ours.counts, counts), number
        outside = wide < edges[0], wide > edges[-1], ~known & (not skip_nan)
        assert [ours.underflow, ours.overflow, ours.nan] == [times[x].sum() for x in outside]
