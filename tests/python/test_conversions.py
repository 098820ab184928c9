"""Values change type as they would in NumPy, or are refused."""

import collections

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuoffload

MASKED = np.ma.array([1.0, 100.0, 3.0], mask=[0, 1, 0])


class Wrapper:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def test_bfloat16_holds_numbers(gpu):
    assert gpuoffload.bfloat16 == ml_dtypes.bfloat16
    x = gpu.to_device([1.5, 2, -0.0], "bfloat16")
    assert np.asarray(x, "f4").tolist() == [1.5, 2, 0]
    assert (x[:1].item(), float(x[1, ...]), int(x[1, ...]), bool(x[2:])) == (1.5, 2, 2, False)
    assert gpu.to_device(x, "int8").to_numpy().tolist() == [1, 2, 0]
    assert gpu.to_device([1.75, 3]).histogram(x.to_numpy()[:2]).counts.tolist() == [1]
    assert x.dot(x.to_numpy()) == 6.25
    host = gpu.zeros(2, "bfloat16")
    host[:] = 1.5
    assert gpu.asarray(host).sum() == 3
    x.fill(0.25)
    assert x.sum(out=np.zeros((), x.dtype)) == 0.75
    swapped = host.byteswap().view(host.dtype.newbyteorder())
    assert gpu.to_device(swapped).sum() == 3


@pytest.mark.parametrize(
    "value",
    [
        MASKED,
        [MASKED, MASKED],
        ([MASKED.data, [1, 2, 3]], (MASKED.data, MASKED)),
        collections.deque([MASKED]),
        [collections.UserList([MASKED])],
        Wrapper(MASKED),
        [[Wrapper(MASKED)]],
        [1.0, np.ma.array(100.0, mask=True), 3.0],
    ],
)
@pytest.mark.filterwarnings("ignore:.*converting a masked element")
def test_a_mask_is_never_dropped(cpu, value):
    x = cpu.device_zeros(np.shape(value))
    for use in (
        lambda: cpu.to_device(value),
        lambda: cpu.to_device(value, "float32"),
        lambda: cpu.asarray(value),
        lambda: x.__setitem__(..., value),
        lambda: x.dot(value, axis=None),
        lambda: x.sum(where=value),
        lambda: x.histogram(2, (0, 1), weights=value),
        lambda: cpu.stream().copy(x, value),
        lambda: cpu.stream().reduce(value, "mean"),
        lambda: x.fill(np.ma.masked),
    ):
        with pytest.raises(TypeError, match="lose its mask"):
            use()


def test_nested_arrays_without_masks_are_taken(cpu):
    rows = [Wrapper(MASKED.data), cpu.to_device([1, 2, 3]), range(3), memoryview(b"abc")]
    assert_array_equal(cpu.to_device(rows).to_numpy(), np.array(rows), strict=True)


@pytest.mark.parametrize(
    ("dtype", "value", "kind"),
    [
        ("int32", np.int64(2**40), OverflowError),
        ("int8", np.int64(300), OverflowError),
        ("int64", np.uint64(2**63), OverflowError),
        ("uint8", -1, OverflowError),
        ("int32", np.float64("nan"), ValueError),
        ("int16", np.float32("inf"), OverflowError),
    ],
)
def test_a_scalar_that_does_not_fit_is_refused(cpu, dtype, value, kind):
    x = cpu.device_zeros(2, dtype)
    for array in (np.zeros(2, dtype), x):
        for key, source in [(0, value), (slice(None), value), (..., [0, value])]:
            with pytest.raises(kind):
                array[key] = source
        with pytest.raises(kind):
            array.fill(value)
    with pytest.raises(kind):
        cpu.stream().fill(x, value)
    assert not x.any()


@pytest.mark.parametrize(
    ("dtype", "source"),
    [("int32", [1.9, 2.9]), ("int32", 1.9), ("int32", np.ones(2)), ("uint8", [-1, 1]), ("?", 2)],
)
def test_a_copy_on_a_stream_keeps_the_kind_as_copyto_does(cpu, dtype, source):
    for copy in (np.copyto, cpu.stream().copy):
        with pytest.raises(TypeError, match="same_kind"):
            copy(cpu.zeros(2, dtype), source)


def test_an_assignment_converts_a_device_array(gpu):
    x = gpu.device_zeros(2, "int32")
    x[:] = gpu.to_device([1.9, -2.9])
    assert x.to_numpy().tolist() == [1, -2]


@pytest.mark.parametrize("make", ["device_zeros", "zeros"])
def test_a_fill_reads_a_device_or_pinned_array_when_it_runs(cpu, make):
    value, x = getattr(cpu, make)(()), cpu.zeros(2)
    with cpu.plan() as plan:
        plan.stream().fill(x, value)
    value.fill(7)
    cpu.stream().run(plan).result()
    assert x.tolist() == [7, 7]


@pytest.mark.parametrize(
    ("values", "name", "dtype"),
    [
        (np.array([2**63, 1], "u8"), "sum", "int64"),
        ([100, 100], "sum", "int8"),
        ([-1, 0], "min", "uint64"),
        ([1, 1], "sum", "bool"),
        (range(300), "argmax", "uint8"),
    ],
)
def test_a_result_that_does_not_fit_out_is_an_error(cpu, values, name, dtype):
    x = cpu.to_device([values])
    for out in (np.zeros(1, dtype), cpu.zeros(1, dtype), cpu.device_zeros(1, dtype)):
        for axis in (None, 1):
            with pytest.raises(gpuoffload.SumOverflowError, match=dtype):
                x.reduce(name, axis=axis, out=out)
        assert not out.any()
        assert np.asarray(x[:, :0].sum(axis=1, out=out)).tolist() == [0]


def test_counts_that_do_not_fit_out_are_an_error(cpu):
    with pytest.raises(OverflowError, match="300"):
        cpu.device_zeros(300).histogram(1, (0, 1), out=np.zeros(4, "uint8"))


@pytest.mark.parametrize("where", [[1, 0, 1], (2.5, 0, -1), [256, 0, 1], 0, 1, np.int64(2)])
def test_where_takes_numbers_by_their_truth(cpu, where):
    assert cpu.to_device([1, 2, 4]).sum(where=where) == np.sum([1, 2, 4], where=where)


def test_keepdims_is_not_ignored_with_segments(cpu):
    with pytest.raises(gpuoffload.ArgumentError, match="keepdims"):
        cpu.to_device([1, 2]).sum(segments=[0, 2], keepdims=True)


@pytest.mark.parametrize("ddof", [1.0, 1.5, -1, np.float32(0.5), np.uint8(2)])
def test_ddof_is_any_number_and_may_be_called_correction(gpu, ddof):
    data = np.array([[1.0, 2, 4], [0, 5, 5]])
    x = gpu.to_device(data)
    for options in ({"ddof": ddof}, {"correction": ddof}):
        assert x.var(**options) == pytest.approx(data.var(ddof=float(ddof)), 1e-14)
        assert x.std(1, **options) == pytest.approx(data.std(1, ddof=float(ddof)), 1e-14)
        assert x.partial("var", **options).finish().var == x.var(**options)
    with pytest.raises(ValueError, match="either ddof or correction"):
        x.var(ddof=1, correction=ddof)
