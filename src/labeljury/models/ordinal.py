"""The model of ordered classes."""

from dataclasses import dataclass

from labeljury.core.dataset import Dataset
from labeljury.core.registry import register
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.fitting import fit_em
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.confusion import Confusion, pseudo_votes, require_room_for_matrices
from labeljury.models.parts.frequencies import Frequencies
from labeljury.models.parts.ordinal import OrdinalWorkers


@register
@dataclass(frozen=True, kw_only=True)
class Ordinal(IterativeModel):
    """Assumes ordered classes, in which near misses are likelier than far ones.

    Each worker has a precision, and a leniency: a tendency to rate above or below the truth.
    """

    name = "ordinal"
    citation = "a latent class model for ordered classes"

    def _fit(self, data: Dataset) -> EMFit:
        data.require_order()
        require_room_for_matrices(data)
        answers = Confusion(pseudo_votes(data.n_classes, 0, 0), "ml", data.n_votes)
        workers = OrdinalWorkers(answers, data.class_values)
        model = LatentClassModel(Frequencies("map"), workers)
        return fit_em(model, data, self._em_options(data), self.name)
