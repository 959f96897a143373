"""The one-coin model."""

from dataclasses import dataclass

from labeljury.core.dataset import Dataset
from labeljury.core.registry import register
from labeljury.core.settings import check_number
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.fitting import fit_em
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.frequencies import Frequencies
from labeljury.models.parts.one_coin import OneCoinWorkers


@register
@dataclass(frozen=True, kw_only=True)
class OneCoin(IterativeModel):
    """Assumes that each worker has one accuracy, and spreads errors evenly over the other classes.

    Every worker starts with `prior_right` right and `prior_wrong` wrong pseudo-votes: the fit is
    the mode under a Beta(1 + prior_right, 1 + prior_wrong) prior.
    """

    name = "one-coin"
    citation = "a one-coin model"

    prior_right: float = 2.0
    prior_wrong: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("prior_right", self.prior_right)
        check_number("prior_wrong", self.prior_wrong)

    def _fit(self, data: Dataset) -> EMFit:
        workers = OneCoinWorkers(self.prior_right, self.prior_wrong, "map")
        model = LatentClassModel(Frequencies("map"), workers)
        return fit_em(model, data, self._em_options(data), self.name)
