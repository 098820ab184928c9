"""NumPy's sums of products, with NumPy's signatures and result types.

Each gives NotImplemented for what would use an element of every operand more than once, as a
product of two matrices does. NumPy then works on a copy.
"""

from __future__ import annotations

import functools
import re
import string
from typing import Any, Callable

import numpy as np

from .._dtypes import CODES, bfloat16
from .._view import Viewed, as_axes, as_integers
from .reductions import deliver, is_float, is_reducible
from .ufuncs import as_operands


def _sum_of_products(a: Any, b: Any, axis: Any, out: Any) -> Any:
    """`b` broadcasts to the shape of `a`. A larger operand in ordinary memory is left to NumPy."""
    if not isinstance(a, Viewed) and isinstance(b, Viewed) and a.shape == b._view.shape:
        a, b = b, a
    if not is_reducible(a):
        return NotImplemented
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype not in CODES:
        return NotImplemented
    if not is_float(dtype):  # NumPy's integers wrap, and the exact sum of wrapped products does.
        return deliver((a * b).sum(axis), dtype, out)
    is_by_vector = axis == -1 and b.ndim == 1
    return deliver(a.dot(b) if is_by_vector else a.dot(b, axis=axis), dtype, out)


def _product(a: Any, b: Any, out: Any = None) -> Any:
    """dot() and matmul() are the same where either operand is a vector."""
    operands = as_operands([a, b])
    if operands and out is None and np.ndim(a) == 2 and np.shape(b)[1:] == (1,):
        result = _product(operands[0], operands[1][:, 0])  # Dask makes a column of each vector.
        return result if result is NotImplemented else result[:, None]
    if operands is None or min(map(np.ndim, operands)) != 1:
        return NotImplemented
    a, b = operands
    if b.ndim == 1 and a.shape[-1:] == b.shape:
        return _sum_of_products(a, b, -1, out)
    if b.ndim > 1 and a.shape == b.shape[-2:-1]:
        return _sum_of_products(b, a[:, None], -2, out)
    raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned for a product")


def _dot(a: Any, b: Any, out: Any = None) -> Any:
    """With a scalar it is a plain product, in which a Python number is not weak."""
    operands = as_operands([np.asarray(x) if type(x) in (int, float) else x for x in (a, b)])
    if operands is not None and out is None and not all(map(np.ndim, operands)):
        return np.multiply(*operands)
    return _product(a, b, out)


def _inner(a: Any, b: Any) -> Any:
    operands = as_operands([a, b])
    if operands is None:
        return NotImplemented
    a, b = sorted(operands, key=np.ndim)
    return _dot(b, a) if np.ndim(a) < 2 else NotImplemented


def _vdot(a: Any, b: Any) -> Any:
    operands = as_operands([a, b])
    return NotImplemented if operands is None else _product(*map(np.ravel, operands))


