import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import spearmanr

import labeljury as lj
from tests import twins
from tests.helpers import accuracy, numbered, posterior, real, table

CROWD = lj.simulate.glad(1500, 15, seed=3)
DISPUTE = table(("t", "a", "x"), ("t", "b", "y"), ("u", "c", "x"), ("u", "d", "y"))


@pytest.mark.parametrize(("n_classes", "zero_at_chance"), [(2, True), (4, True), (4, False)])
def test_reaches_the_optimum_that_a_general_optimiser_finds(n_classes, zero_at_chance):
    votes, rows = numbered(lj.simulate.glad(14, 5, n_classes=n_classes, seed=1))
    prior = np.full((14, n_classes), 1 / n_classes)
    handicap = math.log(n_classes - 1) * zero_at_chance
    best = minimize(
        lambda x: -twins.glad_objective(rows, prior, x[:5], x[5:], handicap), np.ones(19)
    )

    result = lj.GLAD(tol=1e-14, zero_at_chance=zero_at_chance).fit(votes)
    assert result.history[-1] == pytest.approx(-best.fun, abs=1e-6)
    assert_allclose(result.workers["ability"], best.x[:5], atol=1e-3)
    assert_allclose(result.labels["difficulty"], np.exp(-best.x[5:]), atol=1e-3)
    expected, _ = twins.glad_e_step(rows, prior, best.x[:5], best.x[5:], handicap)
    assert_allclose(posterior(result), expected, atol=1e-3)


def test_recovers_simulated_parameters():
    result = lj.fuse(CROWD.votes, "glad")
    assert np.corrcoef(result.workers["ability"], CROWD.workers["ability"])[0, 1] > 0.98
    assert spearmanr(result.labels["difficulty"], CROWD.tasks["difficulty"])[0] > 0.75
    majority = lj.fuse(CROWD.votes, "majority")
    assert accuracy(result.labels, CROWD.gold) > accuracy(majority.labels, CROWD.gold)


def test_an_adversary_is_flipped_unless_ruled_out():
    liar = CROWD.gold.select("task", worker=pl.lit("liar"), label=1 - pl.col("label"))
    votes = pl.concat([CROWD.votes, liar])
    result = lj.fuse(votes, "glad")
    assert result.workers["ability"][-1] < -1
    assert result.predict(table(("new", "liar", 0)))["label"][0] == 1
    honest = lj.GLAD(adversaries=False).fit(votes)
    assert honest.workers["ability"].min() == honest.workers["ability"][-1] == 0


def test_takes_the_side_on_which_most_workers_are_honest():
    """Three diligent liars outvote forty workers who each labelled a little."""
    honest = lj.simulate.glad(300, 40, votes_per_task=2, ability=(1, 0.2))
    liars = [
        honest.gold.select("task", worker=pl.lit(f"liar {n}"), label=1 - pl.col("label"))
        for n in range(3)
    ]
    votes = pl.concat([honest.votes, *liars])
    assert accuracy(lj.fuse(votes, "majority").labels, honest.gold) == 0
    assert accuracy(lj.fuse(votes, "glad").labels, honest.gold) == 1


def test_heads_count_for_more_than_ability_in_choosing_the_side():
    weak = lj.simulate.glad(400, 16, ability=(0.12, 0.01), log_ease=(1, 0.1))
    liars = [
        weak.gold.select("task", worker=pl.lit(f"liar {n}"), label=1 - pl.col("label"))
        for n in range(5)
    ]
    assert accuracy(lj.fuse(pl.concat([weak.votes, *liars]), "glad").labels, weak.gold) == 1


def test_random_starts_differ_and_end_alike():
    results = [lj.GLAD(start="random", seed=seed).fit(CROWD.votes) for seed in range(3)]
    assert len({result.history[0] for result in results}) == 3
    for result in results[1:]:
        assert (result.labels["label"] == results[0].labels["label"]).mean() > 0.998


def test_priors_on_classes():
    assert lj.GLAD(class_prior={"x": 1, "y": 9}).fit(DISPUTE).labels["label"].to_list() == ["y"] * 2
    labels = lj.GLAD(task_priors={"u": [0, 1]}).fit(DISPUTE).labels
    assert labels.select("label", "tied").rows() == [("x", True), ("y", False)]
    assert labels["confidence"][1] == 1


def test_priors_on_workers_and_tasks():
    result = lj.GLAD(worker_priors={"b": (3, 0.01)}, ease_priors={"u": (-2, 0.01)}).fit(DISPUTE)
    assert result.labels["label"][0] == "y"
    assert result.workers["ability"][1] == pytest.approx(3, abs=0.01)
    assert result.labels["difficulty"][1] == pytest.approx(math.exp(2), rel=0.01)
    firm = lj.GLAD(ability_prior=(2, 1e-4), ease_prior=(0, 1e-4)).fit(CROWD.votes)
    assert_allclose(firm.workers["ability"], 2, atol=1e-3)
    assert_allclose(firm.labels["difficulty"], 1, atol=1e-3)


@pytest.mark.slow
def test_beats_majority_on_real_votes():
    result = lj.fuse(real("categorical/rte/labels.csv.gz"), "glad")
    gold = pl.read_csv(real("categorical/rte/gold.csv.gz"), infer_schema=False)
    assert accuracy(result.labels, gold) > 0.92


def test_a_random_start_does_not_end_reversed():
    crowd = lj.simulate.dawid_skene(300, 12, votes_per_task=5, n_classes=3, seed=1)
    for seed in range(12):
        result = lj.GLAD(start="random", seed=seed).fit(crowd.votes)
        assert accuracy(result.labels, crowd.gold) > 0.9
