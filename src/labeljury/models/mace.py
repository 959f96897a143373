"""MACE (Hovy, Berg-Kirkpatrick, Vaswani and Hovy, 2013)."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.core.registry import register
from labeljury.core.settings import check_number, check_whole
from labeljury.data.arrays import Floats
from labeljury.data.counts import shares
from labeljury.data.records import record
from labeljury.engine.random import uniforms
from labeljury.engine.shards import Shard
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.fitting import fit_em, task_hashes
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.frequencies import FixedPrior
from labeljury.models.parts.mace import MaceWorkers
from labeljury.models.parts.subtypes import KEYS


@register
@dataclass(frozen=True, kw_only=True)
class MACE(IterativeModel):
    """Assumes that a worker either knows the answer or guesses, whatever the true class.

    The chance of knowing is the worker's `competence`, with a Beta prior whose two parameters
    `knowing_prior` gives as one number or a pair. Each worker has a distribution of guesses, with a
    symmetric Dirichlet(`guess_prior`). Classes are equally likely. The fit is variational, and the
    best of `n_restarts` starts is kept.
    """

    name = "mace"
    citation = "MACE (Hovy et al., 2013)"

    n_restarts: int = 4
    knowing_prior: float | tuple[float, float] = 0.5
    guess_prior: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("n_restarts", self.n_restarts, 1)
        is_pair = isinstance(self.knowing_prior, list | tuple) and len(self.knowing_prior) == 2
        for value in cast(Any, self.knowing_prior) if is_pair else [self.knowing_prior]:
            check_number("knowing_prior", value, above=True)
        check_number("guess_prior", self.guess_prior, above=True)

    def _fit(self, data: Dataset) -> EMFit:
        truth = RandomInitPrior(np.full(data.n_classes, 1 / data.n_classes), self.seed)
        model = LatentClassModel(truth, MaceWorkers(self.knowing_prior, self.guess_prior))
        options = replace(self._em_options(data), n_restarts=self.n_restarts)
        inputs = task_hashes(data) if self.n_restarts > 1 else None
        return fit_em(model, data, options, self.name, inputs)


@record("ShakenPrior")
@dataclass(frozen=True, eq=False)
class RandomInitPrior(FixedPrior):
    """Every restart but the first reweights each task's votes at random."""

    seed: int

    def initial_posterior(self, shard: Shard, classes: Floats, restart: int) -> Floats:
        if not restart or KEYS not in shard.per_task:
            return classes
        draws = uniforms(shard.per_task[KEYS], shard.n_classes, self.seed, restart)
        return shares(classes * np.log(draws) ** 2, 0.0)
