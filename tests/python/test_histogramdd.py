"""Histograms with several axes, against NumPy, exact arithmetic and boost-histogram."""

import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest
from package import gpuoffload
from test_groups import fsums, members, rounded, same_bits, spread


def cells_of(points, edges):
    """Each point's cell in C order, where each axis has its bins, underflow, overflow and NaN."""
    keys = 0
    for x, e in zip(points, edges):
        bins = len(e) - 1
        own = np.where(x == e[-1], bins, np.searchsorted(e, x, "right")) - 1
        own = np.where(x != x, bins + 2, np.where(own < 0, bins, own + (own == bins)))
        keys = keys * (bins + 3) + own
    return keys


def check(histogram, points, weights, where=True):
    keys, size = cells_of(points, histogram.edges), histogram.cells.size
    same_bits(histogram.cells.ravel(), fsums(weights, keys, size, where))
    groups = members(keys, size, where)
    squares = [rounded(sum(Fraction(w) ** 2 for w in weights[g].tolist())) for g in groups]
    bins = tuple(slice(len(e) - 1) for e in histogram.edges)
    same_bits(histogram.variances, np.reshape(squares, histogram.cells.shape)[bins])


def points_of(random, size):
    """Many lie on edges, and some in no bin."""
    x = random.standard_normal(size)
    x[::3] = np.round(x[::3], 1)
    x[:3] = np.nan, np.inf, -np.inf
    times = 2**60 + random.integers(-9, 99, size)
    return [x, random.random(size, "f4") * 3, times, random.integers(0, 256, size, "u1")]


BINS = [20, [0.25, 0.5, 0.5, 1, 2.5], 2**60 + np.arange(0, 91, 30), 3]
RANGES = [(-1, 1), None, None, (10, 250)]


@pytest.mark.parametrize("axes", [1, 2, 3, 4])
def test_weights_and_their_squares_are_exact(sliced, axes):
    random = np.random.default_rng(axes)
    points, weights = points_of(random, 5000)[:axes], spread(random, 5000, [0, 400, 5, 0][axes - 1])
    mask, given = random.random(5000) < 0.8, (points, BINS[:axes], RANGES[:axes])
    histogram = sliced.histogramdd(*given, weights=weights, where=mask, variances=True)
    check(histogram, points, weights, mask)
    counted = sliced.histogramdd(*given)
    same_bits(
        counted.cells.ravel(),
        np.bincount(cells_of(points, counted.edges), None, counted.cells.size),
    )
    same_bits(counted.variances, counted.counts)
    assert (len(counted.nan), counted.nan[0].shape) == (axes, counted.counts.shape[1:])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_any_number_of_explicit_bins_with_a_point_on_each_edge(gpu, dtype):
    """A search takes other steps on either side of each power of two."""
    for bins in 1, 2, 3, 4, 6, 7, 8, 15, 16, 30, 31, 32, 63, 64, 100, 127, 128:
        edges = np.arange(1.0, bins + 2) ** 2
        points = np.concatenate([edges, edges - 1, edges + 1]).astype(dtype)
        x, weights = gpu.to_device(points), np.arange(1.0, len(points) + 1)
        same_bits(x.histogram(edges).counts, np.histogram(points, edges)[0])
        check(gpu.histogramdd([x], [edges], weights=weights, variances=True), [points], weights)


def test_every_operand_may_be_an_expression(sliced):
    host = np.random.default_rng(0).standard_normal((4, 60, 50))
    host[0, 0, :3] = host[3, 1, :3] = np.nan

    def query(m):
        return [m[0] + m[1], m[1].T.T, m[2, 0] * 2, (m[1] * 9).astype("i1")], m[3] * m[0], m[2] < 1

    points, weights, mask = query(sliced.to_device(host))
    options = {"weights": weights, "where": mask, "variances": True, "skip_nan": True}
    histogram = sliced.histogramdd(points, 3, [(-2, 2)] * 4, **options)
    points, weights, mask = query(host)
    *points, weights, mask = (a.ravel() for a in np.broadcast_arrays(*points, weights, mask))
    check(histogram, points, weights, mask & ~np.isnan(weights))


