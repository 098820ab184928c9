"""gpuoffloadctl tune on the CPU. What a search finds depends on the machine, so none is assumed."""

import json
import os
import re
import subprocess

from harness import BUILD, PATIENCE_SECONDS, wait_until
from program import PROGRAM, terminal

DEFAULTS = {"slice_bytes": 1 << 20, "share_bytes": 1 << 20, "inline_bytes": 32 << 10}


def in_force(ctl):
    tuning = ctl.json("status")["devices"][0]["tuning"]
    return {name: (one["value"], one["source"]) for name, one in tuning.items()}


def test_results_outlast_the_daemon_until_level_none(start_ctl, tmp_path):
    state = {"STATE_DIRECTORY": f"{tmp_path}:/another"}
    ctl = start_ctl(env=state)
    defaults = {**DEFAULTS, "prefetcher": in_force(ctl)["prefetcher"][0]}
    assert defaults["prefetcher"] in (1, 2, 4)
    assert in_force(ctl) == {name: (value, "default") for name, value in defaults.items()}
    assert "tuning" not in ctl.daemon.log()

    report = ctl.json("tune", "--level", "rapid")
    found = {value["name"]: value["after"] for value in report["values"]}
    assert report["file"] == str(tmp_path / "tuning.json")
    for value in report["values"]:
        assert value["before"] == defaults[value["name"]]
        assert value["candidates"] == (1 if value["before"] in (1, 4) else 2)
        assert value["wrong"] == 0
        assert (value["speedup"] is None) == (value["after"] == value["before"])
    assert in_force(ctl) == {name: (value, "search") for name, value in found.items()}
    assert [pool["used_bytes"] for pool in ctl.json("status")["pools"]] == [0, 0]

    ctl.daemon.stop()
    ctl = start_ctl(env=state)
    assert in_force(ctl) == {name: (value, "file") for name, value in found.items()}
    assert f"0 tuned (file): slice_bytes={found['slice_bytes']} " in ctl.output("status").decode()
    assert "Saved in" in ctl.output("tune", "--level", "none", "--device", "cpu").decode()
    assert {source for _, source in in_force(ctl).values()} == {"default"}
    assert json.loads((tmp_path / "tuning.json").read_text())["devices"] == []
    assert sorted(os.listdir(tmp_path)) == ["names", "tuning.json"]


def test_progress_and_gain_are_shown_and_slice_size_wins(start_ctl):
    ctl = start_ctl(config="[daemon]\nslice_size = 48K\n[quota]\ndevice_bytes = 1M")
    with terminal() as (descriptor, screen):
        with ctl.start("tune", "--level", "exhaustive", stderr=descriptor) as process:
            wait_until(lambda: screen() is not None and process.poll() is not None, "the search")
            text = process.stdout.read().decode()
        assert process.returncode == 0, screen()
        assert "100%  tuning device 0" in screen()
    assert text.count("fixed by slice_size") == 2
    assert "times as fast" in text or "none beyond the noise" in text
    assert in_force(ctl)["slice_bytes"] == (48 << 10, "configuration")
    ctl.refuses("tune", "--device", "3", saying="no device 3")


def test_a_missing_directory_is_refused_before_the_search(start_ctl, tmp_path):
    """The search itself would fail otherwise, on this quota."""
    path = tmp_path / "missing" / "file"
    ctl = start_ctl(config=f"[daemon]\ntuning_file = {path}\n[quota]\npinned_bytes = 1K")
    ctl.refuses("tune", saying=[f"{path} cannot be written", "No such file"])
    path.mkdir(parents=True)
    ctl.refuses("tune", saying="not a regular file")
    path.rmdir()
    ctl.refuses("tune", saying="pinned_bytes")


def test_the_warning_for_a_stale_entry_says_what_changed(start_ctl, tmp_path):
    config = f"[daemon]\ntuning_file = {tmp_path}/file\n[quota]\ndevice_bytes = 64K"
    start_ctl(config=config, args=["--threads", "2"]).output("tune", "--level", "rapid")
    ctl = start_ctl(config=config, args=["--threads", "3"])
    ctl.output("status")
    assert re.search('2 threads" and not ".*3 threads"', ctl.daemon.log())


def test_none_is_no_file_as_it_is_no_state_directory(start_ctl, tmp_path):
    ctl = start_ctl(config="[daemon]\ntuning_file = None\n", env={"STATE_DIRECTORY": str(tmp_path)})
    assert ctl.json("tune", "--level", "none")["file"] is None


def test_a_private_daemon_saves_nothing_and_says_so(tmp_path):
    done = subprocess.run(
        [BUILD / "bin/gpuoffloadd", "--backend", "cpu", "--", PROGRAM, "tune", "--level", "rapid"],
        env={**os.environ, "STATE_DIRECTORY": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == 0, done.stderr
    assert "only until the daemon stops" in done.stdout
    assert os.listdir(tmp_path) == []
