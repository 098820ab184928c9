"""Finds views that share memory. The daemon refuses those, where NumPy works on a copy."""

from __future__ import annotations

from .._c import View, whole_expression


def extent_of(view: View) -> tuple[int, int]:
    """Its first byte, and the one after its last."""
    spans = [(length - 1) * stride for length, stride in zip(view.shape, view.strides)]
    low = view.offset + sum(span for span in spans if span < 0)
    return low, low + sum(map(abs, spans)) + view.dtype.itemsize


def _steps(view: View) -> list[tuple[int, int]]:
    """The distance between neighbours and the length of each axis that has any, longest first."""
    axes = zip(view.strides, view.shape)
    return sorted(((abs(stride), length) for stride, length in axes if length > 1), reverse=True)


def repeats_elements(view: View) -> bool:
    """False only if each axis steps over all that the faster axes cover, as in the daemon."""
    span = view.dtype.itemsize
    for step, length in reversed(_steps(view)):
        if step < span:
            return view.size > 0
        span += (length - 1) * step
    return False


def _reaches(gap: int, steps: list[tuple[int, int]]) -> bool:
    """Whether two elements lie `gap` apart. The axes nest, so each leaves two choices at most."""
    if not steps or abs(gap) > sum(step * (length - 1) for step, length in steps):
        return gap == 0
    (step, length), *rest = steps
    choices = gap // step, gap // step + 1
    return any(abs(times) < length and _reaches(gap - times * step, rest) for times in choices)


def _is_parallel(a: View, b: View) -> bool:
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return all(length == 1 or x == y for length, x, y in zip(a.shape, a.strides, b.strides))


def is_same(a: View, b: View) -> bool:
    """Whether they are the same elements in the same order."""
    return a.buffer is b.buffer and a.offset == b.offset and _is_parallel(a, b)


def may_overlap(a: View, b: View) -> bool:
    """Exact for views with the same strides, such as two faces of a grid. Others go by extent."""
    if b.buffer.inputs:
        return any(may_overlap(a, each) for each in b.buffer.inputs)
    if a.buffer is not b.buffer or not a.size or not b.size:
        return False
    (a_low, a_high), (b_low, b_high) = extent_of(a), extent_of(b)
    if a_high <= b_low or b_high <= a_low:
        return False
    return not _is_parallel(a, b) or repeats_elements(a) or _reaches(b_low - a_low, _steps(a))


def reads_in_place(destination: View, source: View) -> bool:
    """Whether each element reads none of the destination but the one that it replaces."""
    whole = whole_expression(source)
    if whole is None:
        return is_same(destination, source)
    overlapping = [each for each in source.buffer.inputs or () if may_overlap(destination, each)]
    return is_same(whole, source) and all(is_same(destination, each) for each in overlapping)
