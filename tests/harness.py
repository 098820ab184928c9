"""What every Python suite shares: where the build is, and a private daemon that must end well."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUOFFLOAD_BUILD", ROOT / "build")).resolve()
SIMULATED_DRIVER = BUILD / "tests" / "sim"
PATIENCE_SECONDS = 120

# After a fatal error the daemon exits without joining its threads, on purpose.
os.environ["TSAN_OPTIONS"] = f"report_thread_leaks=0 {os.environ.get('TSAN_OPTIONS', '')}"

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def wait_until(condition, what):
    """Polls until `condition()` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def isa_config(isa):
    """The setting for one of the CPU back end's instruction sets. Skips if the CPU lacks it."""
    flag = {"baseline": None, "avx2": "avx2", "avx512": "avx512vl"}[isa]
    if flag and flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU has no {isa}")
    return f"[cpu]\nisa = {isa}\n"


class Daemon:
    """A gpuoffloadd on a socket of its own. "cuda" runs on the simulated driver.

    As a context manager it is stopped on the way out, which fails the test if it did not exit
    with `expected_status` (negative for a signal) or if a sanitizer complained.
    """

    def __init__(self, backend="cpu", config="", env=None, args=()):
        if backend == "cuda" and not (SIMULATED_DRIVER / "libcuda.so.1").exists():
            pytest.skip("the CUDA back end or the simulated driver was not built")
        # Not pytest's tmp_path: a socket's path is short, and other users must reach it.
        self.directory = Path(tempfile.mkdtemp(prefix="gpuoffload-"))
        self.directory.chmod(0o755)
        self.socket = self.directory / "socket"
        self.config = self.directory / "gpuoffload.conf"
        self.config.write_text(config)
        self.backend = backend
        self.expected_status = 0
        self.client_env = {**os.environ, "GPUOFFLOAD_SOCKET": str(self.socket)}

        driver = {"LD_LIBRARY_PATH": str(SIMULATED_DRIVER)} if backend == "cuda" else {}
        command = [BUILD / "bin" / "gpuoffloadd", "--backend", backend]
        command += ["--socket", self.socket, "--config", self.config, *args]
        with open(self.directory / "log", "wb") as log:
            self.process = subprocess.Popen(
                command,
                env={**os.environ, **driver, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(lambda: self.socket.exists() or self.process.poll() is not None, "the socket")

    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def stop(self):
        """Sends SIGTERM if it still runs, waits, and checks how it ended. Safe to repeat."""
        # In this order: a SIGCONT during its exit would undo the stop that LeakSanitizer awaits.
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            pytest.fail(f"the daemon ignored SIGTERM:\n{self.log()}")
        assert not SANITIZER_REPORT.search(self.log()), self.log()
        assert status == self.expected_status, f"the daemon exited with {status}:\n{self.log()}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            shutil.rmtree(self.directory)
