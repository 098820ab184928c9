"""Reductions by key against exact arithmetic, on each back end and instruction set."""

import math
import re
import threading
from fractions import Fraction

import numpy as np
import pytest
from harness import ROOT
from package import gpuoffload
from test_topk import TYPES, is_float, sample

OPS = ("count", "sum", "mean", "var", "std", "min", "max", "argmin", "argmax")


def same_bits(got, expected):
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(got, expected)
    assert np.array_equal(np.signbit(got[got == 0]), np.signbit(expected[expected == 0]))


def rounded(fraction):
    try:
        return float(fraction)
    except OverflowError:
        return math.inf if fraction > 0 else -math.inf


def members(keys, groups, where=True):
    """The positions in each group."""
    (places,) = np.nonzero(np.broadcast_to(where, keys.shape))
    places = places[np.argsort(keys[places], kind="stable")]
    return np.split(places, np.searchsorted(keys[places], np.arange(1, groups)))


def fsums(values, keys, groups, where=True):
    return np.array([math.fsum(values[group]) for group in members(keys, groups, where)])


def expected_group(values, places):
    """All of OPS for float64 or 64-bit integers, with an empty segment's answers for none."""
    x, n = values[places], len(places)
    extrema = [np.nan, np.nan, -1, -1]
    if n:
        extrema = [x[x.argmin()], x[x.argmax()], places[x.argmin()], places[x.argmax()]]
    if not np.isfinite(x).all():
        with np.errstate(invalid="ignore"):
            total = x[~np.isfinite(x)].sum()
        return [n, total, total, np.nan, np.nan, *extrema]
    exact = [Fraction(value) for value in x.tolist()]
    total = sum(exact, Fraction())
    if not n:
        return [0, 0, np.nan, np.nan, np.nan, *extrema]
    var = (sum(value * value for value in exact) - total * total / n) / n
    std = rounded(Fraction(math.isqrt(int(var * 4**1100)), 2**1100))
    mean = rounded(total) / n if math.isfinite(rounded(total)) else rounded(total / n)
    total = rounded(total) if values.dtype.kind == "f" else int(total)
    return [n, total, mean, rounded(var), std, *extrema]


def check(results, host, keys, groups, where=True):
    wide = {"f": "f8", "V": "f8", "u": "u8"}.get(host.dtype.kind, "i8")
    with np.errstate(invalid="ignore"):
        values = host.astype(wide)
    rows = [expected_group(values, places) for places in members(keys, groups, where)]
    for name, column in zip(OPS, zip(*rows)):
        if name not in dict(results):
            continue
        if name in ("min", "max") and wide != "f8":
            limits = (
                (0, 1)
                if host.dtype == bool
                else (np.iinfo(host.dtype).min, np.iinfo(host.dtype).max)
            )
            column = [value if value == value else limits[name == "min"] for value in column]
        if name in ("mean", "var", "std"):
            np.testing.assert_allclose(results[name], column, 5e-16, 5e-324, err_msg=name)
        else:
            same_bits(
                results[name], np.array(column, wide if name in ("sum", "min", "max") else "i8")
            )


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_with_any_bits(sliced, dtype):
    host, mask = sample(dtype, 700), sample(bool, 700, 1)
    keys = np.random.default_rng(2).integers(90, size=700).astype(TYPES[1 + TYPES.index(dtype) % 8])
    x = sliced.to_device(host)
    ops = [op for op in OPS if op != "sum" or is_float(dtype) or host.itemsize < 8]
    check(x.reduce(*ops, by=keys, groups=93), host, keys, 93)
    ops = ("count", "mean", "max")
    kept = mask & ~np.isnan(host.astype("f4") if dtype == gpuoffload.bfloat16 else host)
    check(x.reduce(*ops, by=keys, groups=90, where=mask, skip_nan=True), host, keys, 90, kept)
    check(x.reduce("mean", by=keys, groups=90, where=mask, skip_nan=True), host, keys, 90, kept)


def spread(random, size, decades):
    return random.standard_normal(size) * 10.0 ** random.uniform(-decades / 2, decades / 2, size)


@pytest.mark.parametrize("groups", [1, 5, 1000, 30_000])
@pytest.mark.parametrize("decades", [0, 30, 600])
def test_float_sums_equal_fsum(sliced, groups, decades):
    random = np.random.default_rng(groups)
    host, keys = spread(random, 30_000, decades), random.integers(groups, size=30_000)
    host[1::2], keys[1::2] = np.where(keys[::2] % 2, -host[::2], host[1::2]), keys[::2]
    total, count = sliced.to_device(host).reduce("sum", "count", by=keys, groups=groups)
    same_bits(total, fsums(host, keys, groups))
    same_bits(count, np.bincount(keys, minlength=groups))


