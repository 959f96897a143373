"""From a harvest to votes: one question, one answer from each worker, and an account."""

from collections import Counter, defaultdict

import polars as pl

from labeljury.core.account import Account
from labeljury.data.errors import InputError, count, listing
from labeljury.io.harvest import OPTION_END, SEPARATOR, Entry, Harvest
from labeljury.io.options import Rows
from labeljury.io.times import moment

MOST_UNTYPED_LABELS = 30


def settle(harvest: Harvest, format: str) -> Rows:
    _refuse_one_user_in_many_files(harvest)
    kept = [entry for entry in harvest.entries if entry.skip is None]
    constant, own = _constant_columns(kept) if harvest.mixed_with_items else (set(), set())
    question, others = _choose(harvest, kept, constant)
    if question not in own:
        others = [name for name in others if name not in own]
    scopes = {entry.scope for entry in harvest.entries if question in entry.answers}
    asked = [entry for entry in harvest.entries if entry.scope in scopes]
    if harvest.request.kind == "multi" and any(
        e.skip is None and question not in e.answers for e in asked
    ):
        asked = [entry._replace(answers={question: "", **entry.answers}) for entry in asked]
        harvest.note(
            "Took a blank answer as no option ticked. If some were never asked, filter those rows "
            "out."
        )
    skipped = Counter(e.skip or "no answer" for e in asked if e.skip or question not in e.answers)
    answered = [entry for entry in asked if entry.skip is None and question in entry.answers]
    votes, n_repeats = _without_repeats(answered, harvest.request.repeats or "last")
    if n_repeats:
        skipped["a repeat"] = n_repeats
    if harvest.n_several[question] and harvest.request.kind != "multi":
        harvest.note(
            f"'{question}' is a multi-select question. Each set of options is one label, such as "
            f"'a{SEPARATOR}b'; --kind multi decides each option."
        )
    table = pl.DataFrame(
        [[e.task for e in votes], [e.worker for e in votes], [e.answers[question] for e in votes]],
        dict.fromkeys(("task", "worker", "label"), pl.String),
        orient="col",
    ).with_columns(seconds=pl.Series([entry.seconds for entry in votes], dtype=pl.Float64))
    gold = pl.DataFrame(
        harvest.gold[question], {"task": pl.String, "label": pl.String}, orient="row"
    )
    if harvest.request.kind == "multi":
        table, gold = (
            own.with_columns(pl.col("label").str.split(OPTION_END)) for own in (table, gold)
        )
    account = Account(
        format, len(asked), dict(skipped), n_repeats, tuple(harvest.notes), question, tuple(others)
    )
    return Rows(table, account, gold=gold, items=_items(harvest, kept, own - {question}))


def _refuse_one_user_in_many_files(harvest: Harvest) -> None:
    workers = list(harvest.workers_by_file.values())
    if len(workers) < 2 or any(len(own) != 1 for own in workers):
        return
    request = harvest.request
    if all(own == workers[0] for own in workers) and not request.worker_from_file:
        raise InputError(
            f"Each of the {len(workers)} files has the same single user, {listing([*workers[0]])}, "
            "as exports made by different people do, and their task ids need not match. Give "
            "--worker-from-file, and --task with the field that identifies an item."
        )
    if harvest.mixed_with_items and request.task is None:
        raise InputError(
            f"Each of the {len(workers)} files is one person's, and their task ids need not match. "
            "Give --task with the field that identifies an item, or --task id if the ids do."
        )


def _constant_columns(entries: list[Entry]) -> tuple[set[str], set[str]]:
    """The columns that never hold two values for one task; and of those, the ones that are in all
    of a task's rows or none, as the item's own columns are."""
    first: dict[tuple[str | None, str], str] = {}
    filled: dict[str | None, set[str]] = {}
    varying, patchy = set(), set()
    for entry in entries:
        patchy |= filled.setdefault(entry.task, set(entry.answers)) ^ set(entry.answers)
        for name, value in entry.answers.items():
            if first.setdefault((entry.task, name), value) != value:
                varying.add(name)
    constant = {name for _, name in first} - varying
    return constant, constant - patchy


