"""Amazon Mechanical Turk batch results, and Turkle's copy of the layout."""

import json
import re
from collections import defaultdict
from typing import Any

import polars as pl

from labeljury.io.document import Document
from labeljury.io.formats.crowd_html import form_answers
from labeljury.io.harvest import Harvest, is_true, json_cell, text

_NUMBERED = re.compile(r"(.*?)[_-]?(\d+)")


def recognises(document: Document) -> bool:
    return document.has("HITId", "WorkerId") and bool(document.under("Answer."))


def read(document: Document, harvest: Harvest) -> None:
    inputs, columns = document.under("Input."), document.under("Answer.")
    options = _option_columns(document.table(), columns, harvest.request.label)
    as_options = {column for group in options.values() for column in group.values()}
    plain = {name: column for name, column in columns.items() if column not in as_options}
    rows = [(row, _answers(row, plain, options)) for row in document.rows()]
    questions = list(dict.fromkeys(name for _, answers in rows for name in answers))
    slots = _slots(questions, inputs)
    if harvest.request.label in questions and harvest.request.label not in slots:
        slots = {}
    in_slots = {name for numbers in slots.values() for name in numbers.values()}
    inputs_of = _by_number(inputs)

    for row, answers in rows:
        is_rejected = str(row.get("AssignmentStatus")).lower() == "rejected"
        shared: dict[str, Any] = {
            "raw": row,
            "time": row.get("SubmitTime"),
            "seconds": row.get("WorkTimeInSeconds"),
        }
        skip = "being rejected" if is_rejected else None
        item = {name: row.get(column) for name, column in inputs.items()}
        whole = {name: value for name, value in answers.items() if name not in in_slots}
        if (
            whole and not (slots and (harvest.request.task or harvest.request.gold_column))
        ) or not slots:
            harvest.add(row["HITId"], row["WorkerId"], whole, item=item, skip=skip, **shared)
        for question, numbers in slots.items():
            for number, name in sorted(numbers.items()):
                own = {stem: item[full] for stem, full in inputs_of[number].items()}
                harvest.add(
                    f"{text(row['HITId'])}:{number}" if text(row["HITId"]) else None,
                    row["WorkerId"],
                    {question: answers.get(name)},
                    item=own,
                    skip=skip or (None if any(map(text, own.values())) else "being padding"),
                    scope=question,
                    **shared,
                )
    if slots:
        harvest.note("Each HIT holds several items. A task is HITId:number; times are the HIT's.")


def _option_columns(
    table: pl.DataFrame, columns: dict[str, str], asked: str | None
) -> dict[str, dict[str, str]]:
    """By question and option, the columns that hold true or false for one option each."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    named = (asked or "").removeprefix("Answer.")
    for name, column in columns.items():
        cells = table[column].drop_nulls().cast(pl.String).str.to_lowercase()
        if "." in name and len(cells) and cells.is_in(["true", "false"]).all():
            question = named if name.startswith(f"{named}.") else name.rpartition(".")[0]
            groups[question][name.removeprefix(f"{question}.")] = column
    # An option with a dot in it, such as "1.5", belongs to the question that it starts with.
    for name in sorted(groups, key=len, reverse=True):
        parent = next((q for q in groups if name.startswith(f"{q}.")), None)
        if parent is not None and name != named:
            start = name.removeprefix(f"{parent}.")
            groups[parent] |= {f"{start}.{end}": c for end, c in groups.pop(name).items()}
    return {question: group for question, group in groups.items() if len(group) > 1}


def _answers(
    row: dict[str, Any], plain: dict[str, str], options: dict[str, dict[str, str]]
) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    for name, column in plain.items():
        cell = row.get(column)
        if name == "taskAnswers":
            content = json.loads(cell) if cell else []
            for fields in content if isinstance(content, list) else [content]:
                answers |= form_answers(fields)
        else:
            value = json_cell(cell)
            if isinstance(value, str) and "|" in value:
                value = value.split("|")
            answers |= form_answers({re.sub(r"\.labels?$", "", name): value})
    for question, group in options.items():
        answers[question] = [option for option, column in group.items() if is_true(row.get(column))]
    return answers


def _by_number(names: Any) -> defaultdict[int, dict[str, str]]:
    """By trailing number, then by stem."""
    numbered: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            numbered[int(match[2])][match[1] or "item"] = name
    return numbered


def _slots(questions: list[str], inputs: dict[str, str]) -> dict[str, dict[int, str]]:
    """Answers that differ only in a number which inputs carry too are slots of one question."""
    stems: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for number, names in _by_number(questions).items():
        for stem, name in names.items():
            stems[stem][number] = name
    given = set(_by_number(inputs))
    return {stem: slots for stem, slots in stems.items() if len(slots) > 1 and set(slots) <= given}
