"""An operator's result takes no memory, yet behaves as if it had been computed at once."""

import collections
import functools
import gc
import operator
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import PATIENCE_SECONDS
from package import gpuoffload

from gpuoffload._expressions.pending import _PendingRead

LENGTH = 1 << 18


def device_bytes(gpu):
    gc.collect()
    return sum(client["device_bytes"] for client in gpu.status()["clients"])


def test_twelve_arrays_and_64_operations_take_no_memory(cpu):
    hosts = np.random.default_rng(1).integers(0, 100, (12, LENGTH), "int32")
    arrays = [cpu.to_device(host) for host in hosts]
    before = device_bytes(cpu)

    def compute(columns):
        value = columns[0]
        for i in range(1, 33):
            value = (value ^ columns[i % 12]) + i
        return value

    value = compute(arrays)
    assert value.sum() == compute(hosts).sum()
    assert value[5::3].max() == compute(hosts)[5::3].max()
    assert device_bytes(cpu) == before


def test_a_result_keeps_its_values_through_every_kind_of_write(gpu):
    x, stream = gpu.device_zeros(3), gpu.stream()
    source = gpu.to_device(np.full((2, 3), 5.0))
    with gpu.plan() as plan:
        plan.stream().fill(x, 9)
    writes = [
        lambda: x.__setitem__(0, 7),
        lambda: x.fill(7),
        lambda: operator.iadd(x[1:], 1),
        lambda: np.copyto(x, 7),
        lambda: np.put(x, 0, 7),
        lambda: source.sum(axis=0, out=x),
        lambda: stream.copy(x, source[0]).result(),
        lambda: stream.reduce(source, "max", axis=0, out=x).result(),
        lambda: stream.run(plan).result(),
    ]
    for write in writes:
        x[:] = [1, 2, 3]
        doubled = x * 2
        part, further = doubled[1:], doubled + 1
        write()
        assert x.tolist() != [1, 2, 3]
        assert [doubled.tolist(), part.tolist(), further.tolist()] == [[2, 4, 6], [4, 6], [3, 5, 7]]


def test_numpy_operands_are_read_at_once(cpu):
    pinned, ordinary = cpu.zeros(2), np.zeros(2)
    results = cpu.asarray(pinned) + 1, cpu.to_device([1, 1]) + pinned, cpu.to_device([1]) + ordinary
    pinned[:] = ordinary[:] = 5
    assert [result.tolist() for result in results] == [[1, 1]] * 3


def test_a_result_and_its_views_share_their_elements(cpu):
    x, row = cpu.to_device(np.zeros((2, 3))), cpu.to_device([1.0, 2, 3])
    y = x + row
    flat, column, before = y.reshape(-1), y.T[1], y + 0
    column[:] = 8
    flat[0] = 9
    assert y.tolist() == [[9, 8, 3], [1, 8, 3]] and before.tolist() == [[1, 2, 3]] * 2
    assert x.sum() == 0
    assert (x + row).publish("computed").sum() == cpu.open("computed").sum() == 12


def test_the_bits_do_not_depend_on_evaluating(cpu):
    host = np.random.default_rng(2).normal(size=(300, 70)) * 1e3
    for x in cpu.to_device(host), cpu.to_device(host).T:
        lazy, stored, mask = x * 1.1, (x * 1.1).copy(), x > 0
        assert lazy.T.sum() == stored.T.sum() and lazy.sum() == stored.sum()
        assert x.sum(where=mask) == x.sum(where=mask.copy())


def test_evaluating_lets_go_of_the_operands(cpu):
    before = device_bytes(cpu)
    x = cpu.device_zeros(LENGTH)
    y = x + 1
    part = y[:2]
    del x
    y[0] = 3
    assert device_bytes(cpu) - before == y.nbytes and part.tolist() == [3, 1]


def test_one_that_is_too_large_is_split(gpu):
    hosts = np.arange(60 * 5).reshape(60, 5)
    arrays = [gpu.to_device(host) for host in hosts]
    assert sum(arrays).tolist() == hosts.sum(axis=0).tolist()
    source, mask = sum(arrays[:14]), sum(arrays[20:34]) % 4 == 1
    assert source.sum(where=mask) == hosts[:14].sum(0).sum(where=hosts[20:34].sum(0) % 4 == 1) > 0
    assert source.histogram(1, (0, 1e9), weights=sum(arrays[40:55])).counts == hosts[40:55].sum()
    long = functools.reduce(lambda value, i: value * 3 + i, range(700), arrays[0])
    assert long.tolist() == functools.reduce(lambda v, i: v * 3 + i, range(700), hosts[0]).tolist()


