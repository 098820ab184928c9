"""The batch job of docs/clusters.md, under real Slurm, with two nodes in this one machine."""

import shutil
from pathlib import Path

import pytest
from docs.manual import block
from harness import BUILD
from machine import attempt, sh, wait_until
from mpi.wave_reference import solver_output

NODES = "node0", "node1"
# Each node gets a temporary folder of its own, and Open MPI has only loopback between them.
TASK_PROLOG = """#!/bin/sh
echo export TMPDIR=/tmp/$SLURMD_NODENAME
echo export OMPI_MCA_pml=ob1
echo export OMPI_MCA_btl=self,tcp
echo export OMPI_MCA_btl_tcp_if_include=127.0.0.1/8
echo export OMPI_MCA_mpi_yield_when_idle=1
"""


@pytest.fixture(scope="module", autouse=True)
def cluster():
    shutil.copy(Path(__file__).with_name("slurm.conf"), "/etc/slurm")
    Path("/etc/slurm/task-prolog").write_text(TASK_PROLOG)
    Path("/etc/slurm/gres.conf").write_text("Name=gpu File=/dev/tty1\n")
    # No job is confined here, and this plugin, unlike the default, then does nothing.
    Path("/etc/slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    # Slurm resolves no address unless the machine has one besides 127.0.0.1.
    sh(f"""
        chmod +x /etc/slurm/task-prolog
        ip address add 127.0.0.2/8 dev lo
        systemctl start munge slurmctld
        for node in {" ".join(NODES)}; do
            mkdir -m 1777 /tmp/$node
            mkdir /var/lib/slurm/$node
            systemd-run --unit slurmd-$node slurmd -D -N $node
        done
    """)
    wait_until(lambda: attempt("sinfo -h -o '%D %t'").stdout == "2 idle\n", "the nodes")
    shutil.copy(BUILD / "examples/solver", "/home/bob")
    yield
    sh("systemctl stop 'slurmd-*' slurmctld munge")


def job_run(script):
    """Runs it as bob, who may not use the system's daemon. Gives its status and its two outputs."""
    home = Path("/home/bob")
    (home / "job").write_text(script)
    # `sbatch --wait` would poll only every half minute.
    job = sh("sbatch --parsable --output out --error err job", "bob").strip()
    wait_until(lambda: not sh("squeue --noheader"), "the job")
    state = sh(f"squeue --noheader --states all --job {job} --format %T").strip()
    return state, (home / "out").read_text(), (home / "err").read_text()


@pytest.mark.long
def test_the_job_runs_on_private_daemons_and_leaves_nothing_behind():
    state, output, errors = job_run(block("docs/clusters.md", "#SBATCH").text)
    assert (state, output) == ("COMPLETED", solver_output()), errors
    assert [path for node in NODES for path in Path("/tmp", node).glob("gpuoffload*")] == []


@pytest.mark.long
def test_the_job_ends_if_a_daemon_cannot_start():
    script = block("docs/clusters.md", "#SBATCH").text
    state, _, errors = job_run(script.replace("gpuoffloadd ", "gpuoffloadd --config absent.conf "))
    assert state == "FAILED" and "absent.conf" in errors, errors