def test_an_outlier_after_the_sample_and_one_key_that_takes_nearly_all(sliced):
    random = np.random.default_rng(0)
    host, keys = random.random(24_000), np.full(24_000, 17_001)
    keys[::50] = random.integers(20_000, size=480)
    host[[20_000, 20_050, 20_100, 20_101]] = 1e300, 5e-324, -1e-300, -1e290
    x = sliced.to_device(host)
    same_bits(x.sum(by=keys, groups=20_000), fsums(host, keys, 20_000))
    few = keys % 40
    check(x.reduce("sum", "std", "min", "argmax", by=few), host, few, 40)


def test_the_most_groups_and_an_outlier_take_bounded_scratch(start_daemon):
    """All the cells would take 512 MiB, and 9 GiB if they were all as wide as the outlier's."""
    daemon = start_daemon("cpu", "[quota]\ndevice_bytes = 70M\n")
    keys = np.random.default_rng(0).choice(2**24, 50_000, replace=False)
    host = np.random.default_rng(1).random(50_000)
    host[-2:], keys[-2:] = (1e300, 1e-300), 2**24 - 1
    with gpuoffload.connect(daemon.socket) as gpu:
        sums = gpu.to_device(host).sum(by=keys, groups=2**24)
        same_bits(sums[keys[:-1]], host[:-1])
        assert np.count_nonzero(sums) == 49_999
        with pytest.raises(ValueError, match="from 1 to 16777216, not 16777217"):
            gpu.to_device(host).sum(by=keys, groups=2**24 + 1)


def test_a_variance_is_accurate_whatever_the_mean(gpu):
    keys = [0, 0, 1, 1, 2, 2, 3]
    var = gpu.to_device([2**60, 2**60 + 1, -(2**63), 2**63 - 1, 5, 5, 7]).var(by=keys)
    same_bits(var, [0.25, 2.0**126, 0, 0])
    x = gpu.to_device([1e15, 1e15 + 1, 1e300, 3e300, 1e-300, 3e-300, 7])
    np.testing.assert_allclose(x.std(by=keys), [0.5, 1e300, 1e-300, 0], 1e-15)
    same_bits(x.var(by=keys, ddof=1), [0.5, np.inf, 0, np.nan])


def test_an_empty_group_is_as_an_empty_segment(gpu):
    for dtype in "float32", "int16", "uint64", "bool":
        x = gpu.to_device(np.array([3, 0, 2], dtype))
        for options in {}, {"ddof": -1}, {"ddof": 2}, {"ddof": 2, "skip_nan": True}:
            by_key = x.reduce(*OPS, by=[1, 1, 3], groups=5, **options)
            for got, expected in zip(
                by_key, x.reduce(*OPS, segments=[0, 0, 2, 2, 3, 3], **options)
            ):
                assert got.dtype == expected.dtype
                if got is not by_key.argmin and got is not by_key.argmax:
                    same_bits(got, expected)
            assert by_key.argmin.tolist() == [-1, 1, -1, 2, -1]
    assert gpu.to_device(np.zeros(0)).sum(by=np.zeros(0, int), groups=2).tolist() == [0, 0]


def test_zeros_keep_the_sign_of_the_first(gpu):
    extrema = gpu.to_device([0.0, -0.0, -0.0, 0.0]).reduce("min", "max", "sum", by=[0, 0, 1, 1])
    for got, expected in zip(extrema, ([0.0, -0.0], [0.0, -0.0], [0.0, 0.0])):
        same_bits(got, expected)


def test_the_first_bad_key_is_named_and_nothing_is_written(sliced):
    keys, out = np.arange(20_000) % 7, sliced.zeros(7)
    keys[[9000, 9001, 19_000]] = -(2**40), 7, 2**32
    x = sliced.to_device(np.ones(20_000))
    for first, text in [
        (0, "-1099511627776 at position 9000"),
        (9001, "7 at position 9001"),
        (9002, "4294967296 at position 19000"),
    ]:
        with pytest.raises(IndexError, match=f"key {text} is out of range for 7 groups"):
            x.sum(by=keys, groups=7, where=np.arange(20_000) >= first, out=out)
    assert not out.any()
    assert x.sum(by=keys, where=(keys >= 0) & (keys < 7)).sum() == 19_997