def _choose(harvest: Harvest, entries: list[Entry], constant: set[str]) -> tuple[str, list[str]]:
    """The question asked for, or else the one with most answers; and the others."""
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        for question, label in entry.answers.items():
            values[question][label] += 1
    if harvest.mixed_with_items:
        values.pop(harvest.request.task or "", None)
    names, asked = list(values), harvest.request.label
    if asked is not None:
        bare = asked.removeprefix("Answer.").removeprefix("OUTPUT:")
        for name in (asked, bare, bare.removesuffix(".label")):
            if name in values:
                return name, [other for other in names if other != name]
        why = (
            f"holds {harvest.unusable[bare].value}"
            if bare in harvest.unusable
            else "has no answers"
        )
        raise InputError(
            f"The question '{asked}' {why}. Choose from {listing(names, 20) or 'none'}."
        )
    if not names:
        raise InputError(_why_no_votes(harvest))

    def is_closed(name: str) -> bool:
        return name in harvest.typed or len(values[name]) <= MOST_UNTYPED_LABELS

    closed = list(filter(is_closed, names)) or names
    candidates = [name for name in closed if name not in constant]
    if not candidates:
        # An item's own text has a value for each task, and a batch's name one for all.
        n_tasks = len({entry.task for entry in entries})
        repeating = [name for name in closed if len(values[name]) < n_tasks]
        if harvest.unusable and not repeating:
            raise InputError(_why_no_votes(harvest))
        candidates = [name for name in repeating if len(values[name]) > 1] or repeating or closed
        if len(names) > 1:
            harvest.note(
                "Nothing in the file tells the answers from the items' own columns. Check the "
                "question, and name another with --label if need be."
            )
    best = max(candidates, key=lambda name: values[name].total())
    return best, [name for name in names if name != best]


def _why_no_votes(harvest: Harvest) -> str:
    if harvest.unusable:
        kinds = ", ".join(f"'{name}' holds {kind.value}" for name, kind in harvest.unusable.items())
        return (
            f"There is no question whose answers are classes: {kinds}. Only classes can be fused."
        )
    reasons = Counter(entry.skip or "no answer" for entry in harvest.entries)
    why = ", ".join(f"{n:,} left out for {reason}" for reason, n in reasons.items())
    return (
        f"There are no votes: the export has {count(len(harvest.entries), 'row')} of answers"
        f"{f' ({why})' if why else ''}. Export again once some work has been submitted."
    )


def _without_repeats(entries: list[Entry], keep: str) -> tuple[list[Entry], int]:
    """Each worker's first or last answer on a task: by time if both have one, else by position."""
    if keep == "all":
        return entries, 0
    chosen: dict[object, Entry] = {}
    for position, entry in enumerate(entries):
        key = (entry.task, entry.worker) if entry.task and entry.worker else position
        if (old := chosen.get(key)) is not None:
            before, now = moment(old.time), moment(entry.time)
            is_later = before is None or now is None or now >= before
            entry = entry if is_later == (keep == "last") else old
        chosen[key] = entry
    return list(chosen.values()), len(entries) - len(chosen)


def _items(harvest: Harvest, entries: list[Entry], constant: set[str]) -> pl.DataFrame:
    items = {task: dict(own) for task, (_, own) in harvest.items.items()}
    for entry in entries if constant else ():
        items[entry.task].update({k: v for k, v in entry.answers.items() if k in constant})
    names = Counter(name for own in items.values() for name in own)
    columns = [
        pl.Series(
            f"item_{name}" if name == "task" else name,
            [own.get(name) for own in items.values()],
            pl.String,
        )
        for name, _ in names.most_common(200)
        if name != "item_task"
    ]
    return pl.DataFrame([pl.Series("task", list(items), pl.String), *columns])
