"""put, get, ls, rm and reducing by name."""

import grp
import io
import os
import resource
import shutil
import signal
import stat
from pathlib import Path

import numpy as np
import pytest
from expected import EVERY_OP, assert_close, assert_like_numpy
from harness import BUILD, wait_until
from program import DTYPES, PROGRAM, assert_is_text, npy, sample, terminal


def load(contents):
    return np.load(io.BytesIO(contents))


@pytest.mark.parametrize(
    "array",
    [
        *(sample(dtype, (3, 5)) for dtype in DTYPES),
        np.asfortranarray(sample("float32", (2, 3, 2, 4, 3))),
        sample("float64", 9).astype(">f8"),
        np.array(7),
        np.zeros((2, 0)),
    ],
)
def test_get_returns_what_put_stored(ctl, tmp_path, array):
    native = array.astype(array.dtype.newbyteorder("="))
    assert ctl.output("put", "kept", array) == b""
    assert ctl.output("get", "kept", "copy.npy") == b""
    assert (tmp_path / "copy.npy").read_bytes() == npy(native)


@pytest.mark.parametrize("count", [0, 2**19, 600_001])
def test_pipes_larger_than_the_pinned_quota(start_ctl, count):
    ctl, array = start_ctl("cpu", "[quota]\npinned_bytes = 2M\n"), np.arange(count)
    for options, contents in [([], npy(array)), (["--dtype", "int64"], array.tobytes())]:
        ctl.output("put", "piped", "-", *options, input=contents)
        assert ctl.output("get", "piped", "-") == npy(array)
        assert ctl.json("ls")[0]["bytes"] == array.nbytes


def test_bfloat16_comes_back_as_float32_or_raw(cpu_ctl):
    halves = np.arange(2**16, dtype=np.uint16)
    cpu_ctl.output("put", "halves", "-", "--dtype", "bfloat16", input=halves.tobytes())
    out, err = cpu_ctl.run("get", "halves", "-")
    assert "float32" in err and load(out).dtype == np.float32
    assert load(out).tobytes() == (halves.astype(np.uint32) << 16).tobytes()
    assert cpu_ctl.output("get", "halves", "-", "--raw") == halves.tobytes()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(6, 7), (2, 3, 2, 2, 3)])
