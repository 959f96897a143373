"""Continuous ratings cut into levels, for each worker by k-means on their own ratings."""

import numpy as np
import polars as pl

from labeljury.data.arrays import Floats
from labeljury.data.errors import InputError, count, warn
from labeljury.kinds.columns import numbers

_RATINGS_A_LEVEL = 3


def in_levels(rows: pl.DataFrame, n_levels: int) -> pl.DataFrame:
    """Labels become 1 for the lowest level, and so on."""
    ratings = numbers(rows["label"], "numbers to cut into levels")
    is_rated = ~np.isnan(ratings)
    if len(np.unique(ratings[is_rated])) < n_levels:
        raise InputError(f"There are fewer than {n_levels} different ratings. Lower --levels.")
    levels, crowds, n_sparse = np.full(len(ratings), np.nan), _cuts(ratings[is_rated], n_levels), 0
    for own in rows.with_row_index("row").filter(is_rated).group_by("worker").agg("row")["row"]:
        values = ratings[own.to_numpy()]
        has_enough = (
            len(values) >= _RATINGS_A_LEVEL * n_levels and len(np.unique(values)) >= n_levels
        )
        levels[own.to_numpy()] = 1 + np.searchsorted(
            _cuts(values, n_levels) if has_enough else crowds, values
        )
        n_sparse += not has_enough
    if n_sparse:
        warn(
            f"Used the crowd's levels for {count(n_sparse, 'worker')} with too few ratings to have "
            "their own."
        )
    return rows.with_columns(label=pl.Series(levels, nan_to_null=True).cast(pl.Int64))


def _cuts(values: Floats, n_levels: int) -> Floats:
    from sklearn.cluster import KMeans

    distinct, counts = np.unique(values, return_counts=True)
    clusters = KMeans(n_levels, n_init=3, random_state=0).fit(
        distinct[:, None], sample_weight=counts
    )
    centres = np.sort(clusters.cluster_centers_[:, 0])
    return np.asarray((centres[1:] + centres[:-1]) / 2)
