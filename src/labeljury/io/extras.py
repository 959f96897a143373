"""What comes along with the votes of a file: gold, and the items' own columns."""

from dataclasses import replace

import polars as pl

from labeljury.core.encode import Options
from labeljury.core.gold import find_classes, task_values
from labeljury.core.votes import Votes
from labeljury.data.errors import count, listing, warn
from labeljury.data.ids import text_of
from labeljury.kinds.multi import one_option_a_row


def with_extras(
    votes: Votes, gold: pl.DataFrame | None, items: pl.DataFrame | None, options: Options
) -> Votes:
    if votes.units is not None:
        return _with_parts_extras(votes, gold, items)
    votes = replace(votes, item_rows=items)
    if gold is None or (gold := task_values(gold, "label", "gold")).is_empty():
        return votes
    labels = gold["label"]
    if options.map:
        labels = labels.cast(pl.String).replace(text_of(options.map), text_of(options.map.values()))
    coded = pl.DataFrame(
        {
            "task": votes.task_ids.get_indexer(gold["task"]),
            "label": find_classes(votes.class_ids, labels),
            "written": labels,
        }
    ).filter(pl.col("task") >= 0)
    if (unknown := coded.filter(pl.col("label") < 0)).height:
        warn(
            f"Left out the gold of {count(unknown.height, 'task')}, since no worker gave the label "
            f"{listing(unknown['written'].unique(maintain_order=True).to_list())}. If it is a "
            "class, list every class with --classes."
        )
    coded = coded.filter(pl.col("label") >= 0).unique(["task", "label"], maintain_order=True)
    conflicts = coded["task"].is_duplicated()
    if conflicts.any():
        tasks = votes.task_ids.values.gather(coded["task"].filter(conflicts).unique())
        warn(
            f"Left out gold that conflicts with itself, on the task {listing(tasks.to_list(), 5)}."
        )
    coded = coded.filter(~conflicts)
    found = pl.DataFrame(
        {
            "task": votes.task_ids.values.gather(coded["task"]),
            "label": votes.class_ids.values.gather(coded["label"]),
        }
    )
    account = replace(votes.account, n_gold=found.height)
    return replace(votes, found_gold=found if found.height else None, account=account)


def _with_parts_extras(
    votes: Votes, gold: pl.DataFrame | None, items: pl.DataFrame | None
) -> Votes:
    """For the kinds that split a task into parts, each of which gets the task's columns."""
    units = votes.units
    assert units is not None
    if items is not None and votes.kind in ("multi", "sequence"):
        keys = [name for name in units.columns if name in ("task", "position")]
        ids = units.select(keys).cast(pl.String).with_columns(_unit=votes.task_ids.values)
        rows = (
            items.cast(dict.fromkeys(keys, pl.String)).unique(maintain_order=True).join(ids, keys)
        )
        votes = replace(votes, item_rows=rows.drop(keys).rename({"_unit": "task"}))
    if gold is None or gold.is_empty():
        return votes
    gold = one_option_a_row(gold).filter(pl.col("task").is_in(units["task"].implode()))
    return replace(
        votes, found_gold=gold, account=replace(votes.account, n_gold=gold["task"].n_unique())
    )
