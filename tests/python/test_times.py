"""Dates and durations keep their units, and give NumPy's answers."""

import datetime as dt
import itertools
import operator
import warnings

import numpy as np
import pytest
from package import gpuoffload

pytestmark = pytest.mark.filterwarnings("error::gpuoffload.DownloadWarning")

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
TYPES = ["M8[D]", "M8[ns]", "M8[M]", "M8[15m]", "m8[ms]", "m8[W]"]


def times(dtype, shape=200, seed=0):
    return np.random.default_rng(seed).integers(-60, 60, shape).astype(dtype)


def assert_same(ours, numpys):
    ours = ours.to_numpy() if isinstance(ours, gpuoffload.Array) else ours
    assert ours.dtype == numpys.dtype and ours.shape == numpys.shape
    assert np.array_equal(ours, numpys, equal_nan=True)


@pytest.fixture(autouse=True)
def no_silent_downloads(monkeypatch):
    monkeypatch.setattr("gpuoffload._numpy.fallback._SILENT_BYTES", 0)


@pytest.mark.parametrize("dtype", TYPES)
def test_views_selections_and_extrema_keep_the_unit(gpu, dtype):
    host = times(dtype, (10, 20))
    x = gpu.to_device(host.astype(host.dtype.newbyteorder()))
    assert x.dtype == host.dtype and x.nbytes == host.nbytes and str(host.dtype) in repr(x)
    for step in [
        lambda a: a,
        lambda a: a.T[::-2, 1:].copy().reshape(-1),
        lambda a: a[3, 4],
        lambda a: a[[1, -1]],
        lambda a: a[a > a[0, 0]],
        lambda a: a.min(),
        lambda a: a.max(axis=1, keepdims=True),
        lambda a: a.argmax(axis=0),
        lambda a: np.max(a, axis=0),
        lambda a: np.ptp(a),
        lambda a: np.diff(a),
        lambda a: a.view("int64"),
        lambda a: a.astype("int64").astype(dtype),
    ]:
        assert_same(step(x), step(host))
    assert_same(x.topk(3).values, np.sort(host)[:, :-4:-1])
    assert x.tolist() == host.tolist()


@pytest.mark.parametrize("kind", "Mm")
def test_comparisons_between_any_units(cpu, kind):
    units = ["D", "h", "7h", "W", *(["M", "Y"] if kind == "M" else [])]
    for own, other in itertools.product(units, repeat=2):
        host, scalars = times(f"{kind}8[{own}]"), times(f"{kind}8[{other}]", 2, seed=1)
        # NumPy compares weeks with months in weeks, which rounds.
        wide = f"{kind}8[h]"
        x = cpu.to_device(host)
        for compare, scalar in itertools.product(COMPARISONS, [*scalars, host[0].astype(wide)]):
            assert_same(compare(x, scalar), compare(host.astype(wide), scalar.astype(wide)))
        assert_same(scalars[0] < x, scalars[0].astype(wide) < host.astype(wide))


def test_scalars_as_people_write_them(cpu):
    import pandas as pd

    host = np.arange("2024-02-27", "2024-03-03", dtype="M8[D]").astype("M8[ns]")
    x, east = cpu.to_device(host), dt.timezone(dt.timedelta(hours=2))
    for day in [
        "2024-02-29",
        dt.date(2024, 2, 29),
        dt.datetime(2024, 2, 29, 2, tzinfo=east),
        pd.Timestamp("2024-02-29 02:00", tz=east),
    ]:
        assert (x == day).tolist() == operator.eq(day, x).tolist() == [0, 0, 1, 0, 0]
        assert (x >= day).sum() == 3
    assert (x < pd.Timestamp("2024-02-29") + pd.Timedelta(1, "ns")).sum() == 3
    assert (x - x[0] > dt.timedelta(hours=36)).sum() == (x - x[0] > pd.Timedelta("36h")).sum() == 3
    # In nanoseconds, these years would wrap around.
    assert (x < np.datetime64("2600")).all() and not (x <= dt.date(1400, 1, 1)).any()


