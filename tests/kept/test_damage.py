"""A name whose files are damaged is listed with the reason, and is neither served nor deleted."""

import shutil
import subprocess

import numpy as np
import pytest
from harness import BUILD
from keeper import read
from package import gpuoffload


def cut(size):
    return lambda path: path.write_bytes(path.read_bytes()[:size])


def replace(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new, 1))


def delete(path):
    path.unlink()


# The file, what happens to it, and words of the reason.
DAMAGE = [
    ("2.npy", replace(b"wxyz", b"wxyZ"), "2.npy does not match its checksum"),
    ("2.npy", cut(-1), "2.npy is truncated"),
    ("2.npy", cut(50), "2.npy is truncated"),
    ("1.npy", cut(0), "1.npy is truncated"),
    ("1.npy", replace(b"<i8", b"<f8"), "header of 1.npy"),
    ("1.npy", delete, "1.npy is missing"),
    ("manifest.json", replace(b'"owner"', b'"group"'), "manifest.json: it does not match"),
    ("manifest.json", cut(-2), "manifest.json: it does not match"),
    ("manifest.json", cut(0), "manifest.json: it is truncated"),
    ("manifest.json", delete, "manifest.json is missing"),
]


def publish(keeper, name):
    """Returns its folder."""
    earlier = set(keeper.names.iterdir())
    keeper.gpu.publish(name, {"a": np.arange(4), "b": np.frombuffer(b"wxyz", np.uint8)})
    (folder,) = set(keeper.names.iterdir()) - earlier
    return folder


def test_each_damaged_name_is_refused_by_name_and_left_alone(each_keeper):
    keeper = each_keeper
    keeper.start().publish("sound", [1])
    for number, (file, spoil, _) in enumerate(DAMAGE):
        folder = publish(keeper, f"spoiled {number}")
        (folder / "9.npy").write_bytes(b"perhaps of use")
        spoil(folder / file)
    files, gpu = keeper.files(), keeper.restart()
    for number, (_, _, reason) in enumerate(DAMAGE):
        name = f"spoiled {number}"
        with pytest.raises(gpuoffload.StorageError, match=f'"{name}".*{reason}.*remove it'):
            gpu.open(name)
        with pytest.raises(gpuoffload.StorageError):
            gpu.open_or_publish(name, pytest.fail)
        with pytest.raises((gpuoffload.StorageError, gpuoffload.VersionError)):
            gpu.publish(name, [1], if_version=0)
        assert keeper.entry(name)["state"] == "failed" and reason in keeper.entry(name)["problem"]
        assert reason in keeper.log()
    assert (read(gpu, "sound"), keeper.files()) == ([1], files)
    for command in "ls", "metrics", "status":
        shown = subprocess.check_output(
            [BUILD / "bin/gpuoffloadctl", command], env=keeper.client_env
        )
        assert b"spoiled 0" in shown and (command != "ls" or shown.count(b"FAILED") == len(DAMAGE))
        if command == "metrics":
            assert b'name="sound",state="ready"} 1' in shown
            assert shown.count(b'state="failed"} 1') == len(DAMAGE)

    for number in range(len(DAMAGE)):
        gpu.publish(f"spoiled {number}", [number])
    gpu = keeper.restart()
    assert [read(gpu, f"spoiled {n}") for n in range(len(DAMAGE))] == [
        [n] for n in range(len(DAMAGE))
    ]
    assert len(keeper.files()) == 3 * (len(DAMAGE) + 1)


def test_a_folder_with_no_name_of_its_own_can_still_be_removed(keeper):
    keeper.start()
    nameless, copied = publish(keeper, "nameless"), publish(keeper, "copied")
    for file in "name", "manifest.json":
        (nameless / file).write_bytes(b"\0\xff")
    shutil.copytree(copied, f"{copied}0")
    (keeper.names / "notes").write_text("not the daemon's")
    gpu = keeper.restart()
    assert read(gpu, "copied")["a"] == [0, 1, 2, 3]
    for folder in nameless, copied:
        assert keeper.entry(f"damaged-{folder.name}")["state"] == "failed"
        gpu.unpublish(f"damaged-{folder.name}")
    assert {path.name for path in keeper.names.iterdir()} == {
        "format",
        "lock",
        "notes",
        f"{copied.name}0",
    }


def test_a_name_in_a_newer_format_is_left_untouched(keeper):
    keeper.start()
    replace(b'"format": 1', b'"format": 2')(publish(keeper, "newer") / "manifest.json")
    files, gpu = keeper.files(), keeper.restart()
    for use in (
        gpu.open,
        lambda name: gpu.publish(name, [1]),
        lambda name: gpu.publish(name, [1], temporary=True),
    ):
        with pytest.raises(gpuoffload.UnsupportedError, match=r'"newer".*format 2.*upgrade'):
            use("newer")
    assert keeper.files() == files


def test_rows_are_not_acknowledged_onto_a_file_that_was_cut_meanwhile(keeper):
    gpu = keeper.start()
    cut(-8)(publish(keeper, "cut") / "1.npy")
    with pytest.raises(gpuoffload.StorageError, match=r"publish it again.*truncated"):
        gpu.append("cut", {"a": [4], "b": [4]})
    gpu.publish("cut", gpu.open("cut"))
    assert read(keeper.restart(), "cut")["a"] == [0, 1, 2, 3]


def test_a_name_whose_folder_was_deleted_meanwhile_can_be_published_again(keeper):
    gpu = keeper.start()
    shutil.rmtree(publish(keeper, "gone"))
    for _ in range(2):
        with pytest.raises(gpuoffload.StorageError, match=r"publish it again.*1.npy is missing"):
            gpu.append("gone", {"a": [4], "b": [4]})
    gpu.publish("gone", gpu.open("gone"))
    assert read(keeper.restart(), "gone")["a"] == [0, 1, 2, 3]
