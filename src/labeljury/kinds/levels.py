"""Continuous ratings cut into levels, for each worker by k-means on their own ratings."""

import numpy as np
import polars as pl

from labeljury.data.arrays import Floats
from labeljury.data.errors import InputError, count, warn
from labeljury.kinds.columns import numbers

_RATINGS_A_LEVEL = 3


def in_levels(rows: pl.DataFrame, n_levels: int) -> pl.DataFrame:
    """Replace each rating with its level, from 1 for the lowest."""
    ratings = numbers(rows["label"], "numbers to cut into levels")
    is_rated = ~np.isnan(ratings)
    if len(np.unique(ratings[is_rated])) < n_levels:
        raise InputError(f"There are fewer than {n_levels} different ratings. Lower --levels.")
    levels, overall_cuts = np.full(len(ratings), np.nan), _cuts(ratings[is_rated], n_levels)
    n_sparse, n_needed = 0, _RATINGS_A_LEVEL * n_levels
    by_worker = rows.with_row_index("row").filter(is_rated).group_by("worker").agg("row")["row"]
    for indices in map(pl.Series.to_numpy, by_worker):
        values = ratings[indices]
        has_enough = len(values) >= n_needed and len(np.unique(values)) >= n_levels
        cuts = _cuts(values, n_levels) if has_enough else overall_cuts
        levels[indices] = 1 + np.searchsorted(cuts, values)
        n_sparse += not has_enough
    if n_sparse:
        workers = count(n_sparse, "worker")
        warn(f"Used the crowd's levels for {workers} with too few ratings to have their own.")
    return rows.with_columns(label=pl.Series(levels, nan_to_null=True).cast(pl.Int64))


def _cuts(values: Floats, n_levels: int) -> Floats:
    from sklearn.cluster import KMeans

    distinct, counts = np.unique(values, return_counts=True)
    clusters = KMeans(n_levels, n_init=3, random_state=0)
    clusters.fit(distinct[:, None], sample_weight=counts)
    centres = np.sort(clusters.cluster_centers_[:, 0])
    return np.asarray((centres[1:] + centres[:-1]) / 2)
