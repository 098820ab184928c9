"""The tuning file in every state, and searches that are refused or cut short."""

import json
import os
import signal
import subprocess

import pytest
from harness import BUILD, wait_until
from service import Service, after_mounting
from wire import ALICE, expect, pb

RAPID, NONE = {"level": pb.TUNE_LEVEL_RAPID}, {"level": pb.TUNE_LEVEL_NONE}
LONG = {"level": pb.TUNE_LEVEL_EXHAUSTIVE}
QUICK = "[quota]\ndevice_bytes = 64K\n"


def start(service, path, **options):
    return service.start(f"tuning_file = {path}\n{QUICK}", **options).connect()


def inline_bytes(client):
    return client.status()["devices"][0]["tuning"]["inline_bytes"]


@pytest.fixture(scope="module")
def saved():
    """A file that this daemon wrote, with one value changed."""
    with Service() as service:
        start(service, service.directory / "file").call(tune=RAPID)
        document = json.loads((service.directory / "file").read_text())
    document["devices"][0]["values"] = {"inline_bytes": 12345, "slice_bytes": 1 << 20}
    return json.dumps(document, indent=2)


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("\n", "\r\n", None),
        ('{\n  "format"', '\ufeff{"format"', None),
        ("]\n}", "", "damaged"),
        ("12345", '12345, "inline_bytes": 12345', "duplicate"),
        ('"devices"', '"things"', "damaged"),
        ('"devices": [', '"devices": [1, null, [], {}, ', None),
        ("gpuoffload-tuning", "other", "not a tuning file"),
        ('"version": 1', '"version": 2', "version, 2, is newer"),
        ('"version": 1', '"version": "1"', "version is not a whole number"),
        ('"name": "', '"name": "Another ', "for other devices"),
        ('"values"', '"knobs"', "no values"),
        ("slice_bytes", "slice\\u001b", "no value called"),
        ("1048576", "0", "slice_bytes is 0, not from 262144 to 4194304"),
        ("1048576", "-1048576", "slice_bytes is -1048576"),
        ("1048576", "4194305", "slice_bytes is 4194305"),
        ("1048576", "1" + "0" * 30, "damaged"),
        ("1048576", "1048576.5", "not a whole number"),
    ],
)
def test_a_file_is_checked_before_use(service, saved, old, new, warning):
    assert old in saved
    (service.directory / "file").write_bytes(saved.replace(old, new).encode())
    client = start(service, service.directory / "file")
    if warning:
        assert inline_bytes(client) == {"value": 32768, "source": "default"}
        assert warning in service.log()
        assert "\x1b" not in service.log()
    else:
        assert inline_bytes(client) == {"value": 12345, "source": "file"}
        assert "ignoring" not in service.log()


@pytest.mark.parametrize("member", ["kernels", "driver"])
def test_another_build_s_values_are_used_where_they_still_apply(service, saved, member):
    document = json.loads(saved)
    document["devices"][0][member] = "older"
    document["devices"][0]["values"] |= {"slice_bytes": 1, "dropped_since": 5}
    (service.directory / "file").write_text(json.dumps(document))
    client = start(service, service.directory / "file")
    assert inline_bytes(client) == {"value": 12345, "source": "old file"}
    assert client.status()["devices"][0]["tuning"]["slice_bytes"]["source"] == "default"
    assert "dropped_since" in service.log() and '"older" and not' in service.log()
    command = [BUILD / "bin" / "gpuoffloadctl", "status", "--socket", service.socket]
    assert b"0 tuned (old file): inline_bytes=12345" in subprocess.check_output(command)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink(path, path)])
def test_what_cannot_be_read_is_neither_used_nor_replaced(service, make):
    make(service.directory / "file")
    client = start(service, service.directory / "file")
    expect(client.ask(tune=NONE), "DENIED", "nothing has changed", service.directory / "file")
    assert "ignoring the tuning file" in service.log()


def test_saving_loses_nothing(service, saved):
    path = service.directory / "file"
    path.write_text("someone's notes")
    client = start(service, path)
    client.call(tune=NONE)
    assert (service.directory / "file.rejected").read_text() == "someone's notes"

    path.write_text(saved.replace('"name": "', '"name": "Another '))
    (other,) = json.loads(path.read_text())["devices"]
    for _ in range(2):
        client.call(tune=RAPID)
        assert json.loads(path.read_text())["devices"][:-1] == [other]


def test_a_full_disk_leaves_the_old_file_and_values(service, saved):
    disk, old = service.directory / "disk", service.directory / "old"
    disk.mkdir()
    old.write_text(saved)
    script = f"mount -t tmpfs -o size=1 tmpfs {disk}; cp {old} {disk}/file"
    client = start(service, disk / "file", wrapper=after_mounting(script))
    expect(client.ask(tune=RAPID), "DISK_FULL", disk / "file", "No space left")
    assert inline_bytes(client) == {"value": 12345, "source": "file"}
    assert os.listdir(service.proc(f"root{disk}")) == ["file"]
    assert service.proc(f"root{disk}/file").read_text() == saved


def test_only_administrators_may_tune(service):
    expect(service.start().connect(ALICE).ask(tune=NONE), "DENIED", "only root")


@pytest.mark.parametrize("quota", ["device_bytes", "pinned_bytes"])
def test_the_memory_is_charged(service, quota):
    client = service.start(f"[quota]\n{quota} = 1K").connect()
    expect(client.ask(tune=RAPID), "OVER_QUOTA", quota)
    assert +client.used() == {"connections": 1}


def test_one_search_at_a_time_and_it_ends_with_its_client(service):
    path = service.directory / "file"
    first, second = service.start(f"tuning_file = {path}").connect(), service.connect()
    ids = first.send(first.request(tune=LONG), first.request(tune=NONE))
    expect(first.wait(ids[1]), "BUSY", f"client {first.welcome.client}")
    assert second.call(tune_progress={}).number == 100
    wait_until(lambda: 0 < first.call(tune_progress={}).number < 100, "progress")
    assert {"device_bytes", "pinned_bytes"} <= set(+second.used())
    first.close()
    wait_until(lambda: +second.used() == {"connections": 1}, "the memory to come back")
    assert inline_bytes(second)["source"] == "default"

    search = second.submit(tune=LONG)
    second.ping()
    service.process.send_signal(signal.SIGTERM)
    expect(second.wait(search), "SHUT_DOWN")
    service.exits(0)
    assert not path.exists()
