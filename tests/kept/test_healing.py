"""Handles that survive forks, pickling and restarts, and that repeat no write."""

import multiprocessing
import pickle
import threading

import numpy as np
import pytest
from keeper import KILL, read
from package import gpuoffload


@pytest.fixture
def docs(keeper):
    keeper.start().publish("docs", {"ids": [1, 2]})
    return gpuoffload.shared("docs", keeper.socket)


def total(table):
    return int(table["ids"].sum())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_handle_that_has_been_used_goes_to_a_pool_and_outlives_the_daemon(keeper, docs):
    assert docs.call(total) == 3 and pickle.loads(pickle.dumps(docs)) == docs
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(docs.call, [total] * 4) == [3] * 4
        keeper.restart()
        assert docs.append({"ids": [4]}) == 2
        assert pool.map(docs.call, [total] * 4) == [7] * 4


def test_it_connects_on_first_use_and_holds_no_version_while_idle(keeper, docs):
    assert keeper.gpu.status()["totals"]["clients"] == 1
    assert total(docs.current()) == docs.call(total) == 3
    assert docs.update({"ids": [5]}) == 2 and docs.publish({"ids": [6]}) == 3
    status = keeper.gpu.status()
    assert (status["totals"]["clients"], status["old_versions"]) == (2, [])


def test_a_call_is_repeated_after_a_restart_but_not_for_ever(keeper, docs):
    calls = []

    def interrupted(table, times):
        calls.append(table.version)
        if len(calls) <= times:
            keeper.restart()
        return total(table)

    assert (docs.call(interrupted, 2), len(calls)) == (3, 3)
    calls.clear()
    with pytest.raises(gpuoffload.DisconnectedError):
        docs.call(interrupted, times=100)
    assert len(calls) == 6


def test_a_call_that_wrote_after_a_restart_reports_the_restart(keeper, docs):
    def joined(table):
        old = table["ids"]
        keeper.restart()
        fresh = docs.current()
        docs.append({"ids": [3]})
        return (old * fresh["ids"]).sum()

    with pytest.raises(gpuoffload.DisconnectedError, match="restarted"):
        docs.call(joined)
    assert docs.call(total) == 6


def test_a_call_is_repeated_if_another_handle_meets_the_restart(keeper, docs):
    calls = []

    def joined(table):
        calls.append(table["ids"])
        if len(calls) == 1:
            keeper.restart()
        return (calls[-1] * docs.current()["ids"]).sum()

    assert (docs.call(joined), len(calls)) == (5, 2)


def test_a_call_is_repeated_after_a_gpu_fault(each_keeper):
    if each_keeper.backend != "cuda":
        pytest.skip("only a GPU has faults")
    keeper, fault = each_keeper, each_keeper.directory / "fault"
    keeper.start(env={"GPUOFFLOAD_SIM_FAULT": str(fault)}).publish("docs", {"ids": [1, 2]})
    supervisor = threading.Thread(target=lambda: keeper.process.wait() and keeper.start())
    supervisor.start()
    docs = gpuoffload.shared("docs", keeper.socket)
    assert docs.call(lambda table: fault.touch() or total(table)) == 3
    supervisor.join()


def test_no_write_is_repeated(keeper, docs):
    def write_and_lose(table):
        docs.append({"ids": [3]})
        keeper.restart()
        return total(table)

    with pytest.raises(gpuoffload.DisconnectedError):
        docs.call(write_and_lose)
    for calls in 0, 6:  # before the commit, and after it
        version = docs.current().version
        with keeper.failing(calls, KILL), pytest.raises(gpuoffload.UncertainError, match="may or"):
            docs.append({"ids": [4]}, if_version=version)
        keeper.restart()
        if calls:
            with pytest.raises(gpuoffload.VersionError):
                docs.append({"ids": [4]}, if_version=version)
        else:
            docs.append({"ids": [4]}, if_version=version)
    assert read(keeper.gpu, "docs") == {"ids": [1, 2, 3, 4, 4]}


def test_every_change_that_is_cut_off_says_that_it_is_uncertain(keeper, docs):
    for change in lambda gpu: gpu.to_device([1]).publish("docs"), lambda gpu: gpu.unpublish("docs"):
        with keeper.failing(0, KILL), pytest.raises(gpuoffload.UncertainError, match="may or"):
            change(keeper.gpu)
        keeper.restart()


def test_the_errors_in_between_are_distinct(keeper, docs):
    closed, calls = gpuoffload.connect(keeper.socket), []
    closed.close()
    with pytest.raises(gpuoffload.DisconnectedError, match="closed"):
        docs.call(lambda _: calls.append(1) or closed.status())
    assert calls == [1]
    with pytest.raises(gpuoffload.NotFoundError):
        gpuoffload.shared("absent", keeper.socket).current()
    keeper.kill()
    hasty = gpuoffload.shared("docs", keeper.socket, timeout=0.02)
    for use in hasty.current, lambda: hasty.append({"ids": np.int64([1])}):
        with pytest.raises(gpuoffload.DisconnectedError) as raised:
            use()
        assert type(raised.value) is gpuoffload.DisconnectedError
    (starter := threading.Timer(0.05, keeper.start)).start()
    assert docs.call(total) == 3
    starter.join()


@pytest.mark.parametrize("change", ["publish", "append", "update"])
def test_a_stream_that_can_be_read_only_once_survives_a_second_attempt(keeper, docs, change):
    import pyarrow as pa

    class Column:
        def __init__(self):
            self.chunks = [pa.array([7, 8])]

        def __arrow_c_stream__(self, requested_schema=None):
            chunks, self.chunks = self.chunks, []
            return pa.chunked_array(chunks, pa.int64()).__arrow_c_stream__()

    for data in pa.table({"ids": [7, 8]}).to_reader(), {"ids": Column()}:
        docs.publish({"ids": [1]})
        keeper.restart()
        getattr(docs, change)(data)
        assert docs.call(total) == 15 + (change == "append")
