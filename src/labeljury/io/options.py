"""What the user asked of a read, and what the readers hand back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

import labeljury.kinds  # noqa: F401  (registers them)
from labeljury.core.account import Account
from labeljury.core.kind import KINDS, Kind
from labeljury.core.options import Options
from labeljury.data.columns import matching_columns
from labeljury.data.errors import SettingError, listing

EXPORT_GOLD = ("use", "ignore", "votes")


@dataclass(frozen=True)
class ReadOptions(Options):
    """The arguments of `labeljury.read`, which describes them."""

    format: str | None = None
    encoding: str | None = None
    worker_from_file: bool = False
    sheet: str | None = None
    raters: Sequence[str] | None = None
    gold_column: str | None = None
    export_gold: str = "use"
    predictions: bool = False
    follows_export: bool = False
    """Not the user's: whether an earlier file of this read was an export."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind not in KINDS:
            raise SettingError(f"Unknown kind {self.kind!r}. Choose from {listing(sorted(KINDS))}.")
        if (self.ordinal or self.levels is not None) and not self.supports("ordinal"):
            raise SettingError(f"ordinal and levels go with the kind single, not {self.kind}.")
        if self.missing is not None and not self.supports("classes"):
            raise SettingError(f"missing does not apply to the kind {self.kind}. Leave it out.")
        if self.export_gold not in EXPORT_GOLD:
            raise SettingError(f"export_gold must be one of {listing(EXPORT_GOLD)}.")
        if self.worker_from_file and self.worker is not None:
            raise SettingError("Give either --worker or --worker-from-file, not both.")
        if isinstance(self.raters, str):
            raise SettingError(f"raters must be a list, such as {self.raters.split(',')}.")

    @property
    def vote_kind(self) -> Kind:
        return KINDS[self.kind]

    def supports(self, feature: str) -> bool:
        return feature in self.vote_kind.supports

    @property
    def columns(self) -> dict[str, str | None]:
        """Return each column that the kind needs, with the name that the user gave it, if any."""
        asked = {"task": self.task, "worker": self.worker, "label": self.label, "item": self.label}
        return {role: asked.get(role) for role in self.vote_kind.columns}

    def columns_among(self, names: Sequence[str]) -> dict[str, str | None]:
        """Return `columns` without the optional ones that a table lacks."""
        optional = self.vote_kind.optional_columns
        absent = [role for role in optional if not matching_columns(names, role, None)]
        return {role: name for role, name in self.columns.items() if role not in absent}


@dataclass
class Rows:
    """Votes before they are encoded."""

    votes: pl.DataFrame
    """task, worker, label, and perhaps seconds."""
    account: Account
    is_text: bool = True
    gold: pl.DataFrame | None = None
    """task and label."""
    items: pl.DataFrame | None = None
    """task, and columns that may describe it."""
    dtypes: dict[str, Any] = field(default_factory=dict)
    class_order: pl.Series | None = None
    has_row_ids: bool = False
    """Whether the tasks are only numbered by their rows."""
