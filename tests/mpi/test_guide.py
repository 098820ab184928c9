"""The MPI and Slurm snippets of docs/clusters.md, run as they are printed."""

import re
import tempfile
from pathlib import Path

import pytest
from cluster import (
    SOLVER,
    output,
    require_mpi,
    run,
    script_write,
    snippet,
    snippets,
    stand_in_install,
)
from harness import BUILD, ROOT
from wave_reference import solver_output


@pytest.fixture
def folder():
    """With a path short enough for sockets."""
    require_mpi()
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def test_the_program_builds_and_runs(folder):
    tested = ["MPI_Init", "mpicc", "#SBATCH", "podman run", "docker run"]
    assert [snippet(word) for word in tested] == snippets()
    (folder / "total.c").write_text(snippet("MPI_Init"))
    (folder / "client").symlink_to(ROOT / "client")
    (folder / "build").symlink_to(BUILD)
    script = snippet("mpicc")
    shown = script.rpartition("# ")[2]
    assert output(["sh", "-ec", script], cwd=folder) == shown == "sum 9, argmax 5\n"


def job_run(folder, daemon_options):
    job = snippet("#SBATCH")
    comments = re.findall(r"^#(?!!).*", job, re.MULTILINE)
    request = dict(re.fullmatch(r"#SBATCH --([\w-]+)=(\d+)", line).groups() for line in comments)
    assert request.keys() == {"nodes", "ntasks-per-node", "gpus-per-node"}
    shape = request["nodes"], request["ntasks-per-node"]
    path = stand_in_install(folder, "srun", "srun_stand_in.py", folder, *shape)
    script_write(
        folder / "gpuoffloadd",
        f"""stat -c %a "$(dirname "$GPUOFFLOAD_SOCKET")" >>"$TMPDIR.daemons"
        exec '{BUILD}/bin/gpuoffloadd' {daemon_options} "$@" """,
    )
    (folder / "solver").symlink_to(SOLVER)
    (folder / "job").write_text(job)
    (folder / "job").chmod(0o755)
    return run([folder / "job"], path, cwd=folder)


def test_the_slurm_job_has_one_private_daemon_on_each_node(folder):
    job = job_run(folder, "--backend cpu")
    assert (job.returncode, job.stdout) == (0, solver_output()), job.stderr
    for node in "node0", "node1":
        assert (folder / f"{node}.daemons").read_text() == "700\n"
        assert not list((folder / node).glob("gpuoffload*"))


def test_the_slurm_job_ends_if_a_daemon_cannot_start(folder):
    job = job_run(folder, "--config absent.conf")
    assert job.returncode in (1, 2) and "absent.conf" in job.stderr, job.stderr
