"""Just enough of libgpuoffload, through ctypes, to make expressions and store them."""

import contextlib
import ctypes
import errno
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64

import ml_dtypes
import numpy as np
from harness import BUILD

NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
DTYPES = [np.dtype(getattr(ml_dtypes, name, name)) for name in NAMES.split()]
DIVISION_BY_ZERO, CAST_OUT_OF_RANGE = 1, 2
BLOCK = 1 << 28
MEMORY_BYTES = 8 << 20

Pointer = ctypes.c_void_p


class View(Structure):
    _fields_ = [("buffer", Pointer), ("offset", c_uint64), ("dtype", c_int), ("rank", c_uint32)]
    _fields_ += [("shape", c_uint64 * 4), ("strides", c_int64 * 4)]


class Variable(Structure):
    _fields_ = [("name", c_char_p), ("view", View)]


class ConnectOptions(Structure):
    _fields_ = [("size", c_size_t), ("socket", c_char_p), ("rest", c_uint64 * 2)]


class Submit(Structure):
    _fields_ = [("size", c_size_t), ("unused", Pointer * 3), ("flags", c_uint32 * 2)]


class TooLargeError(Exception):
    pass


ERRORS = {errno.EDOM: TypeError, errno.EOVERFLOW: OverflowError, errno.E2BIG: TooLargeError}

c = ctypes.CDLL(str(BUILD / "lib" / "libgpuoffload.so"))
c.gpuoffload_error.restype = c_char_p
c.gpuoffload_buffer_data.restype = POINTER(ctypes.c_uint8 * MEMORY_BYTES)
c.gpuoffload_default_stream.restype = Pointer
c.gpuoffload_expression_view.restype = c.gpuoffload_integer.restype = View
c.gpuoffload_real.restype = View


def check(status):
    if status < 0:
        raise ERRORS.get(-status, ValueError)(c.gpuoffload_error().decode())
    return status


@contextlib.contextmanager
def expression(text, **views):
    """Gives the expression's view. Text is bytes or a string."""
    table = (Variable * len(views))(*((name.encode(), view) for name, view in views.items()))
    made = Pointer()
    text = text if isinstance(text, bytes) else text.encode()
    check(c.gpuoffload_expression_new(text, table, c_size_t(len(views)), byref(made)))
    try:
        yield c.gpuoffload_expression_view(made)
    finally:
        c.gpuoffload_expression_free(made)


class Connection(contextlib.ExitStack):
    """Keeps all arrays in one pinned buffer, which each call of evaluate() uses afresh."""

    def __init__(self, socket):
        super().__init__()
        gpu, self.buffer = Pointer(), Pointer()
        options = ConnectOptions(ctypes.sizeof(ConnectOptions), bytes(socket))
        check(c.gpuoffload_connect(byref(options), byref(gpu)))
        self.callback(c.gpuoffload_disconnect, gpu)
        check(c.gpuoffload_host_buffer_new(gpu, c_uint64(MEMORY_BYTES), 0, byref(self.buffer)))
        self.callback(c.gpuoffload_buffer_free, self.buffer)
        self.stream = Pointer(c.gpuoffload_default_stream(gpu))
        self.memory = np.frombuffer(c.gpuoffload_buffer_data(self.buffer).contents, "u1")
        self.used = 0
        self.warnings = 0

    def allocate(self, dtype, shape):
        array = np.ndarray(shape, dtype, self.memory, self.used)
        dtype_number = DTYPES.index(array.dtype) + 1
        view = View(self.buffer, self.used, dtype_number, array.ndim, shape, array.strides)
        self.used += -(-array.nbytes // 16) * 16
        return array, view

    def view_of(self, value):
        if type(value) is int:
            return c.gpuoffload_integer(c_int64(value))
        if type(value) is float:
            return c.gpuoffload_real(ctypes.c_double(value))
        array, view = self.allocate(value.dtype, value.shape)
        array[...] = value
        return view

    def store(self, view):
        result, destination = self.allocate(DTYPES[view.dtype - 1], tuple(view.shape[: view.rank]))
        blocking = Submit(ctypes.sizeof(Submit), flags=(BLOCK, 0))
        check(c.gpuoffload_copy(self.stream, destination, view, byref(blocking)))
        self.warnings = check(c.gpuoffload_stream_take_warnings(self.stream))
        return result.copy()

    def evaluate(self, text, **variables):
        self.used = 0
        with expression(text, **{k: self.view_of(v) for k, v in variables.items()}) as view:
            return self.store(view)