def test_arithmetic_and_arrays_of_different_units(cpu):
    days, hours, waits = times("M8[D]"), times("M8[h]", seed=1), times("m8[m]", seed=2)
    for step in [
        lambda d, h, w: d < h,
        lambda d, h, w: h >= days,
        lambda d, h, w: d - h,
        lambda d, h, w: d + w,
        lambda d, h, w: d + 1 - np.timedelta64(36, "h"),
        lambda d, h, w: np.datetime64("1970-02-01") - d,
        lambda d, h, w: np.maximum(d, h),
        lambda d, h, w: abs(-w * 3) % np.timedelta64(7, "m"),
        lambda d, h, w: w / np.timedelta64(1, "h"),
        lambda d, h, w: w // np.timedelta64(7, "s"),
        lambda d, h, w: (w > 0) & (w != w[0]),
        lambda d, h, w: w.sum(),
        lambda d, h, w: h.astype("M8[D]"),
        lambda d, h, w: h.astype("M8[7h]").astype("M8[5h]"),
    ]:
        assert_same(step(*map(cpu.to_device, (days, hours, waits))), step(days, hours, waits))


def test_months_and_years_are_numpys(cpu):
    days = np.arange(-(10**6), 10**6, 13).astype("M8[D]")
    for host, unit in itertools.product([days, days.astype("M8[s]") - 1], ["M", "Y", "3M"]):
        rounded = host.astype(f"M8[{unit}]")
        assert_same(cpu.to_device(host).astype(rounded.dtype), rounded)
        assert_same(cpu.to_device(rounded).astype(host.dtype), rounded.astype(host.dtype))
    x, year = cpu.to_device(days[-99:]), days[-99:].astype("M8[Y]").view("int64")
    assert np.array_equal(x.count(by=x.astype("M8[Y]").view("int64")), np.bincount(year))


def test_weeks_beside_months_are_not_rounded(cpu):
    weeks = cpu.to_device(np.array(["2024-02-29"], "M8[W]"))
    months = np.array(["2024-02", "2024-03", "2024-04"], "M8[M]")
    assert (weeks < months).tolist() == [False, True, True]
    assert weeks.histogram(months).counts.tolist() == [1, 0]


def test_lists_of_dates_neither_wrap_nor_round(cpu):
    import pandas as pd

    fine = pd.Timestamp(1)
    assert cpu.to_device([fine], "M8[ns]").view("int64").tolist() == [1]
    for far in ["2500-01-01"], [dt.date(2500, 1, 1)], np.array(["2500-01-01"]):
        with pytest.raises(OverflowError, match="2500-01-01"):
            cpu.to_device(far, "M8[ns]")
    with pytest.raises(OverflowError, match="2500-01-01"):
        operator.lt(cpu.to_device(times("M8[D]", 2)), ["2500-01-01", fine])


def test_writes_convert_the_unit(cpu):
    x = cpu.device_zeros(3, "M8[s]")
    x[0], x[1:] = "2000-01-01", cpu.to_device(["1970-01-02", "1970-01-03"], "M8[D]")
    x += np.timedelta64(1, "m")
    assert x.view("int64").tolist() == [946684860, 86460, 172860]


def test_histograms(cpu):
    start = np.datetime64("2024-01-01", "ns")
    offsets = np.random.default_rng(0).integers(0, 1000, 500)
    x = cpu.to_device(start + offsets)
    for ours, numpys in [
        (x.histogram(7), np.histogram(offsets, 7)),
        (np.histogram(x, 3, (start + 10, start + 20)), np.histogram(offsets, 3, (10, 20))),
    ]:
        assert ours[0].tolist() == numpys[0].tolist()
        assert_same(ours[1], start + np.ceil(numpys[1]).astype(int))
    days = cpu.to_device(np.arange("2023-12-30", "2024-03-05", dtype="M8[D]"))
    months = np.arange("2024-01", "2024-04", dtype="M8[M]")
    result = days.histogram(months)
    assert (result.counts.tolist(), result.underflow, result.overflow) == ([31, 30], 2, 3)
    assert_same(result.edges, months)
    assert days.histogram(["2024-01-01T12", "2024-01-03T12"]).counts.tolist() == [2]


