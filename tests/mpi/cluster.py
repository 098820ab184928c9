"""What the cluster suites share: an MPI that is kept on this machine."""

import ctypes
import fcntl
import os
import re
import shutil
import socket
import struct
import subprocess

import pytest
from harness import BUILD, PATIENCE_SECONDS

SOLVER = BUILD / "examples" / "solver"

# Shared memory and loopback only, with more ranks than cores.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl",
}


def run(command, env=None, **options):
    """Gives the finished process. It inherits no daemon's socket and no Slurm allocation."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SLURM_", "GPUOFFLOAD_SOCKET", "XDG_RUNTIME_DIR"))
    }
    return subprocess.run(
        ["timeout", "--kill-after=10", str(PATIENCE_SECONDS), *map(str, command)],
        env={**inherited, **LOCAL_MPI, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        **options,
    )


def output(command, env=None, **options):
    process = run(command, env, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def network_leave():
    """mpirun listens on every address whatever it is told, so where this user may, the tests
    move to a network that has only loopback."""
    clone_newnet, siocsifflags, iff_up = 0x40000000, 0x8914, 1
    if ctypes.CDLL(None).unshare(clone_newnet) == 0:
        with socket.socket() as control:
            fcntl.ioctl(control, siocsifflags, struct.pack("16sH22x", b"lo", iff_up))


def require_mpi():
    if not shutil.which("mpirun") or not SOLVER.exists():
        pytest.skip("MPI was not found: install openmpi-bin and libopenmpi-dev, and build again")
    if not re.search("Open ?(MPI|RTE)", output(["mpirun", "--version"])):
        pytest.skip("mpirun is not Open MPI's, the only one that these tests can keep local")
    network_leave()


def mpirun(daemons, *command):
    """Runs a rank for each entry of `daemons`, connected to it."""
    words = ["mpirun"]
    for daemon in daemons:
        words += ["-n", 1, "env", f"GPUOFFLOAD_SOCKET={daemon.socket}", *command, ":"]
    return output(words[:-1])
