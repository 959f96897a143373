"""Estimating categorical distributions from soft counts, in each of three ways."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, xlogy

from labeljury.data.arrays import Floats

Method = Literal["ml", "map", "variational"]
METHODS = ("ml", "map", "variational")

_TRACE = 1e-10


class Estimate(NamedTuple):
    weight: Floats
    """What the E-step multiplies by: the probability, or exp E[log probability]."""
    mean: Floats
    penalty: float


def estimate(counts: Floats, prior: Floats, method: Method, axis: int = -1) -> Estimate:
    """Distributions along `axis`. `prior` holds pseudo-counts, and broadcasts to `counts`.

    They make a Dirichlet(1 + prior) for "map", and a Dirichlet(prior) for "variational".
    """
    if method == "variational":
        return _variational(counts, prior, axis)
    # An outcome that has occurred keeps a trace of probability everywhere, so that no state is
    # ruled out for good and no row is 0/0.
    smoothed = counts + prior
    occurs = counts.any(axis=-1, keepdims=True) if axis != -1 else True
    smoothed = np.maximum(smoothed, np.where(occurs, _TRACE, _TRACE**3))
    mean = smoothed / smoothed.sum(axis, keepdims=True)
    return Estimate(mean, mean, float(xlogy(prior, mean).sum()) if prior.any() else 0.0)


def _variational(counts: Floats, prior: Floats, axis: int) -> Estimate:
    posterior = counts + prior
    total = posterior.sum(axis, keepdims=True)
    expected_log = digamma(posterior) - digamma(total)
    n_shared = posterior.size // prior.size
    divergence = (
        np.sum(counts * expected_log)
        - (gammaln(posterior).sum() - gammaln(total).sum())
        + (gammaln(prior).sum() - gammaln(prior.sum(axis)).sum()) * n_shared
    )
    return Estimate(np.exp(expected_log), posterior / total, -float(divergence))