def test_dates_as_an_axis_and_in_groups(cpu):
    start, offsets = np.datetime64("2024-01-01", "ns"), np.arange(100) * 7 % 31
    x, keys = cpu.to_device(start + offsets), np.arange(100) % 3
    result = cpu.histogramdd((keys, x), bins=(3, 5))
    counts, (_, edges) = np.histogramdd((keys, offsets), bins=(3, 5))
    assert result.counts.tolist() == counts.tolist()
    assert_same(result.edges[1], start + edges.astype(int))
    for name, found in dict(x.reduce("min", "max", by=keys, groups=4, allow_empty=True)).items():
        expected = [getattr(start + offsets[keys == key], name)() for key in range(3)]
        assert_same(found, np.array([*expected, "NaT"], "M8[ns]"))


def test_names_keep_the_unit(gpu):
    days, waits = times("M8[D]", 5), times("m8[ms]", 5)
    gpu.publish("log", {"day": days, "wait": gpu.to_device(waits)})
    gpu.append("log", {"day": days.astype("M8[us]"), "wait": gpu.to_device(waits).astype("m8[ns]")})
    gpu.append("log", {"day": ["2024-02-29"], "wait": [dt.timedelta(seconds=1)]})
    log = gpu.open("log")
    assert_same(log["day"], np.concatenate([days, days, np.array(["2024-02-29"], "M8[D]")]))
    assert log["wait"].max() == np.timedelta64(1, "s") and log["wait"].dtype == waits.dtype
    assert log["day"].is_current() and log["day"].version == log.version
    gpu.update("log", {"due": log["day"] + 30, "count": log["day"].view("int64")})
    assert [x.dtype for x in gpu.open("log").values()] == ["M8[D]", "m8[ms]", "M8[D]", "int64"]

    assert_same(log["day"][:5].publish("days"), days)
    assert_same(gpu.open("days"), days)
    for rows, saying in [
        (np.array(["2024-01-01T12"], "M8[h]"), "would round"),
        ([5], "cannot hold int64"),
        (waits, "cannot hold timedelta64"),
        (np.array(["NaT"], "M8[D]"), "NaT"),
    ]:
        with pytest.raises((TypeError, gpuoffload.ArgumentError), match=saying):
            gpu.append("days", rows)
    gpu.publish("numbers", np.arange(2))
    for rows in days, gpu.to_device(days):
        with pytest.raises((TypeError, gpuoffload.ArgumentError), match="datetime64"):
            gpu.append("numbers", rows)
    for name in "log", "days", "numbers":
        gpu.unpublish(name)


def test_an_extremum_of_nothing_is_nat(cpu):
    x = cpu.to_device(times("M8[D]", 3))
    for result in x.reduce("min", "max", segments=[0, 0, 3]):
        assert np.isnat(result).tolist() == [True, False]
    assert np.isnat(x.topk(4).values).tolist() == [False, False, False, True]


def test_what_would_lose_the_meaning_is_refused(cpu):
    x = cpu.to_device(np.array(["2024-01-01", "2500-01-01"], "M8[D]"))
    numbers = cpu.to_device([1, 2])
    for step in [
        x.sum,
        x.std,
        lambda: x.partial("min"),
        lambda: numbers & x,
        lambda: numbers.sum(where=x),
        lambda: cpu.stream().reduce(x, "max"),
        lambda: numbers.__setitem__(..., x),
    ]:
        with pytest.raises(TypeError, match=r"view\('int64'\)"):
            step()
    for step in lambda: x.astype("M8[ns]"), lambda: cpu.to_device(x.to_numpy(), "M8[ns]"):
        with pytest.raises(OverflowError, match="2500-01-01"):
            step()
    with pytest.raises(TypeError, match="bins of datetime64"):
        x.histogram([0, 1])
    with pytest.raises(TypeError, match="vary in length"):
        (x - x).astype("m8[M]")
    with pytest.raises(gpuoffload.ArgumentError, match="YYYY-MM-DD"):
        operator.ge(x, "20240201")
    missing = np.array(["2024-01-01", "NaT"], "M8[D]")
    for step in [
        lambda: cpu.to_device(missing),
        lambda: cpu.to_device(missing, "float64"),
        lambda: x.__setitem__(..., missing),
        lambda: cpu.to_device(missing.view("int64")).view("M8[D]"),
    ]:
        with pytest.raises(gpuoffload.ArgumentError, match="NaT"):
            step()


