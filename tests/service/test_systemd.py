"""The units, judged by systemd's own tools, and the daemon's side of systemd's protocols.

No service manager runs here. The tests own the sockets that would be its.
"""

import configparser
import ctypes
import os
import shlex
import signal
import socket
import subprocess

import pytest
from harness import BUILD, PATIENCE_SECONDS, ROOT
from service import ENVIRONMENT, after, after_mounting, require, require_root, simulated
from wire import KIB, MIB, expect, frame, summing, view

PERIOD_SECONDS = 0.4
WATCHDOG = {"WATCHDOG_USEC": str(int(PERIOD_SECONDS * 1e6))}


def unit_text(name):
    template = (ROOT / "systemd" / name).read_text()
    return template.replace("@CMAKE_INSTALL_FULL_BINDIR@", str(BUILD / "bin"))


def unit_values(name, key):
    lines = unit_text(name).splitlines()
    return [line.partition("=")[2] for line in lines if line.startswith(f"{key}=")]


def units_install(folder, *patterns):
    for pattern in patterns:
        for source in (ROOT / "systemd").glob(pattern):
            (folder / source.name.removesuffix(".in")).write_text(unit_text(source))
    return sorted(folder.glob("gpuoffload*"))


def analyze(*arguments, **env):
    require("systemd-analyze")
    command = ["systemd-analyze", *arguments]
    return subprocess.run(command, env={**ENVIRONMENT, **env}, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("scope", "patterns", "count"),
    [("--system", ["system/*"], 3), ("--user", ["user/*"], 2)],
)
def test_the_units_verify_without_a_word(tmp_path, scope, patterns, count):
    units = units_install(tmp_path, *patterns)
    result = analyze(scope, "verify", "--man=no", *units, XDG_RUNTIME_DIR=str(tmp_path))
    assert (len(units), result.returncode, result.stdout + result.stderr) == (count, 0, "")


def test_the_service_s_exposure_is_at_most_1_5(tmp_path):
    units_install(tmp_path, "system/*")
    unit = tmp_path / "gpuoffloadd.service"
    result = analyze("security", "--offline=true", "--threshold=15", unit)
    assert result.returncode == 0 and "Overall exposure level" in result.stdout, result.stdout


def test_the_sandbox_hides_neither_gpus_nor_clients_nor_the_socket_s_directory():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(unit_text("system/gpuoffloadd.service.in"))
    harmful = "PrivateDevices PrivateUsers PrivatePIDs ProcSubset LimitAS RuntimeDirectory"
    assert [key for key in harmful.split() if key in unit["Service"]] == []
    assert unit_values("system/gpuoffloadd.service.in", "DeviceAllow") == [
        "char-nvidia* rw",
        "/dev/dxg rw",
    ]


def test_the_driver_s_unit_does_not_give_up_before_the_daemon():
    """By default systemd refuses a sixth start in ten seconds."""
    assert unit_values("system/gpuoffload-nvidia.service", "StartLimitIntervalSec") == ["0"]


def syscalls_expand(name):
    if not name.startswith("@"):
        return {name}
    members = [line.strip() for line in analyze("syscall-filter", name).stdout.splitlines()[1:]]
    return set().union(*(syscalls_expand(each) for each in members if each and each[0] != "#"))


def test_the_system_call_filter_lets_the_daemon_and_the_driver_through():
    allowed = set()
    for value in unit_values("system/gpuoffloadd.service.in", "SystemCallFilter"):
        listed = set().union(*map(syscalls_expand, value.removeprefix("~").split()))
        allowed = allowed - listed if value.startswith("~") else allowed | listed
    daemon = "memfd_create pidfd_open signalfd4 eventfd2 prlimit64 sched_yield madvise prctl"
    daemon += " flock fsync fdatasync fadvise64 preadv2 fstatfs renameat ftruncate fchmod"
    driver = "ioctl mbind sched_setaffinity get_mempolicy mlock fallocate"
    assert set(f"{daemon} {driver}".split()) - allowed == set()


