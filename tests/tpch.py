"""The columns that TPC-H's query 6 reads, from tpchgen-cli, with money in whole cents."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

GENERATOR = shutil.which("tpchgen-cli", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")

# The revenue that the specification publishes for scale 1, in units of 0.0001.
PUBLISHED_REVENUE = 1231410782283


def lineitem(scale):
    """`day` counts from 1970."""
    command = [GENERATOR, "--scale-factor", str(scale), "--tables", "lineitem", "--stdout"]
    fields = [("quantity", "f8"), ("price", "f8"), ("discount", "f8"), ("day", "M8[D]")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as generator:
        table = np.loadtxt(generator.stdout, fields, delimiter="|", usecols=(4, 5, 6, 10))
    assert generator.returncode == 0
    return {
        "quantity": table["quantity"].astype("i8"),
        "price": np.rint(table["price"] * 100).astype("i8"),
        "discount": np.rint(table["discount"] * 100).astype("i8"),
        "day": table["day"].astype("i4"),
    }