FAR = ["9999-12-31 23:59:59.9999999", "2024-01-01T00:00:00.000000000001", dt.timedelta.max]


@pytest.mark.parametrize("far", FAR)
def test_a_scalar_beyond_the_range_of_its_own_unit_does_not_wrap(cpu, far):
    x = cpu.to_device(np.zeros(1, "M8[us]" if isinstance(far, str) else "m8[us]"))
    with pytest.raises(OverflowError, match="out of the range"):
        operator.lt(x, far)
    assert (cpu.to_device(np.zeros(1, "M8[s]")) > "1969-12-31 23:59:59.9999999").all()


def test_a_list_of_times_is_uploaded_exactly(cpu):
    days = [dt.date(2024, 3, 1), dt.date(9999, 1, 1)]
    assert cpu.to_device(days).tolist() == days
    with pytest.raises(OverflowError, match="9999"):
        cpu.to_device([np.datetime64(days[1]), np.datetime64(1, "ns")])


def test_months_are_not_rounded_to_the_weeks_of_a_name(cpu):
    cpu.publish("weeks", np.zeros(0, "M8[W]"))
    with pytest.raises(ValueError, match="would round"):
        cpu.append("weeks", np.array(["2024-03"], "M8[M]"))
    cpu.append("weeks", np.array(["2024-02"], "M8[M]"))
    assert cpu.open("weeks").tolist() == [dt.date(2024, 2, 1)]


def test_the_first_and_last_nanoseconds_are_dates_like_any_other(cpu):
    ends = np.array([-(2**63) + 1, 2**63 - 1]).view("M8[ns]")
    x = cpu.to_device(ends)
    np.testing.assert_array_equal(x.min(segments=[0, 1, 2, 2]), [*ends, np.datetime64("NaT", "ns")])
    assert list(x.reduce("min", where=[False, True])) == [ends[1]]
    seconds = cpu.to_device(ends, "M8[s]")
    seconds[1] = ends[0]
    assert [each.year for each in seconds.tolist()] == [1677, 1677]
    assert cpu.to_device(ends.view("M8[7ns]")).astype("M8[D]").tolist()[1].year == 4015


def test_months_and_years_do_not_wrap(cpu):
    days, years = cpu.to_device(np.zeros(1, "M8[D]")), np.array([10**17], "M8[Y]")
    for wrapping in (
        lambda: cpu.to_device(years).astype("M8[D]"),
        lambda: days < years,
        lambda: cpu.to_device([years[0], np.datetime64(0, "D")]),
        lambda: cpu.to_device(np.zeros(1, "m8[M]")) + np.array([2**62], "m8[Y]"),
        lambda: cpu.to_device(np.array([b"9999-01-01"]), "M8[ns]"),
    ):
        with pytest.raises(OverflowError):
            wrapping()


def test_a_list_keeps_the_meaning_of_each_time(cpu):
    mixed = cpu.to_device([np.datetime64("2020-02"), np.datetime64("2020-02-06", "W")])
    assert mixed.tolist() == [dt.date(2020, 2, 1), dt.date(2020, 2, 6)]
    with pytest.raises(TypeError, match="both dates and durations"):
        cpu.to_device([dt.date(2020, 1, 1), dt.timedelta(1)])
    with pytest.raises(TypeError, match="vary in length"):
        cpu.to_device(np.array([45], "m8[D]"), "m8[M]")


