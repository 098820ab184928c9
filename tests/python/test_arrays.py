"""Making, viewing, writing and reading arrays, each against NumPy."""

import errno
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuoffload

BASE = np.arange(720, dtype=np.int32)
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SOURCES = {
    **{name: (BASE % 7).astype(name) for name in TYPES},
    "strided": BASE.reshape(24, 30)[::-2, 3::4],
    "fortran": np.asfortranarray(BASE.reshape(24, 30)),
    "big-endian": BASE.astype(">f8"),
    "unaligned": np.frombuffer(b"x" + BASE.tobytes(), np.int32, offset=1),
    "broadcast": np.broadcast_to(BASE[:5], (3, 5)),
    "rank 6": BASE.reshape(2, 3, 4, 5, 3, 2),
    "rank 6 transposed": BASE.reshape(2, 3, 4, 5, 3, 2).T,
    "empty": np.zeros((3, 0, 2)),
    "rank 0": np.array(2.5),
    "scalar": np.float32(3),
    "number": 7,
    "lists": [[1, 2], [3, 4]],
}


@pytest.mark.parametrize("name", SOURCES)
def test_to_device_takes_any_array(gpu, name):
    expected = np.asarray(SOURCES[name])
    x = gpu.to_device(SOURCES[name])
    assert (x.shape, x.dtype) == (expected.shape, expected.dtype.newbyteorder("="))
    assert_array_equal(x.to_numpy(), expected)
    assert x.sum() == expected.astype(float).sum()


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ([1j], "complex128 is not supported"),
        (["a"], "U1 is not supported"),
        ([None], "object is not supported"),
        (np.zeros(1, "datetime64"), "datetime64"),
        (np.ma.array([1, 2], mask=[0, 1]), "lose its mask"),
    ],
)
def test_other_types_are_refused(cpu, value, words):
    with pytest.raises(TypeError, match=words):
        cpu.to_device(value)


@pytest.mark.parametrize("quota", ["unlimited", "300K"])
def test_large_arrays_go_in_pieces(start_daemon, quota):
    daemon = start_daemon(config=f"[quota]\npinned_bytes = {quota}\n")
    data = np.arange(3 * 5 * 300_001, dtype=">i4").reshape(3, 5, -1)[:, ::-1]
    with gpuoffload.connect(daemon.socket) as gpu:
        for source in (data, data.reshape(-1), data.T):
            assert np.array_equal(gpu.to_device(source).to_numpy(), source)


def random_view(chance, x, expected):
    """One random step, applied to both."""
    step = chance.choice(["index", "index", "transpose", "reshape", "broadcast"])
    if step == "transpose":
        axes = chance.sample(range(-x.ndim, 0), x.ndim)
        return x.transpose(axes), expected.transpose(axes)
    if step == "broadcast":
        return x.broadcast_to((2, *x.shape)), np.broadcast_to(expected, (2, *x.shape))
    if step == "reshape" and x.size:
        shape = (chance.choice([n for n in (1, 2, 3, 4, 5, 6) if x.size % n == 0]), -1)
        return x.reshape(shape), expected.reshape(shape)
    ends = [None, None, None, None, 1, -1, 99]
    key = [
        chance.randrange(-length, length)
        if length and chance.random() < 0.15
        else slice(chance.choice(ends), chance.choice(ends), chance.choice([1, 1, -1, 2, -3]))
        for length in x.shape[: chance.randint(0, x.ndim)]
    ]
    key.insert(chance.randint(0, len(key)), None)
    return x[(*key, ...)], expected[(*key, ...)]


def test_views_match_numpy(cpu):
    chance, base = random.Random(1), BASE.reshape(2, 3, 4, 5, 6)
    whole = cpu.to_device(base)
    for _ in range(100):
        x, expected = whole, base
        for _ in range(3):
            x, expected = random_view(chance, x, expected)
        assert_array_equal(x.to_numpy(), expected, strict=True)
        if expected.size:
            assert (x._view.buffer is whole._view.buffer) == np.may_share_memory(expected, base)


