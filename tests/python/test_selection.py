"""Indexing by an array, and NumPy's functions that select, give NumPy's answers on the device."""

import os
import threading

import numpy as np
import pytest
from package import gpuoffload

ROUNDS = int(os.environ.get("GPUOFFLOAD_TEST_SELECTIONS", 80))
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def assert_same(result, expected):
    if isinstance(expected, tuple):
        assert len(result) == len(expected)
        for pair in zip(result, expected):
            assert_same(*pair)
        return
    assert isinstance(result, gpuoffload.Array) == isinstance(expected, np.ndarray)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert np.asarray(result).tobytes() == expected.tobytes()


def draw_array(rng, gpu):
    """The same elements on the host and on the device, where they may be strided or computed."""
    shape = rng.choice([0, 1, 2, 3, 4], rng.integers(1, 7), p=[0.03, 0.17, 0.3, 0.3, 0.2])
    host = rng.integers(0, 4, shape).astype(rng.choice(["u1", "i2", "f4", "f8"]))
    pair = host, gpu.to_device(host)
    order = rng.permutation(host.ndim).tolist()
    for change in lambda x: x * 2, lambda x: x.transpose(order), lambda x: x[::-1]:
        pair = tuple(map(change, pair)) if rng.random() < 0.4 else pair
    return pair


def draw_key(rng, shape):
    """Gives the items before an array, that array, and those after it."""

    def plain(lengths):
        items = [rng.choice([slice(None), slice(1, None), *[-1] * bool(n)]) for n in lengths]
        if rng.random() < 0.3:
            items.insert(rng.integers(len(items) + 1), None)
        return items

    axis = rng.integers(len(shape))
    if rng.random() < 0.5 or not shape[axis]:
        end = rng.integers(axis, len(shape)) + 1
        selector = rng.random(shape[axis:end]) < 0.5
    else:
        end, dtype = axis + 1, np.dtype(rng.choice(INTEGERS))
        least = -shape[axis] if dtype.kind == "i" else 0
        selector = rng.integers(least, shape[axis], [3, 1, 2, 1, 2][: rng.integers(1, 6)], dtype)
    skipped = rng.integers(axis + 1)
    before = plain(shape[:axis]) if rng.random() < 0.7 else [*plain(shape[:skipped]), ...]
    after = plain(shape[end:] if ... in before else shape[end : rng.integers(end, len(shape) + 1)])
    return before, selector, after


def test_any_index_with_one_array_is_as_in_numpy(gpu):
    rng = np.random.default_rng(1)
    forms = [np.asarray, gpu.to_device, lambda s: gpu.to_device(s.T).T | s.dtype.type(0)]
    for _ in range(ROUNDS):
        host, x = draw_array(rng, gpu)
        before, selector, after = draw_key(rng, host.shape)
        key, ours = (*before, selector, *after), (*before, rng.choice(forms)(selector), *after)
        assert_same(x[ours], host[key])
        if selector.dtype == bool:
            host[key] = x[ours] = 9
            assert_same(x, host)


CALLS = [
    np.nonzero,
    np.flatnonzero,
    np.argwhere,
    np.where,
    lambda x: (x > 1).nonzero(),
    lambda x: x[x > 1],
    lambda x: (x + 1)[x > 1],
    lambda x: np.extract(x, x),
    lambda x: np.extract(x.ravel()[:3] > 0, x),
    lambda x: np.compress([True, False, True], x),
    lambda x: x.compress(np.arange(9) == 0, axis=-1),
    lambda x: np.compress([2.5], x, 0),
    lambda x: np.take(x, [[0, -1]], axis=-1),
    lambda x: x.take([True, False]),
    lambda x: x.take(-1),
    lambda x: x[[]],
    lambda x: x[[-1, 0]],
    lambda x: x[range(1)],
]


