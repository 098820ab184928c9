"""What comes back after a restart, and how soon."""

import errno
import json
import shutil
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from docs.manual import block
from harness import BUILD, ROOT, wait_until
from keeper import read
from numpy.testing import assert_array_equal
from package import DTYPES, gpuoffload

KIB, MIB = 1 << 10, 1 << 20


def rescue(folder):
    namespace = {}
    exec(block("docs/internals/storage.md", "def rescue").text, namespace)
    return namespace["rescue"](folder)


def ctl(keeper, *arguments):
    command = [BUILD / "bin" / "gpuoffloadctl", *arguments]
    return subprocess.check_output(command, env=keeper.client_env, text=True)


def test_every_kind_of_array_comes_back_and_numpy_can_read_its_files(each_keeper):
    gpu, values = each_keeper.start(), np.arange(24).reshape(2, 3, 4)
    arrays = {dtype: values.astype(dtype) for dtype in DTYPES}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3)), "deep": np.ones((1,) * 64)}
    arrays |= {'../größe "/': np.asfortranarray(values)}
    name = '..größe "\\'
    gpu.publish(name, {**arrays, '../größe "/': gpu.to_device(arrays['../größe "/'])})
    gpu.append(name, {"int8": arrays["int8"], "empty": np.ones((2, 3))})
    version = gpu.update(name, {"bool": [True]})
    arrays |= {"int8": np.tile(arrays["int8"], (2, 1, 1)), "empty": np.ones((2, 3))}
    arrays |= {"bool": np.array([True])}
    gpu.publish("scratch", [1], temporary=True)
    before = each_keeper.entry(name)

    gpu = each_keeper.restart()
    opened = gpu.open(name)
    assert (list(opened), opened.version, read(gpu, "scratch")) == (list(arrays), version, None)
    for key, array in arrays.items():
        assert_array_equal(opened[key].to_numpy(), array, strict=True)
    del opened
    assert each_keeper.entry(name) == before

    (folder,) = each_keeper.names.glob("*-*")
    rescued, manifest = rescue(folder), json.loads((folder / "manifest.json").read_text())
    assert len(list(folder.glob("*.npy"))) == len(arrays)
    for entry in manifest["arrays"]:
        array, loaded = arrays[entry["key"]], np.load(folder / entry["file"])
        assert int(entry["crc32"], 16) == zlib.crc32(array.tobytes("A"))
        for found in loaded, rescued[entry["key"]]:
            assert found.dtype == ("V2" if entry["key"] == "bfloat16" else array.dtype)
            assert_array_equal(found.view(array.dtype), array, strict=True)

    damaged = folder / next(each["file"] for each in manifest["arrays"] if each["key"] == "int8")
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    with pytest.warns(UserWarning, match="'int8' is damaged"):
        rescue(folder)
    damaged.write_bytes(damaged.read_bytes()[:-3])
    with pytest.warns(UserWarning, match="'int8' is damaged"):
        assert rescue(folder)["int8"].size == arrays["int8"].size - 3


def test_an_array_of_several_pieces_comes_back(each_keeper):
    data = np.random.default_rng(0).integers(0, 256, 26 * MIB + 5, np.uint8)
    gpu = each_keeper.start()
    gpu.publish("large", data[: 17 * MIB + 3], reserve=len(data))
    gpu.append("large", data[17 * MIB + 3 :])
    assert np.array_equal(each_keeper.restart().open("large").to_numpy(), data)


def test_a_table_keeps_its_rule_and_its_room(keeper):
    keeper.start().publish("table", {"a": [1], "b": [2]}, reserve=1000)
    gpu = keeper.restart()
    with pytest.raises(ValueError, match="one length"):
        gpu.append("table", {"a": [3]})
    assert gpu.append("table", {"a": [3], "b": [4]}) == 2
    assert gpu.update("table", {"b": [5, 6]}) == 3
    assert keeper.entry("table")["reserved_bytes"] == 2 * 8000
    assert read(keeper.restart(), "table") == {"a": [1, 3], "b": [5, 6]}


