"""Expressions have NumPy 2's types and bits, and the same bits on both back ends.

$GPUOFFLOAD_TEST_EXPRESSIONS sets how many random ones are tried.
"""

import itertools
import os

import numpy as np
import numpy_oracle as oracle
import pytest
from library import CAST_OUT_OF_RANGE, DIVISION_BY_ZERO, DTYPES
from numpy_oracle import difference, is_float

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNT = int(os.environ.get("GPUOFFLOAD_TEST_EXPRESSIONS", 400))
SMALL = [0, 1, 2, 3, 5, 7, 8, 15, 16, 25, 31, 32, 63, 64, 127, 128, 255, 257, 2049, 65519, 65520]
# These lie at the ends of types, or just beside a tie when they are rounded to a narrower float.
LARGE = [2**24 + 2**16 + 1, 2**31, 2**32, 2**53 + 1, 2**60 + 2**36 + 1, 2**60 + 2**52 + 1, 2**63]
FRACTIONS = [0.1, 0.5, 1.5, 2.5, 257.0000001, 2049.0000001, 2.0**31 + 0.5, 2.0**64, 3.39e38, 3.4e38]
FRACTIONS += [1e300, 3e-8, 2.0**-25, 1e-7, 7e-41, 1e-45, 5e-324, np.inf, np.nan]
SCALARS = "0 1 -1 2 3 70 300 -129 2**31 2**63 2**64 -2**70 0.5 -0.0 2.0 257.0000001 1e40 nan True"


def edge_values(dtype):
    whole = [sign * n for n in SMALL + LARGE + [n - 1 for n in LARGE] for sign in (1, -1)]
    if is_float(dtype):
        return np.array([*whole, *FRACTIONS, *(-x for x in FRACTIONS), -0.0], "f8").astype(dtype)
    wrapped = np.array([n % 2**64 for n in [*whole, 32767, -32768]], "u8")
    return np.unique(wrapped.astype(dtype))


with np.errstate(all="ignore"):
    EDGES = {dtype: edge_values(dtype) for dtype in DTYPES}


def assert_no_differences(differences):
    found = [text for text in differences if text]
    assert not found, "\n".join([f"{len(found)} differences:", *found[:12]])


def binary_form(name):
    return f"{name}(%s, %s)" if name[0].isalpha() else f"(%s) {name.replace('%', '%%')} (%s)"


@pytest.mark.parametrize("name", oracle.OPERATORS + oracle.EXACT_FUNCTIONS[2])
def test_two_arrays_of_any_types(cpu, name):
    assert_no_differences(
        difference(cpu, binary_form(name) % ("a", "b"), a=EDGES[a][:, None], b=EDGES[b])
        for a, b in itertools.product(DTYPES, repeat=2)
    )


@pytest.mark.parametrize("name", [*oracle.OPERATORS, "minimum", "logical_and"])
def test_an_array_and_a_weak_number(cpu, name):
    # NumPy's logical functions take no integer beyond int64, and its bfloat16 takes none at all.
    def is_comparable(dtype, scalar):
        is_huge = "**6" in scalar or "**7" in scalar
        return not (is_huge and (name == "logical_and" or dtype.name == "bfloat16"))

    assert_no_differences(
        difference(cpu, binary_form(name) % pair, a=EDGES[dtype])
        for dtype, scalar in itertools.product(DTYPES, SCALARS.split())
        for pair in [("a", scalar), (scalar, "a")]
        if is_comparable(dtype, scalar)
    )


def test_one_array_of_any_type(cpu):
    texts = [f"{name}(a)" for name in oracle.EXACT_FUNCTIONS[1] + [d.name for d in DTYPES]]
    texts += ["-a", "+a", "~a", *(f"round(a, {n})" for n in (-400, -3, -1, 0, 1, 2, 11, 30, 400))]
    texts += [f"a ** {n}" for n in (0, 1, 2, -1, 2.0)]
    assert_no_differences(difference(cpu, t, a=EDGES[d]) for t in texts for d in DTYPES)


