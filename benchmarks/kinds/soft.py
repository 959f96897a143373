"""Probabilities and ranked classes from the UCI experts, and from judgebench's reward models."""

import warnings

import numpy as np
import polars as pl
from scipy.special import expit

import labeljury as lj
from benchmarks.common import earned, have_real_data, load, print_table
from benchmarks.papers.gvlc_uci import N_SPLITS, PAPER, Split


def rows_of(chances):
    """From [task, worker, class]."""
    task, worker, label = np.indices(chances.shape).reshape(3, -1)
    return pl.DataFrame(
        {"task": task, "worker": worker, "label": label, "probability": chances.ravel()}
    )


def uci(name, seed):
    """On the 70% of the data that the experts were not trained on."""
    warnings.filterwarnings("ignore", module="sklearn")
    split = Split(name, seed)
    tasks = np.concatenate([split.train, split.dev, split.test])
    each = [expert.predict_proba(split.x[tasks]) for expert in split.experts.values()]
    return np.stack(each, axis=1), split.y[tasks]


def judgebench():
    """A reward model's chance that A is better is the sigmoid of its difference in scores."""
    scores = (
        load("judgebench", "scores").join(load("judgebench", "gold"), "task").sort("task", "worker")
    )
    lead = (scores["score_a"].cast(float) - scores["score_b"].cast(float)).to_numpy().reshape(-1, 5)
    return np.stack([expit(lead), expit(-lead)], axis=2), 1 * (
        scores["label"][::5] == "B>A"
    ).to_numpy()


def posterior(result):
    return result.probabilities.drop("task").to_numpy()


def scored(chances, truth):
    """% right, and log loss with probabilities floored at 1e-6."""
    of_truth = np.maximum(chances[np.arange(len(truth)), truth], 1e-6)
    return 100 * earned(chances, truth).mean(), -np.log(of_truth).mean()


def compare(chances, truth):
    hard = lj.read(chances.argmax(axis=2), classes=range(chances.shape[2]))
    fused = lj.fuse(hard), lj.fuse(rows_of(chances), kind="soft")
    return np.array(
        [
            scored(own, truth)
            for own in (posterior(fused[0]), chances.mean(axis=1), posterior(fused[1]))
        ]
    )


def probabilities():
    if not have_real_data():
        return
    runs = {
        name: np.mean([compare(*uci(name, s)) for s in range(N_SPLITS)], axis=0) for name in PAPER
    }
    runs["judgebench"] = compare(*judgebench())
    runs["mean"] = np.mean(list(runs.values()), axis=0)
    rows = [
        [name, *(f"{right:.2f} / {loss:.3f}" for right, loss in own)] for name, own in runs.items()
    ]
    print_table(
        "% right / log loss", ["set", "hard votes, auto", "mean of probabilities", "soft"], rows
    )


def compare_ranked(chances, truth):
    rank = pl.col("probability").rank("min", descending=True).over("task", "worker")
    rows = rows_of(chances).select("task", "worker", "label", rank=rank)
    found = [posterior(lj.fuse(rows, kind="ranked-classes"))]
    for rule in ("borda", "schulze"):
        scores = lj.fuse(rows.rename({"label": "item"}), rule).labels.sort("task", "item")["score"]
        found.append(scores.to_numpy().reshape(len(truth), -1))
    return [100 * earned(own, truth).mean() for own in found]


def ranked_classes():
    """Only sets with more than two classes, where a ranking says more than a label."""
    if not have_real_data():
        return
    names = ["abalone-3", "yeast", "pendigits"]
    rows = [
        [n, *np.mean([compare_ranked(*uci(n, s)) for s in range(N_SPLITS)], axis=0)] for n in names
    ]
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table("Ranked classes, % right", ["set", "ranked-classes", "Borda", "Schulze"], rows)
