"""Reading: a large clean CSV beside polars, and how each export's time and memory grow."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import labeljury as lj
from benchmarks.common import peak_bytes, print_table, timed
from tests.exports import WRITERS


def clean_csv():
    def with_polars(path):
        table = pl.read_csv(path, infer_schema=False)
        kinds = {name: pl.Categorical(pl.Categories.random()) for name in table.columns}
        return table.cast(kinds)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "votes.csv"
        votes = lj.simulate.glad(1_000_000, 5000, votes_per_task=10).votes
        votes.sample(fraction=1, shuffle=True, seed=0).write_csv(path)
        theirs, _ = timed(lambda: with_polars(path), repeats=3)
        ours, _ = timed(lambda: lj.read(path), repeats=3)
    header = ["polars, s", "labeljury, s", "ratio"]
    print_table("A shuffled CSV of 10M simulated votes", header, [[theirs, ours, ours / theirs]], 2)


def exports():
    def cost(format, n_votes):
        rows = [(str(i // 5), f"rater_{i % 5}", "abc"[i * i // 7 % 3]) for i in range(n_votes)]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "export").write_bytes(WRITERS[format](rows))
            return json.loads(subprocess.check_output([sys.executable, "-m", __name__, path]))

    rows = []
    for format in WRITERS:
        (small_s, small_mb), (large_s, large_mb) = (cost(format, n) for n in (100_000, 1_000_000))
        rows.append([format, small_s, large_s, small_mb, large_mb])
    header = ["format", "100,000 votes, s", "1M, s", "100,000 votes, MB", "1M, MB"]
    print_table("Invented exports: time, and growth of peak memory", header, rows)


if __name__ == "__main__":
    read = lj.read
    before = peak_bytes()
    seconds, _ = timed(lambda: read(sys.argv[1]))
    print(json.dumps([seconds, (peak_bytes() - before) // 2**20]))
