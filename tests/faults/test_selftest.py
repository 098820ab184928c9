"""gpuoffloadctl selftest on the simulated driver, healthy and otherwise."""

import itertools
import re
import signal
from types import SimpleNamespace

import pytest
from harness import Daemon
from injection import assert_gives_up, ctl, launch_counts, launches, simulator, status_of


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    statistics = tmp_path_factory.mktemp("selftest") / "statistics"
    with Daemon("cuda", env=simulator(STATS=statistics)) as daemon:
        status_of(daemon)
        warm_up = launches(statistics)
        done = ctl(daemon, "selftest")
    return SimpleNamespace(
        done=done, warm_up=warm_up, order=launches(statistics), counts=launch_counts(statistics)
    )


def failed_cases(done):
    assert done.returncode == 1, done.stdout + done.stderr
    return re.findall(r"^  FAILED (.*?): ", done.stdout, re.M)


def test_it_passes(healthy):
    assert (healthy.done.returncode, healthy.done.stderr) == (0, ""), healthy.done.stdout
    assert re.fullmatch(
        r"device 0: Simulated GPU 0\n  ok: \d+ known answers, and the CPU's bits in \d{3} cases\n"
        r"device 1: .*\n  ok: \d+ known answers\n",
        healthy.done.stdout,
    )


def test_it_launches_every_kernel_in_the_fatbin(healthy):
    assert len(healthy.counts) > 20
    assert [name for name, n in healthy.counts.items() if n <= healthy.warm_up.count(name)] == []


def test_every_screen_runs_with_a_threshold(healthy):
    """Until a first round has been merged, a screen keeps every row whatever it computes."""
    screens = {name for name in healthy.counts if name.startswith("search_screen")}
    order = healthy.order[len(healthy.warm_up) :]
    assert screens
    assert screens <= {b for a, b in itertools.pairwise(order) if a == "search_merge"}


@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        ("rows_dot", "dot of a ramp of float32"),
        ("copy_2", "fill of adjacent uint16 on the device"),
        ("histogram_finish", "bin 0 of a ramp"),
    ],
)
def test_one_corrupt_launch_is_named(start_daemon, healthy, kernel, case):
    launch = healthy.order.index(kernel, len(healthy.warm_up)) + 1
    done = ctl(start_daemon("cuda", env=simulator(CORRUPT_KERNEL=launch)), "selftest")
    assert failed_cases(done)[0] == case
    assert "failed on 1 of 2 devices" in done.stderr


@pytest.mark.parametrize(
    ("copy", "case"),
    [
        (1, "sum of a ramp of int16"),
        (20, "(copy|fill) of .* device"),
        (60, "copy of .* from host .*"),
    ],
)
def test_one_corrupt_copy_is_named(start_daemon, copy, case):
    done = ctl(start_daemon("cuda", env=simulator(CORRUPT_COPY=copy)), "selftest")
    assert re.fullmatch(case, failed_cases(done)[0])


def test_a_gpu_that_corrupts_every_copy_does_not_keep_it_busy_for_ever(start_daemon):
    daemon = start_daemon("cuda", env=simulator(CORRUPT_COPY="1+"))
    cases = failed_cases(ctl(daemon, "selftest"))
    for way in ["host to device", "device to host", "device to device"]:
        assert f"copy of adjacent uint8 from {way}" in cases
    assert "copy of adjacent uint8 from host to host" not in cases
    assert_gives_up(daemon, "GPU 0", "corrupts data")


def test_an_unusable_gpu_fails_it_and_the_others_are_still_tested(start_daemon):
    done = ctl(start_daemon("cuda", env=simulator(DEVICES=3, UNUSABLE_DEVICE=1)), "selftest")
    assert done.returncode == 1
    assert re.search(r"device 1: .*\n  FAILED, unusable: .*compute mode", done.stdout)
    assert re.findall(r"device (\d): .*\n  ok: .*CPU's bits", done.stdout) == ["0", "2"]


def test_a_fatal_error_ends_it_with_the_case(start_daemon, healthy):
    daemon = start_daemon("cuda", env=simulator(FAULT=len(healthy.warm_up) + 10))
    done = ctl(daemon, "selftest")
    assert len(failed_cases(done)) == 1
    assert "ILLEGAL_ADDRESS" in done.stdout
    assert_gives_up(daemon)


def test_a_case_that_never_ends_is_named(start_daemon, healthy):
    env = simulator(HANG=len(healthy.warm_up) + 200)
    daemon = start_daemon("cuda", "[daemon]\nhang_seconds = 600\n", env)
    status_of(daemon)
    done = ctl(daemon, "selftest", timeout=3)
    daemon.expected_status = -signal.SIGKILL
    daemon.process.kill()
    assert len(failed_cases(done)) == 1
    assert "has not ended within --timeout" in done.stderr


def test_it_says_why_there_was_no_gpu(start_daemon):
    done = ctl(start_daemon("auto", env=simulator(DEVICES=0)), "selftest")
    assert done.returncode == 0
    assert "No GPU was tested: the NVIDIA driver sees no GPU" in done.stdout