def test_a_write_waits_for_another_stream_that_reads_the_operand(cpu):
    x, slow = cpu.to_device([1.0, 2.0]), cpu.to_device([1.0]).broadcast_to(2**28)
    stream = cpu.stream()
    stream.reduce(slow, "sum")
    pending = stream.reduce(x * 2, "sum")
    x.fill(0)
    assert pending.result().sum == 6


def test_a_plan_reads_its_expressions_afresh(gpu):
    x, pinned, total = gpu.to_device([1.0, 2.0]), gpu.zeros(2), gpu.zeros(1)
    many = [gpu.to_device([1.0, 1.0]) for _ in range(20)]
    early = x * 10
    with gpu.plan() as plan:
        steps = plan.stream()
        steps.reduce(early + gpu.asarray(pinned) * 100 + sum(many), "sum", out=total)
        steps.copy(x, x[::-1] + 1)
    for value, expected in (1, 30 + 200 + 40), (2, 50 + 400 + 80):
        pinned[:] = value
        for each in many:
            each.fill(value)
        gpu.default_stream().run(plan).result()
        assert total[0] == expected
    assert x.tolist() == [3, 4] and early.tolist() == [10, 20]


def test_a_plan_refuses_what_it_cannot_read_afresh(cpu):
    x, total = cpu.to_device([1.0, 2.0]), cpu.zeros(1)
    evaluated, over_pinned = x * 2, cpu.asarray(cpu.zeros(2)) + 1
    x[0] = 5
    steps = cpu.plan().stream()
    for source in evaluated, evaluated + 1, over_pinned, x + np.ones(2):
        with pytest.raises(gpuoffload.ArgumentError, match="afresh"):
            steps.reduce(source, "sum", out=total)
    evaluated[0] = 1
    steps.reduce(evaluated + 1, "sum", out=total)


def test_evaluating_waits_for_a_streams_earlier_writes(cpu):
    slow, stream = cpu.to_device([1.0]).broadcast_to(2**26), cpu.stream()
    x, pinned = cpu.device_zeros(2), cpu.zeros(2)
    others = [cpu.device_zeros(2) for _ in range(20)]
    with cpu.plan() as plan:
        plan.stream().fill(x, 5)

    def in_place():
        stream.copy(x, x + 1)
        return x

    def overwritten():
        result = x + 1
        stream.fill(x, 9)
        return result

    cases = in_place, overwritten, lambda: x + (pinned + 1), lambda: sum(others, x + 1)
    for case in *cases, lambda: x[0, ...] + 1:
        for write in lambda: stream.fill(x, 5), lambda: stream.run(plan):
            x.fill(0)
            with cpu.batch():
                stream.reduce(slow, "sum")
                write()
                result = case()
            stream.synchronize()
            assert np.min(result) == 6


def test_evaluating_does_not_wait_for_a_streams_other_work(cpu):
    x, stream = cpu.device_zeros(2), cpu.stream()
    stream.fill(x, 5)
    endless = stream.reduce(cpu.to_device([1.0]).broadcast_to(2**45), "sum")
    assert (x + cpu.zeros(2)).tolist() == [5, 5]
    endless.cancel()


def test_a_plan_reads_an_expression_of_rank_0_afresh(cpu):
    x, total, shares = cpu.to_device([1.0, 2.0]), cpu.device_zeros(()), cpu.zeros(2)
    with cpu.plan() as plan:
        steps = plan.stream()
        steps.reduce(x, "sum", out=total)
        steps.copy(shares, x / (total + 1))
    cpu.stream().run(plan).result()
    assert shares.tolist() == [0.25, 0.5]
    assert type(total + 1) is np.float64


def test_a_write_behind_a_read_does_not_let_another_stream_overtake_it(cpu):
    x, stream = cpu.device_zeros(4), cpu.stream()
    stream.reduce(cpu.to_device([1.0]).broadcast_to(2**28), "sum")
    pending = stream.reduce(x + 1, "sum")
    stream.fill(x[:1], 5)
    x[1:] = 100
    assert pending.result().sum == 4


def test_evaluating_waits_for_the_writes_of_a_stream_that_was_dropped(cpu):
    x, stream = cpu.device_zeros(2), cpu.stream()
    stream.reduce(cpu.to_device([1.0]).broadcast_to(2**28), "sum")
    stream.fill(x, 7)
    del stream
    cpu.stream()
    y = x + 1
    y[0] = -1
    assert y.tolist() == [-1, 8]


