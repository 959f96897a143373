"""BWA (Li, Rubinstein and Cohn, WWW 2019)."""

from dataclasses import dataclass

from labeljury.core.dataset import Dataset
from labeljury.core.registry import register
from labeljury.core.settings import check_number
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.fitting import fit_em
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.bwa import BwaWorkers
from labeljury.models.parts.frequencies import uniform


@register
@dataclass(frozen=True, kw_only=True)
class BWA(IterativeModel):
    """Scores each class by a weighted average of the votes. Workers who err less weigh more.

    `prior_strength` is the number of pseudo-votes, at the crowd's error rate, that every worker
    starts with. The probabilities are normalised scores, and are not calibrated.
    """

    name = "bwa"
    citation = "BWA (Li, Rubinstein and Cohn, 2019)"
    estimates_accuracy = False

    prior_strength: float = 15.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("prior_strength", self.prior_strength, above=True)

    def _fit(self, data: Dataset) -> EMFit:
        model = LatentClassModel(uniform(data.n_classes), BwaWorkers(self.prior_strength))
        return fit_em(model, data, self._em_options(data), self.name)
