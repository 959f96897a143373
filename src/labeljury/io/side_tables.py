"""Reading the tables that go beside the votes: gold, features, and who is available."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from labeljury.core.gold import DECISION
from labeljury.data.columns import find_columns, matching_columns
from labeljury.data.errors import warn
from labeljury.data.frames import Frame
from labeljury.io.document import parse
from labeljury.io.input_file import PathLike, is_path, load


def read_gold(path: PathLike, encoding: str | None = None, **asked: str | None) -> pl.DataFrame:
    """A table of task and label. `asked` are the votes' own names for them, which also serve."""
    table = _read_beside_votes(path, encoding, {"task": None, "label": None, **asked})
    is_sheet = "suggested" in table.columns  # its ids are those that the models see
    return table.select(
        "task", pl.col("^position$"), pl.col("label").alias(DECISION if is_sheet else "label")
    )


def read_features(
    path: PathLike, encoding: str | None = None, task: str | None = None
) -> pl.DataFrame:
    """A table of task and features. `task` is the votes' own name for it, which also serves."""
    return _read_beside_votes(path, encoding, {"task": task})


def read_workers(path: PathLike, encoding: str | None = None) -> pl.DataFrame:
    return _read_beside_votes(path, encoding, {"worker": None})


def given_gold(gold: Any) -> list[Any]:
    tables = gold if isinstance(gold, list | tuple) else [gold]
    return [read_gold(table) if is_path(table) else table for table in tables]


def given_features(features: Frame | None) -> Frame | None:
    return read_features(features) if is_path(features) else features


def _read_beside_votes(
    path: PathLike, encoding: str | None, asked: Mapping[str, str | None]
) -> pl.DataFrame:
    def known_names(row: Sequence[str]) -> int:
        return sum(
            name in row or bool(matching_columns(row, role, None)) for role, name in asked.items()
        )

    source = load(path, encoding)
    document, *others = parse(source, known_names)
    if others:
        warn(f"Read only the first sheet of {source.name}.")
    table = document.table()
    wanted = {role: name if name in table.columns else None for role, name in asked.items()}
    if "label" in wanted:
        golds = [name for name in table.columns if name.lower() in ("gold", "truth", "gold_label")]
        wanted["label"] = golds[0] if golds and "label" not in table.columns else wanted["label"]
        wanted["label"] = DECISION if DECISION in table.columns else wanted["label"]
    names = find_columns(table.columns, wanted, document.name, options=False)
    for note in source.notes:
        warn(note)
    clashes = {role: f"{role} (other)" for role, name in names.items() if role != name}
    return table.rename(clashes | {name: role for role, name in names.items()}, strict=False)
