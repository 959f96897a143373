"""What the models that use features share: preprocessing, the search, and the classifier."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from labeljury.core.features import TaskFeatures
from labeljury.core.parts import total
from labeljury.core.settings import check_choice, check_number
from labeljury.data.arrays import Floats, Ints
from labeljury.data.errors import SettingError, count, warn
from labeljury.engine.loop import EMOptions
from labeljury.engine.problem import Problem
from labeljury.engine.random import uniforms
from labeljury.models.base import IterativeModel
from labeljury.models.em_fit import EMFit
from labeljury.models.features.classifier import N_FOLDS, check_classifier, cross_fit
from labeljury.models.features.fitted import FeatureFit, train_mask
from labeljury.models.features.gold_search import choose_by_gold
from labeljury.models.features.pipeline import FeaturePipeline
from labeljury.models.features.prepared import Choice, Grid, Prepared
from labeljury.models.features.preprocessing import Preprocessing
from labeljury.models.features.vote_search import LEAST_TASKS, choose_by_votes
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.base import TruthPart
from labeljury.models.parts.frequencies import TASK_PRIOR, FixedPrior
from labeljury.models.parts.mixture import TERMS
from labeljury.models.parts.softmax import DESIGN, TRAIN_MASK
from labeljury.models.plan import Plan
from labeljury.models.split_problem import first_drawn

Searched = Literal["auto"] | float | Sequence[float]
"""A value, a list of values to choose from, or "auto" for the model's own list."""

SAMPLE_SIZE = 20_000
_CLASSIFIER_ROUNDS = 3
_PAPERS_BETAS = (0.1, 0.02, 0.005, 0.0)


