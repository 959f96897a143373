"""What the benchmarks share: the real data, scoring, timing and tables."""

import os
import re
import sys
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import labeljury as lj

DATA = Path(os.environ.get("LABELJURY_DATA", "data"))
FIGURES = Path(__file__).parents[1] / "docs" / "figures"

warnings.simplefilter("ignore", lj.LabelJuryWarning)


def load(name, part="labels"):
    """A table of a real data set, as text."""
    (path,) = DATA.glob(f"*/{name}/{part}.csv.gz")
    return pl.read_csv(path, infer_schema=False)


def have_real_data():
    if not DATA.is_dir():
        print(f"\nSkipping the real data: there is no {DATA}. Set LABELJURY_DATA.")
    return DATA.is_dir()


@cache
def labelled_sets(least_gold=0):
    """The names of the real sets that have votes, and gold for at least so many of their tasks."""
    paths = [*DATA.glob("categorical/*/gold.csv.gz"), *DATA.glob("machine/*/gold.csv.gz")]
    # The other sets with features have the same votes as one in `categorical`.
    paths += [path for name in ("fer", "leaves") for path in DATA.glob(f"*/{name}/gold.csv.gz")]
    names = [path.parent.name for path in sorted(paths)]
    return [name for name in names if scored_gold(name).height >= least_gold]


def scored_gold(name):
    return load(name, "gold").join(load(name), "task", "semi")


@cache
def real_set(name):
    """The votes, their gold, and the default model's fit without it."""
    votes = lj.read(load(name).select("task", "worker", "label"))
    return votes, scored_gold(name), lj.fuse(votes)


def truth_of(votes, gold):
    """Each task's class: -1 if no worker gave that label, and -2 if it has no gold."""
    data = votes._data
    tasks, truth = data.get_indexer(gold["task"]), np.full(data.n_tasks, -2)
    truth[tasks[tasks >= 0]] = data.class_ids.get_indexer(gold["label"])[tasks >= 0]
    return truth


def earned(posterior, truth):
    """Return 1 for a right label, and 1/n if it is tied among n classes."""
    top = posterior >= posterior.max(axis=1, keepdims=True) - 1e-9
    return top[np.arange(len(truth)), truth] * (truth >= 0) / top.sum(axis=1)


def credit(result, gold):
    """For each task with gold: what it earned, and the confidence."""
    truth = truth_of(result.votes, gold)
    posterior = result.probabilities.drop("task").to_numpy()[truth > -2]
    return earned(posterior, truth[truth > -2]), posterior.max(axis=1)


def accuracy(result, gold):
    """In percent, of a result or of a table of labels."""
    if isinstance(result, pl.DataFrame):
        rows = result.join(gold, on="task", suffix="_true")
        return 100 * (rows["label"] == rows["label_true"]).mean()
    return 100 * credit(result, gold)[0].mean()


def calibration_error(result, gold):
    """In percent, over ten equal bins of the top probability."""
    return binned_error(*credit(result, gold))


def binned_error(earned, confidence):
    bins = np.minimum((confidence * 10).astype(int), 9)
    return 100 * np.abs(np.bincount(bins, earned - confidence)).sum() / len(earned)


def timed(function, repeats=1):
    """The median of the seconds that a call takes, and what the last call returned."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), value


def peak_bytes():
    """This process's peak resident memory, on Linux."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def print_table(title, header, rows, digits=1):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def run_parts(parts):
    """Run the benchmarks named on the command line, or all of them."""
    names = sys.argv[1:] or list(parts)
    if unknown := set(names) - set(parts):
        sys.exit(f"No benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(parts)}.")
    for name in names:
        parts[name]()
