"""What a fitted model offers, in codes. `Result` turns it into tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from labeljury.core.change import Change
from labeljury.core.features import TaskFeatures
from labeljury.core.parts import Parts
from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Floats, Ints
from labeljury.data.records import record


class TaskBlock(NamedTuple):
    """The answers for a run of consecutive tasks."""

    first: int
    posterior: Floats
    """Shape [tasks, classes]."""
    columns: Mapping[str, Array]
    """The model's own columns, such as difficulty. NaN stands for unknown."""


@record("Convergence")
@dataclass(frozen=True)
class Convergence:
    converged: bool
    history: tuple[float, ...]
    """The penalised objective after each accepted step."""
    is_stuck: bool = False
    """Whether it stopped short of converging because no step improved the objective."""


class Regions(NamedTuple):
    n_tasks: Ints
    marks: Sequence[str]
    """What sets each region apart, in words."""
    confusion: Floats
    """Shape [worker, region, true, given]."""
    met: Floats
    """Shape [worker, region, true]: the expected number of the worker's votes there."""
    places: Floats
    """Shape [sampled tasks, 2]: their first two principal components."""
    region_of_places: Ints


class FitState(Protocol):
    @property
    def votes(self) -> Votes: ...

    @property
    def parts(self) -> Parts | None:
        """For votes in parts: the same fit on each. Only those have `blocks`."""

    @property
    def convergence(self) -> Convergence: ...

    @property
    def explanation(self) -> str:
        """What the fit chose for itself and why, in a sentence or two; or nothing."""

    @property
    def details(self) -> Mapping[str, Any]:
        """The same as values that JSON can hold."""

    @property
    def uses_features(self) -> bool: ...

    def blocks(self) -> Iterator[TaskBlock]:
        """Every task's posterior, a block at a time."""

    def predict_vote(self, tasks: Ints, workers: Ints, true: Ints | None = None) -> Floats:
        """Shape [pairs, classes]: the distribution of each worker's next vote on each task.

        With `true`, a class for every task, it is the distribution were that the true class.
        """

    def worker_columns(self) -> Mapping[str, Array]:
        """`accuracy`, then the model's own columns."""

    def confusion(self) -> Floats:
        """Shape [worker, true, given]."""

    def regions(self) -> Regions | None: ...

    def predict(self, votes: Votes, features: TaskFeatures | None) -> "FitState":
        """The fitted parameters, frozen, on votes that `Votes.recoded_like` has prepared."""

    def partial_fit(self, change: Change) -> "FitState":
        """Warm-started on changed votes, with the same classes."""

    def without_data(self) -> "FitState":
        """What `predict` needs, and nothing of any task."""


def posterior_of(fit: FitState, tasks: Ints) -> Floats:
    """The posteriors of some tasks, given in ascending order."""
    return np.concatenate(
        [rows[tasks[(tasks >= at) & (tasks < at + len(rows))] - at] for at, rows, _ in fit.blocks()]
    )
