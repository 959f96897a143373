"""The model of soft votes and of ranked classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.core.fit import FitState
from labeljury.core.registry import register
from labeljury.data.arrays import Array, Floats
from labeljury.data.records import record
from labeljury.engine.passes import sum_shards
from labeljury.engine.shards import Shard
from labeljury.models.auto.blend import Blend
from labeljury.models.auto.calibration import Calibration
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.features.fitted import FeatureFit
from labeljury.models.fitting import fit_em
from labeljury.models.gvlc import GVLC
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.confusion import Confusion, default_prior, require_room_for_matrices
from labeljury.models.parts.frequencies import FixedPrior, Frequencies
from labeljury.models.parts.frozen import Frozen
from labeljury.models.parts.recalibration import Recalibration
from labeljury.stats.policy import POLICY
from labeljury.stats.posteriors import stated_chances, sum_with_posteriors

_PILOT_ITERATIONS = 15
_INDEPENDENT, _MOST_CORRELATION = 0.25, 0.7
"""A correlation of errors up to the first counts as 0, and the second caps it. Set on real data."""


@record("SoftFit", data="votes")
@dataclass(frozen=True, eq=False)
class SoftFit(Blend):
    """A blend with one member, which exists to apply the calibration."""

    def worker_columns(self) -> Mapping[str, Array]:
        sharpness = self.members[Soft.name].worker_columns()["sharpness"]
        return {"accuracy": super().worker_columns()["accuracy"], "sharpness": sharpness}


@register
@dataclass(frozen=True, kw_only=True)
class Soft(IterativeModel):
    """Recalibrates each worker's probabilities, without gold, and then multiplies them.

    The product is flattened if the workers' errors are correlated. With features, GVLC finds a
    classifier and regions, and the recalibration differs by region.
    """

    name = "soft"
    citation = "a product of the workers' recalibrated probabilities"
    kinds = ("soft", "ranked-classes")
    uses_features = True

    tol: float = 1e-6

    def _fit(self, data: Dataset) -> SoftFit:
        hard = None
        if data.has("features"):
            hard = GVLC(seed=self.seed, max_iter=self.max_iter, tol=self.tol)._fit(data)
        pilot = replace(self, max_iter=_PILOT_ITERATIONS)._recalibrated(data, None, 0.0)
        inferred = max(_residual_correlation(pilot, f) for f in (stated_chances, _confidence))
        correlation = min(POLICY.soft_correlation * inferred, _MOST_CORRELATION)
        reason = "The workers share errors, so recalibrated each against the others"
        if correlation <= _INDEPENDENT:
            correlation = 0.0
            reason = "The workers err independently, so multiplied their recalibrated votes"
        members = {self.name: self._recalibrated(data, hard, correlation)}
        group = np.arange(data.n_workers)
        return SoftFit(data, group, members, {self.name: 1}, Calibration(correlation), reason)

    def _recalibrated(self, data: Dataset, hard: FeatureFit | None, correlation: float) -> EMFit:
        """Fit the recalibration, reusing the classifier and regions of any GVLC fit, `hard`."""
        options = self._em_options(data)
        if hard is not None:
            workers = Recalibration(cast(Confusion, hard.model.workers), correlation)
            model = LatentClassModel(Frozen(hard.model.truth, hard.parameters.truth), workers)
            return hard.with_run(fit_em(model, data, options, self.name, hard.per_task))
        require_room_for_matrices(data)
        prior = default_prior(data.n_classes)
        workers = Recalibration(Confusion(prior, "map", data.n_votes), correlation)
        totals = sum_shards(data, lambda shard: stated_chances(shard).sum(axis=0)) + 1
        truth = FixedPrior(totals / totals.sum()) if correlation else Frequencies("map")
        return fit_em(LatentClassModel(truth, workers), data, options, self.name)


def _confidence(shard: Shard) -> Floats:
    """Return each vote's top probability. Workers who are sure together share their evidence."""
    return np.asarray(stated_chances(shard).max(axis=1, keepdims=True))


def _residual_correlation(fit: FitState, signal: Callable[[Shard], Floats]) -> float:
    """Return the correlation between two workers' signals, given the true class."""

    def by_worker(shard: Shard, posterior: Floats) -> Floats:
        sums, truth = np.zeros((2, shard.n_workers, shard.n_classes)), posterior[shard.task()]
        np.add.at(sums[0], shard.worker, truth * signal(shard))
        np.add.at(sums[1], shard.worker, truth)
        return sums

    totals, n_votes = sum_with_posteriors(by_worker, fit)
    means = totals / np.maximum(n_votes, 1e-12)

    def products(shard: Shard, posterior: Floats) -> tuple[float, float]:
        residuals = signal(shard) - means[shard.worker]
        total, squares = np.zeros((2, *posterior.shape))
        np.add.at(total, shard.task(), residuals)
        np.add.at(squares, shard.task(), residuals**2)
        possible = np.sum(posterior * squares, axis=1) @ np.maximum(np.diff(shard.offsets) - 1, 0)
        return float(np.sum(posterior * (total**2 - squares))), float(possible)

    shared, possible = sum_with_posteriors(products, fit)
    return max(shared / possible, 0.0) if possible > 1e-9 else 0.0
