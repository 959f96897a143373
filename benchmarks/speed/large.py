"""GLAD on 1M tasks with 10M votes, in a process of its own so that its peak memory is its own."""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import labeljury as lj
from benchmarks.common import accuracy, peak_bytes, print_table, timed


def report():
    simulation = lj.simulate.glad(1_000_000, 5000, votes_per_task=10)
    with tempfile.TemporaryDirectory() as folder:
        votes = simulation.votes.sample(fraction=1, shuffle=True, seed=0)
        votes.write_parquet(Path(folder) / "votes.parquet")
        simulation.gold.write_parquet(Path(folder) / "gold.parquet")
        subprocess.run([sys.executable, "-m", __name__, folder], check=True)


def measure(folder):
    lj.fuse(lj.simulate.glad(50, 5).votes, "glad")  # compiles the kernel
    reading, votes = timed(lambda: lj.read(folder / "votes.parquet"))
    fitting, result = timed(lambda: lj.fuse(votes, "glad"))
    labelling, _ = timed(lambda: result.labels)
    peak = peak_bytes() / 2**30
    right = accuracy(result, pl.read_parquet(folder / "gold.parquet"))
    print_table(
        "GLAD: 1M simulated tasks, 10M votes, from a shuffled Parquet file",
        ["read, s", "fit, s", "labels, s", "iterations", "peak memory, GB", "% right"],
        [[reading, fitting, labelling, result.n_iter, peak, right]],
        digits=2,
    )


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
