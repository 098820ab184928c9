"""Where histograms put each type of element, for each type of range and of edges."""

import bisect
import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

T = 1_700_000_000_000_000_000
BFLOAT16 = ml_dtypes.bfloat16
FLOATS = [np.float16, BFLOAT16, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def cells_of(histogram):
    extras = histogram.underflow, histogram.overflow
    return np.concatenate([histogram.counts, np.stack(extras, -1)], -1).tolist()


def cells_by_search(values, edges):
    """The bins, underflow and overflow. Python compares its numbers exactly."""
    bins = len(edges) - 1
    cells = [0] * (bins + 2)
    for x in values:
        found = min(bisect.bisect_right(edges, x), bins) - 1
        cells[bins if x < edges[0] else bins + 1 if x > edges[-1] else found] += 1
    return cells


def assert_every_route_gives(expected, gpu, values, *binning):
    """Short and long rows, several strides, weights and segments each have loops of their own."""
    copies = -(-1100 // len(values))
    table = gpu.to_device(np.stack([np.tile(values, copies)] * 2))
    short, many = table[0, : len(values)], [count * copies for count in expected]
    assert cells_of(short.histogram(*binning)) == expected
    assert cells_of(short.histogram(*binning, weights=2)) == [2 * count for count in expected]
    assert cells_of(short.histogram(*binning, segments=[0, len(values)])) == [expected]
    assert cells_of(table.histogram(*binning, axis=1)) == [many, many]
    assert cells_of(table[:, ::-1].histogram(*binning)) == [2 * count for count in many]


def beside(edges, dtype):
    """The values of a float type that are nearest the edges, and their neighbours."""
    bits = np.asarray(edges).astype(dtype).view(f"i{np.dtype(dtype).itemsize}")
    values = np.concatenate([bits - 1, bits, bits + 1]).view(dtype)
    with np.errstate(invalid="ignore"):
        return values[np.isfinite(values)]


def test_timestamps_in_integer_edges(gpu):
    counts, edges = gpu.to_device(T + np.arange(1000)).histogram(T + np.arange(0, 1001, 100))
    assert counts.tolist() == [100] * 10
    assert_array_equal(edges, T + np.arange(0, 1001, 100), strict=True)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@pytest.mark.parametrize("edge_dtype", ["i8", "u8", "i1"])
def test_integers_meet_integer_edges_exactly(gpu, dtype, edge_dtype):
    marks = [-(2**63), -T, -1, 0, 100, T, 2**63 - 1, 2**63, 2**64 - 1]

    def held_by(kind, numbers):
        return [x for x in numbers if np.iinfo(kind).min <= x <= np.iinfo(kind).max]

    values = held_by(dtype, [mark + step for mark in marks for step in (-2, -1, 0, 1, 2)])
    edges = held_by(edge_dtype, marks)
    for part in edges, edges[:2], edges[-2:], edges[-1:] * 2, edges[:1] * 2 + edges[1:-1]:
        expected, bins = cells_by_search(values, part), np.array(part, edge_dtype)
        assert_every_route_gives(expected, gpu, np.array(values, dtype), bins)


@pytest.mark.parametrize(
    "edges",
    [
        [0, 2**63 + 1, 2**63 + 3],
        [-1, 2**63, 2**64],
        [-5, -1, 2**63 + 1, np.inf],
        [0, 5, 10**30, np.inf, np.inf],
    ],
)
def test_python_integers_stay_exact_as_edges(cpu, edges):
    values = [0, 2**63 - 1, 2**63, 2**63 + 1, 2**63 + 4, 2**64 - 1]
    found = cpu.to_device(np.array(values, "u8")).histogram(edges)
    assert cells_of(found) == cells_by_search(values, edges)


def test_integer_edges_that_would_have_to_be_rounded_are_refused(cpu):
    x = cpu.to_device(np.array([2**60], "u8"))
    with pytest.raises(ValueError, match=f"edge {2**60 + 1} .* starts at {2**64}, beyond uint64"):
        x.histogram([0, 2**60 + 1, 2**64, np.inf])
    with pytest.raises(ValueError, match="decrease"):
        x.histogram([-5, -1, -3, 2**63 + 1, np.inf])


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_infinite_ends_leave_integer_edges_exact(cpu, dtype):
    values = np.array([np.iinfo(dtype).min, *range(T, T + 1000), np.iinfo(dtype).max], dtype)
    found = cpu.to_device(values).histogram([-np.inf, T + 100, np.int64(T + 400), np.inf])
    assert cells_of(found) == [101, 300, 601, 0, 0]


def test_large_edges_that_decrease_are_refused(gpu):
    with pytest.raises(ValueError, match="bin 0 decrease"):
        gpu.to_device([1.0]).histogram([T + 1, T])


@pytest.mark.parametrize("edge_dtype", [bool, *INTEGERS, *FLOATS])
def test_edges_of_any_type_and_in_any_place(gpu, edge_dtype):
    edges = np.array([0, 1, 1, 2.5, 100]).astype(edge_dtype)
    values = np.array([-1, 0, 0.5, 1, 2, 2.5, 99, 100, 101], "f4")
    expected = cells_by_search(values.tolist(), edges.astype(float).tolist())
    for given in edges, gpu.to_device(edges), gpu.to_device(np.repeat(edges, 2))[::2]:
        found = gpu.to_device(values).histogram(given)
        assert cells_of(found) == expected
        assert_array_equal(np.asarray(found.edges), edges, strict=True)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("i8", T + 1, T + 100_001),
        ("i8", -(2**63) + 5, 2**63 - 5),
        ("u8", 2**63 - 70_001, 2**63 + 70_001),
        ("u8", 2**64 - 100_001, 2**64 - 9),
        ("i8", 2**53 - 100, 2**53),
    ],
)
def test_large_integers_in_equal_bins_and_float_edges(gpu, dtype, low, high):
    edges = np.linspace(float(low), float(high), 8)
    marks = [low, high, *map(int, edges[1:-1])]
    values = np.array([mark + step for mark in marks for step in (-3, -1, 0, 1, 3)], dtype)
    typed = np.array([low, high], dtype)
    expected = [*np.histogram(values, 7, typed)[0], (values < low).sum(), (values > high).sum()]
    assert_every_route_gives(expected, gpu, values, 7, (low, high))
    assert cells_of(gpu.to_device(values).histogram(7, typed)) == expected
    for binning in (edges,), (7, (float(low), float(high))), (7,):
        for ours, theirs in zip(
            gpu.to_device(values).histogram(*binning), np.histogram(values, *binning)
        ):
            assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    ("values", "binning"),
    [
        (np.arange(101, dtype="f4") / 100, (10, (0, 1))),
        (np.array([T, T + 3000]), (10,)),
        (np.array([0, 1e-307]), (10,)),
        (np.arange(300) * 5e-324, (13,)),
        (np.arange(300, dtype="f4") * np.float32(1e-45), (13,)),
        (1 + np.arange(41) * 2.0**-52, (20,)),
        (1 + np.arange(41, dtype="f4") * 2.0**-23, (20,)),
        (np.arange(300), (np.uint8(255),)),
        (np.arange(300), (np.array(7),)),
        (np.full(3, 0.1, "f4"), (3,)),
        (np.zeros(0, "f4"), (3,)),
    ],
)
def test_counts_and_edges_are_numpy_s(gpu, values, binning):
    counts, edges = np.histogram(values, *binning)
    assert_array_equal(gpu.to_device(values).histogram(*binning).edges, edges, strict=True)
    if values.size:
        assert_every_route_gives([*counts, 0, 0], gpu, values, *binning)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_beside_equal_edges(gpu, dtype):
    generator = np.random.default_rng(5)
    for end_type, bins in itertools.product([float, dtype, np.float32], [7, 60]):
        limits = end_type(generator.uniform(-3, 0)), end_type(generator.uniform(1, 3))
        edges = np.histogram_bin_edges(np.zeros(0, dtype), bins, limits)
        values = beside(edges, dtype)
        expected = cells_by_search(values.astype(float).tolist(), edges.astype(float).tolist())
        if dtype is not BFLOAT16:  # in which NumPy's own arithmetic is too coarse, and can raise
            assert expected[:-2] == np.histogram(values, bins, limits)[0].tolist()
        assert_every_route_gives(expected, gpu, values, bins, limits)


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
def test_equal_edges_for_every_type_of_range(cpu, dtype):
    generator = np.random.default_rng(6)
    values = generator.uniform(0, 120, 20).astype(dtype)
    array, compared = cpu.to_device(values), 0
    ends = [int, float, np.int8, np.int16, np.int64, np.float16, np.float32, np.float64]
    for kinds, bins in itertools.product([None, *itertools.product(ends, ends)], [3, 49, 2049]):
        numbers = generator.uniform(-9, 9), generator.uniform(20, 127)
        limits = kinds and tuple(kind(number) for kind, number in zip(kinds, numbers))
        if dtype is BFLOAT16 and kinds and kinds[0] is not kinds[1]:
            continue  # ml_dtypes promotes these in ways that depend on their order
        ours = array.histogram(bins, limits).edges
        try:
            assert_array_equal(ours, np.histogram_bin_edges(values, bins, limits), strict=True)
            compared += 1
        except ValueError:  # NumPy's type cannot tell the edges apart
            assert ours.dtype == np.float64 and np.all(np.diff(ours) > 0)
    assert compared > 15


