"""Reductions, histograms and partial results, each against NumPy."""

import itertools
import json
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuoffload

DATA = np.random.default_rng(1).integers(-9, 9, (4, 5, 6)).astype(float)
NUMPY = {
    **{name: getattr(np, name) for name in ["sum", "mean", "var", "std", "min", "max"]},
    **{name: getattr(np, name) for name in ["argmin", "argmax", "count_nonzero", "any", "all"]},
    "count": lambda a, **options: np.ones(a.shape, int).sum(**options),
    "count_nan": lambda a, **options: np.isnan(a).sum(**options),
    "norm1": lambda a, **options: abs(a).sum(**options),
    "norm2": lambda a, **options: np.sqrt((a * a).sum(**options)),
    "norminf": lambda a, **options: abs(a).max(**options),
}


def assert_same(actual, expected):
    assert (np.shape(actual), actual.dtype) == (np.shape(expected), np.asarray(expected).dtype)
    assert_allclose(actual.astype(float), expected, rtol=1e-13)


@pytest.mark.parametrize("name", NUMPY)
def test_each_reduction(gpu, name):
    method = getattr(gpu.to_device(DATA), name)
    assert isinstance(method(), np.generic)
    assert_same(method(), NUMPY[name](DATA))
    assert_same(method(-2, keepdims=True), NUMPY[name](DATA, axis=-2, keepdims=True))


@pytest.mark.parametrize("shape", [(7,), (4, 5, 6), (2, 3, 2, 4, 3), (2, 0, 3)])
def test_every_set_of_axes(cpu, shape):
    data = np.arange(math.prod(shape)).reshape(shape) * 7 % 11
    whole, rank = cpu.to_device(data), len(shape)
    sets = [axes for n in range(rank + 1) for axes in itertools.combinations(range(rank), n)]
    for (x, a), axis in itertools.product([(whole, data), (whole.T, data.T)], [None, *sets]):
        options = {"axis": axis, "where": np.arange(a.shape[-1]) != 1, "keepdims": len(a) == 4}
        assert_same(x.sum(**options), a.sum(**options))
        if a.size and (axis is None or len(axis) == 1):
            assert_same(x.argmax(axis), a.argmax(axis and axis[0]))


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)])
@pytest.mark.parametrize("axes", [(0, 2), (1, 2), (1, 3), (0, 2, 3)])
def test_several_axes_need_no_copy_and_have_the_bits_of_one(gpu, dtype, order, axes):
    data = (np.random.default_rng(2).lognormal(0, 2, (7, 5, 12, 40)) % 999).astype(dtype)
    x, a = (each.transpose(order)[:, :, 1:] for each in (gpu.to_device(data), data))
    kept = [axis for axis in range(4) if axis not in axes]
    lines = a.transpose(*kept, *axes).reshape(*(a.shape[axis] for axis in kept), -1)
    joined = gpu.to_device(np.ascontiguousarray(lines))
    for names in ["sum"], ["max"], ["std", "argmin"]:
        before = gpu.status()["operations"]
        actual = [x.reduce(*names, axis=axes), (x * 2).reduce(*names, axis=axes, where=x > 0)]
        after = gpu.status()["operations"]
        assert [kind for kind in after if after[kind]["done"] > before[kind]["done"]] == ["reduce"]
        expected = [joined.reduce(*names, axis=-1)]
        expected.append((joined * 2).reduce(*names, axis=-1, where=joined > 0))
        for ours, theirs in zip(actual, expected):
            for name in names:
                assert_array_equal(ours[name], theirs[name])


def test_several_axes_of_length_one_beside_four_others(cpu):
    data = DATA.reshape(2, 2, 5, 6, 1, 1)
    assert_same(cpu.to_device(data)[:, :, :, :5].sum((4, 5)), data[:, :, :, :5].sum((4, 5)))


def test_several_axes_that_where_leaves_empty_have_no_extremum(cpu):
    x = cpu.to_device(DATA, "int8")
    where = np.arange(5)[:, None] + np.arange(6) > 5
    expected = DATA[:, 1:].max((0, 2), where=where[1:], initial=-9)
    assert_array_equal(x[:, 1:].max((0, 2), where=where[1:]), expected)
    with pytest.raises(ValueError, match="nothing is selected"):
        x.max((0, 2), where=where)


