"""The MPI program of docs/clusters.md, built and run as it is printed."""

from cluster import output, require_mpi
from docs.manual import block
from harness import BUILD, ROOT

PAGE = "docs/clusters.md"


def test_the_program_builds_and_runs(tmp_path):
    require_mpi()
    (tmp_path / "total.c").write_text(block(PAGE, "MPI_Init").text)
    (tmp_path / "client").symlink_to(ROOT / "client")
    (tmp_path / "build").symlink_to(BUILD)
    script = block(PAGE, "mpicc").text
    shown = script.rpartition("# ")[2]
    assert output(["sh", "-ec", script], cwd=tmp_path) == shown == "sum 9, argmax 5\n"
