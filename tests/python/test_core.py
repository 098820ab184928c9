"""The extension itself: its stub, its shortcut, and the readers that a write evaluates first."""

import ast
import copy
import itertools
import os
import random
import sys
import weakref

import numpy as np
import pytest
from harness import ROOT
from package import DTYPES, OPS

from gpuoffload import _c


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(body):
    named = (getattr(node, "name", None) or getattr(node, "target", None) for node in body)
    return public(getattr(name, "id", name) for name in named if name)


def test_the_stub_declares_what_the_extension_has():
    stub = ast.parse((ROOT / "client/python/gpuoffload/_c.pyi").read_text())
    assert declared(stub.body) == public(vars(_c))
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            assert declared(node.body) == public(vars(getattr(_c, node.name))), node.name


def outcome(call, *arguments, **options):
    try:
        value = call(*arguments, **options)
    except (ValueError, OverflowError) as error:
        return type(error)
    return type(value), value.dtype, value.shape, value.tobytes()


def test_the_shortcut_gives_the_bits_of_the_general_way(cpu):
    chance, numbers = random.Random(1), np.random.default_rng(1)
    for dtype, rank in itertools.product(DTYPES, range(6)):
        shape = chance.choices([0, 1, 2, 3, 3, 5, 5], k=rank)
        x = cpu.to_device(numbers.uniform(0, 100, shape).astype(dtype))
        x = x.transpose(chance.sample(range(rank), rank))[(slice(None, None, -1),) * rank or ...]
        for name in chance.sample([name for name in OPS if name != "dot"], 3):
            axis, method = chance.choice([None, *range(-rank - 1, rank + 1)]), getattr(x, name)
            assert outcome(method, axis) == outcome(method, axis, skip_nan=False), (name, x, axis)
        length = x.shape[-1] if rank else 1
        long = numbers.uniform(0, 100, 2 * length).astype(chance.choice([*DTYPES, ">f4"]))
        for b in (long[:length], long[::-2], cpu.to_device(long)[::2], long[1:], long[None]):
            assert outcome(x.dot, b) == outcome(x.dot, b, skip_nan=False), (x, b)


def test_each_back_end_reads_a_small_vector_from_pinned_memory(gpu):
    matrix, vector = np.arange(35.0).reshape(5, 7), np.arange(7, dtype=np.int8)
    assert gpu.to_device(matrix).dot(vector).tolist() == (matrix @ vector).tolist()


@pytest.mark.parametrize("shape", [(5,), (3, 5), (2, 1, 2, 1, 3, 5), (0, 5)])
def test_the_operator_s_short_way_gives_what_matmul_does(cpu, shape):
    values = np.random.default_rng(0).normal(size=shape)
    for first, second in ("ff", "fd", "df", "dd", "ef"):
        x, vector = cpu.to_device(values.astype(first)), np.linspace(0, 1, 5, dtype=second)
        got, expected = x @ vector, np.matmul(x, vector)
        assert (type(got), got.dtype) == (type(expected), expected.dtype)
        assert np.array_equal(got, expected)


def test_a_pinned_vector_is_read_in_its_turn(cpu):
    matrix, vector = cpu.to_device(np.ones((2, 3))), cpu.zeros(3)
    with cpu.batch():
        cpu.default_stream().reduce(matrix[0, :1].broadcast_to(2**22), "sum")
        cpu.default_stream().fill(vector, 2)
        assert matrix.dot(vector).tolist() == [6, 6]


def test_views_refuse_shapes_that_no_array_can_have(cpu):
    x = cpu.to_device([1])
    for action, words in [
        (lambda: x[(None,) * 64], "at most 64 axes"),
        (lambda: x.broadcast_to((2**32, 2**31)), "too many elements"),
        (lambda: cpu.device_zeros((1,) * 65), "at most 64 axes"),
        (lambda: x[::0], "zero"),
    ]:
        with pytest.raises(ValueError, match=words):
            action()
    with pytest.raises(MemoryError):
        cpu.device_zeros((2**31, 2**31))
    with pytest.raises(IndexError, match=str(10**30)):
        x[10**30]
    assert x[-(10**30) : 10**30 : 10**30].shape == (1,)
    assert cpu.device_zeros((2**62, 0, 2**62))[::3, :, 5].shape == (2**62 // 3 + 1, 0)
    for handle in (cpu.stream(), cpu.event(), cpu.plan()):
        with pytest.raises(TypeError):
            copy.deepcopy(handle)


def test_calls_start_no_thread_and_keep_no_reference(cpu):
    x, vector = cpu.to_device(np.ones((2, 3))), np.ones(3)
    watched = [x._view, x._view.buffer, cpu._link, cpu.default_stream()._queue, vector]

    def counts():
        return [*map(sys.getrefcount, watched), set(os.listdir("/proc/self/task"))]

    before = counts()
    for _ in range(3):
        x.sum(), x.dot(vector), x.T[1:].reshape(-1).copy(), x.histogram(2), cpu.zeros(3)
        cpu.stream().record(cpu.event()), x.partial("max").finish()
        assert counts()[-1] == before[-1]
    assert counts() == before


class Reader:
    """Stands for a lazy value."""

    def __init__(self, array):
        self.array, self.values = array, []
        _c.add_reader((array + 0)._view, self)

    def before_write(self, writer):
        self.values.append(self.array.to_numpy().tolist())
        return 0


def replay(gpu, x):
    with gpu.plan() as plan:
        plan.stream().fill(x, 1)
    return lambda: gpu.stream().run(plan).result()


WRITES = {
    "assignment": lambda gpu, x: lambda: x.__setitem__(slice(2), [1, 1]),
    "fill": lambda gpu, x: lambda: gpu.stream().fill(x[1:], 1).result(),
    "copy": lambda gpu, x: lambda: gpu.stream().copy(x, gpu.to_device([1] * 4)).result(),
    "reduction": lambda gpu, x: lambda: gpu.to_device([[1] * 4]).sum(axis=0, out=x),
    "histogram": lambda gpu, x: lambda: gpu.to_device([1]).histogram(1, out=x),
    "plan": replay,
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_first_evaluates_each_live_reader_once(cpu, name):
    x = cpu.device_zeros(4, "int64")
    reader, dropped = Reader(x), weakref.ref(Reader(x))
    write = WRITES[name](cpu, x)
    assert x.sum() == 0 and x.copy().max() == 0
    assert dropped() is None and reader.values == []
    write()
    write()
    assert x.any() and reader.values == [[0] * 4]


def test_a_write_fails_with_its_reader_which_stays_due(cpu):
    x = cpu.device_zeros(1)
    reader = Reader(x)
    for _ in range(100):
        Reader(x)
    reader.array = None
    with pytest.raises(AttributeError):
        x.fill(1)
    reader.array = x
    x.fill(2)
    assert reader.values == [[0]]
