"""Multinomial logistic regression with a normal prior, and its leave-one-out scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labeljury.data.arrays import Floats, Ints

_MOST_STEPS, _TOLERANCE = 50, 1e-3


class LogitFit(NamedTuple):
    weights: Floats
    held_out: Floats
    """Each row's scores, as a fit without that row would give them."""


def fit_logit(
    design: Floats, offset: Floats, label: Ints, scales: Sequence[tuple[float, float]]
) -> LogitFit:
    """Fit the scores `offset + design @ weights`, where `design` is [row, class, term].

    Each weight has a normal prior with mean 0. Its standard deviation is one of `scales`, each
    given with its prior weight. The fits are averaged by their evidence (Laplace's approximation).
    """
    design = design - design.mean(axis=1, keepdims=True)
    rows, weights, fits, evidence = np.arange(len(label)), np.zeros(design.shape[2]), [], []
    for scale, prior in scales:
        weights, objective, hessian = _newton(design, offset, label, scale, weights)
        evidence.append(np.log(prior) + objective - np.linalg.slogdet(hessian * scale**2)[1] / 2)
        fits.append(LogitFit(weights, _leave_one_out(design, offset, label, weights, hessian)))
    all_weights, held_out = map(np.array, zip(*fits, strict=True))
    # A row's own label must not help to choose the scale either.
    without_row = np.array(evidence) - log_softmax(held_out)[:, rows, label].T
    return LogitFit(
        softmax(np.array(evidence)) @ all_weights,
        np.einsum("ts,stk->tk", softmax(without_row), held_out),
    )


def _newton(
    design: Floats, offset: Floats, label: Ints, scale: float, weights: Floats
) -> tuple[Floats, float, Floats]:
    """Return the mode, the log posterior there, and minus its Hessian."""
    rows, flat = np.arange(len(label)), design.reshape(-1, design.shape[2])

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(offset + (flat @ weights).reshape(offset.shape))
        return float(logs[rows, label].sum() - weights @ weights / scale**2 / 2), np.exp(logs)

    objective, chances = evaluate(weights)
    for _ in range(_MOST_STEPS):
        root, gradients = _derivatives(design, chances, label)
        root, gradient = root.reshape(flat.shape), gradients.sum(axis=0) - weights / scale**2
        hessian = root.T @ root + np.eye(len(weights)) / scale**2
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < _TOLERANCE:
            break
        while (trial := evaluate(weights + step))[0] < objective:
            step /= 2
        weights, (objective, chances) = weights + step, trial
    return weights, objective, hessian


def _derivatives(design: Floats, chances: Floats, label: Ints) -> tuple[Floats, Floats]:
    """Return for each row a root of its information, [class, term], and its gradient."""
    centred = design - chances[:, None] @ design
    return centred * np.sqrt(chances)[..., None], centred[np.arange(len(label)), label]


def _leave_one_out(
    design: Floats, offset: Floats, label: Ints, weights: Floats, hessian: Floats
) -> Floats:
    """Take one Newton step from the mode with each row removed (Rad and Maleki, 2020)."""
    scores, (_, n_classes, n_terms) = offset + design @ weights, design.shape
    root, gradient = _derivatives(design, softmax(scores), label)
    if n_terms < n_classes:
        step = np.linalg.solve(hessian - root.swapaxes(1, 2) @ root, gradient[..., None])
    else:  # Woodbury's identity leaves a system the size of the classes
        inverse = np.linalg.inv(hessian)
        step, reach = (gradient @ inverse)[..., None], (root.reshape(-1, n_terms) @ inverse)
        reach = reach.reshape(root.shape).swapaxes(1, 2)
        step = step + reach @ np.linalg.solve(np.eye(n_classes) - root @ reach, root @ step)
    return np.asarray(scores - (design @ step)[..., 0])


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def softmax(scores: Floats) -> Floats:
    return np.exp(log_softmax(scores))