def test_removing_a_name_or_making_it_temporary_removes_its_files(keeper):
    gpu = keeper.start()
    for name in "removed", "temporary":
        gpu.publish(name, [1])
    gpu.unpublish("removed")
    gpu.publish("temporary", [2], temporary=True)
    gpu.append("temporary", [3])
    assert sorted(path.name for path in keeper.names.iterdir()) == ["format", "lock"]
    assert gpu.status()["users"][0]["quotas"]["kept_bytes"]["used"] == 0
    gpu.publish("temporary", [4])
    assert [read(keeper.restart(), name) for name in ("removed", "temporary")] == [None, [4]]


def test_no_number_comes_back_after_a_restart(keeper):
    """Otherwise a writer would take another's new data for the version that it had read."""
    gpu, last = keeper.start(), {}
    for _ in range(3):
        for name in "damaged", "removed", "temporary":
            number = gpu.publish(name, [1], temporary=name == "temporary")
            assert number > last.get(name, 0)
            last[name] = number
        gpu.unpublish("removed")
        (manifest,) = keeper.names.glob("*/manifest.json")
        manifest.unlink()
        gpu = keeper.restart()


def test_a_query_waits_for_its_own_name_only_and_the_status_shows_progress(keeper):
    gpu = keeper.start()
    gpu.publish("small", [1, 2])
    gpu.publish("slow", {"first": np.ones(32 * KIB, np.int8), "held": np.ones(96 * KIB, np.int8)})
    keeper.disk.held_size = 64 * KIB
    gpu = keeper.restart()
    wait_until(lambda: keeper.entry("slow")["loaded_bytes"] == 32 * KIB, "the first array")
    assert keeper.entry("slow")["state"] == keeper.entry("small")["state"] == "loading"
    assert "loading 25%" in ctl(keeper, "status")
    assert read(gpu, "small") == [1, 2]
    with pytest.raises(TimeoutError, match="32768 of 131072"):
        gpu.open("slow", timeout=0.01)
    with ThreadPoolExecutor() as pool:
        opening, appending = (
            pool.submit(gpu.open, "slow"),
            pool.submit(gpu.append, "slow", {"first": [1]}),
        )
        # This outlasts the time that a daemon has for an answer.
        with pytest.raises(TimeoutError):
            opening.result(3.2)
        keeper.disk.held_size = 0
        assert (opening.result()["held"].sum(), appending.result()) == (96 * KIB, 2)


def test_a_slow_save_holds_up_nothing_else_and_shows_only_when_it_is_done(keeper):
    gpu = keeper.start()
    gpu.publish("slow", np.ones(1, np.int8))
    keeper.disk.held_size = 64 * KIB
    with ThreadPoolExecutor() as pool:
        appending = pool.submit(gpu.append, "slow", np.ones(MIB, np.int8))
        wait_until(lambda: keeper.disk.held, "the write")
        gpu.publish("other", [2])
        assert (read(gpu, "slow"), read(gpu, "other"), appending.done()) == ([1], [2], False)
        keeper.disk.held_size = 0
        assert appending.result() == 2


def test_a_change_whose_client_leaves_is_taken_back(keeper):
    gpu = keeper.start()
    gpu.publish("left", np.ones(1, np.int8))
    before, keeper.disk.held_size = keeper.files(), 64 * KIB
    with ThreadPoolExecutor() as pool, gpuoffload.connect(keeper.socket) as leaver:
        pool.submit(leaver.append, "left", np.ones(33 * MIB, np.int8))
        wait_until(lambda: keeper.disk.held, "the write")
    wait_until(lambda: gpu.status()["totals"]["clients"] == 1, "the client to go")
    keeper.disk.held_size = 0
    wait_until(lambda: gpu.status()["totals"]["queued_operations"] == 0, "the change to end")
    assert (read(gpu, "left"), keeper.files()) == ([1], before)


def test_stopping_while_names_load_loses_none(keeper):
    gpu = keeper.start()
    for number in range(3):
        gpu.publish(str(number), np.full(128 * KIB, number, np.int8))
    keeper.disk.held_size = 64 * KIB
    keeper.restart().close()
    wait_until(lambda: keeper.disk.held, "the read")
    keeper.process.terminate()
    wait_until(lambda: "stopping" in keeper.log(), "the signal")
    keeper.disk.held_size = 0
    keeper.stop()
    keeper.start()
    wait_until(lambda: {each["state"] for each in keeper.gpu.status()["names"]} == {"ready"}, "all")
    assert [keeper.gpu.open(str(number)).max() for number in range(3)] == [0, 1, 2]


