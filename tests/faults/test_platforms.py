"""How real drivers and machines differ, as far as the simulated driver can imitate them."""

import re

import numpy as np
import pytest
from harness import wait_until
from injection import assert_gives_up, assert_says, simulator
from package import gpuoffload

MIB = 1 << 20
PART_BYTES = 64 * MIB


def sizes(statistics, word):
    return [int(size) for size in re.findall(rf"^{word} (\d+)$", statistics.read_text(), re.M)]


@pytest.mark.parametrize("host_addresses", [1, 0], ids=["in parts", "whole"])
def test_a_large_host_buffer_works_across_its_parts(start_daemon, tmp_path, host_addresses):
    statistics = tmp_path / "statistics"
    daemon = start_daemon("cuda", env=simulator(HOST_ADDRESSES=host_addresses, STATS=statistics))
    with gpuoffload.connect(daemon.socket) as gpu:
        host = gpu.empty((PART_BYTES + MIB) // 8, "int64")
        assert (max(sizes(statistics, "pinned")) <= PART_BYTES) == bool(host_addresses)

        ramp = np.arange(len(host))
        host[:] = ramp
        assert gpu.asarray(host[::1000]).sum() == ramp[::1000].sum()
        # With one element left out, no slice of the copies happens to end where a part does.
        device = gpu.to_device(host[1:])
        host[:] = 0
        gpu.stream().copy(host[1:], device).result()
        assert np.array_equal(host, ramp)


def test_a_part_that_fails_to_pin_leaves_no_other_pinned(start_daemon):
    """The first registration is the daemon's own. The driver aborts if one is left at the end."""
    daemon = start_daemon("cuda", env=simulator(HOST_ADDRESSES=1, PIN_FAIL=3))
    with gpuoffload.connect(daemon.socket) as gpu:
        with pytest.raises(gpuoffload.DeviceError, match="pinning host memory"):
            gpu.empty(PART_BYTES + MIB, "uint8")
        assert gpu.to_device([1, 2]).sum() == 3


def test_an_unknown_error_of_one_pin_harms_nobody_else(start_daemon):
    daemon = start_daemon("cuda", env=simulator(PIN_FAIL=2, PIN_ERROR=999))
    with gpuoffload.connect(daemon.socket) as gpu:
        with pytest.raises(gpuoffload.DeviceError, match="CUDA_ERROR_UNKNOWN"):
            gpu.empty(10)
        assert gpu.to_device([1, 2]).sum() == 3


def test_an_unknown_error_that_a_query_confirms_is_fatal(start_daemon):
    daemon = start_daemon("cuda", env=simulator(PIN_FAIL=2, PIN_ERROR=999, PIN_ERROR_STICKS=1))
    with gpuoffload.connect(daemon.socket) as gpu, pytest.raises(gpuoffload.Error):
        gpu.empty(10)
    assert_gives_up(daemon, "CUDA_ERROR_UNKNOWN")


def test_a_launch_with_no_memory_fails_only_its_job(start_daemon, tmp_path):
    switch = tmp_path / "switch"
    daemon = start_daemon("cuda", env=simulator(LAUNCH_OOM=switch))
    with gpuoffload.connect(daemon.socket) as gpu:
        x = gpu.to_device(np.arange(6000.0))
        many, one = gpu.to_device([0, 2000, 4000, 6000]), gpu.to_device([0, 10])
        for job in (
            lambda: x.sum(segments=one),
            lambda: x.topk(2)[1],
            lambda: x.quantile(0.5),
            lambda: x.sum(by=x < 9, groups=2),
            lambda: x[x < 3],
            lambda: x.reshape(-1, 2).search(np.ones(2), 2).rows,
        ):
            expected = np.asarray(job())
            for _ in range(5):  # Each slice's place then has some other job's report.
                x.sum(segments=many)
            switch.touch()
            with pytest.raises(gpuoffload.OutOfMemoryError):
                job()
            switch.unlink()
            assert np.array_equal(job(), expected)


def test_clients_that_come_and_go_make_the_driver_free_nothing(start_daemon, tmp_path):
    statistics = tmp_path / "statistics"
    daemon = start_daemon("cuda", env=simulator(STATS=statistics))
    with gpuoffload.connect(daemon.socket) as resident:
        for _ in range(5):
            with gpuoffload.connect(daemon.socket) as brief:
                brief.device_zeros(8 * MIB, "uint8")
            wait_until(lambda: resident.status()["totals"]["clients"] == 1, "the client to go")
        assert sizes(statistics, "freed") == []
    daemon.stop()
    assert 8 * MIB in sizes(statistics, "freed")


def test_a_mig_instance_that_the_process_cannot_see(start_daemon):
    daemon = start_daemon("cuda", "[cuda]\ngpus = MIG-0123abcd\n")
    assert_gives_up(daemon, "MIG-0123abcd")
    assert_says(daemon.log(), "only one MIG instance", "CUDA_VISIBLE_DEVICES")


@pytest.mark.parametrize(
    ("integrated", "config", "shares"),
    [(0, "", [90, 20, 45]), (1, "", [40, 10, 15]), (1, "device_limit = 90%", [90, 10, 15])],
)
def test_default_limits_fit_an_integrated_gpu(start_daemon, integrated, config, shares):
    daemon = start_daemon("cuda", f"[memory]\n{config}\n", simulator(INTEGRATED=integrated))
    with gpuoffload.connect(daemon.socket) as gpu:
        status = gpu.status()
    on_gpu, on_host = (device["memory_bytes"] for device in status["devices"])
    limits = [pool["limit_bytes"] for pool in status["pools"]]
    assert [
        round(100 * a / b) for a, b in zip(limits, [on_gpu, on_host, on_host], strict=True)
    ] == shares
