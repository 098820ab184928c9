"""Operands that overlap their destination are read before it is written, as in NumPy."""

import numpy as np
import pytest
from numpy import s_
from numpy.testing import assert_array_equal


def pair(gpu, shape):
    expected = np.arange(np.prod(shape)).reshape(shape)
    return gpu.to_device(expected), expected


@pytest.mark.parametrize("rank", range(1, 7))
def test_assignment_at_every_rank(gpu, rank):
    rest = (s_[:2],) * (rank - 1)
    for to, origin in [(s_[1:], s_[:-1]), (s_[:-1], s_[1:]), (s_[:], s_[::-1]), (s_[:], s_[1:2])]:
        x, expected = pair(gpu, (3,) * rank)
        for array in (x, expected):
            array[(to, *rest)] = array[(origin, *rest)]
        assert_array_equal(x.to_numpy(), expected)
    for array in (x, expected):
        array[...] = array.T
    assert_array_equal(x.to_numpy(), expected)


def test_streams_and_plans(gpu):
    x, stream = gpu.to_device([1, 2, 3, 4]), gpu.stream()
    with gpu.plan() as plan:
        plan.stream().copy(x[1:], x[:-1])
    stream.copy(x, x[::-1])
    stream.run(plan)
    stream.run(plan).result()
    assert x.to_numpy().tolist() == [4, 4, 4, 3]


def test_views_that_only_interleave_are_not_copied_twice(cpu):
    x, expected = pair(cpu, (4, 5, 6))
    before = cpu.status()["operations"]["copy"]["done"]
    for array in (x, expected):
        array[:, :, 0] = array[:, :, -1]
        array[:, 1::2, ::-1] = array[:, :-1:2, ::-1]
    assert cpu.status()["operations"]["copy"]["done"] == before + 2
    assert_array_equal(x.to_numpy(), expected)


def test_a_conversion_within_pinned_memory(cpu):
    host = cpu.empty(2_000_000, "int64")
    values = np.arange(host.size)
    host[:] = values
    cpu.asarray(host.view("float64"))[::-1] = host
    assert_array_equal(host.view("float64"), values[::-1])
    cpu.asarray(host.view("float64")).to_numpy(out=host.view("float32")[::-2])
    assert_array_equal(host.view("float32")[::-2], values[::-1])


def test_a_destination_that_repeats_elements_is_refused_at_every_rank(cpu):
    host = cpu.zeros(4**6)
    repeated = np.lib.stride_tricks.as_strided(host, (2, 3, 3, 3, 3), (0, 8, 32, 128, 512))
    for value in (1, np.ones(repeated.shape), cpu.to_device(np.ones(repeated.shape))):
        with pytest.raises(ValueError, match="overlaps itself"):
            cpu.asarray(repeated)[...] = value
    assert not host.any()


def test_out_may_overlap_the_source(gpu):
    x, expected = pair(gpu, (3, 4))
    for array in (x, expected):
        array.sum(axis=0, out=array[1])
        array.max(axis=1, out=array[:, 0])
    assert_array_equal(x.to_numpy(), expected)
