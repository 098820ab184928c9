"""The syntax of expressions, their errors and limits, and how they are composed and sliced."""

import ctypes
import platform

import numpy as np
import pytest
from library import TooLargeError, View, c, expression
from numpy_oracle import difference

X = np.array([-3, 0, 2, 7, 100], "i2")
Y = np.array([5, 1, 2, 3, 9], "i2")


@pytest.mark.parametrize(
    "text",
    [
        "x - y - 1 + x * y // 3 % 5",
        "-x ** 2 + 2 ** -1 + 2 ** 3 ** 2 + - - + ~x",
        "x | y ^ 6 & x << 1 + 1 >> 1",
        "x & 3 == y | 1",
        "x * (7 // -2) + -7 % 3 + (-5 >> 1) + (1 << 9) + (6 & -3 | 8 ^ 1) + ~4",
        "x + (2**100 + 5) % 2**7 + 10**30 // 10**28",
        "float32(x) * (1 / 3 + 7.5 // 2 - 7.5 % -2 + 2.0**3 + 4**0.5)",
        "float32(x) * sqrt(2) + abs(-3) + pi",
        "(2**70 > 2**69 + 0) & (1 < 1.5) & (x > -inf) & (x != nan) | False",
        "x + 0x1F + 0XfF + 0o17 + 0b101 + 1_000 + 00",
        "x * 1. + .5 + 1e3 + 1E-3 + 1_0.2_5e+0_1 + 0.1e1 + 01.5 + 1e-999",
        "x + 123456789012345678901234567890123456789012345678901234567890 * 1.0",
        "x + int8(-1.9) + uint64(18446744073709551615) + float16(0.1) + bool(0.5)",
        "\t(x\r\n+ y )\n",
        "2**63",
        "-0.0",
    ],
)
def test_text_means_what_it_does_in_python(cpu, text):
    assert not isinstance(cpu.evaluate(text, x=X, y=Y), type)
    assert difference(cpu, text.strip(), x=X, y=Y) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 <= x < y != 2", (X >= 0) & (X < Y) & (Y != 2)),
        ("x > 2 or not x and y == 1", (X > 2) | (X == 0) & (Y == 1)),
        ("not x < 2", X >= 2),
        ("0 < (x & 3) < 3", (X & 3 > 0) & (X & 3 < 3)),
    ],
)
def test_words_and_chains_work_on_each_element(cpu, text, expected):
    np.testing.assert_array_equal(cpu.evaluate(text, x=X, y=Y), expected, strict=True)


# The column is that of the character after the `$`.
ERRORS = [
    ("$", ValueError, "expected a number, a name or `(`, but the text ends"),
    ("x + $* y", ValueError, "expected a number, a name or `(`, not `*`"),
    ("x $y", ValueError, "expected an operator, not `y`"),
    ("(x + y$", ValueError, "expected an operator or `)`, but the text ends"),
    ("x$)", ValueError, "expected an operator, not `)`"),
    ("x + $not y", ValueError, "not `not`"),
    ("$and", ValueError, "not `and`"),
    ("x + $z", ValueError, "there is no variable `z`"),
    ("1 + $tan(x)", ValueError, "there is no function `tan`"),
    ("$clip(x, 1)", ValueError, "`clip` takes 3 arguments, not 2"),
    ("$round(x, 1, 2, 3, 4)", ValueError, "`round` takes at most 2 arguments, not 5"),
    ("abs($)", ValueError, "not `)`"),
    ("x $= 1", ValueError, "write `==`"),
    ("x $&& y", ValueError, "write `and`"),
    ("$!x", ValueError, "write `not`"),
    ("x$[0]", ValueError, "`[` has no meaning"),
    ("x $\u2212 1", ValueError, "the byte 0xe2"),
    ("$\ufeffx", ValueError, "the byte 0xef"),
    ("x $\x1b[2J", ValueError, "the byte 0x1b"),
    ("x + $1.2.3", ValueError, "`1.2.3` is not a number"),
    ("x + $2x", ValueError, "`2x` is not a number"),
    ("$1e", ValueError, "`1e` is not a number"),
    ("$1__0", ValueError, "is not a number"),
    ("$0x", ValueError, "is not a number"),
    ("$017", ValueError, "0o17"),
    ("x > 0 $& y < 1", ValueError, "put each comparison in parentheses"),
    ("x + 1 $// 0", ValueError, "by zero"),
    ("1 $<< -1", ValueError, "negative count"),
    ("x $** -1", ValueError, "negative integer power"),
    ("x + $m", ValueError, "`m`: its shape (2, 3) does not broadcast with (5,)"),
    ("x / y $& 1", TypeError, "`&` is not defined for float64 and int64"),
    ("1 + $-(x > 0)", TypeError, "`-` is not defined for bool"),
    ("1.5 $<< 1", TypeError, "`<<` is not defined"),
    ("$round(x, y)", TypeError, "decimals"),
    ("x $+ 40000", OverflowError, "the integer 40000 is out of range for int16"),
    ("$uint8(-1)", OverflowError, "the integer -1 is out of range for uint8"),
    ("$int8(nan)", OverflowError, "out of range for int8"),
    ("$2**64", OverflowError, "out of range for uint64"),
    ("9 $** 9 ** 9", OverflowError, "2**126"),
    ("1 $<< 2**100", OverflowError, "2**126"),
    ("$" + "9" * 310, OverflowError, "too large"),
    ("$0." + "9" * 400, TooLargeError, "the limit is 400"),
    ("(" * 64 + "$" + "(" * 1000 + "x", TooLargeError, "nests too deeply: the limit is 64"),
    ("-" * 64 + "$-x", TooLargeError, "nests too deeply"),
    ("x**" * 64 + "x$**x", TooLargeError, "nests too deeply"),
    ("abs(" * 64 + "abs$(x", TooLargeError, "nests too deeply"),
    ("x" + " " * 4095 + "$ " + "+x" * 10**6, TooLargeError, "the limit is 4096 bytes"),
]


