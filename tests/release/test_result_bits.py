"""Results have the bits that they had in the release that first gave them."""

import pytest
from common import STORED
from package import DTYPES, gpuoffload
from result_bits import digests, digests_read, long_results, short_results

RELEASED = digests_read(STORED / "result-bits.txt")


def assert_same_bits(daemon, dtype, results):
    with gpuoffload.connect(daemon.socket) as gpu:
        today = digests(dtype, results(gpu, dtype))
    assert today == {name: RELEASED.get(name) for name in today}


@pytest.mark.parametrize("dtype", DTYPES)
def test_short_arrays(daemon, dtype):
    assert_same_bits(daemon, dtype, short_results)


@pytest.mark.parametrize("dtype", DTYPES)
def test_long_arrays(cpu_daemon, dtype):
    """These would take minutes on the simulated GPU."""
    assert_same_bits(cpu_daemon, dtype, long_results)