def test_a_name_that_no_longer_fits_waits_on_disk_until_it_does(keeper):
    gpu = keeper.start()
    gpu.publish("large", np.ones(3 * MIB, np.int8))
    gpu.publish("roomy", np.ones(3 * MIB, np.int8), reserve=20 * MIB)
    before = keeper.files()
    gpu = keeper.restart("[memory]\ncpu_device_limit = 5M")
    assert gpu.open("roomy").sum() == 3 * MIB
    for use in gpu.open, lambda name: gpu.append(name, [1]):
        with pytest.raises(MemoryError, match="does not fit device 0"):
            use("large")
    assert "does not fit" in keeper.entry("large")["problem"] and keeper.files() == before
    gpu.unpublish("roomy")
    assert gpu.open("large").sum() == 3 * MIB


def test_a_passing_shortage_while_it_loads_does_not_freeze_a_name(keeper):
    keeper.start().publish("large", np.ones(3 * MIB, np.int8))
    keeper.gpu.publish("in the way", np.ones(3 * MIB, np.int8))
    gpu = keeper.restart("[memory]\ncpu_device_limit = 5M")
    wait_until(lambda: keeper.entry("large")["state"] == "failed", "the loading to fail")
    gpu.unpublish("in the way")
    with keeper.failing(0, errno.EMFILE), pytest.raises(gpuoffload.Error, match="descriptors"):
        gpu.open("large")
    assert gpu.append("large", []) == 2


def test_a_name_returns_to_its_own_device_or_else_to_the_default(each_keeper):
    if each_keeper.backend != "cuda":
        pytest.skip("it needs several devices")
    two = {"GPUOFFLOAD_SIM_DEVICES": "2"}
    gpu = each_keeper.start(env=two)
    for device in range(3):
        gpu.publish(str(device), [device], device=device)
    gpu = each_keeper.restart(backend="cpu")
    gpu.append("1", [7])
    gpu = each_keeper.restart("[cuda]\ngpus = 1", env=two)
    assert [gpu.open(name).device for name in "012"] == [0, 0, 1]
    gpu = each_keeper.restart(env=two)
    assert ([gpu.open(name).device for name in "012"], read(gpu, "1")) == ([0, 1, 2], [1, 7])


@pytest.mark.parametrize("devices", [(0, 1), (1, 0)])
def test_a_name_that_has_lost_its_gpu_pushes_no_other_out(each_keeper, devices):
    if each_keeper.backend != "cuda":
        pytest.skip("it needs several devices")
    gpu = each_keeper.start(env={"GPUOFFLOAD_SIM_DEVICES": "2"})
    for device in devices:
        gpu.publish(str(device), np.ones(3 * MIB, np.int8), device=device)
    each_keeper.restart("[memory]\ndevice_limit = 5M")
    wait_until(lambda: each_keeper.entry("1")["state"] == "failed", "the displaced name to fail")
    assert each_keeper.gpu.open("0").size == 3 * MIB


def test_the_stored_sample_of_format_1_opens(keeper):
    """Its names are root's, and anyone may open them."""
    shutil.copytree(ROOT / "tests/release/stored/names-1", keeper.names)
    gpu = keeper.start()
    assert read(gpu, "0/docs") == {
        "vectors": [[0, 1], [2, 3], [4, 5]],
        "live": [True, False, True],
        "half": [0.5, 1.5, 2.5],
    }
    assert read(gpu, "0/größe") == np.array([[1, 2, 3], [4, 5, 6]], "datetime64[D]").tolist()
    docs, plain = keeper.entry("docs"), keeper.entry("größe")
    assert [key["dtype"] for key in docs["keys"]] == ["float32", "bool", "bfloat16"]
    assert (docs["version"], docs["access"], docs["reserved_bytes"]) == (3, "everyone", 100 * 11)
    assert (plain["fortran_order"], plain["unit"]) == (True, "datetime64[D]")


def test_a_name_that_came_back_without_its_room_still_grows(keeper):
    keeper.start().publish("roomy", np.ones(10), reserve=5_000_000)
    keeper.stop()
    gpu = keeper.start("[memory]\ncpu_device_limit = 32M")
    gpu.append("roomy", np.ones(1000))
    assert gpu.open("roomy").sum() == 1010