def test_several_results_from_one_pass(gpu):
    results = gpu.to_device(DATA).reduce("max", "min", "mean", where=DATA > 0)
    expected = {"max": 8, "min": 1, "mean": DATA[DATA > 0].mean()}
    assert dict(results) == dict(pickle.loads(pickle.dumps(results))) == expected
    assert list(results) == list(expected.values())
    assert (results.min, results[0], results.count) == (1, 8, (DATA > 0).sum())
    assert not hasattr(results, "sum")


def test_options(gpu):
    holes = np.where(DATA == 3, np.nan, DATA)
    x = gpu.to_device(holes)
    assert np.isnan(x.sum())
    assert x.count_nan() == (DATA == 3).sum() > 0
    assert_same(x.std(axis=(1, 2), ddof=1, skip_nan=True), np.nanstd(holes, axis=(1, 2), ddof=1))
    assert gpu.to_device([1e100, 1, -1e100, 1]).sum(exact=True) == 2
    assert gpu.to_device(np.array([2**63, 5], np.uint64)).sum().item() == 2**63 + 5
    assert_same(gpu.to_device([1, 2, 3, 4]).sum(segments=[0, 1, 1, 4]), [1, 0, 9])


def test_count_follows_the_mask_and_skipped_nans(gpu):
    holes = np.where(DATA == 3, np.nan, DATA)
    x, kept = gpu.to_device(holes), (DATA > 0) & (DATA != 3)
    for axis in None, 0, 2, (0, 1):
        results = x.reduce("sum", "count", axis=axis, where=DATA > 0, skip_nan=True)
        assert_same(results.count, kept.sum(axis))
    assert_same((x * 2).count(1, where=x > 0), kept.sum(1))
    counts = x.ravel().count(segments=[0, 0, 7, 120], skip_nan=True)
    assert_same(counts, [0, (DATA.flat[:7] != 3).sum(), (DATA.flat[7:] != 3).sum()])
    assert x.reduce("sum", axis=0).count is None


@pytest.mark.parametrize(("name", "placeholder"), [("min", 127), ("max", -128), ("argmax", -1)])
def test_a_line_that_where_leaves_empty_has_no_extremum(gpu, name, placeholder):
    x, where = gpu.to_device([[1, 1], [2, 3]], "int8"), gpu.to_device([[True], [False]])
    out, stream = gpu.zeros(2, "int64"), gpu.stream()
    with gpu.plan() as plan:
        plan.stream().reduce(x, name, axis=1, where=where, out=out)
    for attempt in (
        lambda: x.reduce("sum", name, axis=1, where=where),
        lambda: (stream.reduce(x, name, axis=1, where=where, out=out), stream.synchronize()),
        lambda: stream.run(plan).result(),
    ):
        with pytest.raises(ValueError, match=f"{name} is undefined.*nothing is selected"):
            attempt()
    assert not out.any()
    assert x.reduce(name, axis=1, where=where, allow_empty=True)[name][1] == placeholder
    where.fill(True)
    stream.run(plan).result()
    assert_array_equal(out, getattr(x.to_numpy(), name)(axis=1))


def test_numpys_functions_use_the_methods(cpu):
    x = cpu.to_device(DATA)
    before = cpu.status()["operations"]["reduce"]["done"]
    names = ["sum", "mean", "std", "min", "argmax", "any"]
    for name in names:
        assert_same(getattr(np, name)(x, axis=1), getattr(np, name)(DATA, axis=1))
    assert cpu.status()["operations"]["reduce"]["done"] == before + len(names)


def test_dot(gpu):
    x, vector = gpu.to_device(DATA), np.arange(6.0)
    assert_same(x.dot(vector), DATA.dot(vector))
    assert_same(x[0, 0].dot(x[1, 1]), DATA[0, 0].dot(DATA[1, 1]))
    assert_same(x.dot(DATA[0], axis=0), (DATA * DATA[0]).sum(axis=0))
    assert x.reduce("dot", "sum", other=x).dot == (DATA * DATA).sum()