@pytest.mark.parametrize(("marked", "kind", "message"), ERRORS, ids=range(len(ERRORS)))
def test_a_mistake_is_refused_at_its_column(cpu, marked, kind, message):
    with pytest.raises(kind) as raised:
        cpu.evaluate(marked.replace("$", ""), x=X, y=Y, m=np.ones((2, 3)))
    assert str(raised.value).startswith(f"column {marked.index('$') + 1}: ")
    assert message in str(raised.value)


def test_text_at_the_limits_is_accepted(cpu):
    assert difference(cpu, "(" * 64 + "x" + ")" * 64 + " " * (4096 - 129), x=X.astype("i4")) is None


def test_16_arrays_and_64_operations_fit_with_a_cast_for_each(cpu):
    arrays = {f"a{i}": np.arange(i, i + 9).astype(["i1", "f2", "u4"][i % 3]) for i in range(16)}
    text = " + ".join(f"sign(a{i} - a{(i + 1) % 16}) * round(a{i}, -1)" for i in range(16))
    assert difference(cpu, text, **arrays) is None
    with pytest.raises(TooLargeError, match="too many arrays: the limit is 16"):
        cpu.evaluate(text + " + x", x=arrays["a0"], **arrays)


def test_a_program_past_a_limit_is_refused_when_it_is_made(cpu):
    def shared(count):
        terms = [f"(x + {n})" for n in range(count)]
        return f"({' * '.join(terms)}) - ({' + '.join(terms)})"

    x = X.astype("i4")
    for fits, too_large, message in [
        ("x" + "+x" * 502, "x" + "+x" * 503, "the limit is 504 steps"),
        ("x" + "+x" * 502, "x" + "+x" * 2000, "the limit is 504 steps"),
        (*("x" + "".join(f"+{n}" for n in range(count)) for count in (160, 161)), "is 160"),
        (shared(46), shared(47), "the limit is 48"),
    ]:
        assert difference(cpu, fits, x=x) is None
        with pytest.raises(TooLargeError, match=message), expression(too_large, x=cpu.view_of(x)):
            pass


def test_scalars_given_as_variables_are_weak(cpu):
    assert difference(cpu, "x * n + float16(y) * r", x=X, y=Y, n=-3, r=0.1) is None
    assert difference(cpu, "x + n", x=X, n=2**40) is None
    assert difference(cpu, "x + pi", x=X, pi=3) is None


def test_an_expression_built_on_itself_shares_its_parts(cpu):
    """Written out, this would have 2**100 operations."""

    def grow(view, steps):
        if steps == 0:
            return cpu.store(view)
        with expression("a * a + a", a=view) as next_view:
            return grow(next_view, steps - 1)

    expected = x = X.astype("i8")
    for _ in range(100):
        expected = expected * expected + expected
    np.testing.assert_array_equal(grow(cpu.view_of(x), 100), expected)


def viewed_like(view, whole, part):
    offset = part.ctypes.data - whole.ctypes.data if part.size else 0
    return View(view.buffer, offset, view.dtype, part.ndim, part.shape, part.strides)


def test_an_expression_is_sliced_like_the_array_of_its_values(cpu, rng):
    a, b = rng.integers(99, size=(4, 1, 6)), rng.integers(99, size=(5, 6))
    whole = a * 100 + b
    parts = [whole[1:, ::-2, 5], whole.T, whole[2, 3, 4, ...], whole[:, None, 2:2], whole[::3, 4:]]
    parts += [whole.diagonal(0, 0, 2), np.broadcast_to(whole[0, 0], (3, 6))]
    parts += [whole.reshape(2, 2, 5, 6)]
    with expression("a * 100 + b", a=cpu.view_of(a), b=cpu.view_of(b)) as view:
        for part in parts:
            np.testing.assert_array_equal(cpu.store(viewed_like(view, whole, part)), part)
            with expression("-p", p=viewed_like(view, whole, part)) as negated:
                np.testing.assert_array_equal(cpu.store(negated), -part)
        beyond = np.lib.stride_tricks.as_strided(whole, (5, 5, 6))
        for part in (whole.ravel(), beyond):
            with pytest.raises(ValueError, match="outside its expression, or reshapes it"):
                cpu.store(viewed_like(view, whole, part))
        with pytest.raises(ValueError, match="cannot be viewed as int32"):
            cpu.store(View(view.buffer, 0, 4))
    with expression("b + 0", b=cpu.view_of(b)) as view:
        np.testing.assert_array_equal(cpu.store(viewed_like(view, b, b.ravel())), b.ravel())


def test_numbers_ignore_the_rounding_mode(cpu):
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    libm = ctypes.CDLL("libm.so.6")
    assert libm.fesetround(upward) == 0
    try:
        result = cpu.evaluate("0.3 + 1 / 3 + float32(0.7)")
        assert libm.fegetround() == upward
    finally:
        libm.fesetround(0)
    assert result == 0.3 + 1 / 3 + np.float32(0.7)


def test_null_arguments_are_refused():
    made = ctypes.c_void_p()
    for arguments in [(None, None, 0, ctypes.byref(made)), (b"1", None, 0, None)]:
        assert c.gpuoffload_expression_new(*arguments) == -22
        assert b"is NULL" in c.gpuoffload_error()
