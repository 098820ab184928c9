"""TPC-H's table lineitem, made by tpchgen-cli and held in memory by DuckDB."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

# Our columns have the types that DuckDB keeps its own in: days as int32, and hundredths as int64.
COLUMNS = {
    "day": "(l_shipdate - DATE '1970-01-01')::INTEGER",
    "discount": "(l_discount * 100)::BIGINT",
    "quantity": "(l_quantity * 100)::BIGINT",
    "price": "(l_extendedprice * 100)::BIGINT",
}


def day_number(date: str) -> int:
    return int(np.datetime64(date).astype(np.int64))


class Lineitem:
    def __init__(self, scale: float, threads: int) -> None:
        self.database = duckdb.connect(config={"threads": threads})
        generator = Path(sys.executable).with_name("tpchgen-cli")
        with tempfile.TemporaryDirectory() as folder:
            options = [f"--scale-factor={scale}", "--tables=lineitem", f"--output-dir={folder}"]
            subprocess.run([generator, "parquet", "--quiet", *options], check=True)
            self.database.execute(
                "CREATE TABLE lineitem AS SELECT * EXCLUDE (l_comment) FROM read_parquet(?)",
                [f"{folder}/lineitem.parquet"],
            )

    def query(self, sql: str) -> list[Any]:
        return self.database.execute(sql).fetchall()

    def columns(self, *names: str) -> dict[str, Any]:
        chosen = ", ".join(f'{COLUMNS[name]} AS "{name}"' for name in names)
        return dict(self.database.execute(f"SELECT {chosen} FROM lineitem").fetchnumpy())
