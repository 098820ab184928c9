"""Includes point down the table of folders in docs/internals/architecture.md."""

import re

import pytest
from harness import ROOT

# What each folder may include besides its own files.
MAY_INCLUDE = {
    "daemon": {"compute", "proto", "base"},
    "client": {"compute", "proto", "base"},
    "client/ctl": {"base"},
    "client/include": set(),
    "cuda": {"compute", "base"},
    "cpu": {"compute", "base"},
    "compute": {"base"},
    "proto": {"base"},
    "base": set(),
}

# The headers of libraries that only some folders may know.
CONFINED = {
    "cuda.h": {"cuda"},
    "event2": {"daemon"},
    "systemd": {"daemon"},
    "ini.h": {"daemon"},
    "jansson.h": {"daemon", "client/ctl"},
    "gpuoffload.h": {"client", "client/ctl", "client/include"},
}


def folder_of(path):
    return max((name for name in MAY_INCLUDE if path.startswith(f"{name}/")), key=len, default=None)


def includes(folder):
    """Each file of the folder, with each header that it names."""
    for path in (ROOT / folder).rglob("*"):
        name = str(path.relative_to(ROOT))
        if path.suffix in (".c", ".h", ".cu", ".cuh") and folder_of(name) == folder:
            for header in re.findall(r'^\s*#\s*include [<"](.*)[>"]', path.read_text(), re.M):
                yield name, header


def is_allowed(folder, header):
    top = header.split("/")[0]
    if top in CONFINED:
        return folder in CONFINED[top]
    if top in ("..", "tests", "bench", "examples"):
        return False
    return folder_of(header) in {None, folder, *MAY_INCLUDE[folder]}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes(folder):
    found = list(includes(folder))
    assert found
    assert not [(name, header) for name, header in found if not is_allowed(folder, header)]


def test_what_is_allowed_points_down_the_table():
    table = (
        (ROOT / "docs/internals/architecture.md").read_text().split("## Folders")[1].split("##")[0]
    )
    cells = re.findall(r"^\| (`[^|]*)\|", table, re.M)
    rows = {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)/`", cell)}
    assert set(rows) == {name for name in MAY_INCLUDE if "/" not in name}
    for name, row in rows.items():
        assert all(rows[lower] > row for lower in MAY_INCLUDE[name]), name
