"""Where a large table goes, and dealing its rows into parts by task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from labeljury.data.errors import InputError
from labeljury.data.frames import Frame, UserTable
from labeljury.data.ids import as_text
from labeljury.engine.cluster import OnCluster
from labeljury.engine.disk import OnDisk
from labeljury.engine.executors import Threads
from labeljury.io.large.chunks import FileChunk, pieces, table_files

_MOST_ROWS, _FEWEST_ROWS = 2_000_000, 500
_BYTES_A_ROW = 700
"""What one thread needs while it encodes a part, with room to spare."""


@dataclass(frozen=True, eq=False)
class Site:
    """A cluster's client, or else this machine's disk."""

    client: Any
    threads: Threads
    memory_limit: int

    @property
    def rows_a_part(self) -> int:
        if self.client is not None:
            return _MOST_ROWS
        return int(
            np.clip(
                self.memory_limit // (_BYTES_A_ROW * self.threads.count), _FEWEST_ROWS, _MOST_ROWS
            )
        )

    def n_parts(self, n_rows: int) -> int:
        n_busy = 0 if self.client is None else 2 * sum(self.client.nthreads().values())
        return max(math.ceil(n_rows / self.rows_a_part), min(n_busy, n_rows // _FEWEST_ROWS), 1)

    def place(self, items: Sequence[Any]) -> OnDisk | OnCluster:
        return (
            OnDisk.of(items, self.threads, self.memory_limit // 3)
            if self.client is None
            else OnCluster.of(items, self.client)
        )

    def pieces_of(self, source: Any) -> tuple[OnDisk | OnCluster, int, Any]:
        """Files or a frame in pieces; about how many rows they hold; and a little of the first."""
        if is_dask_frame(source):
            parts = OnCluster(self.client, self.client.compute(source.to_delayed()))
            return parts, parts.total(len), source._meta
        if not isinstance(source, list):
            table = UserTable(source, "table")
            whole = pl.DataFrame([table.column(name) for name in table.names])
            return (
                self.place(list(whole.iter_slices(self.rows_a_part)) or [whole]),
                whole.height,
                source.slice(0, 0) if hasattr(source, "slice") else source.head(0),
            )
        files = table_files(source)
        if files is None:
            raise InputError(
                "Only .csv, .tsv and .parquet files that exist, or folders of them, can be read in "
                "parts. Check the path, or make such a file with labeljury convert."
            )
        cut = [piece for path in files for piece in pieces(path, self.rows_a_part)]
        if not cut:
            raise InputError(
                f"There are no rows in {files[0]}. It needs a header and at least one."
            )
        return self.place(cut), sum(piece.n_rows for piece in cut), cut[0]._replace(size=0)


def is_dask_frame(source: Any) -> bool:
    return hasattr(source, "to_delayed") and hasattr(source, "columns")


def columns_of(
    piece: FileChunk | Frame, encoding: str | None, names: dict[str, str] | None
) -> pl.DataFrame:
    """Those columns under the names of their roles, or all of them."""
    if isinstance(piece, FileChunk):
        piece = piece.read(encoding, list(names.values()) if names else None).table()
    table = UserTable(piece, "table")
    if absent := set((names or {}).values()) - set(table.names):
        raise InputError(
            f"One of the files has no column '{min(absent)}'. Give them all one header."
        )
    names = names or {name: name for name in table.names}
    return pl.DataFrame({role: table.column(name) for role, name in names.items()})


def hash_partition(rows: pl.DataFrame, n_parts: int) -> list[pl.DataFrame]:
    """By the text of the task, so that 7 and "7" meet. Rows keep their order."""
    part = (as_text(rows["task"]).hash(0).to_numpy() % np.uint64(n_parts)).astype(np.uint32)
    order = np.argsort(part.astype(np.uint16) if n_parts < 2**16 else part, kind="stable")
    bounds = np.concatenate([[0], np.cumsum(np.bincount(part, minlength=n_parts))])
    return [rows[order[first:last]] for first, last in pairwise(bounds)]