def test_out(gpu):
    x, expected = gpu.to_device(DATA), DATA.sum(axis=0)
    outs = [np.zeros((5, 6)), gpu.zeros((6, 5)).T, gpu.device_zeros((5, 12))[:, ::2]]
    for out in [*outs, np.zeros((5, 6), "float32"), gpu.zeros((5, 6), "float32")]:
        assert x.sum(axis=0, out=out) is out
        assert_array_equal(np.asarray(out), expected)
    both = gpu.zeros(2)
    results = x.reduce("min", "argmin", "max", out=(both[:1], None, both[1:]))
    assert (*both, results.argmin) == (DATA.min(), DATA.max(), DATA.argmin())


@pytest.mark.parametrize(
    ("action", "kind", "words"),
    [
        (lambda x: x.sum(axis=2), ValueError, "axis 2"),
        (lambda x: x.sum(axis=(0, -2)), ValueError, "twice"),
        (lambda x: x.reduce("median"), ValueError, "'median'"),
        (lambda x: x.reduce(), ValueError, "at least one"),
        (lambda x: x.sum(axes=0), TypeError, "axes"),
        (lambda x: x.std(ddof=math.nan), ValueError, "nan"),
        (lambda x: x.max(dtype="float32"), ValueError, "is int64"),
        (lambda x: x.min(exact=True), ValueError, "exact"),
        (lambda x: x[:0].min(), ValueError, "min"),
        (lambda x: x.sum(), OverflowError, "64"),
        (lambda x: x.max(where=[True, False]), ValueError, r"where has shape \(2,\)"),
        (lambda x: x.max(axis=0, out=np.zeros(2)), ValueError, r"shape \(3,\)"),
        (lambda x: x.mean(axis=0, out=np.zeros(3, int)), ValueError, "cannot hold"),
        (lambda x: x.max(axis=0, out=np.broadcast_to(0, 3)), ValueError, "read-only"),
        (lambda x: x[0].max(segments=[0, 9]), ValueError, "segment"),
        (lambda x: x.dot(x.T), ValueError, "needs a vector"),
        (lambda x: x.histogram(0, (0, 1)), ValueError, "bins"),
        (lambda x: x.histogram(2, (1, 0)), ValueError, "must rise"),
        (lambda x: x.histogram([2, 1]), ValueError, "edges"),
        (lambda x: x.histogram(2, (0, 1), accumulate=True), ValueError, "needs an out"),
    ],
)
def test_a_failure_names_its_cause_and_the_next_call_works(cpu, action, kind, words):
    x = cpu.to_device(np.full((2, 3), 2**62))
    with pytest.raises(kind, match=words):
        action(x)
    assert x.max() == 2**62


@pytest.mark.parametrize(
    "options",
    [{}, {"bins": 4, "range": (-2, 5)}, {"bins": [-3, 0, 1, 8]}, {"bins": 3, "weights": DATA / 4}],
)
def test_histograms(gpu, options):
    actuals = gpu.to_device(DATA).histogram(**options)
    for actual, expected in zip(actuals, np.histogram(DATA, **options)):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("data", [[], [5.0, 5.0]])
def test_histograms_of_no_extent(cpu, data):
    for actual, expected in zip(cpu.to_device(data).histogram(3), np.histogram(data, 3)):
        assert_array_equal(actual, expected)


def test_histogram_rows_extras_and_accumulation(gpu):
    x = gpu.to_device([[-1, 0, 1, np.nan], [2, 3, 3, 0]])
    rows = x.histogram(2, (0, 2), axis=1)
    assert rows.counts.tolist() == [[1, 1], [1, 1]]
    assert [list(cell) for cell in (rows.underflow, rows.overflow, rows.nan)] == [
        [1, 0],
        [0, 2],
        [1, 0],
    ]
    assert x[1].histogram(2, (0, 4), segments=[0, 3, 4]).counts.tolist() == [[0, 3], [1, 0]]
    for out in (np.ones(5, np.int64), gpu.to_device(np.ones(5, np.int64))):
        x.histogram(2, (0, 2), out=out, accumulate=True)
        assert np.asarray(out).tolist() == [3, 3, 2, 3, 2]


