"""Operators and ufuncs give NumPy's types and values. tests/expressions holds the language itself
to NumPy; these cover the way from Python into it."""

import operator
import os
import random

import numpy as np
import pytest
from package import gpuoffload

ROUNDS = int(os.environ.get("GPUOFFLOAD_TEST_EXPRESSIONS", "400"))
DTYPES = ["?", "i1", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
]
UFUNCS = [
    "sign",
    "square",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "isnan",
    "isinf",
    "isfinite",
    "logical_not",
    "negative",
    "positive",
    "invert",
    "absolute",
    "fabs",
    "conjugate",
    "reciprocal",
    "minimum",
    "maximum",
    "fmin",
    "fmax",
    "logical_and",
    "logical_or",
    "logical_xor",
    "add",
    "multiply",
    "less",
    "floor_divide",
]
SCALARS = [0, 3, -2, 300, 2**40, 2**63, 0.5, -0.0, True, np.float32(0.1), np.int8(-3), np.uint64(7)]


def outcome(function, *arguments, **keywords):
    with np.errstate(all="ignore"):
        try:
            return function(*arguments, **keywords)
        except (TypeError, OverflowError, ValueError) as error:
            return next(k for k in (TypeError, OverflowError, ValueError) if isinstance(error, k))


def assert_same(ours, theirs, what=""):
    if isinstance(theirs, type) or isinstance(ours, type):
        assert ours is theirs, what
        return
    assert np.isscalar(ours) == np.isscalar(theirs), what
    np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True, err_msg=str(what))


def draw(rng, shape, dtype):
    """Gives a host array, and a function that lays out its device copy in the same strided way."""
    values = np.random.default_rng(rng.getrandbits(32)).integers(-9, 10, (*shape[::-1], 2))
    host = (values / 2 if dtype[0] == "f" else values).astype(dtype)
    return host, lambda array: array[..., 1].T


def test_operators_agree_with_numpy(cpu):
    rng = random.Random(1)
    for _ in range(ROUNDS):
        shape = [rng.randint(1, 3) for _ in range(rng.choice([0, 1, 1, 2, 3, 4, 5, 7]))]
        other_shape = [rng.choice([n, n, 1]) for n in shape[rng.randint(0, len(shape)) :]]
        a, pick = draw(rng, shape, rng.choice(DTYPES))
        b, _ = draw(rng, other_shape, rng.choice(DTYPES))
        x, theirs = pick(cpu.to_device(a)), pick(a)
        y = rng.choice([pick(cpu.to_device(b)), pick(b), pick(b).tolist(), rng.choice(SCALARS)])
        other = y.to_numpy() if isinstance(y, gpuoffload.Array) else y
        name, form = rng.choice(BINARY), rng.choice(["plain", "reflected", "in place"])
        function = getattr(operator, f"__{name}__")
        if form == "in place":
            function = getattr(operator, f"__i{name}__", function)
        order = -1 if form == "reflected" else 1
        expected = outcome(function, *(theirs, other)[::order])
        assert_same(outcome(function, *(x, y)[::order]), expected, (name, form, theirs, other))
        assert_same(x, theirs)


def test_ufuncs_agree_with_numpy(cpu):
    rng = random.Random(2)
    for _ in range(ROUNDS):
        ufunc = getattr(np, rng.choice(UFUNCS))
        hosts = [draw(rng, (3,), rng.choice(DTYPES))[0] for _ in range(ufunc.nin + 1)]
        arrays = [cpu.to_device(host) for host in hosts]
        ours = theirs = rng.choice([{}, {}, {"dtype": rng.choice(DTYPES)}])
        if rng.random() < 0.4:
            where = rng.choice([True, np.array([True, False])])
            ours, theirs = ({**ours, "out": each[-1], "where": where} for each in (arrays, hosts))
        what = ufunc, theirs, [host.dtype for host in hosts]
        expected = outcome(ufunc, *hosts[:-1], **theirs)
        assert_same(outcome(ufunc, *arrays[:-1], **ours), expected, what)


