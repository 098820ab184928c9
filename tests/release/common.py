"""Where the stored files and the programs are, and a way to run the programs."""

import os
import re
import subprocess

from harness import BUILD, PATIENCE_SECONDS, ROOT

FOLDER = ROOT / "tests" / "release"
STORED = FOLDER / "stored"
HEADER = ROOT / "client" / "include" / "gpuoffload.h"
SCHEMA = ROOT / "proto" / "gpuoffload.proto"
DAEMON, CTL = BUILD / "bin" / "gpuoffloadd", BUILD / "bin" / "gpuoffloadctl"


def output(*command, env=None, **options):
    """What a command prints. It must succeed."""
    done = subprocess.run(
        [*map(str, command)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        **options,
    )
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def without_comments(source):
    return re.sub(r"/\*.*?\*/", "", source, flags=re.S)
