"""The model of ordered classes."""

from dataclasses import dataclass
from typing import ClassVar

from labeljury.core.registry import register
from labeljury.engine.problem import Problem
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.confusion import Confusion, pseudo_votes, require_room_for_matrices
from labeljury.models.parts.frequencies import Frequencies
from labeljury.models.parts.ordinal import OrdinalWorkers
from labeljury.models.plan import Plan


@register
@dataclass(frozen=True, kw_only=True)
class Ordinal(IterativeModel):
    """Near misses are likelier than far ones, and each worker has a precision and a leniency."""

    name: ClassVar[str] = "ordinal"
    citation: ClassVar[str] = "a latent class model for ordered classes"

    def _fit(self, problem: Problem) -> EMFit:
        votes = problem.votes
        votes.require_order()
        require_room_for_matrices(votes)
        answers = Confusion(pseudo_votes(votes.n_classes, 0, 0), "ml", votes.n_votes)
        workers = OrdinalWorkers(answers, votes.class_values)
        return Plan(LatentClassModel(Frequencies("map"), workers), self._schedule(votes)).run(
            problem, self.name
        )