def test_results_stay_on_the_device(gpu):
    host = np.linspace(0.5, 2, 12, dtype="f4").reshape(3, 4)
    x = gpu.to_device(host)
    y = np.sqrt(x * x + 1).astype("float16")
    assert type(y) is type(host + x) is type(x**2) is type(-x) is gpuoffload.Array
    assert_same(y, np.sqrt(host * host + 1).astype("float16"))
    for function in (np.exp, np.log, np.sin, np.cos, np.sinh, np.cosh, np.tanh):
        assert np.allclose(function(x).to_numpy(), function(host), rtol=1e-6, atol=1e-7)
    assert_same((x > 1) ** 2, (host > 1) ** 2)
    assert [part.tolist() for part in divmod(x, 0.75)] == [p.tolist() for p in divmod(host, 0.75)]
    assert 2 in x and 3 not in x


def test_an_expression_is_any_operand(gpu):
    host = np.arange(24.0).reshape(4, 6)
    x, offsets = gpu.to_device(host), gpu.to_device([0, 1, 4])
    assert (x * 2).sum(where=x > 20) == 2 * (21 + 22 + 23)
    assert_same((x - x[0]).max(axis=0), (host - host[0]).max(axis=0))
    assert_same(x.dot(x[0] + 1), host @ (host[0] + 1))
    assert (x.ravel() + 1).sum(segments=offsets * 2).tolist() == [3, 33]
    counts, edges = (x % 2).histogram(x[0, :3] - 0.5, weights=x / 2, where=x < 4)
    assert counts.tolist() == [1, 2] and edges.tolist() == [-0.5, 0.5, 1.5]


def test_in_place_operators_read_before_they_write(gpu):
    host = np.arange(2000.0)
    x = gpu.to_device(host)
    for array in (x, host):
        array *= 2
        array[1:] += array[:-1]
        array -= array[::-1] / 2
        array[:] = array * 3 - array[5]
    assert_same(x, host)


def test_a_numpy_array_can_be_the_target(cpu):
    host = before = np.ones(3)
    host += cpu.to_device([1, 2, 3])
    assert host is before and host.tolist() == [2, 3, 4]


def test_types_are_converted_on_the_device(gpu):
    x, y = gpu.to_device([1.9, -2.9]), gpu.device_zeros(2, "int8")
    y[...] = x
    assert y.tolist() == [1, -2]
    gpu.stream().copy(x, y).result()
    assert x.tolist() == [1, -2]
    with pytest.raises(TypeError, match="same_kind"):
        gpu.stream().copy(y, x)
    assert_same(gpu.to_device([1.9, 2.9]).sum(dtype="int8"), np.int8(3))
    assert_same(gpu.to_device([2**24 + 1, 1]).mean(dtype="float32"), np.float32(2**23 + 0.5))
    assert_same(x[0, ...].astype("int16"), np.array(1, "int16"))


def test_arbitrary_integer_results_warn(cpu):
    x = cpu.to_device([1, 0])
    with pytest.warns(RuntimeWarning, match="divide by zero") as caught:
        assert (6 // x).tolist() == [6, 0]
    assert caught[0].filename == __file__
    with pytest.warns(RuntimeWarning, match="cast"):
        (x * np.inf).astype("int32").max()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        _ = 6 % x
    with pytest.raises(ValueError, match="negative"):
        _ = x ** (x - 1)


def test_mistakes_are_named_at_once(cpu, cpu_daemon):
    x = cpu.to_device([1.0, 2.0])
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        _ = x + np.ones(3)
    with pytest.raises(TypeError, match=r"^`&` is not defined for float64"):
        _ = x & 1
    with gpuoffload.connect(cpu_daemon.socket) as other, pytest.raises(ValueError, match="connec"):
        _ = x + other.to_device([1, 2])
    x.publish("fixed")
    with pytest.raises(PermissionError):
        x += 1
