"""Requests that cannot go ahead at once: they wait for memory, for a turn, or behind a refusal."""

import time

from harness import wait_until
from service import simulated
from wire import KIB, MIB, expect, pb, summing, view

BINS = 1 << 20
COUNTS_BYTES = 8 * (BINS + 3)


def large_histogram(source, counts, **fields):
    """Of many slices, so that it needs scratch memory as large as its counts."""
    destination = view(counts, BINS + 3, dtype=pb.DTYPE_INT64)
    source = view(source, 1 << 14, strides=[0])
    return pb.Histogram(source=source, destination=destination, low=0, high=1, **fields)


def counted(client, counts):
    all_counts = view(counts, BINS + 3, dtype=pb.DTYPE_INT64)
    return client.call(stream=client.stream, reduce=summing(all_counts)).results.values[0]


def test_allocations_in_line_each_get_a_slab_or_a_refusal(service):
    client = service.start("[memory]\ncpu_device_limit = 10M").connect()
    sizes = {900: 4 * MIB, 901: 4 * MIB, 902: 4 * MIB, 903: KIB}
    requests = [client.request(allocate={"handle": at, "size": size}) for at, size in sizes.items()]
    for number, code in zip(client.send(*requests), ["OK", "OK", "NO_MEMORY", "OK"]):
        expect(client.wait(number), code)
    del sizes[902]
    for value, (handle, size) in enumerate(sizes.items(), 1):
        client.fill(handle, size, value)
    for value, (handle, size) in enumerate(sizes.items(), 1):
        assert client.sum(handle, size) == value * size


def test_idle_slabs_are_given_up_when_the_gpu_itself_is_full(service):
    config = "[memory]\ndevice_limit = 1G\ndevice_reserve = 1G"
    client = service.start(config, "cuda", simulated(MEMORY_MIB=196)).connect()
    client.release(client.allocate(60 * MIB))
    assert client.pool()["reserved_bytes"] == 60 * MIB
    client.allocate(70 * MIB)
    assert client.pool()["reserved_bytes"] == 70 * MIB


def test_a_job_whose_scratch_the_gpu_refuses_fails_alone(service):
    trigger = service.directory / "trigger"
    client = service.start("slice_size = 4K", "cuda", simulated(OOM=trigger)).connect()
    source, counts = client.allocate(KIB), client.allocate(COUNTS_BYTES)
    before = client.used()["device_bytes"]
    trigger.touch()
    histogram = large_histogram(source, counts)
    expect(client.attempt(histogram=histogram), "NO_MEMORY", "scratch memory")
    assert client.used()["device_bytes"] == before
    trigger.unlink()
    assert client.sum(source, KIB) == 0


def test_accumulations_refused_their_scratch_pass_on_the_turn(service):
    client = service.start("slice_size = 4K\n[quota]\ndevice_bytes = 12M").connect()
    source, counts = client.allocate(KIB), client.allocate(COUNTS_BYTES)
    streams = [client.new_stream() for _ in range(3)]
    histogram = large_histogram(source, counts, flags=pb.REDUCE_FLAG_ACCUMULATE)
    flags = pb.REQUEST_FLAG_SELF_ACKNOWLEDGING
    small = pb.Histogram()
    small.CopyFrom(histogram)
    small.destination.shape[0] = 4

    jobs = zip(streams, [small, histogram, small])
    ids = client.send(*[client.request(stream=s, flags=flags, histogram=job) for s, job in jobs])
    expect(client.wait(ids[0]), "OK")
    expect(client.wait(ids[1]), "OVER_QUOTA", "scratch memory")
    expect(client.wait(ids[2]), "OK")
    assert counted(client, counts) == 2 << 14


def test_replays_beyond_a_turn_s_ration_run_later_and_in_order(client):
    counts = client.allocate_host(32)
    cells = view(counts, 4, dtype=pb.DTYPE_INT64)
    add_one = {"source": view(client.allocate(1), 1), "destination": cells, "high": 1}
    steps = [{"wait": {}}] * 4000 + [{"histogram": {**add_one, "flags": pb.REDUCE_FLAG_ACCUMULATE}}]
    client.call(new_plan={"handle": 900, "stream_devices": [0], "steps": steps})
    pair = [{"run_plan": {"handle": 900}}, {"reduce": summing(cells)}]
    ids = client.send(*[client.request(stream=client.stream, **one) for one in pair * 20])
    assert [client.wait(number).results.values[0] for number in ids[1::2]] == [*range(1, 21)]


def test_acknowledging_a_refusal_spares_only_what_is_sent_afterwards(service):
    client, other = service.start("[quota]\nqueued_operations = 3").connect(), service.connect()
    buffer, stream = client.allocate(1), client.stream
    for handle in 900, 901:
        other.submit(open={"handle": handle, "name": b"never", "timeout_ms": -1})
    other.ping()
    slow = {"stream": stream, "reduce": summing(view(buffer, 1 << 28, strides=[0]))}
    job = {"stream": stream, "reduce": summing(view(buffer, 1))}
    acknowledge = {"stream": stream, "acknowledge": {}}
    first, refused = client.send(client.request(**slow), client.request(**job))
    expect(client.wait(refused), "OVER_QUOTA")
    other.close()
    wait_until(lambda: client.used()["connections"] == 1, "room in the quota")
    rest = client.send(*[client.request(**one) for one in (job, acknowledge, job)])
    for number, code in zip([first, *rest], ["OK", "CANCELLED", "OK", "OK"]):
        expect(client.wait(number), code)


def test_more_failed_writers_than_a_buffer_remembers_still_stop_its_publication(client):
    buffer = client.allocate(KIB)
    streams = [client.new_stream() for _ in range(6)]
    for stream in streams:
        expect(client.ask(stream=stream, reduce=summing(view(buffer, 2 * KIB))), "INVALID")
        expect(client.ask(stream=stream, fill={"destination": view(buffer, KIB)}), "CANCELLED")
    for stream in streams[:-1]:
        client.call(stream=stream, acknowledge={})
    layout = {"dtype": pb.DTYPE_UINT8, "shape": [KIB]}
    publish = {"buffer": buffer, "name": b"name", "layout": layout}
    expect(client.ask(publish=publish), "CANCELLED", "a write to it did not happen")
    client.call(stream=streams[-1], acknowledge={})
    client.call(publish=publish)


def test_a_wait_for_a_name_never_ends_early(client):
    """Each ping wakes the loop. The pauses start a wait at every point of the kernel's tick."""
    for pause in range(40):
        time.sleep(pause / 4000)
        started = time.monotonic()
        number = client.submit(open={"handle": 900, "name": b"never", "timeout_ms": 9})
        while number not in client.replies:
            client.ping()
        assert time.monotonic() - started >= 0.009
        expect(client.wait(number), "NOT_FOUND")
