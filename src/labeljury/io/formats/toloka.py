"""Toloka's assignments, as TSV."""

from labeljury.data.errors import InputError
from labeljury.io.document import Document
from labeljury.io.harvest import Harvest, json_cell, text

_NOT_WORK = ("REJECTED", "SKIPPED", "EXPIRED", "ACTIVE")


def recognises(document: Document) -> bool:
    return bool(document.under("INPUT:"))


def read(document: Document, harvest: Harvest) -> None:
    inputs, outputs, golden = map(document.under, ("INPUT:", "OUTPUT:", "GOLDEN:"))
    request = harvest.request
    has_workers = document.has("ASSIGNMENT:worker_id") or request.worker or request.worker_from_file
    if not outputs or not has_workers:
        raise InputError(
            f"{document.name} has no {'ASSIGNMENT:worker_id' if outputs else 'OUTPUT:'} column. "
            "Download the pool's results again, with the Toloker ID ticked."
        )
    ids: dict[str, tuple[str, ...]] = {}
    for row in document.rows():
        item = {name: row.get(column) for name, column in inputs.items()}
        values = tuple(text(value) or "" for value in item.values())
        task = "|".join(values)
        if ids.setdefault(task, values) != values:  # a bar in a value made two inputs read alike
            task = "|".join(value.replace("|", r"\|") for value in values) + "|"
        status = str(row.get("ASSIGNMENT:status")).upper()
        harvest.add(
            row.get("ASSIGNMENT:task_id") or task,
            row.get("ASSIGNMENT:worker_id"),
            {name: json_cell(row.get(column)) for name, column in outputs.items()},
            item=item,
            raw=row,
            skip=f"being {status.lower()}" if status in _NOT_WORK else None,
            gold={name: json_cell(row.get(column)) for name, column in golden.items()},
            time=row.get("ASSIGNMENT:submitted") or row.get("ASSIGNMENT:started"),
        )
