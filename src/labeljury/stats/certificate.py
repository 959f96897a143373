"""The lowest confidence down to which an audit shows the share of errors to be within a limit."""

import numpy as np
import scipy

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.stats.binomial import LEVEL

_N_CUTS = 20
_SIZES = np.unique(np.geomspace(1, 100_000, 300).astype(int))


def least_confidence(confidence: Floats, is_wrong: Array, max_error: float) -> float:
    """Return the threshold: 0 if every label passes, and infinity if none do.

    The surest 5%, 10% and so on of the audit each get an exact binomial test. So that trying them
    all is no extra chance to pass, a p-value counts only if the least of them would seldom be so
    small with errors right at the limit.
    """
    ranked, sizes, n_wrong = _cuts(confidence, is_wrong)
    p_values = scipy.special.bdtr(n_wrong, sizes, max_error)
    for size, p_value in zip(sizes[::-1], p_values[::-1], strict=True):
        if p_value <= 1 - LEVEL and chance_of_passing(sizes, max_error, p_value) <= 1 - LEVEL:
            return 0.0 if size == len(ranked) else float(ranked[size - 1])
    return np.inf


def chance_of_passing(sizes: Ints, error_rate: float, level: float) -> float:
    """Return the chance that the test of at least one of these nested samples reaches `level`."""
    still_open = np.ones(1)  # the chance of each number of errors, with no test passed yet
    for size, n_new in zip(sizes, np.diff(sizes, prepend=0), strict=True):
        at_most = scipy.special.bdtr(np.arange(n_new + 1), n_new, error_rate)
        still_open = np.convolve(still_open, np.diff(at_most, prepend=0))
        still_open[scipy.special.bdtr(np.arange(size + 1), size, error_rate) <= level] = 0
    return float(1 - still_open.sum())


def size_needed(confidence: Floats, is_wrong: Array, max_error: float) -> int | None:
    """Estimate how large an audit would certify something, or None if the errors are too many."""
    _, sizes, n_wrong = _cuts(confidence, is_wrong)
    # Half a pseudo-error, so that a few right labels do not promise that there are none.
    rates = (n_wrong + 0.5) / (sizes + 1)
    rates = np.where(n_wrong == 0, np.minimum(rates, max_error / 2), rates)
    passes = scipy.special.bdtr(np.floor(rates[:, None] * _SIZES), _SIZES, max_error) <= 0.03
    passes &= (rates < max_error)[:, None]
    needed = np.where(passes, _SIZES * len(confidence) / sizes[:, None], np.inf).min()
    return int(needed) if np.isfinite(needed) else None


def _cuts(confidence: Floats, is_wrong: Array) -> tuple[Floats, Ints, Ints]:
    """Return the confidences from the highest down, and the size and errors of each cut."""
    order = np.argsort(-confidence, kind="stable")
    ranked = confidence[order]
    sizes = np.ceil(np.arange(1, _N_CUTS + 1) * len(ranked) / _N_CUTS).astype(int)
    # A threshold cannot part equal confidences.
    sizes = np.unique(np.searchsorted(-ranked, -ranked[sizes - 1] + 1e-12, "right"))
    return ranked, sizes, np.cumsum(is_wrong[order])[sizes - 1]