@dataclass(frozen=True, kw_only=True)
class FeatureModel(IterativeModel):
    """A classifier of the features gives each task's prior.

    `regularisation` multiplies the built-in softmax's squared weights. `classifier` replaces the
    softmax with a scikit-learn classifier that takes sample weights. `tune` says how searched
    settings are chosen: from the "votes" alone, or by accuracy on the gold tasks, which are then
    held out, at "inference" (from votes and features) or "classification" (from features).
    """

    uses_features: ClassVar[bool] = True

    regularisation: Searched = "auto"
    shrinkage: Searched = "auto"
    classifier: Any = None
    tune: Literal["votes", "inference", "classification"] = "votes"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("tune", self.tune, ("votes", "inference", "classification"))
        for name in ("regularisation", "shrinkage"):
            for value in self._listed(name):
                check_number(f"{name}, if not 'auto',", value)
        if self.classifier is not None:
            check_classifier(self.classifier)

    @abstractmethod
    def _pipeline(self, preprocessing: Preprocessing, sample: Floats) -> FeaturePipeline:
        """`sample` holds rows of the design, without its first column."""

    @abstractmethod
    def _steps(
        self, prepared: Prepared, choice: Choice, classes: TruthPart[Any, Any]
    ) -> LatentClassModel:
        """The model's parts, around a given part for the classes."""

    @abstractmethod
    def _own_candidates(self, prepared: Prepared) -> tuple[Sequence[int], Sequence[float]]:
        """The numbers of regions, and the shrinkages that "auto" tries."""

    def _fit(self, problem: Problem) -> FeatureFit:
        if problem.features is None:
            warn(
                f"{self.name} was given no features, so it fuses from the votes alone. Give them "
                "with --features (features= in Python)."
            )
        # The engine's threads do the work; a library's own would crowd them, and move the bits.
        import sklearn.cluster  # noqa: F401  (loads its OpenMP, so that the limit reaches it)

        with threadpool_limits(1):
            return self._fit_alone(problem)

    def _needs_refit(self, growth: float, n_gold_then: int, n_gold: int) -> bool:
        return growth > 1.25 or self.tune != "votes" or self.classifier is not None

    def _untuned(self) -> Self:
        return replace(self, tune="votes")

    def _fit_alone(self, problem: Problem) -> FeatureFit:
        is_split = problem.parts is not None
        if is_split and (
            self.tune != "votes" or self.classifier is not None or problem.features is None
        ):
            raise SettingError(
                f"On disk or on a cluster, {self.name} needs features, and takes neither tune nor "
                "classifier."
            )
        prepared, sample, sampled = self._prepare(
            first_drawn(problem, SAMPLE_SIZE, self.seed) if is_split else problem
        )
        grid, schedule = self._grid(prepared), self._schedule(problem.votes)
        if self.tune == "votes":
            choice = choose_by_votes(prepared, self._with_softmax, grid)
            whole = prepared.for_whole(problem) if is_split else prepared
            steps = self._with_softmax(whole, choice, None)
            fitted = Plan(steps, schedule, whole.per_task).run(problem, self.name)
        else:
            use_votes = self.tune == "inference"
            choice, best = choose_by_gold(prepared, self._with_softmax, grid, schedule, use_votes)
            frozen = replace(best.steps, warm_start=best.parameters)
            fitted = Plan(frozen, EMOptions(1, 0), prepared.per_task).run(problem, self.name)
            fitted = replace(fitted, convergence=best.convergence)
        pipeline = prepared.pipeline
        if self.classifier is not None:
            fitted, pipeline = self._with_own_classifier(prepared, choice, fitted)
        return FeatureFit(
            **{
                **{f.name: getattr(fitted, f.name) for f in fields(fitted)},
                **self._account(problem, prepared, grid, choice),
            },
            pipeline=pipeline,
            sample=sample,
            sampled=sampled,
        )

    def _prepare(self, problem: Problem) -> tuple[Prepared, pl.DataFrame, Ints]:
        """Also the sample that the preprocessing was fitted on, and the tasks in it."""
        votes = problem.votes
        features = problem.features or TaskFeatures(pl.DataFrame(), np.ones(votes.n_tasks, bool))
        present = np.flatnonzero(features.present)
        draws = uniforms(votes.task_ids.hashes[present], 1, self.seed)[:, 0]
        rows = np.argsort(draws, kind="stable")[:SAMPLE_SIZE]
        sample = features.table[rows] if features.table.width else features.table
        preprocessing = Preprocessing.fit(sample, features.categorical, self.seed)
        design = preprocessing.design(features)
        pipeline = self._pipeline(preprocessing, design[present[rows], 1:])
        per_task = pipeline.inputs_of(design)
        per_task[TRAIN_MASK] = train_mask(votes, problem.gold)
        positions = np.empty((0, 0))
        if pipeline.layout is not None:
            positions = per_task[TERMS][present[rows], pipeline.layout.position]
        return Prepared(problem, pipeline, per_task, self.seed, positions), sample, present[rows]

    def _grid(self, prepared: Prepared) -> Grid:
        n_regions, shrinkage = self._own_candidates(prepared)
        n_tasks = len(prepared.train_tasks)
        if self.tune != "votes":
            regularisation = [beta * n_tasks for beta in _PAPERS_BETAS]
        elif n_tasks < LEAST_TASKS or not prepared.pipeline.preprocessing.encoders:
            regularisation = [float(max(sum(prepared.pipeline.preprocessing.widths), 1))]
        else:
            # From weights held almost at zero, down to almost no penalty.
            strongest = np.ceil(2 * np.log10(min(n_tasks, 10_000)))
            regularisation = [float(f"{10 ** (e / 2):.1g}") for e in np.arange(strongest, -3, -1)]
        if self.tune != "votes" and self.classifier is not None:
            raise SettingError("Tuning on gold needs the built-in classifier. Use tune='votes'.")
        return Grid(
            n_regions,
            sorted(self._listed("shrinkage"), reverse=True) or shrinkage,
            sorted(self._listed("regularisation"), reverse=True) or regularisation,
        )

    def _with_softmax(
        self, prepared: Prepared, choice: Choice, weights: Floats | None
    ) -> LatentClassModel:
        return self._steps(prepared, choice, prepared.softmax(choice.regularisation, weights))

    def _with_own_classifier(
        self, prepared: Prepared, choice: Choice, fitted: EMFit
    ) -> tuple[EMFit, FeaturePipeline]:
        """Take turns: fit the classifier to the posterior, then the workers under its priors."""
        problem, design = prepared.problem, prepared.per_task[DESIGN]
        fold = np.zeros(problem.votes.n_tasks, np.int64)
        fold[prepared.train_tasks] = np.arange(len(prepared.train_tasks)) % N_FOLDS
        steps = self._steps(prepared, choice, FixedPrior(prepared.frequencies))
        for _ in range(_CLASSIFIER_ROUNDS):
            posterior = np.concatenate([block.posterior for block in fitted.blocks()])
            copies, prior = cross_fit(
                self.classifier, design, posterior, fold, prepared.train_tasks, self.seed
            )
            per_task = {**prepared.per_task, TASK_PRIOR: prior}
            fitted = Plan(steps, self._schedule(problem.votes), per_task).run(problem, self.name)
        return fitted, replace(prepared.pipeline, classifiers=copies)

    def _account(
        self, problem: Problem, prepared: Prepared, grid: Grid, choice: Choice
    ) -> dict[str, Any]:
        chosen = {k: v for k, v in choice._asdict().items() if hasattr(self, k)}
        if self.classifier is not None:
            del chosen["regularisation"]
        values = ", ".join(f"{name}={value:g}" for name, value in chosen.items())
        explanation = f"Used {prepared.pipeline.preprocessing.describe()}, with {values}"
        if self.tune != "votes":
            explanation += f", chosen by {self.tune} accuracy on the gold"
        elif len(prepared.train_tasks) < LEAST_TASKS:
            explanation += " (too few tasks to compare settings)"
        elif any(len(candidates) > 1 for candidates in grid):
            explanation += ", chosen by how well held-out votes were predicted"
        n_unvoted, n_bare = total(_count_lacking, problem)
        if n_unvoted:
            explanation += (
                f". Labelled {count(n_unvoted, 'task')} with no votes from features alone"
            )
        details = {**chosen, "n_without_features": n_bare, "n_without_votes": n_unvoted}
        return {"explanation": f"{explanation}.", "details": details}

    def _listed(self, name: str) -> tuple[Any, ...]:
        """A searched setting's values; none for "auto"."""
        value = getattr(self, name)
        if isinstance(value, list | tuple | range | np.ndarray) and len(value):
            self._keep(**{name: tuple(value)})
            return tuple(value)
        return () if isinstance(value, str) and value == "auto" else (value,)


def _count_lacking(problem: Problem) -> tuple[int, int]:
    """The tasks without votes, and without features."""
    votes, features = problem.votes, problem.features
    n_bare = votes.n_tasks if features is None else int(np.sum(~features.present))
    return int(np.sum(np.diff(votes.offsets) == 0)), n_bare
