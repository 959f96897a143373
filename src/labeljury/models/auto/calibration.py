"""Pooling several models' posteriors into one calibrated posterior."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy

from labeljury.data.arrays import Floats, Ints
from labeljury.data.counts import shares
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.rows import softmax_rows
from labeljury.stats.confidence import ConfidenceCurve

_TINY = 1e-300
_MOST_SORTED = 100


@record("Calibration")
class Calibration(NamedTuple):
    correlation: float = 0.0
    """The correlation of errors: n votes are worth n / (1 + (n - 1) x this) independent ones."""
    sharpness: float = 1.0
    floor: float = 0.0
    """The share of probability that is spread evenly. It and `sharpness` are fitted on gold."""
    curve: ConfidenceCurve | None = None

    def design_effect(self, n_votes: Ints) -> Floats:
        return 1 + np.maximum(n_votes - 1, 0) * self.correlation

    def fit(self, posterior: Floats, gold: Ints) -> "Calibration":
        """Choose the sharpness and floor of least log loss, shrunk toward 1 and 0."""
        plain = np.log(np.maximum(posterior, _TINY))
        tasks, n_classes = np.arange(len(gold)), plain.shape[1]

        def loss(values: Floats) -> float:
            log_sharpness, floor = values
            sharpened = plain * np.exp(log_sharpness)
            softmax_rows(sharpened)
            chances = (1 - floor) * sharpened[tasks, gold] + floor / n_classes
            return float(2 * log_sharpness**2 - 10 * np.log1p(-floor) - np.log(chances).sum())

        bounds = [(-3, 2), (1e-4, 0.9)]
        with warnings.catch_warnings():  # older SciPy warns whenever it clips a step
            warnings.filterwarnings("ignore", "Values in x were outside bounds")
            found = scipy.optimize.minimize(loss, [0, 0.05], method="SLSQP", bounds=bounds)
        best = found.x.round(4)
        return self._replace(sharpness=float(np.exp(best[0])), floor=float(best[1]))


def pool(
    posteriors: Mapping[str, Floats],
    weights: Mapping[str, float],
    shard: Shard,
    calibration: Calibration,
) -> Floats:
    """Combine the members' posteriors. Calibration changes the confidence, and never a label.

    Their arithmetic mean ranks the classes, so that one overconfident member cannot decide. The
    probabilities given to those ranks are their geometric mean, flattened by the design effect.
    """
    curve, design_effect = calibration.curve, calibration.design_effect(np.diff(shard.offsets))
    power = (1 if curve else calibration.sharpness) / design_effect / sum(weights.values())
    logs = (w * np.log(np.maximum(posteriors[name], _TINY)) for name, w in weights.items())
    pooled: Floats = sum(logs) * power[:, None]
    softmax_rows(pooled)
    if len(weights) > 1:
        # The small term breaks a tie between members that are both certain.
        merit = np.sum([w * posteriors[n] for n, w in weights.items()], axis=0) + 1e-6 * pooled
        if pooled.shape[1] <= _MOST_SORTED:
            np.put_along_axis(pooled, np.argsort(merit, axis=1), np.sort(pooled, axis=1), axis=1)
        else:  # sorting would take most of the fit, so only the winner changes places
            rows, best, top = np.arange(len(pooled)), merit.argmax(axis=1), pooled.argmax(axis=1)
            pooled[rows, best], pooled[rows, top] = pooled[rows, top], pooled[rows, best]
    if curve:
        curve.apply(pooled, shard.vote_counts())
    if curve and calibration.sharpness != 1:
        pooled = shares(pooled**calibration.sharpness, 0)
    pooled += calibration.floor * (1 / pooled.shape[1] - pooled)
    return pooled
