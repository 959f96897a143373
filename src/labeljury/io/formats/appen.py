"""The full report of Appen, Figure Eight or CrowdFlower, as CSV or JSONL."""

from typing import Any

from labeljury.data.errors import InputError
from labeljury.io.document import Document
from labeljury.io.harvest import Harvest, is_true, json_cell
from labeljury.io.times import seconds_between

_UNTRUSTED = "being tainted"


def recognises(document: Document) -> bool:
    if document.has("_unit_id"):
        return True
    results = next(document.rows(), {}).get("results")
    return isinstance(results, dict) and "judgments" in results


def read(document: Document, harvest: Harvest) -> None:
    if not document.has("_unit_id"):
        return _read_json(document, harvest)
    if not document.has("_worker_id"):
        raise InputError(
            f"{document.name} has no _worker_id, so it is a source or aggregated report. Download "
            "the full report."
        )
    columns = [key for key in document.keys if not key.startswith("_") and not _is_gold(key)]
    questions = [key for key in columns if document.has(f"{key}_gold")]
    if harvest.request.label in columns and questions:
        questions = list(dict.fromkeys([*questions, str(harvest.request.label)]))
    harvest.mixed_with_items |= not questions
    questions = questions or columns
    for row in document.rows():
        golden = is_true(row.get("_golden"))
        harvest.add(
            row["_unit_id"],
            row["_worker_id"],
            {name: _options(row.get(name)) for name in questions},
            item={name: row.get(name) for name in columns if name not in questions},
            raw=row,
            skip=_UNTRUSTED if is_true(row.get("_tainted")) else None,
            gold=_gold(row, questions, harvest) if golden else None,
            time=row.get("_created_at"),
            seconds=seconds_between(row.get("_started_at"), row.get("_created_at")),
        )


def _read_json(document: Document, harvest: Harvest) -> None:
    for unit in document.rows():
        data = unit.get("data") or {}
        for judgment in unit["results"]["judgments"]:
            answers = judgment.get("data") or {}
            harvest.add(
                unit["id"],
                judgment.get("worker_id"),
                answers,
                item={name: value for name, value in data.items() if not _is_gold(name)},
                raw=judgment,
                skip=_UNTRUSTED if is_true(judgment.get("tainted")) else None,
                gold=_gold(data, answers, harvest) if unit.get("state") == "golden" else None,
                time=judgment.get("created_at"),
                seconds=seconds_between(judgment.get("started_at"), judgment.get("created_at")),
            )


def _is_gold(name: str) -> bool:
    return name.endswith(("_gold", "_gold_reason", "__golden"))


def _options(cell: Any) -> Any:
    value = json_cell(cell)
    return value.splitlines() if isinstance(value, str) and "\n" in value else value


def _gold(row: dict[str, Any], questions: Any, harvest: Harvest) -> dict[str, Any]:
    gold = {name: _options(row.get(f"{name}_gold")) for name in questions}
    for name in [
        name for name, value in gold.items() if isinstance(value, list) and len(value) > 1
    ]:
        harvest.note(f"Some gold for '{name}' accepts several answers, and was not used.")
        del gold[name]
    return gold
