"""The default model on real and simulated crowds, with one setting for all."""

import itertools
from functools import cache

import numpy as np
import polars as pl

import labeljury as lj
from benchmarks.accuracy.crowds import FAMILY
from benchmarks.common import (
    accuracy,
    binned_error,
    calibration_error,
    earned,
    have_real_data,
    labelled_sets,
    load,
    print_table,
    truth_of,
)
from labeljury.engine.shards import Shard
from labeljury.models.auto.calibration import Calibration, error_correlation, pool
from labeljury.models.auto.candidates import candidates
from labeljury.models.auto.combiner import _trusted
from labeljury.stats.rules import are_rules

FIXED = ["majority", "one-coin", "dawid-skene", "glad", "ebcc", "bwa", "mace"]


@cache
def real_set(name):
    votes = lj.read(load(name))
    return votes, load(name, "gold"), lj.fuse(votes)


def real():
    if not have_real_data():
        return
    scores, errors = [], []
    for name in labelled_sets():
        votes, gold, auto = real_set(name)
        results = [auto, *(lj.fuse(votes, model) for model in FIXED)]
        scores.append([accuracy(result, gold) for result in results])
        errors.append([calibration_error(result, gold) for result in results])
    scores, errors = np.array(scores), np.array(errors)
    rows = [[n, *row, e] for n, row, e in zip(labelled_sets(), scores, errors[:, 0], strict=True)]
    rows.append(["mean", *scores.mean(axis=0), errors[:, 0].mean()])
    rows.append(["worst loss to majority", *(scores[:, 1:2] - scores).max(axis=0), ""])
    rows.append(["mean calibration error", *errors.mean(axis=0), ""])
    print_table("% right", ["set", "auto", *FIXED, "auto's calibration error"], rows)
    print(f"\nAuto: {scores[:, 0].mean():.2f}% right, calibration error {errors[:, 0].mean():.2f}")


def leaving_out():
    """Choose again, without each set in turn, what was chosen on these sets: the blend's members,
    the hidden correlation, and the rules' weighting and smoothing."""
    if not have_real_data():
        return
    names = labelled_sets()
    outcomes = [_rule_choices(n) if _has_rules(n) else _blend_choices(n) for n in names]
    held_out = []
    for name, own in zip(names, outcomes, strict=True):
        others = [o for o in outcomes if o is not own and o.keys() == own.keys()]
        mean = {choice: np.mean([o[choice] for o in others], axis=0) for choice in own}
        # Take the most accurate, and break ties by calibration error.
        best = max(own, key=lambda choice: (round(mean[choice][0], 6), -mean[choice][1]))
        votes, gold, _ = real_set(name)
        held_out.append([*own[best], accuracy(lj.fuse(votes, "majority"), gold) - own[best][0]])
        print(name, best, np.round(held_out[-1], 1))
    row = [*np.mean(held_out, axis=0)[:2], np.max(held_out, axis=0)[2]]
    header = ["% right", "calibration error", "worst loss to majority"]
    print_table("Constants chosen with each set left out", header, [row], digits=2)


def _has_rules(name):
    return are_rules(real_set(name)[0]._data)


def _score(posterior, truth):
    credit = earned(posterior[truth > -2], truth[truth > -2])
    return 100 * credit.mean(), binned_error(credit, posterior[truth > -2].max(axis=1))


def _posterior(fit):
    return fit.decisions_of(np.arange(fit.data.n_tasks)).posterior


def _blend_choices(name):
    votes, gold, auto = real_set(name)
    data, truth = auto._fit.merged_votes, truth_of(votes, gold)
    rivals = (lj.DawidSkene(), lj.GLAD(adversaries=False), lj.BWA(), lj.MajorityVote())
    fits = candidates(data, lj.Auto(), {}) | {model.name: model._fit(data) for model in rivals}
    posteriors, outcomes = {n: _posterior(fit) for n, fit in fits.items()}, {}
    for size in (2, 3, 4):
        for blend in itertools.combinations(fits, size):
            kept = _trusted({n: fits[n] for n in blend}) or ["majority"]
            seen = error_correlation([fits[n] for n in kept], [1] * len(kept))
            for hidden in (1, 2, 3, 4, 6, 8):
                calibration = Calibration(min(hidden * seen, 1))
                pooled = pool(
                    posteriors, dict.fromkeys(kept, 1), data.collect().votes_per_task, calibration
                )
                outcomes[blend, hidden] = _score(pooled, truth)
    return outcomes


def _rule_choices(name):
    votes, gold, _ = real_set(name)
    coverage = votes._data.votes_per_worker / votes.n_tasks
    weightings = {
        "equal": np.ones(votes.n_workers),
        "surprise": -np.log(coverage),
        "root of surprise": np.sqrt(-np.log(coverage)),
        "silence": 1 - coverage,
    }
    shard, outcomes = Shard.of(votes._data.collect()), {}
    for (kind, weights), extra in itertools.product(weightings.items(), (0.5, 1)):
        counts = shard.vote_counts(weights / np.average(weights, weights=coverage))
        counts += extra / len(votes.classes)
        outcomes[kind, extra] = _score(
            counts / counts.sum(axis=1, keepdims=True), truth_of(votes, gold)
        )
    return outcomes


def simulated():
    rows = []
    for name, make in FAMILY.items():
        trials = []
        for votes, gold in map(make, range(5)):
            results = [lj.fuse(votes, model) for model in ("auto", "majority", "dawid-skene")]
            trials.append(
                [*(accuracy(r, gold) for r in results), calibration_error(results[0], gold)]
            )
        trials = np.array(trials)
        rows.append([name, *trials.mean(axis=0), (trials[:, 0] - trials[:, 1]).min()])
    header = ["crowd", "auto", "majority", "dawid-skene", "auto's calibration error", "least gain"]
    print_table("Simulated crowds: % right, mean of 5 seeds", header, rows)


def with_gold():
    if not have_real_data():
        return
    rows = []
    for name in labelled_sets():
        votes, gold, without = real_set(name)
        gold = gold.filter(pl.Series(votes._data.get_indexer(gold["task"]) >= 0))
        trials = []
        for seed in range(2):
            given = gold.sample(fraction=0.1, seed=seed)
            rest, results = gold.join(given, "task", "anti"), (without, lj.fuse(votes, gold=given))
            trials.append(
                [score(r, rest) for score in (accuracy, calibration_error) for r in results]
            )
        rows.append([name, *np.mean(trials, axis=0)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    header = ["set", "% right", "with gold", "calibration error", "with gold"]
    print_table(
        "10% of the gold given, scored on the rest; mean of 2 draws", header, rows, digits=2
    )
