"""GLAD (Whitehill, Ruvolo, Wu, Bergsma and Movellan, 2009)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.core.registry import register
from labeljury.core.settings import as_dict, by_class, check_choice, check_normal, keyed
from labeljury.data.arrays import Floats
from labeljury.data.errors import SettingError
from labeljury.engine.passes import TaskInputs, no_inputs
from labeljury.engine.random import uniforms, worker_keys
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.fitting import fit_em
from labeljury.models.latent_class import LatentClassModel, ModelParams
from labeljury.models.parts.base import TruthPart
from labeljury.models.parts.frequencies import TASK_PRIOR, FixedPrior, Frequencies, uniform
from labeljury.models.parts.glad import EASE_PRIOR, FIRST_EASE, GladParams, GladWorkers

Normal = tuple[float, float]
"""A mean and a standard deviation."""
ByClass = Mapping[Any, float] | Sequence[float]


@register
@dataclass(frozen=True, kw_only=True)
class GLAD(IterativeModel):
    """Assumes that a vote is right with chance sigmoid(the worker's ability x the task's ease).

    A task's difficulty is 1 / ease. A worker of negative ability is an adversary, whose votes
    count against the class they name; `adversaries=False` keeps abilities at 0 or above.

    `ability_prior` and `ease_prior` are the (mean, standard deviation) of normal priors on ability
    and log ease. `worker_priors` and `ease_priors` replace them for the workers and tasks named.
    `class_prior` is "uniform", "learned" or a probability for each class; `task_priors` replaces
    it for the tasks that it names.

    With `zero_at_chance`, ability 0 means guessing among all the classes; without it, being right
    half the time. With two classes these are the same. `start="random"` starts from the paper's
    random values (section 4.1) instead of the priors' means.
    """

    name = "glad"
    citation = "GLAD (Whitehill et al., 2009)"

    ability_prior: Normal = (1.0, 1.0)
    ease_prior: Normal = (1.0, 1.0)
    class_prior: Literal["uniform", "learned"] | ByClass = "uniform"
    worker_priors: Mapping[Any, Normal] | None = None
    ease_priors: Mapping[Any, Normal] | None = None
    task_priors: Mapping[Any, ByClass] | None = None
    adversaries: bool = True
    zero_at_chance: bool = True
    start: Literal["prior", "random"] = "prior"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("ability_prior", "ease_prior"):
            check_normal(name, getattr(self, name))
            self._keep(**{name: tuple(getattr(self, name))})
        for name in ("worker_priors", "ease_priors", "task_priors"):
            self._keep(**{name: as_dict(name, getattr(self, name))})
        for name in ("worker_priors", "ease_priors"):
            for key, normal in (getattr(self, name) or {}).items():
                check_normal(f"{name}[{key!r}]", normal)
        if isinstance(self.class_prior, str):
            check_choice("class_prior", self.class_prior, ("uniform", "learned"))
            if self.class_prior == "learned" and self.task_priors:
                raise SettingError("task_priors needs a fixed class_prior, not 'learned'.")
        elif hasattr(self.class_prior, "items"):
            self._keep(class_prior=as_dict("class_prior", self.class_prior))
        check_choice("adversaries", self.adversaries, (True, False))
        check_choice("zero_at_chance", self.zero_at_chance, (True, False))
        check_choice("start", self.start, ("prior", "random"))

    def _fit(self, data: Dataset) -> EMFit:
        model, options, inputs = self._model(data), self._em_options(data), self._task_inputs(data)
        fitted = fit_em(model, data, options, self.name, inputs)
        workers, ability = cast(GladWorkers, model.workers), fitted.parameters.workers.ability
        is_reversed = _most_are_adversaries(ability, fitted.statistics.workers.curvature)
        if not is_reversed or self.worker_priors or self.ability_prior[0] < 0:
            return fitted
        if not workers.mirrors:
            # From a random start, the first steps can overshoot into a far worse optimum.
            again = replace(self, start="prior")._fit(data) if self.start == "random" else fitted
            return max(fitted, again, key=lambda fit: fit.convergence.history[-1])
        # The prior favours the mirror image with more total ability, which a few able adversaries
        # can tip the wrong way. Refit from the other image, in which most workers are honest.
        start = ModelParams(None, GladParams(-ability))
        mirrored = LatentClassModel(model.truth, replace(workers, mirrors=False), warm_start=start)
        return fit_em(mirrored, data, options, self.name, inputs)

    def _task_inputs(self, data: Dataset) -> TaskInputs:
        stores, seed = {}, self.seed
        if self.ease_priors:
            tasks, rows = keyed("ease_priors", self.ease_priors, data, "task")
            stores[EASE_PRIOR] = data.scatter(tasks, np.array(rows, float), self.ease_prior)
        if self.task_priors:
            tasks, rows = keyed("task_priors", self.task_priors, data, "task")
            priors = np.array([_distribution("task_priors", row, data) for row in rows])
            stores[TASK_PRIOR] = data.scatter(tasks, priors, np.nan)
        if self.start == "random":
            stores[FIRST_EASE] = data.partitions.map(
                lambda votes: 3 * uniforms(votes.task_ids.hashes, 1, seed, 1)[:, 0]
            )
        names = list(stores)
        empty = no_inputs(data)
        return empty.view(lambda _, *rows: dict(zip(names, rows, strict=True)), *stores.values())

    def _model(self, data: Dataset) -> LatentClassModel:
        ability_prior = np.tile(np.array(self.ability_prior, float), (data.n_workers, 1))
        if self.worker_priors:
            named, normals = keyed("worker_priors", self.worker_priors, data.worker_ids, "worker")
            ability_prior[named] = normals
        first_ability = ability_prior[:, 0].copy()
        if self.start == "random":
            first_ability = 4 * uniforms(data.partitions.sum(worker_keys), 1, self.seed, 0)[:, 0]
        handicap = math.log(max(data.n_classes - 1, 1)) if self.zero_at_chance else 0.0
        mirrors = data.n_classes == 2 and self.adversaries and not self._knows_classes(data)
        settings = ability_prior, self.ease_prior, self.adversaries, handicap
        workers = GladWorkers(*settings, data.votes_per_worker, first_ability, mirrors)
        return LatentClassModel(self._truth(data), workers)

    def _knows_classes(self, data: Dataset) -> bool:
        is_uniform = isinstance(self.class_prior, str) and self.class_prior == "uniform"
        return data.n_gold > 0 or bool(self.task_priors) or not is_uniform

    def _truth(self, data: Dataset) -> TruthPart[Any, Any]:
        if not isinstance(self.class_prior, str):
            return FixedPrior(_distribution("class_prior", self.class_prior, data))
        return Frequencies("map") if self.class_prior == "learned" else uniform(data.n_classes)


def _most_are_adversaries(ability: Floats, curvature: Floats) -> bool:
    """Compare the abilities two standard errors above and below 0. Chance puts 1 in 20 there."""
    is_clear = np.abs(ability) * np.sqrt(curvature) > 2
    return bool(np.sign(ability[is_clear]).sum() < -2 * math.sqrt(len(ability) / 20))


def _distribution(name: str, values: ByClass, data: Dataset) -> Floats:
    weights = by_class(name, values, data.class_ids)
    if not weights.any():
        raise SettingError(f"{name} gives every class 0. Give at least one a probability.")
    return weights / float(weights.sum())
