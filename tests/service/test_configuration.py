"""The configuration file: how it is read, checked and reloaded, and the defaults without one."""

import os
import re
from pathlib import Path

import pytest
from harness import ROOT, wait_until
from service import after_mounting, run, simulated
from wire import GIB, KIB, MIB, expect, refusal


def check(service, content):
    service.config.write_bytes(content if isinstance(content, bytes) else content.encode())
    return run("--check-config", "--config", service.config, "--socket", service.socket)


def limits(client):
    return {name: quota["limit"] for name, quota in client.status()["users"][0]["quotas"].items()}


def test_checking_only_checks(service):
    result = check(service, "[daemon]\nbackend = cuda\n")
    assert result.returncode == 0 and "no errors" in result.stderr
    assert not service.socket.exists()


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("[daemon]\n\n# note\nbakend = cpu\n", 4, "bakend: no such key; [daemon] has backend"),
        ("[memory]\nthreads = 2\n", 2, "belongs in [cpu]"),
        ("[memory]\nhandles = 2\n", 2, "belongs in [quota]"),
        ("threads = 2\n", 1, "belongs in [cpu]"),
        ("[gpu]\nfast = 1\n", 2, "no such section as [gpu]"),
        ("[quota]\nbytes = 1\n", 2, "no such quota"),
        ("[quota]\nnames = 1\nhandles = many\nnames = x\n", 3, '"many" is not a whole number'),
        ("[quota]\nhandles = 1,000\n", 2, '"1,000"'),
        ("[quota]\r\npinned_bytes = 1,5G\r\n", 2, '"1,5G" is not a size'),
        ("[memory]\npinned_limit = 101%", 2, "more than 100%"),
        ("[memory]\npinned_limit =\n", 2, '"" is not a size'),
        ("[daemon]\nslice_size = 5%\n", 2, "fixed size"),
        ("[daemon]\nhang_seconds = 0\n", 2, "from 1 to"),
        ("[daemon]\nsocket_mode = 0999\n", 2, "octal"),
        ("[daemon]\nsocket_group = no-such-group\n", 2, 'no group "no-such-group"'),
        ("[user no-such-user]\nnames = few\n", 2, '"few" is not a whole number'),
        ("[memory]\ndevice_limit = 90\n", 2, '"90" has no unit'),
        ("[quota]\ndevice_bytes = 81559\n", 2, '"81559" has no unit'),
        ("[daemon]\nslice_size = 8\n", 2, '"8" has no unit'),
        ("[cuda]\ngpus = 3-0\n", 2, "3-0 runs backwards"),
        ("[cuda]\ngpus = 0;1\n", 2, '"0;1" is not an index'),
        ("[cuda]\ngpus = 0 - 3\n", 2, '"-" is not an index'),
        ("[cuda]\ngpus = ,\n", 2, "names no GPU"),
        ("[cuda]\ngpus = 0-999\n", 2, "list is longer than"),
        ("[daemon]\nbackend cpu\nbad = 1\n", 2, "expected [section] or key = value"),
        ("[daemon\n", 1, "expected [section]"),
        ("[quota] handles = 5\n", 1, '"handles = 5" goes on a line after'),
        ("[daemon]\nbackend = \x1b[2J\n", 2, '"\\u001b[2J"'),
        ("[cuda]\ngpus = " + "0," * 4000, 2, "longer than"),
        ("[daemon]\n".encode("utf-16"), 1, "UTF-16"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_error_names_its_file_and_line(service, content, line, words):
    result = check(service, content)
    assert result.returncode == 1
    assert f"{service.config}:{line}: " in result.stderr and words in result.stderr


def test_a_bad_or_missing_file_stops_the_start(service):
    for path in service.directory / "missing", service.directory:
        result = run("--config", path, "--socket", service.socket)
        assert result.returncode == 1 and f"cannot read {path}" in result.stderr
    service.start("bad = 1").exits(1)
    assert f"{service.config}:3: bad" in service.log() and not service.socket.exists()


@pytest.mark.parametrize(
    "text",
    [
        "[quota]\npinned_bytes = 512M\ndevice_bytes = 2 GiB\n",
        "\ufeff[quota]\r\npinned_bytes=0.5g\r\ndevice_bytes=2048mb",
        "[quota]\rpinned_bytes = 512M\rdevice_bytes = 2G\r",
        "  [ Quota ] # all\n\tPinned_Bytes : '512M' ; half\n    device_bytes = \"2G\"  # two\n",
        "\ufeff\t[quota]\npinned_bytes\u00a0=\u00a0512M\ndevice_bytes = 2\u202fGiB\n",
        f"[user {os.geteuid()}]\npinned_bytes = 512M\n[quota]\npinned_bytes=1B\ndevice_bytes = 2G",
        f"# {'long ' * 1000}\n[quota]\npinned_bytes = 512M\ndevice_bytes = {' ' * 300}2G",
    ],
    ids=["plain", "windows", "cr", "untidy", "pasted", "override first", "long lines"],
)
def test_files_as_people_write_them(service, text):
    path = service.directory / "written"
    path.write_bytes(text.encode())
    found = limits(service.start(args=["--socket", service.socket, "--config", path]).connect())
    assert (found["pinned_bytes"], found["device_bytes"]) == (512 * MIB, 2 * GIB)


@pytest.mark.parametrize(("name", "quote"), [("kept #1", '"'), ("kept ;1", "'"), ('5" disk', "")])
def test_only_a_value_in_quotes_may_have_what_would_start_a_comment(service, name, quote):
    folder = service.directory / name
    folder.mkdir()
    service.start(f'state_directory = {quote}{folder}{quote} # "here"').connect().publish("kept")
    assert (folder / "names").is_dir()


def test_a_section_for_a_deleted_account_is_only_a_warning(service):
    text = "[user gone]\nnames = 1\nhandles = 1\n[user left]\nnames = 2\n[quota]\nnames = 7\n"
    warning = "there is no such user, so ignoring [user gone], [user left]\n"
    result = check(service, text)
    assert result.returncode == 0 and warning in result.stderr
    assert limits(service.start(text).connect())["names"] == 7
    assert warning in service.log()
    service.reload("[user departed]\nnames = 1\n")
    assert "ignoring [user departed]" in service.log()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[memory]\n\npinned_limit = 500T\n",
            "pinned_limit: 549755813888000 bytes (500 TiB) is more",
        ),
        ("[memory]\n\ncpu_device_limit = 500T\n", "of main memory"),
        ("[user 0]\n\npinned_bytes = 500T\n", "of main memory"),
        ("[cpu]\nthreads = 1\nTHREADS = 2\n", "threads: this replaces the value on line 2"),
        ("[quota]\nnames = 1\nnames = 1\n", "on line 2"),
        ("[user root]\nnames = 1\nnames = 2\n[user 1]\nnames = 3\n[quota]\nnames = 4", "on line 2"),
    ],
)
def test_a_doubtful_line_is_named_and_the_file_still_works(service, text, words):
    result = check(service, text)
    warning, verdict = result.stderr.splitlines()
    assert result.returncode == 0 and "no errors" not in verdict
    assert f"{service.config}:3: " in warning and words in warning