def test_undefined_results_and_bad_arguments_are_refused(gpu):
    big = gpu.to_device([1, 2**62, 2**62, 2**62, -(2**62), -(2**62)])
    assert big.sum(by=[0, 1, 1, 1, 1, 1]).tolist() == [1, 2**62]
    with pytest.raises(OverflowError, match="the sum of group 1 does not fit int64"):
        big.sum(by=[0, 1, 1, 2, 2, 2])
    nans = gpu.to_device([1, np.nan, np.nan])
    same_bits(nans.max(by=[0, 0, 1], skip_nan=True), [1, np.nan])
    for error, text, op, options in [
        (ValueError, "argmax is undefined: group 1 has only NaNs", "argmax", {"skip_nan": True}),
        (ValueError, "groups have count, sum, .* not norm1", "norm1", {}),
        (ValueError, "keys are integers or bool, not float64", "sum", {"by": nans, "groups": 2}),
        (ValueError, "by has shape", "sum", {"by": [0, 1]}),
        (ValueError, "the greatest key is 16777216, but keys", "sum", {"by": [0, 1, 2**24]}),
        (ValueError, "axis does not go with by=", "sum", {"axis": 0}),
        (ValueError, "groups= needs by=", "sum", {"by": None, "groups": 2}),
    ]:
        with pytest.raises(error, match=text):
            nans.reduce(op, **{"by": [0, 0, 1], **options})


def test_expressions_and_views_of_any_layout(sliced):
    random = np.random.default_rng(5)
    host, codes = random.standard_normal((70, 9, 8)), random.integers(-50, 50, (8, 70), "i2")
    x, k = sliced.to_device(host), sliced.to_device(codes)

    def query(x, k):
        return x.T * 3 + 1, (k % 11)[:, None, :], x.T > -0.5

    values, keys, mask = query(x, k)
    flat = [array.ravel() for array in np.broadcast_arrays(*query(host, codes))]
    check(values.reduce(*OPS, by=keys, where=mask), flat[0], flat[1], 11, flat[2])
    check(x.T.reduce("sum", "argmin", by=flat[1].reshape(8, 9, 70)), host.T.ravel(), flat[1], 11)


def test_on_a_stream_and_in_a_plan(gpu):
    x, keys = gpu.to_device([1.0, 2, 4]), gpu.to_device([1, 0, 1])
    stream, sums, plan = gpu.stream(), gpu.device_zeros(2), gpu.plan()
    assert stream.reduce(x, "max", by=keys, groups=2).result().max.tolist() == [2, 4]
    with pytest.raises(ValueError, match="needs groups="):
        stream.reduce(x, "max", by=keys)
    with plan:
        plan.stream().reduce(x * 2, "sum", by=keys, groups=2, out=sums)
    for scale in 1, 1e200:
        x *= scale
        stream.run(plan).result()
        assert sums.to_numpy().tolist() == [4 * scale, 10 * scale]


def test_both_back_ends_give_the_same_bits(start_daemon):
    random = np.random.default_rng(9)
    host, keys = spread(random, 6000, 12) + 1e5, random.integers(300, size=6000)
    answers = []
    for backend in "cpu", "cuda":
        with gpuoffload.connect(start_daemon(backend).socket) as gpu:
            results = gpu.to_device(host).reduce(*OPS, by=keys, ddof=1)
            answers.append(b"".join(result.tobytes() for result in results))
    assert answers[0] == answers[1]


def test_data_that_keeps_changing_still_gives_old_or_new_values(cpu):
    host, keys, stop = cpu.zeros(200_000), cpu.zeros(200_000, "int32"), threading.Event()
    choices = [1.0, 2.0**900, 2.0**-900, 2.0**300, 2.0**-200]

    def rewrite():
        while not stop.is_set():
            for value in choices:
                host[-1], keys[5] = value, 1 if value < 2 else 2**30

    keys[-1] = 2
    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        for _ in range(30):
            try:
                assert cpu.asarray(host).sum(by=keys, groups=3)[2] in (0, *choices)
            except IndexError as error:
                assert "key 1073741824 at position 5" in str(error)
    finally:
        stop.set()
        writer.join()


