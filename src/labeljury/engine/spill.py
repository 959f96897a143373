"""Moving arrays and tables to memory-mapped files.

The files have no names, so the system removes them however the process ends.
"""

import io
import mmap
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.votes import Votes
from labeljury.data.arrays import Array, Ints
from labeljury.data.errors import LimitError
from labeljury.data.ids import Ids
from labeljury.engine.shards import Shard

_LEAST_BYTES = 2**16
_ALIGNMENT = 64


class StoredTable:
    def __init__(self, table: pl.DataFrame) -> None:
        file = io.BytesIO()
        table.write_ipc(file, compression="lz4")
        self.bytes: Array = np.frombuffer(file.getbuffer(), np.uint8)

    def read(self) -> pl.DataFrame:
        return pl.read_ipc(self.bytes.tobytes())


class StoredIds(Ids):
    """Read back at each use, so that the ids of all the parts are never in memory at once."""

    def __init__(self, ids: Ids) -> None:
        vars(self).update(table=StoredTable(ids.values.to_frame()), n_ids=len(ids))

    def __len__(self) -> int:
        return int(vars(self)["n_ids"])

    @property
    def values(self) -> pl.Series:
        table: StoredTable = vars(self)["table"]
        return table.read().to_series()

    @property
    def text(self) -> pl.Series:
        return Ids(self.values).text

    @cached_property
    def hashes(self) -> Ints:
        return np.asarray(spilled(Ids(self.values).hashes))


def spilled(value: Any, least_bytes: int = 0) -> Any:
    """`value` with its large arrays in one file."""
    if isinstance(value, Votes) and not isinstance(value.task_ids, StoredIds):
        value = replace(value, task_ids=StoredIds(value.task_ids))
    found: dict[int, Array] = {}
    _walk(value, lambda array: found.setdefault(id(array), array))
    large = [
        own
        for own in found.values()
        if own.nbytes >= max(least_bytes, _LEAST_BYTES) and not _is_mapped(own)
    ]
    mapped = dict(zip(map(id, large), _mapped(large), strict=True))
    return _walk(value, lambda array: mapped.get(id(array), array))


def _walk(value: Any, change: Callable[[Array], Array]) -> Any:
    if isinstance(value, np.ndarray):
        return change(value)
    if isinstance(value, StoredTable):
        value.bytes = change(value.bytes)
    elif isinstance(value, Votes | Shard):
        arrays = {name: change(getattr(value, name)) for name in ("offsets", "worker", "label")}
        if isinstance(value, Shard):
            return replace(value, **arrays, per_task=_walk(value.per_task, change))  # type: ignore[arg-type]
        _walk(vars(value.task_ids)["table"], change)
        return replace(value, **arrays)  # type: ignore[arg-type]
    elif isinstance(value, Mapping):
        return {name: _walk(own, change) for name, own in value.items()}
    elif isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(_walk(own, change) for own in value)
    return value


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, memoryview) and isinstance(array.obj, mmap.mmap)


def _mapped(arrays: Sequence[Array]) -> list[Array]:
    if not arrays:
        return []
    starts = []
    try:
        with tempfile.TemporaryFile(prefix="labeljury-") as file:
            for array in arrays:
                starts.append(file.tell())
                file.write(np.ascontiguousarray(array).data)
                file.write(bytes(-file.tell() % _ALIGNMENT))
            file.flush()
            # Writable, though never written: kernels would compile again for read-only arrays.
            whole = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise LimitError(
            f"Cannot keep the votes on disk, in {tempfile.gettempdir()}: {error.strerror}. Free "
            "some space, or set TMPDIR to a folder with about 30 bytes for each vote."
        ) from None
    return [
        np.frombuffer(whole, a.dtype, a.size, at).reshape(a.shape)
        for a, at in zip(arrays, starts, strict=True)
    ]
