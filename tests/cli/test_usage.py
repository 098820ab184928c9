"""Help, wrong usage, and the failures that all commands share."""

import os
import re

import numpy as np
import pytest
from expected import OPERATIONS
from program import Program

COMMANDS = ["status", "reduce", "put", "get", "ls", "rm", "metrics", "selftest"]
COMMANDS += ["tune", "disconnect"]


@pytest.fixture
def alone(tmp_path):
    """With no daemon."""
    return Program({**os.environ, "GPUOFFLOAD_SOCKET": str(tmp_path / "none")}, tmp_path)


def test_help_and_version(alone):
    overview = alone.output("--help").decode()
    assert alone.output("-h") == alone.output("help") == overview.encode()
    for command in COMMANDS:
        assert re.search(rf"^  {command} ", overview, re.M)
        text = alone.output(command, "--help").decode()
        assert text.startswith(f"Usage: gpuoffloadctl {command} ")
        assert f"gpuoffloadctl {command}" in text.split("Examples:")[1]
        assert max(map(len, (overview + text).splitlines())) <= 80
    assert {*OPERATIONS, "dot", "histogram"} <= set(alone.output("help", "reduce").decode().split())
    assert re.fullmatch(rb"gpuoffloadctl \d+\.\d+\.\d+\n", alone.output("--version"))


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("", COMMANDS),
        ("stat", ["'stat'", *COMMANDS]),
        ("--verbose", ["'--verbose'", "--socket"]),
        ("--sock path status", "'--sock'"),
        ("status --js", "'--js'"),
        ("status --w", "'--w'"),
        ("reduce sum -graph.npy", "'-graph.npy'"),
        ("status --socket=", "--socket needs a value"),
        ("reduce sum f --out -h", "--out needs a value"),
        ("status --axis 1", ["'--axis'", "--watch", "status --help"]),
        ("status now", "'now'"),
        ("status --json=yes", "takes no value"),
        ("status --timeout soon", ["--timeout", "'soon'"]),
        ("status --timeout -1", "'-1'"),
        ("status --socket", "--socket needs a value"),
        ("put name", "NAME FILE"),
        ("put name f --access world", ["'world'", "owner", "group:GROUP", "everyone"]),
        ("put name f --access group:no-such-group", "'no-such-group'"),
        ("put name f --device first", "'first'"),
        ("tune --level fast", ["'fast'", "none", "rapid", "normal", "exhaustive"]),
        ("disconnect 1x", "'1x'"),
        ("quantile 0.5,99 f", ["'99'", "from 0 to 1"]),
        ("quantile 0.5 f --method hazen", ["'hazen'", "linear", "midpoint"]),
        ("quantile " + "0," * 128 + "0 f", "at most 128"),
        ("reduce median f", ["'median'", *OPERATIONS, "histogram"]),
        ("reduce sum, f", "unknown operation ''"),
        ("reduce sum f g", "'g'"),
        ("reduce sum f --dtype float", ["'float'", "bfloat16", "uint64"]),
        ("reduce sum f --where x>1 --where x<4", ["--where", "twice", "'x>1'", "'x<4'"]),
        ("reduce sum f --axis 1.5", "'1.5'"),
        ("reduce sum f --axis --json", "--axis needs a value"),
        ("reduce var f --ddof inf", "'inf'"),
        ("reduce sum f --axis 0 --segments g", "--axis or --segments"),
        ("reduce max f --exact", "sum or mean"),
        ("reduce dot f", "--with"),
        ("reduce sum f --with g", "needs dot"),
        ("reduce dot - --with -", "standard input"),
        ("reduce sum,max f --out g", "one operation"),
        ("reduce sum f --out - --json", "standard output"),
        ("reduce sum f --bins 3", "--bins needs histogram"),
        ("reduce sum f --weights g", "--weights needs histogram"),
        ("reduce histogram f --bins 0", "from 1 to 1048576"),
        ("reduce histogram f --range 0,1", "LO:HI"),
        ("reduce histogram f --range 2:1", "'2:1'"),
        ("reduce histogram f --range 0:inf", "finite"),
        ("reduce histogram f --edges 1", "at least two"),
        ("reduce histogram f --edges 1,x", "'x'"),
        ("reduce histogram f --edges 1,0", "0 follows 1"),
        ("reduce histogram f --edges 0,1 --bins 2", "either"),
    ],
)
def test_wrong_usage_needs_no_daemon(alone, line, saying):
    alone.refuses(*line.split(), status=2, saying=saying)


@pytest.mark.parametrize(
    "line",
    ["status", "reduce sum f", "put a f", "get a f", "ls", "rm a", "metrics", "disconnect 1"],
)
def test_no_daemon(alone, tmp_path, line):
    alone.refuses(*line.split(), saying=[str(tmp_path / "none"), "gpuoffloadd"])


def test_options_may_stand_anywhere(alone, cpu_daemon, tmp_path):
    np.save(tmp_path / "-x.npy", np.eye(2))
    socket = cpu_daemon.socket
    for args in (
        ["--socket", socket, "--axis", -1, "--json", "reduce", "sum", "./-x.npy"],
        ["reduce", "--axis=-1", "sum", f"--socket={socket}", "./-x.npy", "--json"],
        ["reduce", "sum", "--json", "--axis", 1, "--socket", socket, "--", "-x.npy"],
    ):
        assert alone.output(*args) == b'{"sum": [1.0, 1.0]}\n'
    strict = Program({**cpu_daemon.client_env, "POSIXLY_CORRECT": "1"}, tmp_path)
    assert strict.output("reduce", "sum", "./-x.npy", "--json") == b'{"sum": 2.0}\n'


@pytest.mark.parametrize(
    "line", ["--help", "status", "metrics", "ls", "get a -", "reduce sum @a --axis 0 --json"]
)
def test_output_that_is_lost_is_a_failure(cpu_ctl, line):
    cpu_ctl.output("put", "a", np.ones((2, 9000)))
    with open("/dev/full", "wb") as full:
        cpu_ctl.refuses(*line.split(), stdout=full, saying=["standard output", "No space"])
    cpu_ctl.refuses(*line.split(), preexec_fn=lambda: os.close(1), saying="standard output")
    reader, writer = os.pipe()
    os.close(reader)
    cpu_ctl.refuses(*line.split(), stdout=writer, saying="Broken pipe")
    os.close(writer)
