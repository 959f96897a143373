"""Plackett-Luce: a ballot is a series of choices, each among the items not yet ranked."""

import math

import numpy as np

from labeljury.data.arrays import Floats, Ints
from labeljury.kernels.compile import kernel


@kernel
def choice_pass(
    bounds: Ints, rank: Floats, utility: Floats, gradient: Floats, strength: Floats, reach: Floats
) -> float:
    """Fill the `gradient` by each row's `utility`, and return the log-likelihood.

    Tied rows are each chosen from the same set (Breslow). A tie at the bottom, of m rows, counts as
    m - 1 choices, and unranked rows as none. The curvature between rows a <= b of a ballot is
    `strength[a] * strength[b] * reach[a]`.
    """
    log_likelihood, left = 0.0, np.empty(len(rank))
    for ballot in range(len(bounds) - 1):
        first, last = bounds[ballot], bounds[ballot + 1]
        top, total = utility[first:last].max(), 0.0
        for row in range(last - 1, first - 1, -1):
            strength[row] = math.exp(max(utility[row] - top, -300.0))
            total += strength[row]
            left[row] = total
        start, exposure, squared = first, 0.0, 0.0
        while start < last:
            stop = start + 1
            while stop < last and rank[stop] == rank[start]:
                stop += 1
            n_choices = 0 if math.isinf(rank[start]) else stop - start - (stop == last)
            exposure += n_choices / left[start]
            squared += n_choices / left[start] ** 2
            weight = n_choices / (stop - start)
            for row in range(start, stop):
                log_likelihood += weight * math.log(strength[row] / left[start])
                gradient[row], reach[row] = weight - strength[row] * exposure, squared
            start = stop
    return log_likelihood
