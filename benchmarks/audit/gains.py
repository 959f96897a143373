"""How much better the other labels get from an audit, and what it costs."""

from functools import partial

import numpy as np

import labeljury as lj
from benchmarks.common import binned_error, credit, labelled_sets, print_table, real_set, timed

LEAST_GOLD, SIZES, N_DRAWS = 400, (25, 50, 100, 200), 20


def usable(votes, gold):
    """An audit cannot give a class that no worker gave."""
    return gold.filter(gold["label"].is_in(list(map(str, votes.classes))))


def scores(name, size):
    """On the tasks not audited: % right with and without the audit, and calibration error."""
    votes, gold, plain = real_set(name)
    trials = []
    for seed in range(N_DRAWS):
        audit = usable(votes, gold).sample(size, seed=seed)
        rest = gold.join(audit, "task", "anti")
        (before, stated), (after, confidence) = (
            credit(r, rest) for r in (plain, plain.update(audit=audit))
        )
        errors = binned_error(before, stated), binned_error(after, confidence)
        trials.append([100 * before.mean(), 100 * after.mean(), *errors])
    return np.mean(trials, axis=0)


def labels():
    names, rows = labelled_sets(LEAST_GOLD), []
    header = ["% right without", "with", "calibration error without", "with"]
    for size in SIZES:
        found = np.array([scores(name, size) for name in names])
        gain = found[:, 1] - found[:, 0]
        rows.append([size, *found.mean(axis=0), np.median(gain), gain.min(), names[gain.argmin()]])
        if size == 100:
            print_table(
                "100 labels",
                ["set", *header],
                [[n, *row] for n, row in zip(names, found, strict=True)],
            )
    print_table(
        f"Means of {len(names)} sets", ["audit", *header, "median gain", "worst", "on"], rows, 2
    )


def time():
    crowd = lj.simulate.dawid_skene(200_000, 1000, votes_per_task=5, n_classes=5)
    cases = {name: real_set(name)[:2] for name in labelled_sets(LEAST_GOLD)}
    cases["1M simulated votes"] = lj.read(crowd.votes), crowd.gold.cast(str)
    rows = []
    for name, (votes, gold) in cases.items():
        fits = [partial(_labels, votes, a) for a in (None, usable(votes, gold).sample(100, seed=0))]
        without, audited = np.median([[timed(fit)[0] for fit in fits] for _ in range(5)], axis=0)
        rows.append([name, without, audited, audited / without])
    rows.append(["median", *np.median([row[1:] for row in rows], axis=0)])
    print_table(
        "Seconds from encoded votes to labels", ["set", "without", "with", "ratio"], rows, 3
    )


def _labels(votes, audit):
    return lj.fuse(votes, audit=audit).labels
