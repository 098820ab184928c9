"""The time of a float32 sum against its size, in place on one host buffer, beside NumPy."""

from __future__ import annotations

from pathlib import Path

from measure import Figure, require, timed
from servers import daemon

import gpuoffload


def plot(largest: int, samples: int, path: Path) -> None:
    import matplotlib.pyplot as plt  # which would slow the start of every other run

    sizes = [size for power in range(10, 40, 2) if (size := 1 << power) < largest]
    sizes = sorted({*sizes, min(100 << 20, largest), largest})
    times: dict[str, list[float]] = {"gpuoffload, from Python": [], "NumPy": []}
    print(f"{'bytes':>14} {'ours, s':>10} {'GB/s':>7} {'NumPy, s':>10} {'daemon, KiB':>12}")
    with daemon() as server, gpuoffload.connect(str(server.socket)) as gpu:
        host = gpu.empty(largest // 4, "float32")
        host[:] = 1
        for size in sizes:
            part = host[: size // 4]
            view = gpu.asarray(part)
            require(view.sum() == len(part), f"the sum of {size} bytes")
            count = samples if size > 1 << 24 else 20 * samples
            for work, into in zip((timed(view.sum), timed(part.sum)), times.values()):
                into.append(Figure.of([work() for _ in range(count)]).median)
            ours, theirs = (series[-1] for series in times.values())
            memory = server.anonymous_bytes() // 1024
            print(f"{size:14} {ours:10.3g} {size / ours / 1e9:7.2f} {theirs:10.3g} {memory:12}")

    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, series in times.items():
        axes.loglog(sizes, series, marker="o", markersize=3, label=name)
    axes.set(xlabel="bytes of float32", ylabel="seconds", title="One sum, on the CPU back end")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)
