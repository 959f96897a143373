"""Prediction-powered inference (Angelopoulos et al., 2023), with the tuned weight of PPI++."""

from typing import NamedTuple

import numpy as np
import scipy

from labeljury.data.arrays import Floats, Ints
from labeljury.stats.binomial import LEVEL


class Mean(NamedTuple):
    estimate: Floats
    error: Floats
    """Its standard error in a population without end."""
    n_groups: int

    def margin(self, sampled_share: float) -> Floats:
        """Return half the 90% interval's width, in a population of which this share was seen."""
        t = scipy.special.stdtrit(max(self.n_groups - 2, 1), (1 + LEVEL) / 2)
        return np.asarray(t * self.error * np.sqrt(max(1 - sampled_share, 0)))


def powered_mean(
    seen: Floats, predicted: Floats, predicted_mean: Floats | float, group: Ints, padding: float = 1
) -> Mean:
    """Estimate each column's mean in a population, from its values on a random sample of rows.

    The predictions, whose mean over the population is known, take out the part of the sampling
    error that they explain. However poor they are, the estimate stays unbiased. `padding` adds so
    many pseudo-errors, so that a sample that happens to have none does not give a width of 0.
    """
    n, centred = len(seen), predicted - predicted.mean(axis=0)
    slope = np.sum(centred * seen, axis=0) / np.maximum(np.sum(centred**2, axis=0), 1e-12)
    slope = np.clip(slope, 0, 1)
    estimate = seen.mean(axis=0) + slope * (predicted_mean - predicted.mean(axis=0))
    residual = seen - seen.mean(axis=0) - slope * centred
    # Rows of one group err together, so their residuals are summed first.
    codes, group = np.unique(group, return_inverse=True)
    sums = np.zeros((len(codes), *seen.shape[1:]))
    np.add.at(sums, group, residual)
    squares = np.maximum(np.sum(residual**2, axis=0), np.sum(sums**2, axis=0))
    squares *= len(codes) / max(len(codes) - 2, 1)
    return Mean(estimate, np.sqrt((squares + padding) / (n + min(padding, 1)) / n), len(codes))
