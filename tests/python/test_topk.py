"""Top k against a stable argsort, on each back end and instruction set, in very small slices."""

import asyncio
import threading

import numpy as np
import pytest
from package import gpuoffload

TYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
TYPES += ["float16", gpuoffload.bfloat16, "float32", "float64"]


def is_float(dtype):
    return np.dtype(dtype).kind in "fV"


def sample(dtype, shape, seed=0):
    """Any bits at all, and among them many ties and the values at which an order can go wrong."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    array = random.integers(256, size=np.prod(shape) * dtype.itemsize, dtype="u1").view(dtype)
    if is_float(dtype):
        odd = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1], dtype)
    else:
        odd = np.array([0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    places = random.integers(array.size, size=min(array.size // 4, 40))
    array[places] = random.choice(odd, len(places))
    return array.reshape(shape)


def expected_row(row, k, largest=True, where=True, skip_nan=False):
    with np.errstate(invalid="ignore"):
        wide = row.astype("float64") if is_float(row.dtype) else row
    (places,) = np.nonzero(np.broadcast_to(where, row.shape) & ((wide == wide) | (not skip_nan)))
    ranks = np.unique(wide[places], return_inverse=True)[1]
    best = places[np.argsort(-ranks if largest else ranks, kind="stable")[:k]]
    if is_float(row.dtype):
        worst = -np.inf if largest else np.inf
    elif row.dtype == bool:
        worst = not largest
    else:
        worst = np.iinfo(row.dtype).min if largest else np.iinfo(row.dtype).max
    values, positions = np.full(k, worst, row.dtype), np.full(k, -1)
    values[: len(best)], positions[: len(best)] = row[best], best
    if is_float(row.dtype):
        values[np.flatnonzero(np.isnan(wide[best]))] = np.nan
    return values, positions


def assert_same(got, expected):
    for ours, theirs in zip(got[::-1], expected[::-1]):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        bits = f"u{ours.itemsize}"
        np.testing.assert_array_equal(ours.view(bits), theirs.view(bits))


def stacked(rows):
    return [np.stack(part) for part in zip(*rows)]


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(sliced, dtype):
    host, mask = sample(dtype, 2500), sample(bool, 2500, 1)
    x = sliced.to_device(host)
    for k, options in [
        (7, {}),
        (60, {"largest": False, "where": mask}),
        (30, {"skip_nan": True}),
    ]:
        assert_same(x.topk(k, **options), expected_row(host, k, **options))
    for largest in True, False:
        assert_same(x[:150].topk(160, largest=largest), expected_row(host[:150], 160, largest))


@pytest.mark.parametrize("k", [1, 25, 300, 1025])
def test_rows_of_several_slices_in_any_order(sliced, k):
    rising = np.arange(40_000 if k < 1000 else 20_000, dtype="float32")
    for host in sample("float32", len(rising)), rising, -rising, rising * 0, rising // 999 % 7:
        assert_same(sliced.to_device(host).topk(k), expected_row(host, k))


def test_the_greatest_k(gpu):
    host = sample("int16", 9000)
    assert_same(gpu.to_device(host).topk(65536), expected_row(host, 65536))


def test_the_greatest_k_of_a_long_row(cpu):
    host = sample("int32", 700_000)
    assert_same(cpu.to_device(host).topk(65536), expected_row(host, 65536))


@pytest.mark.parametrize("computed", [False, True])
def test_axes_and_layouts(sliced, computed):
    host = sample("int8", (3, 2300, 4)) // 16
    x = sliced.to_device(host)
    for select in (lambda a: a[:, :9], lambda a: a[:2, ::-1, 1:3], lambda a: a.transpose(2, 0, 1)):
        part, ours = select(host), select(x)
        part, ours = (part * 2, ours * 2) if computed else (part, ours)
        whole = expected_row(part.ravel(), 50, where=part.ravel() != 0)
        assert_same(ours.topk(50, None, where=ours != 0 if computed else part != 0), whole)
        for axis in (axis for axis in range(3) if part.size // part.shape[axis] < 100):
            lines = np.moveaxis(part, axis, -1)
            rows = stacked(expected_row(row, 5) for row in lines.reshape(-1, lines.shape[-1]))
            expected = [np.moveaxis(a.reshape(*lines.shape[:2], 5), -1, axis) for a in rows]
            assert_same(ours.topk(5, axis), expected)


def test_a_transposed_array_under_a_computed_mask(sliced):
    host = sample("int8", (700, 30)) // 64
    x = sliced.to_device(host).T
    flat = host.T.ravel()
    assert_same(x.topk(40, None, where=x < 1), expected_row(flat, 40, where=flat < 1))


@pytest.mark.parametrize("computed", [False, True])
def test_segments(sliced, computed):
    offsets = np.cumsum([3, 0, 1, 30, 1024, 1025, 1500, 7, 35_000, 0, 2, 9000])
    host = sample("int32", offsets[-1] + 5)
    x = sliced.to_device(host)
    host, x = (host >> 20, x >> 20) if computed else (host, x)
    rows = stacked(expected_row(host[a:b], 6) for a, b in zip(offsets, offsets[1:]))
    assert_same(x.topk(6, segments=offsets), rows)
    with pytest.raises(gpuoffload.ArgumentError, match="segment 1"):
        x.topk(6, segments=[0, 9, 4])


def test_nothing_to_find(gpu):
    x = gpu.device_zeros((2, 0), "float32")
    assert x.topk(2).indices.tolist() == [[-1, -1]] * 2
    assert x.topk(2, None).values.tolist() == [-np.inf] * 2
    assert x.topk(2, 0).indices.shape == (2, 0)
    assert gpu.device_zeros(5, "int8").topk(0).values.shape == (0,)


def test_streams_and_plans(gpu):
    x = gpu.to_device([[4, 1], [9, 1], [5, 3]])

    async def ask():
        return await gpu.stream().topk(x, 2, 0, first_position=10)

    assert asyncio.run(ask()).indices.tolist() == [[11, 12], [12, 10]]
    out = gpu.device_zeros((1, 2), "int64"), gpu.device_zeros((1, 2), "int64")
    with gpu.plan() as plan:
        plan.stream().topk(-x, 1, 0, out=out)
    for least in 2, -7:
        x[1, 0] = least
        gpu.stream().run(plan).result()
        assert [a.to_numpy().tolist() for a in out] == [[[-least, -1]], [[1, 0]]]


@pytest.mark.parametrize("largest", [True, False])
def test_pieces_merge_to_the_whole(cpu, largest):
    host = sample("float16", 100)
    x = cpu.to_device(host)
    pieces = [x[at : at + 40].topk(70, largest=largest, first_position=at) for at in (80, 0, 40)]
    assert_same(gpuoffload.merge_best(*pieces, largest=largest), expected_row(host, 70, largest))


@pytest.mark.parametrize("shape", [(9, 1), (9, 3, 2)])
def test_pieces_merge_along_any_axis(cpu, shape):
    x = cpu.to_device(sample("int16", shape))
    pieces = [x[at : at + 5].topk(4, 0, first_position=at) for at in (5, 0)]
    assert_same(gpuoffload.merge_best(*pieces, axis=0), x.topk(4, 0))
    with pytest.raises(gpuoffload.ArgumentError, match="axis 3"):
        gpuoffload.merge_best(*pieces, axis=3)


def test_refusals(cpu):
    x, indices = cpu.to_device([1, 2, 3]), cpu.device_zeros(2, "int64")
    narrow = cpu.device_zeros(2, "int8")
    for call, saying in [
        (lambda: x.topk(65537), "65537"),
        (lambda: x.topk(-1), "-1"),
        (lambda: x.topk(2, first_position=2**63 - 2), "do not fit int64"),
        (lambda: x.topk(2, out=(indices, indices)), "overlap"),
        (lambda: x.topk(1, out=(indices, indices)), r"shape \(1,\)"),
        (lambda: cpu.stream().topk(x, 2, out=(narrow, indices)).result(), "int64, not int8"),
    ]:
        with pytest.raises(gpuoffload.ArgumentError, match=saying):
            call()


def test_data_that_changes_meanwhile(sliced):
    host = sliced.zeros(20_000, "float32")
    is_over = threading.Event()

    def scribble():
        while not is_over.wait(0.0001):
            host[:] = sample("float32", len(host), np.random.randint(99))

    thread = threading.Thread(target=scribble)
    thread.start()
    try:
        for k in 3, 100, 3, 100:
            values, indices = sliced.stream().topk(host, k, skip_nan=True).result()
            assert len(set(indices)) == k and 0 <= indices.min() <= indices.max() < len(host)
            assert (values[:-1] >= values[1:]).all()
    finally:
        is_over.set()
        thread.join()


def test_merge_best_takes_what_topk_gives_but_no_list_of_it(cpu):
    days = np.array([[9, 3], [8, 4]], "M8[D]")
    pieces = [cpu.to_device(row).topk(3, axis=None, where=[True, True]) for row in days]
    pieces[1].indices[:2] += 2
    values, positions = gpuoffload.merge_best(*pieces, axis=None)
    assert (values.dtype, values.view(int).tolist()) == (days.dtype, [9, 8, 4])
    assert positions.tolist() == [0, 2, 3]
    with pytest.raises(TypeError, match=r"\*pieces"):
        gpuoffload.merge_best([cpu.to_device(row).topk(2) for row in days.view(int)])