def test_every_16_bit_float_is_loaded_rounded_and_stored(cpu):
    for dtype in DTYPES[9:11]:
        every = np.arange(2**16, dtype="u2").view(dtype)
        ties = (every[1:].astype("f8") + every[:-1].astype("f8")) / 2
        near = [ties * scale for scale in (1, 1 + 2**-40, 1 - 2**-40, 1 + 2**-23, 1 - 2**-23)]
        assert_no_differences(difference(cpu, t, a=every) for t in ("a", "float64(a)", "a * 3 / 7"))
        assert_no_differences(
            difference(cpu, f"float32({dtype.name}(a))", a=values.astype(wide))
            for values in near
            for wide in ("f4", "f8")
        )


def test_integer_powers(cpu):
    integers = [dtype for dtype in DTYPES if not is_float(dtype)]
    assert_no_differences(
        difference(cpu, text, a=EDGES[a][:, None], b=EDGES[b][EDGES[b] >= least])
        for a, b in itertools.product(integers, repeat=2)
        for text, least in [("a ** b", 0), ("power(a, b)", -1)]
        if not is_float(np.result_type(a, b))
    )
    assert_no_differences(
        difference(cpu, text % n, a=EDGES[dtype])
        for dtype in integers
        for n in [*range(12), 127, 200]
        for text in ("a ** %d", "power(a, %d)", "%d ** abs(a // 2)")
    )


def test_a_root_written_as_a_power(cpu):
    specials = np.array([-np.inf, -1, -0.0, 0, 0.25, 9, np.inf, np.nan])
    assert_no_differences(
        difference(cpu, text, a=specials.astype(dtype))
        for dtype in DTYPES[9:]
        for text in ("a ** 0.5", "power(a, 0.5)")
    )


def test_an_exponent_that_is_an_array_of_one_value(cpu):
    assert_no_differences(
        difference(cpu, text, a=EDGES[dtype], b=np.full(shape, exponent, dtype))
        for dtype in DTYPES[11:]
        for exponent in (-1, 0, 0.5, 1, 2)
        for text, shape in [("a ** b", ()), ("power(a, b)", 1), ("a ** minimum(b * 1, 2)", ())]
    )
    a = np.array([-0.0, -np.inf])
    assert difference(cpu, "a ** b", a=a, b=np.full(2, 0.5)) is None
    assert difference(cpu, "a ** b", a=a, b=np.array(1.5)) is None


def test_where_widens_a_bfloat16_after_a_weak_float(cpu):
    texts = [f"where(a > 1, {pair})" for pair in ("0.1, a", "a, 0.1", "257, a")]
    assert_no_differences(difference(cpu, text, a=EDGES[DTYPES[10]]) for text in texts)


def test_where_and_clip(cpu, rng):
    def operand(name):
        dtype = DTYPES[rng.integers(len(DTYPES))]
        scalars = [s for s in SCALARS.split() if "**6" not in s and "**7" not in s]
        if name != "a" and rng.random() < 0.4:
            return rng.choice(scalars), {}
        return name, {name: rng.choice(EDGES[dtype], 200)}

    def attempt(function):
        (a, first), (b, second), (c, third) = map(operand, "abc")
        return difference(cpu, f"{function}({a}, {b}, {c})", **first, **second, **third)

    assert_no_differences(attempt(name) for name in ("where", "clip") for _ in range(COUNT))


