"""Reductions of NumPy arrays on the devices that gpuoffloadd owns.

Run `gpuoffloadd -- python script.py`, with:

    with gpuoffload.connect() as gpu:
        print(gpu.to_device([1.0, 2.0, 3.0]).mean())
"""

from . import _build_tree, _c  # noqa: F401
from ._array import Array
from ._binned import Histogram
from ._computations.search import Hits, merge_best
from ._computations.topk import TopK
from ._connection import Connection, Device, connect
from ._dtypes import bfloat16
from ._errors import (
    AccessError,
    ArgumentError,
    CancelledError,
    DeviceError,
    DisconnectedError,
    DownloadWarning,
    Error,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    QuotaError,
    StorageError,
    SumOverflowError,
    TimedOutError,
    UncertainError,
    UnsupportedError,
    VersionError,
)
from ._files import get_include
from ._operation import Operation, Timing
from ._plan import Plan
from ._results import Partial, Results
from ._sharing.shared import Shared, shared
from ._sharing.snapshot import Snapshot
from ._stream import Event, Stream

__version__: str = _c.VERSION

__all__ = [
    "AccessError",
    "ArgumentError",
    "Array",
    "CancelledError",
    "Connection",
    "Device",
    "DeviceError",
    "DisconnectedError",
    "DownloadWarning",
    "Error",
    "Event",
    "Histogram",
    "Hits",
    "NotFoundError",
    "Operation",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Partial",
    "Plan",
    "QuotaError",
    "Results",
    "Shared",
    "Snapshot",
    "StorageError",
    "Stream",
    "SumOverflowError",
    "TimedOutError",
    "Timing",
    "TopK",
    "UncertainError",
    "UnsupportedError",
    "VersionError",
    "bfloat16",
    "connect",
    "get_include",
    "merge_best",
    "shared",
]

# Tracebacks and pickles use the public names, which outlast the private modules.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