@pytest.mark.parametrize("tools", [[], ["nvidia-modprobe", "nvidia-smi"]])
def test_the_driver_s_unit_uses_the_tools_that_are_there(tmp_path, tools):
    for tool in tools:
        (tmp_path / tool).write_text(f'#!/bin/sh\necho {tool} "$@"\n')
        (tmp_path / tool).chmod(0o755)
    output = ""
    for line in unit_values("system/gpuoffload-nvidia.service", "ExecStart"):
        command = shlex.split(line.removeprefix("-"))
        output += subprocess.check_output(command, env={"PATH": str(tmp_path)}, text=True)
    assert output == ("nvidia-modprobe -u -c 0\nnvidia-smi -L\n" if tools else "")


def test_sysusers_makes_the_user_and_group_that_the_units_name(tmp_path):
    require("systemd-sysusers")
    require_root()
    (tmp_path / "etc").mkdir()
    command = ["systemd-sysusers", f"--root={tmp_path}", ROOT / "systemd/gpuoffload.sysusers"]
    subprocess.run(command, check=True)
    (user,) = unit_values("system/gpuoffloadd.service.in", "User")
    (group,) = unit_values("system/gpuoffloadd.socket", "SocketGroup")
    assert (tmp_path / "etc/passwd").read_text().startswith(f"{user}:")
    assert (tmp_path / "etc/group").read_text().startswith(f"{group}:")


class Datagrams:
    """Stands where the service manager's notify socket, or the journal's, would be."""

    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.env = {"NOTIFY_SOCKET": str(path)}

    def next(self, timeout=PATIENCE_SECONDS):
        self.socket.settimeout(timeout)
        return dict(line.split("=", 1) for line in self.socket.recv(65536).decode().splitlines())

    def until(self, condition):
        for _ in range(int(4 * PATIENCE_SECONDS / PERIOD_SECONDS)):
            if condition(message := self.next()):
                return message
        pytest.fail("the message never came")


@pytest.fixture
def manager(service):
    manager = Datagrams(service.directory / "notify")
    yield manager
    manager.socket.close()


def activate(service, *options, **settings):
    """Has systemd-socket-activate listen, and become the daemon at the first connection."""
    require("systemd-socket-activate")
    wrapper = ["systemd-socket-activate", "--listen", service.socket, *options]
    arguments = ["--socket", service.directory / "unused"]
    service.start(wrapper=wrapper, args=arguments, **settings).wait_for_log("Listening on")


def test_the_first_client_starts_the_daemon_and_the_socket_outlives_it(service, manager):
    activate(service, "--setenv", "NOTIFY_SOCKET", env=manager.env)
    client = service.connect()
    assert client.sum(client.allocate_host(KIB), KIB) == 0
    assert manager.next()["READY"] == "1"
    assert not (service.directory / "unused").exists()
    service.stop()
    assert service.socket.is_socket()


def test_a_bad_configuration_is_one_failure_that_names_its_cause(service, manager):
    activate(service, "--setenv", "NOTIFY_SOCKET", env=manager.env, config="bakend = cpu")
    cause = f"{service.config}:3: bakend: no such key"
    expect(service.connect(hello=False).close_reason(), "SHUT_DOWN", "cannot start", cause)
    assert manager.next()["STATUS"].startswith(f"Failed: {cause}")
    service.exits(os.EX_CONFIG)


def test_a_gpu_that_is_not_there_is_a_bad_configuration(service, manager):
    config = "[cuda]\ngpus = 7"
    activate(
        service,
        "--setenv",
        "NOTIFY_SOCKET",
        "--setenv",
        "LD_LIBRARY_PATH",
        env=manager.env,
        config=config,
        backend="cuda",
    )
    expect(service.connect(hello=False).close_reason(), "SHUT_DOWN", "cannot start", "no GPU '7'")
    service.exits(os.EX_CONFIG)


