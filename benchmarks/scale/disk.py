"""From a folder of Parquet files to a file of labels, within 2 GB."""

import tempfile
from pathlib import Path

import polars as pl

import labeljury as lj
from benchmarks.common import print_table
from benchmarks.processes import LABELJURY, watched

VOTES_A_FILE = 1_000_000


def write_votes(folder, n_files):
    """Ten simulated votes a task by 1,000 workers, with text ids. One simulation is repeated under
    other task ids, and each task's votes are spread over ten files."""
    crowd = lj.simulate.glad(
        VOTES_A_FILE // 10, 1000, votes_per_task=10, ability=(1, 0.7), log_ease=(0, 1)
    )
    votes = crowd.votes.with_columns(nth=pl.int_range(pl.len()) % 10).sample(
        fraction=1, shuffle=True, seed=0
    )
    for number in range(n_files):
        task = pl.format("{}-{}", "task", (pl.col("nth") + number) % n_files)
        votes.select("worker", "label", task=task).write_parquet(folder / f"{number:03}.parquet")


def report():
    rows = []
    for n_files in (1, 1, 10, 100):
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name) / "votes").mkdir()
            write_votes(folder, n_files)
            for model in ("dawid-skene", "glad"):
                output = folder.with_name("labels.parquet")
                seconds, peak = watched(
                    [
                        *LABELJURY,
                        "fuse",
                        folder,
                        "--model",
                        model,
                        "--memory-limit",
                        "2GB",
                        "-o",
                        output,
                    ]
                )
                assert (
                    pl.scan_parquet(output).select(pl.col("n_votes").sum()).collect().item()
                    == n_files * VOTES_A_FILE
                )
                rows.append([f"{n_files}M", model, seconds, seconds / n_files, peak])
    header = ["votes", "model", "seconds", "µs a vote", "peak own memory, GB"]
    print_table("With --memory-limit 2GB", header, rows[2:], digits=2)  # the first two compile
