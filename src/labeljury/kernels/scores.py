"""The passes of models in which a vote adds to the score of its own class alone.

They take time in proportion to votes + tasks x classes, and no memory for pairs of classes.
"""

import math

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.kernels.compile import helper, kernel

MAX_LOG_EASE = 30.0


@helper
def _to_posterior(posterior: Floats, task: int, prior: Floats) -> float:
    """Turn a row of scores into prior x exp(score), normalised. Returns the log of its total."""
    row = task if len(prior) > 1 else 0
    top = -math.inf
    for k in range(posterior.shape[1]):
        if prior[row, k] > 0:
            top = max(top, posterior[task, k])
    total = 0.0
    for k in range(posterior.shape[1]):
        score = posterior[task, k]
        posterior[task, k] = prior[row, k] * (math.exp(score - top) if score < top else 1.0)
        total += posterior[task, k]
    for k in range(posterior.shape[1]):
        posterior[task, k] /= total
    return top + math.log(total)


@kernel
def coin_pass(
    offsets: Ints,
    worker: Ints,
    label: Ints,
    prior: Floats,
    log_right: Floats,
    log_wrong: Floats,
    posterior: Floats,
    n_right: Floats,
) -> float:
    """Add to a zeroed `posterior` and to `n_right`, and return the log-likelihood.

    `log_right` and `log_wrong` are the log chance of a vote when it is, and is not, the true
    class. Like `n_right` they are [worker, given], or [worker, 1] if the answer does not matter.
    """
    by_label = log_right.shape[1] > 1
    log_likelihood = 0.0
    for task in range(len(offsets) - 1):
        for vote in range(offsets[task], offsets[task + 1]):
            who, column = worker[vote], label[vote] * by_label
            posterior[task, label[vote]] += log_right[who, column] - log_wrong[who, column]
            log_likelihood += log_wrong[who, column]
        log_likelihood += _to_posterior(posterior, task, prior)
        for vote in range(offsets[task], offsets[task + 1]):
            n_right[worker[vote], label[vote] * by_label] += posterior[task, label[vote]]
    return log_likelihood


@kernel
def glad_pass(
    offsets: Ints,
    worker: Ints,
    label: Ints,
    prior: Floats,
    ability: Floats,
    log_ease: Floats,
    ease_mean: Floats,
    ease_precision: Floats,
    handicap: float,
    posterior: Floats,
    ease_step: Floats,
    sums: Floats,
    chances: Floats,
) -> float:
    """One GLAD pass, in which a vote is right with chance sigmoid(ability x ease - handicap).

    Adds to a zeroed `posterior`, fills `ease_step` with each log ease's Newton step, and returns
    the log-likelihood. `sums[worker]` gains the gradient and curvature of the ability, and the
    expected number of right votes. The gradient looks ahead to the ease's step; otherwise both
    would correct the same residual, and overshoot. `chances` is scratch for one task's votes.
    """
    log_others = math.log(max(posterior.shape[1] - 1, 1))
    log_likelihood = 0.0
    divisor = 1.0
    for task in range(len(offsets) - 1):
        first, last = offsets[task], offsets[task + 1]
        ease = math.exp(min(log_ease[task], MAX_LOG_EASE))
        for vote in range(first, last):
            logit = ability[worker[vote]] * ease - handicap
            small = math.exp(-abs(logit))
            chances[vote - first] = (1.0 if logit > 0 else small) / (1 + small)
            posterior[task, label[vote]] += logit + log_others
            log_likelihood -= max(logit, 0.0) + log_others
            divisor *= 1 + small
            if divisor > 1e200:
                log_likelihood -= math.log(divisor)
                divisor = 1.0
        log_likelihood += _to_posterior(posterior, task, prior)

        gradient = 0.0
        curvature = 0.0
        for vote in range(first, last):
            skill, chance = ability[worker[vote]] * ease, chances[vote - first]
            gradient += (posterior[task, label[vote]] - chance) * skill
            curvature += chance * (1 - chance) * skill * skill
        curvature += max(-gradient, 0.0) + ease_precision[task]
        gradient -= (log_ease[task] - ease_mean[task]) * ease_precision[task]
        step = min(max(gradient / curvature, -1.0), 1.0)
        ease_step[task] = step

        for vote in range(first, last):
            who, chance = worker[vote], chances[vote - first]
            slope = chance * (1 - chance) * ease
            residual = posterior[task, label[vote]] - chance - slope * ability[who] * step
            sums[who, 0] += residual * ease
            sums[who, 1] += slope * ease
            sums[who, 2] += chance
    return log_likelihood - math.log(divisor)


@kernel
def yan_pass(
    offsets: Ints,
    worker: Ints,
    label: Ints,
    prior: Floats,
    inputs: Floats,
    weights: Floats,
    posterior: Floats,
    gradient: Floats,
    curvature: Floats,
    n_right: Floats,
    chances: Floats,
) -> float:
    """One pass in which a vote is right with chance sigmoid(weights[worker] . inputs[task]).

    Adds to a zeroed `posterior`, to each worker's `gradient`, to the lower triangle of their
    `curvature` and to `n_right`. Returns the log-likelihood. `chances` is scratch.
    """
    log_others = math.log(max(posterior.shape[1] - 1, 1))
    log_likelihood = 0.0
    for task in range(len(offsets) - 1):
        first, last = offsets[task], offsets[task + 1]
        for vote in range(first, last):
            logit = 0.0
            for i in range(inputs.shape[1]):
                logit += weights[worker[vote], i] * inputs[task, i]
            small = math.exp(-abs(logit))
            chances[vote - first] = (1.0 if logit > 0 else small) / (1 + small)
            posterior[task, label[vote]] += logit + log_others
            log_likelihood -= max(logit, 0.0) + math.log1p(small) + log_others
        log_likelihood += _to_posterior(posterior, task, prior)
        for vote in range(first, last):
            who, chance = worker[vote], chances[vote - first]
            n_right[who] += chance
            for i in range(inputs.shape[1]):
                gradient[who, i] += (posterior[task, label[vote]] - chance) * inputs[task, i]
                slope = chance * (1 - chance) * inputs[task, i]
                for j in range(i + 1):
                    curvature[who, i, j] += slope * inputs[task, j]
    return log_likelihood


@kernel
def average_pass(
    offsets: Ints,
    worker: Ints,
    label: Ints,
    held: Array,
    precision: Floats,
    mean: Floats,
    scores: Floats,
    squares: Floats,
    n_right: Floats,
    weights: Floats,
) -> None:
    """One BWA pass. Each task's scores, unless `held`, become the weighted average of `mean` and
    its votes. `squares[worker, class]` gains the squared errors, and `n_right` counts the votes for
    a top score. `weights` is scratch for one row.
    """
    n_classes = scores.shape[1]
    for task in range(len(offsets) - 1):
        first, last = offsets[task], offsets[task + 1]
        if not held[task]:
            for k in range(n_classes):
                scores[task, k], weights[k] = mean[k], 1.0
            for vote in range(first, last):
                scores[task, label[vote]] += precision[worker[vote], label[vote]]
                for k in range(n_classes):
                    weights[k] += precision[worker[vote], k]
            for k in range(n_classes):
                scores[task, k] /= weights[k]
        top = 0.0
        for k in range(n_classes):
            top = max(top, scores[task, k])
        for vote in range(first, last):
            n_right[worker[vote]] += scores[task, label[vote]] >= top - 1e-9
            for k in range(n_classes):
                squares[worker[vote], k] += (scores[task, k] - (k == label[vote])) ** 2
