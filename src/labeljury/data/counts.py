"""Counting over integer codes."""

from typing import Any

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints

_MOST_DENSE_CELLS = 2**18


def sparse_counts(rows: Ints, columns: Ints, shape: tuple[int, int], values: Any = None) -> Any:
    from scipy import sparse

    values = np.ones(len(rows)) if values is None else values
    return sparse.csr_array((values, (rows, columns)), shape)


def cell_counts(rows: Ints, columns: Ints, shape: tuple[int, int], values: Any = None) -> Any:
    """Count (row, column) pairs. A small table is dense, which avoids importing SciPy."""
    if shape[0] * shape[1] > _MOST_DENSE_CELLS:
        return sparse_counts(rows, columns, shape, values)
    cells = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def pair_codes(high: Ints, low: Ints) -> Ints:
    """Pack two 32-bit codes into one integer, which sorts by `high` and then by `low`."""
    pairs = high.astype(np.int64)
    pairs <<= 32
    pairs |= low
    return pairs


def task_of_votes(offsets: Ints) -> Ints:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def shares(counts: Floats, otherwise: Floats | float) -> Floats:
    """Divide each row by its total. A row of zeros becomes `otherwise`."""
    totals = np.einsum("tk->t", counts)[:, None]
    if totals.all():
        return np.asarray(counts / totals)
    return np.where(totals > 0, counts / np.where(totals > 0, totals, 1), otherwise)


def is_among_busiest(n_votes: Ints, n: int) -> Array:
    """Mark at most `n` workers with the most votes. A tie at the cut is left out whole, so that
    their order does not matter."""
    return np.asarray(n_votes > (np.sort(n_votes)[-n - 1] if len(n_votes) > n else 0))
