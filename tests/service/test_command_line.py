"""Options, the private daemon of `-- COMMAND`, and the socket's file."""

import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PATIENCE_SECONDS
from service import ENVIRONMENT, PROGRAM, after, after_mounting, require_root, run, simulated
from wire import ALICE, BOB, Client, User, expect


def run_command(*command, **options):
    return run("--backend", "cpu", "--", *command, **options)


def test_help_and_version():
    assert "--check-config" in run("--help", check=True).stdout
    assert run("--version", check=True).stdout.startswith("gpuoffloadd 0.")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--fast"], "unknown option --fast"),
        (["--socket"], "--socket needs a value"),
        (["--backend", "rocm"], '"rocm" is not one of auto, cuda, cpu'),
        (["--threads", "-1"], '--threads: "-1"'),
        (["true"], "a command goes after --"),
        (["--"], "needs a command"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, words):
    result = run("--check-config", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_options_outrank_the_file(service):
    arguments = ["--socket", service.socket, "--threads", "3"]
    config = f"socket = {service.directory}/other\n[cpu]\nthreads = 2"
    status = service.start(config, args=arguments).connect().status()
    assert "3 threads" in status["devices"][0]["detail"]


@pytest.mark.parametrize(
    ("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 137)]
)
def test_the_command_s_status_is_the_daemon_s_and_nothing_is_left(service, script, status):
    script = f'test -S "$GPUOFFLOAD_SOCKET" && cat && stat -c %a "$XDG_RUNTIME_DIR"/*; {script}'
    env = {"XDG_RUNTIME_DIR": str(service.directory), "GPUOFFLOAD_SOCKET": str(service.socket)}
    result = run_command("sh", "-c", script, env=env, input="typed\n")
    assert (result.returncode, result.stdout, result.stderr) == (status, "typed\n700\n", "")
    assert not list(service.directory.iterdir())


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("/", 126)])
def test_a_command_that_cannot_run(service, command, status):
    result = run_command(command, env={"XDG_RUNTIME_DIR": str(service.directory), "PATH": "/bin"})
    assert result.returncode == status and f"cannot run {command}" in result.stderr
    assert not list(service.directory.iterdir())


def test_the_command_does_not_run_without_its_back_end(service):
    env = {**simulated(DEVICES=0), "XDG_RUNTIME_DIR": str(service.directory)}
    result = run("--backend", "cuda", "--", "echo", "ran", env=env)
    assert (result.returncode, result.stdout) == (1, "")
    assert not list(service.directory.iterdir())


def test_the_command_inherits_nothing_of_the_daemon_s():
    wrapper = after("ulimit -Sn 500")
    for command in (
        ["grep", "^SigBlk", "/proc/self/status"],
        ["env", "--list-signal-handling", "true"],
        ["grep", "open files", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
    ):
        alone = subprocess.run([*wrapper, *command], capture_output=True, text=True, check=True)
        served = run_command(*command, wrapper=wrapper)
        assert (served.stdout, served.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "XCPU", "ALRM"])
def test_signals_go_to_the_command_and_serving_goes_on_until_it_ends(name):
    script = f'trap "echo caught" {name}; echo $GPUOFFLOAD_SOCKET; read x || read x; exit 5'
    with subprocess.Popen(
        [PROGRAM, "--backend", "cpu", "--", "sh", "-c", script],
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL),
    ) as process:
        path = Path(process.stdout.readline().strip())
        client = Client(path)
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.stdout.readline() == "caught\n"
        client.ping()
        process.stdin.close()
        assert process.wait(PATIENCE_SECONDS) == 5
    expect(client.close_reason(), "SHUT_DOWN")
    assert not path.parent.exists()


def test_an_alarm_that_the_daemon_inherits_ends_its_command():
    assert run_command("sleep", "20", preexec_fn=lambda: signal.alarm(1)).returncode == 142


def test_a_preloaded_library_s_thread_cannot_hide_the_command_s_end():
    env = {
        "LD_PRELOAD": str(BUILD / "tests" / "libservice_early_thread.so"),
        "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')} verify_asan_link_order=0",
    }
    for _ in range(6):  # the thread and the event loop race for SIGCHLD
        result = run_command("sh", "-c", "sleep 0.05; exit 7", env=env)
        assert (result.returncode, result.stderr) == (7, "")


