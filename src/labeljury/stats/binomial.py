"""Intervals and tests for counts of right answers."""

from typing import Any

import numpy as np
import scipy

from labeljury.data.arrays import Floats

LEVEL = 0.9
"""The coverage of the intervals in a result."""
Z = 1.6448536269514722
"""The standard errors to each side that give it."""


def wilson(n_right: Any, n: Any, level: float) -> tuple[Floats, Floats]:
    z = scipy.special.ndtri((1 + level) / 2)
    centre = (n_right + z**2 / 2) / (n + z**2)
    reach = z * np.sqrt(n_right * (n - n_right) / n + z**2 / 4) / (n + z**2)
    return np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)


def sign_test(n_wins: int, n_losses: int) -> float:
    """Return the one-sided p-value of so many wins, if wins and losses were equally likely."""
    return float(scipy.special.bdtr(n_losses, n_wins + n_losses, 0.5))