def test_numpys_functions_stay_on_the_device(gpu):
    rng = np.random.default_rng(2)
    for _ in range(ROUNDS // 10):
        host, x = draw_array(rng, gpu)
        for call in CALLS:
            try:
                expected = call(host)
            except IndexError:
                with pytest.raises(IndexError):
                    call(x)
            else:
                assert_same(call(x), expected)


def test_other_arguments_fall_back_to_numpy(cpu):
    x = cpu.to_device([5, 6, 7])
    assert np.take(x, [4], mode="wrap").tolist() == [6]
    assert np.take(np.arange(9), x).tolist() == [5, 6, 7]
    assert np.compress([0, 1], x, out=np.zeros(1, int)).tolist() == [6]


def test_nans_select_and_keep_their_bits(gpu):
    host = np.array([0, 0x8000_0000, 0xFFC0_0123, 1], "u4").view("f4")
    x = gpu.to_device(host)
    assert_same(np.nonzero(x), np.nonzero(host))
    assert_same(x[x != 0], host[host != 0])
    assert np.asarray((x + 1)[np.isnan(x)]).view("u4").tolist() == [0x7FC0_0000]


def test_expressions_too_large_together_are_still_selected(cpu):
    columns = [cpu.to_device(np.arange(9.0) + i) for i in range(20)]
    assert sum(columns[:10])[sum(columns[10:]) > 200].tolist() == [105, 115, 125]


@pytest.mark.parametrize(
    "bad", [np.int8(-6), np.int64(5), np.int64(-(2**63)), np.uint64(2**64 - 1)]
)
def test_a_bad_index_is_named_and_fails_only_its_operation(gpu, bad):
    x = gpu.to_device(np.arange(5))
    indices = np.zeros(5000, bad.dtype)
    indices[[3000, 4000]] = bad, 100
    with pytest.raises(IndexError, match=f"index {bad}, at position 3000 .* length 5"):
        x[indices]
    assert x[[4]].tolist() == [4]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (([0], [1]), "one array, not 2"),
        ([0.5], "not float64"),
        (["a"], "integers or bools"),
        ([2**70], "integers or bools"),
        ([True], r"shape \(1,\) does not match"),
        (np.ones((2, 3, 1), bool), "too many"),
        (np.ma.array([0, 1], mask=[0, 1]), "masked"),
        (([0], True), "not bool"),
    ],
)
def test_other_indices_are_refused(cpu, key, message):
    with pytest.raises(IndexError, match=message):
        cpu.to_device(np.ones((2, 3)))[key]


def test_other_assignments_are_refused(cpu):
    x = cpu.to_device([1, 2, 3])
    for key, value in ([0], 1), (x > 1, [4, 5]):
        with pytest.raises(IndexError, match=r"x\[mask\] = scalar"):
            x[key] = value
    with pytest.raises(ValueError, match="read-only"):
        x.broadcast_to(3)[x > 1] = 0
    assert x.tolist() == [1, 2, 3]


def test_a_stream_gives_the_count_or_names_it(gpu):
    x, stream = gpu.to_device(np.arange(12).reshape(6, 2)), gpu.stream()
    rows, where, count = gpu.empty((3, 2), int), gpu.empty(3, int), gpu.device_zeros((), int)
    rows[...] = -1
    assert stream.compress(rows, x * 2, x[:, 0] > 7, count=count).result() == 2
    assert (rows.tolist(), int(count)) == ([[16, 18], [20, 22], [-1, -1]], 2)
    with pytest.raises(ValueError, match="selects 5, but the destination has room for 3"):
        stream.compress(rows, x + 0, x[:, 0] > 0).result()
    stream.nonzero(where, x[:, 1] % 4 == 1)
    stream.take(rows, x, where).result()
    assert rows.tolist() == [[0, 1], [4, 5], [8, 9]]
    with pytest.raises(ValueError, match="contiguous"):
        stream.take(rows[::-1], x, where)
    with pytest.raises(ValueError, match="overlaps"):
        stream.take(x[:3], x, where).result()


def test_a_plan_selects_afresh(gpu):
    x, kept, count = gpu.empty(6, "f4"), gpu.empty(6, "f4"), gpu.empty((), int)
    last = gpu.empty(1, "f4")
    with gpu.plan() as plan:
        steps = plan.stream()
        steps.compress(kept, x, gpu.asarray(x) > 2, count=count)
        steps.take(last, kept, gpu.asarray(count)[None] - 1)
    for values in [1, 3, 2, 4, 0, 0], [9, 8, 7, 6, 5, 1]:
        x[...] = values
        gpu.stream().run(plan).result()
        assert kept[:count].tolist() == [value for value in values if value > 2]
        assert last[0] == kept[count - 1]


def test_a_mask_that_keeps_changing_harms_nothing(cpu):
    x, mask = cpu.to_device(np.arange(2**20)), cpu.empty(2**20, bool)
    memory, stream, is_over = cpu.empty(2**19 + 1, int), cpu.stream(), threading.Event()
    memory[-1] = -1

    def flicker():
        while not is_over.is_set():
            mask[::2], mask[1::2] = True, False
            mask[...] = False

    mask[...] = False
    thread = threading.Thread(target=flicker)
    thread.start()
    try:
        for _ in range(20):
            rows = memory[: stream.compress(memory[:-1], x, mask).result()]
            assert np.all(rows[1:] > rows[:-1]) and not np.any(rows & 1) and memory[-1] == -1
    finally:
        is_over.set()
        thread.join()
