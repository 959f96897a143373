"""Multi-select answers. Each option of each task is a yes-or-no task to the models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from labeljury.core.encode import Options, RowOrigin, encode, renamed
from labeljury.core.gold import find_classes
from labeljury.core.votes import CONTEXT, Votes
from labeljury.data.counts import task_of_votes
from labeljury.data.errors import InputError, LimitError, SettingError, count, listing
from labeljury.data.ids import Ids, as_text, text_of
from labeljury.data.records import record
from labeljury.kinds.columns import table_of, unit_ids

_NONE_APPLY = ["", "(none)", "none apply", "none of these", "none of the above"]
_MOST_DECISIONS = 200_000_000


@record("MultiVotes", frame_type="flavour")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MultiVotes(Votes):
    """`units` has task and label, the option. A vote's context is its option."""

    options: Ids

    @property
    def answers(self) -> list[Any]:
        return self.options.values.to_list()

    def describe(self) -> str:
        n = len(self.options)
        return (
            f"{count(self.n_votes // n, 'answer')} by {count(self.n_workers, 'worker')} on "
            f"{count(self.n_tasks // n, 'task')}, with {count(n, 'option')}: "
            f"{listing(self.answers)}"
        )

    def vote_rows(self) -> pl.DataFrame:
        """A row for each option ticked, and one with no label for an answer with none."""
        assert self.units is not None
        rows = self.units[task_of_votes(self.offsets)].select(
            "task",
            worker=self.worker_ids.values.gather(self.worker),
            label=pl.when(pl.Series(self.label > 0)).then("label"),
        )
        is_none = pl.col("label").is_null().all() & (pl.int_range(pl.len()) == 0)
        return rows.filter(pl.col("label").is_not_null() | is_none.over("task", "worker"))

    def gold_by_task(self, gold: Any) -> Any:
        """Gold lists a task's options; the others are then known not to apply."""
        if hasattr(gold, "columns") and "decision" in gold.columns:
            return gold
        if isinstance(gold, Mapping):
            sets = {
                task: [own] if own is None or np.isscalar(own) else list(own) or [None]
                for task, own in gold.items()
            }
            pairs = [(task, option) for task, own in sets.items() for option in own]
            gold = pl.DataFrame(
                {"task": text_of(p[0] for p in pairs), "label": text_of(p[1] for p in pairs)}
            )
        rows = one_option_a_row(table_of(gold, "gold", "task", "label"))
        ticked = rows.filter(~_is_none(rows["label"]))
        option = find_classes(self.options, ticked["label"])
        if (option < 0).any():
            raise InputError(
                "The gold has the option "
                f"{listing(ticked['label'].filter(option < 0).unique().to_list())}, "
                "which no worker ticked. Spell it as the votes do, or list every option with "
                "--classes."
            )
        units = _units(rows["task"].unique(maintain_order=True), self.options)
        ids, yes = unit_ids(*units), unit_ids(ticked["task"], self.options.values.gather(option))
        return pl.DataFrame({"task": ids, "label": np.where(ids.is_in(yes.implode()), "yes", "no")})

    def features_by_task(self, features: Any) -> Any:
        raise SettingError("Features do not apply to the kind multi. Leave them out.")

    def shaped(self, tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        is_yes, sure = pl.col("label") == "yes", pl.col("confidence")
        chance = pl.when(is_yes).then(sure).otherwise(1 - sure)
        return self.with_units(
            t.select("task", selected=is_yes, probability=chance) for t in tables
        )


def encode_multi(rows: pl.DataFrame, options: Options, origin: RowOrigin) -> MultiVotes:
    rows = one_option_a_row(rows.select("task", "worker", "label"))
    if options.map:
        rows = rows.with_columns(label=renamed(rows["label"], options.map))
    if options.abstain is not None:
        is_answer = (as_text(rows["label"]) != text_of([options.abstain])[0]).fill_null(True)
        skipped = {**origin.account.skipped, "abstaining": int((~is_answer).sum())}
        rows, origin = (
            rows.filter(is_answer),
            origin._replace(account=replace(origin.account, skipped=skipped)),
        )
    is_none = _is_none(rows["label"])
    # Standing in for "none", a real option keeps the row through the usual checks and coding.
    stand_in = rows["label"].filter(~is_none).head(1)
    if stand_in.is_empty() and options.classes is None:
        raise InputError(
            "No option is ticked in any answer. Name the column of options with --label."
        )
    if stand_in.is_empty():
        stand_in = pl.Series(list(options.classes or ())[:1])
        rows = rows.with_columns(label=pl.lit(None, stand_in.dtype))
    label = pl.when(is_none).then(pl.lit(stand_in).first()).otherwise("label")
    rows = rows.with_columns(label=label, is_ticked=~is_none)
    each = encode(rows, replace(options, repeats="all", map=None, abstain=None), origin)
    n, task = each.n_classes, task_of_votes(each.offsets)
    _, first, answer = np.unique(task << 32 | each.worker, return_index=True, return_inverse=True)
    if len(first) * n > _MOST_DECISIONS:
        raise LimitError(
            f"Answers x options may number {_MOST_DECISIONS:,}. Fuse some of the options at a time."
        )
    said, is_ticked = np.zeros((len(first), n), np.uint16), each.per_vote["is_ticked"]
    said[answer[is_ticked], each.label[is_ticked]] = 1
    unit = (task[first, None] * n + np.arange(n)).ravel()
    order, units = np.argsort(unit, kind="stable"), _units(each.task_ids.values, each.class_ids)
    notes = (f"Read {count(int(np.sum(~said.any(axis=1))), 'answer')} as 'none apply'.",) * bool(
        is_none.any()
    )
    return each.as_kind(
        MultiVotes,
        task_ids=Ids(unit_ids(*units)),
        class_ids=Ids(pl.Series("label", ["no", "yes"])),
        offsets=np.searchsorted(unit[order], np.arange(units.height + 1)),
        worker=np.repeat(each.worker[first], n)[order],
        label=said.ravel()[order],
        per_vote={CONTEXT: (unit[order] % n).astype(np.uint32)},
        account=replace(each.account, n_repeats=0, notes=each.account.notes + notes),
        abstentions=None,
        units=units,
        options=each.class_ids,
    )


def one_option_a_row(rows: pl.DataFrame) -> pl.DataFrame:
    if not isinstance(rows["label"].dtype, pl.List):
        return rows
    # Exploding drops an empty list, and keeps a null.
    return rows.with_columns(pl.when(pl.col("label").list.len() > 0).then("label")).explode("label")


def _is_none(labels: pl.Series) -> pl.Series:
    return as_text(labels).fill_null("").str.to_lowercase().is_in(_NONE_APPLY)


def _units(tasks: pl.Series, options: Ids) -> pl.DataFrame:
    task, option = np.divmod(np.arange(len(tasks) * len(options)), len(options))
    return pl.DataFrame({"task": tasks.gather(task), "label": options.values.gather(option)})
