"""A client that has gone idle holds no pinned memory to speak of, though it runs no code."""

import ctypes
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, Daemon, wait_until

import gpuoffload

KIB, MIB = 1 << 10, 1 << 20


def pinned_bytes(daemon):
    """Asks from another process, because any call would let our client tidy up."""
    command = [BUILD / "bin" / "gpuoffloadctl", "status", "--json"]
    status = json.loads(subprocess.check_output(command, env=daemon.client_env))
    return status["pools"][-1]["reserved_bytes"]


def arenas():
    """The resident bytes of each of this process's arenas, by inode."""
    pattern = r"(\d+) +/memfd:gpuoffload.*?^Rss: +(\d+)"
    found = re.findall(pattern, Path("/proc/self/smaps").read_text(), re.S | re.M)
    return {inode: int(size) * KIB for inode, size in found}


@pytest.fixture
def resident():
    others = set(arenas())
    return lambda: sum(size for inode, size in arenas().items() if inode not in others)


@pytest.mark.parametrize("size", [MIB, 16 * MIB])
def test_one_upload_leaves_nothing_at_once(backend, resident, size):
    config = "[memory]\nidle_seconds = 3600"
    with Daemon(backend, config) as daemon, gpuoffload.connect(str(daemon.socket)) as gpu:
        array = gpu.to_device(np.ones(size, np.uint8))
        assert resident() <= 64 * KIB
        wait_until(lambda: pinned_bytes(daemon) <= 16 * KIB, "the staging to go")
        assert array[-8:].sum() == 8


@pytest.mark.parametrize("size", [KIB, MIB, 16 * MIB])
def test_uploads_in_c_keep_only_a_small_buffer(resident, size):
    library = ctypes.CDLL(str(BUILD / "lib" / "libgpuoffload.so"))
    library.gpuoffload_default_stream.restype = ctypes.c_void_p
    gpu, buffer, length = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64(size)
    with Daemon("cpu", "[memory]\nidle_seconds = 1") as daemon, pytest.MonkeyPatch.context() as env:
        env.setenv("GPUOFFLOAD_SOCKET", str(daemon.socket))
        assert library.gpuoffload_connect(None, ctypes.byref(gpu)) == 0
        assert library.gpuoffload_device_buffer_new(gpu, 0, length, ctypes.byref(buffer)) == 0
        stream = ctypes.c_void_p(library.gpuoffload_default_stream(gpu))
        for times in 1, 3:
            for _ in range(times):
                start = ctypes.c_uint64(0)
                assert library.gpuoffload_upload(stream, buffer, start, bytes(size), length) == 0
            assert times > 1 or resident() <= 16 * KIB
            wait_until(lambda: resident() <= 32 * KIB, "the pages to go")
            assert pinned_bytes(daemon) <= 16 * KIB
        library.gpuoffload_buffer_free(buffer)
        library.gpuoffload_disconnect(gpu)


def test_repeated_transfers_reuse_their_staging():
    data = np.arange(2 * MIB)
    config = "[memory]\nidle_seconds = 3600"
    with Daemon("cpu", config) as daemon, gpuoffload.connect(str(daemon.socket)) as gpu:
        array = gpu.to_device(data)
        array[:] = data
        warm = {inode for inode, size in arenas().items() if size > MIB}
        for step in range(4):
            array[:] = data + step
            assert np.array_equal(array, data + step)
            assert warm and {inode for inode, size in arenas().items() if size > MIB} == warm


def test_what_was_kept_for_reuse_is_taken_back_from_an_idle_client(backend, resident):
    data = np.ones(16 * MIB, np.uint8)
    config = "[memory]\nidle_seconds = 1"
    with Daemon(backend, config) as daemon, gpuoffload.connect(str(daemon.socket)) as gpu:
        for _ in range(3):
            gpu.to_device(data)
            gpu.empty(3 * MIB, "uint8")
        wait_until(lambda: resident() <= 64 * KIB, "the pages to go")
        assert pinned_bytes(daemon) <= 16 * KIB
        assert gpu.to_device(data)[-8:].sum() == 8


def test_many_small_buffers_go_back_too(resident):
    config = "[memory]\nidle_seconds = 0"
    with Daemon("cpu", config) as daemon, gpuoffload.connect(str(daemon.socket)) as gpu:
        arrays = [gpu.empty(MIB, "uint8") for _ in range(40)]
        assert resident() >= 40 * MIB
        with gpu.batch():
            del arrays
        wait_until(lambda: resident() <= 10 * MIB, "the pages to go")


def test_a_reused_buffer_keeps_its_data_when_the_daemon_stops():
    with Daemon("cpu") as daemon, gpuoffload.connect(str(daemon.socket)) as gpu:
        gpu.empty(3 * MIB, "uint8")
        array = np.asarray(gpu.empty(3 * MIB, "uint8"))
        array[:] = 7
        daemon.stop()
        assert array.sum() == 21 * MIB