def test_writes_go_through_views(gpu):
    expected = np.zeros((4, 6), np.int16)
    x, row = gpu.device_zeros((4, 6), "int16"), gpu.empty(6, "int16")
    row[:] = range(6)
    for array in (x, expected):
        array[0] = row
        array[1:3, ::2] = [7, 8, 9]
        array.T[1, 1:] = -2
        array.reshape(2, 12)[1, 6:] = array[0, ::-1]
        array[2, 3:].fill(5)
    assert_array_equal(np.asarray(x), expected)
    copy = x.copy()
    x.fill(0)
    assert_array_equal(copy.to_numpy(out=gpu.empty_like(copy)), expected)
    assert (int(copy[1, 0]), float(copy[0, 5]), bool(copy[0, 0]), len(copy)) == (7, 5.0, False, 4)


@pytest.mark.parametrize("shape", [(1, 4), (1, 1, 1, 1, 4), (1, 1)])
def test_assigning_drops_leading_axes_of_length_one(cpu, shape):
    value = np.arange(1.0, 1 + shape[-1]).reshape(shape)
    x, expected = cpu.device_zeros((3, 4)), np.zeros((3, 4))
    expected[:] = value.reshape(-1)
    x[0], x[1] = value, cpu.to_device(value)
    cpu.stream().copy(x[2], value).result()
    assert_array_equal(x.to_numpy(), expected)
    with pytest.raises(ValueError, match=r"\(1, 2, 4\)"):
        x[0] = np.ones((1, 2, 4))


def test_elements_compare_by_value(cpu):
    x = cpu.to_device([[0, 1], [2, 0]])
    assert (x[0, 0] == 0, x[0, 1] == 0, x[0, 0] != 0, x[0, 1] != 0) == (True, False, False, True)
    assert x[0, 0] == x[1, 1] and 2 in x[1] and 2 not in x[0]
    assert (x[0, 0, ...] == x).tolist() == [[True, False], [False, True]]
    with pytest.raises(ValueError, match="not one number"):
        bool(x == 0)


@pytest.mark.parametrize(
    ("action", "kind", "words"),
    [
        (lambda x: x[2], IndexError, "index 2 .* length 2"),
        (lambda x: x[0, 0, 0], IndexError, "too many"),
        (lambda x: x[1.0], IndexError, "not float"),
        (lambda x: x[True], IndexError, "not bool"),
        (lambda x: x.reshape(4, -1), ValueError, r"\(2, 3\) to \(4, -1\)"),
        (lambda x: x.transpose(0, 0), ValueError, "twice"),
        (lambda x: x.broadcast_to((3, 3)), ValueError, r"broadcast to \(3, 3\)"),
        (lambda x: x.__setitem__(..., [1, 2]), ValueError, r"shape \(2,\)"),
        (lambda x: x.item(), ValueError, "not one number"),
    ],
)
def test_bad_views_are_refused(cpu, action, kind, words):
    with pytest.raises(kind, match=words):
        action(cpu.device_zeros((2, 3)))


def test_pinned_arrays_are_reduced_in_place(gpu):
    host = gpu.zeros((20, 30), "float32")
    assert type(host) is np.ndarray and host.flags.writeable and not host.any()
    window = np.lib.stride_tricks.sliding_window_view(host[3], 4)
    views = [host, host[::-2, 5:], host.T, host.view(np.int32)[4], window]
    arrays = [gpu.asarray(view) for view in views]
    host[:] = BASE[:600].reshape(20, 30)  # a copy would have missed this
    for array, view in zip(arrays, views):
        assert_array_equal(array.sum(axis=-1), view.astype(float).sum(axis=-1))