def test_more_than_one_socket_is_refused(service):
    activate(service, "--listen", service.directory / "second")
    service.wait_for_log("Listening on", 2)
    service.connect(hello=False)
    service.exits(1)
    assert "passed 2 descriptors" in service.log()


def test_a_client_that_comes_between_two_daemons_is_served_by_the_second(new_service):
    first, second = new_service(), new_service()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(first.socket))
        listener.listen()
        second.socket = first.socket
        wrapper = after("exec 3<&0 </dev/null; export LISTEN_FDS=1 LISTEN_PID=$$")
        first.start(wrapper=wrapper, stdin=listener).connect()
        first.process.kill()
        first.exits(-signal.SIGKILL)
        early = second.connect(hello=False)
        second.start(wrapper=wrapper, stdin=listener)
        early.greet()
        assert early.status()["pid"] == second.process.pid


def test_a_garbled_announcement_of_descriptors_is_named(service):
    service.start(wrapper=after("export LISTEN_FDS=many LISTEN_PID=$$"))
    service.exits(1)
    assert "LISTEN_FDS" in service.log()


def test_ready_reloading_and_stopping_are_reported(service, manager):
    service.start(env=manager.env)
    ready = manager.next()
    name = service.connect().welcome.devices[0].name
    assert ready == {"READY": "1", "STATUS": f"Serving on {name}"}

    reload = unit_values("system/gpuoffloadd.service.in", "ExecReload")[-1]
    for config, note in ("bad", "; the last reload failed, see the log"), ("", ""):
        service.config.write_text(config)
        subprocess.run(shlex.split(reload), env={"MAINPID": str(service.process.pid)}, check=True)
        assert set(manager.next()) == {"RELOADING", "MONOTONIC_USEC"}
        assert manager.next() == {"READY": "1", "STATUS": ready["STATUS"] + note}
    service.stop()
    assert manager.next() == {"STOPPING": "1", "STATUS": "Draining"}


def test_a_failed_start_is_never_ready_and_says_why(service, manager):
    service.start(backend="cuda", env={**manager.env, **simulated(DEVICES=0)}).exits(1)
    assert manager.next()["STATUS"].removeprefix("Failed: ") in service.log()
    with pytest.raises(BlockingIOError):
        manager.next(timeout=0)


def test_the_status_line_counts_gpus_and_clients(service, manager):
    env = {**manager.env, **WATCHDOG, **simulated(DEVICES=2, UNUSABLE_DEVICE=1)}
    service.start(backend="cuda", env=env).connect()
    manager.until(lambda message: message["STATUS"].endswith("; 1 of 2 GPUs usable; 1 client"))


def test_a_private_daemon_leaves_its_command_s_service_manager_alone(service, manager):
    env = {**manager.env, **WATCHDOG}
    service.start(env=env, args=["--socket", service.socket, "--", "true"]).exits(0)
    with pytest.raises(BlockingIOError):
        manager.next(timeout=0)


def test_the_watchdog_is_fed_when_idle_and_during_one_long_job(service, manager):
    client = service.start(env={**manager.env, **WATCHDOG}).connect()
    manager.until(lambda message: "WATCHDOG" in message)
    assert all("WATCHDOG" in manager.next() for _ in range(10))
    client.endless(client.allocate(KIB))
    for _ in range(20):
        manager.until(lambda message: "WATCHDOG" in message)
    assert client.status()["devices"][0]["running_jobs"] == 1


def test_the_watchdog_starves_while_the_loop_is_stuck(service, manager):
    """A debugger stops the loop's thread. The other threads run on."""
    service.start(env={**manager.env, **WATCHDOG}).connect()
    manager.until(lambda message: "WATCHDOG" in message)
    ptrace, attach, detach = ctypes.CDLL(None).ptrace, 16, 17
    if ptrace(attach, service.process.pid, None, None) < 0:
        pytest.skip("this user cannot trace its own child")
    os.waitpid(service.process.pid, 0)
    try:
        with pytest.raises(TimeoutError):
            for _ in range(100):
                manager.next(timeout=3 * PERIOD_SECONDS)
    finally:
        ptrace(detach, service.process.pid, None, None)
    manager.until(lambda message: "WATCHDOG" in message)


