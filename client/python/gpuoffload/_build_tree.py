"""Lets a checkout's package import the extension from a build tree. A wheel has its own."""

import importlib.util
import os
import sys

if library := os.environ.get("GPUOFFLOAD_LIBRARY"):
    sys.modules["gpuoffload"].__path__.append(os.path.join(os.path.dirname(library), "python"))

if importlib.util.find_spec("gpuoffload._c") is None:
    raise ImportError(
        "cannot find gpuoffload's extension: install gpuoffload with pip, or build the target "
        "gpuoffload_python and set GPUOFFLOAD_LIBRARY to that build's lib/libgpuoffload.so"
    )