def test_pinned_memory_that_the_daemon_cannot_read_is_uploaded(cpu, cpu_daemon):
    host = cpu.zeros(17, "uint8")
    host[:] = range(17)
    with gpuoffload.connect(cpu_daemon.socket) as other:
        assert other.asarray(host).sum() == host.sum()
        assert other.asarray(cpu.to_device(host)).sum() == host.sum()
    for view in (host[1:].view(np.int32), host[:16].view(">i4")):
        assert cpu.asarray(view).sum() == view.sum()


def test_zeros_are_zero_in_reused_memory_and_keep_the_order(cpu):
    cpu.empty(1000)[:] = 1
    like = cpu.zeros_like(np.ones((40, 25), ">f8", order="F"))
    assert (like.dtype, like.shape, np.isfortran(like), like.any()) == (
        float,
        (40, 25),
        True,
        False,
    )
    assert cpu.zeros((0, 3)).shape == (0, 3)
    assert cpu.zeros(()).shape == ()


def test_limits_raise_memory_errors(start_daemon):
    with gpuoffload.connect(start_daemon(config="[quota]\ndevice_bytes = 1M\n").socket) as gpu:
        with pytest.raises(gpuoffload.QuotaError, match="device_bytes"):
            gpu.device_zeros(1 << 20)
        with pytest.raises(MemoryError):
            gpu.zeros((1 << 40, 1 << 40))
        with pytest.raises(ValueError, match="negative"):
            gpu.zeros(-1)
        with pytest.raises(gpuoffload.DeviceError, match="no device 4294967296"):
            gpu.device_zeros(1, device=1 << 32)


def test_operands_go_to_the_other_operands_device(start_daemon):
    daemon = start_daemon("cuda", env={"GPUOFFLOAD_SIM_DEVICES": "2"})
    with gpuoffload.connect(daemon.socket) as gpu:
        assert [device.backend for device in gpu.devices] == ["cuda", "cuda", "cpu"]
        x, host = gpu.to_device([1, 2, 3], device=1), gpu.zeros(3)
        host[:] = 2
        assert x.dot([1, 0, 1], where=np.array([True, True, False])) == 1
        assert gpu.asarray(host).dot(x) == x.dot(host) == 12
        moved = gpu.asarray(x, device=0)
        assert (gpu.default_device, x.device, moved.device, moved.sum()) == (0, 1, 0, 6)
        with pytest.raises(ValueError, match="device"):
            x.dot(moved)


def test_a_broadcast_whose_size_would_wrap_around_is_refused(cpu):
    with pytest.raises(gpuoffload.ArgumentError, match="4294967296"):
        cpu.to_device(1.0).broadcast_to((2, 2**32, 2**32)).sum(axis=(1, 2))


def test_one_element_is_not_an_empty_sequence(cpu):
    x = cpu.to_device([1, 2])
    assert [int(element) for element in x] == [1, 2]
    with pytest.raises(TypeError, match="rank 0"):
        sum(x[1, ...])


def test_errors_found_without_the_daemon_have_their_own_codes(cpu):
    for call, code in (
        (lambda: cpu.empty(2**62), errno.ENOMEM),
        (lambda: cpu.stream(99), errno.ENODEV),
    ):
        with pytest.raises(gpuoffload.Error) as caught:
            call()
        assert caught.value.code == code


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("width", [2, 3, 7, 17, 70, 300, 512])
def test_copies_of_cropped_and_transposed_lines_stay_inside_their_destination(cpu, dtype, width):
    host = np.random.default_rng(0).integers(1, 100, (2, 210, width)).astype(dtype)
    x = cpu.to_device(host)
    for layout in (
        lambda a: a[..., 1:],
        lambda a: a[..., ::-1],
        lambda a: a.transpose(0, 2, 1),
        lambda a: a.reshape(2, width, -1).transpose(0, 2, 1),
    ):
        expected = layout(host)
        room = cpu.device_zeros(expected.size + 64, dtype)
        cpu.stream().copy(room[:-64].reshape(expected.shape), layout(x)).result()
        assert np.array_equal(room, [*expected.flat, *[0] * 64])
