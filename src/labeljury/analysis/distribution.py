"""How opinion on each task divides, which more votes do not make any sharper."""

import numpy as np
import polars as pl

from labeljury.core.fit import FitState, TaskBlock
from labeljury.core.task_table import probability_rows
from labeljury.data.counts import shares
from labeljury.stats.pooling import stated_chances, with_votes


def distribution_rows(fit: FitState) -> pl.DataFrame:
    """The mean of the votes, each worker weighing as far as they beat chance."""
    weight, tables = (
        np.maximum(fit.worker_columns()["accuracy"] - 1 / fit.votes.n_classes, 0.01),
        [],
    )
    for shard, posterior in with_votes(fit):
        total = np.zeros_like(posterior)
        np.add.at(total, shard.task(), stated_chances(shard) * weight[shard.worker, None])
        tables.append(
            probability_rows(fit.votes, TaskBlock(shard.first, shares(total, posterior), {}))
        )
    return pl.concat(tables)
