"""What dpkg does with the packages: install, upgrade, remove and purge."""

import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from docs.manual import FENCE
from machine import MANUAL, SOCKET, assert_served, packages_install, sh, show, status

KEPT = [Path("/var/lib/gpuoffload"), Path("/var/cache/gpuoffload")]


def test_an_upgrade_restarts_the_daemon_and_refuses_nobody():
    before = status()["pid"]
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(packages_install, "gpuoffloadd_*")
        while not upgrade.done():
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(SOCKET))
            time.sleep(0.05)
        upgrade.result()
    assert show("ActiveState") == "active"
    assert status()["pid"] != before


@pytest.mark.long
def test_only_a_purge_deletes_the_daemon_s_files_and_an_install_starts_only_the_socket():
    assert_served()
    for folder in KEPT:
        (folder / "file").touch()
    sh("dpkg --remove gpuoffloadd")
    assert show("ActiveState") == show("ActiveState", "gpuoffloadd.socket") == "inactive"
    assert all((folder / "file").exists() for folder in KEPT)
    sh("dpkg --purge gpuoffloadd")
    assert not any(folder.exists() for folder in KEPT)

    packages_install("gpuoffloadd_*")
    for unit, state in ("socket", ("enabled", "active")), ("service", ("disabled", "inactive")):
        name = f"gpuoffloadd.{unit}"
        assert (show("UnitFileState", name), show("ActiveState", name)) == state
    assert_served("alice")


def test_the_links_of_the_installed_manual_lead_to_installed_files():
    targets = [
        (page.parent / link).resolve()
        for page in MANUAL.rglob("*.md")
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", FENCE.sub("", page.read_text()))
    ]
    assert MANUAL / "internals/protocol.md" in targets
    assert [path for path in targets if not path.exists() or MANUAL not in path.parents] == []
