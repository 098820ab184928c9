"""What shares memory with an array, and what may be written, is as in NumPy."""

import copy
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuoffload


def test_a_full_index_gives_a_scalar_and_an_ellipsis_the_view(gpu):
    x = gpu.to_device([[1, 2], [3, 4]], "int16")
    scalars, view = [x[1, 0], x[1][0], x[1, 0, ...][()], next(iter(x[1]))], x[1, 0, ...]
    x.fill(9)
    assert [(type(scalar), scalar) for scalar in scalars] == [(np.int16, 3)] * 4
    assert (type(view), view.shape, view.item()) == (gpuoffload.Array, (), 9)


def test_swapping_and_shuffling_lose_no_element(cpu):
    expected = np.arange(20)
    x = cpu.to_device(expected)
    for array in (x, expected):
        array[0], array[1] = array[1], array[0]
        array[2] += 100
        random.Random(1).shuffle(array)
        array[:] = sorted(array)[::-1][5:] + list(reversed(array))[:5]
    assert_array_equal(x.to_numpy(), expected)


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize("shape", [(12,), (12, 2), (6, 2, 2)])
def test_numpy_s_shuffle_loses_no_row(cpu, generator, shape):
    values, host = np.arange(np.prod(shape)).reshape(shape), cpu.zeros(shape, "int64")
    expected, host[...] = values.copy(), values
    generator(1).shuffle(expected)
    for x in (cpu.to_device(values), cpu.to_device(values) + 0, cpu.asarray(host)):
        generator(1).shuffle(x)
        assert_array_equal(x.to_numpy(), expected)
    days = cpu.to_device(values.astype("M8[D]"))
    generator(1).shuffle(days)
    assert_array_equal(days.view("int64").to_numpy(), expected)


def test_a_row_stays_a_view_when_another_is_assigned_to_it(cpu):
    x = cpu.to_device([[1, 2], [3, 4]])
    first, second = x[0], x[1]
    x[1] = first
    assert second.tolist() == [1, 2]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: copy.deepcopy([x])[0]])
def test_the_copy_module_copies(cpu, duplicate):
    host = cpu.zeros(3)
    for x in (cpu.device_zeros(3), cpu.asarray(host), cpu.device_zeros(1).broadcast_to(3)):
        other = duplicate(x)
        other[0] = 100
        assert (x.sum(), other.sum()) == (0, 100)


def test_a_copy_is_in_c_order_so_a_write_through_reshape_reaches_it(cpu):
    x = cpu.device_zeros((2, 3)).T.copy()
    x.reshape(-1)[1] = 5
    assert x[0, 1] == 5


def test_what_numpy_makes_read_only_cannot_be_written(cpu):
    x, host = cpu.device_zeros((1, 3)), cpu.zeros((1, 3))
    host.flags.writeable = False
    for array in (x.broadcast_to((2, 3)), cpu.asarray(host), cpu.asarray(host, device=0).T.T):
        for write in (
            lambda row: row.__setitem__(0, 1),
            lambda row: row.fill(1),
            lambda row: cpu.stream().copy(row, 1),
            lambda row: cpu.to_device([[1.0, 2, 3]]).sum(axis=0, out=row),
        ):
            with pytest.raises(ValueError, match="read-only"):
                write(array[0])
    assert not x.any() and not host.any()
