"""Results at the ends of float64's range and of 64-bit integers, against rational arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import oracle
import pytest
from package import gpuoffload

T = 1_700_000_000_000_000_000
GREATEST = np.finfo("f8").max
INTEGERS = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


@pytest.fixture(scope="module")
def gpu(daemon):
    with gpuoffload.connect(daemon.socket) as connection:
        yield connection


def merged(partials):
    """Merges in the tree of docs/numerics.md."""
    while len(partials) > 1:
        pairs = itertools.zip_longest(partials[::2], partials[1::2])
        partials = [left.merge(right) if right else left for left, right in pairs]
    return partials[0]


def reduced(gpu, op, values, other=None, **options):
    """The result for a vector, which must have the same bits in every form of the request."""

    def on_device(arrange):
        second = None if other is None else gpu.to_device(arrange(other))
        return gpu.to_device(arrange(values)), second

    def run(arrange, **form):
        x, y = on_device(arrange)
        return x.reduce(op, other=y, **form, **options)[op]

    x, y = on_device(np.asarray)
    count, whole = len(values), run(np.asarray)
    pieces = [slice(start, start + 1024) for start in range(0, count, 1024)]
    partials = [x[at].partial(op, other=None if y is None else y[at], **options) for at in pieces]
    assert bytes(merged(partials)) == bytes(x.partial(op, other=y, **options))
    out = gpu.empty(1)
    with gpu.plan() as plan:
        plan.stream().reduce(x, op, other=y, out=out.reshape(()), **options)
    gpu.stream().run(plan).result()
    forms = {
        "rows": run(lambda a: np.stack([a[::-1], a]), axis=1)[1],
        "columns": run(lambda a: np.stack([a[::-1], a, a], axis=1), axis=0)[1],
        "segments": run(lambda a: np.tile(a, 2), segments=[0, 0, count, 2 * count])[2],
        "masked": run(lambda a: np.append(a, a[:1]), where=np.arange(count + 1) < count),
        "partial": merged(partials).finish()[op],
        "plan": out[0],
    }
    assert {name: value.hex() for name, value in forms.items()} == dict.fromkeys(forms, whole.hex())
    return whole


def rounded(value):
    return float(value) if abs(value) <= GREATEST else math.inf


def truth(op, values):
    xs = [Fraction(x) for x in values.tolist()]
    total, squares = sum(xs), sum(x * x for x in xs)
    variance = (squares - total * total / len(xs)) / len(xs)
    square = squares if op == "norm2" else variance
    results = {"sum": total, "mean": total / len(xs), "var": variance}
    return rounded(results[op] if op in results else oracle.root(square))


def assert_true_value(gpu, op, values, tolerance):
    expected = pytest.approx(truth(op, values), rel=tolerance, abs=2.0**-1074)
    assert reduced(gpu, op, values) == expected, op


def test_an_integer_dot_is_rounded_once(gpu):
    assert reduced(gpu, "dot", np.array([T + 1, T]), np.array([1, -1])) == 1
    tie = np.array([2**63, 2**63, 2**63, 2**63, 2**38, 1], "u8")
    assert reduced(gpu, "dot", tie[:5], np.array([2**64 - 1] * 4 + [2**38], "u8")) == 2.0**129
    assert reduced(gpu, "dot", tie, tie) == 2.0**128 + 2.0**76
    rng = np.random.default_rng(1)
    x = rng.integers(-(2**31), 2**31, 1500, "i4")
    y = rng.integers(-(2**31) + 1, 2**31, 1500, "i4")
    x, y = (
        np.concatenate([x, [7], x[::-1]], dtype="i4"),
        np.concatenate([y, [3], -y[::-1]], dtype="i4"),
    )
    assert reduced(gpu, "dot", x, y) == 21


def test_dots_of_any_two_integer_types_are_exact(gpu):
    rng = np.random.default_rng(2)
    words = rng.integers(0, 2**64, (2, 3, 40), "u8")
    for x_type, y_type in itertools.product(INTEGERS, repeat=2):
        x, y = words[0].astype(x_type), words[1].astype(y_type)
        exact = (x.astype(object) * y.astype(object)).sum(axis=1)
        assert gpu.to_device(x).dot(y, axis=1).tolist() == list(map(float, exact)), (x_type, y_type)


@pytest.mark.parametrize(
    "values",
    [
        np.array([T, T + 1]),
        np.array([2**52 + 1, 2**52 + 2]),
        T + np.arange(1000),
        -T - np.arange(3073),
        np.uint64(2**64 - 1) - np.arange(2049, dtype="u8") % np.uint64(3),
        np.full(2500, T + 1),
        np.append(np.full(2048, T + 1), T + 2),
        np.append(T + np.arange(1500), 0),
        T // 10**6 + np.arange(2500) % 7,
    ],
    ids=lambda values: f"{values[-1]}x{len(values)}",
)
def test_the_spread_of_large_integers_is_not_lost(gpu, values):
    assert_true_value(gpu, "var", values, 1e-14)
    assert_true_value(gpu, "mean", values, 3e-16)


@pytest.mark.parametrize("size", [1e-320, 1e-200, 1e-160, 1e153, 1e200, 2e307])
def test_nothing_overflows_or_underflows_on_the_way(gpu, size):
    long = np.random.default_rng(3).uniform(1, 8, 2100)
    for values in np.array([3.0, 4.0]) * size, long * size:
        for op in "mean", "var", "std", "norm2":
            assert_true_value(gpu, op, values, 1e-14)


def test_tiles_of_different_sizes_merge(gpu):
    for sizes in (1e-300, 0, 1e-290), (1e-300, 1, 1e300), (1e152, -1e152, 1e153), (1e305, 1e305, 1):
        values = np.repeat(sizes, 1024)[:-1000] * np.resize([1, 1.25], 2072)
        for op in "mean", "std", "norm2":
            assert_true_value(gpu, op, values, 1e-14)


def test_zeros_are_told_from_totals_that_only_came_to_zero(gpu):
    tiny = 2.0**-600
    cancelling, steps = np.resize([tiny, -tiny], 2048), np.repeat([0, tiny, 2 * tiny], 1024)
    for values in cancelling, cancelling[:6], steps, np.repeat([0.0, 3, 0], 1024):
        for op in "std", "norm2":
            assert_true_value(gpu, op, values, 1e-14)


@pytest.mark.parametrize("value", [1.1e200, -1.5e308, GREATEST])
def test_equal_huge_values_have_no_spread(gpu, value):
    for count in 3, 2075:
        assert reduced(gpu, "var", np.full(count, value)) == 0
        assert reduced(gpu, "mean", np.full(count, value)) == pytest.approx(value, rel=1e-15)


def test_a_sum_overflows_only_if_its_value_does(gpu):
    for values in np.array([1, -1, 1, -1, 0.5]), np.repeat([1, -1, 0.5], [1100, 1100, 1]):
        assert reduced(gpu, "sum", values * 2.0**1023) == 2.0**1022
        assert reduced(gpu, "dot", values * 2.0**1000, np.full(len(values), 2**23)) == 2.0**1022
    assert reduced(gpu, "sum", np.full(2, 1.5e308)) == math.inf
    assert reduced(gpu, "sum", np.array([-1e308, math.inf, -1e308])) == math.inf
    for count in 2, 2048:
        assert reduced(gpu, "mean", np.full(count, 1.5e308), exact=True) == 1.5e308
        assert reduced(gpu, "sum", np.full(count, -1.5e308), exact=True) == -math.inf


def test_skipped_nans_do_not_hide_an_overflow(gpu):
    assert reduced(gpu, "mean", np.array([1.5e308, math.nan, 1.5e308]), skip_nan=True) == 1.5e308
    assert math.isnan(reduced(gpu, "norm2", np.array([3e200, math.nan])))


def test_too_few_numbers_give_what_numpy_does(gpu):
    few, nans = np.array([1, math.nan, 2]), np.full(3, math.nan)
    for op in "var", "std":
        assert math.isnan(reduced(gpu, op, few, skip_nan=True, ddof=2))
        assert reduced(gpu, op, few[::2], ddof=2) == math.inf
    for op in "min", "max":
        assert math.isnan(reduced(gpu, op, nans, skip_nan=True))
        with pytest.raises(ValueError, match="empty"):
            gpu.to_device(nans[:0]).reduce(op, skip_nan=True)


@pytest.mark.parametrize("length", [3, 200, 1100])
def test_only_nans_have_no_position(gpu, length):
    values = np.ones((3, length))
    values[1] = math.nan
    x = gpu.to_device(values)
    with pytest.raises(ValueError, match="argmax is undefined"):
        x[1].argmax(skip_nan=True)
    for array, axis in (x, 1), (gpu.to_device(values.T.copy()), 0):
        with pytest.raises(ValueError, match="row 1 has only NaNs"):
            array.argmin(axis, skip_nan=True)
    with pytest.raises(ValueError, match="segment 2 has only NaNs"):
        x.reshape(-1).argmax(segments=[0, 0, length, 2 * length], skip_nan=True)
    assert x.reshape(-1).argmax(segments=[0, 0, length], skip_nan=True).tolist() == [-1, 0]


def test_an_empty_axis_has_no_extrema(gpu):
    for op in "min", "max", "argmin", "argmax":
        with pytest.raises(ValueError, match=f"{op} is undefined: axis .* is empty"):
            gpu.device_zeros((3, 0), "int32").reduce(op, axis=1)