@pytest.mark.parametrize(
    "action, kind, words",
    [
        (lambda x: x.max(initial=0), TypeError, "initial=; numpy.max"),
        (lambda x: x.sum(source=1), TypeError, "source=; its keywords are .*where.*axis"),
        (lambda x: x.partial("sum", axis=0), TypeError, "partial reduction does not take axis="),
        (lambda x: x.reduce(["min", "max"]), TypeError, "an argument of its own"),
        (lambda x: x.histogram(density=True), TypeError, "density=; numpy"),
        (lambda x: x.histogram("auto"), ValueError, "not a rule such as 'auto'"),
        (lambda x: x.histogram(2.5), ValueError, "whole number or the edges, not 2.5"),
    ],
)
def test_what_only_numpy_takes_is_refused_with_advice(cpu, action, kind, words):
    with pytest.raises(kind, match=words):
        action(cpu.to_device([1.0, 2.0]))


def test_partials_merge_to_the_bits_of_one_call(gpu):
    x, ops = gpu.to_device(np.random.default_rng(2).normal(size=2000)), ("var", "argmax")
    first, second = (piece.partial(*ops, ddof=1) for piece in (x[:1024], x[1024:]))
    merged = pickle.loads(pickle.dumps(first)).merge(gpuoffload.Partial(bytes(second))).finish()
    assert (dict(merged), merged.count) == (dict(x.reduce(*ops, ddof=1)), 2000)
    with pytest.raises(ValueError, match="512 bytes, not 3"):
        gpuoffload.Partial(b"abc")
    with pytest.raises(ValueError, match="partial"):
        gpuoffload.Partial(bytes(512)).finish()


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ((1, 1, 1, 1, 4), {"segments": [0, 4]}, r"\(1, 1, 1, 1, 4\)"),
        (4, {"segments": [[[[[0, 4]]]]]}, r"\(1, 1, 1, 1, 2\)"),
        (4, {"segments": [0, 4], "axis": ()}, "axis"),
    ],
)
def test_segments_cut_only_a_vector_along_its_axis(cpu, shape, options, words):
    with pytest.raises(gpuoffload.ArgumentError, match=words):
        cpu.device_zeros(shape).sum(**options)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
@pytest.mark.parametrize("longest", [4, 20, 70])
@pytest.mark.parametrize("is_masked", [False, True])
def test_the_first_of_equal_extrema_wins_in_each_segment(cpu, dtype, longest, is_masked):
    generator = np.random.default_rng(longest)
    offsets = np.cumsum([0, *generator.integers(0, longest + 1, 300)])
    choices = [-np.inf, -0.0, 0.0, np.nan] if dtype == "float64" else [np.iinfo(dtype).min, 1, 2]
    host = generator.choice(np.array(choices, dtype), offsets[-1])
    mask = generator.random(len(host)) < (0.3 if is_masked else 1)
    found = cpu.to_device(host).reduce(
        "argmin", "argmax", segments=offsets, where=mask if is_masked else True
    )
    for start, end, *positions in zip(offsets, offsets[1:], found.argmin, found.argmax):
        places = np.flatnonzero(mask[start:end])
        values = host[start + places]
        assert positions == [
            places[f(values)] if len(places) else -1 for f in (np.argmin, np.argmax)
        ]


def test_integer_sums_of_columns_stay_exact_past_what_float64_holds(cpu):
    host = np.random.default_rng(0).integers(2**31, 2**32, (9_000_001, 3), "uint32")
    assert_array_equal(cpu.to_device(host).sum(axis=0), host.sum(axis=0))


@pytest.mark.parametrize("tile", range(4))
def test_columns_whose_sums_overflow_in_only_one_of_their_pieces(cpu, tile):
    host = np.random.default_rng(0).integers(-9, 9, (4096, 300)).astype(float)
    expected = host.sum(axis=0), host.argmin(axis=0)
    host[1024 * tile + 5 : 1024 * tile + 7, 0] = 2.0**1023
    got = cpu.to_device(host).reduce("mean", "argmin", axis=0)
    assert got.mean[0] == 2.0**1012
    assert_array_equal(got.mean[1:], expected[0][1:] / 4096)
    assert_array_equal(got.argmin[1:], expected[1][1:])


