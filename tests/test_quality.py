"""Workers' intervals and flags, class frequencies, and the review queue."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import labeljury as lj
from benchmarks.quality import flags, intervals
from labeljury.analysis import uncertainty
from labeljury.io.write import write_table
from labeljury.kernels.sampling import draw_classes
from labeljury.stats.policy import POLICY
from tests.helpers import table

CROWD = lj.simulate.dawid_skene(300, 8, votes_per_task=4, accuracy=0.85, seed=1)


def test_classes_are_drawn_from_their_posterior():
    rng, n = np.random.default_rng(0), 2000
    accuracy, frequencies = rng.random((2, 3)), rng.dirichlet([1, 1, 1])
    slips = rng.random((3, 3)) * (1 - np.eye(3))
    chances = np.where(np.eye(3), accuracy[:, None], (1 - accuracy[:, None]) * slips)
    expected = frequencies * chances[0, 2] * chances[1, 0]
    votes = np.arange(n + 1) * 2, np.tile(np.uint32([0, 1]), n), np.tile(np.uint16([2, 0]), n)
    drawn, draws = np.empty(n, np.int64), (np.arange(n) + 0.5) / n
    draw_classes(*votes, np.full(n, -1, np.int32), draws, frequencies, accuracy, slips, drawn)
    assert_allclose(np.bincount(drawn, minlength=3) / n, expected / expected.sum(), atol=1e-3)


@pytest.mark.parametrize("work", [3e6, 0], ids=["sampled", "from the posterior"])
@pytest.mark.slow
def test_intervals_cover_the_simulated_truth(work, monkeypatch):
    """These workers are independent, so the intervals must hold before they are widened."""
    monkeypatch.setattr(uncertainty, "_WORK", work)
    for name in ("worker_spread", "frequency_spread"):
        monkeypatch.setitem(vars(POLICY), name, 0)
    runs = [intervals.one_crowd(500, 20, 5, (0.6, 0.4), seed) for seed in range(8)]
    accuracy, width, frequency, _ = np.mean(runs, axis=0)
    assert 0.83 < accuracy < 0.98
    assert width < 0.15
    assert frequency >= 0.7


@pytest.mark.slow
def test_the_pass_rate_is_corrected_for_lenient_judges():
    rng = np.random.default_rng(0)
    passes = rng.random(3000) < 0.4
    said = rng.random((3000, 5)) < np.where(passes, 0.95, 0.35)[:, None]
    for model in ("auto", "majority"):
        row = lj.fuse(lj.read(1 * said), model).frequencies.row(1, named=True)
        assert row["low"] < passes.mean() < row["high"]
        assert row["frequency"] < 0.45 < 0.55 < said.mean()


def test_a_worker_is_not_flattered_by_their_own_vote():
    rng = np.random.default_rng(0)
    said = (rng.random((3000, 1)) < 0.5) ^ (rng.random((3000, 3)) > [0.85, 0.85, 0.6])
    result = lj.fuse(lj.read(1 * said), "majority")
    assert np.mean(said[:, 2] == result.labels["label"].to_numpy()) > 0.66
    assert result.workers["accuracy"][2] == pytest.approx(0.6, abs=0.025)
    assert (result.workers["agreement"] < result.workers["accuracy"]).all()


@pytest.mark.slow
def test_planted_workers_are_found():
    precision, recall = flags.scores(2, (50, 200), 3)
    assert min(*precision, *recall) >= 0.85


@pytest.mark.parametrize("frequencies", [(1, 1), (97, 3)])
@pytest.mark.slow
def test_honest_experts_are_not_flagged(frequencies):
    crowd = lj.simulate.dawid_skene(400, 8, accuracy=0.95, frequencies=frequencies)
    assert lj.fuse(crowd.votes).workers["flags"].null_count() == 8


def test_counted_columns():
    rows = [(1, "a", "x"), (1, "b", "x"), (1, "c", "y"), (1, "c", "y"), (1, "d", "x")]
    rows += [(2, "a", "y"), (2, "c", "y"), (3, "e", "x")]
    workers = lj.fuse(table(*rows), "majority", gold={1: "x"}).workers
    assert workers["agreement"].to_list() == pytest.approx([0.75, 0.5, 1 / 3, 0.5, None])
    assert workers["n_gold"].to_list() == [1, 1, 2, 1, 0]
    assert workers["gold_accuracy"].to_list() == [1, 1, 0, 1, None]
    assert workers.select("worst_true", "worst_given", "worst_rate").drop_nulls().rows() == [
        ("x", "y", 1)
    ]
    assert workers["flags"].to_list() == ["too few votes"] * 5
    assert workers.select("accuracy_low", "accuracy_high").row(4) == (0, 1)


def test_median_time(read):
    header = "HITId,AssignmentId,WorkerId,AssignmentStatus,WorkTimeInSeconds,Answer.pet\n"
    rows = "".join(f"h{i},a{i},ann,Approved,{s},cat\n" for i, s in enumerate([3, 50, 8]))
    assert lj.fuse(read(header + rows)).workers["median_seconds"].to_list() == [8]


def test_the_queue_puts_contradicted_gold_first_and_leaves_other_gold_out():
    labels = lj.fuse(CROWD.votes).labels.sort("confidence", descending=True)
    gold = labels.head(30).select("task", label=pl.col("label") ^ (pl.int_range(30) == 0).cast(int))
    result = lj.fuse(CROWD.votes, gold=gold)
    queue = result.review()
    assert queue.height == 271
    assert queue.select("task", "suggested").row(0) == labels.select("task", "label").row(0)
    assert "contradict the gold" in queue["reason"][0]
    assert queue["confidence"][1:].is_sorted()
    assert result.review(5).equals(queue.head(5))
    assert result.review(0).columns == queue.columns


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_the_sheet_is_read_back_as_gold(run, ending):
    rows = [("007", "a", "x"), ("007", "b", "y"), ("=t", "a", "x"), ("=t", "b", "x")]
    votes = table(*rows).rename({"label": "answer"}).with_columns(label=pl.lit("y"), text="task")
    votes.write_csv("votes.csv")
    run(f"fuse votes.csv --label answer --review-out sheet.{ending}")
    assert "holds no labels" in run(f"fuse votes.csv --label answer --gold sheet.{ending}").stderr
    sheet = lj.fuse(lj.read("votes.csv", label="answer")).review()
    assert sheet.select("task", "reason", "votes", "text").row(0) == (
        "007",
        "tie",
        "x (1): a; y (1): b",
        "007",
    )
    sheet = sheet.with_columns(decision=pl.Series(["y", None]))
    write_table([sheet], f"sheet.{ending}")
    pl.DataFrame({"task": "007", "label": "x"}).write_csv("gold.csv")
    run(f"fuse votes.csv --label answer --gold gold.csv --gold sheet.{ending} -o labels.parquet")
    assert pl.read_parquet("labels.parquet")["label"].to_list() == ["y", "x"]
    assert lj.fuse(table(*rows), gold=sheet).labels["label"].to_list() == ["y", "x"]