def test_infinite_weights_and_more_bins_than_fit_one_pass(gpu):
    x, weights = [0.5, 1.5, 1.5, 2.5, 3.5, 3.5], [-np.inf, np.inf, -np.inf, np.nan, 1e200, 1e-200]
    histogram = gpu.to_device(x).histogram(4, (0, 4), weights=weights, variances=True)
    same_bits(histogram.counts, [-np.inf, np.nan, np.nan, 1e200])
    same_bits(histogram.variances, [np.inf, np.inf, np.nan, np.inf])
    # The table has room for cells of 8 limbs, and these weights need 9.
    counts, _ = gpu.to_device(x).histogram(70_000, (0, 3.5), weights=[1, 2, 3, 4, 1e30, 1e-30])
    assert {i: counts[i] for i in np.flatnonzero(counts)} == {
        10_000: 1,
        30_000: 5,
        50_000: 4,
        69_999: 1e30,
    }


def test_accumulating_rounds_once_wherever_the_old_value_lies(gpu):
    cells, squares = gpu.zeros(7), gpu.zeros(7)
    cells[:4], squares[:4] = (1, 1e300, -3, 1e-300), (1, 0, np.inf, 2.0**-1074)
    x, weights = [0, 0, 1, 2, 3], [2.0**-53, 2.0**-200, 1, 3, 1]
    options = {"variances": True, "out": (cells, squares), "accumulate": True}
    gpu.histogramdd([x], 4, [(0, 4)], weights=weights, **options)
    assert (cells[:4].tolist(), squares[:4].tolist()) == (
        [1 + 2**-52, 1e300, 0, 1],
        [1, 1, np.inf, 1],
    )


def test_rows_have_variances_too(gpu):
    x, weights = gpu.to_device([[0.5, 0.5, 1.5], [1.5, 1.5, 9]]), np.array([[1, 2, 3], [4, 5, 6]])
    by_row = x.histogram(2, (0, 2), axis=1, weights=weights, variances=True)
    options = {"segments": [0, 3, 6], "weights": weights.ravel(), "variances": True}
    for histogram in by_row, x.ravel().histogram(2, (0, 2), **options):
        assert histogram.variances.tolist() == [[5, 9], [0, 41]]
        assert histogram.overflow.tolist() == [0, 6]


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_many_rows_take_little_scratch(start_daemon, backend):
    """The outlier widens the cells, so that the rows take several passes, which end within rows."""
    daemon = start_daemon(backend, "[quota]\ndevice_bytes = 12M\n")
    rows, bins = (200, 1000) if backend == "cpu" else (18, 1000)
    random = np.random.default_rng(6)
    x, weights = random.random((rows, 9)), random.standard_normal((rows, 9))
    weights[-1, :2] = 1e300, 1e-300
    with gpuoffload.connect(daemon.socket) as gpu:
        for rowed in {"axis": 0}, {"segments": np.arange(rows + 1) * 9}:
            given = [a.T if "axis" in rowed else a.ravel() for a in (x, weights)]
            histogram = gpu.to_device(given[0]).histogram(bins, (0, 1), weights=given[1], **rowed)
            keys = cells_of([x], [histogram.edges]) + np.arange(rows)[:, None] * (bins + 3)
            used, codes = np.unique(keys.ravel(), return_inverse=True)
            same_bits(histogram.cells.ravel()[used], fsums(weights.ravel(), codes, len(used)))
            assert np.count_nonzero(histogram.cells) == len(used)


def test_in_a_plan_and_on_a_stream(gpu):
    x, cells, plan = gpu.to_device([0.5, 1.5]), gpu.device_zeros((5, 4), "int64"), gpu.plan()
    with plan:
        plan.stream().histogramdd((x, x * 2), (2, 1), [(0, 2), (0, 2)], out=cells, accumulate=True)
    stream = gpu.stream()
    stream.run(plan)
    stream.run(plan).result()
    assert np.argwhere(cells.to_numpy() == 2).tolist() == [[0, 0], [1, 2]]
    assert stream.histogramdd((x, x), [[0, 1, 2]] * 2).result().counts.tolist() == [[1, 0], [0, 1]]


def test_bad_requests_are_refused(gpu):
    x = gpu.to_device([0.5, 1.5])
    for text, arguments in [
        ("from 1 to 4 axes, not 5", ([x] * 5,)),
        ("axis 1: the edges of bin 1 decrease or are NaN", ([x, x], [2, [0, 2, 1]])),
        ("16801801 cells are over the limit of 16777216", ([x, x], 4096)),
        (r"different shapes: \(2,\), \(3,\)", ([x, [1, 2, 3]],)),
        ("an entry for each of 2 axes, not 3", ([x, x], [1, 2, 3])),
        ("the range 1 to 0 must be finite", ([x], 2, [(1, 0)])),
        (r"each axis needs its own range, as \(low, high\), not 0", ([x, x], 2, (0, 3))),
    ]:
        with pytest.raises(ValueError, match=text):
            gpu.histogramdd(*arguments)


