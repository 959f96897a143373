"""Whether one set of labels is more accurate than another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.gold import task_values
from labeljury.data.arrays import Ints
from labeljury.data.errors import InputError, count, warn
from labeljury.data.ids import Ids
from labeljury.stats.binomial import sign_test


@dataclass(frozen=True)
class BinomialTest:
    n_tasks: int
    n_only_first_right: int
    n_only_second_right: int
    p_value: float
    """The chance of so large a lead for the first, if both were equally accurate."""


def binomial_test(first: Any, second: Any, *, gold: Any) -> BinomialTest:
    """Test whether `first` is more accurate than `second`, by the exact one-sided sign test.

    Each is a `Result`, or labels in any form that gold takes. Score on gold that no fit has seen.
    """
    truth = _one_label_each(gold, "gold")
    outcomes = np.array([_is_right(labels, truth) for labels in (first, second)])
    scored = outcomes[:, (outcomes >= 0).all(axis=0)]
    if not scored.size:
        raise InputError("No task of the gold has a label in both results. Use the same ids.")
    if scored.shape[1] < truth.height:
        warn(f"Left out {count(truth.height - scored.shape[1], 'gold task')} not labelled in both.")
    wins, losses = int(np.sum(scored[0] > scored[1])), int(np.sum(scored[0] < scored[1]))
    return BinomialTest(scored.shape[1], wins, losses, sign_test(wins, losses))


def _one_label_each(labels: Any, what: str) -> pl.DataFrame:
    rows = task_values(labels.labels if hasattr(labels, "_fit") else labels, "label", what)
    if rows["task"].is_duplicated().any():
        raise InputError(f"A task has two labels in the {what}. Keep one label for each task.")
    return rows


def _is_right(labels: Any, truth: pl.DataFrame) -> Ints:
    """Return for each gold task 1 if its label is right, 0 if wrong, or -1 if it has none."""
    rows = _one_label_each(labels, "labels")
    row = Ids(rows["task"]).get_indexer(truth["task"])
    classes = Ids(rows["label"].unique())
    given = np.append(classes.get_indexer(rows["label"]), -1)[row]
    return np.where(row < 0, -1, given == classes.get_indexer(truth["label"]))
