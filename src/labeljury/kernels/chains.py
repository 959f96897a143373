"""Markov chains along sequences that lie end to end.

`transitions` is [previous state, state], with a last row for the start of a sequence.
"""

import math

import numpy as np

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.kernels.compile import kernel


@kernel
def forward_backward(
    starts: Array, emissions: Floats, transitions: Floats, posterior: Floats, n_transitions: Floats
) -> float:
    """Fill `posterior[position, state]`, add to `n_transitions`, and return the log-likelihood."""
    n, n_states = emissions.shape
    scale, log_likelihood = np.empty(n), 0.0
    for t in range(n):
        total = 0.0
        for s in range(n_states):
            reach = transitions[n_states, s]
            if not starts[t]:
                reach = 0.0
                for r in range(n_states):
                    reach += posterior[t - 1, r] * transitions[r, s]
            posterior[t, s] = reach * emissions[t, s]
            total += posterior[t, s]
        for s in range(n_states):
            posterior[t, s] /= total
        scale[t] = total
        log_likelihood += math.log(total)

    backward, ahead = np.ones(n_states), np.empty(n_states)
    for t in range(n - 1, -1, -1):
        for s in range(n_states):
            posterior[t, s] *= backward[s]
            ahead[s] = backward[s] * emissions[t, s] / scale[t]
        for r in range(n_states):
            if starts[t]:
                n_transitions[n_states, r] += posterior[t, r]
                backward[r] = 1.0
                continue
            backward[r] = 0.0
            for s in range(n_states):
                backward[r] += transitions[r, s] * ahead[s]
                n_transitions[r, s] += posterior[t - 1, r] * transitions[r, s] * ahead[s]
    return log_likelihood


@kernel
def viterbi(starts: Array, log_emissions: Floats, log_transitions: Floats, path: Ints) -> None:
    """Fill `path` with the likeliest sequence of states. Ties go to the lower state."""
    n, n_states = log_emissions.shape
    score, source = np.empty((n, n_states)), np.zeros((n, n_states), np.int32)
    for t in range(n):
        for s in range(n_states):
            best = log_transitions[n_states, s] if starts[t] else -math.inf
            for r in range(0 if starts[t] else n_states):
                if score[t - 1, r] + log_transitions[r, s] > best:
                    best, source[t, s] = score[t - 1, r] + log_transitions[r, s], r
            score[t, s] = best + log_emissions[t, s]
    for t in range(n - 1, -1, -1):
        is_last = t == n - 1 or starts[t + 1]
        path[t] = np.argmax(score[t]) if is_last else source[t + 1, path[t + 1]]
