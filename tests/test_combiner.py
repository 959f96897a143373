"""Learning from known labels, and the statistics behind an audit."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.optimize import minimize
from scipy.special import bdtr, log_softmax

import labeljury as lj
from benchmarks.accuracy import crowds
from labeljury.models.auto.model import Auto
from labeljury.stats.certificate import chance_of_passing, least_confidence
from labeljury.stats.ppi import powered_mean
from labeljury.stats.ridge_logit import fit_logit, softmax
from tests.helpers import accuracy, posterior
from tests.test_audit import filled
from tests.test_honesty import two_camps

pytestmark = pytest.mark.filterwarnings("ignore:The workers fall into camps")


@pytest.mark.parametrize(("n_classes", "n_terms"), [(3, 8), (6, 2)])
def test_the_logit_equals_a_plain_optimiser_and_refitting_without_each_row(n_classes, n_terms):
    rng = np.random.default_rng(0)
    design, offset = rng.normal(size=(60, n_classes, n_terms)), rng.normal(size=(60, n_classes))
    label = np.argmax(offset + design[..., 0] + rng.gumbel(size=offset.shape), axis=1)

    def loss(weights):
        return (
            weights @ weights / 0.5
            - log_softmax(offset + design @ weights, 1)[range(60), label].sum()
        )

    assert_allclose(
        fit_logit(design, offset, label, [(0.5, 1)]).weights,
        minimize(loss, np.zeros(n_terms)).x,
        atol=5e-3,
    )
    scales, exact = [(0.2, 1), (0.6, 0.5)], []
    for row in range(60):
        weights = fit_logit(
            *(np.delete(a, row, 0) for a in (design, offset, label)), scales
        ).weights
        exact.append(softmax(offset[row] + design[row] @ weights))
    assert_allclose(softmax(fit_logit(design, offset, label, scales).held_out), exact, atol=0.02)


@pytest.mark.slow
def test_the_estimator_agrees_with_ppi_python():
    """That package treats the audit as apart from the unlabelled rows, and both as endless."""
    ppi = pytest.importorskip("ppi_py")
    rng, n = np.random.default_rng(0), 1000
    predicted = rng.beta(0.5, 0.5, 400_000)
    seen = 1.0 * (rng.random(n) < 0.15 + 0.7 * predicted[:n])
    ours = powered_mean(seen, predicted[:n], predicted.mean(), np.arange(n), padding=0)
    low, high = np.ravel(ppi.ppi_mean_ci(seen, predicted[:n], predicted[n:], alpha=0.1))
    assert ours.estimate == pytest.approx((low + high) / 2, abs=5e-4)
    assert ours.margin(0) == pytest.approx((high - low) / 2, rel=0.01)


def test_the_chance_of_passing_equals_enumeration():
    sizes, rate, level, total = np.array([3, 7, 10]), 0.5, 0.15, 0
    for errors in product([0, 1], repeat=10):
        total += np.any(bdtr(np.cumsum(errors)[sizes - 1], sizes, rate) <= level) / 2**10
    assert chance_of_passing(sizes, rate, level) == pytest.approx(total)


def test_errors_just_over_the_limit_are_seldom_certified():
    rng = np.random.default_rng(0)
    passed = [
        least_confidence(rng.random(150), rng.random(150) < 0.101, 0.1) < 1 for _ in range(600)
    ]
    assert 0.03 < np.mean(passed) < 0.12


@pytest.mark.parametrize("role", ["audit", "gold"])
def test_it_learns_which_camp_is_right(role):
    votes, gold = two_camps()
    plain = lj.fuse(votes)
    sheet = filled(plain, gold)
    result, rest = lj.fuse(votes, **{role: sheet}), gold.join(sheet, "task", "anti")
    assert accuracy(plain.labels, rest) < 0.65
    assert accuracy(result.labels, rest) > 0.9
    assert "learned whom to believe from 100 known labels" in result.explanation
    assert_allclose(result.workers["accuracy"][:3], 0.88, atol=0.06)


def test_it_serves_update_predict_and_a_saved_fit_without_refitting(tmp_path, monkeypatch):
    votes, gold = two_camps()
    plain = lj.fuse(votes)
    sheet = filled(plain, gold)
    fresh = lj.fuse(votes, audit=sheet)
    monkeypatch.setattr(Auto, "_fit", None)
    result = plain.update(audit=sheet)
    assert_frame_equal(result.labels, fresh.labels)
    result.save(tmp_path / "whole.jury")
    assert_frame_equal(lj.load(tmp_path / "whole.jury").accuracy, result.accuracy)
    result.save(tmp_path / "small.jury", votes=False)
    predicted = lj.load(tmp_path / "small.jury").predict(votes)
    assert_frame_equal(*(t.join(sheet, "task", "anti") for t in (predicted, result.labels)))
    again = votes.filter(pl.col("task") < 20).with_columns(
        pl.col("task") + 1000, pl.col("worker").replace(12, 99)
    )
    grown = result.update(again)
    assert accuracy(grown.labels[-20:].with_columns(pl.col("task") - 1000), gold) >= 0.85
    assert grown.accuracy["basis"][0] == "audit"


def test_a_few_labels_barely_move_it():
    crowd = lj.simulate.dawid_skene(500, 8, votes_per_task=5, n_classes=3, accuracy=0.75)
    plain, result = lj.fuse(crowd.votes), lj.fuse(crowd.votes, gold=crowd.gold[:2])
    assert np.mean(plain.labels["label"].to_numpy() != result.labels["label"].to_numpy()) < 0.02
    assert np.abs(posterior(plain) - posterior(result)).mean() < 0.03


def test_gold_of_one_class_does_not_make_that_class_common():
    crowd = lj.simulate.dawid_skene(1500, 8, votes_per_task=3, accuracy=0.75)
    result = lj.fuse(crowd.votes, gold=crowd.gold.filter(label=1)[:150])
    assert abs(result.labels["label"].mean() - crowd.gold["label"].mean()) < 0.05


def test_it_takes_out_a_shift_of_ordered_classes():
    votes, gold = crowds.ordinal(0)
    harsh = lj.read(
        votes.with_columns((pl.col("label") - 1).clip(0)), ordinal=True, classes=range(5)
    )
    plain = lj.fuse(harsh)
    result = plain.update(audit=filled(plain, gold))
    assert accuracy(plain.labels, gold) < 0.3
    assert accuracy(result.labels, gold) > 0.65
    assert result.labels["expected"].mean() == pytest.approx(gold["label"].mean(), abs=0.15)


def test_multi_select():
    """Everyone ticks the option c on many tasks that it does not apply to."""
    rng, options = np.random.default_rng(0), np.array([*"abc"])
    truth = rng.random((400, 3)) < [0.4, 0.4, 0.1]
    apparent = truth | (rng.random((400, 3)) < [0, 0, 0.4])
    ticks = apparent[:, None] ^ (rng.random((400, 4, 3)) < 0.08)
    rows = [(t, w, options[ticks[t, w]].tolist()) for t, w in np.ndindex(400, 4)]
    votes = lj.read(pl.DataFrame(rows, ["task", "worker", "label"], orient="row"), kind="multi")
    plain = lj.fuse(votes)
    sheet = plain.draw_audit(100)
    sheet = sheet.with_columns(
        label=pl.Series(["|".join(options[truth[t]]) or "(none)" for t in sheet["task"]])
    )
    result = lj.fuse(votes, audit=sheet)
    assert_frame_equal(plain.update(audit=sheet).labels, result.labels)
    before, after = (
        np.mean(r.labels["selected"].to_numpy() == truth.ravel()) for r in (plain, result)
    )
    assert after > before + 0.06
    assert result.accuracy["low"][0] < after < result.accuracy["high"][0]
    assert result.accuracy["n_audit"][0] == 100
    assert result.precision_recall["label"].to_list() == [*"abc"]
    assert_frame_equal(result.draw_audit(100), sheet)
    with pytest.raises(lj.InputError, match="row 2: 'option z' for task 7 is no class"):
        lj.fuse(votes, audit=pl.DataFrame({"task": [7], "label": [["a", "z"]]}))


def test_evaluate_scores_the_default_with_the_gold_out_of_fold():
    votes, gold = two_camps()
    scores = dict(lj.evaluate(votes, gold[:150], models="auto").select("model", "accuracy").rows())
    assert scores["auto"] < 0.65 < 0.88 < scores["auto, with the gold"] < 0.99
    noise = gold.with_columns(pl.col("label").shuffle(0))[:150]
    scores = dict(lj.evaluate(votes, noise, models="auto").select("model", "accuracy").rows())
    assert scores["auto, with the gold"] < 0.6
