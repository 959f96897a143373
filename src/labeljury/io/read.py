"""Reading votes and gold from files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeGuard

import polars as pl

from labeljury.data.columns import find_columns
from labeljury.data.encode import Options, encode, from_frame
from labeljury.data.errors import InputError, SettingError, listing, warn
from labeljury.data.frames import Flavour, Frame, UserTable
from labeljury.data.ids import as_text
from labeljury.data.votes import Account, Votes
from labeljury.io.delimited import HeaderTest
from labeljury.io.source import PathLike, load
from labeljury.io.tables import read_table


def read(
    source: PathLike | Sequence[PathLike] | Frame,
    *,
    task: str | None = None,
    worker: str | None = None,
    label: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    classes: Sequence[Any] | None = None,
    map: Mapping[Any, Any] | None = None,
    repeats: str | None = None,
    abstain: Any = None,
    worker_from_file: bool = False,
    kind: str = "single",
) -> Votes:
    """Read votes from a file, several files, or a frame. `Votes.account` says what was read.

    Args:
        source: CSV, TSV, JSONL or Parquet, gzipped or not, with a row for each vote.
        task, worker, label: the columns, if they have other names.
        format: by default, recognised from the content.
        encoding: by default UTF-8, UTF-16 or Windows-1252, whichever fits.
        classes: every class, in the order that breaks ties. By default those seen, sorted.
        map: labels to rename, as `{old: new}`. Several may become one.
        repeats: "all", "first" or "last" of one worker's rows on one task. By default all.
        abstain: the label that means "no answer". It is never a class, but may be evidence.
        worker_from_file: each file is one worker, named after the file.
        kind: the kind of votes.
    """
    options = Options(task, worker, label, classes, map, repeats, kind, abstain)
    paths = [source] if is_path(source) else source
    if not isinstance(paths, list | tuple) or not all(is_path(path) for path in paths):
        if format or encoding or worker_from_file:
            raise SettingError("format, encoding and worker_from_file are for files, not frames.")
        return from_frame(source, options)
    if not paths:
        raise InputError("No file was given. Name at least one.")
    _refuse_duplicates(os.path.realpath(path) for path in paths)

    wanted = options.columns
    if worker_from_file and wanted.pop("worker") is not None:
        raise SettingError("Give either --worker or --worker-from-file, not both.")
    tables, formats, notes, stems = [], [], [], []
    for path in paths:
        file = load(path, encoding)
        table, its_format = read_table(file, _has_columns(wanted), format)
        columns = UserTable(table, "votes")
        names = find_columns(table.columns, wanted, file.name)
        rows = pl.DataFrame({role: columns.column(name) for role, name in names.items()})
        if worker_from_file:
            rows = rows.with_columns(worker=pl.lit(file.stem))
        tables.append(rows)
        formats.append(its_format)
        notes += file.notes
        stems.append(file.stem)
    if worker_from_file:
        _refuse_duplicates(stems)
    rows = _stacked(tables)
    account = Account(", ".join(dict.fromkeys(formats)), rows.height, notes=tuple(notes))
    if len(tables) > 1 or worker_from_file:
        return encode(rows, options, account, Flavour())
    flavour = Flavour(dtypes={role: columns.dtype(name) for role, name in names.items()})
    return encode(rows, options, account, flavour, columns.categories(names["label"]))


def read_gold(path: PathLike, encoding: str | None = None, **asked: str | None) -> pl.DataFrame:
    """A table of task and label. `asked` are the votes' own names for them, which also serve."""
    return _read_beside_votes(path, encoding, {"task": None, "label": None, **asked}).select(
        "task", "label"
    )


def read_features(
    path: PathLike, encoding: str | None = None, task: str | None = None
) -> pl.DataFrame:
    """A table of task and features. `task` is the votes' own name for it, which also serves."""
    return _read_beside_votes(path, encoding, {"task": task})


def _read_beside_votes(
    path: PathLike, encoding: str | None, asked: Mapping[str, str | None]
) -> pl.DataFrame:
    file = load(path, encoding)
    own = {f"own {role}": name for role, name in asked.items() if name is not None}
    table, _ = read_table(file, _has_columns({**dict.fromkeys(asked), **own}))
    wanted = {role: name if name in table.columns else None for role, name in asked.items()}
    names = find_columns(table.columns, wanted, file.name, options=False)
    for note in file.notes:
        warn(note)
    clashes = {role: f"{role} (other)" for role, name in names.items() if role != name}
    return table.rename(clashes | {name: role for role, name in names.items()}, strict=False)


def is_path(value: Any) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def _has_columns(wanted: Mapping[str, str | None]) -> HeaderTest:
    names = {(name or role).casefold() for role, name in wanted.items()}
    return lambda row: len(names & {cell.casefold() for cell in row})


def _refuse_duplicates(names: Iterable[str]) -> None:
    column = pl.Series(list(names))
    if column.is_duplicated().any():
        repeated = column.filter(column.is_duplicated()).unique(maintain_order=True).to_list()
        raise InputError(
            f"More than one input is {listing(repeated)}. Give each file once, and under "
            "--worker-from-file give each its own name."
        )


def _stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between files becomes text."""
    mixed = [name for name in tables[0].columns if len({t[name].dtype for t in tables}) > 1]
    return pl.concat(table.with_columns(as_text(table[name]) for name in mixed) for table in tables)
