"""Streams, events, plans, and each thread's default stream."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import wait_until

import gpuoffload


def test_operations_run_in_order_beyond_the_window(cpu):
    stream, x, operations = cpu.stream(), cpu.device_zeros(4), []
    with cpu.batch():
        for value in range(700):
            stream.fill(x, value)
            operations.append(stream.reduce(x, "sum"))
    stream.synchronize()
    assert all(operation.done() for operation in operations)
    assert [operation.result().sum for operation in operations] == list(range(0, 2800, 4))


def test_pending_uploads_and_results_keep_their_own_memory(gpu):
    stream, data, operations = gpu.stream(), np.zeros((2, 3)), []
    for value in range(10):
        data[:] = value
        operations.append(stream.reduce(data, "sum", axis=1))
    results = [operation.result().sum for operation in operations]
    assert gpu.to_device(data - 50).sum(axis=1)[0] == -123
    assert [result.tolist() for result in results] == [[3 * value] * 2 for value in range(10)]
    assert stream.partial(data, "max").result().finish().max == 9
    assert stream.histogram(data, 2, (0, 10)).result().counts.tolist() == [0, 6]


def test_a_failure_cancels_what_follows_until_it_is_raised(gpu):
    stream, x = gpu.stream(), gpu.to_device([2**62, 2**62])
    first, behind, unread = (stream.reduce(x, op) for op in ("sum", "max", "max"))
    with pytest.raises(OverflowError):
        first.result()
    with pytest.raises(gpuoffload.CancelledError, match="64"):
        behind.result()
    assert stream.reduce(x, "max").result().max == 2**62

    for synchronize in (stream.synchronize, gpu.synchronize):
        second = stream.reduce(x[:0], "min")
        while not second.done():
            pass
        with pytest.raises(gpuoffload.CancelledError):
            unread.result()  # an old failure must not acknowledge the new one
        with pytest.raises(ValueError, match="min"):
            synchronize()
        synchronize()


def test_a_stream_does_not_convert_pinned_memory_out_of_turn(cpu):
    stream, host, wide = cpu.stream(), cpu.zeros(3, "float32"), cpu.device_zeros(3)
    stream.reduce(wide[:1].broadcast_to(2**24), "sum")
    stream.fill(host, 2)
    stream.copy(wide, host).result()
    assert wide.sum() == 6


def test_a_stream_does_not_write_to_ordinary_memory(cpu):
    stream, x = cpu.stream(), cpu.device_zeros((3, 3))
    with pytest.raises(ValueError, match="pinned"):
        stream.copy(np.zeros((3, 3)), x)
    with pytest.raises(ValueError, match="pinned"):
        stream.reduce(x, "sum", axis=0, out=np.zeros(3))


def test_events_order_streams_and_time_them(gpu):
    producer, consumer, x = gpu.stream(), gpu.stream(timed=True), gpu.device_zeros(5000)
    start, end = gpu.event(), gpu.event()
    with pytest.raises(ValueError, match="record"):
        consumer.wait_event(end).result()
    with gpu.batch():
        producer.record(start)
        for value in range(20):
            filled = producer.fill(x, value)
        producer.record(end)
        consumer.wait_event(end)
        operation = consumer.reduce(x, "min")
    assert operation.result().min == 19
    assert end.seconds_since(start) == -start.seconds_since(end) > 0
    assert operation.timing().device > 0
    with pytest.raises(ValueError, match="TIMED"):
        filled.timing()


def test_a_plan_replays_on_new_data(gpu):
    host, total, cells, ready = gpu.zeros(8), gpu.zeros(()), gpu.zeros(5, "int64"), gpu.event()
    with gpu.plan() as plan:
        upload, compute, x = plan.stream(), plan.stream(), gpu.device_zeros(8)
        step = upload.copy(x, host)
        upload.record(ready)
        compute.wait_event(ready)
        compute.reduce(x, "sum", out=total)
        compute.histogram(x, 2, (0, 4), out=cells, accumulate=True)
        with pytest.raises(ValueError, match="need out="):
            compute.reduce(x, "sum")
        with pytest.raises(ValueError, match="only device arrays and pinned arrays"):
            upload.copy(x, [1] * 8)
    del x
    for value in (1, 3, 3):
        host[:] = value
        gpu.default_stream().run(plan).result()
        assert total == 8 * value
    assert cells.tolist() == [8, 16, 0, 0, 0]
    with pytest.raises(ValueError, match="run the plan"):
        step.result()


def test_a_bad_plan_names_its_step_and_its_stream_may_outlive_it(cpu):
    x, plan = cpu.device_zeros(4), cpu.plan()
    steps = plan.stream()
    steps.fill(x, 1)
    steps.reduce(x, "sum", out=cpu.device_zeros(1, "int8"))
    with pytest.raises(ValueError, match="step 1"):
        plan.finish()
    del plan
    steps.fill(x, 2)
    assert not x.any()


def test_each_thread_has_its_own_default_stream(gpu):
    x, mine = gpu.to_device([2**62, 2**62]), gpu.default_stream()
    mine.reduce(x, "sum")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(gpu.default_stream).result() is not mine
        assert pool.submit(x.max).result() == 2**62
    assert gpu.default_stream() is mine
    with pytest.raises(gpuoffload.CancelledError):
        x.max()
    assert x.max() == 2**62


def on_a_dropped_stream(gpu, submit):
    submit(gpu.stream())


def in_an_ended_thread(gpu, submit):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: submit(gpu.default_stream()) and None).result()


@pytest.mark.parametrize("away", [on_a_dropped_stream, in_an_ended_thread])
def test_synchronize_covers_streams_that_are_gone(cpu, away):
    ones, total = cpu.to_device([1]).broadcast_to(2**27), cpu.zeros((), "int64")
    away(cpu, lambda stream: stream.reduce(ones, "sum", out=total))
    cpu.synchronize()
    assert total == 2**27

    large = cpu.to_device([2**62, 2**62])

    def fail_at_once(stream):
        operation = stream.reduce(large, "sum")
        while not operation.done():
            pass

    away(cpu, fail_at_once)
    away(cpu, lambda stream: (stream.reduce(ones, "sum"), stream.reduce(large[:0], "min")))
    failures = set()
    for _ in range(2):
        with pytest.raises(gpuoffload.Error) as raised:
            cpu.synchronize()
        failures.add(raised.type)
    assert failures == {gpuoffload.SumOverflowError, gpuoffload.ArgumentError}
    cpu.synchronize()


def test_threads_use_each_others_arrays(gpu):
    with ThreadPoolExecutor(4) as pool:
        arrays = pool.map(lambda value: gpu.to_device(np.full((2, 500), value)), range(40))
        sums = list(pool.map(lambda x: x.sum(axis=1).tolist(), arrays))
    assert sums == [[500 * value] * 2 for value in range(40)]


def test_the_timing_of_an_upload_covers_all_its_pieces(cpu):
    """No memory is copied at 10 TB a second. The last piece is one byte."""
    data = np.ones((256 << 20) + 1, np.uint8)
    operation = cpu.stream(timed=True).copy(cpu.device_zeros(data.shape, data.dtype), data)
    assert operation.timing().device > data.size / 1e13


def test_raising_a_refusal_does_not_hide_that_earlier_work_was_cancelled(start_daemon):
    with gpuoffload.connect(start_daemon(config="[quota]\nqueued_operations = 4").socket) as gpu:
        x, first, second, event = gpu.device_zeros(1), gpu.stream(), gpu.stream(), gpu.event()
        endless = first.reduce(x.broadcast_to(2**45), "sum")
        first.record(event)
        second.wait_event(event)
        second.fill(x, 7)
        with pytest.raises(gpuoffload.QuotaError):
            second.fill(x, 8).result()
        endless.cancel()
        with pytest.raises(gpuoffload.CancelledError, match="its event"):
            second.synchronize()
        assert second.reduce(x, "sum").result().sum == 0


def test_a_range_or_a_quantile_in_an_array_is_read_in_the_order_of_the_stream(cpu):
    x, stream = cpu.to_device(np.arange(12.0)), cpu.stream()
    low, high = cpu.device_zeros(()), cpu.zeros(())
    uses = [
        (lambda on: on.histogram(x, 2, (low, high)), [6, 6]),
        (lambda on: on.histogramdd([x], 2, [(low, high)]), [6, 6]),
        (lambda on: on.quantile(x, [low]), [11]),
    ]
    for use, expected in uses:
        low.fill(0), high.fill(0)
        stream.reduce(x[:1].broadcast_to(2**27), "sum")
        stream.reduce(x, "max", out=high)
        stream.fill(low, len(expected) == 1)
        result = use(stream).result()
        assert getattr(result, "counts", result).tolist() == expected
        with pytest.raises(gpuoffload.ArgumentError, match="once, when it is recorded"):
            use(cpu.plan().stream())


def test_each_operation_gives_its_own_warning_and_synchronize_the_rest(cpu):
    x, stream = cpu.to_device([1, 0]), cpu.stream()
    plain, dividing, _ = (stream.reduce(each, "sum") for each in (x, x // x, (x / 0).astype("i1")))
    wait_until(stream.reduce(x, "sum").done, "the operations")
    with np.errstate(all="raise"):
        assert plain.result().sum == 1
        with pytest.raises(FloatingPointError, match="divi"):
            dividing.result()
        with pytest.raises(FloatingPointError, match="cast"):
            stream.synchronize()
        stream.synchronize()


def test_other_numbers_in_arrays_are_read_in_that_order_too(cpu):
    x, stream, number = cpu.to_device(np.arange(4.0)), cpu.stream(), cpu.zeros((), int)
    for use, expected in [
        (lambda: stream.reduce(x, "var", ddof=number).result().var, 2.5),
        (lambda: stream.search(x[:, None], [1], 1, first_row=number).result().rows[0], 5),
        (lambda: len(stream.topk(x, number).result().values), 2),
        (lambda: len(stream.histogram(x, number, (0, 4)).result().counts), 2),
    ]:
        number[...] = 1
        stream.reduce(x[:1].broadcast_to(2**27), "sum")
        stream.fill(number, 2)
        assert use() == expected


def test_dropped_streams_make_room_for_new_ones(start_daemon):
    with gpuoffload.connect(start_daemon(config="[quota]\nhandles = 12").socket) as gpu:
        x, streams = gpu.device_zeros(1), []
        with pytest.raises(gpuoffload.QuotaError):
            while True:
                streams.append(gpu.stream())
                streams[-1].fill(x, 1).result()
        streams.clear()
        assert gpu.stream().reduce(x, "sum").result().sum == 1
