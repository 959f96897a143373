"""How often the 90% intervals hold the truth, with the default model."""

import numpy as np
import polars as pl

import labeljury as lj
from benchmarks.common import have_real_data, labelled_sets, load, print_table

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


def real():
    """The truth is the record on gold, which the fit never sees, of workers with 30 such votes."""
    if not have_real_data():
        return
    rows = []
    for name in labelled_sets():
        votes, gold = load(name), load(name, "gold")
        gold = gold.filter(pl.col("task").is_in(votes["task"].implode()))
        record = votes.join(gold, "task").group_by("worker")
        record = record.agg(pl.len(), accuracy=(pl.col("label") == pl.col("label_right")).mean())
        record = record.filter(pl.col("len") >= 30)
        true = gold["label"].value_counts(normalize=True, name="true")
        result = lj.fuse(votes)
        workers = result.workers.join(record, "worker")
        classes = result.frequencies.join(true, "label")
        errors = [
            (workers["accuracy"] - workers["accuracy_right"]).abs().mean(),
            *((classes[c] - classes["true"]).abs().mean() for c in ("frequency", "share")),
        ]
        if record.height:
            rows.append([name, *100 * np.array([*covered(result, record, true), *errors])])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    errors = ["error of accuracy", "of frequency", "of share"]
    print_table("90% intervals on real crowds", ["set", *HEADER, *errors], rows)