def test_doubtful_lines_are_logged_at_the_start_and_at_a_reload(service):
    text = "[user root]\nnames = 1\n[user 0]\nnames = 2\n[memory]\ndevice_limit = 500T\n"
    service.start(text).connect()
    service.reload(text)
    for warning in ":6: names: this replaces the value on line 4", ":8: device_limit: 5497":
        assert service.log().count(warning) == 2


def test_the_example_and_the_manual_have_every_key(service):
    keys = []
    for section in "daemon", "cpu", "cuda", "memory", "quota":
        listed = re.split("has |there are ", check(service, f"[{section}]\nx = 1").stderr)[1]
        keys += re.split(", | and ", listed.strip())
    example = (ROOT / "systemd/examples/gpuoffload.conf").read_text()
    assert sorted(re.findall(r"^#(\w+) =", example, re.M)) == sorted(keys)
    manual = (ROOT / "man/gpuoffload.conf.5.scd").read_text()
    assert [key for key in keys if f"*{key}* =" not in manual] == []


def test_a_reload_changes_limits_and_takes_nothing_away(service):
    client = service.start("[quota]\ndevice_bytes = 4M").connect()
    buffer = client.allocate(4 * MIB)
    service.reload("[quota]\ndevice_bytes = 1M\n[memory]\npinned_limit = 3M")
    expect(refusal(client.allocate, 1), "OVER_QUOTA", f"limit is {MIB}", f"with {4 * MIB}")
    assert client.pool(None)["limit_bytes"] == 3 * MIB
    assert client.sum(buffer, KIB) == 0
    service.reload("")
    client.allocate(8 * MIB)
    assert "restart" not in service.log()


def test_a_reload_lets_a_lowered_reserve_go(service):
    client = service.start("[memory]\nidle_seconds = 3600").connect()
    client.release(client.allocate(4 * MIB))
    assert client.pool()["reserved_bytes"] == 4 * MIB
    service.reload("[memory]\nidle_seconds = 0\ndevice_reserve = 0")
    wait_until(lambda: client.pool()["reserved_bytes"] == 0, "the pool to shrink")