def test_float16_falls_back_to_float64_edges(gpu):
    values = np.array([-60000, 1, 1.001, 60000], "f2")
    for binning in (4,), (5000, (1, 2)), (2, (0, 1e6)):
        expected = np.histogram(values.astype(float), *binning)
        for ours, theirs in zip(gpu.to_device(values).histogram(*binning), expected):
            assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    ("values", "limits", "words"),
    [
        ([T, T + 100], None, "too narrow"),
        ([0, 2e-323], None, "too narrow"),
        ([1e300, 1e300], None, "too narrow"),
        ([0, np.inf], None, "finite"),
        ([0, np.nan], None, "finite"),
        ([0.0], (0, np.inf), "finite"),
        ([0.0], (1, 0), "must rise"),
    ],
)
def test_ranges_that_numpy_refuses_are_refused(cpu, values, limits, words):
    with pytest.raises(ValueError):
        np.histogram(values, 10, limits)
    with pytest.raises(ValueError, match=words):
        cpu.to_device(values).histogram(10, limits)


def test_accumulating_needs_fixed_bins(cpu):
    cells = cpu.device_zeros(2 + 3, "int64")
    with pytest.raises(ValueError, match="accumulate needs range"):
        cpu.to_device([0, 1]).histogram(2, out=cells, accumulate=True)
    assert not cells.any()


@pytest.mark.parametrize("dtype", ["int32", "float32", "int64", "float64"])
@pytest.mark.parametrize("bins", [3000, 100_000])
def test_any_mask_byte_but_zero_selects_among_many_bins(cpu, dtype, bins):
    generator = np.random.default_rng(bins)
    host = generator.uniform(0, 1e6, 5001).astype(dtype)
    mask = generator.integers(0, 3, len(host), np.uint8)
    edges = np.sort(generator.uniform(0, 1e6, bins + 1))
    counts, _ = cpu.to_device(host).histogram(edges, where=cpu.to_device(mask))
    assert_array_equal(counts, np.histogram(host[mask != 0], edges)[0])