def test_the_watchdog_starves_while_a_gpu_is_stuck(service, manager):
    trigger = service.directory / "trigger"
    env = {**manager.env, **WATCHDOG, **simulated(HANG=trigger)}
    client = service.start("hang_seconds = 3600", "cuda", env).connect()
    buffer = client.allocate(KIB)
    manager.until(lambda message: "WATCHDOG" in message)
    trigger.touch()
    job = client.submit(stream=client.stream, reduce=summing(view(buffer, KIB)))
    starved = 0
    for _ in range(1000):
        starved = 0 if "WATCHDOG" in manager.next() else starved + 1
        if starved == 12:
            break
    assert starved == 12
    service.config.write_text("[daemon]\nhang_seconds = 1")
    service.process.send_signal(signal.SIGHUP)
    assert "hangs" in manager.until(lambda message: "Failed" in message.get("STATUS", ""))["STATUS"]
    expect(client.wait(job), "DEVICE_FAILED")
    service.exits(1)


def test_a_long_unpinning_puts_off_both_deadlines_of_a_stop(service, manager):
    """The memory is unpinned for longer than hang_seconds, but no longer than its size excuses."""
    release = service.directory / "release"
    env = {**manager.env, **simulated(UNPIN_HOLD=1, PIN_RELEASE=release)}
    client = service.start("hang_seconds = 1", "cuda", env).connect()
    client.allocate_host(768 * MIB)
    service.process.terminate()
    for _ in range(3):
        message = manager.until(lambda message: not {"READY", "STOPPING"} & set(message))
        assert int(message["EXTEND_TIMEOUT_USEC"]) > 2e6
    release.touch()
    service.exits(0)


def test_an_unpinning_that_never_ends_does_not_prevent_the_stop(service):
    env = simulated(UNPIN_HOLD=1, PIN_RELEASE=service.directory / "never")
    service.start("hang_seconds = 1", "cuda", env).connect().allocate_host(192 * MIB)
    service.process.terminate()
    service.exits(1)
    assert "still stuck after hang_seconds" in service.log()


def test_the_journal_gets_structured_fields(service):
    journal = Datagrams(service.directory / "run/systemd/journal/socket")
    script = f"mount --bind {service.directory}/run /run\n"
    script += f"export JOURNAL_STREAM=$(stat -c %d:%i {service.directory}/log)"
    client = service.start(wrapper=after_mounting(script)).connect()
    client.socket.sendall(frame(b"\xff"))
    listening = journal.until(lambda entry: "listening" in entry["MESSAGE"])
    assert (listening["PRIORITY"], listening["SYSLOG_IDENTIFIER"]) == ("6", "gpuoffloadd")
    dropped = journal.next()
    assert "dropped" in dropped.pop("MESSAGE")
    assert dropped == {
        "PRIORITY": "4",
        "SYSLOG_IDENTIFIER": "gpuoffloadd",
        "GPUOFFLOAD_CLIENT": str(client.welcome.client),
        "GPUOFFLOAD_UID": str(os.geteuid()),
        "GPUOFFLOAD_PID": str(os.getpid()),
    }
    assert service.log() == ""


@pytest.mark.skipif(os.path.exists("/run/systemd/journal/socket"), reason="a journal runs here")
def test_without_the_journal_s_socket_the_log_goes_to_its_stream(service):
    script = f"export JOURNAL_STREAM=$(stat -c %d:%i {service.directory}/log)"
    service.start(wrapper=after(script)).connect()
    assert "listening on" in service.log()
