"""What a further vote is expected to tell, in nats."""

import numpy as np
from scipy.special import entr

from labeljury.core.fit import ClassPosterior
from labeljury.data.arrays import Floats, Ints

MOST_CLASSES = 8
"""Only a task's likeliest classes are weighed. Other answers count as one."""
_MOST_FUTURES = 24


def channels(fit: ClassPosterior, likeliest: Ints, tasks: Ints, workers: Ints) -> Floats:
    """Return vote chances, [pair, true, given], over the `likeliest` classes and then "other"."""
    rows = np.empty((len(tasks), likeliest.shape[1], likeliest.shape[1] + 1))
    for place, true in enumerate(likeliest.T):
        chances = fit.predict_vote(tasks, workers, true[tasks])
        rows[:, place, :-1] = np.take_along_axis(chances, likeliest[tasks], axis=1)
    rows[:, :, -1] = np.maximum(1 - rows[:, :, :-1].sum(axis=2), 0)
    return rows


def label_gains(futures: Floats, channel: Floats) -> Floats:
    """Return the mutual information of each pair's vote and the class, given the planned votes.

    `futures` is the joint distribution [outcome of the planned votes, true class].
    """
    chances = futures.sum(axis=1)
    vote_entropy = entr((futures / chances[:, None]) @ channel).sum(axis=2) @ chances
    return np.asarray(np.maximum(vote_entropy - entr(channel).sum(axis=2) @ futures.sum(axis=0), 0))


def after_vote(futures: Floats, channel: Floats) -> Floats:
    """Split each outcome in `futures` by one more vote, and keep only the likeliest."""
    split = (futures[:, None, :] * channel.T).reshape(-1, futures.shape[1])
    chances = split.sum(axis=1)
    kept = np.argsort(-chances, kind="stable")[:_MOST_FUTURES]
    kept = kept[chances[kept] > 1e-12]
    return np.asarray(split[kept] / chances[kept].sum())


def worth_as_test(posterior: Floats) -> Floats:
    """Return what a vote on each task tells about its worker, relative to a vote on gold."""
    n_classes = max(posterior.shape[1], 2)
    return np.asarray((n_classes * np.sum(posterior**2, axis=1) - 1) / (n_classes - 1))


def worker_gains(worth: Floats | float, n_known: Floats) -> Floats:
    """Return the information gained about workers whose record equals `n_known` gold votes."""
    return np.asarray(np.log1p(worth / n_known) / 2)
