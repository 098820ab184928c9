"""A configuration and a tuning file that an earlier release stored still mean what they did."""

import grp
import json
import os
import pwd
import re

import pytest
from common import CTL, DAEMON, STORED, output
from harness import ROOT, Daemon
from service import simulated

GPUS = {"SMS": 1, "MEMORY_MIB": 1024}
CONFIGURATION, TUNING = STORED / "configuration.conf", STORED / "tuning-1.json"


def configuration_effects(config, folder):
    """What can be seen of a daemon that has this file and no options."""
    user, group = pwd.getpwuid(os.geteuid()).pw_name, grp.getgrgid(os.getegid()).gr_name
    text = config.read_text().replace("[user root]", f"[user {user}]")
    (folder / "config").write_text(text.replace("group = root", f"group = {group}"))
    script = """stat -c '"%n %a"' *.socket
        "$0" status --json
        "$0" tune --level none --device cpu --json"""
    command = [DAEMON, "--config", "config", "--", "sh", "-ec", script, CTL]
    lines = output(*command, cwd=folder, env=simulated(**GPUS, DEVICES=3)).splitlines()
    socket, status, tuned = map(json.loads, lines)
    *gpus, cpu = status["devices"]
    return {
        "socket": socket,
        "tuning_file": tuned["file"],
        "gpus": [gpu["uuid"] for gpu in gpus],
        "cpu": cpu["detail"],
        "slice_bytes": cpu["tuning"]["slice_bytes"]["value"],
        "pools": [pool["limit_bytes"] for pool in status["pools"]],
        **{name: quota["limit"] for name, quota in status["users"][0]["quotas"].items()},
    }


def tuning_daemon(path):
    """Its small quotas keep a search short."""
    config = f"[daemon]\ntuning_file = {path}\n[quota]\ndevice_bytes = 64K\npinned_bytes = 256K\n"
    return Daemon("cuda", config, simulated(**GPUS))


def tune(path, *options):
    """Searches, by default on a GPU and the CPU, and returns the entries that the file then has."""
    with tuning_daemon(path) as daemon:
        output(CTL, "tune", "--level", "rapid", *options, env=daemon.client_env)
    return json.loads(path.read_text())["devices"]


def test_the_package_has_the_version_of_the_programs():
    packaged = re.match(r"gpuoffload \((.*?)\)", (ROOT / "debian/changelog").read_text())[1]
    assert output(DAEMON, "--version").split()[1] == packaged


def test_the_configuration_is_accepted():
    output(DAEMON, "--check-config", "--config", CONFIGURATION)


def test_the_configuration_has_the_same_effects(tmp_path):
    stored = json.loads((STORED / "configuration-effects.json").read_text())
    today = configuration_effects(CONFIGURATION, tmp_path)
    assert {key: today.get(key) for key in stored} == stored


@pytest.fixture
def tuning():
    return json.loads(TUNING.read_text())


@pytest.fixture(scope="module")
def own_entries(tmp_path_factory):
    """As this build writes them for this machine."""
    return tune(tmp_path_factory.mktemp("tuning") / "tuning.json")


def test_every_tuned_value_takes_effect(tuning, own_entries, tmp_path):
    """An entry holds for one device, driver and kernel build, so it is given today's."""
    for entry, own in zip(tuning["devices"], own_entries, strict=True):
        entry.update({key: own[key] for key in ("name", "uuid", "driver", "kernels")})
    (tmp_path / "file").write_text(json.dumps(tuning))
    with tuning_daemon(tmp_path / "file") as daemon:
        status = json.loads(output(CTL, "status", "--json", env=daemon.client_env))
        assert "ignoring" not in daemon.log()
    for entry, device in zip(tuning["devices"], status["devices"], strict=True):
        assert entry["values"]
        for name, value in entry["values"].items():
            in_force = device["tuning"][name]
            assert (in_force["value"], in_force["source"]) == (value, "file")


def test_the_tuning_file_opens_as_it_is(tmp_path):
    (tmp_path / "file").write_bytes(TUNING.read_bytes())
    with tuning_daemon(tmp_path / "file") as daemon:
        output(CTL, "ls", env=daemon.client_env)
        for warning in re.findall("ignoring.*", daemon.log()):
            assert re.search("for other devices|another driver or kernel build", warning)


def test_entries_for_other_devices_survive_a_save(tuning, tmp_path):
    for entry in tuning["devices"]:
        entry["name"] = f"Another {entry['name']}"
    (tmp_path / "file").write_text(json.dumps(tuning))
    saved = tune(tmp_path / "file", "--device", "cpu")
    assert [entry for entry in saved if entry in tuning["devices"]] == tuning["devices"]
    assert len(saved) == len(tuning["devices"]) + 1
