"""scripts/gpu-check, packed, and rehearsed outside the checkout on the simulated driver."""

import io
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT
from injection import assert_says, simulator

SCRIPT = ROOT / "scripts" / "gpu-check"
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|rt|resolv|nss_\w+))\.so\.\d+")
OUR_PROGRAMS = re.compile(
    r"initialize program: \S*/bin/(gpuoffload\w+|gpu_\w+|api_conformance)$", re.M
)


def pack_make(path, *options):
    line = [SCRIPT, "--pack", path, "--build", BUILD, "--no-build", *options]
    subprocess.run(line, check=True, timeout=300)
    return path


def members(pack):
    archive = pack.read_bytes().split(b"\n", 4)[4]
    with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
        return opened.getnames()


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return pack_make(tmp_path_factory.mktemp("pack") / "the pack", "--simulated")


@pytest.fixture
def check(pack, tmp_path):
    """Runs the pack in an empty folder. Gives its exit status and its report."""

    def run(*options, env=None, program=pack):
        bare = {"PATH": f"{tmp_path}:/usr/bin:/bin", "CUDA_HOME": str(tmp_path)}
        done = subprocess.run(
            [program, *options],
            cwd=tmp_path,
            env={**bare, **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
            timeout=800,
        )
        assert (tmp_path / "gpu-check.txt").read_text() == done.stdout
        return done.returncode, done.stdout

    return run


def summary(report):
    lines = report.split("== summary ==\n")[1].splitlines()
    return dict(line.split(maxsplit=1) for line in lines)


def settings(**values):
    return {name: value for name, value in simulator(**values).items() if "SIM" in name}


def test_the_whole_rehearsal(check, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(tmp_path / "loaded")}
    status, report = check(env={"TMPDIR": str(temporary), **tracing})
    assert status == 0, report
    results = summary(report)
    assert results.pop("sanitizer").startswith("skipped")
    assert results.pop("result:") == "passed, simulated"
    for step in "bits", "grid":
        done = int(re.search(rf"== {step} ==\n(?:.*\n)*?(\d+) cases have", report)[1])
        counts = re.fullmatch(r"passed; LEFT OUT: (\d+) of (\d+) cases", results.pop(step))
        assert int(counts[2]) - int(counts[1]) == done > 0
    whole_steps = [
        "arena",
        "conformance",
        "selftest",
        "benchmarks",
        "expressions",
        "search",
        "churn",
    ]
    assert results == dict.fromkeys(whole_steps, "passed")
    assert_says(report, "card:    Simulated GPU 0", "driver:  CUDA 1", "[  PASSED  ]", "CPU's bits")
    assert re.search(r"^commit:  ([0-9a-f]{12}|unknown)", report, re.M)
    assert not list(temporary.iterdir())

    benchmarks = report.split("== benchmarks ==\n")[1].split("\n\n")[0].splitlines()[1:]
    documented = re.findall(r"`(\w+)`(?=[^|]*\|(?:[^|]*\|){3}$)", table_of_rows(), re.M)
    assert [line.split() for line in benchmarks] == [
        [row, "right", "answers"] for row in documented
    ]
    assert not re.search(r"\d *(ns|us|µs|ms|s|GB/s)\b", report)

    programs, libraries = set(), set()
    for trace in map(Path.read_text, tmp_path.glob("loaded.*")):
        if start := OUR_PROGRAMS.search(trace):
            programs.add(start[1])
            own = (
                trace[: start.start()].rpartition("transferring control")[2] + trace[start.end() :]
            )
            libraries.update(map(Path, re.findall(r"calling init: (/.*)", own)))
    assert len(programs) == 11
    assert {"libcuda.so.1", "libgpuoffload.so.0"} <= {library.name for library in libraries}
    for library in libraries:
        assert library.is_relative_to(temporary) != bool(GLIBC.fullmatch(library.name)), library


def table_of_rows():
    return (ROOT / "docs" / "gpu-check.md").read_text().split("## Benchmarks")[1].split("\n## ")[0]


def test_the_pack_is_small_and_holds_no_glibc(pack):
    assert pack.stat().st_size < 48 << 20
    assert not [name for name in members(pack) if GLIBC.fullmatch(Path(name).name)]


def test_a_real_pack_holds_no_driver_and_never_times_a_simulated_one(check, tmp_path):
    if not (BUILD / "bench" / "gpu" / "gpu_benchmarks").exists():
        pytest.skip("the target gpu_benchmarks was not built")
    real = pack_make(tmp_path / "real")
    assert real.stat().st_size < 48 << 20
    assert "bin/gpu_benchmarks" in members(real)
    assert not [name for name in members(real) if "libcuda" in name]
    status, report = check("--only", "benchmarks", env=simulator(), program=real)
    assert (status, summary(report)["result:"]) == (0, "passed (only benchmarks), simulated")


def test_one_command_packs_and_runs(check):
    line = ["--simulated", "--build", BUILD, "--no-build", "--only", "arena"]
    status, report = check(*line, program=SCRIPT)
    assert (status, summary(report)["arena"]) == (0, "passed")


def test_a_kernel_without_newer_features(check, pack):
    old_kernel = BUILD / "tests" / "service_old_kernel"
    if subprocess.run([old_kernel, "/bin/true"]).returncode != 0:
        pytest.skip("this kernel cannot filter system calls")
    status, report = check(pack, "--only", "selftest", program=old_kernel)
    assert (status, summary(report)["selftest"]) == (0, "passed"), report
    assert "lacks F_SEAL_FUTURE_WRITE" in report


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"PIN_FAIL": 1}, "registering the sealed arena failed"), ({"CORRUPT_COPY": 2}, "came back")],
)
def test_a_failed_proof_fails_the_report(check, fault, words):
    status, report = check("--only", "arena", env=settings(**fault))
    assert (status, summary(report)["result:"]) == (1, "FAILED (only arena), simulated")
    assert words in report


