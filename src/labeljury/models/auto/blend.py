"""The fit that `Auto` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from labeljury.core.change import Change
from labeljury.core.features import TaskFeatures
from labeljury.core.fit import Convergence, FitState, Regions, TaskBlock
from labeljury.core.parts import Parts, total
from labeljury.core.task_table import argmax_with_ties, is_top
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.errors import count
from labeljury.data.records import record
from labeljury.engine.problem import Problem
from labeljury.models.auto.feature_prior import partial_fit_once
from labeljury.models.em_fit import confusion_of, expected_confusion_counts, require_room_for_table
from labeljury.stats.merging import merge_copies
from labeljury.stats.pooling import Calibration, aligned_posteriors, pool, with_votes


@record("Blend")
@dataclass(frozen=True, eq=False)
class Blend:
    votes: Votes
    group: Ints
    panel: Votes
    """The votes that the members were fitted to, whose workers are the groups."""
    members: Mapping[str, FitState]
    seats: Sequence[str]
    """The members' names. One that is listed twice has twice the weight."""
    calibration: Calibration
    gold: Ints | None
    reason: str
    parts: Parts | None = None

    def in_parts_of(self, problem: Problem) -> "Blend":
        if problem.parts is None:
            return self
        blank, others = (
            self.without_data(),
            [self.panel.parts, *(fit.parts for fit in self.members.values())],
        )

        def part(own: Problem, panel: Votes, *fits: FitState) -> Blend:
            members = dict(zip(blank.members, fits, strict=True))
            return replace(blank, votes=own.votes, panel=panel, members=members, gold=own.gold)

        return replace(self, parts=problem.parts.view(part, *filter(None, others)))

    @property
    def convergence(self) -> Convergence:
        """The members' objectives summed, each staying at its last once it has stopped."""
        runs = [member.convergence for member in self.members.values()]
        n_iter = max(len(run.history) for run in runs)
        padded = [np.pad(run.history, (0, n_iter - len(run.history)), "edge") for run in runs]
        history = tuple(np.sum(padded, axis=0).tolist())
        return Convergence(
            all(run.converged for run in runs), history, any(run.is_stuck for run in runs)
        )

    @property
    def uses_features(self) -> bool:
        return any(member.uses_features for member in self.members.values())

    @property
    def explanation(self) -> str:
        reason, details = self.reason + ", with the features" * self.uses_features, self.details
        if groups := details["groups"]:
            reason += (
                f"; counted {sum(map(len, groups)):,} near copies as {count(len(groups), 'worker')}"
            )
        n_changed, _, n_voted = self._counts
        return (
            f"{reason}. {count(n_changed, 'label')} of {self.votes.n_tasks:,} "
            f"{'differs' if n_changed == 1 else 'differ'} from majority vote, and a task's "
            f"{self.votes.n_votes / n_voted:.1f} votes are worth "
            f"{details['effective_votes_per_task']:.1f} independent ones."
        )

    @cached_property
    def details(self) -> Mapping[str, Any]:
        n_changed, n_effective, n_voted = self._counts
        names = self.votes.worker_ids.text.to_numpy()
        shared = np.flatnonzero(np.bincount(self.group) > 1)
        return {
            "members": list(self.members),
            "n_changed_from_majority": n_changed,
            "groups": [names[self.group == group].tolist() for group in shared],
            "effective_votes_per_task": n_effective / n_voted,
            "error_correlation": self.calibration.correlation,
        }

    def blocks(self) -> Iterator[TaskBlock]:
        for shard, posteriors in aligned_posteriors(self.panel, list(self.members.values())):
            posterior = pool(self._seated(posteriors), np.diff(shard.offsets), self.calibration)
            if self.gold is not None:
                gold = self.gold[shard.first : shard.first + shard.n_tasks]
                posterior[gold >= 0] = gold[gold >= 0, None] == np.arange(shard.n_classes)
            is_ordinal = self.votes.is_ordinal
            yield TaskBlock(
                shard.first,
                posterior,
                {"expected": posterior @ self.votes.class_values} if is_ordinal else {},
            )

    def predict_vote(self, tasks: Ints, workers: Ints, true: Ints | None = None) -> Floats:
        each = [fit.predict_vote(tasks, self.group[workers], true) for fit in self.members.values()]
        return np.asarray(np.mean(self._seated(each), axis=0))

    def worker_columns(self) -> Mapping[str, Array]:
        n_right, excess = total(Blend._sum_by_worker, self)
        # One pseudo-vote at the crowd's accuracy keeps a worker with few votes off 0 and 1.
        accuracy = (n_right + n_right.sum() / self.votes.n_votes) / (
            self.votes.votes_per_worker + 1
        )
        sizes = np.bincount(self.group)
        own = (
            {"leniency": excess / (self.votes.votes_per_worker + 1)}
            if self.votes.is_ordinal
            else {}
        )
        return {"accuracy": accuracy, "group": self.group, "group_size": sizes[self.group], **own}

    def confusion(self) -> Floats:
        require_room_for_table(self.votes)
        return confusion_of(total(expected_confusion_counts, self))

    def regions(self) -> Regions | None:
        for member in self.members.values():
            if (own := member.regions()) is not None:
                return own._replace(confusion=own.confusion[self.group], met=own.met[self.group])
        return None

    def predict(self, votes: Votes, features: TaskFeatures | None) -> "Blend":
        if self.parts is not None:
            return self.without_data().predict(votes, features)
        # All newcomers share one code, and must not be merged as if they were one worker.
        group = np.append(self.group, self.panel.n_workers)
        panel = merge_copies(votes, group, apart=votes.n_workers - 1)
        members = {name: fit.predict(panel, features) for name, fit in self.members.items()}
        return replace(self, votes=votes, group=group, panel=panel, members=members, gold=None)

    def without_data(self) -> "Blend":
        members = {name: fit.without_data() for name, fit in self.members.items()}
        return replace(
            self,
            votes=self.votes.without_data(),
            panel=self.panel.without_data(),
            parts=None,
            members=members,
            gold=None,
        )

    def partial_fit(self, change: Change) -> "Blend":
        """The members, their weights and the calibration stay. A new worker is a group of one."""
        votes, n_new = change.votes, change.votes.n_workers - len(self.group)
        group = np.append(self.group, self.panel.n_workers + np.arange(n_new))
        seen, after = change, merge_copies(change.after, group)
        if after is not change.after or self.panel is not change.old:
            abstentions = votes.abstentions_by(group, after.n_workers)
            frame = replace(change.frame, worker_ids=after.worker_ids, abstentions=abstentions)
            seen = replace(change, old=self.panel, after=after, frame=frame)
        members = {name: partial_fit_once(fit, seen) for name, fit in self.members.items()}
        return replace(
            self, votes=votes, group=group, panel=seen.votes, members=members, gold=change.gold
        )

    @cached_property
    def _counts(self) -> tuple[int, float, int]:
        return total(Blend._count_tasks, self)

    def _count_tasks(self) -> tuple[int, float, int]:
        """Labels that differ from majority, independent votes, and tasks with any vote."""
        n_changed, n_voices = 0, np.diff(self.panel.offsets)
        for shard, posterior in with_votes(self):
            is_majority = is_top(shard.vote_counts())
            n_changed += int(
                np.sum(~is_majority[np.arange(shard.n_tasks), argmax_with_ties(posterior)[0]])
            )
        n_effective = np.sum(n_voices / self.calibration.design_effect(n_voices))
        return n_changed, float(n_effective), int(np.count_nonzero(n_voices))

    def _sum_by_worker(self) -> tuple[Floats, Floats]:
        """Right votes and, for ordered classes, by how much the answers exceed the truth."""
        n_right, excess = np.zeros((2, self.votes.n_workers))
        for shard, posterior in with_votes(self):
            n_right += shard.by_worker(posterior[shard.task(), shard.label])
            if self.votes.is_ordinal:
                truth = posterior @ np.arange(shard.n_classes)
                excess += shard.by_worker(shard.label - truth[shard.task()])
        return n_right, excess

    def _seated(self, of_members: Sequence[Floats]) -> list[Floats]:
        return [of_members[list(self.members).index(name)] for name in self.seats]
