"""The fitted constants of `stats/policy.py`, fitted again without the sets they are scored on."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

import labeljury as lj
from benchmarks.accuracy.default import HONESTY, LEAST_GOLD, honesty, summarised
from benchmarks.common import (
    calibration_error,
    credit,
    have_real_data,
    labelled_sets,
    print_table,
    real_set,
    truth_of,
)
from benchmarks.quality.intervals import real_coverage
from labeljury.engine.shards import Shard
from labeljury.stats.confidence import crowd_factor, curve_terms, logit, smoothed_shares
from labeljury.stats.policy import POLICY

_RELATED = ["cf cf_amt sp_amt", "ms sp", "trec trec2011", "zencrowd_in zencrowd_us"]
_RELATED += ["aircrowd6 leaves waterbirds", "cebab_stars summeval"]
"""Sets from one study or collection are left out together."""
_SPREADS = np.arange(0.1, 0.5, 0.01)
_SHARPNESSES = np.arange(1, 2, 0.1)


@contextmanager
def policy(**constants):
    before = dict(vars(POLICY))
    vars(POLICY).update(constants)
    try:
        yield
    finally:
        vars(POLICY).update(before)


def fitted_constants(names):
    curved = [name for name in names if real_set(name)[2]._fit.calibration.curve]
    rules = [name for name in names if "rules" in real_set(name)[2]._fit.members]
    terms, right, weight = map(np.concatenate, zip(*map(_curve_rows, curved), strict=True))
    outcome = np.repeat([1, 0], len(right))
    weights = np.concatenate([weight * right, weight * (1 - right)])
    curve = LogisticRegression(C=1e3, fit_intercept=False).fit([*terms, *terms], outcome, weights)
    below, above = np.quantile(list(map(_misses, names)), 0.95, axis=0, method="higher")
    coverage = np.nanmean(list(map(_coverages, names)), axis=0)
    worker, frequency = _SPREADS[np.argmax(coverage >= 0.9, axis=0)]
    errors = np.mean(list(map(_rule_errors, rules)), axis=0)
    return {
        **dict(zip(("posterior_slope", "share_slope", "class_slope"), curve.coef_[0], strict=True)),
        "rule_sharpness": _SHARPNESSES[errors.argmin()],
        "accuracy_below": below,
        "accuracy_above": above,
        "worker_spread": worker,
        "frequency_spread": frequency,
    }


def _recalibrated(result, **changes):
    fit = result._fit
    return replace(result, _fit=replace(fit, calibration=fit.calibration._replace(**changes)))


@cache
def _curve_rows(name):
    votes, gold, auto = real_set(name)
    plain, scored = _recalibrated(auto, curve=None), truth_of(votes, gold) > -2
    right, top = credit(plain, gold)
    merged = auto._fit.merged_votes
    label = plain._fit.decisions_of(np.flatnonzero(scored)).label
    share = smoothed_shares(Shard.of(merged.collect()).vote_counts())[scored, label]
    terms = curve_terms(top, share, merged.n_classes)
    terms[:, 0] *= crowd_factor(merged.votes_per_worker)
    return terms, right, np.full(len(right), 1 / len(right))


@cache
def _misses(name):
    """How far the true accuracy lies below the cautious estimate, and above the estimate."""
    _, gold, auto = real_set(name)
    true, estimate = credit(auto, gold)[0].mean(), auto._findings.accuracy.estimate
    cautious = min(estimate, (estimate + auto._findings.means.open_share) / 2)
    return logit(cautious) - logit(true), logit(true) - logit(estimate)


@cache
def _coverages(name):
    rows, auto = [], real_set(name)[2]
    for spread in _SPREADS:
        with policy(worker_spread=spread, frequency_spread=spread):
            rows.append(real_coverage(name, auto)[::2])
    return rows


@cache
def _rule_errors(name):
    _, gold, auto = real_set(name)
    return [calibration_error(_recalibrated(auto, sharpness=s), gold) for s in _SHARPNESSES]


def report():
    if not have_real_data():
        return
    names, rows, coverages = labelled_sets(LEAST_GOLD), [], []
    print({name: round(float(value), 2) for name, value in fitted_constants(names).items()})
    for name in names:
        family = next((group.split() for group in _RELATED if name in group.split()), [name])
        with policy(**fitted_constants([other for other in names if other not in family])):
            votes, gold, _ = real_set(name)
            result = lj.fuse(votes)
            rows.append(honesty(result, gold))
            coverages.append(real_coverage(name, result))
    header = [*HONESTY, "workers covered", "width", "frequencies covered", "width"]
    row = [*summarised(rows), *100 * np.nanmean(coverages, axis=0)]
    print_table("Each family of sets left out", header, [row], digits=2)
