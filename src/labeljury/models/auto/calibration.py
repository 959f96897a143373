"""Pooling several models' posteriors into one calibrated posterior."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from labeljury.data.arrays import Floats, Ints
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
    """The share of probability that is spread evenly. Only fits saved in version 1 have any."""
    curve: ConfidenceCurve | None = None

    def design_effect(self, n_votes: Ints) -> Floats:
        return 1 + np.maximum(n_votes - 1, 0) * self.correlation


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
    power = calibration.sharpness / design_effect / sum(weights.values())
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
    pooled += calibration.floor * (1 / pooled.shape[1] - pooled)
    return pooled
