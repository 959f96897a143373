"""The default model."""

from dataclasses import dataclass
from typing import ClassVar

from labeljury.models.base import IterativeModel, Problem
from labeljury.models.dawid_skene import DawidSkene
from labeljury.models.fitted import Fitted


@dataclass(frozen=True, kw_only=True)
class Auto(IterativeModel):
    """The model to use when in doubt: variational Dawid-Skene."""

    name: ClassVar[str] = "auto"

    def _fit(self, problem: Problem) -> Fitted:
        model = DawidSkene(method="variational", max_iter=self.max_iter, tol=self.tol)
        return model._fit(problem)
