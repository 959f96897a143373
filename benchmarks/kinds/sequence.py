"""Span tagging on real and simulated votes, and simulated workers who drift."""

import numpy as np
import polars as pl

import labeljury as lj
from benchmarks.common import have_real_data, load, print_table

KEYS = ["task", "position"]


def spans(rows):
    """As CoNLL scores them: an I- tag that continues nothing starts a span."""
    found, previous = [], (None, "O")
    for task, position, label in rows.sort(KEYS).select(*KEYS, "label").rows():
        is_in_span = previous[1] != "O" and (task, label[2:]) == (previous[0], previous[1][2:])
        if label.startswith("I") and is_in_span:
            found[-1][3] = position
        elif label != "O":
            found.append([task, label[2:], position, position])
        previous = task, label
    return set(map(tuple, found))


def span_f1(labels, gold):
    both = labels.join(gold.cast({"position": int}), KEYS)
    found, true = spans(both), spans(both.with_columns(label="label_right"))
    return 200 * len(found & true) / (len(found) + len(true))


def tags_right(labels, gold):
    both = labels.join(gold, KEYS)
    return 100 * (both["label"] == both["label_right"]).mean()


def grid(n_tasks, length):
    task, position = np.indices((n_tasks, length)).reshape(2, -1)
    return pl.DataFrame({"task": task, "position": position})


def long_spans(seed, by_span, n_tasks=150, length=50, n_workers=100):
    """Spans of about 10 tokens, and three sparse workers a task, who err by token or by span."""
    rng, votes, truths = np.random.default_rng(seed), [], []
    accuracy, tags = (
        rng.uniform(0.65, 0.95, n_workers),
        np.array(["O", "O", "B-a", "I-a", "B-b", "I-b"]),
    )

    def tagged(kinds, run):
        return 2 * kinds[run] + (np.diff(run, prepend=-1) == 0)

    for task in range(n_tasks):
        run, kinds = (
            np.cumsum(rng.random(length) < 0.1),
            rng.choice(3, length + 1, p=[0.5, 0.25, 0.25]),
        )
        truths.append(tags[tagged(kinds, run)])
        for worker in rng.choice(n_workers, 3, replace=False):
            if by_span:
                own = np.where(
                    rng.random(len(kinds)) < accuracy[worker],
                    kinds,
                    rng.integers(3, size=len(kinds)),
                )
                said = tagged(own, run)
            else:
                said = np.where(
                    rng.random(length) < accuracy[worker],
                    tagged(kinds, run),
                    rng.integers(1, 6, length),
                )
            votes.append(
                pl.DataFrame(
                    {"task": task, "position": range(length), "worker": worker, "label": tags[said]}
                )
            )
    return pl.concat(votes), grid(n_tasks, length).with_columns(label=np.concatenate(truths))


def drifting(seed, n_tasks=30, length=100):
    """A hidden phase lasts about 20 steps, and in each, one of two pairs of workers is the good
    one. The one feature hints at the phase."""
    rng, units = np.random.default_rng(seed), grid(n_tasks, length)
    phase, truth = (
        np.cumsum(rng.random(units.height) < 0.05) % 2,
        rng.integers(2, size=units.height),
    )
    votes = [
        units.with_columns(
            worker=w,
            label=truth ^ (rng.random(units.height) > np.where(phase == w % 2, 0.95, 0.55)),
        )
        for w in range(4)
    ]
    features = units.with_columns(x=phase + rng.normal(0, 0.8, units.height))
    return pl.concat(votes), units.with_columns(label=truth), features


def on_drifting(model, seed):
    votes, gold, features = drifting(seed)
    return tags_right(lj.fuse(votes, model, features=features, kind="sequence").labels, gold)


def report():
    models = ["majority", "dawid-skene", lj.ClassChain(always_chain=True), "auto"]
    cases = {
        f"simulated long spans, errors by {unit}": [long_spans(s, unit == "span") for s in range(5)]
        for unit in ("token", "span")
    }
    if have_real_data():
        cases |= {name: [(load(name), load(name, "gold"))] for name in ("ner", "pico_third")}
    rows = []
    for name, crowds in cases.items():
        votes = [(lj.read(own, kind="sequence"), gold) for own, gold in crowds]
        rows.append(
            [name, *(np.mean([span_f1(lj.fuse(v, m).labels, g) for v, g in votes]) for m in models)]
        )
    print_table(
        "Exact-span F1", ["votes", "majority", "Dawid-Skene", "always a chain", "default"], rows
    )
    models = lj.MajorityVote(), lj.GVLC(n_regions=2), lj.RegionChain(n_regions=2)
    row = [np.mean([on_drifting(model, seed) for seed in range(5)]) for model in models]
    print_table("Simulated drifting workers, % right", [model.name for model in models], [row])