@pytest.mark.parametrize("dtypes", [("f8", "f8"), ("f4", "f4"), ("f4", "i2"), ("i4", "u1")])
def test_numpys_functions_stay_on_the_device(gpu, dtypes, monkeypatch):
    random = np.random.default_rng(4)
    host = [(random.random(1500) * 99).round(1).astype(dtype) for dtype in dtypes]
    host.append(random.integers(-9, 9, 1500))
    arrays = [gpu.to_device(array) for array in host]
    monkeypatch.setattr(gpuoffload.Array, "to_numpy", None)
    for call in [
        lambda x, y, w: np.histogram2d(x, y),
        lambda x, y, w: np.histogram2d(x, y, (7, [3, 50, 51]), [(0.1, 77.1), None], weights=w),
        lambda x, y, w: np.histogram2d(x, y, [0, 9.9, 33, 99], density=True),
        lambda x, y, w: np.histogramdd([x, y, w * 0], (3, 4, 2), weights=w)[:1],
        lambda x, y, w: np.histogramdd(x.reshape(-1, 3), 5)[1],
    ]:
        for got, expected in zip(call(*arrays), call(*host)):
            same_bits(got, expected)


@pytest.fixture
def filled(cpu):
    random = np.random.default_rng(7)
    x, y, weights = (
        points_of(random, 4000)[0] + 1e-9,
        random.random(4000) * 1.2,
        random.random(4000),
    )

    def fill(part=slice(None), function=cpu.histogramdd, **options):
        given = (x[part], y[part]), (10, [0, 0.1, 0.5, 1]), [(-2, 2), None]
        return function(*given, weights=weights[part], **options)

    return fill, (x, y, weights)


def test_results_add_and_pickle(filled):
    fill, _ = filled
    whole = fill(variances=True)
    total = sum(fill(slice(i, None, 3), variances=True) for i in range(3))
    np.testing.assert_allclose(total.cells, whole.cells, 1e-15)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(total)).variances, whole.variances, 1e-15)
    unknown = (whole + fill()).variances
    assert np.isnan(unknown).all() and unknown() is None
    assert type(whole.counts * 2) is np.ndarray and type(whole.counts.sum()) is np.float64
    with pytest.raises(ValueError, match="the same shape and edges"):
        whole + gpuoffload.Histogram(whole.cells, [whole.edges[0] * 2, whole.edges[1]])


def test_pandas_gives_points_and_takes_counts(cpu):
    """It calls any value that is callable, as the plotting protocol makes `counts`."""
    frame = pytest.importorskip("pandas").DataFrame({"x": [0.5, 0.5, 1.5], "y": [0, 1, 1]})
    assert cpu.histogramdd(frame, 2).counts.tolist() == [[1, 1], [0, 1]]
    line = cpu.to_device(frame["x"]).histogram(3, (0, 3))
    table = frame.assign(n=line.counts, real=line.counts.astype(float), var=line.variances)
    assert table[["n", "real", "var"]].to_numpy().T.tolist() == [[2, 1, 0]] * 3


def test_partial_results_merge_to_the_same_bits(cpu, filled):
    fill, (x, y, _) = filled
    whole, pieces = fill(variances=True), [slice(7), slice(7, 7), slice(7, None)]
    first, second, third = (fill(piece, cpu.partial_histogram) for piece in pieces)
    merged = third.merge(first).merge(second).finish()
    for name in "cells", "variances":
        same_bits(getattr(merged, name), getattr(whole, name))
    assert merged.axes == whole.axes
    counted = cpu.stream().partial_histogram([y], [[0, 1, 2]]).result()
    assert (
        counted.merge(counted).finish().counts.tolist()
        == (2 * np.histogram(y, [0, 1, 2])[0]).tolist()
    )
    with pytest.raises(ValueError, match="different bins on axis 0"):
        counted.merge(cpu.partial_histogram([x], [[0, 1, 3]]))
    with pytest.raises(ValueError, match="edges of int64 and of float64 on axis 0"):
        counted.merge(cpu.partial_histogram([x], 2, [(0, 2)]))


