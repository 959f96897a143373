"""Partitions on a Dask cluster. Each is the output of a Dask task, so a lost one is recomputed."""

import atexit
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import getitem, itemgetter
from typing import Any, NoReturn, cast

import polars as pl

from labeljury.core.store import Item, Store
from labeljury.core.threads import Executor, Out
from labeljury.data.errors import SettingError
from labeljury.data.trees import sum_stats

_FAN_IN = 8  # partial sums added by one Dask task
_AHEAD = 4  # partitions computed at once while iterating


def connect(cluster: Any) -> Any:
    """Return a Dask client, given a client, a scheduler's address or "local"."""
    try:
        from distributed import Client
    except ImportError:
        message = 'A cluster needs Dask. In the clone, run: pip install ".[dask]"'
        raise SettingError(message) from None
    if isinstance(cluster, Client):
        return cluster
    if not isinstance(cluster, str):
        raise SettingError(
            f"cluster must be a Dask client, an address or 'local', not {cluster!r}."
        )
    options = {"address": cluster, "timeout": 10}
    if cluster == "local":
        options = {"dashboard_address": None, "threads_per_worker": 1}
        options["silence_logs"] = logging.ERROR
    try:
        client = Client(set_as_default=False, **options)
    except (OSError, ValueError) as error:
        raise SettingError(
            f"Cannot reach a Dask scheduler at {cluster} ({error}). Check the address."
        ) from None
    atexit.register(client.close)
    return client


@dataclass(frozen=True, eq=False)
class OnCluster(Store[Item]):
    client: Any
    futures: Sequence[Any]
    executor: Executor

    def __len__(self) -> int:
        return len(self.futures)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A function that is sent to the cluster must not refer to a store.")

    def place(self, items: Sequence[Out]) -> "OnCluster[Out]":
        return self._of([self.client.submit(pickle.loads, _dumps(i), pure=False) for i in items])

    def map(self, function: Callable[..., Out], *aligned: Any) -> "OnCluster[Out]":
        # Submitted separately, so that the parameters in it are sent once to each Dask worker.
        shared = self.client.submit(bytes, _dumps(function), pure=False)
        columns = [[shared] * len(self), self.futures, *(store.futures for store in aligned)]
        return self._of(self.client.map(_call, *columns, pure=False))

    def iterate(self, function: Callable[..., Out], *aligned: Any) -> Iterator[Out]:
        for at in range(0, len(self), _AHEAD):
            batch, *rest = (self._of(s.futures[at : at + _AHEAD]) for s in (self, *aligned))
            yield from self.client.gather(batch.map(function, *rest).futures)

    def sum(self, function: Callable[..., Out], *aligned: Any) -> Out:
        """Add in a tree whose shape depends only on the partitions, so that rounding repeats."""
        sums = self.map(function, *aligned).futures
        while len(sums) > _FAN_IN:
            groups = [sums[at : at + _FAN_IN] for at in range(0, len(sums), _FAN_IN)]
            sums = self.client.map(sum_stats, groups, pure=False)
        return cast(Out, sum_stats(self.client.gather(sums)))

    def shuffle(
        self, divide: Callable[[Any], tuple[Out, list[pl.DataFrame]]]
    ) -> tuple[list[Out], Any]:
        """Send rows to their partitions, as `OnDisk.shuffle` does."""
        divided = self.map(divide)
        tables = divided.map(itemgetter(1)).futures

        def rows(numbers: Sequence[int]) -> OnCluster[list[pl.DataFrame]]:
            shares = (self.client.map(getitem, tables, [n] * len(tables)) for n in numbers)
            return self._of([self.client.submit(list, share) for share in shares])

        return self.client.gather(divided.map(itemgetter(0)).futures), rows

    def _of(self, futures: Sequence[Any]) -> "OnCluster[Any]":
        return replace(self, futures=futures)


def _dumps(value: Any) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


def _call(function: bytes, *items: Any) -> Any:
    return pickle.loads(function)(*items)
