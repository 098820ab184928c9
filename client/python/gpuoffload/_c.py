"""gpuoffload.h for ctypes: its constants, structs and functions, less their `gpuoffload_` prefix.

ctypes releases the GIL during every call. A Handle frees its C object with its last reference, and
a call in progress holds one, so no thread can free what another is using.
"""

from __future__ import annotations

import ctypes
import os
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_ubyte,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any, ClassVar

from ._errors import ArgumentError, error_for

HOST = -2
MAX_RANK = 4
CONNECT_NO_POLLING = 1
ZEROED = 1
NO_WAIT = 1 << 29
TIMED = 1 << 30
SKIP_NAN = 1 << 21
ALONG_AXIS = 1 << 22
EXACT = 1 << 23
PARTIAL = 1 << 24
ACCUMULATE = 1 << 25
HISTOGRAM_UNDERFLOW = 0
HISTOGRAM_OVERFLOW = 1
HISTOGRAM_NAN = 2
HISTOGRAM_EXTRAS = 3
ACCESS_OWNER = 0
ACCESS_GROUP = 1
ACCESS_EVERYONE = 2
TUNE_NONE = 1
TUNE_RAPID = 2
TUNE_NORMAL = 3
TUNE_EXHAUSTIVE = 4


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


class ConnectOptions(Structure):
    _fields_ = _fields(
        size=c_size_t,
        socket=c_char_p,
        command=c_char_p,
        timeout_ms=c_int,
        flags=c_uint32,
        is_interrupted=c_void_p,
        user_data=c_void_p,
    )


class Device(Structure):
    _fields_ = _fields(
        size=c_size_t,
        backend=c_char_p,
        name=c_char_p,
        uuid=c_char_p,
        problem=c_char_p,
        memory_bytes=c_uint64,
    )


class View(Structure):
    _fields_ = _fields(
        buffer=c_void_p,
        offset=c_uint64,
        dtype=c_int,
        rank=c_uint32,
        shape=c_uint64 * MAX_RANK,
        strides=c_int64 * MAX_RANK,
    )


class Submit(Structure):
    _fields_ = _fields(
        size=c_size_t,
        callback=c_void_p,
        user_data=c_void_p,
        operation=c_void_p,
        flags=c_uint32,
        reserved=c_uint32,
    )


class Variable(Structure):
    _fields_ = _fields(name=c_char_p, view=View)


class Output(Structure):
    _fields_ = _fields(op=c_int, view=View)


class ReduceOptions(Structure):
    _fields_ = _fields(
        size=c_size_t,
        flags=c_uint32,
        axis=c_int32,
        ddof=c_uint64,
        second=View,
        mask=View,
        segments=View,
        outputs=POINTER(Output),
        output_count=c_size_t,
        correction=c_double,
    )


class Number(Structure):
    _fields_ = _fields(dtype=c_int, real=c_double, integer=c_int64, unsigned_integer=c_uint64)


class Result(Structure):
    _fields_ = _fields(
        size=c_size_t,
        ops=c_uint32,
        any=c_bool,
        all=c_bool,
        count=c_uint64,
        sum=Number,
        min=Number,
        max=Number,
        argmin=c_int64,
        argmax=c_int64,
        mean=c_double,
        var=c_double,
        std=c_double,
        count_nonzero=c_int64,
        count_nan=c_int64,
        norm1=c_double,
        norm2=c_double,
        norminf=c_double,
        dot=c_double,
    )


class HistogramOptions(Structure):
    _fields_ = _fields(
        size=c_size_t,
        flags=c_uint32,
        axis=c_int32,
        low=c_double,
        high=c_double,
        edges=View,
        weights=View,
        mask=View,
        segments=View,
    )


class Partial(Structure):
    _fields_ = _fields(bytes=c_ubyte * 512)


class Layout(Structure):
    _fields_ = _fields(
        size=c_size_t, dtype=c_int, rank=c_uint32, fortran_order=c_bool, shape=POINTER(c_uint64)
    )


class PublishOptions(Structure):
    _fields_ = _fields(size=c_size_t, access=c_int, group=c_uint32)


class TuneOptions(Structure):
    _fields_ = _fields(size=c_size_t, level=c_int, progress=c_void_p, user_data=c_void_p)


Callback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)


def _load_library() -> ctypes.CDLL:
    soname = "libgpuoffload.so.0"
    bundled = os.path.join(os.path.dirname(__file__), "lib", soname)
    path = os.environ.get("GPUOFFLOAD_LIBRARY") or (bundled if os.path.exists(bundled) else soname)
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(
            f"cannot load {path} ({error}): install gpuoffload with pip, or set "
            f"GPUOFFLOAD_LIBRARY to the path of {soname}"
        ) from None


_library = _load_library()


def _bind(name: str, result: Any, *arguments: Any) -> Any:
    function = _library[f"gpuoffload_{name}"]
    function.restype = result
    function.argtypes = arguments
    return function


_object = c_void_p
_new = POINTER(c_void_p)
_submit = POINTER(Submit)

