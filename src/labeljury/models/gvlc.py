"""GVLC (Audhkhasi and Narayanan, 2012), and Raykar's model (2010), its case of one region."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from labeljury.core.registry import register
from labeljury.core.settings import check_choice, check_number, check_whole
from labeljury.data.arrays import Floats
from labeljury.data.errors import count, warn
from labeljury.models.features.model import FeatureModel
from labeljury.models.features.pipeline import FeaturePipeline
from labeljury.models.features.prepared import Choice, Prepared
from labeljury.models.features.preprocessing import Preprocessing, Projection
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.base import TruthPart
from labeljury.models.parts.confusion import Confusion, pseudo_votes, require_room_for_matrices
from labeljury.models.parts.mixture import Layout, Mixture
from labeljury.models.parts.regional import Regional

_TASKS_A_REGION = 50


@register
@dataclass(frozen=True, kw_only=True)
class Raykar(FeatureModel):
    """Dawid-Skene with a classifier of the features in place of the class frequencies.

    Each row of a worker's confusion matrix starts with `shrinkage` pseudo-votes, spread as that
    worker's votes are against the majority. With 0, the fit is by maximum likelihood.
    """

    name: ClassVar[str] = "raykar"
    citation: ClassVar[str] = "the model of Raykar et al. (2010)"

    def _pipeline(self, preprocessing: Preprocessing, sample: Floats) -> FeaturePipeline:
        return FeaturePipeline(preprocessing)

    def _own_candidates(self, prepared: Prepared) -> tuple[Sequence[int], Sequence[float]]:
        return [1], [10.0, 3.0] if self.tune == "votes" else [10.0, 1.0, 0.0]

    def _latent_class_model(
        self, prepared: Prepared, choice: Choice, classes: TruthPart[Any, Any]
    ) -> LatentClassModel:
        data = prepared.data
        require_room_for_matrices(data, choice.n_regions)
        prior = np.tile(choice.shrinkage * _global_matrices(prepared), choice.n_regions)
        return LatentClassModel(classes, Confusion(prior, "map", data.n_votes))


@register
@dataclass(frozen=True, kw_only=True)
class GVLC(Raykar):
    """Raykar's model with regions of feature space, and a confusion matrix for each worker in each.

    The regions are a mixture over the first `n_components` principal components of the continuous
    features, with "diagonal" or "full" `covariance`, and over the categorical ones.
    """

    name: ClassVar[str] = "gvlc"
    citation: ClassVar[str] = "GVLC (Audhkhasi and Narayanan, 2012)"

    n_regions: Literal["auto"] | int | Sequence[int] = "auto"
    n_components: int = 8
    covariance: Literal["diagonal", "full"] = "diagonal"
    variance_floor: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        for value in self._listed("n_regions"):
            check_whole("n_regions, if not 'auto',", value, 1)
        check_whole("n_components", self.n_components, 1)
        check_choice("covariance", self.covariance, ("diagonal", "full"))
        check_number("variance_floor", self.variance_floor, 1e-9)

    def _pipeline(self, preprocessing: Preprocessing, sample: Floats) -> FeaturePipeline:
        projection = Projection.fit(sample[:, : preprocessing.n_continuous], self.n_components)
        n_kept = projection.axes.shape[1]
        layout = Layout(n_kept, preprocessing.level_counts, self.covariance == "full")
        return FeaturePipeline(preprocessing, projection, layout)

    def _own_candidates(self, prepared: Prepared) -> tuple[Sequence[int], Sequence[float]]:
        _, shrinkage = super()._own_candidates(prepared)
        asked = self._listed("n_regions")
        if asked and max(asked) > prepared.n_places:
            warn(
                f"n_regions={max(asked)} is more than the {count(prepared.n_places, 'place')} that "
                f"the tasks take in feature space, so at most {prepared.n_places} were used."
            )
        if not asked:
            most = max(prepared.n_train // _TASKS_A_REGION, 1)
            usual = (1, 2, 3, 4, 6, 8, 10) if self.tune == "votes" else range(1, 11)
            asked = tuple(min(n, most) for n in usual)
        return sorted({int(min(n, prepared.n_places)) for n in asked}), shrinkage

    def _latent_class_model(
        self, prepared: Prepared, choice: Choice, classes: TruthPart[Any, Any]
    ) -> LatentClassModel:
        assert prepared.pipeline.layout is not None
        regions = Mixture(
            prepared.pipeline.layout, prepared.centres(choice.n_regions), self.variance_floor
        )
        return super()._latent_class_model(prepared, choice, Regional(regions, classes))


def _global_matrices(prepared: Prepared) -> Floats:
    """Shape [worker, given, true], against the majority.

    A sparse worker's matrix has empty rows, so each row gains a few votes spread as the crowd's.
    """
    counts, n_classes = prepared.first_counts, prepared.data.n_classes
    crowd = counts.sum(axis=0) + pseudo_votes(n_classes, 2, 1 / max(n_classes - 1, 1))
    smoothed = counts + 3 * crowd / crowd.sum(axis=1, keepdims=True)
    matrices: Floats = smoothed / smoothed.sum(axis=1, keepdims=True)
    return matrices
