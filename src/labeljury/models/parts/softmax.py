"""The truth part that is a regularised softmax classifier, trained on soft labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from labeljury.data.arrays import Array, Floats
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.kernels.rows import softmax_rows
from labeljury.models.parts.base import TruthPart

DESIGN = "design"
"""The per-task input: 1 and then the features, or all zeros for a task that has none."""
TRAIN_MASK = "teaches"
"""The per-task input that is 1 for a task with votes or gold, and otherwise 0."""

_MEMORY = 10  # the pairs that L-BFGS keeps
_LONGEST_STEP = 10.0


@record("Weights")
class SoftmaxParams(NamedTuple):
    weights: Floats  # [1 + features, classes]
    previous: tuple[Floats, Floats] | None = None
    """The last weights, and the part of their gradient that does not depend on the labels."""
    pairs: tuple[tuple[Floats, Floats], ...] = ()
    """L-BFGS's memory: recent changes in those weights and in that gradient."""


@record("Moments")
class SoftmaxStats(NamedTuple):
    """The features summed by class, under the posterior and under the classifier."""

    observed: Floats
    expected: Floats


@record("Softmax")
@dataclass(frozen=True, eq=False)
class Softmax(TruthPart[SoftmaxParams, SoftmaxStats]):
    """Takes one L-BFGS step for each EM iteration, and so needs no passes of its own.

    The loss's curvature does not depend on the labels, so what L-BFGS has learned of it stays
    true while the posterior moves. The penalty is `regularisation` x the squared weights.
    """

    regularisation: float
    gram: Floats
    """The design's inner products, which precondition the steps."""
    frequencies: Floats
    """The prior of a task without features."""
    first_weights: Floats | None = None

    can_overshoot = True

    def prior(self, shard: Shard, params: SoftmaxParams) -> tuple[Floats, float]:
        design = shard.per_task[DESIGN]
        probabilities = design @ params.weights
        softmax_rows(probabilities)
        probabilities[design[:, 0] == 0] = self.frequencies
        return probabilities, 0.0

    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> SoftmaxStats:
        stacked = np.hstack([posterior, prior]) * shard.per_task[TRAIN_MASK][:, None]
        return SoftmaxStats(*np.hsplit((stacked.T @ shard.per_task[DESIGN]).T, 2))

    def m_step(self, old: SoftmaxParams | None, stats: SoftmaxStats, step: float) -> SoftmaxParams:
        if old is None:
            weights = np.zeros_like(stats.observed)
            weights[0] = np.log(self.frequencies)
            return SoftmaxParams(weights if self.first_weights is None else self.first_weights)
        label_free = stats.expected + self._decay[:, None] * old.weights
        pairs = old.pairs
        if old.previous is not None:
            moved, changed = old.weights - old.previous[0], label_free - old.previous[1]
            if np.vdot(moved, changed) > 1e-12:
                pairs = (*pairs[1 - _MEMORY :], (moved, changed))
        direction = self._direction(stats.observed - label_free, pairs)
        direction /= max(np.abs(direction).max() / _LONGEST_STEP, 1)
        return SoftmaxParams(old.weights + step * direction, (old.weights, label_free), pairs)

    def log_prior(self, params: SoftmaxParams) -> float:
        return -self.regularisation * float(np.sum(params.weights[1:] ** 2))

    def _direction(self, gradient: Floats, pairs: tuple[tuple[Floats, Floats], ...]) -> Floats:
        """Return the search direction, by the two-loop recursion of L-BFGS."""
        sizes = []
        for moved, changed in reversed(pairs):
            sizes.append(np.vdot(moved, gradient) / np.vdot(moved, changed))
            gradient = gradient - sizes[-1] * changed
        direction: Floats = self._preconditioner @ gradient
        if pairs:
            moved, changed = pairs[-1]
            direction *= np.vdot(moved, changed) / np.vdot(changed, self._preconditioner @ changed)
        for (moved, changed), size in zip(pairs, reversed(sizes), strict=True):
            direction += (size - np.vdot(changed, direction) / np.vdot(moved, changed)) * moved
        return direction

    @cached_property
    def _decay(self) -> Array:
        return 2.0 * self.regularisation * (np.arange(len(self.gram)) > 0)

    @cached_property
    def _preconditioner(self) -> Array:
        """The inverse of the curvature where all classes are equally likely."""
        ridge = self._decay + 1e-6 * (1 + self.gram[0, 0])
        return np.linalg.inv(self.gram / len(self.frequencies) + np.diag(ridge))
