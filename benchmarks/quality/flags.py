"""Precision and recall of the flags, on simulated crowds with planted workers."""

import numpy as np
import polars as pl

import labeljury as lj
from benchmarks.accuracy.crowds import FAMILY, MISLEADING
from benchmarks.common import print_table

N_SEEDS = 30
ROLES = ["honest"] * 28 + ["guessing"] * 4 + ["adversarial"] * 3 + ["constant"] * 2 + ["copy"] * 3
FLAGS = ["guessing", "adversarial", "constant", "copy"]
_DISHONEST = ("spammers", "adversaries", "copies", "prompts", "guessers", "2 votes")
HONEST = {
    name: make
    for name, make in (FAMILY | MISLEADING).items()
    if not any(word in name for word in _DISHONEST)
}
"""Nobody in these copies, or is near chance among clearly better workers."""


def planted(n_classes, votes_each, seed):
    """Honest workers are right 70 to 95% of the time, and adversaries 10% of the time or less.

    A copier gives an honest worker's answer on 97% of that worker's tasks. A task has about 7
    votes.
    """
    rng = np.random.default_rng(seed)
    n_tasks = len(ROLES) * int(np.mean(votes_each)) // 7
    truth, answers = rng.integers(n_classes, size=n_tasks), []

    def blurred(labels, accuracy):
        other = (labels + rng.integers(1, n_classes, len(labels))) % n_classes
        return np.where(rng.random(len(labels)) < accuracy, labels, other)

    for worker, role in enumerate(ROLES):
        tasks = rng.choice(n_tasks, rng.integers(*votes_each, endpoint=True), replace=False)
        if role == "copy":
            tasks, labels = answers[len(ROLES) - worker]
            labels = blurred(labels, 0.97)
        elif role == "constant":
            labels = np.zeros(len(tasks), int)
        else:
            accuracy = {"guessing": 1 / n_classes, "adversarial": 0.2 / n_classes}
            labels = blurred(truth[tasks], accuracy.get(role, rng.uniform(0.7, 0.95)))
        answers.append((tasks, labels))
    return pl.concat(
        pl.DataFrame({"task": tasks, "worker": worker, "label": labels})
        for worker, (tasks, labels) in enumerate(answers)
    )


def scores(n_classes, votes_each, n_seeds):
    """Precision and recall for each flag. Of a copier and the original, either one counts."""
    found = []
    for seed in range(n_seeds):
        workers = lj.fuse(planted(n_classes, votes_each, seed)).workers.sort("worker")
        own = [set((flags or "").split("; ")) for flags in workers["flags"]]
        for worker, original in workers.select("worker", "copy_of").drop_nulls().rows():
            if ROLES[original] == "copy" and worker == len(ROLES) - original:
                own[worker].remove("copy")
                own[original].add("copy")
        found += [[flag in flags for flag in FLAGS] for flags in own]
    true = np.array([[role == flag for flag in FLAGS] for role in ROLES * n_seeds])
    hits = (true & found).sum(axis=0)
    return hits / np.maximum(np.sum(found, axis=0), 1), hits / true.sum(axis=0)


def report():
    rows = []
    for n_classes in (2, 4):
        for votes_each in ((50, 50), (50, 200)):
            cells = (
                f"{p:.2f} / {r:.2f}"
                for p, r in zip(*scores(n_classes, votes_each, N_SEEDS), strict=True)
            )
            rows.append([n_classes, " to ".join(map(str, dict.fromkeys(votes_each))), *cells])
    print_table("Precision / recall", ["classes", "votes a worker", *FLAGS], rows)

    rows = [[name, *false_flags(make, N_SEEDS // 3)] for name, make in HONEST.items()]
    print_table("Honest crowds", ["crowd", "workers", "% with a false flag"], rows, digits=2)


def false_flags(make, n_seeds):
    flags = pl.concat(lj.fuse(make(seed)[0]).workers["flags"] for seed in range(n_seeds))
    return len(flags), 100 * flags.str.contains("copy|guessing|adversarial").fill_null(False).mean()
