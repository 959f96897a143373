"""Parts on a Dask cluster. Each is the output of a task, so a lost one is made again."""

import atexit
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any

import polars as pl

from labeljury.core.parts import Out, sum_stats
from labeljury.data.errors import SettingError

_FAN_IN = 8
_AHEAD = 4


def connect(cluster: Any) -> Any:
    """A client, from a client, a scheduler's address or "local"."""
    try:
        from distributed import Client
    except ImportError:
        raise SettingError(
            'A cluster needs Dask. In the clone, run: pip install ".[dask]"'
        ) from None
    if isinstance(cluster, Client):
        return cluster
    if not isinstance(cluster, str):
        raise SettingError(
            f"cluster must be a Dask client, an address or 'local', not {cluster!r}."
        )
    local = {"dashboard_address": None, "threads_per_worker": 1, "silence_logs": logging.ERROR}
    try:
        client = Client(
            set_as_default=False,
            **(local if cluster == "local" else {"address": cluster, "timeout": 10}),
        )
    except (OSError, ValueError) as error:
        raise SettingError(
            f"Cannot reach a Dask scheduler at {cluster} ({error}). Check the address."
        ) from None
    atexit.register(client.close)
    return client


@dataclass(frozen=True, eq=False)
class OnCluster:
    client: Any
    futures: Sequence[Any]

    @classmethod
    def of(cls, items: Sequence[Any], client: Any) -> "OnCluster":
        return cls(
            client, [client.submit(pickle.loads, _dumps(item), pure=False) for item in items]
        )

    def each(self, function: Callable[..., Out], *others: Any) -> Iterator[Out]:
        for first in range(0, len(self.futures), _AHEAD):
            some, *rest = (
                OnCluster(self.client, o.futures[first : first + _AHEAD]) for o in (self, *others)
            )
            yield from self.client.gather(some.map(function, *rest).futures)

    def total(self, function: Callable[..., Out], *others: Any) -> Out:
        """Summed in a tree whose shape depends on the parts alone, so the bits repeat."""
        sums = self.map(function, *others).futures
        while len(sums) > _FAN_IN:
            sums = self.client.map(
                sum_stats, [sums[i : i + _FAN_IN] for i in range(0, len(sums), _FAN_IN)], pure=False
            )
        return sum_stats(self.client.gather(sums))  # type: ignore[no-any-return]

    def map(self, function: Callable[..., Any], *others: Any) -> "OnCluster":
        # A task of its own, so that the parameters in it travel once to each worker.
        shared = self.client.submit(bytes, _dumps(function), pure=False)
        columns = [[shared] * len(self.futures), self.futures, *(own.futures for own in others)]
        return OnCluster(self.client, self.client.map(_call, *columns, pure=False))

    view = map

    def sweep(
        self, function: Callable[..., tuple[Out, Any]], *others: Any
    ) -> tuple[Out, "OnCluster"]:
        both = self.map(function, *others)
        seconds = both.map(lambda pair: pair[1])
        return both.total(lambda pair: pair[0]), seconds

    def shuffle(
        self, hash_partition: Callable[[Any], tuple[Out, list[pl.DataFrame]]]
    ) -> tuple[list[Out], Any]:
        """As `OnDisk.shuffle`."""
        both = self.map(hash_partition)
        tables = both.map(lambda pair: pair[1]).futures

        def rows(parts: Sequence[int]) -> OnCluster:
            shares = (self.client.map(getitem, tables, [part] * len(tables)) for part in parts)
            return OnCluster(self.client, [self.client.submit(list, own) for own in shares])

        return self.client.gather(both.map(lambda pair: pair[0]).futures), rows


def _dumps(value: Any) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


def _call(function: bytes, *parts: Any) -> Any:
    return pickle.loads(function)(*parts)
