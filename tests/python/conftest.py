"""Fixtures for the package's suites. Importing `package` makes `import gpuoffload` work in them."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest
from harness import PATIENCE_SECONDS, Daemon, isa_config
from package import gpuoffload


@pytest.fixture
def gpu(daemon):
    """A connection to each back end in turn."""
    with gpuoffload.connect(daemon.socket) as connection:
        yield connection


@pytest.fixture
def cpu(cpu_daemon):
    with gpuoffload.connect(cpu_daemon.socket) as connection:
        yield connection


@pytest.fixture(scope="module", params=["baseline", "avx2", "avx512", "cuda"])
def sliced(request):
    """A connection to each back end and instruction set in turn, with very small slices."""
    is_gpu = request.param == "cuda"
    config = "[daemon]\nslice_size = 64K\n" + ("" if is_gpu else isa_config(request.param))
    with (
        Daemon("cuda" if is_gpu else "cpu", config) as daemon,
        gpuoffload.connect(daemon.socket) as connection,
    ):
        yield connection


@pytest.fixture
def paused():
    """Inside `with paused(daemon)`, the daemon answers nothing."""

    @contextlib.contextmanager
    def pause(daemon):
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            daemon.process.send_signal(signal.SIGCONT)

    return pause


@pytest.fixture
def run_script(tmp_path):
    """Runs Python source, which must exit with 0 and complain of nothing. Gives its output."""

    def run(daemon, source, *arguments):
        script = tmp_path / "script.py"
        script.write_text(source)
        done = subprocess.run(
            [sys.executable, "-W", "ignore::DeprecationWarning", script, *arguments],
            env=daemon.client_env,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
