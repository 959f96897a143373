"""Estimating categorical distributions from soft counts: by ML, MAP or variational Bayes."""

from typing import Literal, NamedTuple

import numpy as np

from labeljury.data.arrays import Floats
from labeljury.data.records import record
from labeljury.kernels.gamma import gamma_terms
from labeljury.models.parts.base import appended

Method = Literal["ml", "map", "variational"]
METHODS = ("ml", "map", "variational")

_TRACE = 1e-10


@record("Estimate", log_prior="penalty")
class Estimate(NamedTuple):
    weight: Floats
    """What the E-step multiplies by: the probability, or exp E[log probability]."""
    mean: Floats
    log_prior: float

    def appended(self, row: Floats, n: int) -> "Estimate":
        """Return the estimate with `n` more workers, whose probabilities are `row`."""
        return self._replace(weight=appended(self.weight, row, n), mean=appended(self.mean, row, n))


def estimate(counts: Floats, prior: Floats, method: Method, axis: int = -1) -> Estimate:
    """Estimate distributions along `axis`. `prior` holds pseudo-counts, and broadcasts to `counts`.

    The prior is Dirichlet(1 + prior) for "map", and Dirichlet(prior) for "variational".
    """
    if method == "variational":
        return _variational(counts, prior, axis)
    # An outcome that has occurred keeps a trace of probability everywhere, so that no state is
    # ruled out for good and no row is 0/0.
    smoothed = counts + prior
    occurs = counts.any(axis=-1, keepdims=True) if axis != -1 else True
    smoothed = np.maximum(smoothed, np.where(occurs, _TRACE, _TRACE**3))
    mean = smoothed / smoothed.sum(axis, keepdims=True)
    return Estimate(mean, mean, float(np.sum(prior * np.log(mean))) if prior.any() else 0.0)


def _variational(counts: Floats, prior: Floats, axis: int) -> Estimate:
    posterior = counts + prior
    total = posterior.sum(axis, keepdims=True)
    digammas, log_gammas = _gamma_terms(posterior)
    total_digammas, log_totals = _gamma_terms(total)
    expected_log = digammas - total_digammas
    log_beta_prior = _gamma_terms(prior)[1] - _gamma_terms(prior.sum(axis))[1]
    divergence = np.sum(counts * expected_log) - (log_gammas - log_totals)
    divergence += log_beta_prior * (posterior.size // prior.size)
    return Estimate(np.exp(expected_log), posterior / total, -float(divergence))


def _gamma_terms(values: Floats) -> tuple[Floats, float]:
    flat = np.ascontiguousarray(values, np.float64).ravel()
    digammas = np.empty_like(flat)
    log_gammas = gamma_terms(flat, digammas)
    return digammas.reshape(np.shape(values)), log_gammas
