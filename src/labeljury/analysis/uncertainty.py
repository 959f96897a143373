"""How accurate each worker is and how common each class, with the uncertainty of both.

A fit's posterior takes its workers' parameters as known, and some models have none, so the
intervals come from a sampler that starts at the fit's labels. Where the sampler is too costly, or
wanders off from those labels, they come from the fit's posterior alone.
"""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import betaincinv

from labeljury.analysis.copies import find_copies
from labeljury.analysis.sampler import AccuracyPrior, count_outcomes, sweeps
from labeljury.core.dataset import Dataset
from labeljury.core.fit import FitState, PartitionFit
from labeljury.core.partition import Partition
from labeljury.core.store import Store
from labeljury.data.arrays import Floats, Ints
from labeljury.engine.shards import Shard
from labeljury.stats.binomial import LEVEL
from labeljury.stats.merging import merge_copies
from labeljury.stats.rules import are_rules

_FEWEST_SWEEPS, _MOST_SWEEPS = 60, 600
_WORK = 3e8
"""The budget for all sweeps, in votes x classes. A worker's class costs as much as 50 votes."""
_MOST_OVERTURNED = 0.2


class BetaMoments(NamedTuple):
    """About proportions: each is a Beta distribution with this mean and variance."""

    mean: Floats
    variance: Floats

    @classmethod
    def beta(cls, yes: Floats, no: Floats) -> "BetaMoments":
        mean = yes / (yes + no)
        return cls(mean, mean * (1 - mean) / (yes + no + 1))

    def interval(self) -> tuple[Floats, Floats]:
        mean = np.clip(self.mean, 1e-9, 1 - 1e-9)
        size = np.maximum(mean * (1 - mean) / np.maximum(self.variance, 1e-18) - 1, 1e-3)
        low, high = (
            betaincinv(mean * size, (1 - mean) * size, (1 + side * LEVEL) / 2) for side in (-1, 1)
        )
        return np.minimum(low, self.mean), np.maximum(high, self.mean)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    accuracy: BetaMoments
    n_right: Floats
    """Each worker's expected number of right votes."""
    frequencies: BetaMoments
    shares: Floats
    """The mean of the fit's own posterior."""
    labels: Store[Ints]
    group: Ints
    """Each worker's group of near copies."""
    is_sampled: bool = False

    def frequency_rows(self, votes: Dataset) -> pl.DataFrame:
        low, high = self.frequencies.interval()
        columns = {"frequency": self.frequencies.mean, "low": low, "high": high}
        return pl.DataFrame({"label": votes.class_ids.values, **columns, "share": self.shares})


def estimate_uncertainty(fit: FitState, seed: int) -> Uncertainty:
    data, (plain, prior) = fit.data, from_posterior(fit)
    plain = replace(plain, group=find_copies(data, plain.accuracy.mean, seed))
    work = (data.n_votes + 50 * data.n_workers + 10 * data.n_classes) * data.n_classes
    n_sweeps = min(int(_WORK / work), _MOST_SWEEPS)
    if n_sweeps < _FEWEST_SWEEPS or data.n_classes < 2 or are_rules(data):
        return plain
    # The budget of work keeps the votes few enough to bring into memory.
    votes = data.partitions.collect()
    return _sampled(plain, votes, prior, n_sweeps, seed) or plain


def from_posterior(fit: FitState) -> tuple[Uncertainty, AccuracyPrior]:
    """Estimate worker accuracies and class frequencies, with variances.

    Uncertain labels lower the effective sample size (Louis, 1982).
    """
    data, n_classes = fit.data, fit.data.n_classes
    (of_workers, of_classes), labels = fit.by_partition().sweep(_sums)
    prior = _accuracy_prior(of_workers[0], data)
    accuracy = _discounted(of_workers, data.votes_per_worker, *prior)
    frequencies = _discounted(of_classes, data.n_tasks, 1 / n_classes, 1 - 1 / n_classes)
    shares, group = of_classes[0] / data.n_tasks, np.arange(data.n_workers)
    return Uncertainty(accuracy, of_workers[0], frequencies, shares, labels, group), prior


def _sums(fit: PartitionFit) -> tuple[tuple[Floats, Floats], Ints]:
    """Sum p and p(1 - p) by worker and by class. Also return the labels."""
    votes, labels = fit.votes, []
    of_workers, of_classes = np.zeros((2, votes.n_workers)), np.zeros((2, votes.n_classes))
    for decided in fit.decisions():
        shard, posterior = Shard.of(votes, {}, decided.tasks), decided.posterior
        right = posterior[shard.task(), shard.label]
        of_workers += shard.by_worker(right), shard.by_worker(right * (1 - right))
        of_classes += posterior.sum(axis=0), np.einsum("tk,tk->k", posterior, 1 - posterior)
        labels.append(decided.label.astype(np.uint16))
    return (of_workers, of_classes), np.concatenate(labels)


def _discounted(sums: Floats, n: Ints | int, yes: float, no: float) -> BetaMoments:
    total, doubt = sums
    mean = (total + yes) / (n + yes + no)
    spread = np.maximum(mean * (1 - mean), 1e-12)
    return BetaMoments(mean, spread / (np.maximum(n - doubt / spread, 0) + yes + no + 1))


def _accuracy_prior(n_right: Floats, votes: Dataset) -> AccuracyPrior:
    """Worth three votes, at the workers' mean. One made-up middling worker keeps it off 1."""
    weights = votes.votes_per_worker / (votes.votes_per_worker + 3)
    middling = (1 + 1 / max(votes.n_classes, 2)) / 2
    total = np.sum(weights * n_right / np.maximum(votes.votes_per_worker, 1)) + middling
    mean = float(total / (weights.sum() + 1))
    return AccuracyPrior(3 * mean, 3 * (1 - mean))


def _sampled(
    plain: Uncertainty, votes: Partition, crowd: AccuracyPrior, n_sweeps: int, seed: int
) -> Uncertainty | None:
    n_votes, labels = votes.votes_per_worker, plain.labels.collect()
    chain = sweeps(merge_copies(Dataset.of(votes), plain.group).collect(), labels, crowd, seed)
    voted = np.diff(votes.offsets) > 0
    n_kept_label = np.zeros(votes.n_tasks)
    n_right, n_in_class = [], []
    # Neighbouring sweeps are much alike, so every second one is enough.
    for classes in islice(chain, n_sweeps // 4, n_sweeps, 2):
        n_right.append(count_outcomes(votes, classes)[0][..., 1].sum(axis=1))
        n_in_class.append(np.bincount(classes[voted], minlength=votes.n_classes))
        n_kept_label += classes == labels
    if np.mean(n_kept_label[voted] < 0.1 * len(n_right)) > _MOST_OVERTURNED:
        return None
    right, sizes = np.array(n_right), np.array(n_in_class) + 1 / votes.n_classes
    return replace(
        plain,
        accuracy=_mixed(BetaMoments.beta(right + crowd.right, n_votes - right + crowd.wrong)),
        n_right=right.mean(axis=0),
        frequencies=_mixed(BetaMoments.beta(sizes, voted.sum() + 1 - sizes)),
        is_sampled=True,
    )


def _mixed(each: BetaMoments) -> BetaMoments:
    """Over the sweeps: the mean of the variances, and the variance of the means."""
    return BetaMoments(each.mean.mean(axis=0), each.variance.mean(axis=0) + each.mean.var(axis=0))
