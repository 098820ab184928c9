"""Stands in for srun: FOLDER NODES TASKS_PER_NODE [OPTION...] COMMAND...

The local mpirun starts the tasks, gives them PMIx and ends them all if one fails, which is what
the two accepted options ask for. A node is a temporary folder of its own, under FOLDER.
"""

import argparse
import os
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("folder", type=Path)
parser.add_argument("nodes", type=int)
parser.add_argument("tasks_per_node", type=int)
parser.add_argument("--mpi", choices=["pmix"], required=True)
parser.add_argument("--kill-on-bad-exit", action="store_true", required=True)
parser.add_argument("program")
parser.add_argument("arguments", nargs=argparse.REMAINDER)
step = parser.parse_args()

words = ["mpirun"]
for node in range(step.nodes):
    temporary = step.folder / f"node{node}"
    temporary.mkdir()
    for task in range(step.tasks_per_node):
        words += ["-n", "1", "env", f"TMPDIR={temporary}", "SLURM_JOB_ID=7", "SLURM_STEP_ID=0"]
        words += [f"SLURM_LOCALID={task}", step.program, *step.arguments, ":"]
os.execvp("mpirun", words[:-1])
