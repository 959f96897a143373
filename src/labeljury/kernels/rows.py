"""Row by row arithmetic on [tasks, few] arrays, at which numpy is slow."""

import math

from labeljury.data.arrays import Floats, Ints
from labeljury.kernels.compile import kernel

_LOWEST = -200.0
"""The floor on a logit below its row's top, so that no probability is 0 and no product denormal."""


@kernel
def softmax_rows(values: Floats) -> float:
    """Turn logits into probabilities in place, and return the sum of the log normalisers."""
    log_total = 0.0
    for row in range(values.shape[0]):
        top = values[row, 0]
        for i in range(values.shape[1]):
            top = max(top, values[row, i])
        total = 0.0
        for i in range(values.shape[1]):
            values[row, i] = math.exp(max(values[row, i] - top, _LOWEST))
            total += values[row, i]
        for i in range(values.shape[1]):
            values[row, i] *= 1 / total
        log_total += top + math.log(total)
    return log_total


@kernel
def count_votes(offsets: Ints, worker: Ints, label: Ints, weights: Floats, counts: Floats) -> None:
    """Add each vote's worker's weight to `counts[task, class]`."""
    for task in range(len(offsets) - 1):
        for vote in range(offsets[task], offsets[task + 1]):
            counts[task, label[vote]] += weights[worker[vote]]


@kernel
def outer_rows(groups: Floats, classes: Floats, states: Floats) -> None:
    """Fill `states[row, group, class]` with the products."""
    for row in range(states.shape[0]):
        for g in range(states.shape[1]):
            for k in range(states.shape[2]):
                states[row, g, k] = groups[row, g] * classes[row, k]


@kernel
def marginal_rows(states: Floats, groups: Floats, classes: Floats) -> None:
    """Add the two margins of `states[row, group, class]` to `groups` and `classes`."""
    for row in range(states.shape[0]):
        for g in range(states.shape[1]):
            total = 0.0
            for k in range(states.shape[2]):
                total += states[row, g, k]
                classes[row, k] += states[row, g, k]
            groups[row, g] += total
