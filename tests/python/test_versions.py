"""Names with keys and versions: appending, updating, reserved room, and who loads."""

import re
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from harness import ROOT, wait_until
from numpy.testing import assert_array_equal

import gpuoffload

ROWS = np.arange(4000, dtype=np.float32).reshape(1000, 4)


@pytest.fixture
def name(request):
    return request.node.name


def entry(gpu, name):
    (found,) = (each for each in gpu.status()["names"] if each["name"] == name)
    return found


def charged(gpu):
    return gpu.status()["users"][0]["quotas"]["device_bytes"]["used"]


def table(low, high):
    return {"vectors": ROWS[low:high], "ids": np.arange(low, high)}


def test_each_reader_keeps_its_version_through_appends_and_updates(gpu, name):
    assert gpu.publish(name, table(0, 0)) == 1
    held, length = [], 0
    for step in np.random.default_rng(1).integers(0, 60, 25):
        version = gpu.append(name, table(length, length + step))
        length += step
        held.append((gpu.open(name), version, length))
    assert gpu.update(name, {"ids": -np.arange(length), "live": np.ones(length, bool)}) == 27
    for snapshot, version, rows in held:
        assert (list(snapshot), snapshot.version) == (["vectors", "ids"], version)
        assert not snapshot.is_current() and not snapshot["ids"].is_current()
        assert_array_equal(snapshot["vectors"].to_numpy(), ROWS[:rows], strict=True)
        assert_array_equal(snapshot["ids"].to_numpy(), np.arange(rows))
    latest = gpu.open(name)
    assert latest.is_current() and latest["live"].version == 27
    assert_array_equal(latest["vectors"].to_numpy(), ROWS[:length])
    assert latest["ids"].min() == 1 - length and latest["live"].sum() == length
    with pytest.raises(PermissionError):
        latest["live"][0] = False
    with pytest.raises(KeyError, match="labels"):
        latest["labels"]


def test_rows_may_be_lists_views_expressions_or_the_name_itself(gpu, name):
    gpu.publish(name, np.int32([1, 2]))
    pinned = gpu.zeros(1, "int32")
    for rows in [3], [], np.int8([4]), gpu.to_device(np.int32([6, 0, 5]))[::-2], pinned:
        gpu.append(name, rows)
    gpu.append(name, gpu.open(name)[:2] + 6)
    gpu.append(name, gpu.open(name))
    assert gpu.open(name).tolist() == [1, 2, 3, 4, 5, 6, 0, 7, 8] * 2


def test_a_list_of_hashes_is_appended_exactly(cpu, name):
    """NumPy by itself would make floats of these."""
    cpu.publish(name, np.uint64([0]))
    cpu.append(name, [2**63 + 1, 1])
    assert cpu.open(name).tolist() == [0, 2**63 + 1, 1]


