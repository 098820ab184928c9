"""status, metrics and disconnect."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from harness import wait_until
from program import PROGRAM, assert_is_text, npy, parse_json, terminal


@contextlib.contextmanager
def idle_clients(ctl, names):
    """Connected programs of these names, each waiting for its input."""
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [n, "reduce", "sum", "-"], executable=PROGRAM, env=ctl.env, **pipes
                )
            )
            for n in names
        ]
        wait_until(
            lambda: sum(bool(c["command"]) for c in ctl.json("status")["clients"]) > len(names),
            "the clients",
        )
        yield processes


def test_status_shows_devices_pools_clients_and_names(ctl, daemon):
    ctl.output("put", "weights", np.zeros(2**20, np.uint8))
    status = ctl.json("status")
    assert status["devices"][0]["backend"] == daemon.backend
    assert status["pid"] == daemon.process.pid
    with idle_clients(ctl, ["trainer"]) as (client,):
        text = ctl.output("status").decode()
    assert re.search(rf"^0\* {daemon.backend} .* ok +\[█.*\] +1.0 MiB .*B/s$", text, re.M)
    assert re.search(r"pinned memory +\[", text)
    assert re.search(rf"^ *\d+ +{client.pid} .* trainer$", text, re.M)
    assert re.search(r"^weights +uint8 +\(1048576,\) +1.0 MiB", text, re.M)


def test_one_status_tells_the_recent_throughput(start_ctl):
    ctl = start_ctl()
    ctl.output("put", "ones", np.ones(1 << 17))

    def rate():
        return ctl.json("status")["devices"][0]["bytes_per_second"]

    wait_until(lambda: rate() == 0, "the upload to be forgotten")
    assert " 0 B/s\n" in ctl.output("status").decode()

    def shows_one_sum():
        """The 1 MiB is spread over 0.13 to 0.27 s."""
        ctl.reduce("sum", "@ones")
        return re.search(r" [3-7]\.\d MiB/s", ctl.output("status").decode())

    wait_until(shows_one_sum, "the sum's throughput")


def test_status_says_why_the_cpu_is_the_default(start_ctl):
    ctl = start_ctl("cuda", env={"GPUOFFLOAD_SIM_DEVICES": "0"}, args=["--backend", "auto"])
    reason = ctl.json("status")["fallback_reason"]
    assert f"The CPU is the default device: {reason}" in ctl.output("status").decode()


def test_an_unusable_gpu_is_a_failure(start_ctl):
    ctl = start_ctl(
        "cuda", env={"GPUOFFLOAD_SIM_DEVICES": "2", "GPUOFFLOAD_SIM_UNUSABLE_DEVICE": "1"}
    )
    out, err = ctl.run("status", "--json", status=1)
    problem = parse_json(out)["devices"][1]["problem"]
    assert problem in err
    out, _ = ctl.run("status", status=1)
    assert b"FAILED" in out and f"device 1 is unusable: {problem}" in out.decode()
    assert b'gpuoffload_device_healthy{device="1"} 0\n' in ctl.output("metrics")


def test_a_daemon_that_does_not_answer_is_a_failure(start_ctl):
    ctl = start_ctl()
    ctl.json("status")
    ctl.daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(ctl.daemon.process.pid, os.WUNTRACED)
    for command in ("status", "metrics", "ls"):
        ctl.refuses(command, "--timeout", 0.05, saying="timed out")


def test_status_fits_the_screen(start_ctl):
    ctl = start_ctl()
    for i in range(20):
        ctl.output("put", f"{i}" + "名" * 80, "-", input=npy(np.ones((2,) * 12)))
    with idle_clients(ctl, ["worker" * 30] * 30):
        for rows, columns in [(24, 80), (40, 100)]:
            with terminal(rows, columns) as (display, screen):
                ctl.output("status", stdout=display)
                wait_until(lambda screen=screen: "more names" in screen(), "the last line")
                text = screen()
            assert len(text.splitlines()) == rows - 1
            assert max(len(line) + line.count("名") for line in text.splitlines()) <= columns
            left_out = [int(count) for count in re.findall(r"and (\d+) more", text)]
            shown = [len(re.findall(r"(worker.*|gpuoffloadctl)\n", text)), text.count("float64")]
            assert np.add(left_out, shown).tolist() == [31, 20]


def test_commands_stay_text(start_ctl):
    ctl, name = start_ctl(), 'a\x1b[2J\n\x9b\u202e\x7f"\\'
    with idle_clients(ctl, [name]):
        text, as_json = ctl.output("status"), ctl.output("status", "--json")
    assert_is_text(text + as_json)
    assert rb'a\x1b[2J\n\u009b\u202e\x7f"\\' in text
    assert name in [client["command"] for client in parse_json(as_json)["clients"]]


def test_watch_follows_the_daemon(start_ctl):
    ctl = start_ctl()
    with terminal() as (display, screen), ctl.running("status", "--watch", stdout=display) as watch:
        wait_until(lambda: "0 names" in screen(), "the first page")
        ctl.output("put", "fresh", np.ones(3))
        wait_until(lambda: "fresh" in screen().split("\x1b[H")[-1], "a later page")

        def shows_throughput():
            ctl.reduce("sum", "@fresh")
            return re.search(r" [1-9][\d.]* \w*B/s", screen())

        wait_until(shows_throughput, "some throughput")
        ctl.daemon.stop()
        assert watch.wait() == 1


def test_watch_in_json_is_an_object_a_line(cpu_ctl):
    with cpu_ctl.running("status", "--watch", "--json") as watch:
        first, second = (parse_json(watch.stdout.readline()) for _ in range(2))
    assert second["uptime_seconds"] > first["uptime_seconds"]


def test_disconnect(start_ctl):
    ctl = start_ctl()
    with idle_clients(ctl, ["first", "second"]) as (first, second):
        ids = {client["command"]: client["id"] for client in ctl.json("status")["clients"]}
        assert ctl.output("disconnect", ids["first"]) == b""
        first.communicate(npy([1]))
        assert first.returncode == 1
        assert second.communicate(npy([1])) == (b"sum  1\n", b"")
    ctl.refuses("disconnect", 999999, saying="999999")


def test_metrics_count_what_was_done(start_ctl):
    ctl = start_ctl("cpu", "[quota]\nnames = 7\n")
    ctl.output("put", "kept", np.ones(5))
    for _ in range(3):
        ctl.reduce("sum", "@kept")
    ctl.refuses("reduce", "sum", np.full((1, 2), 2**63 - 1), "--axis", 1, saying="int64")
    lines = ctl.output("metrics").decode().splitlines()
    samples = dict(line.removeprefix("gpuoffload_").rsplit(" ", 1) for line in lines)
    user = ctl.json("ls")[0]["user"]
    assert samples['operations_total{operation="reduce",outcome="done"}'] == "3"
    assert samples['operations_total{operation="reduce",outcome="failed"}'] == "1"
    assert samples['operation_latency_seconds_count{operation="reduce"}'] == "4"
    assert float(samples['operation_latency_seconds_sum{operation="reduce"}']) > 0
    assert samples[f'name_bytes{{user="{user}",name="kept",device="0"}}'] == "40"
    assert samples[f'quota_used{{user="{user}",resource="names"}}'] == "1"
    assert samples[f'quota_limit{{user="{user}",resource="names"}}'] == "7"
    assert int(samples['pool_limit_bytes{kind="pinned"}']) > 0
    assert int(samples['device_processed_bytes_total{device="0"}']) >= 120
    buckets = [int(v) for k, v in samples.items() if '_bucket{operation="reduce"' in k]
    assert len(buckets) > 5 and buckets == sorted(buckets) and buckets[-1] == 4


def test_promtool_accepts_the_metrics(ctl):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed (Debian: prometheus)")
    ctl.output("put", 'a"b\\c\u202e} 1', np.ones(5))
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=ctl.output("metrics"), capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")


def test_a_limit_that_is_not_set(start_ctl):
    ctl = start_ctl("cpu", "[memory]\npinned_limit = unlimited\n")
    assert re.search(rb"pinned memory .* none\n", ctl.output("status"))
    assert b'pool_limit_bytes{kind="pinned"} +Inf\n' in ctl.output("metrics")
