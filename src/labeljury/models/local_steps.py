"""EM on the few tasks that an update touches, with the other tasks' statistics held."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labeljury.core.parts import added
from labeljury.engine.executors import Locals, Sharded
from labeljury.engine.loop import Point
from labeljury.engine.shards import Shard
from labeljury.models.composite import Composite, Parameters, Statistics


@dataclass(frozen=True, eq=False)
class LocalSteps:
    """Only the workers move. A few tasks say next to nothing about the truth part."""

    whole: Composite
    first: Parameters
    first_locals: Locals
    held: Statistics

    can_overshoot = is_closed_form = False

    def start(self, data: Sharded, restart: int) -> tuple[Parameters, Locals]:
        return self.first, self.first_locals

    def expect(self, shard: Shard, local: Any, parameters: Parameters) -> tuple[Statistics, Any]:
        own = self.whole.observe(shard, local, parameters)
        held = self.whole.workers.carried(self.held.workers, self.first.workers, parameters.workers)
        log_likelihood = self.held.log_likelihood + own.log_likelihood
        return Statistics(log_likelihood, self.held.truth, added(held, own.statistics)), own.local

    def objective(self, parameters: Parameters, statistics: Statistics) -> float:
        return self.whole.objective(parameters, statistics)

    def maximise(self, data: Sharded, point: Point, step: float) -> Parameters:
        workers = self.whole.workers.nudge(point.parameters.workers, point.statistics.workers)
        return Parameters(self.first.truth, workers)


def without(total: Any, part: Any) -> Any:
    """The statistics less a part of them, which may know of more workers."""
    if isinstance(total, tuple):
        return getattr(total, "_make", tuple)(map(without, total, part))
    if isinstance(total, np.ndarray) and len(part) > len(total):
        total = np.concatenate([total, np.zeros_like(part[len(total) :])])
    return total - part
