"""Array types, and how an array marks a value that is not known."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


def unknown_like(array: Array, n_rows: int) -> Array:
    """Return rows that mean "not known": -1 for codes, NaN for numbers and None for objects."""
    fill = {"i": -1, "f": np.nan}.get(array.dtype.kind)
    return np.full((n_rows, *array.shape[1:]), fill, array.dtype)


def is_known(array: Array) -> Array:
    if array.dtype.kind == "f":
        return np.asarray(~np.isnan(array))
    if array.dtype.kind == "i":
        return array >= 0
    return np.asarray(np.not_equal(array, np.array(None)))
