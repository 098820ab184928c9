"""Refreshes the descriptions in stored/ from the build. scripts/record-interfaces runs it."""

import abi
import names
import result_bits
from common import STORED
from harness import Daemon
from package import DTYPES, gpuoffload


def store(name, lines):
    (STORED / name).write_text("".join(f"{line}\n" for line in sorted(lines)))


def record_names(daemon):
    lines = names.everything(daemon)
    # A JSON field with a type needs no second line without one.
    lines -= {line.rpartition(" ")[0] for line in lines if line.startswith("json ")}
    store("public-names.txt", lines)


def record_new_result_bits(daemon):
    """A digest that is stored already is never replaced."""
    today = {}
    with gpuoffload.connect(daemon.socket) as gpu:
        for dtype in DTYPES:
            for results in result_bits.short_results, result_bits.long_results:
                today |= result_bits.digests(dtype, results(gpu, dtype))
    merged = today | result_bits.digests_read(STORED / "result-bits.txt")
    store("result-bits.txt", (f"{name} {digest}" for name, digest in merged.items()))


if __name__ == "__main__":
    (STORED / "libgpuoffload.abi").write_text(abi.describe())
    with Daemon() as running:
        record_names(running)
        record_new_result_bits(running)
