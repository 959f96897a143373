"""Counting over integer codes."""

from typing import Any

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints

_MOST_DENSE_CELLS = 2**18


def sparse_counts(rows: Ints, columns: Ints, shape: tuple[int, int], values: Any = None) -> Any:
    from scipy import sparse

    return sparse.csr_array(
        (np.ones(len(rows)) if values is None else values, (rows, columns)), shape
    )


def cell_counts(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    """Dense if that is small, which spares a small fit the import of SciPy; otherwise sparse."""
    if shape[0] * shape[1] > _MOST_DENSE_CELLS:
        return sparse_counts(rows, columns, shape)
    cells = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def task_of_votes(offsets: Ints) -> Ints:
    """Each vote's task, from row offsets."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def shares(counts: Floats, otherwise: Floats | float) -> Floats:
    """Each row over its total; a row of zeros becomes `otherwise`."""
    totals = np.einsum("tk->t", counts)[:, None]
    if totals.all():
        normalised: Floats = counts / totals
        return normalised
    return np.where(totals > 0, counts / np.where(totals > 0, totals, 1), otherwise)