@pytest.mark.parametrize("name", [*oracle.TRANSCENDENTAL_FUNCTIONS, "power"])
def test_transcendental_functions_have_numpy_s_type_and_nearly_its_value(cpu, name):
    """The elementary functions have their own test, against MPFR."""
    for dtype in DTYPES:
        text, a = f"{name}(a, 1.75)" if name == "power" else f"{name}(a)", EDGES[dtype]
        actual = cpu.evaluate(text, a=a)
        assert actual.dtype == oracle.evaluate(text, a=a).dtype
        expected = oracle.evaluate(text, a=a.astype(actual.dtype).astype("f8")).astype(actual.dtype)
        bits = [oracle.canonical_bits(side).astype(object) for side in (actual, expected)]
        assert abs(bits[0] - bits[1]).max() <= (1 if actual.itemsize == 2 else 3), dtype


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("7 // a", np.int8(0), DIVISION_BY_ZERO),
        ("7 % a", np.uint64(0), DIVISION_BY_ZERO),
        ("a + int8(1) // 0", np.int8(1), DIVISION_BY_ZERO),
        ("7 // a", np.float32(0), 0),
        ("a // -1", np.int64(-(2**63)), 0),
        ("int32(a)", np.float32(2**31), CAST_OUT_OF_RANGE),
        ("int32(a)", np.float64(-(2**31) - 0.5), 0),
        ("uint64(a)", np.float64(2**63), 0),
        ("1 // uint64(a)", np.float64(2**64), CAST_OUT_OF_RANGE),
        ("1 // int8(a)", np.float16("nan"), CAST_OUT_OF_RANGE | DIVISION_BY_ZERO),
    ],
)
def test_warnings(cpu, text, value, expected):
    assert difference(cpu, text, a=np.array([1, value, 1], value.dtype)) is None
    assert cpu.warnings == expected


class RandomExpression:
    """Grows by one operation at a time, which may use any of the earlier results again."""

    SHAPES = ((3, 37), (3, 37), (37,), (3, 1), (1,))

    def __init__(self, rng, functions):
        self.rng = rng
        self.variables = {}
        for name in "abcdefghijkl"[: rng.integers(1, 13)]:
            dtype, shape = self.pick(DTYPES), self.pick(self.SHAPES)
            plain = (rng.standard_normal(shape) * 20).astype(dtype)
            edges = rng.choice(EDGES[dtype], shape)
            self.variables[name] = np.where(rng.random(shape) < 0.2, edges, plain)
        self.texts = list(self.variables)
        for _ in range(rng.integers(2, 20)):
            text = self.operation(functions)
            if len(text) < 1500 and not isinstance(self.outcome(text), type):
                self.texts.append(text)
        self.text = self.texts[-1]
        self.variables = {k: v for k, v in self.variables.items() if f"({k})" in f"({self.text})"}

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def outcome(self, text):
        return oracle.outcome(oracle.evaluate, text, **self.variables)

    def operation(self, functions):
        x = f"({self.texts[-1] if self.rng.random() < 0.7 else self.pick(self.texts)})"
        others = [f"({text})" for text in self.texts] + ["(2)", "(-3)", "(0.1)", "(100)", "(True)"]
        y, z = self.pick(others), self.pick(others)
        arithmetic = self.pick(oracle.OPERATORS[: self.pick([4, 11, 17])])
        return self.pick(
            [
                *[f"{x} {arithmetic} {y}", f"{y} {arithmetic} {x}"] * 3,
                f"{self.pick('-~')}{x}",
                f"{self.pick(functions)}({x})",
                f"{self.pick(functions)}({x})",
                f"{self.pick(DTYPES).name}({x})",
                f"{self.pick(oracle.EXACT_FUNCTIONS[2])}({x}, {y})",
                f"where({y}, {x}, {z})",
                f"clip({x}, {y}, {z})",
                f"round({x}, {self.pick([-1, 1, 2])})",
                f"{x} ** {y}" if "exp" in functions else f"{x} ** 2",
            ]
        )


def test_random_expressions_equal_numpy(cpu, rng):
    drawn = (RandomExpression(rng, oracle.EXACT_FUNCTIONS[1]) for _ in range(COUNT))
    assert_no_differences(difference(cpu, one.text, **one.variables) for one in drawn)


def test_random_expressions_have_the_same_bits_on_both_back_ends(cpu, cuda, rng):
    functions = oracle.EXACT_FUNCTIONS[1] + oracle.TRANSCENDENTAL_FUNCTIONS * 2
    for _ in range(COUNT // 4):
        one = RandomExpression(rng, functions)
        first, second = (side.evaluate(one.text, **one.variables) for side in (cpu, cuda))
        assert (first.tobytes(), cpu.warnings) == (second.tobytes(), cuda.warnings), one.text