def test_a_bad_reload_keeps_all_the_old_settings(service):
    client = service.start("[quota]\nnames = 5").connect()
    service.reload(f"[user {os.geteuid()}]\nnames = 6\nhandles = lots")
    assert f"keeping the old settings: {service.config}:5: handles" in service.log()
    assert limits(client)["names"] == limits(service.connect())["names"] == 5


def test_a_reload_says_what_needs_a_restart(service):
    client = service.start("[cpu]\nthreads = 2").connect()
    service.reload("[cpu]\nthreads = 3\n[quota]\nnames = 6")
    assert "wait for a restart" in service.log()
    assert "2 threads" in client.status()["devices"][0]["detail"]
    assert limits(client)["names"] == 6


def test_defaults_and_percentages_follow_the_cgroup_s_memory_limit(service):
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    points = [m[1] for m in mounts if m[2] == "cgroup2" or "memory" in m[3].split(",")]
    if not points:
        pytest.skip("no control groups are mounted")
    files = "memory.max", "memory.limit_in_bytes"
    script = [f"mount -t tmpfs none {point}" for point in points]
    script += [f"echo {256 * MIB} > {point}/{file}" for point in points for file in files]
    wrapper = after_mounting("\n".join(script))
    client = service.start("[quota]\npinned_bytes = 25%", wrapper=wrapper).connect()
    assert [client.pool(each)["limit_bytes"] for each in (0, None)] == [115 * MIB, 51 * MIB]
    assert limits(client)["pinned_bytes"] == 64 * MIB


def test_percentages_of_gpus(service):
    env = simulated(DEVICES=2, MEMORY_MIB=1000)
    client = service.start("[quota]\ndevice_bytes = 25%", "cuda", env).connect()
    assert client.pool(0)["limit_bytes"] == client.pool(1)["limit_bytes"] == 900 * MIB
    assert limits(client)["device_bytes"] == 500 * MIB


def test_gpus_are_selected_by_index_or_uuid_among_the_visible_ones(new_service):
    def uuids(gpus, **env):
        service = new_service().start(f"[cuda]\ngpus = {gpus}", "cuda", simulated(DEVICES=6) | env)
        *found, cpu = service.connect().welcome.devices
        assert cpu.backend == "cpu"
        service.stop()
        return [device.uuid for device in found]

    every = uuids("")
    assert len(set(every)) == 6
    assert uuids("all") == every
    assert uuids(f"2, {every[0]}") == [every[2], every[0]]
    assert uuids("4-5, 0-2") == every[4:] + every[:3]
    assert uuids(every[1].removeprefix("GPU-")) == [every[1]]
    assert uuids(every[1].replace("GPU-", "MIG-")) == [every[1]]
    assert uuids(", ".join(reversed(every))) == every[::-1]
    assert uuids("", CUDA_VISIBLE_DEVICES="4,1") == [every[4], every[1]]
    assert uuids("1", CUDA_VISIBLE_DEVICES="4,3") == [every[3]]


@pytest.mark.parametrize(("gpus", "visible"), [("1", "1"), ("GPU-nothing", "0"), ("0", "")])
def test_a_configured_gpu_that_is_not_there_never_means_the_cpu(service, gpus, visible):
    env = {**simulated(DEVICES=2), "CUDA_VISIBLE_DEVICES": visible}
    service.start(f"[cuda]\ngpus = {gpus}", "auto", env).exits(1)
    assert (f"no GPU '{gpus}'" if visible else "GPU") in service.log()


def test_with_every_gpu_hidden_auto_says_why_it_uses_the_cpu(service):
    client = service.start("", "auto", {**simulated(), "CUDA_VISIBLE_DEVICES": ""}).connect()
    status = client.status()
    assert [device["backend"] for device in status["devices"]] == ["cpu"]
    assert status["fallback_reason"] in service.log()


def test_a_long_name_of_a_user_is_read_whole(tmp_path):
    section = "[user firstname.lastname@research.department.university.example]"
    (tmp_path / "conf").write_text(f"{section}\nconnections = 1\n")
    assert section in run("--check-config", "--config", tmp_path / "conf").stderr


def test_a_page_break_is_indentation(tmp_path):
    (tmp_path / "conf").write_text("[daemon]\ndrain_seconds = 5\n\f[quota]\n\vconnections = 9\n")
    result = run("--check-config", "--config", tmp_path / "conf")
    assert result.returncode == 0, result.stderr
