"""Describes a build of the library, and finds what in it would break a program built earlier."""

import subprocess
import tempfile
from xml.etree import ElementTree

from common import HEADER, output
from harness import BUILD

LIBRARY = BUILD / "lib" / "libgpuoffload.so"

# No path or architecture, so that the description is the same in any checkout on a 64-bit machine.
ABIDW = """abidw --exported-interfaces-only --drop-private-types --drop-undefined-syms
    --no-corpus-path --no-comp-dir-path --short-locs --no-show-locs --no-architecture
    --no-elf-needed --no-parameter-names --no-write-default-sizes""".split()  # noqa: SIM905


def describe():
    description = output(*ABIDW, "--headers-dir", HEADER.parent, LIBRARY)
    # Without debugging information abidiff would compare the names of functions and no more.
    assert "<class-decl name='gpuoffload_view'" in description, f"{LIBRARY} describes no types"
    return description


def structs(corpus):
    return [one for one in corpus.iter("class-decl") if one.get("size-in-bits")]


def fields(struct):
    return [member[0].get("name") for member in struct.findall("data-member")]


def drop_growth(old, new):
    """Cuts each struct that carries its size back to the old size.

    abidiff can be told to allow fields at the end, but then it lets other changes to the same
    struct pass with them. A field in old padding stays, since old programs need not clear that.
    """
    growable = {one.get("name"): one for one in structs(old) if fields(one)[0] == "size"}
    for struct in structs(new):
        if struct.get("name") not in growable:
            continue
        bits = int(growable[struct.get("name")].get("size-in-bits"))
        for member in struct.findall("data-member"):
            if int(member.get("layout-offset-in-bits")) >= bits:
                struct.remove(member)
                struct.set("size-in-bits", str(bits))


def breaks(stored, description):
    """Yields a text for each incompatible change from the file `stored` to `description`."""
    old, new = ElementTree.parse(stored).getroot(), ElementTree.fromstring(description)
    drop_growth(old, new)
    with tempfile.NamedTemporaryFile("w") as trimmed:
        trimmed.write(ElementTree.tostring(new, encoding="unicode").replace('"', "'"))
        trimmed.flush()
        command = ["abidiff", "--no-default-suppression", "--no-added-syms", stored, trimmed.name]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        yield done.stdout + done.stderr
    # To abidiff a renamed field is harmless, but source that names it stops compiling.
    kept = {(one.get("name"), field) for one in structs(new) for field in fields(one)}
    for one in structs(old):
        gone = [field for field in fields(one) if (one.get("name"), field) not in kept]
        yield from (f"struct {one.get('name')} has lost {field}" for field in gone)
