"""A new kind of votes needs one file, and no edit to the package. This is that file."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import labeljury as lj
from labeljury.core.dataset import Dataset
from labeljury.core.encoding import encode_values
from labeljury.core.fit import Convergence, FitState, PartitionFit
from labeljury.core.kind import KINDS, Decisions, Kind, TaskBlock, register_kind
from labeljury.core.registry import register
from labeljury.data.counts import task_of_votes
from labeljury.data.records import record
from labeljury.kinds.columns import numbers
from labeljury.models.base import Model
from tests.helpers import in_partitions


class Scores(Kind):
    name = "scores"
    default_model = "debiased-mean"
    supports = frozenset({"gold"})

    def encode(self, rows, options, origin):
        scores = pl.Series(numbers(rows["label"], "scores"), nan_to_null=True)
        return encode_values(rows.with_columns(label=scores), options, origin)

    def decide(self, votes, blocks):
        return (Decisions(*block, label=block.posterior) for block in blocks)

    def table(self, votes, decided, is_full):
        return votes.task_keys()[decided.tasks].with_columns(label=decided.label)

    def vote_rows(self, votes):
        worker = votes.worker_ids.values.gather(votes.worker)
        tasks = votes.task_keys()[task_of_votes(votes.offsets)]
        return tasks.with_columns(worker=worker, label=votes.values["value"])

    def encode_gold(self, labels, schema):
        return numbers(labels, "scores")

    def score(self, label, gold):
        return {"mean_error": np.abs(label - gold)}


def task_means(votes, bias):
    totals = np.bincount(task_of_votes(votes.offsets), votes.values["value"] - bias[votes.worker])
    means = totals / votes.votes_per_task
    return means if votes.gold is None else np.where(np.isnan(votes.gold), means, votes.gold)


@dataclass(frozen=True, eq=False)
class BiasFit(FitState):
    data: Dataset
    bias: np.ndarray
    convergence: Convergence

    def by_partition(self):
        def of(votes):
            return PartitionFit(
                votes, lambda: iter([TaskBlock(0, task_means(votes, self.bias), {})])
            )

        return self.data.partitions.view(of)

    def worker_columns(self):
        return {"bias": self.bias}


@dataclass(frozen=True, kw_only=True)
class DebiasedMean(Model):
    name: ClassVar = "debiased-mean"
    kinds: ClassVar = ("scores",)

    def _fit(self, data):
        def excess(votes):
            means = np.repeat(task_means(votes, np.zeros(votes.n_workers)), votes.votes_per_task)
            return np.bincount(votes.worker, votes.values["value"] - means, votes.n_workers)

        bias = data.partitions.sum(excess) / data.votes_per_worker
        return BiasFit(data, bias, Convergence(True, (0.0,)))


@pytest.fixture(autouse=True)
def registered(fresh_registries):
    """In a real file these are three decorators. Here they must not outlast the test."""
    register_kind(Scores), register(DebiasedMean), record("BiasFit")(BiasFit)


TRUTH, BIAS = np.linspace(0, 10, 30), {"ann": 1.0, "bo": -3.0, "cy": 2.0}
VOTES = pl.DataFrame(
    [
        (task, worker, score + bias)
        for task, score in enumerate(TRUTH)
        for worker, bias in BIAS.items()
    ],
    ["task", "worker", "label"],
    orient="row",
)


@pytest.mark.parametrize("n_partitions", [1, 3])
def test_it_fuses_evaluates_saves_and_loads(n_partitions, tmp_path):
    votes = in_partitions(lj.read(VOTES, kind="scores"), n_partitions)
    assert_frame_equal(votes.to_frame(), VOTES)
    result = lj.fuse(votes)
    assert_allclose(result.labels["label"], TRUTH, atol=1e-12)
    assert_allclose(result.workers["bias"], list(BIAS.values()))
    assert lj.fuse(votes, gold={3: 7.5}).labels["label"][3] == 7.5
    scores = lj.evaluate(votes, dict(enumerate(TRUTH + 0.5)))
    assert scores.rows() == [("debiased-mean", 30, pytest.approx(0.5))]
    result.save(tmp_path / "fit.jury")
    loaded = lj.load(tmp_path / "fit.jury")
    assert_frame_equal(loaded.labels, result.labels)
    assert loaded.summary() == result.summary()


def test_the_command_line_knows_it(run):
    VOTES.write_csv("votes.csv")
    outcome = run("fuse votes.csv --kind scores --save fit.jury")
    assert "90 votes by 3 workers on 30 tasks" in outcome.stderr
    assert_allclose(pl.read_csv(outcome.stdout.encode())["label"], TRUTH, atol=1e-12)
    assert "no classes" in run("fuse votes.csv --kind scores --report r.html", 2).stderr
    assert "not 'scores'" in run("fuse votes.csv --kind scores --model glad", 2).stderr
    del KINDS["scores"]
    assert "newer labeljury" in run("next fit.jury --budget 1", 2).stderr
