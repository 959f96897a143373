"""Dawid-Skene and its one-coin form, by maximum likelihood."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from labeljury.compat.crowdkit.base import Aggregator, by_worker, index, losses, votes_of
from labeljury.core.dataset import Dataset
from labeljury.core.settings import check_choice
from labeljury.data.arrays import Floats
from labeljury.data.errors import InputError, quietly
from labeljury.engine.loop import EMOptions
from labeljury.engine.passes import Sharded, sum_shards
from labeljury.io.side_tables import with_side_tables
from labeljury.models.em_fit import EMFit
from labeljury.models.fitting import fit_em
from labeljury.models.latent_class import LatentClassModel, guess_classes
from labeljury.models.parts.confusion import Confusion, pseudo_votes, require_room_for_matrices
from labeljury.models.parts.frequencies import Frequencies
from labeljury.models.parts.one_coin import OneCoinWorkers
from labeljury.stats.posteriors import confusion_counts, sum_with_posteriors

_ATTRIBUTES = ("priors_", "errors_", "loss_history_")


@dataclass
class DawidSkene(Aggregator):
    n_iter: int = 100
    tol: float = 1e-5
    initial_error_strategy: str | None = None

    def fit(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> Self:
        check_choice(
            "initial_error_strategy", self.initial_error_strategy, (None, "assign", "addition")
        )
        if data.empty:
            return self._take_nothing(*_ATTRIBUTES)
        votes = _dataset(data, true_labels)
        require_room_for_matrices(votes)
        right, wrong = _pseudo_votes(votes)
        workers = Confusion(pseudo_votes(votes.n_classes, right, wrong), "map", votes.n_votes)
        model = LatentClassModel(Frequencies("ml"), workers)
        if self.initial_error_strategy is not None:
            model = self._started_from(initial_error, model, votes)
        counts = sum_with_posteriors(confusion_counts, self._run(model, votes))
        self.errors_ = _errors(votes, workers.m_step(None, counts, 1).mean, counts.any(axis=2))
        return self

    def _run(self, model: LatentClassModel, votes: Dataset) -> EMFit:
        options = EMOptions(max(self.n_iter, 1), max(self.tol, 0) * votes.n_votes)
        fit = fit_em(model, votes, options, None)
        self._take(fit, "label", is_sorted=False)
        self.priors_, self.loss_history_ = self.probas_.mean().rename("prior"), losses(fit)
        return fit

    def _started_from(
        self, given: pd.DataFrame | None, model: LatentClassModel, votes: Dataset
    ) -> LatentClassModel:
        data = Sharded.of(votes, None, *model.sizes(votes))
        workers, classes = index(votes.worker_ids, None), index(votes.class_ids, None)
        is_assigned = self.initial_error_strategy == "assign"
        if is_assigned and (
            given is None or not workers.isin(given.index.get_level_values(0)).all()
        ):
            raise InputError(
                "The strategy 'assign' needs an initial_error with every worker in it."
            )
        if given is None:
            return model
        cells = given.reindex(pd.MultiIndex.from_product([workers, classes]), columns=classes)
        counts = cells.fillna(0).to_numpy(float).reshape(len(workers), len(classes), -1)
        if not is_assigned:
            counts = counts + sum_shards(votes, lambda s: confusion_counts(s, guess_classes(s)))
        first = model.initialize(data, 0)[0]._replace(workers=model.workers.m_step(None, counts, 1))
        return LatentClassModel(model.truth, model.workers, warm_start=first)


@dataclass
class OneCoinDawidSkene(DawidSkene):
    def fit(self, data: pd.DataFrame) -> Self:  # type: ignore[override]
        if data.empty:
            return self._take_nothing(*_ATTRIBUTES, "skills_")
        votes = _dataset(data, None)
        coin = OneCoinWorkers(*_pseudo_votes(votes), "map")
        fit = self._run(LatentClassModel(Frequencies("ml"), coin), votes)
        skills = coin.m_step(None, fit.statistics.workers, 1).mean[:, 0]
        self.skills_, own = by_worker(votes, skills, "skill"), skills[:, None, None]
        matrices = np.where(np.eye(votes.n_classes), own, (1 - own) / max(votes.n_classes - 1, 1))
        self.errors_ = _errors(
            votes, matrices, sum_with_posteriors(confusion_counts, fit).any(axis=2)
        )
        return self


def _dataset(data: pd.DataFrame, true_labels: pd.Series | None) -> Dataset:
    """Gold for other tasks is ignored, and a gold label that nobody gave is a class."""
    votes, known = votes_of(data), None
    if true_labels is not None:
        known = true_labels[true_labels.index.isin(data["task"])].dropna()
        unseen = [label for label in known.unique().tolist() if label not in votes.classes]
        with quietly():
            votes = votes_of(data, classes=[*votes.classes, *unseen]) if unseen else votes
    with quietly():
        return with_side_tables(votes, known, None)


def _pseudo_votes(votes: Dataset) -> tuple[float, float]:
    """None, unless no task has a second vote, where maximum likelihood would claim certainty."""
    return (0.0, 0.0) if votes.n_shared else (2.0, 1.0)


def _errors(votes: Dataset, matrices: Floats, was_given: Any) -> pd.DataFrame:
    """A row for each worker and answer that they gave, and a column for each true class."""
    worker, given = np.nonzero(was_given)
    classes = index(votes.class_ids, None)
    rows = pd.MultiIndex.from_arrays(
        [index(votes.worker_ids, None)[worker], classes[given]], names=["worker", "label"]
    )
    return pd.DataFrame(matrices[worker, given], rows, classes)