error = _bind("error", c_char_p)
version = _bind("version", c_char_p)
connect = _bind("connect", c_int, POINTER(ConnectOptions), _new)
disconnect = _bind("disconnect", None, _object)
device_count = _bind("device_count", c_int, _object)
device_default = _bind("device_default", c_int, _object)
device_get = _bind("device_get", POINTER(Device), _object, c_int)
device_least_loaded = _bind("device_least_loaded", c_int, _object)
device_buffer_new = _bind("device_buffer_new", c_int, _object, c_int, c_uint64, _new)
host_buffer_new = _bind("host_buffer_new", c_int, _object, c_uint64, c_uint32, _new)
buffer_free = _bind("buffer_free", None, _object)
buffer_data = _bind("buffer_data", c_void_p, _object)
buffer_size = _bind("buffer_size", c_uint64, _object)
buffer_device = _bind("buffer_device", c_int, _object)
dtype_name = _bind("dtype_name", c_char_p, c_int)
stream_new = _bind("stream_new", c_int, _object, c_int, _new)
stream_free = _bind("stream_free", None, _object)
stream_wait = _bind("stream_wait", c_int, _object, c_int)
stream_acknowledge = _bind("stream_acknowledge", c_int, _object)
operation_wait = _bind("operation_wait", c_int, _object, c_int)
operation_timing = _bind("operation_timing", c_int, _object, POINTER(c_uint64), POINTER(c_uint64))
operation_free = _bind("operation_free", None, _object)
fd = _bind("fd", c_int, _object)
dispatch = _bind("dispatch", c_int, _object)
batch_begin = _bind("batch_begin", None, _object)
batch_end = _bind("batch_end", c_int, _object)
copy = _bind("copy", c_int, _object, View, View, _submit)
fill = _bind("fill", c_int, _object, View, c_void_p, _submit)
op_name = _bind("op_name", c_char_p, c_int)
op_dtype = _bind("op_dtype", c_int, c_int, c_int)
reduce = _bind("reduce", c_int, _object, View, c_uint32, POINTER(ReduceOptions), _submit)
result_get = _bind("result_get", Number, POINTER(Result), c_int)
operation_result = _bind("operation_result", c_int, _object, POINTER(Result))
histogram = _bind("histogram", c_int, _object, View, View, POINTER(HistogramOptions), _submit)
operation_partial = _bind("operation_partial", c_int, _object, POINTER(Partial))
partial_merge = _bind("partial_merge", c_int, POINTER(Partial), POINTER(Partial))
partial_finish = _bind("partial_finish", c_int, POINTER(Partial), POINTER(Result))
event_new = _bind("event_new", c_int, _object, _new)
event_free = _bind("event_free", None, _object)
event_record = _bind("event_record", c_int, _object, _object, _submit)
event_await = _bind("event_await", c_int, _object, _object, _submit)
event_elapsed = _bind("event_elapsed", c_int, _object, _object, c_int, POINTER(c_int64))
plan_new = _bind("plan_new", c_int, _object, _new)
plan_stream = _bind("plan_stream", c_int, _object, c_int, _new)
plan_finish = _bind("plan_finish", c_int, _object)
plan_run = _bind("plan_run", c_int, _object, _object, _submit)
plan_free = _bind("plan_free", None, _object)
publish = _bind("publish", c_int, _object, c_char_p, POINTER(Layout), POINTER(PublishOptions))
open = _bind("open", c_int, _object, c_char_p, c_int, _new)
buffer_layout = _bind("buffer_layout", POINTER(Layout), _object)
buffer_is_current = _bind("buffer_is_current", c_int, _object)
unpublish = _bind("unpublish", c_int, _object, c_char_p)
status = _bind("status", c_int, _object, c_int, _new)
evict = _bind("evict", c_int, _object, c_uint64)
tune = _bind("tune", c_int, _object, c_int, POINTER(TuneOptions), _new)

_free = ctypes.CDLL(None)["free"]
_free.restype = None
_free.argtypes = (c_void_p,)


class Handle(c_void_p):
    """Made empty and then filled by the library, so that no exception can leak the object."""

    free: ClassVar[Any]

    def __del__(self) -> None:
        # Another finalizer of the same garbage cycle may still reach this, and then finds NULL.
        address, self.value = self.value, None
        self.free(address)

    def __reduce__(self) -> Any:
        raise TypeError(
            "a gpuoffload object cannot be pickled or copied: to share an array between "
            "processes, publish() it and open() it"
        )


class ConnectionHandle(Handle):
    free = disconnect


class BufferHandle(Handle):
    free = buffer_free


class StreamHandle(Handle):
    free = stream_free


class OperationHandle(Handle):
    free = operation_free


class EventHandle(Handle):
    free = event_free


class PlanHandle(Handle):
    free = plan_free


class TextHandle(Handle):
    free = _free


def check(outcome: int) -> int:
    """Raises a negative outcome, with this thread's message."""
    if outcome < 0:
        raise error_for(-outcome, error().decode(errors="replace"))
    return outcome


def encode(text: str | bytes | os.PathLike[str]) -> bytes:
    encoded = text.encode(errors="surrogateescape") if isinstance(text, str) else os.fsencode(text)
    if b"\0" in encoded:
        raise ArgumentError(f"{text!r} holds a null character")
    return encoded
