"""Parts on this machine's disk, worked on by threads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from labeljury.core.parts import Out, sum_stats
from labeljury.engine.executors import Threads
from labeljury.engine.spill import StoredTable, spilled

_COPIES_OF_LATENTS = 8
"""Two arrays, before and after the present step and the one on trial."""


@dataclass(frozen=True, eq=False)
class OnDisk:
    get: Callable[[int], Any]
    n_parts: int
    threads: Threads
    room: int
    """The bytes that the locals of a fit may take in memory. Larger ones go to disk too."""

    @classmethod
    def of(cls, items: Sequence[Any], threads: Threads, room: int) -> "OnDisk":
        return cls(items.__getitem__, len(items), threads, room)

    def each(self, function: Callable[..., Out], *others: Any) -> Iterator[Out]:
        return self.threads.map(self.view(function, *others).get, range(self.n_parts))

    def total(self, function: Callable[..., Out], *others: Any) -> Out:
        return sum_stats(self.each(function, *others))

    def map(self, function: Callable[..., Any], *others: Any) -> "OnDisk":
        return self.of(list(self.view(function, *others).each(spilled)), self.threads, self.room)

    def view(self, function: Callable[..., Any], *others: Any) -> "OnDisk":
        def get(part: int) -> Any:
            return function(*(own.get(part) for own in (self, *others)))

        return OnDisk(get, self.n_parts, self.threads, self.room)

    def sweep(self, function: Callable[..., tuple[Out, Any]], *others: Any) -> tuple[Out, "OnDisk"]:
        kept, least_bytes = [], self.room // (_COPIES_OF_LATENTS * self.n_parts)

        def firsts() -> Iterator[Out]:
            for first, second in self.view(function, *others).each(
                lambda o: (o[0], spilled(o[1], least_bytes))
            ):
                kept.append(second)
                yield first

        return sum_stats(firsts()), self.of(kept, self.threads, self.room)

    def shuffle(
        self, hash_partition: Callable[[Any], tuple[Out, list[pl.DataFrame]]]
    ) -> tuple[list[Out], Any]:
        """`hash_partition` gives notes on a chunk, and its rows for each part. Returns the notes,
        and a function from the numbers of some parts to their rows."""

        def store(piece: Any) -> tuple[Out, list[StoredTable]]:
            notes, tables = hash_partition(piece)
            return notes, spilled([StoredTable(table) for table in tables])

        notes, stored = zip(*self.each(store), strict=True)

        def rows(parts: Sequence[int]) -> OnDisk:
            return self.of(parts, self.threads, self.room).view(
                lambda part: [own[part].read() for own in stored]
            )

        return list(notes), rows
