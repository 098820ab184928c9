"""Evaluates an expression's text with NumPy, and supplies the values that NumPy leaves open."""

import numpy as np
from library import DTYPES

EXACT_FUNCTIONS = {
    1: [
        "abs",
        "sign",
        "square",
        "floor",
        "ceil",
        "trunc",
        "rint",
        "round",
        "isnan",
        "isinf",
        "isfinite",
        "sqrt",
        "logical_not",
    ],
    2: ["minimum", "maximum", "logical_and", "logical_or", "logical_xor"],
    3: ["where", "clip"],
}
TRANSCENDENTAL_FUNCTIONS = ["exp", "log", "sin", "cos", "sinh", "cosh", "tanh"]
OPERATORS = [
    "+",
    "-",
    "*",
    "/",
    "//",
    "%",
    "&",
    "|",
    "^",
    "<<",
    ">>",
    "==",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
]


def is_float(dtype):
    return dtype.kind not in "biu"


def order_zeros(function, prefers_negative):
    """NumPy's choice between 0 and -0 depends on the processor."""

    def extremum(a, b):
        result = np.asarray(function(a, b))
        if not is_float(result.dtype):
            return result
        a, b = (np.asarray(x, result.dtype).astype("f8") for x in (a, b))
        zero = np.where(np.signbit(a) == prefers_negative, a, b)
        return np.where((a == 0) & (b == 0), zero.astype(result.dtype), result)

    return extremum


minimum, maximum = order_zeros(np.minimum, True), order_zeros(np.maximum, False)


def clip(x, low, high):
    result = np.asarray(np.clip(x, low, high))
    if not is_float(result.dtype):
        return result
    x, low, high = (np.asarray(value, result.dtype) for value in (x, low, high))
    return np.where(result == 0, minimum(maximum(x, low), high), result)


def cast_to(dtype):
    def cast(x):
        if type(x) in (int, float):
            return np.asarray(dtype.type(x))
        x = np.asarray(x)
        if dtype.kind not in "iu" or not is_float(x.dtype):
            return x.astype(dtype)
        whole = np.trunc(x.astype("f8"))
        fits = (whole >= np.iinfo(dtype).min) & (whole < np.iinfo(dtype).max + 1)
        limit = 2.0**63 if dtype.itemsize == 8 or dtype == "u4" else 2.0**31
        wrapped = np.where((whole >= -limit) & (whole < limit), whole, -limit).astype("i8")
        return np.where(fits, x.astype(dtype), wrapped.astype(dtype))

    return cast


def round_to_decimals(x, decimals=0):
    """An integer is rounded as a float64, which may not fit when it is cast back."""
    result = np.asarray(np.round(x, decimals))
    if result.dtype.kind in "iu" and decimals < 0:
        return cast_to(result.dtype)(np.round(np.asarray(x, "f8"), decimals))
    return result


NAMESPACE = {name: getattr(np, name) for names in EXACT_FUNCTIONS.values() for name in names}
NAMESPACE |= {name: getattr(np, name) for name in [*TRANSCENDENTAL_FUNCTIONS, "power"]}
NAMESPACE |= {dtype.name: cast_to(dtype) for dtype in DTYPES}
NAMESPACE |= {"minimum": minimum, "maximum": maximum, "clip": clip, "round": round_to_decimals}
NAMESPACE |= {"inf": np.inf, "nan": np.nan, "pi": np.pi}


def evaluate(text, **variables):
    with np.errstate(all="ignore"):
        return np.asarray(eval(text, NAMESPACE, variables))


def canonical_bits(array):
    """Gives each NaN the bits that a stored one must have."""
    if is_float(array.dtype):
        with np.errstate(all="ignore"):
            array = np.where(np.isnan(array), array.dtype.type(np.nan), array)
    return array.view(f"u{array.itemsize}")


def outcome(function, *arguments, **variables):
    try:
        return function(*arguments, **variables)
    except (TypeError, OverflowError, ValueError) as error:
        return next(k for k in (TypeError, OverflowError, ValueError) if isinstance(error, k))


def difference(connection, text, **variables):
    """Says how the daemon's answer differs from NumPy's, or returns None if it does not."""
    expected = outcome(evaluate, text, **variables)
    actual = outcome(connection.evaluate, text, **variables)
    types = {name: str(getattr(value, "dtype", value)) for name, value in variables.items()}
    if isinstance(expected, type) or isinstance(actual, type):
        kinds = [getattr(side, "dtype", side) for side in (actual, expected)]
        return None if actual is expected else f"{text} of {types}: {kinds[0]}, not {kinds[1]}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{text} of {types}: {actual.dtype}{actual.shape}, not {expected!r}"
    wrong = actual.view(f"u{actual.itemsize}") != canonical_bits(expected)
    if not wrong.any() and (actual.itemsize < 4 or actual.dtype == "u4"):
        # A store wraps and rounds, which would hide that the last operation had not done so.
        actual, expected = (
            connection.evaluate(f"float64({text})", **variables),
            expected.astype("f8"),
        )
        wrong = actual.view("u8") != canonical_bits(expected)
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0])
    operands = {name: np.broadcast_to(value, wrong.shape)[at] for name, value in variables.items()}
    return f"{text} of {types} at {operands}: {actual[at]!r}, not {expected[at]!r}"