def _vecdot(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    operands = as_operands([a, b])
    if operands is None:
        return NotImplemented
    b, a = sorted(operands, key=np.ndim)
    is_by_vector = np.ndim(b) == 1 and axis == -1 and a.shape[-1:] == b.shape
    if not is_by_vector and (np.shape(a) != np.shape(b) or not np.ndim(a)):
        return NotImplemented
    return _sum_of_products(a, b, axis, None)


def _contract(operands: tuple[Any, ...], labels: list[str], kept: str, out: Any) -> Any:
    """Each axis has a label. Multiplies along equal labels, and sums those that are not kept."""
    sizes = [(each.size, each.ndim, isinstance(each, Viewed)) for each in operands]
    largest = sizes.index(max(sizes))
    lengths = dict(zip(labels[largest], operands[largest].shape))
    if any(len(set(each)) < len(each) or set(each) - set(lengths) for each in (*labels, kept)):
        return NotImplemented
    order = kept + "".join(label for label in lengths if label not in kept)
    aligned = []
    for operand, own in zip(operands, labels):
        if operand.shape != tuple(lengths[label] for label in own):
            return NotImplemented
        ordered = np.transpose(operand, [own.index(label) for label in order if label in own])
        aligned.append(ordered.reshape([lengths[label] if label in own else 1 for label in order]))
    first, summed = aligned.pop(largest), tuple(range(len(kept), len(order)))
    dtype = np.result_type(*(each.dtype for each in operands))
    if not is_reducible(first) or dtype not in CODES or (out is not None and not summed):
        return NotImplemented
    if not aligned:
        return deliver(np.sum(first, summed, dtype), dtype, out) if summed else first
    rest = functools.reduce(np.multiply, [each.astype(dtype, copy=False) for each in aligned])
    return _sum_of_products(first, rest, summed, out) if summed else first * rest


def _einsum(subscripts: Any, *values: Any, out: Any = None, **others: Any) -> Any:
    operands = as_operands(values)
    if not isinstance(subscripts, str) or operands is None or others.keys() - {"optimize"}:
        return NotImplemented
    # An ellipsis that stands for no axes, as in each of xarray's calls, can be left out. If it
    # stands for some, the labels are then too few.
    plain = subscripts.replace(" ", "").replace("...", "")
    parts = re.fullmatch("([A-Za-z,]+)(?:->([A-Za-z]*))?", plain)
    labels = parts[1].split(",") if parts else []
    if not parts or not all(labels) or [len(own) for own in labels] != list(map(np.ndim, operands)):
        return NotImplemented
    once = sorted(label for label in "".join(labels) if parts[1].count(label) == 1)
    return _contract(operands, labels, "".join(once) if parts[2] is None else parts[2], out)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    operands = as_operands([a, b])
    if operands is None or not all(map(np.ndim, operands)):
        return NotImplemented
    a, b = operands
    if isinstance(axes, (int, np.integer)):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    if len(axes) != 2:
        return NotImplemented
    of_a, of_b = (as_axes(as_integers(own), each.ndim) for own, each in zip(axes, operands))
    if not of_a and not of_b:
        return np.multiply.outer(a, b)
    if len(of_a) != len(of_b) or a.ndim + b.ndim > len(string.ascii_letters):
        return NotImplemented
    left, right = string.ascii_letters[: a.ndim], list(string.ascii_letters[-b.ndim :])
    for in_a, in_b in zip(of_a, of_b):
        right[in_b] = left[in_a]
    both = left + "".join(right)
    kept = "".join(label for label in both if both.count(label) == 1)
    result = _contract(operands, [left, both[a.ndim :]], kept, None)
    return result if result is NotImplemented else np.asarray(result)


def multiply_by_ufunc(ufunc: np.ufunc, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """As the ufuncs that sum products along an axis. They have no loops for bfloat16."""
    operands = as_operands(inputs)
    if operands is None or not all(map(np.ndim, operands)):
        return NotImplemented
    if np.result_type(*(each.dtype for each in operands)) == bfloat16:
        inputs = tuple(each.astype(np.float32) for each in operands)
    if ufunc.__name__ == "matmul" and keywords.keys() <= {"out"}:
        return _product(*inputs, *keywords.get("out", ()))
    if ufunc.__name__ == "vecdot" and keywords.keys() <= {"axis"}:
        return _vecdot(*inputs, **keywords)
    vector = {"matvec": 1, "vecmat": 0}.get(ufunc.__name__)
    if vector is not None and not keywords and np.ndim(inputs[vector]) == 1:
        return _product(*inputs) if np.ndim(inputs[1 - vector]) > 1 else NotImplemented
    return NotImplemented


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "dot": _dot,
    "inner": _inner,
    "vdot": _vdot,
    "einsum": _einsum,
    "tensordot": _tensordot,
    "linalg.tensordot": lambda x1, x2, /, *, axes=2: _tensordot(x1, x2, axes),
    "linalg.vecdot": lambda x1, x2, /, *, axis=-1: multiply_by_ufunc(
        np.vecdot, (x1, x2), {"axis": axis}
    ),
    "linalg.matmul": lambda x1, x2, /: np.matmul(x1, x2),
}
