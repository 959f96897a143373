"""What the layers below `models` may ask of a model."""

from typing import Any, ClassVar, NamedTuple, Protocol

from labeljury.core.dataset import Dataset
from labeljury.core.fit import FitState
from labeljury.data.frames import Frame
from labeljury.data.records import record


class Estimator(Protocol):
    name: ClassVar[str]
    citation: ClassVar[str]
    estimates_accuracy: ClassVar[bool]

    @property
    def seed(self) -> int: ...

    def settings(self) -> dict[str, Any]: ...

    def describe(self) -> str: ...

    def _fit(self, data: Dataset) -> FitState: ...

    def _usable(self, features: Frame | None) -> Frame | None: ...

    def _warn_if_stopped(self, fit: FitState) -> None: ...

    def _needs_refit(self, growth: float, n_gold_then: int, n_gold: int) -> bool: ...

    def _untuned(self) -> "Estimator": ...


@record("Age")
class RefitCounters(NamedTuple):
    """What an update needs to know, to decide how much of the fit to do again."""

    n_votes: int
    n_gold: int
    """The numbers of votes and of gold tasks at the last fit from scratch."""
    n_stale: int = 0
    """The votes added since EM last went over every task."""
