"""How often the 90% intervals hold the truth, with the default model."""

import numpy as np
import polars as pl

import labeljury as lj
from benchmarks.common import have_real_data, labelled_sets, print_table, real_set, truth_of
from labeljury.engine.shards import Shard

N_SEEDS = 100
CROWDS = {
    "20 workers, 5 votes a task": (500, 20, 5, (0.7, 0.3)),
    "5 judges on every task": (500, 5, 5, (0.8, 0.2)),
    "3 raters, 100 tasks": (100, 3, 3, (0.5, 0.5)),
    "200 workers, 15 votes each": (1000, 200, 3, (0.6, 0.4)),
    "5 classes, 30 workers": (600, 30, 4, (0.4, 0.3, 0.15, 0.1, 0.05)),
}


def covered(result, accuracies, frequencies):
    """Whether each worker's and each class's interval holds the truth, and their mean widths."""
    workers = result.workers.join(accuracies.select("worker", true="accuracy"), "worker")
    classes = result.frequencies.join(frequencies, "label")
    return [
        workers["true"].is_between(workers["accuracy_low"], workers["accuracy_high"]).mean(),
        (workers["accuracy_high"] - workers["accuracy_low"]).mean(),
        classes["true"].is_between(classes["low"], classes["high"]).mean(),
        (classes["high"] - classes["low"]).mean(),
    ]


def one_crowd(n_tasks, n_workers, votes_per_task, frequencies, seed):
    crowd = lj.simulate.dawid_skene(
        n_tasks,
        n_workers,
        votes_per_task=votes_per_task,
        n_classes=len(frequencies),
        frequencies=frequencies,
        accuracy=0.8,
        seed=seed,
    )
    true = pl.DataFrame({"label": range(len(frequencies)), "true": frequencies})
    return covered(lj.fuse(crowd.votes), crowd.workers, true)


def hard_tasks(seed):
    """Tasks differ in difficulty, so errors are not independent."""
    crowd = lj.simulate.glad(
        500, 20, votes_per_task=5, ability=(1, 0.5), log_ease=(0.5, 1), seed=seed
    )
    logits = np.outer(crowd.workers["ability"], 1 / crowd.tasks["difficulty"])
    workers = crowd.workers.with_columns(accuracy=(1 / (1 + np.exp(-logits))).mean(axis=1))
    return covered(lj.fuse(crowd.votes), workers, pl.DataFrame({"label": [0, 1], "true": 0.5}))


HEADER = ["accuracy, % covered", "mean width", "frequency, % covered", "mean width"]


def simulated():
    runs = {name: [one_crowd(*c, seed) for seed in range(N_SEEDS)] for name, c in CROWDS.items()}
    runs["tasks of varying difficulty"] = [hard_tasks(seed) for seed in range(N_SEEDS)]
    rows = [[name, *100 * np.mean(own, axis=0)] for name, own in runs.items()]
    print_table(f"90% intervals, {N_SEEDS} simulations each", ["crowd", *HEADER], rows)


def real_coverage(name, result):
    """Coverage and width for workers with 30 votes on gold, and then for class frequencies.

    The truth is the record on gold, which the fit never sees.
    """
    votes, gold, _ = real_set(name)
    shard, truth = Shard.of(votes._data.collect()), truth_of(votes, gold)
    true = truth[shard.task()]
    n_gold, n_right = (
        shard.by_worker(1.0 * (true > -2)),
        shard.by_worker(1.0 * (true == shard.label)),
    )
    judged, uncertainty = n_gold >= 30, result._findings.uncertainty
    low, high = uncertainty.worker_accuracy(result.workers["accuracy"].to_numpy()).interval()
    workers = _held(n_right[judged] / n_gold[judged], low[judged], high[judged])
    frequencies = np.bincount(truth[truth >= 0], minlength=shard.n_classes) / np.sum(truth > -2)
    return [*workers, *_held(frequencies, *uncertainty.frequency_interval())]


def _held(true, low, high):
    if not len(true):
        return np.nan, np.nan
    return np.mean((low <= true) & (true <= high)), np.mean(high - low)


def real():
    if not have_real_data():
        return
    rows = [[n, *100 * np.array(real_coverage(n, real_set(n)[2]))] for n in labelled_sets(200)]
    rows.append(["mean", *np.nanmean([row[1:] for row in rows], axis=0)])
    print_table("90% intervals on real crowds", ["set", *HEADER], rows)
