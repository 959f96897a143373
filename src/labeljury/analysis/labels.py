"""The tables with a row for each task, a part or a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from labeljury.core.fit import FitState, TaskBlock
from labeljury.core.parts import sum_stats, total
from labeljury.core.task_table import argmax_with_ties
from labeljury.core.votes import Votes
from labeljury.data.arrays import Ints
from labeljury.data.ids import Ids
from labeljury.kinds.sequence import SequenceVotes, best_path


def task_tables(
    fit: FitState, rows: Callable[[Votes, TaskBlock], pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    def of_part(own: FitState) -> Iterator[pl.DataFrame]:
        votes = replace(own.votes, task_ids=Ids(own.votes.task_ids.values))  # reads stored ids once
        return (rows(votes, block) for block in decided_blocks(own))

    return (
        of_part(fit) if fit.parts is None else fit.parts.each(lambda own: pl.concat(of_part(own)))
    )


def labels_of(block: TaskBlock) -> Ints:
    return np.asarray(block.columns.get("label", argmax_with_ties(block.posterior)[0]))


def ties_and_confidence(fit: FitState) -> tuple[int, float]:
    """The number of ties, and the mean confidence."""

    def sums(block: TaskBlock) -> tuple[int, float]:
        label, tied = argmax_with_ties(block.posterior)
        label = block.columns.get("label", label)
        return int(tied.sum()), float(block.posterior[np.arange(len(label)), label].sum())

    n_tied, confidence = total(lambda own: sum_stats(map(sums, decided_blocks(own))), fit)
    return n_tied, confidence / fit.votes.n_tasks


def decided_blocks(fit: FitState) -> Iterator[TaskBlock]:
    """A model that labelled each position alone still has to give valid sequences of tags."""
    votes = fit.votes
    if not isinstance(votes, SequenceVotes) or votes.allowed.all():
        return fit.blocks()
    blocks = list(fit.blocks())
    if "label" not in blocks[0].columns:
        posterior = np.concatenate([block.posterior for block in blocks])
        paths = np.split(
            best_path(votes.starts, posterior, 1.0 * votes.allowed), [b.first for b in blocks[1:]]
        )
        blocks = [
            b._replace(columns={**b.columns, "label": path})
            for b, path in zip(blocks, paths, strict=True)
        ]
    return iter(blocks)
