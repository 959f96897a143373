"""Valid tag sequences from a model that labelled each position alone."""

from collections.abc import Iterator

import numpy as np

from labeljury.data.fit import Fit, TaskBlock
from labeljury.data.kinds.sequence import SequenceVotes
from labeljury.models.chained import best_path


def decided_blocks(fit: Fit) -> Iterator[TaskBlock]:
    votes = fit.votes
    if not isinstance(votes, SequenceVotes) or votes.allowed.all():
        return fit.blocks()
    blocks = list(fit.blocks())
    if "label" not in blocks[0].columns:
        posterior = np.concatenate([block.posterior for block in blocks])
        paths = np.split(
            best_path(votes.starts, posterior, 1.0 * votes.allowed), [b.first for b in blocks[1:]]
        )
        blocks = [
            b._replace(columns={**b.columns, "label": path})
            for b, path in zip(blocks, paths, strict=True)
        ]
    return iter(blocks)
