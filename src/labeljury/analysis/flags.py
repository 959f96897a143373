"""Flags on workers, each with its evidence. They are advice, and change no label."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from labeljury.analysis.uncertainty import Uncertainty
from labeljury.analysis.worker_counts import WorkerCounts
from labeljury.core.dataset import Dataset
from labeljury.core.partition import Partition
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import count
from labeljury.stats.rules import are_rules

GUESSING, CONSTANT, ADVERSARIAL = "guessing", "constant", "adversarial"
COPY, TOO_FEW = "copy", "too few votes"
_LEAST_VOTES = 10
_CONSTANT_SHARE = 0.95
_BEYOND_DOUBT = 2.33
"""In standard errors."""


def originals(data: Dataset, uncertainty: Uncertainty) -> Ints:
    """Return whom each worker copies, or -1. The original is a group's busiest, then its best."""
    order = np.lexsort((-uncertainty.n_right.round(6), -data.votes_per_worker, uncertainty.group))
    leader = order[np.unique(uncertainty.group[order], return_index=True)[1]][uncertainty.group]
    return np.where(leader == np.arange(data.n_workers), -1, leader)


def flags(
    data: Dataset, uncertainty: Uncertainty, counts: WorkerCounts, n_gold: Ints
) -> Iterator[tuple[int, str, str]]:
    """Yield a worker, a flag and its evidence, for every flag raised."""
    n_votes = np.maximum(data.votes_per_worker, 1)
    n_checked = np.maximum(counts.n_shared, n_gold).astype(np.int64)
    for worker in np.flatnonzero(n_checked < _LEAST_VOTES).tolist():
        yield worker, TOO_FEW, f"{count(n_checked[worker], 'vote')} to check against others or gold"

    n_favourite = np.rint(counts.favourite_share * n_votes)
    others = np.clip(np.nan_to_num(counts.others_share, nan=1), 0, 1)
    is_constant = (counts.favourite_share >= _CONSTANT_SHARE) & (n_checked >= _LEAST_VOTES)
    # Where one class is very common, a careful worker also gives it nearly always.
    is_constant &= not are_rules(data)
    is_constant &= 1 - counts.favourite_share < (1 - others) / 8
    is_constant &= bdtrc(n_favourite - 1, n_votes, others) < 1e-3
    for worker in np.flatnonzero(is_constant).tolist():
        answer = data.class_ids.text[int(counts.favourite[worker])]
        evidence = f"answered '{answer}' on {counts.favourite_share[worker]:.0%} of their tasks"
        yield worker, CONSTANT, f"{evidence}, where others did on {others[worker]:.0%}"

    accuracy, chance = uncertainty.n_right / n_votes, counts.chance
    judged = (n_checked >= _LEAST_VOTES) & ~is_constant & (counts.favourite_share < 1)
    guesses, opposes = _at_or_below_chance(accuracy, chance, n_votes, uncertainty)
    for flag, flagged in ((GUESSING, guesses), (ADVERSARIAL, opposes)):
        for worker in np.flatnonzero(flagged & judged).tolist():
            evidence = f"about {accuracy[worker]:.0%} right in {count(n_votes[worker], 'vote')}"
            yield worker, flag, f"{evidence}, where blind answers would be {chance[worker]:.0%}"
    yield from _copies(data, originals(data, uncertainty))


def _at_or_below_chance(
    accuracy: Floats, chance: Floats, n_votes: Ints, uncertainty: Uncertainty
) -> tuple[Array, Array]:
    """Mark guessers (near chance and clearly worse than most) and adversaries (below chance)."""
    lead, best_lead = accuracy - chance, 1 - np.sum(uncertainty.frequencies.mean**2)
    error = np.sqrt(np.maximum(uncertainty.accuracy.variance, chance * (1 - chance) / n_votes))
    typical_lead = np.quantile(lead, 0.6, weights=n_votes, method="inverted_cdf")
    opposes = (lead < -_BEYOND_DOUBT * error) & (lead < -0.2 * np.minimum(chance, best_lead))
    near_chance = (lead < typical_lead / 3) & (lead < np.maximum(2 * error, 0.1 * best_lead))
    return near_chance & (typical_lead - lead > _BEYOND_DOUBT * error) & ~opposes, opposes


def _copies(data: Dataset, original: Ints) -> Iterator[tuple[int, str, str]]:
    copiers = np.flatnonzero(original >= 0)
    involved = np.isin(np.arange(data.n_workers), [copiers, original[copiers]])

    def compare(votes: Partition) -> Ints:
        votes = votes.only(involved[votes.worker])
        task, counts = task_of_votes(votes.offsets), np.zeros((len(copiers), 2), np.int64)
        for row, copier in enumerate(copiers):
            one, other = votes.worker == copier, votes.worker == original[copier]
            _, here, there = np.intersect1d(task[one], task[other], return_indices=True)
            counts[row] = np.sum(votes.label[one][here] == votes.label[other][there]), len(here)
        return counts

    for copier, (n_same, n_shared) in zip(copiers, data.partitions.sum(compare), strict=True):
        name, tasks = data.worker_ids.text[int(original[copier])], count(n_shared, "shared task")
        evidence = f"same answer as {name} on {n_same:,} of {tasks}, mistakes included"
        yield int(copier), COPY, evidence
