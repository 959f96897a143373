"""The one EM loop. It owns restarts, rolling back, stopping, history and progress."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from labeljury.core.fit import Convergence
from labeljury.core.threads import Threads
from labeljury.data.records import record
from labeljury.engine.passes import Latents, Sharded
from labeljury.engine.progress import Progress
from labeljury.engine.shards import Shard

_ROUNDING = 1e-12
_SHORTEST_STEP = 2.0**-20


class EMState(NamedTuple):
    """One pass: what went in, and what came out."""

    parameters: Any
    latents: Latents
    statistics: Any
    next_latents: Latents
    objective: float


class EMModel(Protocol):
    """What the loop needs of a model."""

    @property
    def can_overshoot(self) -> bool:
        """Whether a full step may lower the objective, which an exact M-step never does."""

    @property
    def is_closed_form(self) -> bool:
        """Whether the first pass is already the answer, as it is for counting votes."""

    def initialize(self, data: Sharded, restart: int) -> tuple[Any, Latents]:
        """The first parameters and locals."""

    def e_step(self, shard: Shard, latent: Any, parameters: Any) -> tuple[Any, Any]:
        """The pass: additive statistics, and the shard's next local."""

    def objective(self, parameters: Any, statistics: Any) -> float: ...

    def m_step(self, data: Sharded, state: EMState, step: float) -> Any:
        """The next parameters. A `step` below 1 asks to go only that part of the way."""


class EarlyStop(NamedTuple):
    """Keep the iteration that scores best, and stop once `patience` more have not beaten it."""

    score: Callable[[EMState], float]
    patience: int


@record("Schedule")
@dataclass(frozen=True)
class EMOptions:
    max_iter: int
    min_gain: float
    """An iteration that gains less than this is the last. With 0, all `max_iter` are run."""
    n_restarts: int = 1
    early_stop: EarlyStop | None = None


def run_em(
    model: EMModel,
    data: Sharded,
    options: EMOptions,
    title: str | None,
    first: tuple[Any, Latents] | None = None,
) -> tuple[EMState, Convergence]:
    """The best end point over the restarts. Its parameters are those its posterior came from.

    `first` holds parameters and locals to go on from, in place of the model's own start.
    """
    with Progress(title) as progress:
        # Threads go to the restarts where those outnumber the shards. The bits are the same.
        side_by_side = options.n_restarts > 1 and options.n_restarts > data.shards.sum(len)
        each = replace(data, executor=Threads(1)) if side_by_side else data
        runs = (data.executor if side_by_side else Threads(1)).map(
            lambda restart: _run_once(
                model, each, options, first or model.initialize(each, restart), progress
            ),
            range(options.n_restarts),
        )
        best = next(runs)
        for run in runs:
            # Rounding must not choose between equally good optima.
            if run[0].objective > best[0].objective + options.min_gain + _slack(best[0]):
                best = run
        return best


def evaluate(model: EMModel, data: Sharded, parameters: Any, latents: Latents) -> EMState:
    statistics, next_latents = data.sweep(model.e_step, latents, parameters)
    objective = model.objective(parameters, statistics)
    return EMState(parameters, latents, statistics, next_latents, objective)


def _run_once(
    model: EMModel,
    data: Sharded,
    options: EMOptions,
    first: tuple[Any, Latents],
    progress: Progress,
) -> tuple[EMState, Convergence]:
    state = evaluate(model, data, *first)
    history = [state.objective]
    converged, is_stuck, early = model.is_closed_form, False, options.early_stop
    best, best_score, best_length = state, early.score(state) if early else 0.0, 1
    while len(history) < options.max_iter and not converged:
        state, step = _line_search(model, data, state)
        if is_stuck := not step and options.min_gain > 0:
            break
        gain = state.objective - history[-1]
        history.append(state.objective)
        # A shortened step gains little for that reason alone, so less is expected of it.
        expected = max(options.min_gain * step, 2 * _slack(state))
        converged = options.min_gain > 0 and abs(gain) < expected
        progress.show(f"iteration {len(history)} of at most {options.max_iter}, gain {gain:.3g}")
        score = early.score(state) if early else 0.0
        if early is None or score > best_score:
            best, best_score, best_length = state, score, len(history)
        elif len(history) - best_length >= early.patience:
            converged = True
    return best, Convergence(converged, tuple(history[:best_length]), is_stuck)


def _line_search(model: EMModel, data: Sharded, state: EMState) -> tuple[EMState, float]:
    """Take one step, halving it until the objective does not fall. Length 0 means none did."""
    step = 1.0
    while step >= _SHORTEST_STEP:
        trial = evaluate(model, data, model.m_step(data, state, step), state.next_latents)
        if not model.can_overshoot or trial.objective >= state.objective - _slack(state):
            return trial, step
        step /= 2
    return state, 0.0


def _slack(state: EMState) -> float:
    return _ROUNDING * (1 + abs(state.objective))
