"""Stands in for systemctl and its service manager: SYSTEMCTL ROOT VERB [--now] [UNIT]

The real systemctl does the work, offline and under ROOT. For --now, systemd-socket-activate then
listens where the installed socket unit says, under ROOT, and becomes its service's ExecStart at the
first connection. The unit's user, sandbox and dependencies are left out. It writes ROOT/pid and
ROOT/log.
"""

import argparse
import configparser
import shlex
import subprocess
from pathlib import Path


def unit_read(path):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(path.read_text())
    return unit


def socket_start(root, name):
    (link,) = (path for path in root.glob("etc/systemd/system/*.wants/*") if path.name == name)
    installed = root / link.readlink().relative_to("/")
    listen = unit_read(installed)["Socket"]["ListenStream"]
    start = unit_read(installed.with_suffix(".service"))["Service"]["ExecStart"]
    program, *arguments = shlex.split(start)
    command = ["systemd-socket-activate", f"--listen={root}{listen}", f"{root}{program}"]
    command += [*arguments, "--config", root / "etc/gpuoffload.conf"]
    with open(root / "log", "w") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    (root / "pid").write_text(str(process.pid))
    while "Listening on" not in (root / "log").read_text():
        try:
            process.wait(0.01)
        except subprocess.TimeoutExpired:
            continue
        raise SystemExit((root / "log").read_text())


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("systemctl")
    parser.add_argument("root", type=Path)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("daemon-reload")
    enable = verbs.add_parser("enable", allow_abbrev=False)
    enable.add_argument("--now", action="store_true")
    enable.add_argument("unit")
    call = parser.parse_args()

    # Offline, systemctl ignores a reload instead of asking this machine's manager for one.
    offline = {"SYSTEMD_OFFLINE": "1"}
    if call.verb == "daemon-reload":
        subprocess.run([call.systemctl, call.verb], env=offline, check=True)
        return
    command = [call.systemctl, f"--root={call.root}", call.verb, call.unit]
    subprocess.run(command, env=offline, check=True)
    if call.now:
        socket_start(call.root, call.unit)


if __name__ == "__main__":
    main()
