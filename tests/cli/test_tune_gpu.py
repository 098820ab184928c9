"""gpuoffloadctl tune on simulated GPUs, whose timings mean nothing."""

import contextlib
import itertools
import json
import subprocess

import numpy as np

SIMULATOR = {
    "GPUOFFLOAD_SIM_SMS": "1",
    "GPUOFFLOAD_SIM_DEVICES": "2",
    "GPUOFFLOAD_SIM_FORBID_MAIN_THREAD": "1",
}


def start(start_ctl, directory, **settings):
    config = f"[daemon]\ntuning_file = {directory}/file\n[memory]\npinned_limit = 8M"
    return start_ctl("cuda", config, {**SIMULATOR, **settings})


def sources(ctl):
    devices = ctl.json("status")["devices"]
    return [{one["source"] for one in device["tuning"].values()} for device in devices]


def test_each_gpu_has_its_own_entry_for_one_driver(start_ctl, tmp_path):
    ctl = start(start_ctl, tmp_path)
    report = ctl.json("tune", "--level", "rapid", "--device", "1")
    tried = {value["name"]: (value["candidates"], value["wrong"]) for value in report["values"]}
    assert tried == dict.fromkeys(["device_slice_bytes", "host_slice_bytes", "warps"], (2, 0))
    ctl.json("tune", "--level", "none", "--device", "0")

    ctl = start(start_ctl, tmp_path)
    assert sources(ctl) == [{"default"}, {"file"}, {"default"}]
    assert "ignoring" not in ctl.daemon.log()

    ctl = start(start_ctl, tmp_path, GPUOFFLOAD_SIM_DRIVER_VERSION="99000")
    assert sources(ctl) == [{"default"}, {"old file"}, {"default"}]
    assert "for device 1 are old: it was tuned with another driver" in ctl.daemon.log()

    # The values in a file reach the launches, and leave the results alone.
    document = json.loads((tmp_path / "file").read_text())
    array = np.random.default_rng(1).normal(size=300_001)
    results, launches = [], []
    for warps in 16, 1024:
        document["devices"][0]["values"] = {"warps": warps}
        (tmp_path / "file").write_text(json.dumps(document))
        ctl = start(start_ctl, tmp_path, GPUOFFLOAD_SIM_STATS=str(tmp_path / f"{warps}"))
        results.append(ctl.reduce("sum", array, "--device", "1"))
        ctl.daemon.stop()
        lines = (tmp_path / f"{warps}").read_text().splitlines()
        launches.append([line for line in lines if line.startswith("launch rows")][-1])
    assert results[0] == results[1]
    assert launches[0] != launches[1]


def test_an_unusable_gpu_does_not_keep_the_others_from_being_tuned(start_ctl, tmp_path):
    ctl = start(start_ctl, tmp_path, GPUOFFLOAD_SIM_UNUSABLE_DEVICE="0")
    out, err = ctl.run("tune", "--level", "none", "--json", status=1)
    assert [json.loads(line)["device"] for line in out.splitlines()] == [1, 2]
    assert "device 0 is unusable" in err


def test_a_gpu_that_gives_other_bits_fails_the_command(start_ctl, tmp_path):
    trigger = tmp_path / "trigger"
    ctl = start(start_ctl, tmp_path, GPUOFFLOAD_SIM_CORRUPT_KERNEL=str(trigger))
    ctl.output("ls")
    with ctl.running("tune", "--level", "rapid", "--device", "0", "--json") as process:
        # A GPU that was always wrong in the same way would agree with itself.
        for change in itertools.cycle([trigger.touch, trigger.unlink]):
            change()
            with contextlib.suppress(subprocess.TimeoutExpired):
                out, err = process.communicate(timeout=0.003)
                break
    assert process.returncode == 1 and b"different results" in err
    assert any(value["wrong"] for value in json.loads(out)["values"])