@pytest.mark.parametrize(
    "call",
    [
        lambda m, d: np.max(m, 0, None, False, np.timedelta64(2, "D")),
        lambda m, d: np.diff(m, 1, -1, np.timedelta64(1, "h")),
        lambda m, d: np.max(d, 0, None, False, "2030"),
        lambda m, d: np.diff(d, 0),
        lambda m, d: np.shares_memory(d, d[1:]),
        lambda m, d: d.astype("m8[D]"),
        lambda m, d: +m,
        lambda m, d: (m.__setitem__(m < 0, 0), m)[1],
    ],
)
def test_less_usual_calls_give_numpys_answers(cpu, call):
    warnings.simplefilter("ignore", gpuoffload.DownloadWarning)
    hosts = np.array([5, -7], "m8[s]"), np.array([0, 86400], "M8[s]")
    ours = np.asarray(call(*map(cpu.to_device, hosts)))
    np.testing.assert_array_equal(ours, call(*hosts), strict=True)


def test_a_histogram_has_edges_of_its_own_and_adds_only_to_its_like(cpu):
    edges = np.array([0, 1, 2], "m8[s]")
    x = cpu.to_device(edges)
    made = [x.histogram(edges), x.histogram(x)]
    edges += 5
    assert (made[0] + made[1]).counts.tolist() == [2, 4]
    counts, large = x.view("int64"), [0, 2**60 + 1]
    for unlike in (
        (made[0], counts.histogram([0, 1, 2])),
        (counts.histogram(large), counts.histogram(np.array(large, float))),
    ):
        with pytest.raises(ValueError, match="same shape and edges"):
            operator.add(*unlike)


def test_odd_units_and_objects_are_converted_exactly_or_refused(cpu):
    count = -5836243338523801
    mixed = cpu.to_device([np.datetime64(count, "3ms"), np.datetime64(1, "2us")])
    assert mixed.view("int64").tolist() == [count * 1500, 1]
    with pytest.raises(OverflowError, match="too far apart"):
        cpu.to_device(np.array([-1], "m8[7fs]")).astype("m8[h]")
    with pytest.raises(OverflowError, match="out of the range"):
        cpu.to_device(np.array([dt.timedelta(200_000)]), "m8[ns]")
    with pytest.raises(ValueError, match="NaT"):
        cpu.to_device(np.zeros(1, "m8[s]"))[0] = -(2**63)


@pytest.mark.parametrize("wrap", [list, lambda items: np.array(items, object)])
def test_numbers_among_times_are_counts_of_the_unit_asked_for(cpu, wrap):
    day, date = dt.timedelta(1), dt.date(1970, 1, 2)
    for items, dtype, counts in [
        (["30", "60"], "m8[s]", [30, 60]),
        ([day, 5, "7"], "m8[s]", [86400, 5, 7]),
        ([[day, day], [5, 7]], "m8[s]", [[86400, 86400], [5, 7]]),
        ([date, 5], "M8[s]", [86400, 5]),
    ]:
        assert cpu.to_device(wrap(items), dtype).view(int).tolist() == counts
    with pytest.raises(TypeError, match="cannot hold"):
        cpu.to_device(wrap([date]), "m8[s]")
    cpu.publish("waits", np.array([1], "m8[s]"))
    cpu.append("waits", [day, 5])
    assert cpu.open("waits").view(int).tolist() == [1, 86400, 5]


def test_numbers_that_are_assigned_among_durations_are_counts_of_the_arrays_unit(cpu):
    x = cpu.device_zeros(4, "m8[s]")
    x[:] = [np.timedelta64(1, "h"), 5, "6", np.timedelta64(7)]
    assert x.view(int).tolist() == [3600, 5, 6, 7]


def test_a_histogram_of_dates_has_the_type_of_its_weights(cpu):
    days = np.array([3, 3, 9], "M8[D]")
    for weights in np.array([2, 1, 4], "int16"), np.array([0.5, 1, 4], "float32"):
        counts, edges = np.histogram(cpu.to_device(days), days[1:], weights=weights)
        assert (counts.dtype, counts.tolist()) == (weights.dtype, [weights.sum()])
        assert edges.tolist() == days[1:].tolist()
    series = pytest.importorskip("pandas").Series([1e17, 0, 1])
    assert np.histogram(cpu.to_device(days), 2, weights=series)[0].tolist() == [1e17, 1]
    assert np.histogram(cpu.to_device(days), 2, weights=series > 0)[0].tolist() == [1, 1]