def added_in_place(gpu, y):
    total = gpu.device_zeros(64)
    total += y
    return total.sum()


READS = {
    "sum": lambda gpu, y: y.sum(),
    "download": lambda gpu, y: y.to_numpy().sum(),
    "masked": lambda gpu, y: y.sum(where=np.ones(64, bool)),
    "operator": lambda gpu, y: (y + np.zeros(64)).sum(),
    "in place": added_in_place,
    "selection": lambda gpu, y: y[np.ones(64, bool)].sum(),
}


@pytest.fixture
def threads():
    """Two, which take turns as often as Python can make them."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(2) as pool:
        yield pool
    sys.setswitchinterval(interval)


def at_once(threads, *calls):
    start = threading.Barrier(len(calls))
    futures = [threads.submit(lambda call=call: (start.wait(), call())[1]) for call in calls]
    return [future.result(PATIENCE_SECONDS) for future in futures]


@pytest.mark.parametrize("name", READS)
def test_one_thread_reads_a_result_while_another_writes_its_operand(cpu, threads, name):
    for _ in range(300):
        x = cpu.device_zeros(64)
        read = functools.partial(READS[name], cpu, x + 1)
        assert at_once(threads, read, functools.partial(x.fill, 100))[0] == 64


class Interlude:
    """A mask of two truths. It is converted in the middle of a call, after the source is taken."""

    def __init__(self, *calls):
        self.calls = calls

    def __array__(self, *_, **__):
        for call in self.calls:
            call()
        return np.ones(2, bool)


def test_two_threads_each_write_a_result_over_the_operand_of_the_other(cpu, threads):
    for _ in range(20):
        a, b, pause = cpu.device_zeros(2), cpu.device_zeros(2), lambda: time.sleep(0.005)
        sums = [
            functools.partial((source + 1).sum, where=Interlude(pause), out=other[0, ...])
            for source, other in [(a, b), (b, a)]
        ]
        at_once(threads, *sums)
        assert a.tolist() == b.tolist() == [2, 0]


def test_calls_that_wait_for_each_other_carry_on(cpu, threads):
    a, b, both = cpu.device_zeros(3), cpu.device_zeros(3), threading.Barrier(2, timeout=10)
    sums = [
        functools.partial((source[:2] + 1).sum, where=Interlude(both.wait, write))
        for source, write in [(a, lambda: b[2:].fill(5)), (b, lambda: a[2:].fill(5))]
    ]
    assert at_once(threads, *sums) == [2, 2]


@pytest.mark.parametrize("is_read", [False, True])
def test_results_that_are_made_during_a_write_do_not_keep_it_waiting(cpu, threads, is_read):
    x, written = cpu.device_zeros(LENGTH), threading.Event()
    sys.setswitchinterval(0.005)

    def read():
        kept = collections.deque(maxlen=20_000)
        while not written.is_set():
            kept.append((x + 1).sum(where=x > 0) if is_read else x[:4] + 1)

    try:
        at_once(threads, read, lambda: ([x.fill(i) for i in range(3)], written.set()))
    finally:
        written.set()


def test_a_selection_can_overwrite_what_its_operands_were_computed_from(cpu):
    x = cpu.to_device([3, -1, 4])
    assert cpu.stream().compress(x, x * 2, x > 0).result() == 2 and x.tolist() == [6, 8, 4]


def test_a_result_that_is_made_while_a_write_waits_does_not_change(cpu, threads):
    x, stream = cpu.device_zeros(2), cpu.stream()
    endless = stream.reduce((x + 1)[:1].broadcast_to(2**45), "sum")
    writing = threads.submit(x.fill, 100)
    time.sleep(0.05)
    y = x + 1
    before = y.tolist()
    endless.cancel()
    writing.result(PATIENCE_SECONDS)
    assert y.tolist() == before


def test_a_write_asks_only_the_last_of_the_reads_before_it_on_its_stream(cpu, monkeypatch):
    x, stream, asked = cpu.device_zeros(2), cpu.stream(), []
    endless = stream.reduce(cpu.device_zeros(1).broadcast_to(2**45), "sum")
    for _ in range(50):
        stream.reduce(x + 1, "sum")
    stream.fill(x, 1)
    own = _PendingRead.before_write
    monkeypatch.setattr(_PendingRead, "before_write", lambda *given: asked.append(1) or own(*given))
    stream.fill(x, 2)
    endless.cancel()
    assert len(asked) == 1
