"""Where passes run. A pass is a pure function of a shard, its local state and parameters."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any, Protocol, TypeVar

from labeljury.core.parts import Parts, sum_stats
from labeljury.data.errors import SettingError
from labeljury.engine.shards import Shard

In = TypeVar("In")
Out = TypeVar("Out")
Latents = Sequence[Any]
"""For each shard, the state that belongs to its own tasks."""
Pass = Callable[[Shard, Any, Any], Out]


class Executor(Protocol):
    def map(self, function: Callable[[In], Out], items: Sequence[In]) -> Iterator[Out]:
        """The results in order, computed only a little ahead of their use."""


@dataclass(frozen=True)
class Threads:
    """Runs passes on `n_threads` threads; by default, one for each core. Any count gives the
    same bits."""

    n_threads: int | None = None

    def __post_init__(self) -> None:
        n = self.n_threads
        if n is not None and (not isinstance(n, Integral) or n < 1):
            raise SettingError(f"threads must be a whole number of at least 1, not {n!r}.")

    @property
    def count(self) -> int:
        return self.n_threads or _n_cores()

    def map(self, function: Callable[[In], Out], items: Sequence[In]) -> Iterator[Out]:
        n_threads = self.count
        if n_threads == 1 or len(items) == 1:
            yield from map(function, items)
            return
        pool = _pool(os.getpid(), n_threads)
        running: deque[Future[Out]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@dataclass(frozen=True, eq=False)
class Sharded:
    """Shards, and the executor that maps over them."""

    shards: Sequence[Shard]
    executor: Executor

    def each(self, function: Pass[Out], latents: Latents | None, parameters: Any) -> Iterator[Out]:
        """Each shard's output, in order."""
        pairs = list(zip(self.shards, latents or [None] * len(self.shards), strict=True))
        return self.executor.map(lambda pair: function(*pair, parameters), pairs)

    def sweep(
        self, function: Pass[tuple[Any, Any]], latents: Latents | None, parameters: Any
    ) -> tuple[Any, Latents]:
        """Run a pass that gives (statistics, new local): their sum, and the new locals."""
        new_latents = []

        def statistics() -> Iterator[Any]:
            for of_shard, latent in self.each(function, latents, parameters):
                new_latents.append(latent)
                yield of_shard

        return sum_stats(statistics()), new_latents

    def total(self, function: Pass[Out], latents: Latents | None, parameters: Any) -> Out:
        """Run a pass that gives statistics alone: their sum."""
        return sum_stats(self.each(function, latents, parameters))


class SplitSharded(Sharded):
    """The same where each part is a list of shards, and locals stay with their parts."""

    def __init__(self, parts: Parts) -> None:
        vars(self).update(shards=(), executor=Threads(1), parts=parts)

    def sweep(
        self, function: Pass[tuple[Any, Any]], latents: Any, parameters: Any
    ) -> tuple[Any, Any]:
        def of_part(shards: list[Shard], own: Latents | None = None) -> tuple[Any, Latents]:
            return Sharded(shards, Threads(1)).sweep(function, own, parameters)

        parts: Parts = vars(self)["parts"]
        return parts.sweep(of_part, *([] if latents is None else [latents]))

    def total(self, function: Pass[Out], latents: Any, parameters: Any) -> Out:
        return self.sweep(lambda *given: (function(*given), None), latents, parameters)[0]  # type: ignore[no-any-return]


def _n_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool(process: int, n_threads: int) -> ThreadPoolExecutor:
    """Keyed on the process, since a fork inherits a pool but not its threads."""
    return ThreadPoolExecutor(n_threads, thread_name_prefix="labeljury")
