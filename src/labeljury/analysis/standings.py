"""The tables of a ranking fit."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from labeljury.analysis.uncertainty import LEVEL
from labeljury.core.task_table import column_of
from labeljury.data.counts import task_of_votes
from labeljury.stats.standings import RankingFit, row_pairs


def item_rows(fit: RankingFit) -> pl.DataFrame:
    """Best first within each task. Items with equal scores share a rank."""
    ballots, reach = fit.votes, ndtri((1 + LEVEL) / 2) * fit.errors
    assert ballots.units is not None
    rows = ballots.units.with_columns(
        rank=pl.Series(fit.scores.round(7)),
        score=fit.scores,
        low=column_of("low", fit.scores - reach),
        high=column_of("high", fit.scores + reach),
    ).with_columns(pl.col("rank").rank("min", descending=True).over("task").cast(pl.Int64))
    rows = rows.sort(pl.Series(task_of_votes(ballots.unit_offsets)), "rank", maintain_order=True)
    return rows if ballots.kind == "ranking" else rows.drop("task")


def ranker_rows(fit: RankingFit) -> pl.DataFrame:
    """`accuracy` is the share of the pairs a worker ordered that the fused order agrees with."""
    ballots, (one, other) = fit.votes, row_pairs(fit.votes)
    is_ordered = ballots.rank[one] < ballots.rank[other]
    one, other, scores = one[is_ordered], other[is_ordered], fit.scores.round(7)[ballots.unit]
    worker = ballots.worker[task_of_votes(ballots.bounds)][one]
    n_pairs = np.bincount(worker, minlength=ballots.n_workers)
    n_right = np.bincount(worker, (1 + np.sign(scores[one] - scores[other])) / 2, ballots.n_workers)
    columns = {
        "n_votes": ballots.votes_per_worker,
        "accuracy": n_right / np.where(n_pairs > 0, n_pairs, np.nan),
        **fit.of_workers,
    }
    table = ballots.worker_ids.values.to_frame("worker")
    return table.with_columns(column_of(name, values) for name, values in columns.items())
