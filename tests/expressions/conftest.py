import contextlib
import os
import zlib

import numpy as np
import pytest
from harness import Daemon
from library import Connection


@contextlib.contextmanager
def connect(backend):
    """In a sanitized build, the settings that let Python load the library stop at the daemon."""
    with (
        Daemon(backend, env={"LD_PRELOAD": "", "ASAN_OPTIONS": ""}) as daemon,
        Connection(daemon.socket) as connection,
    ):
        yield connection


@pytest.fixture(scope="session")
def cpu():
    with connect("cpu") as connection:
        yield connection


@pytest.fixture(scope="session")
def cuda():
    with connect("cuda") as connection:
        yield connection


@pytest.fixture
def rng(request):
    seed = int(os.environ.get("GPUOFFLOAD_TEST_SEED", 1))
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])
