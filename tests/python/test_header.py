"""Has the C compiler check a rule of gpuoffload.h."""

import os
import re
import subprocess

from harness import ROOT

INCLUDE = ROOT / "client" / "include"
HEADER = re.sub(r"/\*.*?\*/", "", (INCLUDE / "gpuoffload.h").read_text(), flags=re.S)


def test_structs_that_can_grow_end_in_no_padding():
    """A field added there would lie within the old size, where old programs leave garbage."""
    sized = dict(re.findall(r"(struct \w+) \{\s*size_t size;([^}]*)\}", HEADER))
    assert "struct gpuoffload_submit" in sized
    source = "#include <gpuoffload.h>\n"
    for name, fields in sized.items():
        last = re.search(r"(\w+)(\[\w+\]|\)\(.*\))?;\s*$", fields)[1]
        end = f"offsetof({name}, {last}) + sizeof(({name} *)0)->{last}"
        source += f'_Static_assert({end} == sizeof({name}), "{name}");\n'
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", "-I", INCLUDE, "-x", "c", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
