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
from labeljury.data.arrays import Floats, Ints
from labeljury.data.errors import LimitError, count, listing, warn
from labeljury.data.trees import sum_stats
from labeljury.engine.random import task_draws
from labeljury.engine.shards import Shard
from labeljury.models.auto.blend import Blend
from labeljury.models.auto.calibration import Calibration, pool
from labeljury.models.auto.candidates import ALIKE, MAJORITY, RULES, Fits, candidates
from labeljury.models.auto.combiner import Combiner
from labeljury.models.base import IterativeModel, Model
from labeljury.stats.confidence import ConfidenceCurve
from labeljury.stats.dependence import error_correlation, find_camps
from labeljury.stats.differences import Differences, find_differences
from labeljury.stats.groups import find_groups
from labeljury.stats.merging import merge_copies, repeat_correlation
from labeljury.stats.policy import POLICY
from labeljury.stats.sample import Sample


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
        repeats = repeat_correlation(data)
        merged = merge_copies(data, group, repeats)
        sample = Sample.of(merged, self.seed)
        differences = find_differences(sample)
        fits = candidates(merged, self, differences, {})
        combiner = Combiner.from_votes(merged, fits, differences)
        calibration, camps = check_blend(merged, sample, fits, combiner.weights)
        if camps and ALIKE in combiner.weights:
            # A few good workers among many guessers show only in how well they agree in pairs.
            differences = differences._replace(reliability=1)
            fits = candidates(merged, self, differences, {})
            combiner = Combiner.from_votes(merged, fits, differences)
            calibration, camps = check_blend(merged, sample, fits, combiner.weights)
        if camps := tuple(np.flatnonzero(np.isin(group, camp)) for camp in camps):
            _warn_of_camps(data, camps)
            # Groups found among camps are as doubtful as the workers' skills.
            if merged is not data:
                group, repeats, merged = np.arange(data.n_workers), 0.0, data
                fits = candidates(data, self, differences, {})
            combiner = Combiner({MAJORITY: 1}, "The workers fall into camps, so used majority")
            calibration = Calibration()
        weights, reason = combiner
        if data.n_gold >= POLICY.least_gold and _gold_fits_in_memory(merged):
            tasks, gold = data.gold
            held_out = self._out_of_fold(merged, fits, differences)
            shard = Shard.of(merged.take(tasks))
            blended = pool(held_out, weights, shard, calibration)
            weights, reason = combiner.fit(held_out, blended, gold)
            if weights != combiner.weights:
                calibration = check_blend(merged, Sample.of(merged, self.seed), fits, weights)[0]
            calibration = calibration.fit(pool(held_out, weights, shard, calibration), gold)
            reason += f"; calibrated on {count(data.n_gold, 'gold task')}, out of fold"
        members = {name: fits[name] for name in weights}
        return Blend(data, group, members, weights, calibration, reason, repeats, camps)

    def _needs_refit(self, growth: float, n_gold_then: int, n_gold: int) -> bool:
        """Refit early, since the members, groups and calibration were chosen on the old data."""
        has_more_gold = n_gold >= POLICY.least_gold and n_gold > POLICY.refit_growth * n_gold_then
        return growth > POLICY.refit_growth or has_more_gold

    def _out_of_fold(
        self, data: Dataset, fits: Fits, differences: Differences
    ) -> dict[str, Floats]:
        """Return each candidate's posterior on the gold tasks, from fits that lacked their gold."""
        tasks, gold = data.gold
        fold = np.argsort(np.argsort(task_draws(data.take(tasks), self.seed))) % POLICY.gold_folds
        settings = {key: value for fit in fits.values() for key, value in fit.details.items()}
        held_out: dict[str, Floats] = {n: np.empty((len(tasks), data.n_classes)) for n in fits}
        for hidden in (fold == number for number in range(POLICY.gold_folds)):
            rest = with_gold(data, tasks[~hidden], gold[~hidden])
            for name, fit in candidates(rest, self, differences, settings).items():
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


def check_blend(
    data: Dataset, sample: Sample, fits: Fits, weights: Mapping[str, float]
) -> tuple[Calibration, tuple[Ints, ...]]:
    """Check the blend against the votes. Return its calibration, and any camps."""
    if list(weights) == [RULES]:
        return Calibration(sharpness=POLICY.rule_sharpness), ()
    if list(weights) == [MAJORITY] or not len(sample.tasks):
        return Calibration(), ()  # vote shares do not grow surer with more votes
    each = (w * fits[name].decisions_of(sample.tasks).posterior for name, w in weights.items())
    posterior = sum_stats(each) / sum(weights.values())
    correlation, error = error_correlation(sample, posterior)
    clear = max(POLICY.clear_correlation, 2 * error)
    dependence = float(np.clip((correlation - 2 * error) / clear, 0, 1))
    correlation = min(dependence * max(correlation, 0), POLICY.most_correlation)
    dependence = max(dependence, POLICY.least_dependence * (1 - weights.get(ALIKE, 0)))
    curve = ConfidenceCurve.of(dependence, data.votes_per_worker)
    return Calibration(correlation, curve=curve), find_camps(sample, posterior)


def _warn_of_camps(data: Dataset, camps: tuple[Ints, ...]) -> None:
    sides = (data.worker_ids.text.gather(camp).to_list() for camp in camps)
    named = " against ".join(listing(side, 3) or "the rest" for side in sides)
    warn(
        f"The workers fall into camps that each share their mistakes: {named}. The votes cannot "
        "show which camp is right, so the labels are the majority's. Checking a random sample of "
        "the tasks would settle it."
    )
