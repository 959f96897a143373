"""The outcome of a fit, and the door to all that can be asked of it.

Analysis, saving and the report are imported on use, so that a plain fit starts quickly.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from labeljury.analysis.labels import task_tables, ties_and_confidence
from labeljury.analysis.worker_tables import confusion_rows, region_rows, region_worker_rows
from labeljury.core.estimator import Estimator
from labeljury.core.features import Features
from labeljury.core.fit import FitState, Regions
from labeljury.core.task_table import full_rows, label_rows, probability_rows
from labeljury.core.votes import Votes
from labeljury.data.errors import LimitError, SettingError, collecting, warn
from labeljury.data.frames import Frame
from labeljury.engine.executors import Threads
from labeljury.engine.problem import Problem, RefitCounters
from labeljury.engine.updating import update
from labeljury.io.input_file import PathLike
from labeljury.io.read import given_votes
from labeljury.io.side_tables import given_features, given_gold
from labeljury.stats.standings import RankingFit

if TYPE_CHECKING:
    from labeljury.analysis.uncertainty import Uncertainty
    from labeljury.report.page import Report


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Fused labels, and what was learned about the workers.

    Tables are built on demand, in the library of the frame that held the votes (polars for
    files). Each access gives a copy.
    """

    model: Estimator
    _problem: Problem
    _fit: FitState
    _warnings: tuple[str, ...]
    _age: RefitCounters

    @property
    def votes(self) -> Votes:
        return self._fit.votes

    @property
    def classes(self) -> list[Any]:
        """The classes with their own types: sorted, or in the order given."""
        return self.votes.answers

    @property
    def converged(self) -> bool:
        return self._fit.convergence.converged

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @property
    def history(self) -> tuple[float, ...]:
        """The penalised objective after each iteration."""
        return self._fit.convergence.history

    @property
    def explanation(self) -> str:
        """What the model chose for itself and why. Empty if it had nothing to choose."""
        return "" if self._standings else self._whole.explanation

    @property
    def labels(self) -> Frame:
        """task, label, confidence, n_votes, tied, then the model's own columns.

        Other kinds of votes have their own columns.
        """
        if self._standings:
            return next(self.batches())
        return self.votes.frame_type.export(next(self.votes.shaped(iter([self._labels]))))

    @property
    def probabilities(self) -> Frame:
        """task, then p_<class> for each class."""
        return self._by_unit(pl.concat(task_tables(self._whole, probability_rows)))

    @property
    def distributions(self) -> Frame:
        """Like `probabilities`, but how opinion divides: for tasks that really are ambiguous."""
        from labeljury.analysis.distribution import distribution_rows

        return self._by_unit(distribution_rows(self._whole))

    @property
    def workers(self) -> Frame:
        """worker, n_votes, accuracy with its 90% interval, the model's own columns, and flags."""
        return self.votes.frame_type.export(
            self._workers, worst_true="label", worst_given="label", copy_of="worker"
        )

    @property
    def confusion(self) -> Frame:
        """worker, true, given, probability: the chance of each answer for each true class."""
        table = confusion_rows(self.votes, self._whole.confusion())
        return self.votes.frame_type.export(table, true="label", given="label")

    @property
    def regions(self) -> Frame:
        """region, n_tasks, marks: the features or words that set the region apart."""
        return self.votes.frame_type.export(region_rows(self._regions()))

    @property
    def region_workers(self) -> Frame:
        """worker, region, n_votes, accuracy: who is reliable where."""
        return self.votes.frame_type.export(region_worker_rows(self.votes, self._regions()))

    @property
    def region_confusion(self) -> Frame:
        """worker, region, true, given, probability."""
        table = confusion_rows(self.votes, self._regions().confusion)
        return self.votes.frame_type.export(table, true="label", given="label")

    @property
    def frequencies(self) -> Frame:
        """label, frequency (corrected for worker error), its 90% interval, and the plain share."""
        return self.votes.frame_type.export(self._uncertainty.frequency_rows(self.votes))

    def review(self, n: int | None = None) -> Frame:
        """The `n` tasks that most need a person, with a `decision` column to fill in.

        Gold that the workers contradict comes first. The filled table can be given as gold.
        """
        from labeljury.analysis.review import review_rows

        table = review_rows(self._whole, self._problem, n)
        return self.votes.frame_type.export(table, suggested="label", runner_up="label")

    def report(self, path: PathLike | None = None) -> "Report":
        """One offline HTML page, written to `path` if that is given."""
        from labeljury.report.facts import Facts
        from labeljury.report.page import make_report

        warnings = (*self.votes.account.warnings, *self._warnings)
        tables = self._labels, self._workers
        report = make_report(
            Facts(self.model, self._problem, self._fit, self._uncertainty, *tables, warnings)
        )
        if path is not None:
            report.save(path)
        return report

    def batches(self) -> Iterator[Frame]:
        """The table that `labeljury fuse` writes, in pieces of bounded size."""
        if self._standings:
            from labeljury.analysis.standings import item_rows

            tables = iter([item_rows(self._standings)])
        else:
            tables = self.votes.shaped(task_tables(self._whole, full_rows))
        return map(self.votes.frame_type.export, tables)

    def predict(self, votes: Votes | Frame = None, *, features: Frame = None) -> Frame:
        """Label other tasks from their votes, their features or both, with the fit frozen.

        A worker whom the fit has not seen is taken to be like the crowd.
        """
        return self._applied(votes, features).labels

    def update(
        self,
        votes: Votes | Frame = None,
        *,
        gold: Any = None,
        features: Frame = None,
        repeats: str | None = None,
    ) -> "Result":
        """A new result with more votes, gold or features, warm-started from this one.

        A vote that the fit already has is skipped, with a warning. Where a worker answers a task
        again, `repeats` keeps the "first", the "last" or "all"; by default the last of an
        export's, and both of a table's.
        """
        self._require_single("update")
        if votes is None and gold is None and features is None:
            raise SettingError("update needs votes, gold or features.")
        with collecting() as warnings:
            batch = None if votes is None else given_votes(votes, repeats=repeats, **self._reading)
            problem, fit, age = update(
                self.model,
                self._problem,
                self._whole,
                self._age,
                batch=batch,
                gold=given_gold(gold),
                features=given_features(features),
                repeats=repeats,
            )
            self.model._warn_if_stopped(fit)
        return Result(self.model, problem, fit, tuple(warnings), age)

    def save(self, path: PathLike, *, votes: bool = True) -> None:
        """Write a file for `labeljury.load`. Without the votes it is small, and can only
        predict."""
        from labeljury.io.saved.archive import Stored, write_fit

        if votes and self.votes.parts is not None:
            raise LimitError(
                "Votes on disk or on a cluster cannot be saved. Give --without-votes (votes=False)."
            )
        stored = Stored(self.model, self._problem, self._fit, self._warnings, self._age)
        if not votes:
            fit = self._predictor.without_data()
            stored = Stored(self.model, Problem(fit.votes, None, Threads()), fit, (), self._age)
        write_fit(stored, path)

    def next(self, budget: int, *, workers: Any = None, per_worker: int | None = None) -> Frame:
        """The `budget` votes to ask for next: task, gain (in bits), reason, worker and more.

        Args:
            budget: the number of votes.
            workers: who is available: a list, or a frame with the column worker and, to allow only
                certain pairs, task. By default, everyone who has voted.
            per_worker: the most to ask of one. By default a tenth of the budget, or twice an even
                share if that is more.
        """
        from labeljury.analysis.next_votes import next_rows

        self._require_single("next")
        table = next_rows(self._whole, self._problem, budget, workers, per_worker)
        return self.votes.frame_type.export(table, suggested="label")

    def settled(self, target: float = 0.95) -> Frame:
        """task, label, confidence, n_votes, settled, and about how many votes are still needed."""
        from labeljury.analysis.settling import settled_rows

        return self.votes.frame_type.export(settled_rows(self._whole, self._labels, target))

    def summary(self) -> dict[str, Any]:
        """The input, the settings and the outcome, as values that JSON can hold."""
        votes, has_classes = self.votes, not self._standings
        n_tied, confidence = ties_and_confidence(self._whole) if has_classes else (None, None)
        return {
            "model": self.model.name,
            "settings": self.model.settings(),
            "explanation": self.explanation,
            "details": deepcopy(dict(self._whole.details)) if has_classes else {},
            "input": asdict(votes.account),
            "n_votes": votes.n_votes,
            "n_tasks": votes.n_tasks,
            "n_workers": votes.n_workers,
            "classes": [c if isinstance(c, int | float) else str(c) for c in votes.answers],
            "converged": self.converged,
            "n_iter": self.n_iter,
            "n_tied": n_tied,
            "mean_confidence": confidence,
        }

    def __repr__(self) -> str:
        return f"<Result of {self.model.name}: {self.votes.describe()}>"

    def _repr_html_(self) -> str | None:
        from labeljury.report.notebook import summary_html

        if self._standings or not self.votes.n_tasks:
            return None
        return summary_html(
            self.votes.describe(),
            self.summary(),
            next(task_tables(self._whole, label_rows)).head(5),
        )

    def _applied(self, votes: Votes | Frame, features: Frame) -> "Result":
        if features is not None and not self._predictor.uses_features:
            if votes is None:
                raise SettingError(
                    f"This fit of {self.model.name} used no features, so it cannot predict from "
                    "them. Fit raykar, yan or gvlc with features."
                )
            warn(f"This fit of {self.model.name} used no features, so they were ignored.")
            features = None
        fit, features = self._predictor, given_features(features)
        if votes is not None:
            new = given_votes(votes, **self._reading)
        elif features is not None and self.votes.kind != "sequence":
            new = Features.of(features).as_unvoted(self.votes)
        else:
            raise SettingError("predict needs votes, features or both; for sequences, votes.")
        new, aligned = (
            (new, None)
            if features is None
            else Features.of(new.features_by_task(features)).join(new)
        )
        return replace(self, _fit=fit.predict(new.recoded_like(self.votes), aligned))

    @property
    def _reading(self) -> dict[str, Any]:
        """How to read further votes."""
        kind = self.votes.kind
        if self.votes.is_in_levels:
            raise SettingError(
                "Levels are cut from all of a worker's ratings. Fit again with the new ones "
                "included."
            )
        return {"kind": kind} | ({"classes": self.classes} if self.votes.per_vote else {})

    def _by_unit(self, table: pl.DataFrame) -> Frame:
        return self.votes.frame_type.export(next(self.votes.with_units(iter([table]))))

    def _require_single(self, what: str) -> None:
        if self.votes.kind != "single":
            raise SettingError(
                f"{what} takes the kind single, not {self.votes.kind}. Fit again with all the "
                "votes."
            )

    @property
    def _standings(self) -> RankingFit | None:
        fit: Any = self._fit
        return fit if isinstance(fit, RankingFit) else None

    @property
    def _predictor(self) -> FitState:
        """The fit, for what needs classes."""
        if self._standings:
            raise SettingError(
                f"That does not apply to the kind {self.votes.kind}, which has no classes. Its "
                "result has labels (the order of the items), workers and a summary, and can be "
                "saved whole."
            )
        return self._fit

    @property
    def _whole(self) -> FitState:
        """The fit, for what needs its tasks."""
        if not self.votes.n_tasks:
            raise SettingError(
                "This fit was saved without its votes, so it can only predict. For anything else, "
                "save it whole."
            )
        return self._predictor

    @cached_property
    def _uncertainty(self) -> "Uncertainty":
        from labeljury.analysis.uncertainty import estimate_uncertainty

        return estimate_uncertainty(self._whole, self._problem, self.model.seed)

    @cached_property
    def _workers(self) -> pl.DataFrame:
        from labeljury.analysis.standings import ranker_rows
        from labeljury.analysis.workers import worker_rows

        if self._standings:
            return ranker_rows(self._standings)
        return worker_rows(
            self._fit, self._problem, self._uncertainty, self.model.estimates_accuracy
        )

    def _regions(self) -> Regions:
        if self._any_regions is None:
            raise SettingError(f"This fit of {self.model.name} has no regions. Use gvlc.")
        return self._any_regions

    @cached_property
    def _any_regions(self) -> Regions | None:
        return self._whole.regions()

    @cached_property
    def _labels(self) -> pl.DataFrame:
        return pl.concat(task_tables(self._whole, label_rows), rechunk=True)
