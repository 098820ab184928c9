"""TPC-H's query 6, from C and from the command line. $GPUOFFLOAD_TEST_TPCH_SCALE sets its size."""

import json
import os
import subprocess

import numpy as np
import pytest
import tpch
from harness import BUILD, PATIENCE_SECONDS

SCALE = float(os.environ.get("GPUOFFLOAD_TEST_TPCH_SCALE", 0.002))
CTL = BUILD / "bin" / "gpuoffloadctl"
CUT = "8766 <= day < 9131 and 5 <= discount <= 7 and quantity < 24"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Gives each column's file, and the revenue by NumPy."""
    if not tpch.GENERATOR:
        pytest.skip("tpchgen-cli is not installed")
    columns = tpch.lineitem(SCALE)
    files = {name: tmp_path_factory.mktemp("tpch") / f"{name}.npy" for name in columns}
    for name, path in files.items():
        np.save(path, columns[name])
    chosen = columns["day"].astype("M8[D]").astype("M8[Y]") == np.datetime64("1994")
    chosen &= (abs(columns["discount"] - 6) <= 1) & (columns["quantity"] < 24)
    revenue = int((columns["price"] * columns["discount"])[chosen].sum())
    assert revenue == tpch.PUBLISHED_REVENUE if SCALE == 1 else revenue > 0
    return files, revenue


def test_revenue(table, daemon):
    def run(*command):
        return subprocess.check_output(
            command, env=daemon.client_env, text=True, timeout=PATIENCE_SECONDS
        )

    files, revenue = table
    query = [CTL, "reduce", "sum", "--json", "--expression", "price * discount", "--where", CUT]
    assert json.loads(run(*query, *(f"{k}={path}" for k, path in files.items()))) == {
        "sum": revenue
    }
    for name, path in files.items():
        run(CTL, "put", name, path)
    assert json.loads(run(*query, *(f"{name}=@{name}" for name in files))) == {"sum": revenue}
    assert run(BUILD / "examples" / "revenue") == f"{revenue // 10000}.{revenue % 10000:04}\n"
