"""Measures each row beside its peer, through a real daemon on the CPU back end."""

from __future__ import annotations

import argparse
import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scaling
import small
from large import Large
from measure import Figure, Result, Row, measure
from servers import daemon

import gpuoffload

MIB = 1 << 20
NOTABLY_STOLEN = 0.05


def arguments_parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--only", metavar="REGEX", default="", help="rows whose work matches")
    parser.add_argument("--group", choices=("large", "small"), help="only these rows")
    parser.add_argument("--mib", type=int, default=1024, help="what large means (default: 1024)")
    parser.add_argument("--samples", type=int, default=7, help="for each side (default: 7)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="instead, plot time against size, up to --mib"
    )
    arguments = parser.parse_args()
    if arguments.mib < 1 or arguments.samples < 2:
        parser.error("--mib is at least 1, and --samples at least 2")
    return arguments


def figure_format(figure: Figure, unit: str) -> str:
    scales = [(1.0, unit)] + [(1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")] * (unit == "s")
    scale, name = next((pair for pair in scales if figure.median >= pair[0]), scales[-1])
    value = figure.median / scale
    return f"{value:.{0 if value >= 100 else 1}f} {name} ±{figure.spread:.0%}"


def result_format(result: Result) -> str:
    ours, peer = (figure_format(figure, result.unit) for figure in (result.ours, result.peer))
    bound = "at most" if result.ratio_of == "time" else "at least"
    target = "none" if result.target is None else f"{bound} {result.target:.2g}"
    target += "" if result.met else ", **missed**"
    target += f" ({result.stolen:.0%} stolen)" if result.stolen >= NOTABLY_STOLEN else ""
    return (
        f"| {result.work} | {ours} | {result.peer_name} | {peer} | {result.ratio:.3g} | {target} |"
    )


def rows(group: str | None, size: int) -> Iterator[Row]:
    if group != "small":
        with daemon() as server, gpuoffload.connect(str(server.socket)) as gpu:
            yield from Large(gpu, size).rows()
    if group != "large":
        yield from small.rows(size)


def machine_describe() -> str:
    with daemon() as server, gpuoffload.connect(str(server.socket)) as gpu:
        device = gpu.status()["devices"][0]
    return f"{device['name']}, {device['detail']}; NumPy {np.__version__}"


def main() -> None:
    arguments = arguments_parse()
    machine, size = machine_describe(), arguments.mib * MIB
    print(f"{machine}; large is {arguments.mib} MiB\n")
    if arguments.plot:
        scaling.plot(size, arguments.samples, arguments.plot)
        return
    print("| Work | Ours | Peer | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
    results = []
    for row in rows(arguments.group, size):
        if re.search(arguments.only, row.work):
            results.append(measure(row, arguments.samples))
            print(result_format(results[-1]), flush=True)
    if arguments.json:
        listed = [dataclasses.asdict(result) for result in results]
        report = {"machine": machine, "large_bytes": size, "rows": listed}
        arguments.json.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