def test_boost_histogram_agrees_and_takes_the_result(cpu, filled):
    bh = pytest.importorskip("boost_histogram")
    fill, (x, y, weights) = filled
    axes = bh.axis.Regular(10, -2, 2), bh.axis.Variable([0, 0.1, 0.5, 1])
    theirs = bh.Histogram(*axes, storage=bh.storage.Weight()).fill(x, y, weight=weights)
    ours = fill(variances=True)
    for histogram in ours, bh.Histogram(ours):
        for name in "values", "variances", "counts":
            for flow in False, True:
                got, expected = (getattr(h, name)(flow=flow) for h in (histogram, theirs))
                np.testing.assert_allclose(got, expected, 1e-13)
        np.testing.assert_allclose(list(histogram.axes[0]), list(theirs.axes[0]), atol=1e-15)
    assert bh.Histogram(fill()).variances() is None
    counted = bh.Histogram(cpu.to_device(y).histogram([0, 0.1, 0.5, 1]))
    assert counted == bh.Histogram(axes[1], storage=bh.storage.Int64()).fill(y)


def test_mplhep_draws_the_result(cpu, filled):
    pytest.importorskip("matplotlib").use("agg")
    mplhep = pytest.importorskip("mplhep")
    fill, (_, y, weights) = filled
    line = cpu.to_device(y).histogram(5, (0, 1), weights=weights, variances=True)
    assert isinstance(line, pytest.importorskip("uhi.typing.plottable").PlottableHistogram)
    (drawn,) = mplhep.histplot(line, w2method="sqrt")
    same_bits(drawn.stairs.get_data().values, line.counts)
    bars = np.array(drawn.errorbar.lines[2][0].get_segments())
    np.testing.assert_allclose(bars[:, 1, 1] - bars[:, 0, 1], 2 * np.sqrt(line.variances))
    grid = fill()
    same_bits(mplhep.hist2dplot(grid).pcolormesh.get_array().data, grid.counts.T)


def test_pieces_of_integers_keep_their_infinite_edges(cpu):
    edges = [-np.inf, -200, 5, np.inf]
    narrow, wide = (cpu.to_device(np.array([0, 7], dtype)) for dtype in ("int8", "int64"))
    merged = cpu.partial_histogram(narrow, [edges]).merge(cpu.partial_histogram(wide, [edges]))
    assert (merged.finish() + wide.histogram(edges)).counts.tolist() == [0, 3, 3]


def test_a_histogram_in_a_device_array_follows_the_plotting_protocol(cpu):
    x = cpu.to_device([0.5, 1.5, 1.5, 9])
    cells = x.histogram(2, (0, 2), out=cpu.device_zeros(5, int), accumulate=True)
    assert isinstance(cells.counts, gpuoffload.Array) and cells.counts.sum() == 3
    assert cells.counts().tolist() == cells.variances().tolist() == [1, 2]
    assert cells.variances(flow=True).tolist() == [0, 1, 2, 1]


def test_scaling_squares_the_factor_in_the_variances(cpu):
    x = cpu.to_device([0.5, 1.5, 1.5, 9])
    plain, unknown = x.histogram(2, (0, 2)), x.histogram(2, (0, 2), weights=x)
    for scaled in plain * 4, np.float64(4) * plain, plain / 0.25:
        assert (scaled.counts.tolist(), scaled.overflow) == ([4, 8], 4)
        assert scaled.variances.tolist() == [16, 32]
    assert (unknown * 2).counts.tolist() == [1, 6] and (unknown * 2).variances() is None
    with pytest.raises(AttributeError, match="scale"):
        unknown.counts *= 2
    assert unknown.counts.tolist() == [0.5, 3]
    for histogram in plain, x.histogram(2, (0, 2), out=cpu.device_zeros(5, int)):
        for change in operator.iadd, operator.isub, operator.ifloordiv, operator.ipow:
            with pytest.raises(AttributeError, match="scale"):
                histogram.counts = change(histogram.counts, 2)
            assert histogram.counts.tolist() == [1, 2]
    with pytest.raises(TypeError):
        plain / np.ones(2)


def test_weights_in_a_series_are_added_up_exactly(cpu):
    weights = pytest.importorskip("pandas").Series([1e17, 1, -1e17])
    keys, x = cpu.to_device([0, 0, 0]), cpu.to_device([0.0, 1, 4])
    assert np.bincount(keys, weights).tolist() == [1]
    assert np.histogram(x, [0, 4], weights=weights)[0].tolist() == [1]
    assert np.histogram2d(x, weights, 1, weights=weights)[0].tolist() == [[1]]
