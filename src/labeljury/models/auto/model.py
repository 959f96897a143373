"""`Auto`: merge copies, fit the candidates, weigh them, and calibrate the blend."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.core.gold import with_gold
from labeljury.core.kind import Kind
from labeljury.core.registry import MODELS, register
from labeljury.core.settings import check_choice
from labeljury.data.arrays import Floats
from labeljury.data.errors import LimitError, count, warn
from labeljury.engine.random import task_draws
from labeljury.models.auto.blend import Blend
from labeljury.models.auto.calibration import Calibration, error_correlation, pool
from labeljury.models.auto.candidates import MAJORITY, RULES, Fits, candidates
from labeljury.models.auto.combiner import Combiner
from labeljury.models.auto.policy import POLICY
from labeljury.models.base import IterativeModel, Model
from labeljury.stats.groups import find_groups
from labeljury.stats.merging import merge_copies


@register
@dataclass(frozen=True, kw_only=True)
class Auto(IterativeModel):
    """The default: fits several models, blends the plausible ones, and calibrates the confidence.

    With `group_copies`, workers who share most of their errors count as one. Ten or more gold tasks
    refine the calibration, and may pick one model. Other kinds of votes go to their own model.
    """

    name = "auto"
    uses_features = True

    group_copies: bool = True
    tol: float = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("group_copies", self.group_copies, (True, False))

    def _resolve(self, kind: Kind) -> Model:
        """Return the kind's default model, with those of these settings that it has."""
        if kind.default_model == self.name:
            return self
        model = MODELS[kind.default_model]
        tol = {} if self.tol == Auto.tol else {"tol": self.tol}
        settings = {"seed": self.seed, "max_iter": self.max_iter, **tol}
        return cast(Model, model(**{k: v for k, v in settings.items() if hasattr(model, k)}))

    def _fit(self, data: Dataset) -> Blend:
        group = find_groups(data, self.seed) if self.group_copies else np.arange(data.n_workers)
        merged = merge_copies(data, group)
        fits = candidates(merged, self, {})
        weights, reason = combiner = Combiner.from_votes(merged, fits)
        calibration = _calibration(fits, weights)
        if data.n_gold >= POLICY.least_gold and _gold_fits_in_memory(merged):
            tasks, gold = data.gold
            held_out = self._out_of_fold(merged, fits)
            n_votes = merged.take(tasks).votes_per_task
            blended = pool(held_out, weights, n_votes, calibration)
            weights, reason = combiner.fit(held_out, blended, gold)
            if weights != combiner.weights:
                calibration = _calibration(fits, weights)
            calibration = calibration.fit(pool(held_out, weights, n_votes, calibration), gold)
            reason += f"; calibrated on {count(data.n_gold, 'gold task')}, out of fold"
        return Blend(data, group, {n: fits[n] for n in weights}, weights, calibration, reason)

    def _needs_refit(self, growth: float, n_gold_then: int, n_gold: int) -> bool:
        """Refit early, since the members, groups and calibration were chosen on the old data."""
        has_more_gold = n_gold >= POLICY.least_gold and n_gold > POLICY.refit_growth * n_gold_then
        return growth > POLICY.refit_growth or has_more_gold

    def _out_of_fold(self, data: Dataset, fits: Fits) -> dict[str, Floats]:
        """Return each candidate's posterior on the gold tasks, from fits that lacked their gold."""
        tasks, gold = data.gold
        fold = np.argsort(np.argsort(task_draws(data.take(tasks), self.seed))) % POLICY.gold_folds
        settings = {key: value for fit in fits.values() for key, value in fit.details.items()}
        held_out: dict[str, Floats] = {n: np.empty((len(tasks), data.n_classes)) for n in fits}
        for hidden in (fold == number for number in range(POLICY.gold_folds)):
            rest = with_gold(data, tasks[~hidden], gold[~hidden])
            for name, fit in candidates(rest, self, settings).items():
                held_out[name][hidden] = fit.decisions_of(tasks[hidden]).posterior
        return held_out


def _gold_fits_in_memory(data: Dataset) -> bool:
    try:
        data.require_room(data.n_gold)
    except LimitError:
        warn(
            "The gold tasks keep their labels, but are too many to calibrate the confidence on. "
            "To calibrate it, raise --memory-limit (memory_limit= in Python)."
        )
        return False
    return True


def _calibration(fits: Fits, weights: Mapping[str, float]) -> Calibration:
    if list(weights) in ([MAJORITY], [RULES]):  # vote shares do not grow surer with more votes
        return Calibration()
    measured = error_correlation([fits[name] for name in weights], list(weights.values()))
    return Calibration(min(POLICY.hidden_correlation * measured, 1.0))
