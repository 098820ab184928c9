"""The loops of peers.c."""

from __future__ import annotations

import ctypes
import os
import re
from typing import Any

import numpy as np
from measure import Sampler, require, timed
from numpy.typing import NDArray
from servers import BUILD

import gpuoffload

# OpenMP's threads would otherwise spin on into the daemon's turn.
os.environ["OMP_WAIT_POLICY"] = "passive"

PEERS = ctypes.CDLL(str(BUILD / "bench" / "libbench_peers.so"))
PEERS.peer_read.argtypes = PEERS.peer_sum.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
PEERS.peer_read.restype, PEERS.peer_sum.restype = ctypes.c_uint64, ctypes.c_float

READ_UNIT = 256


def threads_of(gpu: gpuoffload.Connection) -> int:
    return int(re.findall(r"(\d+) thread", gpu.status()["devices"][0]["detail"])[0])


def read_loop(host: NDArray[Any], threads: int) -> Sampler:
    def read() -> object:
        return PEERS.peer_read(host.ctypes.data, host.nbytes, threads)

    require(read() == np.bitwise_xor.reduce(host.view(np.uint64)), "the read loop")
    return timed(read)


def openmp_sum(host: NDArray[np.float32], threads: int) -> Sampler:
    return timed(lambda: PEERS.peer_sum(host.ctypes.data, len(host), threads))


class PlainRead:
    """The read loop at any size, over memory of its own that grows as needed."""

    def __init__(self, threads: int) -> None:
        self.threads, self.memory = threads, np.empty(0, np.uint64)

    def sampler(self, size: int) -> Sampler:
        size -= size % READ_UNIT
        if self.memory.nbytes < size:
            self.memory = np.arange((size + size // 4) // 8, dtype=np.uint64)
        memory = self.memory
        return timed(lambda: PEERS.peer_read(memory.ctypes.data, size, self.threads))
