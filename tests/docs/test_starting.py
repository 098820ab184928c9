"""The block that starts the service in docs/operations.md, run as written on a private root folder.

Wrappers point the real tools at that folder. No service manager runs: see systemctl_stand_in.py.
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, PATIENCE_SECONDS, wait_until
from manual import block

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
FILES = {
    "passwd": "root:x:0:0::/root:/bin/sh\nalice:x:1000:1000::/home/alice:/bin/sh\n",
    "group": "root:x:0:\nusers:x:100:alice\nalice:x:1000:\n",
    "gpuoffload.conf": "[daemon]\nbackend = cpu\n",
}


def tool(name):
    return shutil.which(name, path=SYSTEM_PATH) or pytest.skip(f"{name} is not installed")


def wrappers_write(root):
    """Gives their folder. With the installed programs, they are all that the block can run."""
    stand_in = [sys.executable, Path(__file__).with_name("systemctl_stand_in.py")]
    commands = {
        "systemd-sysusers": [tool("systemd-sysusers"), f"--root={root}"],
        "systemctl": [*stand_in, tool("systemctl"), root],
        "usermod": [tool("usermod"), "--prefix", root],
    }
    folder = root / "wrappers"
    folder.mkdir()
    for name, words in commands.items():
        line = f'PATH={SYSTEM_PATH} exec {shlex.join(map(str, words))} "$@"'
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    return folder


def activated(root):
    """The program that the process behind the socket now runs, if there is one."""
    with contextlib.suppress(FileNotFoundError):
        return Path("/proc", (root / "pid").read_text(), "exe").readlink()
    return None


@pytest.fixture
def root():
    """Has the user alice and the installed project, on a path short enough for sockets."""
    if os.geteuid() != 0:
        pytest.skip("systemd-sysusers gives its files to root")
    tool("systemd-socket-activate")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "etc").mkdir()
        for file, text in FILES.items():
            (folder / "etc" / file).write_text(text)
        install = ["cmake", "--install", BUILD, "--prefix", "/usr/local"]
        subprocess.run(install, env={**os.environ, "DESTDIR": name}, check=True)
        yield folder
        if activated(folder):
            os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
            wait_until(lambda: not activated(folder), "the daemon to stop")


def accounts(path):
    return {line.split(":")[0]: line.split(":") for line in path.read_text().splitlines()}


def test_starting(root):
    programs = root / "usr/local/bin"
    done = subprocess.run(
        [tool("bash"), "-e", "-c", block("docs/operations.md", "systemctl").text],
        cwd=root,
        env={
            "PATH": f"{wrappers_write(root)}:{programs}",
            "GPUOFFLOAD_SOCKET": f"{root}/run/gpuoffload/socket",
        },
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    users, groups = accounts(root / "etc/passwd"), accounts(root / "etc/group")
    assert users["gpuoffload"][3] == groups["gpuoffload"][2]
    assert (groups["gpuoffload"][3], groups["users"][3]) == ("alice", "alice")

    units = root / "etc/systemd/system"
    enabled = [str(link.relative_to(units)) for link in units.glob("*/*")]
    assert enabled == ["sockets.target.wants/gpuoffloadd.socket"]

    assert activated(root) == programs / "gpuoffloadd", (root / "log").read_text()
    assert re.search(r"^0\* +cpu", done.stdout, re.M), done.stdout
