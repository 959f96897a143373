"""What the layers below `models` may ask of a model."""

from typing import Any, ClassVar, Protocol

from labeljury.core.fit import FitState
from labeljury.data.frames import Frame


class Estimator(Protocol):
    name: ClassVar[str]
    citation: ClassVar[str]
    estimates_accuracy: ClassVar[bool]

    @property
    def seed(self) -> int: ...

    def settings(self) -> dict[str, Any]: ...

    def describe(self) -> str: ...

    def _fit(self, problem: Any) -> FitState: ...

    def _usable(self, features: Frame | None) -> Frame | None: ...

    def _warn_if_stopped(self, fit: FitState) -> None: ...

    def _needs_refit(self, growth: float, n_gold_then: int, n_gold: int) -> bool: ...

    def _untuned(self) -> "Estimator": ...
