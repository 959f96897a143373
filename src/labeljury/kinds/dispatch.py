"""From rows to the `Votes` of their kind."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from labeljury.core.account import Account
from labeljury.core.encode import Options, RowOrigin, encode
from labeljury.core.votes import Votes
from labeljury.data.columns import find_columns
from labeljury.data.errors import SettingError
from labeljury.data.frames import Frame, FrameType, UserTable
from labeljury.kinds.levels import in_levels
from labeljury.kinds.multi import encode_multi
from labeljury.kinds.ranking import encode_pairwise, encode_ranking
from labeljury.kinds.sequence import encode_sequence
from labeljury.kinds.soft import encode_soft

_MANY_ROWS = 200_000
_ENCODERS = {
    "single": encode,
    "soft": encode_soft,
    "ranked-classes": encode_soft,
    "multi": encode_multi,
    "sequence": encode_sequence,
    "ranking": encode_ranking,
    "pairwise": encode_pairwise,
}


def encode_kind(rows: pl.DataFrame, options: Options, origin: RowOrigin) -> Votes:
    if options.levels is not None:
        if options.map or options.abstain is not None:
            raise SettingError(
                "levels takes numbers alone. Leave other cells empty, in place of map or abstain."
            )
        rows = in_levels(rows, options.levels)
        options = replace(options, classes=range(1, options.levels + 1), ordinal=True)
        dtypes = {role: own for role, own in origin.frame_type.dtypes.items() if role != "label"}
        origin = origin._replace(frame_type=replace(origin.frame_type, dtypes=dtypes))
        return replace(encode(rows, options, origin), is_in_levels=True)
    return _ENCODERS[options.kind](rows, options, origin)


def as_votes(votes: Votes | Frame, kind: str = "single") -> Votes:
    return votes if isinstance(votes, Votes) else from_frame(votes, Options(kind=kind))


def from_frame(frame: Frame, options: Options) -> Votes:
    table = UserTable(frame, "votes")
    names = find_columns(table.names, options.columns_among(table.names), "The table of votes")
    with ThreadPoolExecutor(len(names)) as pool:
        columns = (pool.map if table.height > _MANY_ROWS else map)(table.column, names.values())
        rows = pl.DataFrame(dict(zip(names, columns, strict=True)))
    kept = {
        role: name for role, name in names.items() if role in ("task", "worker", "label", "item")
    }
    frame_type = FrameType(table.library, {role: table.dtype(name) for role, name in kept.items()})
    class_order = table.categories(names["label"]) if "label" in names else None
    # pandas sorts the categories of an unordered column by itself, which says nothing of order.
    is_unordered = (
        getattr(frame_type.dtypes.get("label"), "ordered", True) is False
        and options.classes is None
    )
    class_order = None if is_unordered and options.ordinal else class_order
    votes = encode_kind(
        rows, options, RowOrigin(Account("frame", rows.height), frame_type, class_order)
    )
    return replace(votes, has_class_order=False) if is_unordered and not options.levels else votes
