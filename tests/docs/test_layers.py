"""The code has the layers that the tables in docs/internals/architecture.md show.

Includes are read from the sources. Calls, and uses of another file's variables, are read from the
symbols of the objects, so a call through a pointer that a higher layer handed down is allowed.
"""

import collections
import functools
import json
import re
import shlex
import subprocess
from pathlib import Path, PurePosixPath

import pytest
from harness import BUILD, ROOT

MOST_MODULES = 20
MOST_FILES_IN_A_CYCLE = 3

PROGRAMS = ["daemon", "client/library", "client/ctl"]

# These are the other top folders that each may include. The daemon knows no back end's headers.
MAY_INCLUDE = {
    "daemon": {"compute", "proto", "base"},
    "client/ctl": {"base"},
    "client/library": {"compute", "proto", "base"},
    "client/include": set(),
    "cuda": {"compute", "base"},
    "cpu": {"compute", "base"},
    "compute": {"base"},
    "proto": {"base"},
    "base": set(),
}

# Only these folders may include the headers of these libraries.
CONFINED = {
    "cuda.h": {"cuda"},
    "event2": {"daemon"},
    "systemd": {"daemon"},
    "ini.h": {"daemon"},
    "jansson.h": {"daemon", "client/ctl"},
    "zip.h": {"client/ctl"},
    "gpuoffload.h": {"client/library", "client/ctl", "client/include"},
}


def table_rows(heading):
    """The folders in the first column of a section's table, each with the number of its row."""
    page = (ROOT / "docs/internals/architecture.md").read_text()
    section = re.split(r"^#+ ", page.split(f"{heading}\n")[1], flags=re.M)[0]
    cells = re.findall(r"^\| (`[^|]*)\|", section, re.M)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\S+)/`", cell)}


def layers(program):
    """The row of each of a program's folders. Files at its top come before them all."""
    rows = table_rows(f"### Inside `{program}/`")
    return {program: -1} | {f"{program}/{name}": row for name, row in rows.items()}


def sources(top):
    paths = (ROOT / top).rglob("*")
    return [str(p.relative_to(ROOT)) for p in paths if p.suffix in (".c", ".h", ".cu", ".cuh")]


def folder_of(file):
    return str(PurePosixPath(file).parent)


def includes(top):
    """Pairs of a file and a header that it names."""
    pattern = re.compile(r'^\s*#\s*include [<"](.*)[>"]', re.M)
    return [(f, header) for f in sources(top) for header in pattern.findall((ROOT / f).read_text())]


@functools.cache
def symbols(program):
    """Each C file's global symbols, as pairs of a name and nm's letter for its type."""
    files = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source, built = Path(entry["file"]), Path(entry["directory"], words[words.index("-o") + 1])
        if source.is_relative_to(ROOT / program) and built.is_relative_to(BUILD / program):
            files[str(built)] = str(source.relative_to(ROOT))
    assert set(files.values()) == {file for file in sources(program) if file.endswith(".c")}
    listing = subprocess.check_output(["nm", "-gAP", *files], text=True)
    found = collections.defaultdict(list)
    for built, name, letter in re.findall(r"^(.*): (\S+) (\w)", listing, re.M):
        found[files[built]].append((name, letter))
    return found


def calls(program):
    """Triples of a file, another file of the program, and a symbol that the first takes from it."""
    listed = [(file, *symbol) for file, own in symbols(program).items() for symbol in own]
    home = {name: file for file, name, letter in listed if letter != "U"}
    return [(f, home[name], name) for f, name, letter in listed if letter == "U" and name in home]


def cycles(edges):
    """The sets of files in which each leads to every other."""
    reach = collections.defaultdict(set)
    for start, end, _ in edges:
        reach[start].add(end)
    for middle in list(reach):
        for ends in reach.values():
            if middle in ends:
                ends |= reach[middle]
    return {
        frozenset(f for f in ends if start in reach.get(f, ())) for start, ends in reach.items()
    }


@pytest.mark.parametrize("top", MAY_INCLUDE)
def test_a_top_folder_includes_only_what_it_may(top):
    def is_allowed(header):
        first = header.split("/")[0]
        if first in CONFINED:
            return top in CONFINED[first]
        if first in ("..", "tests", "bench", "examples"):
            return False
        owners = {name for name in MAY_INCLUDE if header.startswith(f"{name}/")}
        return owners <= {top, *MAY_INCLUDE[top]}

    assert includes(top)
    assert [(file, header) for file, header in includes(top) if not is_allowed(header)] == []


def test_what_a_top_folder_may_include_is_lower_in_the_table():
    rows = table_rows("## The folders")
    assert set(rows) - {"client/python"} == set(MAY_INCLUDE)
    for top, lower in MAY_INCLUDE.items():
        assert all(rows[name] > rows[top] for name in lower), top


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_table_lists_every_folder(program):
    assert set(layers(program)) == {folder_of(file) for file in sources(program)}


@pytest.mark.parametrize("program", PROGRAMS)
def test_includes_and_calls_point_down_the_table(program):
    row = layers(program)
    own = [(f, header) for f, header in includes(program) if header.startswith(f"{program}/")]
    assert own and calls(program)
    uses = own + calls(program)
    assert [use for use in uses if row[folder_of(use[1])] < row[folder_of(use[0])]] == []


def test_the_python_extensions_includes_point_down_its_table():
    top = "client/python/extension"
    row = layers(top)
    assert set(row) == {folder_of(file) for file in sources(top)}
    own = [(f, header) for f, header in includes(top) if header.startswith("client/")]
    assert own and [(f, h) for f, h in own if row[folder_of(h)] < row[folder_of(f)]] == []


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_cycle_of_calls_has_only_a_few_files(program):
    assert [sorted(c) for c in cycles(calls(program)) if len(c) > MOST_FILES_IN_A_CYCLE] == []


@pytest.mark.parametrize("program", [*PROGRAMS, "cpu"])
def test_a_folder_has_few_enough_modules(program):
    modules = {str(PurePosixPath(file).with_suffix("")) for file in sources(program)}
    counts = collections.Counter(map(folder_of, modules))
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_header_exports_a_variable_that_can_change(program):
    texts = {file: (ROOT / file).read_text() for file in sources(program)}
    assert [
        file for file, text in texts.items() if re.search(r"^extern (?!const)", text, re.M)
    ] == []


def test_no_two_types_in_the_daemon_share_a_name():
    files = [
        f for top in ("daemon", "cpu", "cuda", "compute", "proto", "base") for f in sources(top)
    ]
    pattern = re.compile(r"^(?:struct|union|enum) (\w+) \{", re.M)
    texts = [(ROOT / file).read_text() for file in files if file.endswith((".c", ".h"))]
    counts = collections.Counter(tag for text in texts for tag in pattern.findall(text))
    assert counts
    assert [tag for tag, count in counts.items() if count > 1] == []


def test_the_daemon_keeps_its_assertions_in_this_build():
    assert ("__assert_fail", "U") in symbols("daemon")["daemon/stream/stream.c"]
