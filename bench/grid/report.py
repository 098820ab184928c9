"""What a set of timings comes to: a summary in Markdown, an object for JSON, and a heat map."""

from __future__ import annotations

import statistics
from pathlib import Path
from typing import Any

import numpy as np

from grid.timing import MEDIAN_TARGET, NUMPY_TARGET, NUMPY_TARGET_UNBOUND, WORST_TARGET, Timing

WORST_LISTED, MISSES_LISTED = 10, 40


def median_of_read(timings: list[Timing]) -> float | None:
    ratios = [timing.of_read for timing in timings if timing.case.bound_by_memory]
    return statistics.median(ratios) if ratios else None


def cases_table(timings: list[Timing]) -> list[str]:
    return [
        "| Case | Ours | Of a plain read | Of NumPy |",
        "|---|---|---|---|",
        *(
            f"| `{timing.case.name}`{'' if timing.met else ', **missed**'} "
            f"| {timing.seconds * 1e3:.1f} ms | {timing.of_read:.2f} | {timing.of_numpy:.2f} |"
            for timing in timings
        ),
        "",
    ]


def targets_table(timings: list[Timing]) -> list[str]:
    def line(what: str, figure: float, target: float) -> str:
        return f"| {what} | {figure:.2f} | {target:g}{'' if figure >= target else ', **missed**'} |"

    bound = [timing for timing in timings if timing.case.bound_by_memory]
    others = [timing for timing in timings if not timing.case.bound_by_memory]
    lines = ["| Speed | Ratio | Target |", "|---|---|---|"]
    if (median := median_of_read(timings)) is not None:
        lines += [
            line(f"Median of {len(bound):,} cases, of a plain read", median, MEDIAN_TARGET),
            line("Worst, of a plain read", min(t.of_read for t in bound), WORST_TARGET),
            line("Worst, of NumPy", min(t.of_numpy for t in bound), NUMPY_TARGET),
        ]
    if others:
        what = f"Worst of {len(others)} histograms with explicit edges or many bins, of NumPy"
        lines.append(line(what, min(t.of_numpy for t in others), NUMPY_TARGET_UNBOUND))
    return [*lines, ""]


def markdown(timings: list[Timing]) -> str:
    lines = targets_table(timings)
    if len(timings) > WORST_LISTED:
        misses = sum(not timing.met for timing in timings)
        ranked = sorted(timings, key=lambda timing: min(timing.margins))
        lines += [f"Cases that miss a target: {misses}. These have the least margin:", ""]
        timings = ranked[: min(max(misses, WORST_LISTED), MISSES_LISTED)]
    return "\n".join(lines + cases_table(timings))


def as_json(timings: list[Timing], size: int) -> dict[str, Any]:
    figures = [
        "elements",
        "read_bytes",
        "seconds",
        "read_seconds",
        "numpy_seconds",
        "of_read",
        "of_numpy",
        "met",
    ]
    cases = [{"name": t.case.name} | {name: getattr(t, name) for name in figures} for t in timings]
    return {"bytes": size, "median_of_read": median_of_read(timings), "cases": cases}


def panel_draw(axes: Any, title: str, cells: dict[tuple[str, str], Timing]) -> Any:
    types, labels = (list(dict.fromkeys(names)) for names in zip(*cells))
    ratios = np.full((len(types), len(labels)), np.nan)
    for (dtype, label), timing in cells.items():
        row, column = types.index(dtype), labels.index(label)
        ratios[row, column] = timing.of_read
        text = f"{timing.of_read:.2f}{'' if timing.met else '!'}"
        colour = "white" if timing.of_read < 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", size=6, color=colour)
    axes.set_title(title, size=10)
    axes.set_yticks(range(len(types)), types, size=7)
    axes.set_xticks(range(len(labels)), labels, size=7, rotation=40, ha="right")
    return axes.imshow(ratios, vmin=0, vmax=1, aspect="auto")


def heat_map(timings: list[Timing], path: Path) -> None:
    import matplotlib.pyplot as plt  # which takes longer than a case does

    panels: dict[str, dict[tuple[str, str], Timing]] = {}
    layouts = ["flat", "masked", "nans", "rows", "columns", "segments"]
    for timing in sorted(timings, key=lambda timing: layouts.index(timing.case.layout)):
        case = timing.case
        title, label = case.work, case.shape
        if case.bins or case.exact:
            label = f"{case.work} {case.shape}"
            title = "exact sums and histograms" if case.bound_by_memory else "held only to NumPy"
        panels.setdefault(title, {})[case.dtype, label] = timing
    rows = -(-len(panels) // 2)
    figure, grid = plt.subplots(rows, 2, figsize=(14, 2.6 * rows), layout="constrained")
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    images = [panel_draw(axes, *panel) for axes, panel in zip(grid.flat, panels.items())]
    label = "speed as a share of a plain read's (! misses a target)"
    figure.colorbar(images[0], ax=grid, label=label, extend="max", shrink=0.4, aspect=40)
    figure.savefig(path)