def test_wrong_answers_fail_their_rows_and_lose_no_others(check):
    status, report = check("--only", "benchmarks", env=settings(CORRUPT_KERNEL="1+"))
    assert status == 1
    assert summary(report)["arena"] == "passed"
    failed = summary(report)["benchmarks"].split()
    assert {"FAILED:", "sum", "first_result", "axis_of_2", "histogram_edges"} <= set(failed)
    assert re.search(r"^download +right answers$", report, re.M)


def test_wrong_answers_fail_the_steps_that_compare_with_the_cpu(check):
    steps = ("bits", "expressions", "search", "grid", "churn")
    status, report = check("--only", ",".join(steps), env=settings(CORRUPT_KERNEL="1+"))
    assert status == 1
    assert all(summary(report)[step].startswith("FAILED") for step in steps)
    assert_says(report, "and the CPU gives", "store: FAILED", "a small sum is")


def test_a_step_that_hangs_is_ended(check):
    status, report = check("--only", "arena", "--seconds", "60", env=settings(HANG=1))
    assert status == 1
    assert re.match("FAILED: (out of|no) time", summary(report)["arena"])


SANITIZER = """#!/bin/sh
case "$*" in
{pattern}) echo '========= {message}'; exit 1 ;;
*selftest) echo '========= ERROR SUMMARY: 0 errors' ;;
esac
"""


@pytest.mark.parametrize(
    ("pattern", "message", "expected"),
    [
        ("*", "Error: Device not supported", {"sanitizer": "skipped"}),
        ("never", "", {"memcheck": "passed", "racecheck": "passed", "synccheck": "passed"}),
        ("*racecheck*", "Race reported", {"racecheck": "FAILED", "synccheck": "passed"}),
    ],
)
def test_with_a_stand_in_for_the_sanitizer(check, tmp_path, pattern, message, expected):
    (tmp_path / "compute-sanitizer").write_text(SANITIZER.format(pattern=pattern, message=message))
    os.chmod(tmp_path / "compute-sanitizer", 0o755)
    status, report = check("--only", "sanitizer")
    assert all(summary(report)[step].startswith(word) for step, word in expected.items()), report
    assert status == ("FAILED" in expected.values())
    assert message in report


@pytest.mark.parametrize("line", ["--fast", "--only all", "--seconds 1.5", "--report"])
def test_wrong_usage(line):
    done = subprocess.run([SCRIPT, *line.split()], capture_output=True, text=True)
    assert done.returncode == 2
    assert line.split()[0] in done.stderr
