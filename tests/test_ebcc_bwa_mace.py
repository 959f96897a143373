"""EBCC, BWA, MACE and silence against independent references."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import labeljury as lj
from benchmarks.accuracy import crowds
from labeljury.engine.shards import Shard
from labeljury.models.latent_class import guess_classes
from tests import twins
from tests.helpers import accuracy, assert_never_falls, encoded, numbered, posterior, table

VOTES, ROWS = numbered(lj.simulate.dawid_skene(40, 6, votes_per_task=4, n_classes=3, seed=4))
SHAPE = (40, 6, 3)


def test_ebcc_equals_its_twin_in_posterior_and_bound():
    model = lj.EBCC(n_subtypes=3, n_restarts=1, max_iter=150, tol=0)
    result = model.fit(VOTES)
    shard = Shard.of(encoded(result), {"keys": encoded(result).task_ids.hashes})
    start = result._fit.model.truth.initial_posterior(shard, guess_classes(shard), 0)
    expected, bound = twins.ebcc(ROWS, SHAPE, 150, start.reshape(40, 3, 3).transpose(0, 2, 1))
    assert_allclose(posterior(result), expected, atol=1e-9)
    assert result.history[-1] == pytest.approx(bound, abs=1e-4)


def test_more_restarts_never_give_a_lower_bound():
    votes, _ = crowds.ordinal(0)
    bounds = np.array(
        [
            [lj.EBCC(n_restarts=n, seed=seed).fit(votes[:2000]).history[-1] for n in (1, 4)]
            for seed in range(4)
        ]
    )
    assert (np.diff(bounds) >= 0).all()
    assert (np.diff(bounds) > 0).any()


def test_bwa_equals_its_twin():
    result = lj.BWA(max_iter=6, tol=0).fit(VOTES)
    assert_allclose(posterior(result), twins.bwa(ROWS, SHAPE, 6), atol=1e-12)


def test_mace_equals_its_twin():
    result = lj.MACE(n_restarts=1, max_iter=6, tol=0).fit(VOTES)
    assert_allclose(posterior(result), twins.mace(ROWS, SHAPE, 6), atol=1e-12)


def test_mace_recovers_competence():
    crowd, competence = crowds.Crowd(0), np.linspace(0.1, 0.9, 8)
    answers = [
        np.where(
            crowd.rng.random(1000) < c, crowd.truth, crowd.rng.choice(3, 1000, p=[0.6, 0.3, 0.1])
        )
        for c in competence
    ]
    assert_allclose(
        lj.fuse(crowd.tables(answers)[0], "mace").workers["competence"], competence, atol=0.06
    )


def test_silence_is_dawid_skene_with_one_more_answer():
    voted = {(task, worker) for task, worker, _ in ROWS}
    silences = [(t, w, 3) for t in range(40) for w in range(6) if (t, w) not in voted]
    expected = twins.vote_shares(ROWS, 40, 3)
    n_votes = np.bincount([worker for _, worker, _ in ROWS])[:, None, None]
    for _ in range(5):
        counts = twins.confusion_counts(ROWS + silences, expected, 6, 4)
        answers = counts[..., :3] + np.where(np.eye(3), 2, 0.5)
        speaks = (counts[..., :3].sum(2, keepdims=True) + 3 * n_votes / 40) / (
            counts.sum(2, keepdims=True) + 3
        )
        confusion = np.dstack([speaks * answers / answers.sum(2, keepdims=True), 1 - speaks])
        prior = np.tile(expected.sum(axis=0) + 1, (40, 1))
        expected, _ = twins.confusion_e_step(ROWS + silences, prior, confusion)

    silent = lj.DawidSkene(silence=True, max_iter=5, tol=0).fit(VOTES)
    assert_allclose(posterior(silent), expected, atol=1e-6)
    written_out = lj.read(table(*silences, *ROWS), abstain=3)
    explicit = lj.DawidSkene(max_iter=5, tol=0).fit(written_out)
    assert_allclose(posterior(explicit), expected, atol=1e-6)
    assert explicit.classes == [0, 1, 2]
    assert_allclose(explicit.predict(written_out)["confidence"], explicit.labels["confidence"])


def test_silence_rescues_dawid_skene_on_rules_even_with_repeats():
    votes, gold = crowds.rules(0)
    assert accuracy(lj.fuse(votes, "dawid-skene").labels, gold) < 0.5
    result = lj.DawidSkene(silence=True).fit(pl.concat([votes, votes[:300]]))
    assert_never_falls(result.history)
    assert accuracy(result.labels, gold) > accuracy(lj.fuse(votes, "majority").labels, gold)


@pytest.mark.parametrize(
    "model", ["auto", "majority", "dawid-skene", "glad", "ebcc", "bwa", "mace"]
)
def test_an_abstention_is_never_a_class_and_its_task_is_kept(model):
    rows = [*ROWS, (40, 0, -1), (0, 99, -1), (1, 0, -1)]
    result = lj.fuse(lj.read(table(*rows), abstain="-1"), model)
    assert result.classes == [0, 1, 2]
    assert result.labels.select("task", "n_votes").row(-1) == (40, 0)
    assert_allclose(posterior(result).sum(axis=1), 1)
    assert result.votes.account.skipped == {"abstaining": 3}
    assert 99 not in result.workers["worker"]
