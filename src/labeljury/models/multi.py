"""The model of multi-select answers."""

from dataclasses import dataclass

from labeljury.core.dataset import Dataset
from labeljury.core.registry import register
from labeljury.core.settings import check_number
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.fitting import fit_em
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.confusion import Confusion, pseudo_votes, require_room_for_matrices
from labeljury.models.parts.contexts import MultiSelectWorkers, Prevalences


@register
@dataclass(frozen=True, kw_only=True)
class MultiSelect(IterativeModel):
    """Treats each option as a yes-or-no question with its own prevalence.

    A worker has a sensitivity and a specificity on each option. `shrinkage` pseudo-votes pull them
    toward that worker's rates over all options, adjusted for how hard the option is.
    """

    name = "multi-select"
    citation = "a latent class model for each option"
    kinds = ("multi",)

    shrinkage: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("shrinkage", self.shrinkage, above=True)

    def _fit(self, data: Dataset) -> EMFit:
        n_options = len(data.choices)
        require_room_for_matrices(data, n_options)
        plain = Confusion(pseudo_votes(2, 4, 1), "map", data.n_votes)
        workers = MultiSelectWorkers(plain, n_options, self.shrinkage, self.shrinkage)
        model = LatentClassModel(Prevalences(n_options), workers)
        return fit_em(model, data, self._em_options(data), self.name)
