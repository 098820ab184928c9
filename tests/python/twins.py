"""Random arrays and views, each made twice: once by the package, and once by NumPy."""

import math
from typing import NamedTuple

import numpy as np
from package import DTYPES, gpuoffload

MAX_RANK = 8
SPECIAL_REALS = [math.nan, math.inf, -math.inf, -0.0, 0.0, 1e-40, 3e30]


class Twin(NamedTuple):
    ours: gpuoffload.Array
    numpys: np.ndarray


def is_real(dtype):
    return dtype.kind not in "biu"


def assert_identical(actual, expected):
    """The same shape, type and bits."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes(), (actual, expected)


class Maker:
    def __init__(self, gpu, chance):
        self.gpu = gpu
        self.chance = chance
        self.numbers = np.random.default_rng(chance.getrandbits(32))

    def maybe(self, probability):
        return self.chance.random() < probability

    def dtype(self):
        return np.dtype(self.chance.choice(DTYPES))

    def shape(self, rank):
        lengths = [1, 2, 3, 7, 40] if rank < 3 else [1, 2, 2, 3] if rank < 7 else [1, 2, 2]
        return tuple(0 if self.maybe(0.02) else self.chance.choice(lengths) for _ in range(rank))

    def values(self, shape, dtype):
        """Small numbers with ties, or else numbers from all over the type's range."""
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.6)
        if self.maybe(0.5):
            return np.asarray(self.numbers.integers(-4 * (dtype.kind != "u"), 9, shape), dtype)
        if not is_real(dtype):
            limits = np.iinfo(dtype)
            return self.numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        values = np.asarray(self.numbers.normal(3, 20, shape))
        for special in self.chance.sample(SPECIAL_REALS, self.chance.choice([0, 0, 1, 2])):
            values[self.numbers.random(shape) < 0.3] = special
        return values.astype(dtype)

    def ordinary(self, shape, dtype):
        """A NumPy array in one of the layouts that a caller's may have."""
        array = self.values(shape, dtype)
        layout = self.chance.choice(["C", "C", "F", "reversed", "swapped"])
        if layout == "swapped" and dtype != gpuoffload.bfloat16:
            return array.astype(dtype.newbyteorder())
        if layout == "reversed" and shape:
            return array[::-1]
        return array.copy("F") if layout == "F" else array

    def twin(self, rank, dtype):
        """On the device or in pinned memory, with the same order in memory on both sides."""
        array = self.ordinary(self.shape(rank), dtype)
        if self.maybe(0.25):
            pinned = self.gpu.empty_like(array)
            pinned[...] = array
            return Twin(self.gpu.asarray(pinned), pinned.copy("K"))
        ours = self.gpu.to_device(array)
        is_fortran = np.isfortran(array) and rank <= 4
        return Twin(ours, array.astype(dtype, "F" if is_fortran else "C"))

    def integer(self, value):
        return self.chance.choice([int, int, np.int32, np.int64])(value)

    def slice(self):
        ends = [None] * 12 + [0, 1, -1, 2, 99, -99]
        step = self.chance.choice([None, None, None, -1, -1, 2, -2])
        return slice(self.chance.choice(ends), self.chance.choice(ends), step)

    def key(self, shape):
        """A basic index, which now and then is out of range or has too many parts."""
        is_full = self.maybe(0.15)
        key = [
            self.integer(self.chance.randrange(-length, length + self.maybe(0.05)))
            if length and (is_full or self.maybe(0.2))
            else self.slice()
            for length in shape
        ]
        if self.maybe(0.1 if is_full else 0.4):
            start = self.chance.randint(0, len(key))
            key[start : self.chance.randint(start, len(key))] = [...]
        if self.maybe(0.1):
            key.insert(self.chance.randint(0, len(key)), None if self.maybe(0.9) else 0)
        return key[0] if len(key) == 1 and self.maybe(0.5) else tuple(key)

    def window(self, twin, shape):
        """Some view of `twin` that has this shape, or None if it is too small."""
        for _ in range(4):
            axes = self.chance.sample(range(twin.ours.ndim), twin.ours.ndim)
            axes = sorted(axes) if self.maybe(0.6) else axes
            lengths = [twin.ours.shape[axis] for axis in axes]
            wanted = (None,) * (len(lengths) - len(shape)) + tuple(shape)
            if len(wanted) == len(lengths) and all(n >= (w or 1) for n, w in zip(lengths, wanted)):
                starts = [self.chance.randint(0, n - (w or 1)) for n, w in zip(lengths, wanted)]
                key = [s if w is None else slice(s, s + w) for s, w in zip(starts, wanted)]
                flips = tuple(slice(None, None, self.chance.choice([1, 1, -1])) for _ in shape)
                return Twin(*(x.transpose(axes)[(*key, ...)][(*flips, ...)] for x in twin))
        return None

    def broadcastable(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.chance.randint(0, len(shape)) :] if self.maybe(0.3) else shape
        return tuple(1 if self.maybe(0.1) else length for length in kept)

    def scalar(self):
        if self.maybe(0.5):
            return self.values((), self.dtype())[()]
        return self.chance.choice([True, 0, 3, -1, 300, 2**40, 2**63, 2.75, -0.5, 1e40, math.nan])
