import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import labeljury as lj
from labeljury.io.read import given_votes

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("LABELJURY_DATA", "")).resolve()


def real(path):
    """Return the path of a real data set's file, or skip the test if it is absent."""
    if "LABELJURY_DATA" not in os.environ or not (DATA / path).exists():
        pytest.skip("the real data is absent; set LABELJURY_DATA")
    return DATA / path


def encoded(votes):
    """The arrays behind `Votes` or a `Result`."""
    return getattr(votes, "votes", votes)._data.collect()


def in_partitions(votes, n_partitions):
    """The votes, cut into runs of tasks."""
    data = given_votes(votes)._data
    runs = np.array_split(np.arange(data.n_tasks), min(n_partitions, data.n_tasks))
    return lj.Votes(data.with_partitions(data.partitions.place([data.take(run) for run in runs])))


def table(*rows):
    return pl.DataFrame(list(rows), schema=["task", "worker", "label"], orient="row")


def posterior(result):
    """[task, class], with the tasks sorted by id."""
    return result.probabilities.sort("task").drop("task").to_numpy()


def accuracy(labels, gold):
    rows = labels.join(gold, on="task", suffix="_true")
    return (rows["label"] == rows["label_true"]).mean()


def numbered(simulation):
    """The votes with integer ids, as a frame and as the twins' list."""
    votes = simulation.votes.with_columns(pl.col("task", "worker").str.slice(1).cast(int))
    return votes, votes.rows()


def assert_never_falls(history):
    history = np.array(history)
    assert np.isfinite(history).all()
    assert (np.diff(history) >= -1e-10 * (1 + np.abs(history[1:]))).all()
