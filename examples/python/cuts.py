"""Forked workers that each apply their own cut to one shared copy of some columns.

    gpuoffloadd -- python cuts.py

The parent publishes pairs of particles, some of which come from a decay of mass 91. Each worker
keeps the pairs whose momenta pass its threshold, and finds the peak of their invariant masses. The
daemon reads the columns where they lie, so no worker holds a column, a mask or a mass.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os

import numpy as np

import gpuoffload

COLUMNS = "pt1", "pt2", "eta_gap", "phi_gap"
THRESHOLDS = 0, 10, 20, 30


def publish_pairs(gpu: gpuoffload.Connection, prefix: str, count: int) -> None:
    generator = np.random.default_rng(1)
    pt1, pt2 = generator.exponential(15, (2, count))
    eta_gap, phi_gap = generator.normal(0, 1, count), generator.uniform(0.1, np.pi, count)
    decays = slice(count // 20)
    mass = generator.normal(91, 2.5, count // 20)
    pt1[decays] = pt2[decays] = mass / np.sqrt(2 * (np.cosh(eta_gap) - np.cos(phi_gap)))[decays]
    for name, column in zip(COLUMNS, (pt1, pt2, eta_gap, phi_gap)):
        gpu.to_device(column, "float32").publish(prefix + name)


def apply_cut(prefix: str, threshold: float) -> str:
    with gpuoffload.connect() as gpu:
        pt1, pt2, eta_gap, phi_gap = (gpu.open(prefix + name) for name in COLUMNS)
        mass = np.sqrt(2 * pt1 * pt2 * (np.cosh(eta_gap) - np.cos(phi_gap)))
        passes = (pt1 > threshold) & (pt2 > threshold)
        counts, edges = mass.histogram(75, (0, 150), where=passes)
        peak = edges[counts.argmax()] + 1
        return f"momenta over {threshold}: {passes.sum()} pairs, peak at {peak:g}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Applies several cuts to shared columns.")
    parser.add_argument("--pairs", type=int, default=2_000_000)
    prefix = f"pairs-{os.getpid()}-"
    # The workers are forked before the columns exist, so they inherit no copy of them.
    with multiprocessing.get_context("fork").Pool(len(THRESHOLDS)) as pool:
        gpu = gpuoffload.connect()
        publish_pairs(gpu, prefix, parser.parse_args().pairs)
        print(*pool.starmap(apply_cut, [(prefix, each) for each in THRESHOLDS]), sep="\n")
    for name in COLUMNS:
        gpu.unpublish(prefix + name)


if __name__ == "__main__":
    main()
