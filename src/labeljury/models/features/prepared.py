"""A problem whose features have become arrays, and the choices that a search makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from threadpoolctl import threadpool_limits

from labeljury.data.arrays import Array, Floats, Ints
from labeljury.engine.executors import Sharded
from labeljury.engine.problem import Problem
from labeljury.engine.random import uniforms
from labeljury.engine.shards import Shard, whole
from labeljury.models.em_fit import EMFit
from labeljury.models.features.fitted import train_mask
from labeljury.models.features.pipeline import FeaturePipeline
from labeljury.models.latent_class import LatentClassModel, guess_classes
from labeljury.models.parts.confusion import confusion_counts
from labeljury.models.parts.regional import RegionalParams
from labeljury.models.parts.softmax import DESIGN, TRAIN_MASK, Softmax, SoftmaxParams


class Choice(NamedTuple):
    n_regions: int
    shrinkage: float
    regularisation: float


class Grid(NamedTuple):
    """Each setting's candidates, the simplest model's first."""

    n_regions: Sequence[int]
    shrinkage: Sequence[float]
    regularisation: Sequence[float]


Build = Callable[["Prepared", Choice, Floats | None], LatentClassModel]
"""A model's parts for a choice, given any classifier weights to start from."""


def classifier_weights(fitted: EMFit) -> Floats:
    truth = fitted.parameters.truth
    classifier: SoftmaxParams = truth.classes if isinstance(truth, RegionalParams) else truth
    return classifier.weights


@dataclass(frozen=True, eq=False)
class Prepared:
    problem: Problem
    pipeline: FeaturePipeline
    per_task: Mapping[str, Array]
    seed: int
    positions: Floats
    """A sample of the tasks' places in the mixture's space, for k-means."""
    _centres: dict[int, Floats] = field(default_factory=dict)

    def subset(self, tasks: Ints) -> "Prepared":
        per_task = {name: values[tasks] for name, values in self.per_task.items()}
        return replace(self, problem=self.problem.subset(tasks), per_task=per_task)

    def for_whole(self, problem: Problem) -> "Prepared":
        """From a sample to the problem in parts, each of which makes its own inputs."""
        pipeline = self.pipeline

        def inputs(part: Problem) -> dict[str, Array]:
            assert part.features is not None
            with threadpool_limits(1):
                own = pipeline.inputs(part.features, part.votes.n_classes)
            return {**own, TRAIN_MASK: train_mask(part.votes, part.gold)}

        return replace(self, problem=problem, per_task=cast(Any, inputs))

    def shard(self, tasks: Ints) -> Shard:
        """Those tasks, without their gold."""
        some = self.subset(tasks)
        return whole(some.problem.votes, some.per_task)

    @cached_property
    def train_tasks(self) -> Ints:
        """The tasks that the classifier learns from, in an order set by their ids and the seed."""
        draws = uniforms(self.problem.votes.task_ids.hashes, 1, self.seed)[:, 0]
        tasks = np.flatnonzero(self.per_task[TRAIN_MASK] * self.per_task[DESIGN][:, 0])
        return tasks[np.argsort(draws[tasks], kind="stable")]

    @cached_property
    def frequencies(self) -> Floats:
        totals = self._initial_sums[1] + 1
        return totals / float(totals.sum())

    @cached_property
    def first_counts(self) -> Floats:
        """Shape [worker, given, true], against the shares of the votes."""
        return self._sharded.total(lambda s, *_: confusion_counts(s, guess_classes(s)), None, None)

    @cached_property
    def n_places(self) -> int:
        return len(np.unique(self.positions[:2000].round(9), axis=0)) if self.positions.size else 1

    def softmax(self, regularisation: float, first_weights: Floats | None) -> Softmax:
        return Softmax(regularisation, self._initial_sums[0], self.frequencies, first_weights)

    def centres(self, n_regions: int) -> Floats:
        """From k-means, the largest cluster first."""
        if n_regions == 1:
            return np.zeros((1, self.positions.shape[1]))
        if n_regions not in self._centres:
            from sklearn.cluster import KMeans

            clusters = KMeans(n_regions, n_init=3, random_state=self.seed % 2**32)
            sizes = np.bincount(clusters.fit_predict(self.positions), minlength=n_regions)
            self._centres[n_regions] = clusters.cluster_centers_[np.argsort(-sizes, kind="stable")]
        return self._centres[n_regions]

    @cached_property
    def _sharded(self) -> Sharded:
        return self.problem.sharded(self.per_task)

    @cached_property
    def _initial_sums(self) -> tuple[Floats, Floats]:
        """The design's inner products, and the votes' shares summed by class."""

        def sums(shard: Shard, latent: None, parameters: None) -> tuple[Floats, Floats]:
            design = shard.per_task[DESIGN][shard.per_task[TRAIN_MASK] > 0]
            return design.T @ design, guess_classes(shard).sum(axis=0)

        return self._sharded.total(sums, None, None)
