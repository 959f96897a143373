"""The file of a saved fit."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from labeljury.core.estimator import Estimator
from labeljury.core.fit import FitState
from labeljury.core.votes import Votes
from labeljury.data.errors import InputError
from labeljury.data.version import __version__
from labeljury.engine.executors import Executor
from labeljury.engine.problem import Problem, RefitCounters
from labeljury.io.input_file import PathLike
from labeljury.io.saved.schema import MIGRATIONS, VERSION
from labeljury.io.saved.values import Packer, Unpacker, is_known
from labeljury.io.write import replacing

_FORMAT, _MANIFEST = "labeljury fit", "manifest.json"
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, EOFError, RuntimeError, OSError),
    *(zipfile.BadZipFile, pl.exceptions.PolarsError),
)


class Stored(NamedTuple):
    model: Estimator
    problem: Problem
    fit: FitState
    warnings: tuple[str, ...]
    age: RefitCounters


def write_fit(stored: Stored, path: PathLike) -> None:
    with replacing(path, durably=True) as file, zipfile.ZipFile(file, "w") as archive:

        def write(name: str, content: bytes | str) -> None:
            archive.writestr(zipfile.ZipInfo(name), content)  # with no date, the bytes repeat

        write("format", _FORMAT)
        packer = Packer(write)
        roots = {name: packer.pack(value) for name, value in stored._asdict().items()}
        header = {"version": VERSION, "written_by": __version__}
        write(_MANIFEST, json.dumps({**header, "roots": roots, "nodes": packer.nodes}))


def is_saved_fit(path: PathLike) -> bool:
    """The first member is stored plainly, so even a file that was cut short shows what it is."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK") and f"format{_FORMAT}".encode() in start


def read_fit(path: PathLike, executor: Executor, keeps_library: bool = True) -> Stored:
    name = os.fspath(path)
    if not Path(path).is_file():
        raise InputError(f"There is no file {name}. Name one that --save or result.save wrote.")
    if not is_saved_fit(path):
        raise InputError(f"{name} is not a saved fit. Name one that --save or result.save wrote.")
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it has been packed anew")
            manifest = _current(json.loads(archive.read(_MANIFEST)), name)
            unpacker = Unpacker(archive.read, executor, keeps_library)
            for node in manifest["nodes"]:
                unpacker.take(node)
        stored = Stored(**{key: unpacker.unpack(root) for key, root in manifest["roots"].items()})
        _check(unpacker.values)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{name} is cut short or damaged ({error}). Copy it again, or fit again."
        ) from error
    return stored


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Waits its turn. The system drops the lock if the process is killed."""
    from filelock import FileLock

    with FileLock(f"{Path(path).resolve()}.lock"):
        yield


def _current(manifest: dict[str, Any], name: str) -> dict[str, Any]:
    version = manifest["version"]
    if version > VERSION or (version == VERSION and not all(map(is_known, manifest["nodes"]))):
        raise InputError(
            f"{name} was saved by a newer labeljury ({manifest.get('written_by')}), and this is "
            f"{__version__}. Upgrade to open it."
        )
    for version in range(manifest["version"], VERSION):
        manifest = MIGRATIONS[version](manifest)
    return manifest


def _check(values: list[Any]) -> None:
    """Kernels do not check their indices, so codes must be in range before one runs."""
    for votes in (value for value in values if isinstance(value, Votes)):
        offsets, codes = (
            votes.offsets,
            ((votes.worker, votes.n_workers), (votes.label, votes.n_classes)),
        )
        is_sound = (
            len(offsets) == votes.n_tasks + 1 and offsets[0] == 0 and np.all(np.diff(offsets) >= 0)
        )
        if not is_sound or any(
            own.dtype.kind != "u" or len(own) != offsets[-1] or np.any(own >= n) for own, n in codes
        ):
            raise ValueError("its votes do not fit their ids")
