"""The default on crowds that mislead a model, and how sure it says that it is."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import labeljury as lj
from benchmarks.accuracy import crowds
from benchmarks.common import credit
from benchmarks.kinds import sequence
from labeljury.stats.dependence import error_correlation
from labeljury.stats.differences import find_differences
from labeljury.stats.merging import repeat_correlation
from labeljury.stats.sample import Sample
from tests.helpers import real

pytestmark = pytest.mark.filterwarnings("ignore:The workers fall into camps")
ACCUSATIONS = "copy|guessing|adversarial"


def sample_of(votes):
    return Sample.of(lj.read(votes)._data, 0)


def flags_of(result):
    return dict(result.workers.select("worker", pl.col("flags").fill_null("")).rows())


def two_camps():
    """Ten prompts of a model that is wrong more often than not, and three good judges."""
    crowd = crowds.Crowd(0, (1, 1), 600)
    (model,) = crowd.honest(1, 0.45, 0.45)
    return crowd.tables(
        [*crowd.honest(3, 0.88, 0.88), *(crowd.blurred(model, 0.8) for _ in range(10))]
    )


@pytest.mark.parametrize("name", crowds.MISLEADING)
@pytest.mark.slow
def test_no_worse_than_majority_and_about_as_sure_as_right(name):
    votes, gold = crowds.MISLEADING[name](11)
    result = lj.fuse(votes)
    right, confidence = credit(result, gold)
    assert right.mean() >= credit(lj.fuse(votes, "majority"), gold)[0].mean() - 0.01
    assert abs(confidence.mean() - right.mean()) < 0.1
    assert result.accuracy["low"][0] <= right.mean() <= result.accuracy["high"][0]
    if "experts" in name:
        assert right.mean() > 0.95
        assert flags_of(result)[0] == flags_of(result)[1] == ""
    else:
        assert not result.workers["flags"].str.contains(ACCUSATIONS).any()


@pytest.mark.parametrize("kept", [0, 0.5, 0.8, 1])
def test_the_correlation_of_repeats_is_recovered(kept):
    """Two answers share their noise if both kept the worker's first impression."""
    crowd = crowds.Crowd(0, n_tasks=4000)
    answers = [
        np.where(crowd.rng.random(4000) < kept, first, crowd.blurred(crowd.truth, 0.6))
        for first in crowd.honest(3, 0.6, 0.6)
        for _ in range(4)
    ]
    votes = crowd.tables(answers)[0].with_columns(pl.col("worker") // 4)
    assert repeat_correlation(lj.read(votes)._data) == pytest.approx(kept**2, abs=0.02)


def test_one_judge_asked_in_both_orders_keeps_its_clear_verdicts():
    crowd = crowds.Crowd(0, n_tasks=400)
    first, second = crowd.honest(2, 0.7, 0.7)
    labels = lj.fuse(crowd.tables([first, second])[0].with_columns(worker=0)).labels
    assert (labels["label"].to_numpy() == first)[first == second].all()


def test_differences_are_found_only_where_there_are_some():
    def reliability(seed, low, high):
        crowd = crowds.Crowd(seed, n_tasks=300)
        return find_differences(
            sample_of(crowd.tables(crowd.honest(20, low, high), 5)[0])
        ).reliability

    assert sum(reliability(seed, 0.7, 0.7) > 0 for seed in range(40)) <= 1
    assert all(reliability(seed, 0.35, 0.95) > 0.5 for seed in range(5))


@pytest.mark.parametrize("gap", [0, 0.1, 0.2])
def test_the_correlation_of_errors_equals_that_simulated(gap):
    crowd = crowds.Crowd(0, (1, 1), 5000)
    chance = 0.7 + gap * crowd.rng.choice([-1, 1], 5000)
    sample = sample_of(crowd.tables([crowd.blurred(crowd.truth, chance) for _ in range(8)])[0])
    correlation, error = error_correlation(sample, np.eye(2)[crowd.truth])
    assert abs(correlation - gap**2 / (0.7 * 0.3)) < 3 * error < 0.02


def test_camps_are_named_and_nobody_is_blamed():
    with pytest.warns(lj.LabelJuryWarning, match="camps that each share their mistakes"):
        result = lj.fuse(crowds.prompts_of_one_model(0)[0])
    assert result.summary()["details"]["camps"] == [["0", "1", "2", "3"], ["4", "5", "6"]]
    assert result.workers["flags"].to_list() == ["camp"] * 7
    assert result.workers["evidence"][0] == "sides with 3 others against '4', '5', '6'"


def test_gold_overrules_the_model_on_who_is_good():
    votes, gold = two_camps()
    assert "guessing" in flags_of(lj.fuse(votes, "dawid-skene"))[0]
    result = lj.fuse(votes, "dawid-skene", gold=gold[:100])
    assert [flags_of(result)[judge] for judge in range(3)] == [""] * 3
    judges = result.workers[:3]
    assert (judges["accuracy"] - judges["gold_accuracy"]).abs().max() < 0.08


def test_gold_can_raise_a_flag_by_itself():
    crowd = crowds.Crowd(0, (1, 1), 100)
    votes, gold = crowd.tables([*crowd.honest(4, 0.9, 0.9), *crowd.honest(1, 0.1, 0.1)])
    flags, evidence = lj.fuse(votes, gold=gold).workers.select("flags", "evidence").row(4)
    assert flags == "adversarial"
    assert "right in 100 votes on gold" in evidence


def test_workers_who_agree_by_being_right_are_cleared_of_copying():
    crowd = crowds.Crowd(0, (1, 1))
    bias = crowd.blurred(crowd.truth, 0.75)
    others = [crowd.blurred(bias, 0.85) for _ in range(8)]
    votes, gold = crowd.tables([*crowd.honest(2, 0.99, 0.99), *others])
    assert lj.fuse(votes, "one-coin").workers["copy_of"][:2].count() == 1
    assert lj.fuse(votes, "one-coin", gold=gold[:100]).workers["copy_of"].count() == 0


def test_a_reversed_fit_gets_a_warning():
    crowd = lj.simulate.glad(300, 9)
    with pytest.warns(lj.LabelJuryWarning, match="may be reversed: it rates . of 9 workers"):
        lj.GLAD(ability_prior=(-1, 1)).fit(crowd.votes)


def test_a_plain_models_accuracy_does_not_repeat_its_confidence():
    crowd = crowds.Crowd(0, (1, 1))
    apparent = crowd.blurred(crowd.truth, 0.75)
    votes, gold = crowd.tables([crowd.blurred(apparent, 0.8) for _ in range(15)])
    result = lj.fuse(votes, "dawid-skene")
    estimate, low, high, n_audit, basis = result.accuracy.row(0)
    assert result.labels["confidence"].mean() > 0.99 > 0.8 > estimate
    assert low < credit(result, gold)[0].mean() < high
    assert (n_audit, basis) == (0, "votes")


def test_known_labels_count_as_right():
    crowd = lj.simulate.dawid_skene(50, 4)
    assert lj.fuse(crowd.votes, gold=crowd.gold).accuracy.row(0)[:3] == (1, 1, 1)


def test_the_terminal_leads_with_the_interval(run):
    crowds.pair_of_experts(0)[0].write_csv("v.csv")
    lines = run("fuse v.csv --summary s.json").stderr.splitlines()
    low = json.loads(Path("s.json").read_text())["accuracy"]["low"]
    assert f"(90% interval: {low:.0%} to" in lines[1]
    assert all(words in lines[1] for words in ("agreement alone", "audit", "agreement is low"))


@pytest.mark.parametrize("by_span", [False, True])
def test_the_chain_is_left_out_where_mistakes_run_on(by_span):
    votes = sequence.long_spans(0, by_span, n_tasks=40, length=30, n_workers=20)[0]
    result, plain = (
        lj.fuse(votes, model, kind="sequence") for model in ("auto", lj.DawidSkene(tol=1e-5))
    )
    assert result.labels.equals(plain.labels) == by_span == ("left out" in result.explanation)
    assert not lj.ClassChain(always_chain=True).fit(votes).labels.equals(plain.labels)


@pytest.mark.parametrize("name", ["machine/llmbar", "categorical/waterbirds"])
@pytest.mark.slow
def test_real_camps_get_the_majority(name):
    votes = lj.read(real(f"{name}/labels.csv.gz"))
    assert lj.fuse(votes).labels["label"].equals(lj.fuse(votes, "majority").labels["label"])
