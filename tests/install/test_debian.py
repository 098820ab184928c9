"""Builds the Debian packages and runs their contents. tests/system installs them."""

import re

import pytest
from harness import ROOT
from outside import SUM, VERSION, library_of, shell, snippet, sum_write

NAMES = {"libgpuoffload0", "libgpuoffload-dev", "gpuoffloadd", "gpuoffloadctl"}


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Each package's file, by name."""
    home = tmp_path_factory.mktemp("debian")
    before = shell("git status --porcelain", ROOT)
    shell(snippet("Debian packages", "sh"), ROOT, HOME=home)
    assert shell("git status --porcelain", ROOT) == before
    return {file.name.split("_")[0]: file for file in (home / "packages").iterdir()}


def test_they_have_the_projects_version(packages):
    versions = {name: file.name.split("_")[1] for name, file in packages.items()}
    assert versions == dict.fromkeys(NAMES, VERSION)


def test_lintian_finds_no_error(packages, tmp_path):
    shell(f"lintian --fail-on error {' '.join(map(str, packages.values()))}", tmp_path)


def test_the_main_job_runs_from_their_contents(packages, tmp_path):
    for file in packages.values():
        shell(f"dpkg-deb -x {file} .", tmp_path)
    (libraries,) = (link.parent for link in tmp_path.glob("usr/lib/*/libgpuoffload.so"))
    sum_write(tmp_path)
    script = """
        cc sum.c -o sum $(pkg-config --cflags --libs gpuoffload)
        usr/bin/gpuoffloadd -- ./sum
        printf abc | usr/bin/gpuoffloadd -- usr/bin/gpuoffloadctl reduce sum - --dtype uint8
    """
    paths = {"LD_LIBRARY_PATH": libraries, "PKG_CONFIG_PATH": libraries / "pkgconfig"}
    assert shell(script, tmp_path, **paths).split() == [SUM, "sum", "294"]
    assert library_of(tmp_path / "sum", **paths).startswith(str(tmp_path))


def test_a_container_needs_only_the_library(packages):
    depends = shell(f"dpkg-deb -f {packages['libgpuoffload0']} Depends Recommends", "/")
    assert set(re.findall(r"[:,] ([\w.+-]+)", depends)) == {"libc6", "libprotobuf-c1"}
