"""One sweep of the Gibbs sampler behind the intervals."""

import numpy as np

from labeljury.data.arrays import Floats, Ints
from labeljury.kernels.compile import kernel


@kernel
def draw_classes(
    offsets: Ints,
    worker: Ints,
    label: Ints,
    gold: Ints,
    draws: Floats,
    frequencies: Floats,
    accuracy: Floats,
    slips: Floats,
    drawn: Ints,
) -> None:
    """Fill `drawn` with a class sampled from each task's posterior, using the uniform `draws`.

    `accuracy` is [worker, true]. `slips[given, true]` is the distribution of wrong votes.
    """
    n_classes = len(frequencies)
    weight = np.empty(n_classes)
    for task in range(len(offsets) - 1):
        if gold[task] >= 0:
            drawn[task] = gold[task]
            continue
        total = 0.0
        for k in range(n_classes):
            weight[k] = frequencies[k]
            total += weight[k]
        for vote in range(offsets[task], offsets[task + 1]):
            voter, given = worker[vote], label[vote]
            scale = 1e100 if total < 1e-100 else 1.0
            total = 0.0
            for k in range(n_classes):
                right = accuracy[voter, k]
                weight[k] *= scale * (right if k == given else (1 - right) * slips[given, k])
                total += weight[k]
        k, remaining = 0, draws[task] * total - weight[0]
        while remaining > 0 and k < n_classes - 1:
            k += 1
            remaining -= weight[k]
        drawn[task] = k


@kernel
def count_drawn(
    offsets: Ints, worker: Ints, label: Ints, drawn: Ints, outcomes: Floats, pairs: Floats
) -> None:
    """Count votes into `outcomes[worker, true, (wrong, right)]` and `pairs[given, true]`."""
    for task in range(len(offsets) - 1):
        true = drawn[task]
        for vote in range(offsets[task], offsets[task + 1]):
            outcomes[worker[vote], true, int(label[vote] == true)] += 1
            pairs[label[vote], true] += 1
