"""The cases that cases.c defines."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from servers import BUILD


@dataclass(frozen=True)
class Case:
    name: str  # the work, the type and the shape, as in "argmax int16 rows:37"
    ops: Sequence[str]  # none for a histogram
    other: str = ""  # the type of a dot's second operand
    exact: bool = False
    bins: int = 0
    explicit_edges: bool = False
    bound_by_memory: bool = True

    @property
    def work(self) -> str:
        return self.name.split()[0]

    @property
    def dtype(self) -> str:
        return self.name.split()[1]

    @property
    def shape(self) -> str:
        return self.name.split()[2]

    @property
    def layout(self) -> str:
        return self.shape.partition(":")[0]

    @property
    def width(self) -> int:
        """Of the matrix, or the mean length of the segments."""
        return int(self.shape.partition(":")[2] or 1)

    @property
    def axis(self) -> int | None:
        return {"rows": 1, "columns": 0}.get(self.layout)

    @property
    def results_repeat(self) -> bool:
        """Whether each copy of the piece has results of its own."""
        return self.layout in ("rows", "segments")


def cases_list(types: str, widths: str, means: str, bins: str) -> list[Case]:
    command = [str(BUILD / "bench" / "bench_grid_list"), types, widths, means, bins]
    listed = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if listed.returncode != 0:
        raise SystemExit(listed.returncode)
    return [Case(**json.loads(line)) for line in listed.stdout.splitlines()]
