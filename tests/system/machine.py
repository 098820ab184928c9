"""What the system tests share: a shell in the virtual machine, and questions for systemd."""

import json
import pwd
import subprocess
import time
from pathlib import Path

from harness import BUILD

CONFIGURATION = Path("/etc/gpuoffload.conf")
SOCKET = Path("/run/gpuoffload/socket")
MANUAL = Path("/usr/share/doc/gpuoffload")
SUM = "printf abc | gpuoffloadctl reduce sum - --dtype uint8"
SIMULATED = f"[Service]\nEnvironment=LD_LIBRARY_PATH={BUILD}/tests/sim\n"
# Emulation on a busy host is slow.
PATIENCE_SECONDS = 600
PATIENT_TOOL = f'gpuoffloadctl() {{ command gpuoffloadctl "$@" --timeout {PATIENCE_SECONDS}; }}\n'


def attempt(script, user="root"):
    """Runs bash in a user's home, with the groups that a new login would have."""
    account = pwd.getpwnam(user)
    become = ["setpriv", "--reuid", user, "--regid", user, "--init-groups", "--reset-env"]
    session = ["env", f"XDG_RUNTIME_DIR=/run/user/{account.pw_uid}"]
    return subprocess.run(
        [*become, *session, "bash", "-eo", "pipefail", "-c", PATIENT_TOOL + script],
        cwd=account.pw_dir,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def sh(script, user="root"):
    done = attempt(script, user)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def failure(script, user="root"):
    done = attempt(script, user)
    assert done.returncode != 0, done.stdout
    return done.stdout + done.stderr


def wait_until(condition, what):
    """Unlike the harness's, it polls rarely: here each question costs the machine dearly."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)


def packages_install(pattern="*"):
    sh(f"dpkg --install /srv/packages/{pattern}.deb")


def show(name, unit="gpuoffloadd.service"):
    return sh(f"systemctl show --value --property {name} {unit}").strip()


def status(user="root"):
    return json.loads(sh("gpuoffloadctl status --json", user))


def assert_served(user="root"):
    assert sh(SUM, user).split() == ["sum", "294"]