@pytest.fixture
def in_quarters(cpu, start_daemon, tmp_path):
    """A connection to a daemon that reads in quarters, whatever this CPU's default."""
    entry = {"backend": "cpu", "name": cpu.devices[0].name, "uuid": "", "driver": "", "kernels": ""}
    devices = [{**entry, "values": {"prefetcher": 4}}]
    path = tmp_path / "tuning.json"
    path.write_text(json.dumps({"format": "gpuoffload-tuning", "version": 1, "devices": devices}))
    daemon = start_daemon("cpu", f"[daemon]\ntuning_file = {path}\n")
    with gpuoffload.connect(daemon.socket) as connection:
        assert connection.status()["devices"][0]["tuning"]["prefetcher"]["value"] == 4
        yield connection


@pytest.mark.parametrize(("dtype", "width"), [("f4", 389), ("f4", 1024), ("f8", 200), ("i4", 700)])
def test_rows_of_a_matrix_large_enough_to_be_read_in_quarters(in_quarters, dtype, width):
    rows = (33 << 20) // (width * np.dtype(dtype).itemsize) + 3
    host = np.random.default_rng(0).integers(-99, 99, (rows, width), "i1").astype(dtype)
    x = in_quarters.to_device(host)
    assert_array_equal(x.sum(axis=1), host.sum(axis=1))
    assert_array_equal(x.mean(axis=1), host.sum(axis=1, dtype=float) / width)
    assert_array_equal(x.dot(host[0]), host @ host[0])
    assert_array_equal(x.argmax(axis=1), host.argmax(axis=1))


@pytest.mark.parametrize("length", [4, 37, 300, 3000])
@pytest.mark.parametrize("decades", [20, 100, 300])
def test_the_least_value_of_an_exact_sum_decides_a_tie(sliced, length, decades):
    rng = np.random.default_rng(length)
    host = rng.standard_normal((24, length)) * 10 ** rng.uniform(-decades, 0, (24, length))
    host[:16] *= 2.0**-110
    host[:16, :2] = 1, 2.0**-53
    host[8:16, 0] += 2.0**-52
    host[22, 0], host[23, 0] = np.nan, -np.inf
    host = rng.permuted(host, axis=1)
    x, expected = sliced.to_device(host), [math.fsum(row) for row in host]
    assert_array_equal(x.sum(axis=1, exact=True), expected)
    segments = np.arange(25) * length
    assert_array_equal(x.ravel().sum(segments=segments, exact=True), expected)
    assert_array_equal(x[:22].sum(exact=True), math.fsum(host[:22].flat))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_the_order_in_memory_changes_no_bit_of_a_line(sliced, order):
    host = np.random.default_rng(0).standard_normal((7, 50, 300)).transpose(order)
    x, packed = sliced.to_device(host.base).transpose(order), sliced.to_device(host.copy("C"))
    for axis in 0, 1, 2, (0, 1), (0, 2), (1, 2):
        ours, expected = (each.reduce("std", "argmax", axis=axis) for each in (x, packed))
        assert_array_equal(ours.std, expected.std)
        assert_array_equal(ours.argmax, expected.argmax)


def test_a_refused_line_has_its_number_in_c_order(gpu):
    host = np.zeros((3, 4, 8), order="F")
    host[1, 2] = np.nan
    with pytest.raises(ValueError, match="row 6 has only NaNs"):
        gpu.to_device(host).argmax(axis=2, skip_nan=True)
    with pytest.raises(OverflowError, match="row 6 does not fit"):
        gpu.to_device(np.isnan(host) * 2**62).sum(axis=2)


@pytest.mark.parametrize("shape", [(3, 9000), (9000, 3), (40, 30, 20)], ids=str)
@pytest.mark.parametrize("share", [0.0005, 0.02, 0.9])
def test_the_first_tie_in_c_order_wins_in_fortran_order(sliced, shape, share):
    rng = np.random.default_rng(0)
    zeros = np.copysign(0, rng.standard_normal(shape))
    host = np.asfortranarray(np.where(rng.random(shape) < share, zeros, -1))
    x, first = sliced.to_device(host), host.argmax()
    assert x.argmax() == first and np.signbit(x.max()) == np.signbit(host.flat[first])
    whole = sliced.to_device(host.astype("int8"))
    assert (whole.max(), whole.argmax(), whole.partial("argmax").finish().argmax) == (
        0,
        first,
        first,
    )
