"""Working on arrays that are nested in tuples and dictionaries, such as a model's statistics."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
import scipy

from labeljury.data.arrays import Ints

Tree = TypeVar("Tree")


def map_leaves(function: Callable[..., Any], first: Tree, *others: Any) -> Tree:
    """Call `function` on the matching leaves of trees of one shape. None stays None."""
    mapped: Any = None
    if isinstance(first, Mapping):
        mapped = {k: map_leaves(function, v, *(o[k] for o in others)) for k, v in first.items()}
    elif isinstance(first, tuple):
        branches = (map_leaves(function, *alike) for alike in zip(first, *others, strict=True))
        mapped = getattr(first, "_make", tuple)(branches)
    elif first is not None:
        mapped = function(first, *others)
    return cast(Tree, mapped)


def add_stats(left: Tree, right: Tree) -> Tree:
    return map_leaves(lambda one, other: one + other, left, right)


def sum_stats(statistics: Iterable[Tree]) -> Tree:
    """Add in the order given, so that rounding is the same on every run."""
    return reduce(add_stats, statistics)


def rows_of(tree: Tree, rows: Any) -> Tree:
    return map_leaves(lambda leaf: leaf[rows], tree)


def concat_rows(trees: Iterable[Tree]) -> Tree:
    first, *others = trees
    return map_leaves(_concat, first, *others) if others else first


def replace_rows(old: Tree, rows: Ints, new: Tree, n_old: int) -> Tree:
    """Return `old` with `new` at the ascending `rows`. Rows from `n_old` on are appended."""
    n_replaced = int(np.searchsorted(rows, n_old))

    def replaced(leaf: Any, fresh: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            whole = np.concatenate([leaf, fresh[n_replaced:]])
            whole[rows] = fresh
            return whole
        order = np.arange(n_old + len(rows) - n_replaced)
        order[rows] = n_old + np.arange(len(rows))
        return _concat(leaf, fresh)[order]

    return map_leaves(replaced, old, new)


def _concat(*leaves: Any) -> Any:
    if isinstance(leaves[0], np.ndarray):
        return np.concatenate(leaves)
    if isinstance(leaves[0], pl.Series):
        return pl.concat(leaves)
    if isinstance(leaves[0], pl.DataFrame):
        return pl.concat(leaves, how="vertical_relaxed")
    if hasattr(leaves[0], "tocoo"):
        return scipy.sparse.vstack(leaves, "csr")
    return type(leaves[0]).concat(leaves)
