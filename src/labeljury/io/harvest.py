"""What the export readers gather, and the rules that they all share for turning it into votes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from labeljury.data.errors import InputError, listing
from labeljury.io.options import ReadOptions

Answers = Mapping[str, Any]
"""By question: a value, a list of options, or `Unusable`."""

SEPARATOR = "|"
OPTION_END = "\x1f"
"""Between the options of one answer, for the kind multi. No option is likely to hold it."""
_UPLOAD = re.compile(r"^/data/upload/\d+/[0-9a-f]{8}-")


class Unusable(Enum):
    TEXT = "free text"
    REGION = "regions or spans"
    RANKING = "rankings"


class Entry(NamedTuple):
    """One worker's answers on one task."""

    task: str | None
    worker: str | None
    answers: dict[str, str]
    skip: str | None
    scope: str
    time: Any
    seconds: float | None


@dataclass
class Harvest:
    request: ReadOptions
    file: str = ""
    stem: str = ""
    entries: list[Entry] = field(default_factory=list)
    gold: defaultdict[str, list[tuple[str | None, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    items: dict[str | None, tuple[str, dict[str, str | None]]] = field(default_factory=dict)
    """By task: the file that first had it, and its own columns."""
    unusable: dict[str, Unusable] = field(default_factory=dict)
    typed: set[str] = field(default_factory=set)
    """The questions that the export itself says are choices."""
    n_several: Counter[str] = field(default_factory=Counter)
    mixed_with_items: bool = False
    """Whether nothing in the export tells the answers from the item's own columns."""
    workers_by_file: defaultdict[str, set[str | None]] = field(
        default_factory=lambda: defaultdict(set)
    )
    notes: list[str] = field(default_factory=list)

    def add(
        self,
        task: Any,
        worker: Any,
        answers: Answers,
        *,
        item: Mapping[str, Any],
        raw: Mapping[str, Any],
        skip: str | None = None,
        gold: Answers | None = None,
        is_reference: bool = False,
        is_model: bool = False,
        scope: str = "",
        time: Any = None,
        seconds: Any = None,
    ) -> None:
        """Take one row of an export.

        `item` is the task's own columns. Options that name a field look there, and then in `raw`.
        `skip` is a reason to leave the row out. `gold` is right answers that come with the row,
        and `is_reference` says that the answers themselves are. Only the rows in a question's
        `scope` count as having been asked it.
        """
        request = self.request
        task = text(task if request.task is None else self._field(request.task, item, raw))
        if request.task is not None and task is not None:
            task = _UPLOAD.sub("", task)
        if request.worker is not None and not is_model:
            worker = self._field(request.worker, item, raw)
        if not is_model and skip is None and not is_reference:
            self.workers_by_file[self.file].add(text(worker))
        worker = self.stem if request.worker_from_file and not is_model else text(worker)
        labels = self._labels(answers)
        if request.gold_column is not None:
            gold = dict.fromkeys(labels, self._field(request.gold_column, item, raw))
        if is_reference and skip is None and request.export_gold != "votes":
            gold, skip = labels, "being a reference answer"
        for question, label in self._labels(gold or {}).items():
            self.gold[question].append((task, label))
        self.entries.append(Entry(task, worker, labels, skip, scope, time, _seconds(seconds)))
        self._keep_item(task, item)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def _field(self, name: str, item: Mapping[str, Any], raw: Mapping[str, Any]) -> Any:
        for key in (name.removeprefix("Input.").removeprefix("INPUT:"), name):
            for place in (item, raw):
                if key in place:
                    return place[key]
        if self.entries and self.file in self.workers_by_file:
            return None  # other rows of the file have it
        raise InputError(
            f"{self.file} has no field '{name}'. Its tasks have {listing([*(item or raw)], 20)}."
        )

    def _labels(self, answers: Answers) -> dict[str, str]:
        labels = {}
        for question, value in answers.items():
            if isinstance(value, Unusable):
                self.unusable[str(question)] = value
                continue
            if isinstance(value, list):
                options = sorted({option for option in map(text, value) if option})
                self.n_several[question] += len(options) > 1
                if self.request.kind == "multi":
                    labels[str(question)] = OPTION_END.join(options)
                    continue
                value = SEPARATOR.join(options)
            if (label := text(value)) is not None:
                labels[str(question)] = label
        return labels

    def _keep_item(self, task: str | None, item: Mapping[str, Any]) -> None:
        known = self.items.get(task)
        if known is not None and (known[0] == self.file or self.request.task is not None):
            return
        own = {str(name): text(value) for name, value in item.items()}
        if known is None:
            self.items[task] = self.file, own
        elif clashes := [k for k, v in own.items() if _differ(v, known[1].get(k))]:
            raise InputError(
                f"The task {task} is one item in {known[0]} and another in {self.file}: its "
                f"{listing(clashes, 3)} differs. Name the field that identifies an item, as in "
                f"--task {clashes[0]}."
            )


def text(value: Any) -> str | None:
    """A JSON value as a label or an id; None if it is empty."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str) if value else None
    return (
        None
        if value is None or value != value
        else str(value).removesuffix(".0" * isinstance(value, float))
    )


def is_true(value: Any) -> bool:
    return str(value).lower() == "true"


def json_cell(cell: Any) -> Any:
    """A cell's JSON list or object, or else the cell itself."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        try:
            return json.loads(cell)
        except ValueError:
            pass
    return cell


def _differ(one: str | None, other: str | None) -> bool:
    return None not in (one, other) and _UPLOAD.sub("", one or "") != _UPLOAD.sub("", other or "")


def _seconds(value: Any) -> float | None:
    try:
        return float(value) if 0 <= float(value) < 1e9 else None
    except (TypeError, ValueError, OverflowError):
        return None
