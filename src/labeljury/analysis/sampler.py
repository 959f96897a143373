"""A Gibbs sampler of the true classes that allows for uncertainty about the workers.

A worker's accuracy in each class is shrunk toward their overall accuracy, and that toward the
mean of all workers. All share one distribution of wrong answers for each class.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from labeljury.core.partition import Partition
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.engine.random import uniforms, worker_keys
from labeljury.kernels.sampling import count_drawn, draw_classes

_CLASS_PSEUDO_VOTES = 12.0
_SKILL_SCALE = 0.6
_EDGE = 1e-6


class AccuracyPrior(NamedTuple):
    """The Beta prior of a worker's accuracy."""

    right: float
    wrong: float


def count_outcomes(votes: Partition, classes: Ints) -> tuple[Floats, Floats]:
    """Count votes by [worker, true, (wrong, right)], and by [given, true]."""
    outcomes = np.zeros((votes.n_workers, votes.n_classes, 2))
    pairs = np.zeros((votes.n_classes, votes.n_classes))
    count_drawn(votes.offsets, votes.worker, votes.label, classes, outcomes, pairs)
    return outcomes, pairs


def sweeps(votes: Partition, first: Ints, prior: AccuracyPrior, seed: int) -> Iterator[Ints]:
    """Yield a class for each task, endlessly, starting from the classes `first`."""
    rng, n_classes = np.random.default_rng(seed), votes.n_classes
    # Draws go by the workers' votes and the tasks' ids, so that names and row order do not matter.
    order = np.argsort(worker_keys(votes), kind="stable")
    rank, keys = np.argsort(order), votes.task_ids.hashes
    known = (np.full(votes.n_tasks, -1) if votes.gold is None else votes.gold).astype(np.int32)
    counts = (np.diff(votes.offsets) > 0) | (known >= 0)
    classes = first.astype(np.int64)
    hierarchy = _Hierarchy(count_outcomes(votes, classes)[0][order], prior, rng)
    while True:
        outcomes, pairs = count_outcomes(votes, classes)
        accuracy = hierarchy.draw(outcomes[order])[rank]
        slips = (rng.gamma(pairs + 1 / n_classes) + _EDGE) * ~np.eye(n_classes, dtype=bool)
        frequencies = rng.dirichlet(np.bincount(classes[counts], minlength=n_classes) + 1.0)
        draws = uniforms(keys, 1, int(rng.integers(2**63)))[:, 0]
        classes = np.empty_like(classes)
        arrays = votes.offsets, votes.worker, votes.label
        draw_classes(*arrays, known, draws, frequencies, accuracy, slips / slips.sum(0), classes)
        yield classes


class _Hierarchy:
    """The accuracy of worker j in class k is a Beta draw about expit(skill[j] + ease[k])."""

    def __init__(self, outcomes: Floats, prior: AccuracyPrior, rng: np.random.Generator) -> None:
        wrong, right = outcomes.sum(axis=1).T
        self.rng, self.usual = rng, np.log(prior.right / prior.wrong)
        self.skill = np.log((right + prior.right) / (wrong + prior.wrong)) - self.usual
        self.ease = np.full(outcomes.shape[1], self.usual)

    def draw(self, outcomes: Floats) -> Floats:
        """Move skill and ease by a Metropolis step each, and draw accuracies [worker, true]."""
        met = outcomes.sum(axis=2)
        information = 0.2 * met * _CLASS_PSEUDO_VOTES / (met + _CLASS_PSEUDO_VOTES)
        now = _log_likelihood(outcomes, self.skill, self.ease)

        skill = self.skill + self._jumps(information.sum(axis=1))
        then = _log_likelihood(outcomes, skill, self.ease)
        taken = self._taken((then - now).sum(axis=1) + _log_t(skill) - _log_t(self.skill))
        self.skill, now = np.where(taken, skill, self.skill), np.where(taken[:, None], then, now)

        ease = self.ease + self._jumps(information.sum(axis=0))
        gain = (_log_likelihood(outcomes, self.skill, ease) - now).sum(axis=0)
        taken = self._taken(gain + ((self.ease - self.usual) ** 2 - (ease - self.usual) ** 2))
        self.ease = np.where(taken, ease, self.ease)

        right, wrong = _pseudo_votes(self.skill, self.ease)
        drawn = self.rng.beta(outcomes[..., 1] + right, outcomes[..., 0] + wrong)
        return np.clip(drawn, _EDGE, 1 - _EDGE)

    def _jumps(self, information: Floats) -> Floats:
        return self.rng.normal(0, 2 / np.sqrt(2 + information))

    def _taken(self, log_ratio: Floats) -> Array:
        return log_ratio > -self.rng.standard_exponential(len(log_ratio))


def _pseudo_votes(skill: Floats, ease: Floats) -> tuple[Floats, Floats]:
    right = _CLASS_PSEUDO_VOTES * expit(np.clip(skill[:, None] + ease, -12, 12))
    return right, _CLASS_PSEUDO_VOTES - right


def _log_likelihood(outcomes: Floats, skill: Floats, ease: Floats) -> Floats:
    """Return the beta-binomial log likelihood, up to a constant."""
    right, wrong = _pseudo_votes(skill, ease)
    after = gammaln(outcomes[..., 1] + right) + gammaln(outcomes[..., 0] + wrong)
    return np.asarray(after - gammaln(right) - gammaln(wrong))


def _log_t(skill: Floats) -> Floats:
    """Return the log density of Student's t (4 degrees of freedom), which allows adversaries."""
    return -2.5 * np.log1p((skill / _SKILL_SCALE) ** 2 / 4)
