"""A truth part whose parameters come from another fit, and stay fixed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labeljury.data.arrays import Array, Floats
from labeljury.data.records import record
from labeljury.engine.shards import Shard
from labeljury.models.parts.base import TruthPart


@record("Frozen")
@dataclass(frozen=True, eq=False)
class Frozen(TruthPart[None, None]):
    within: TruthPart[Any, Any]
    parameters: Any

    @property
    def n_groups(self) -> int:
        return self.within.n_groups

    def prior(self, shard: Shard, params: None) -> tuple[Floats, float]:
        return self.within.prior(shard, self.parameters)

    def initial_posterior(self, shard: Shard, classes: Floats, restart: int) -> Floats:
        return self.within.initial_posterior(shard, classes, restart)

    def sufficient_stats(self, shard: Shard, posterior: Floats, prior: Floats) -> None:
        return None

    def m_step(self, old: None, stats: None, step: float) -> None:
        return None

    def task_columns(self, shard: Shard, posterior: Floats) -> Mapping[str, Array]:
        return self.within.task_columns(shard, posterior)
