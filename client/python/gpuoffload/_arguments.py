"""Checks of the arguments that several classes take."""

from __future__ import annotations

import operator
import os

from ._c import Link
from ._errors import ArgumentError, DeviceError


def encode(text: str | bytes | os.PathLike[str]) -> bytes:
    encoded = text.encode(errors="surrogateescape") if isinstance(text, str) else os.fsencode(text)
    if b"\0" in encoded:
        raise ArgumentError(f"{text!r} holds a null character")
    return encoded


def resolve_device(link: Link, device: int | None) -> int:
    if device is None:
        return link.default_device
    if not hasattr(device, "__index__"):
        raise TypeError(f"device is an index into devices, with the CPU last, not {device!r}")
    if not 0 <= operator.index(device) < link.device_count:
        raise DeviceError(f"there is no device {device}: the last is {link.device_count - 1}")
    return operator.index(device)