def test_bincount_stays_on_the_device(gpu, monkeypatch):
    random = np.random.default_rng(1)
    keys, weights = random.integers(50, size=3000, dtype="u1"), random.random(3000, "f4")
    k, w = gpu.to_device(keys), gpu.to_device(weights)
    monkeypatch.setattr(gpuoffload.Array, "to_numpy", None)
    same_bits(np.bincount(k), np.bincount(keys))
    same_bits(np.bincount(k > 9, minlength=4), np.bincount(keys > 9, minlength=4))
    same_bits(np.bincount(k, k), np.bincount(keys, keys))
    same_bits(np.bincount(keys, weights=w), fsums(weights, keys, 50))
    with pytest.raises(ValueError, match="negative keys, such as -1"):
        np.bincount(k.astype(int) - 1)


@pytest.mark.parametrize("dtype", ["float64", "int64", "uint8"])
def test_partial_results_merge_to_the_same_bits_for_any_cuts(gpu, dtype):
    random = np.random.default_rng(3)
    host, keys = random.integers(-(2**55), 2**55, 900).astype(dtype), random.integers(30, size=900)
    if dtype == "float64":
        host *= 10.0 ** np.sort(random.uniform(-300, 280, 900))
        host[:4] = np.inf, np.nan, -0.0, 5e-324
    x, options = gpu.to_device(host), {"groups": 32, "ddof": 1, "skip_nan": True}
    whole = x.reduce(*OPS, by=keys, **options)
    for cuts in [0, 900], [0, 0, 1, 333, 890, 900]:
        pieces = [x[a:b].partial(*OPS, by=keys[a:b], **options) for a, b in zip(cuts, cuts[1:])]
        merged = pieces.pop()
        for piece in reversed(pieces):
            merged = piece.merge(gpuoffload.Partial(bytes(merged)))
        for name, result in dict(merged.finish()).items():
            same_bits(result, whole[name])
    streamed = gpu.stream().partial(x, "count", by=keys, **options).result()
    same_bits(streamed.finish().count, whole.count)


def test_partial_results_of_several_passes_have_one_window(sliced):
    host, keys = np.ones(20_000), np.arange(20_000) % 9000
    host[17_999] = 1e-60
    state = sliced.to_device(host).partial("sum", by=keys, groups=9000)
    same_bits(state.finish().sum, fsums(host, keys, 9000))


def test_totals_of_integers_take_no_room_for_wide_cells(start_daemon):
    """Those of 100,000 sums of any floats would take 55 MiB."""
    daemon = start_daemon("cpu", "[quota]\npinned_bytes = 16M\n")
    with gpuoffload.connect(daemon.socket) as gpu:
        state = gpu.stream().partial([2**62, -5], "sum", by=[0, 99_999], groups=100_000).result()
    assert state.finish().sum[[0, 1, -1]].tolist() == [2**62, 0, -5]


def test_partial_results_that_differ_or_are_damaged_are_refused(cpu):
    x = cpu.to_device([1.0, 2.0])
    state = x.partial("sum", by=[0, 1], groups=2)
    data = bytes(state)
    for other, text in [
        (x.partial("sum", by=[0, 1], groups=3), "have 2 and 3 groups"),
        (x.partial("mean", by=[0, 1], groups=2), "only one has sum"),
        (cpu.to_device([1, 2]).partial("sum", by=[0, 1], groups=2), "float64 and int64"),
        (x.partial("sum"), "not the totals"),
        (
            gpuoffload.Partial(data[:-1]),
            f"cut short: they have {len(data) - 1} bytes of {len(data)}",
        ),
        (gpuoffload.Partial(data[:-9] + b"\1" + data[-8:]), "checksum is wrong"),
    ]:
        with pytest.raises(ValueError, match=text):
            state.merge(other)
    with pytest.raises(gpuoffload.UnsupportedError, match="format 2, and this library reads 1"):
        gpuoffload.Partial(data[:4] + b"\2" + data[5:]).finish()


def test_bytes_after_a_partial_result_are_refused(cpu):
    """Two that were written to one file would otherwise count as the first alone."""
    state = cpu.to_device([1.0, 2.0]).partial("sum", by=[0, 1], groups=2)
    both = gpuoffload.Partial(bytes(state) * 2)
    for step in both.finish, lambda: both.merge(state), lambda: state.merge(both):
        with pytest.raises(gpuoffload.ArgumentError, match=f"{len(bytes(state))} more follow"):
            step()


def test_the_snippets_of_the_manual_run(cpu_daemon, run_script):
    page = (ROOT / "docs" / "groups.md").read_text()
    run_script(cpu_daemon, "".join(re.findall(r"^```python\n(.*?)^```", page, flags=re.M | re.S)))