def test_a_stale_socket_is_replaced_and_removed_at_the_end(service):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(service.socket))
    service.start().wait_for_log("listening on")
    service.connect()
    service.stop()
    assert not service.socket.exists()


def test_a_live_socket_is_never_taken_even_from_a_frozen_daemon(service, client):
    with service.frozen():
        result = run("--backend", "cpu", "--config", os.devnull, "--socket", service.socket)
    assert result.returncode == 1
    assert f"another daemon is listening on {service.socket}" in result.stderr
    assert service.connect().status()["pid"] == service.process.pid


def test_a_successor_s_socket_is_left_alone(service, client, new_service):
    service.socket.unlink()
    successor = new_service()
    successor.socket = service.socket
    successor.start()
    service.stop()
    assert successor.connect().status()["pid"] == successor.process.pid


def test_a_path_that_cannot_be_a_socket_is_named(service):
    service.socket.write_text("precious")
    for path, cause in [
        (service.socket, "is not a socket"),
        (service.directory / "a/b/socket", "No such file"),
        (service.directory / ("x" * 120), "longer than"),
    ]:
        result = run("--backend", "cpu", "--config", os.devnull, "--socket", path)
        assert result.returncode == 1 and cause in result.stderr
        assert str(service.directory) in result.stderr
    assert service.socket.read_text() == "precious"


def test_the_socket_s_group_and_mode_decide_who_connects(service):
    require_root()
    service.start(f"socket_mode = 0660\nsocket_group = {ALICE.gid}")
    status = service.socket.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_gid) == (0o660, ALICE.gid)
    service.connect(User(BOB.uid, BOB.gid, (ALICE.gid,)))
    with pytest.raises(PermissionError):
        service.connect(BOB)


def test_a_strict_umask_does_not_close_the_directory_that_it_makes(service):
    service.socket = service.directory / "new/socket"
    service.start(wrapper=after("umask 077")).connect()
    assert stat.S_IMODE(service.socket.parent.stat().st_mode) == 0o755


def test_the_default_socket_of_an_ordinary_user(service):
    service.socket = service.directory / "gpuoffload/socket"
    env = {"XDG_RUNTIME_DIR": str(service.directory)}
    service.start(env=env, args=[], user=None if os.geteuid() else ALICE).connect()


def test_the_default_socket_of_root(service):
    wrapper = after_mounting(f"mount --bind {service.directory} /run")
    service.socket = service.directory / "gpuoffload/socket"
    env = {"XDG_RUNTIME_DIR": str(service.directory / "unused")}
    service.start(env=env, wrapper=wrapper, args=[]).connect()
    assert "listening on /run/gpuoffload/socket" in service.log()


def test_the_variables_of_libevent_are_left_to_the_command(service):
    env = dict.fromkeys(["EVENT_NOEPOLL", "EVENT_NOPOLL", "EVENT_NOSELECT"], "1")
    command = ["--socket", service.socket, "--", "printenv", *env]
    service.start(env=env, args=command).exits(0)


def test_closed_standard_descriptors_do_not_become_the_daemons_files(service):
    state = service.directory / "state"
    service.start(f"state_directory = {state}", wrapper=after("exec <&- 2>&-")).connect().ping()
    assert [os.readlink(f"/proc/{service.process.pid}/fd/{n}") for n in (0, 2)] == ["/dev/null"] * 2


def test_a_log_that_nobody_reads_stops_no_client(service):
    os.mkfifo(service.directory / "pipe")
    pipe = os.open(service.directory / "pipe", os.O_RDWR | os.O_NONBLOCK)
    os.write(pipe, bytes(1 << 20))
    service.start(wrapper=after(f"exec 2>{service.directory}/pipe")).connect().ping()
    os.read(pipe, 1 << 20)
    service.stop()
    assert b"stopping" in os.read(pipe, 1 << 20)
    os.close(pipe)
