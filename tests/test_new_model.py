"""A new model needs one file, and no edit to the package. This is that file."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import labeljury as lj
from labeljury.core.registry import register
from labeljury.data.records import record
from labeljury.models.base import IterativeModel
from labeljury.models.fitting import fit_em
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.frequencies import uniform
from labeljury.models.parts.one_coin import OneCoinWorkers
from tests.helpers import accuracy, in_partitions

CROWD = lj.simulate.dawid_skene(200, 6, votes_per_task=3, n_classes=3)


@dataclass(frozen=True, eq=False)
class PooledWorkers(OneCoinWorkers):
    """Every worker has the same accuracy."""

    def m_step(self, old, statistics, step):
        pooled = statistics._make(np.full(len(counts), counts.sum()) for counts in statistics)
        return super().m_step(old, pooled, step)


@dataclass(frozen=True, kw_only=True)
class OneAccuracy(IterativeModel):
    name: ClassVar = "one-accuracy"
    citation: ClassVar = "a model with one accuracy for all"

    def _fit(self, data):
        model = LatentClassModel(uniform(data.n_classes), PooledWorkers(0, 0, "ml"))
        return fit_em(model, data, self._em_options(data), self.name)


@pytest.fixture(autouse=True)
def registered(fresh_registries):
    """In a real file these are two decorators. Here they must not outlast the test."""
    register(OneAccuracy), record("PooledWorkers")(PooledWorkers)


@pytest.mark.parametrize("n_partitions", [1, 3])
def test_it_fuses_evaluates_saves_and_loads(n_partitions, tmp_path):
    votes = in_partitions(CROWD.votes, n_partitions)
    result = lj.fuse(votes, "one-accuracy")
    # With equal workers and equal classes, the likeliest class is the majority's.
    assert result.labels["label"].equals(lj.fuse(votes, "majority").labels["label"])
    assert result.workers["accuracy"].to_list() == [pytest.approx(0.75, abs=0.05)] * 6
    scores = lj.evaluate(votes, CROWD.gold).filter(model="one-accuracy")
    assert scores["accuracy"].item() == accuracy(result.labels, CROWD.gold)
    result.save(tmp_path / "fit.jury")
    loaded = lj.load(tmp_path / "fit.jury")
    assert loaded.model == OneAccuracy()
    assert_frame_equal(loaded.predict(CROWD.votes), result.labels)
    assert loaded.update(gold={"t0": 2}).labels["label"][0] == 2


def test_the_command_line_and_the_report_know_it(run):
    CROWD.votes.write_csv("votes.csv")
    run("fuse votes.csv --model one-accuracy --set max_iter=50 --report report.html")
    assert OneAccuracy.citation in Path("report.html").read_text("utf-8")
