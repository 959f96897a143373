import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import binomtest

import labeljury as lj

CROWD = lj.simulate.gvlc(900, 4, votes_per_task=3)


def test_reliability_variation_equals_equations_36_and_37():
    result = lj.fuse(CROWD.votes, "majority")
    variation = lj.reliability_variation(result, gold=CROWD.gold[:700], regions=CROWD.tasks)
    rows = CROWD.votes.join(CROWD.tasks[:700], "task", suffix="_true")

    def answers(votes):
        return np.bincount(votes["label"], minlength=2) / votes.height

    for worker, n_votes, value in variation.workers.rows():
        own = rows.filter(worker=worker)
        expected = sum(
            jensenshannon(answers(own.filter(label_true=true)), answers(cell), base=2) * cell.height
            for (true, _), cell in own.group_by("label_true", "region")
        )
        assert (n_votes, value) == (own.height, pytest.approx(expected / own.height))
    assert variation.overall == pytest.approx(variation.workers["variation"].mean())


@pytest.mark.slow
def test_variation_against_the_posterior_rises_with_the_true_variation():
    def measured(accuracy):
        crowd = lj.simulate.gvlc(3000, 5, accuracy=accuracy)
        result = lj.GVLC(n_regions=4).fit(crowd.votes, features=crowd.features)
        return lj.reliability_variation(result).overall

    assert measured((0.55, 0.95)) > 3 * measured((0.75, 0.75)) > 0
    with pytest.raises(lj.SettingError, match="has no regions"):
        lj.reliability_variation(lj.fuse(CROWD.votes, "majority"))


@pytest.mark.parametrize(("wins", "losses"), [(9, 2), (2, 9), (5, 0), (0, 0)])
def test_the_binomial_test_equals_scipy(wins, losses):
    first = ["x"] * wins + ["y"] * losses + ["x", "y", "y"]
    second = ["y"] * wins + ["x"] * losses + ["x", "y", "z"]
    labels = pl.DataFrame({"task": range(len(first)), "label": first})
    gold = {str(task): "x" for task in range(len(first))}
    test = lj.binomial_test(labels.reverse(), dict(enumerate(second)), gold=gold)
    assert (test.n_tasks, test.n_only_first_right, test.n_only_second_right) == (
        len(first),
        wins,
        losses,
    )
    expected = binomtest(wins, wins + losses, alternative="greater").pvalue if wins + losses else 1
    assert test.p_value == pytest.approx(expected)


def test_the_binomial_test_takes_results_and_reports_unscored_gold():
    result = lj.fuse(CROWD.votes[:300], "majority")
    with pytest.warns(lj.LabelJuryWarning, match="800 gold tasks"):
        assert lj.binomial_test(CROWD.gold, result, gold=CROWD.gold).p_value < 0.01
    with pytest.raises(lj.InputError, match="No task of the gold"):
        lj.binomial_test(result, result, gold={"other": 1})


def test_variation_needs_a_fit_of_classes_with_its_votes(tmp_path):
    pairs = pl.DataFrame({"worker": ["a", "b"], "left": "x", "right": "y", "label": ["x", "y"]})
    with pytest.raises(lj.SettingError, match="no classes"):
        lj.reliability_variation(lj.fuse(pairs, kind="pairwise"))
    lj.fuse(lj.simulate.glad(20, 3).votes, "majority").save(tmp_path / "fit.jury", votes=False)
    with pytest.raises(lj.SettingError, match="without its votes"):
        lj.reliability_variation(lj.load(tmp_path / "fit.jury"))
