"""The rows that describe tasks: label, confidence and probabilities."""

import numpy as np
import polars as pl

from labeljury.core.fit import TaskBlock
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints

TIE_TOLERANCE = 1e-9
MAX_PROBABILITY_COLUMNS = 100
N_LIKELIEST = 5
_FEW_CLASSES = 16


def is_top(posterior: Floats) -> Array:
    """Which classes are the likeliest, within rounding."""
    # A few classes reduce far faster when each is contiguous.
    by_class = np.asfortranarray(posterior) if posterior.shape[1] <= _FEW_CLASSES else posterior
    top: Array = by_class >= by_class.max(axis=1, keepdims=True) - TIE_TOLERANCE
    return top


def argmax_with_ties(posterior: Floats) -> tuple[Ints, Array]:
    """Each task's label, the first of its likeliest classes, and whether there were several."""
    top = is_top(posterior)
    return top.argmax(axis=1), top.sum(axis=1) > 1


def column_of(name: str, values: Array) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)


def label_rows(votes: Votes, block: TaskBlock) -> pl.DataFrame:
    n_tasks = len(block.posterior)
    label, tied = argmax_with_ties(block.posterior)
    columns = dict(block.columns)
    label = columns.pop("label", label)  # in a sequence, the best path decides
    return pl.DataFrame(
        {
            "task": votes.task_ids.values.slice(block.first, n_tasks),
            "label": votes.class_ids.values.gather(label),
            "confidence": block.posterior[np.arange(n_tasks), label],
            "n_votes": np.diff(votes.offsets[block.first : block.first + n_tasks + 1]),
            "tied": tied,
        }
    ).with_columns(column_of(name, values) for name, values in columns.items())


def probability_rows(votes: Votes, block: TaskBlock) -> pl.DataFrame:
    tasks = votes.task_ids.values.slice(block.first, len(block.posterior)).alias("task")
    names = [f"p_{name}" for name in votes.classes]
    return pl.DataFrame(block.posterior, schema=names, orient="row").insert_column(0, tasks)


def full_rows(votes: Votes, block: TaskBlock) -> pl.DataFrame:
    """The label rows with every class's probability or, with many classes, the runners-up."""
    rows = label_rows(votes, block)
    if votes.n_classes <= MAX_PROBABILITY_COLUMNS:
        return rows.hstack(probability_rows(votes, block).drop("task"))
    remaining, tasks = block.posterior.copy(), np.arange(rows.height)
    for rank in range(1, N_LIKELIEST + 1):
        label = argmax_with_ties(remaining)[0]
        if rank > 1:
            rows = rows.with_columns(
                votes.class_ids.values.gather(label).alias(f"label_{rank}"),
                pl.Series(f"confidence_{rank}", remaining[tasks, label]),
            )
        remaining[tasks, label] = -1
    return rows