def test_reducing_by_name(ctl, shape, order):
    array, query = (
        np.asarray(sample("int32", shape) // 30, order=order),
        sample("float32", shape[-1]),
    )
    ctl.output("put", "table", array)
    assert_like_numpy(ctl.reduce(EVERY_OP, "@table"), array)
    assert_like_numpy(ctl.reduce("sum,argmin", "@table", "--axis", 1), array, 1)
    got = ctl.reduce("dot", "@table", "--with", query, "--axis", -1)["dot"]
    assert_close(got, array @ query.astype(float))
    assert ctl.reduce("dot", array, "--with", "@table") == {"dot": (array**2).sum()}
    ctl.refuses("reduce", "sum", "@table", "--dtype", "int8", saying=["int32", "int8"])


def test_a_name_is_reduced_on_its_own_device(start_ctl):
    ctl = start_ctl("cuda", env={"GPUOFFLOAD_SIM_DEVICES": "2"})
    for device in (0, 1, "cpu"):
        ctl.output("put", f"on-{device}", np.arange(5), "--device", device)
        assert ctl.reduce("sum", f"@on-{device}") == {"sum": 10}
        assert ctl.output("get", f"on-{device}", "-") == npy(np.arange(5))
    assert [name["device"] for name in ctl.json("ls")] == [0, 1, 2]
    ctl.refuses("reduce", "sum", "@on-1", "--device", 0, saying=["device 1", "device 0"])


def test_a_name_may_be_written_as_for_reduce(cpu_ctl):
    cpu_ctl.output("put", "@marked", "-", input=npy([4]))
    assert cpu_ctl.output("get", "marked", "-") == cpu_ctl.output("get", "@marked", "-")
    cpu_ctl.output("rm", "@marked")
    cpu_ctl.refuses("rm", "marked", saying="no name")


def test_ls_and_rm(start_ctl):
    ctl, group = start_ctl(), grp.getgrgid(os.getgid())
    assert (ctl.output("ls"), ctl.json("ls")) == (b"", [])
    ctl.output("put", "c", np.ones(3), "--access", f"group:{group.gr_name}")
    ctl.output("put", "b", np.ones(9))
    ctl.output("put", "b", np.ones((512, 3), np.int8, order="F"), "--access", "everyone")
    ctl.output("put", "a", np.array(1), "--access", "owner")
    keys = ("name", "shape", "fortran_order", "access", "gid")
    assert [tuple(name[key] for key in keys) for name in ctl.json("ls")] == [
        ("a", [], False, "owner", None),
        ("b", [512, 3], True, "everyone", None),
        ("c", [3], False, "group", group.gr_gid),
    ]
    assert [" ".join(line.split()) for line in ctl.output("ls").decode().splitlines()] == [
        "NAME DTYPE SHAPE SIZE DEVICE ACCESS READERS VERSION STATE",
        "a int64 () 8 B 0 owner 0 1 temporary",
        "b int8 (512, 3) F 1.5 KiB 0 everyone 0 2 temporary",
        f"c float64 (3,) 24 B 0 group:{group.gr_name} 0 1 temporary",
    ]
    assert ctl.output("rm", "b") == b""
    assert [name["name"] for name in ctl.json("ls")] == ["a", "c"]
    ctl.refuses("rm", "absent", saying="absent")
    ctl.refuses("get", "absent", "copy.npy", saying="absent")
    assert not (ctl.directory / "copy.npy").exists()


def test_put_says_when_it_does_not_fit(start_ctl):
    ctl = start_ctl("cpu", "[quota]\ndevice_bytes = 2M\n")
    ctl.refuses("put", "large", np.zeros(2**19), saying=["4.0 MiB", "does not fit", "quota"])


def test_waiting_for_a_name(start_ctl):
    ctl = start_ctl()
    ctl.refuses("reduce", "sum", "@late", "--wait", 0.01, saying="late")
    with ctl.running("reduce", "sum", "@late", "--wait", 100) as waiting:
        wait_until(lambda: ctl.json("status")["totals"]["clients"] == 2, "it to connect")
        ctl.output("put", "late", np.arange(4))
        assert waiting.communicate() == (b"sum  6\n", b"")


def test_names_stay_text(start_ctl):
    ctl, name = start_ctl(), '-é"\\\u202e名 x'
    ctl.output("put", "--", name, np.ones(2))
    assert ctl.json("ls")[0]["name"] == name
    for args in (["ls"], ["status"], ["metrics"], ["ls", "--json"], ["status", "--json"]):
        assert_is_text(ctl.output(*args))
    assert r'-é"\\\u202e名 x' in ctl.output("ls").decode()
    ctl.refuses("put", "a\x1b[2J\n", np.ones(2), saying="control")


def test_get_replaces_a_file_as_a_write_would(cpu_ctl, tmp_path):
    cpu_ctl.output("put", "kept", "-", input=npy([1]))
    (tmp_path / "file").write_text("old")
    (tmp_path / "file").chmod(0o606)
    (tmp_path / "link").symlink_to("file")
    cpu_ctl.output("get", "kept", "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "file").read_bytes() == npy([1])
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o606

    os.mkfifo(tmp_path / "fifo")
    with cpu_ctl.running("get", "kept", "fifo") as process:
        assert (tmp_path / "fifo").read_bytes() == npy([1])
        assert process.wait() == 0
    cpu_ctl.refuses("get", "kept", "no/such.npy", saying=["no/such.npy", "No such file"])
    cpu_ctl.refuses("get", "kept", tmp_path, saying="Is a directory")
    with terminal() as (display, _):
        cpu_ctl.refuses("get", "kept", "-", stdout=display, saying="terminal")


def test_a_get_that_cannot_finish_leaves_the_old_file(cpu_ctl, tmp_path):
    cpu_ctl.output("put", "kept", "-", input=npy(np.zeros(100_000)))
    (tmp_path / "copy.npy").write_text("old")
    cpu_ctl.refuses(
        *("get", "kept", "copy.npy"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        saying=["copy.npy", "File too large"],
    )
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("copy.npy", "old")]


def has_unnamed_files(directory):
    try:
        os.close(os.open(directory, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


def has_file_open_in(process, directory):
    try:
        descriptors = Path(f"/proc/{process.pid}/fd").iterdir()
        return any(os.readlink(fd).startswith(f"{directory}/") for fd in descriptors)
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_get_leaves_nothing(start_ctl, tmp_path, number):
    if number == signal.SIGKILL and not has_unnamed_files(tmp_path):
        pytest.skip("this file system has no O_TMPFILE")
    hold, release = tmp_path / "hold", tmp_path / "release"
    env = {"GPUOFFLOAD_SIM_PIN_HOLD": str(hold), "GPUOFFLOAD_SIM_PIN_RELEASE": str(release)}
    ctl, folder = start_ctl("cuda", env=env), tmp_path / "folder"
    ctl.output("put", "kept", np.ones(10))
    folder.mkdir()
    hold.touch()
    with ctl.running(
        *("get", "kept", folder / "copy.npy"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: has_file_open_in(process, folder), "the file to be opened")
        process.send_signal(number)
        assert process.wait() == -number
    release.touch()
    assert list(folder.iterdir()) == []


def test_another_user_sees_only_what_is_shared(start_ctl):
    if os.geteuid() != 0:
        pytest.skip("a second user needs root")
    ctl = start_ctl("cpu", "[daemon]\nsocket_mode = 0666\n")
    ctl.output("put", "private", np.arange(3))
    ctl.output("put", "shared", np.arange(4), "--access", "group:65534")
    # A copy, since the other user may not be able to reach the build directory.
    public = ctl.daemon.directory
    shutil.copy(BUILD / "lib" / "libgpuoffload.so.0", public)
    ctl.env["LD_LIBRARY_PATH"] = str(public)
    other = {"user": 65534, "group": 65534, "executable": shutil.copy(PROGRAM, public)}
    for path in public.glob("*gpuoffload*"):
        path.chmod(0o755)
    ctl.directory = public

    listed = [line.split()[0] for line in ctl.output("ls", **other).splitlines()]
    assert listed == [b"NAME", b"root/shared"]
    assert ctl.reduce("sum", "@root/shared", **other) == {"sum": 6}
    ctl.refuses("get", "root/private", "-", saying="private", **other)
    ctl.refuses("rm", "root/shared", saying="administrator", **other)


def test_put_append_and_update_with_keys(start_ctl, tmp_path):
    ctl = start_ctl("cpu")
    for file, array in {
        "v": np.ones((3, 2)),
        "l": np.ones(3, bool),
        "all": np.zeros(6, bool),
    }.items():
        np.save(tmp_path / f"{file}.npy", array)
    files = "vectors=v.npy", "live=l.npy"
    assert ctl.json("put", "docs", *files, "--reserve", "100") == {"version": 1}
    assert ctl.json("append", "docs", *files, "--if-version", "1") == {"version": 2}
    ctl.refuses("update", "docs", "live=all.npy", "--if-version", "1", saying=["version 2, not 1"])
    ctl.refuses("update", "docs", "live=l.npy", saying=["one length"])
    assert ctl.json("update", "docs", "live=all.npy") == {"version": 3}
    assert ctl.json("put", "docs", "missing.npy", "--if-absent") == {"version": 3}
    (entry,) = ctl.json("ls")
    assert [(key["key"], key["shape"]) for key in entry["keys"]] == [
        ("vectors", [6, 2]),
        ("live", [6]),
    ]
    assert entry["reserved_bytes"] == 100 * 17
    assert [line.split()[:3] for line in ctl.output("ls").decode().splitlines()[1:]] == [
        ["docs", "-", "2"],
        ["vectors", "float64", "(6,"],
        ["live", "bool", "(6,)"],
    ]


def test_append_to_a_name_without_keys(ctl, tmp_path):
    np.save(tmp_path / "a=b.npy", np.arange(3))
    ctl.output("put", "grown", "a=b.npy", "--if-absent")
    ctl.output("append", "grown", "-", "--dtype", "int64", input=np.int64([7]).tobytes())
    assert load(ctl.output("get", "grown", "-")).tolist() == [0, 1, 2, 7]


def test_a_result_is_not_named_so_as_to_hide_a_key(cpu_ctl):
    cpu_ctl.output("put", "hiding", f"a={cpu_ctl.file(np.arange(3))}")
    doubling = "--expression", "a * 2", "a=@hiding:a"
    cpu_ctl.refuses("store", "@hiding:a", *doubling, saying=["key", "update"])
    cpu_ctl.refuses("put", "hiding:a", np.arange(2), saying=["key", "update"])
    cpu_ctl.output("put", "hiding:b", np.arange(2))
    cpu_ctl.output("store", "@other:a", *doubling)
    cpu_ctl.refuses("get", "other:a", "@copy", saying="./@copy")


def test_output_goes_through_a_descriptor_and_a_link_to_nothing(cpu_ctl, tmp_path):
    cpu_ctl.output("put", "through", np.frombuffer(b"new", np.uint8))
    log, link = tmp_path / "log", tmp_path / "link"
    log.write_bytes(b"old ")
    with log.open("ab") as file:
        cpu_ctl.run("get", "through", f"/dev/fd/{file.fileno()}", "--raw", pass_fds=[file.fileno()])
    link.symlink_to("target")
    cpu_ctl.refuses("store", link, "@through", "--expression", "x +", saying="column", status=2)
    cpu_ctl.refuses("store", link, "@absent", "--expression", "x + 1", saying="absent")
    assert not (tmp_path / "target").exists()
    for own in range(3, 8):
        cpu_ctl.refuses("get", "through", f"/dev/fd/{own}", saying="Bad file descriptor")
    cpu_ctl.run("get", "through", link, "--raw")
    assert (log.read_bytes(), (tmp_path / "target").read_bytes()) == (b"old new", b"new")
