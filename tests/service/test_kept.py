"""The state directory: who may use it, who may read it, and how much each user may keep."""

import os
import shutil
import stat

import pytest
from service import after_mounting, run
from wire import ALICE, BOB, CAROL, KIB, MIB, User, expect, pb, refusal

TEAM = 61100


def start(service, state, config="", **options):
    return service.start(config, env={"STATE_DIRECTORY": f"{state}:/another"}, **options)


def test_owners_and_access_come_back_and_the_files_are_private(new_service, backend, tmp_path):
    first = start(new_service(), tmp_path, backend=backend, umask=0)
    alice = first.connect(ALICE)
    for name, access in (
        ("own", pb.ACCESS_OWNER),
        ("team", pb.ACCESS_GROUP),
        ("all", pb.ACCESS_EVERYONE),
    ):
        alice.publish(name, value=2, access=access, group=TEAM)
    first.connect(BOB).publish("own", value=3)
    used = alice.used(ALICE)
    first.stop()
    paths = [tmp_path / "names", *(tmp_path / "names").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}

    second = start(new_service(), tmp_path, backend=backend)
    for user, readable in (
        (BOB, {"all"}),
        (User(CAROL.uid, TEAM), {"all", "team"}),
        (ALICE, {"all", "team", "own"}),
    ):
        client = second.connect(user)
        for name in "own", "team", "all":
            if name in readable:
                assert client.sum(client.open(f"{ALICE.uid}/{name}"), 256) == 512
            else:
                expect(refusal(client.open, f"{ALICE.uid}/{name}"), "NOT_FOUND")
    for quota in "device_bytes", "kept_bytes", "names":
        assert client.used(ALICE)[quota] == used[quota] > 0
    bob = second.connect(BOB)
    assert bob.sum(bob.open("own"), 256) == 768


def test_names_that_fitted_together_come_back_in_any_order(new_service, backend, tmp_path):
    """Bob's is more than he could take after Alice. The daemon uses some of the GPU itself."""
    options = {"backend": backend, "config": "[memory]\ncpu_device_limit = 170M"}
    env = {"STATE_DIRECTORY": str(tmp_path), "GPUOFFLOAD_SIM_MEMORY_MIB": "280"}
    first = new_service().start(env=env, **options)
    first.connect(BOB).publish("large", 84 * MIB)
    first.connect(ALICE).publish("small", 20 * MIB)
    first.stop()
    second = new_service().start(env=env, **options)
    second.connect(ALICE).open("small")
    bob = second.connect(BOB)
    assert bob.sum(bob.open("large"), 84 * MIB) == 84 * MIB


def test_a_name_whose_manifest_is_damaged_shows_only_to_its_owner(new_service, tmp_path):
    first = start(new_service(), tmp_path)
    first.connect(ALICE).publish("secret")
    first.stop()
    (manifest,) = tmp_path.glob("names/*/manifest.json")
    manifest.write_text(manifest.read_text().replace("owner", "everyone"))
    second = start(new_service(), tmp_path)
    bob, alice = second.connect(BOB), second.connect(ALICE)
    expect(refusal(bob.open, f"{ALICE.uid}/secret"), "NOT_FOUND")
    expect(refusal(alice.open, "secret"), "DAMAGED", "secret", "checksum")
    assert (len(bob.status()["names"]), len(alice.status()["names"])) == (0, 1)


def test_a_user_has_a_quota_by_default(service, tmp_path):
    client = start(service, tmp_path).connect()
    limit = client.status()["users"][0]["quotas"]["kept_bytes"]["limit"]
    assert limit == shutil.disk_usage(tmp_path).total // 2 // MIB * MIB


def test_over_the_quota_the_earlier_version_stays(service, tmp_path):
    client = start(service, tmp_path, "[quota]\nkept_bytes = 1M").connect()
    for value in 1, 2:
        client.publish("table", 900 * KIB, value)
    for name, size in ("table", MIB), ("other", 200 * KIB):
        expect(
            refusal(client.publish, name, size), "OVER_QUOTA", "kept_bytes", "1 MiB", "temporary"
        )
    client.publish("other", 200 * KIB, temporary=True)
    assert client.sum(client.open("table"), 900 * KIB) == 2 * 900 * KIB
    assert client.used()["kept_bytes"] == (900 + 4 + 12) * KIB


@pytest.mark.parametrize(
    ("config", "size", "first", "words"),
    [("[quota]\nkept_bytes = unlimited", 20, 1, "a tenth"), ("", 190, 75, "other users")],
    ids=["unlimited", "automatic"],
)
def test_some_of_the_file_system_stays_free(service, tmp_path, config, size, first, words):
    script = f"mount -t tmpfs -o size={size}M none {tmp_path}"
    client = start(service, tmp_path, config, wrapper=after_mounting(script)).connect()
    client.publish("table", first * MIB)
    expect(refusal(client.publish, "more", 18 * MIB), "DISK_FULL", words, "temporary")
    assert [name["name"] for name in client.status()["names"]] == ["table"]


@pytest.mark.parametrize("loses_lock", [False, True])
def test_two_daemons_cannot_share_a_directory(service, tmp_path, loses_lock):
    start(service, tmp_path).connect().publish("table")
    if loses_lock:
        (tmp_path / "names/lock").unlink()
    result = run("--backend", "cpu", "--state-directory", tmp_path, "--", "true")
    assert result.returncode == 1 and "another gpuoffloadd" in result.stderr
    assert str(tmp_path) in result.stderr


def test_a_newer_format_is_refused_and_left_untouched(tmp_path):
    (tmp_path / "names/0-1.tmp").mkdir(parents=True)
    (tmp_path / "names/format").write_text("2\n")
    before = {path: path.stat() for path in tmp_path.rglob("*")}
    result = run("--backend", "cpu", "--state-directory", tmp_path, "--", "true")
    assert result.returncode == 1 and "format 2" in result.stderr
    assert {path: path.stat().st_ctime_ns for path in tmp_path.rglob("*")} == {
        path: facts.st_ctime_ns for path, facts in before.items()
    }


def test_a_daemon_keeps_nothing_unless_it_has_a_directory(service, build, tmp_path):
    inherited = {"STATE_DIRECTORY": str(tmp_path), "GPUOFFLOAD_STATE_DIRECTORY": str(tmp_path)}
    put = [build / "bin/gpuoffloadctl", "put", "x", "-", "--dtype", "int8"]
    assert run("--backend", "cpu", "--", *put, env=inherited, input="ab").returncode == 0
    start(service, tmp_path, "state_directory = none").connect().publish("table")
    assert os.listdir(tmp_path) == []
    given = "--backend", "cpu", "--state-directory", tmp_path / "given", "--"
    assert run(*given, *put, input="ab").returncode == 0
    assert run(*given, put[0], "get", "x", "-", "--raw").stdout == "ab"
