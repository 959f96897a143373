"""The fitted transformation from a task's features to the per-task inputs of a feature model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labeljury.core.features import TaskFeatures
from labeljury.data.arrays import Array, Floats
from labeljury.data.records import record
from labeljury.models.features.classifier import mean_prediction
from labeljury.models.features.preprocessing import Preprocessing, Projection
from labeljury.models.parts.frequencies import TASK_PRIOR
from labeljury.models.parts.mixture import TERMS, Layout
from labeljury.models.parts.softmax import DESIGN
from labeljury.models.parts.yan import COMPONENTS


@record("Space")
@dataclass(frozen=True, eq=False)
class FeaturePipeline:
    preprocessing: Preprocessing
    projection: Projection | None = None
    layout: Layout | None = None
    """With a layout, the projection feeds a mixture; without one, the workers' accuracies."""
    classifiers: Sequence[Any] = ()
    """A user's classifier, fitted on each fold."""

    def inputs(self, features: TaskFeatures, n_classes: int) -> dict[str, Array]:
        design = self.preprocessing.design(features)
        inputs = self.inputs_of(design)
        if self.classifiers:
            inputs[TASK_PRIOR] = mean_prediction(self.classifiers, design, n_classes)
        return inputs

    def inputs_of(self, design: Floats) -> dict[str, Array]:
        if self.projection is None:
            return {DESIGN: design}
        present, end = design[:, :1], 1 + len(self.projection.mean)
        projected = self.projection.apply(design[:, 1:end], present)
        if self.layout is None:
            return {DESIGN: design, COMPONENTS: np.hstack([np.ones_like(present), projected])}
        return {DESIGN: design, TERMS: self.layout.terms(present, projected, design[:, end:])}
