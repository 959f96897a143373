"""The passes of models in which a vote adds to the score of its own class alone.

They take time in proportion to votes + tasks x classes, and no memory for pairs of classes.
"""

import math

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.kernels.compile import float_of_bits, helper, kernel, vectorised

MAX_LOG_EASE = 30.0
RUN = 1000  # the values worked on at once, few enough to stay in the processor's cache
_PAIRS = 64
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


@vectorised
def _to_binary_posteriors(scores: Floats, first_prior: float, second_prior: float) -> float:
    """Do `_to_posteriors` for two classes, on at most `_PAIRS` tasks so that nothing underflows."""
    tops, product = 0.0, 1.0
    for task in range(len(scores) // 2):
        first, second = scores[2 * task], scores[2 * task + 1]
        small = _exp(max(-abs(second - first), -700.0))
        tops += max(first, second)
        one = first_prior * (small if second > first else 1.0)
        other = second_prior * (1.0 if second > first else small)
        scores[2 * task], scores[2 * task + 1] = one / (one + other), other / (one + other)
        product *= one + other
    return tops + math.log(product)


@kernel
def _to_posteriors(posterior: Floats, start: int, stop: int, prior: Floats) -> float:
    """Turn scores into prior x exp(score), normalised. Return the sum of the log normalisers."""
    n_classes, log_total, product = posterior.shape[1], 0.0, 1.0
    if n_classes == 2 and len(prior) == 1 and min(prior[0, 0], prior[0, 1]) > 1e-4:
        for at in range(start, stop, _PAIRS):
            rows = posterior[at : min(at + _PAIRS, stop)].reshape(-1)
            log_total += _to_binary_posteriors(rows, prior[0, 0], prior[0, 1])
        return log_total
    for task in range(np.uint64(start), np.uint64(stop)):
        row, top = task if len(prior) > 1 else np.uint64(0), -math.inf
        for k in range(n_classes):
            top = max(top, posterior[task, k] if prior[row, k] > 0 else -math.inf)
        total, last_score, weight = 0.0, top, 1.0
        for k in range(n_classes):
            score = posterior[task, k]
            if score != last_score:  # among many classes, most have no vote and one score
                last_score, weight = score, math.exp(min(score - top, 0.0))
            posterior[task, k] = prior[row, k] * weight
            total += posterior[task, k]
        for k in range(n_classes):
            posterior[task, k] *= 1 / total
        log_total += top
        if min(total, product) < 1e-100:
            log_total, product = log_total + math.log(total) + math.log(product), 1.0
        else:
            product *= total
    return log_total + math.log(product)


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
    n_tasks, run = len(offsets) - 1, RUN // posterior.shape[1] + 1
    for start in range(0, n_tasks, run):
        stop = min(start + run, n_tasks)
        for task in range(start, stop):
            for vote in range(np.uint64(offsets[task]), np.uint64(offsets[task + 1])):
                voter, column = worker[vote], np.uint64(label[vote] * by_label)
                posterior[task, label[vote]] += log_right[voter, column] - log_wrong[voter, column]
                log_likelihood += log_wrong[voter, column]
        log_likelihood += _to_posteriors(posterior, start, stop, prior)
        for task in range(start, stop):
            for vote in range(np.uint64(offsets[task]), np.uint64(offsets[task + 1])):
                column = np.uint64(label[vote] * by_label)
                n_right[worker[vote], column] += posterior[task, label[vote]]
    return log_likelihood


@helper
def _exp(x: float) -> float:
    """Return exp(x) for x from -700 to 700. Unlike `math.exp`, it lets a loop be vectorised."""
    power = np.floor(x * 1.4426950408889634 + 0.5)
    rest, series = x - power * 0.6931471805599453, 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return float(series * float_of_bits((np.int64(power) + 1023) << 52))


@vectorised
def _fill_eases(log_ease: Floats, ease: Floats) -> None:
    for task in range(len(log_ease)):
        ease[task] = _exp(max(min(log_ease[task], MAX_LOG_EASE), -700.0))


@vectorised
def _fill_chances(skill: Floats, handicap: float, chances: Floats) -> float:
    """Fill `chances` for at most `RUN` votes, and return the sum of log(1 + exp(logit))."""
    positive, product = 0.0, 1.0
    for vote in range(len(skill)):
        logit = skill[vote] - handicap
        small = _exp(max(-abs(logit), -700.0))
        chances[vote] = (1.0 if logit > 0 else small) / (1 + small)
        positive += max(logit, 0.0)
        product *= 1 + small
    return positive + math.log(product)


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
    scratch: Floats,
) -> float:
    """Run one GLAD pass, in which a vote is right with chance sigmoid(ability x ease - handicap).

    Adds to a zeroed `posterior`, fills `ease_step` with each log ease's Newton step, and returns
    the log-likelihood. `sums[worker]` gains the gradient and curvature of the ability, and the
    expected number of right votes. The gradient allows for the ease's step; otherwise both would
    correct the same residual, and overshoot. `scratch` is [2, most votes on a task + `RUN`].
    """
    n_tasks, log_others = len(offsets) - 1, math.log(max(posterior.shape[1] - 1, 1))
    skill, chances = scratch[0], scratch[1]
    log_likelihood = -log_others * len(worker)
    _fill_eases(log_ease, ease_step)  # each is read before its step replaces it
    stop = 0
    while stop < n_tasks:
        # A run of tasks small enough to stay in the cache between these three loops.
        start, base = stop, np.uint64(offsets[stop])
        while stop < n_tasks and offsets[stop] - offsets[start] < RUN // 2:
            for vote in range(np.uint64(offsets[stop]), np.uint64(offsets[stop + 1])):
                skill[vote - base] = ability[worker[vote]] * ease_step[stop]
                posterior[stop, label[vote]] += skill[vote - base] + (log_others - handicap)
            stop += 1
        n_votes = offsets[stop] - offsets[start]
        for at in range(0, n_votes, RUN):
            end = min(at + RUN, n_votes)
            log_likelihood -= _fill_chances(skill[at:end], handicap, chances[at:end])
        log_likelihood += _to_posteriors(posterior, start, stop, prior)

        for task in range(start, stop):
            first, last = np.uint64(offsets[task]), np.uint64(offsets[task + 1])
            ease = ease_step[task]
            gradient, curvature = 0.0, 0.0
            for vote in range(first, last):
                logit, chance = skill[vote - base], chances[vote - base]
                gradient += (posterior[task, label[vote]] - chance) * logit
                curvature += chance * (1 - chance) * logit * logit
            curvature += max(-gradient, 0.0) + ease_precision[task]
            gradient -= (log_ease[task] - ease_mean[task]) * ease_precision[task]
            ease_step[task] = step = min(max(gradient / curvature, -1.0), 1.0)
            for vote in range(first, last):
                voter, chance = worker[vote], chances[vote - base]
                slope = chance * (1 - chance)
                residual = posterior[task, label[vote]] - chance - slope * skill[vote - base] * step
                sums[voter, 0] += residual * ease
                sums[voter, 1] += slope * ease * ease
                sums[voter, 2] += chance
    return log_likelihood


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
    """Run one pass in which a vote is right with chance sigmoid(weights[worker] . inputs[task]).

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
        log_likelihood += _to_posteriors(posterior, task, task + 1, prior)
        for vote in range(first, last):
            voter, chance = worker[vote], chances[vote - first]
            n_right[voter] += chance
            for i in range(inputs.shape[1]):
                gradient[voter, i] += (posterior[task, label[vote]] - chance) * inputs[task, i]
                slope = chance * (1 - chance) * inputs[task, i]
                for j in range(i + 1):
                    curvature[voter, i, j] += slope * inputs[task, j]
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
    """Run one BWA pass: set each task's scores, unless `held`, to an average of `mean` and votes.

    `squares[worker, class]` gains the squared errors, and `n_right` counts the votes for a top
    score. `weights` is scratch for one row.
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
