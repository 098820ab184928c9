"""The manual's commands that build in a checkout, each run as written.

They bring the build up to date, so they run after ctest and not beside its suites. Where they want
a GPU they get the simulated driver.
"""

import re
import shutil

import numpy as np
import pytest
from docs.manual import block
from harness import BUILD, ROOT, SIMULATED_DRIVER
from outside import shell

BENCHMARKS = "bench/gpu/gpu_benchmarks"
TIMING = re.compile(r"\d *(ns|us|µs|ms|s|GB/s)\b")

needs_cuda = pytest.mark.skipif(
    not (SIMULATED_DRIVER / "libcuda.so.1").exists(), reason="there is no nvcc"
)


@pytest.fixture
def checkout(tmp_path):
    """A copy of the scripts beside the build, so that what they write stays out of the real one."""
    folder = tmp_path / "checkout"
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    (folder / "build").symlink_to(BUILD)
    return folder


@pytest.fixture
def benchmarks():
    if "CUDART-NOTFOUND" in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("the toolkit has no libcudart_static.a for gpu_benchmarks")


def suites_passed(output):
    return re.findall(r"Test +#\d+: (\S+) \.* +Passed", output)


def demo(argument="", **variables):
    """Runs the README's first command, and gives all that it printed."""
    line = block("README.md", "scripts/demo").text.splitlines()[0]
    script = "exec 2>&1\n" + line.replace("[FILE.npy]", argument)
    return shell(script, ROOT, **{"GPUOFFLOAD_BUILD": BUILD, **variables})


def has_sum(output, total="500000500000.0"):
    return ["sum", total] in map(str.split, output.splitlines())


def test_the_demo_reduces_a_file(tmp_path):
    np.save(tmp_path / "a b.npy", [1, 7, 2])
    assert has_sum(demo(f"'{tmp_path}/a b.npy'"), "10")


def test_the_demo_without_nvcc():
    folder = ROOT / "build-cpu"
    shell(f"cmake -B '{folder}' -G Ninja -DGPUOFFLOAD_WERROR=ON -DGPUOFFLOAD_CUDA=OFF", ROOT)
    output = demo(GPUOFFLOAD_BUILD=folder)
    assert has_sum(output) and "0* cpu" in output


@needs_cuda
def test_the_demo_uses_a_gpu():
    output = demo(LD_LIBRARY_PATH=SIMULATED_DRIVER)
    assert has_sum(output) and "0* cuda" in output


@needs_cuda
def test_the_demo_says_why_a_gpu_is_unusable_and_goes_on():
    output = demo(LD_LIBRARY_PATH=SIMULATED_DRIVER, GPUOFFLOAD_SIM_UNUSABLE_DEVICE=0)
    assert has_sum(output) and "0* cpu" in output
    assert "no GPU is usable" in output and "going on with the CPU" in output


@needs_cuda
def test_simulating(checkout):
    output = shell(block("docs/internals/simulated-driver.md", "LD_LIBRARY_PATH").text, checkout)
    assert re.search(r"^0\* +cuda .*Simulated GPU", output, re.M), output
    checks = (ROOT / "tests/sim/checks").glob("*_test.c")
    suites = [f"sim_{path.name.removesuffix('_test.c')}" for path in checks]
    assert sorted(suites_passed(output)) == sorted(suites) != []


def assert_rehearsed(report, printed):
    assert report.read_text() == printed[printed.index("gpu-check, simulated: no GPU") :]
    assert printed.endswith("\nresult:      passed, simulated\n")
    assert not TIMING.search(report.read_text())
    report.unlink()


@pytest.mark.long
@needs_cuda
def test_checking_a_gpu(checkout, benchmarks, tmp_path):
    here, pack, there, rehearse = block("docs/gpu-check.md", "--pack").text.splitlines()
    gpu = {"LD_LIBRARY_PATH": SIMULATED_DRIVER}
    assert_rehearsed(checkout / here.split()[-1], shell(here, checkout, **gpu))

    shell(pack, checkout)
    (program,) = (path for path in checkout.iterdir() if path.is_file())
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    program.rename(elsewhere / program.name)
    assert_rehearsed(elsewhere / "h100.txt", shell(there, elsewhere, **gpu))

    assert_rehearsed(checkout / "gpu-check.txt", shell(rehearse, checkout))


@needs_cuda
def test_running_some_rows(checkout, benchmarks, tmp_path):
    """CUB needs a real driver, so the program runs as built without it, and times nothing."""
    build, run = block("docs/gpu-check.md", "gpu_benchmarks").text.splitlines()
    (BUILD / BENCHMARKS).unlink(missing_ok=True)
    shell(build, checkout)
    rows = shell(f"build/{BENCHMARKS} --list", checkout).split()

    stand_in = tmp_path / "build" / BENCHMARKS
    stand_in.parent.mkdir(parents=True)
    stand_in.symlink_to(BUILD / f"{BENCHMARKS}_rehearsal")
    (tmp_path / "build/bin").symlink_to(BUILD / "bin")
    output = shell(run, tmp_path, LD_LIBRARY_PATH=SIMULATED_DRIVER)
    expected = [[row, "right", "answers"] for row in run.split() if row in rows]
    assert [line.split() for line in output.splitlines()] == expected != []