@pytest.mark.parametrize(
    ("change", "data", "words"),
    [
        ("append", {"vectors": ROWS[:2]}, "12 rows and key .ids. 10"),
        ("append", {"vectors": ROWS[:2], "ids": [1]}, "one length"),
        ("append", {"vectors": ROWS[:1, :3], "ids": [1]}, "length 3"),
        ("append", {"vectors": ROWS[0], "ids": [1]}, "rank 1"),
        ("append", {"vectors": np.ones((1, 4)), "ids": [1]}, "float64"),
        ("append", {"vectors": ROWS[:1], "ids": [1.5]}, "float64"),
        ("append", {"vectors": ROWS[:1], "ids": [2**63]}, "does not fit"),
        ("append", {"vectors": [[1e300] * 4], "ids": [1]}, "does not fit"),
        ("append", {**table(0, 1), "other": [1]}, "no such key"),
        ("append", ROWS[:1], "have keys"),
        ("update", {"ids": np.arange(9)}, "one length"),
        ("update", {"ids": 1}, "needs an axis"),
        ("update", {"a\n": [1]}, "control"),
        ("update", {"k" * 256: [1]}, "256"),
        ("update", {1: [1]}, "string"),
        ("publish", {}, "not 0"),
        ("publish", dict.fromkeys(map(str, range(1025)), 1), "1025"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_that_does_not_suit_the_name_changes_nothing(cpu, change, data, words):
    version = cpu.publish("strict", table(0, 10))
    before = charged(cpu)
    with pytest.raises((ValueError, TypeError), match=words):
        getattr(cpu, change)("strict", data)
    assert (cpu.open("strict").version, charged(cpu)) == (version, before)


def test_arrays_of_different_lengths_grow_apart(cpu, name):
    cpu.publish(name, {"values": [1, 2, 3], "offsets": [0, 3], "scale": 2.5})
    cpu.append(name, {"values": [4, 5], "offsets": [5]})
    cpu.append(name, {"values": [6]})
    lists = {key: array.tolist() for key, array in cpu.open(name).items()}
    assert lists == {"values": [1, 2, 3, 4, 5, 6], "offsets": [0, 3, 5], "scale": 2.5}


def test_publishing_takes_over_a_whole_array_once_and_copies_the_rest(cpu, name):
    whole, updated = cpu.to_device([1, 2]), cpu.to_device([3, 4])
    cpu.publish(name, {"a": whole, "b": whole, "c": np.asfortranarray(ROWS[:2])})
    cpu.update(name, {"b": updated})
    cpu.append(name, {"a": [5], "b": [6], "c": ROWS[2:3]})
    updated[0] = 0
    with pytest.raises(PermissionError):
        whole[0] = 0
    cpu.publish(name, cpu.open(name))
    assert [x.tolist() for x in cpu.open(name).values()] == [
        [1, 2, 5],
        [3, 4, 6],
        ROWS[:3].tolist(),
    ]
    cpu.to_device(ROWS).T.publish(name)
    with pytest.raises(ValueError, match="Fortran"):
        cpu.append(name, ROWS.T)


def test_a_change_can_depend_on_the_version_that_was_read(cpu, name):
    first = cpu.publish(name, [1], if_version=0)
    second = cpu.append(name, [2], if_version=first)
    for change in cpu.publish, cpu.append, cpu.update:
        for stale in 0, first, second + 1:
            with pytest.raises(gpuoffload.VersionError, match=f"version {second}"):
                change(name, [3], if_version=stale)
    cpu.unpublish(name)
    with pytest.raises(gpuoffload.VersionError, match="does not exist"):
        cpu.publish(name, [3], if_version=second)
    assert cpu.publish(name, [3]) > second


def test_a_number_never_comes_back_however_many_names_are_removed(start_daemon):
    with gpuoffload.connect(start_daemon().socket) as gpu:
        last = max(gpu.publish("old", [1]) for _ in range(300))
        gpu.unpublish("old")
        assert gpu.publish("fresh", [1]) == 1
        for number in range(100):
            gpu.publish(str(number), [1])
            gpu.unpublish(str(number))
        assert gpu.publish("old", [1]) > last


def test_racing_writers_lose_nothing(gpu, daemon, name):
    gpu.publish(name, {"count": [0]})
    gpu.publish(f"{name} log", {"a": np.int64([]), "b": np.int64([])})

    def write(writer):
        with gpuoffload.connect(daemon.socket) as own:
            done = 0
            while done < 10:
                seen = own.open(name)
                try:
                    own.update(name, {"count": seen["count"] + 1}, if_version=seen.version)
                except gpuoffload.VersionError:
                    continue
                own.append(f"{name} log", {"a": [writer] * 100, "b": [-writer] * 100})
                done += 1

    threads = [threading.Thread(target=write, args=[writer]) for writer in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    log = gpu.open(f"{name} log")
    assert gpu.open(name)["count"].tolist() == [30]
    assert np.bincount(log["a"].to_numpy()).tolist() == [0, 1000, 1000, 1000]
    assert_array_equal(log["a"].to_numpy(), -log["b"].to_numpy())


def test_versions_share_memory_and_the_array_seldom_moves(start_daemon):
    with gpuoffload.connect(start_daemon().socket) as gpu:
        gpu.publish("grown", ROWS)
        rooms = set()
        for _ in range(100):
            gpu.append("grown", ROWS)
            rooms.add(entry(gpu, "grown")["reserved_bytes"])
        assert len(rooms) <= 12 and max(rooms) <= 1.5 * 101 * ROWS.nbytes
        gpu.unpublish("grown")

        gpu.publish("reserved", table(0, 10), reserve=1024)
        held = [gpu.open("reserved")]
        for row in range(10, 1000, 10):
            gpu.append("reserved", table(row, row + 10))
            held.append(gpu.open("reserved"))
        assert charged(gpu) == 1024 * (16 + 8)
        gpu.update("reserved", {"ids": np.zeros(1000, int)})
        assert charged(gpu) == 1024 * (16 + 8 + 8)
        old = gpu.status()["old_versions"]
        assert [each["version"] for each in old] == [each.version for each in held]
        assert {(each["name"], each["bytes"], len(each["holders"])) for each in old} == {
            ("reserved", 1024 * 8, 1)
        }
        del held
        assert (charged(gpu), gpu.status()["old_versions"]) == (1024 * (16 + 8), [])


def test_growth_takes_what_fits_and_otherwise_fails_cleanly(start_daemon):
    mib = np.ones(1 << 20, np.uint8)
    with gpuoffload.connect(start_daemon(config="[quota]\ndevice_bytes = 2200K").socket) as gpu:
        gpu.publish("tight", mib)
        gpu.append("tight", mib[:10])
        before = charged(gpu)
        assert gpu.status()["totals"]["quota_refusals"] == 0
        with pytest.raises(gpuoffload.QuotaError, match=r"outgrown.*reserved.*device_bytes"):
            gpu.append("tight", mib[:300_000])
        with pytest.raises(gpuoffload.QuotaError):
            gpu.publish("tight", mib[:10], reserve=1 << 22)
        assert (gpu.open("tight").sum(), charged(gpu)) == (len(mib) + 10, before)
        gpu.unpublish("tight")
        gpu.publish("tight", mib, reserve=1800 << 10)
        gpu.append("tight", mib[:300_000])
        assert gpu.open("tight").sum() == len(mib) + 300_000


def test_searches_of_different_versions_share_a_pass(gpu, name):
    matrix = np.random.default_rng(2).random((700, 8), np.float32)
    gpu.publish(name, matrix[:600], reserve=700)
    old = gpu.open(name)
    gpu.append(name, matrix[600:] * 9)
    versions, query = (old, gpu.open(name)), gpu.to_device(matrix[0])
    outs = [(gpu.empty(3), gpu.empty(3, int)) for _ in versions]
    streams = [gpu.stream() for _ in versions]
    before = gpu.status()["searches"]
    with gpu.batch():
        for stream, version, out in zip(streams, versions, outs):
            stream.search(version, query, 3, out=out)
    gpu.synchronize()
    after = gpu.status()["searches"]
    assert [after[key] - before[key] for key in ("queries", "passes")] == [2, 1]
    for version, (_, rows) in zip(versions, outs):
        assert_array_equal(rows, np.argsort(-(version.to_numpy() @ matrix[0]))[:3])


def test_of_many_workers_one_loads(cpu, cpu_daemon, name):
    loads, sums = [], []

    def load():
        loads.append(threading.get_ident())
        wait_until(lambda: cpu.status()["totals"]["queued_operations"] == 6 - len(loads), "waiters")
        if len(loads) == 1:
            raise OSError("the first one fails")
        return table(0, 10)

    def work():
        with gpuoffload.connect(cpu_daemon.socket) as own:
            try:
                sums.append(own.open_or_publish(name, load, access="everyone")["ids"].sum())
            except OSError as error:
                sums.append(str(error))

    threads = [threading.Thread(target=work) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(loads), sorted(map(str, sums))) == (2, ["45"] * 5 + ["the first one fails"])
    assert (cpu.open(name).version, entry(cpu, name)["access"]) == (1, "everyone")


def test_if_the_loader_dies_another_takes_over(cpu, cpu_daemon, name):
    script = "import gpuoffload, sys; gpuoffload.connect().open_or_publish(sys.argv[1], lambda: "
    script += "print(flush=True) or sys.stdin.read())"
    with subprocess.Popen(
        [sys.executable, "-c", script, name],
        env=cpu_daemon.client_env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as loader:
        loader.stdout.readline()
        with pytest.raises(TimeoutError, match="another client"):
            cpu.open_or_publish(name, pytest.fail, timeout=0.02)
        threading.Thread(target=lambda: time.sleep(0.05) or loader.kill()).start()
        assert cpu.open_or_publish(name, lambda: [7]).tolist() == [7]


def test_a_loader_does_not_replace_what_was_published_meanwhile(cpu, name):
    assert cpu.open_or_publish(name, lambda: cpu.publish(name, [1]) and [2]).tolist() == [1]


def test_the_snippets_of_the_manual_run(daemon, run_script):
    page = (ROOT / "docs" / "names.md").read_text()
    run_script(daemon, "\n".join(re.findall(r"^```python\n(.*?)^```", page, flags=re.M | re.S)))


@pytest.mark.parametrize(
    ("dtype", "lost"),
    [("f8", 2**53 + 1), ("f4", 2**24 + 1), (gpuoffload.bfloat16, 257), (gpuoffload.bfloat16, 1e39)],
)
def test_only_the_floats_of_a_list_are_rounded(cpu, dtype, lost):
    cpu.publish("floats", np.zeros(0, dtype))
    for rows in [lost], [0.1, lost], [np.array(lost)]:
        with pytest.raises(ValueError, match="does not fit"):
            cpu.append("floats", rows)
    kept = [2**60, 0.1, -np.inf, 1e30]
    cpu.append("floats", kept)
    assert_array_equal(cpu.open("floats").to_numpy(), np.array(kept).astype(dtype))


COPYING_CHANGES = {
    "update": lambda gpu, x: gpu.update("copied", {"a": x}),
    "reserve": lambda gpu, x: gpu.publish("copied", {"a": x}, reserve=9),
    "part": lambda gpu, x: x[1:].publish("copied"),
    "listed": lambda gpu, x: gpu.publish("copied", {"a": [x[:1], x[1:]]}),
    "nested": lambda gpu, x: gpu.update("copied", {"a": ([[5]], [x[1:]])}),
}


@pytest.mark.parametrize("change", COPYING_CHANGES)
def test_a_change_that_copies_heeds_the_writes_of_other_streams(cpu, change):
    x, source, stream = cpu.device_zeros(2, int), cpu.to_device([5, 6]), cpu.stream()
    cpu.publish("copied", {"a": [1, 2]})
    failed = stream.take(x, source, [0, 99])
    with pytest.raises(gpuoffload.CancelledError, match="did not happen"):
        COPYING_CHANGES[change](cpu, x)
    with pytest.raises(IndexError):
        failed.result()
    stream.reduce(source[:1].broadcast_to(2**28), "sum")
    stream.copy(x, source)
    COPYING_CHANGES[change](cpu, x)
    opened = cpu.open("copied")
    assert (opened if change == "part" else opened["a"])[-1] == 6


@pytest.mark.parametrize(
    "is_pinned, old, rows",
    [
        (True, [1], lambda gpu, x: x),
        (True, [1], lambda gpu, x: x.data),
        (True, [1], lambda gpu, x: gpu.asarray(x)),
        (True, [[1, 1]], lambda gpu, x: [x]),
        (False, [[1, 1]], lambda gpu, x: [[2, 3], x]),
        (False, np.array([1], "M8[ms]"), lambda gpu, x: x.view("M8[s]")),
    ],
)
def test_rows_that_are_pinned_or_converted_are_refused_if_their_write_failed(
    cpu, is_pinned, old, rows
):
    x, stream = cpu.zeros(2, int) if is_pinned else cpu.device_zeros(2, int), cpu.stream()
    cpu.publish("converted", old)
    failed = stream.take(x, cpu.to_device([5, 6]), [0, 99])
    with pytest.raises(gpuoffload.CancelledError, match="did not happen"):
        cpu.append("converted", rows(cpu, x))
    with pytest.raises(IndexError):
        failed.result()
    x[:] = 0
    cpu.append("converted", rows(cpu, x))
