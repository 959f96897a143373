"""The model of Yan et al. (2010)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from labeljury.core.registry import register
from labeljury.core.settings import check_whole
from labeljury.data.arrays import Floats
from labeljury.data.errors import count
from labeljury.data.memory import require_memory
from labeljury.models.features.model import FeatureModel
from labeljury.models.features.pipeline import FeaturePipeline
from labeljury.models.features.prepared import Choice, Prepared
from labeljury.models.features.preprocessing import Preprocessing, Projection
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.base import TruthPart
from labeljury.models.parts.yan import YanWorkers


@register
@dataclass(frozen=True, kw_only=True)
class Yan(FeatureModel):
    """Assumes that the class, and each worker's accuracy, are logistic functions of the features.

    The accuracy uses the first `n_components` principal components. `shrinkage` is the precision of
    a normal prior that pulls its slopes toward 0. See `FeatureModel` for the other settings.
    """

    name = "yan"
    citation = "the model of Yan et al. (2010)"

    n_components: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("n_components", self.n_components, 1)

    def _pipeline(self, preprocessing: Preprocessing, sample: Floats) -> FeaturePipeline:
        return FeaturePipeline(preprocessing, Projection.fit(sample, self.n_components))

    def _candidates(self, prepared: Prepared) -> tuple[Sequence[int], Sequence[float]]:
        return [1], [1000.0, 100.0, 10.0, 1.0]

    def _latent_class_model(
        self, prepared: Prepared, choice: Choice, classes: TruthPart[Any, Any]
    ) -> LatentClassModel:
        assert prepared.pipeline.projection is not None
        n_workers = prepared.data.n_workers
        n_inputs = 1 + prepared.pipeline.projection.axes.shape[1]
        what = f"Yan's model of {count(n_workers, 'worker')}"
        require_memory(8 * n_workers * n_inputs**2, what, "Lower n_components, or use one-coin.")
        return LatentClassModel(classes, YanWorkers(n_inputs, choice.shrinkage))
