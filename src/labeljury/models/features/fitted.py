"""A fitted feature model."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import polars as pl

from labeljury.core.features import TaskFeatures
from labeljury.core.fit import Regions
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Ints
from labeljury.data.records import record
from labeljury.engine.shards import GOLD
from labeljury.models.em_fit import EMFit
from labeljury.models.features.pipeline import FeaturePipeline
from labeljury.models.features.preprocessing import Projection
from labeljury.models.parts.recalibration import Recalibration
from labeljury.models.parts.regional import Regional
from labeljury.models.parts.softmax import TRAIN_MASK

Same = TypeVar("Same", bound=EMFit)


@record("FeatureFit", latent="local", pipeline="space")
@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureFit(EMFit):
    pipeline: FeaturePipeline
    sample: pl.DataFrame
    """The features of the tasks in `sampled`, kept to describe the regions."""
    sampled: Ints

    @property
    def uses_features(self) -> bool:
        return bool(self.pipeline.preprocessing.encoders)

    def regions(self) -> Regions | None:
        if not isinstance(getattr(self.steps.truth, "within", self.steps.truth), Regional):
            return None
        n_regions, n_classes = self.steps.truth.n_groups, self.votes.n_classes
        shape = (self.votes.n_workers, n_classes, n_regions, n_classes)
        matrices, counts = self.parameters.workers, self.statistics.workers
        if isinstance(self.steps.workers, Recalibration):
            matrices, counts = matrices.answers, counts.answers
        confusion = matrices.mean.reshape(shape).transpose(0, 2, 3, 1)
        met = counts.reshape(shape).sum(axis=1)
        region = np.concatenate([block.columns["region"] for block in self.blocks()])
        marks = self.pipeline.preprocessing.marks(self.sample, region[self.sampled], n_regions)
        sample = TaskFeatures(self.sample, np.ones(len(self.sampled), bool))
        design = self.pipeline.preprocessing.design(sample)
        places = Projection.fit(design[:, 1:], 2).apply(design[:, 1:], design[:, :1])
        places = np.pad(places, ((0, 0), (0, 2 - places.shape[1])))
        sizes = np.bincount(region, minlength=n_regions)
        return Regions(sizes, marks, confusion, met, places, region[self.sampled])

    def with_run(self, run: EMFit) -> Self:
        """Another fit on the same features."""
        own = ("steps", "per_task", "parameters", "latent", "statistics", "convergence")
        return replace(self, **{name: getattr(run, name) for name in own})

    def without_data(self) -> Self:
        return replace(super().without_data(), sample=self.sample.clear(), sampled=self.sampled[:0])

    def without_votes(self) -> Self:
        """Its posterior is then the classifier's prior."""
        if self.parts is not None:
            return replace(self, parts=self.parts.view(_without_votes))
        return _without_votes(self)

    def _inputs(
        self, votes: Votes, features: TaskFeatures | None, gold: Ints | None = None
    ) -> dict[str, Array]:
        if features is None or not self.uses_features:
            present = np.full(votes.n_tasks, not self.uses_features)
            features = TaskFeatures(pl.DataFrame(), present)
        return {
            **self.pipeline.inputs(features, votes.n_classes),
            TRAIN_MASK: train_mask(votes, gold),
        }


def train_mask(votes: Votes, gold: Ints | None) -> Array:
    has_votes = np.diff(votes.offsets) > 0
    return 1.0 * (has_votes if gold is None else has_votes | (gold >= 0))


def _without_votes(fit: Same) -> Same:
    votes = replace(fit.votes.only(np.zeros(fit.votes.n_votes, bool)), abstentions=None)
    per_task = {name: values for name, values in fit.per_task.items() if name != GOLD}
    return replace(fit, votes=votes, per_task=per_task)
