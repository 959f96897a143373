"""doccano: a zip with one file for each member of the project, or one such file."""

from pathlib import PurePosixPath
from typing import Any

from labeljury.data.columns import matching_columns
from labeljury.data.errors import InputError
from labeljury.io.document import Document, parse
from labeljury.io.formats.raters import are_numbered_raters
from labeljury.io.harvest import Harvest, Unusable, json_cell
from labeljury.io.input_file import InputFile

_NOT_THE_ITEM = frozenset(
    {"id", "label", "cats", "entities", "relations", "Comments", "annotations"}
)


def recognises(document: Document) -> bool:
    if not document.has("id") or not (document.has("text") or document.has("filename")):
        return False
    if _names_workers(document):
        return False
    if document.has("label", "Comments") or document.has("entities", "relations"):
        return True
    first = next(document.rows(), {})
    return any(isinstance(first.get(key), list) for key in ("label", "cats", "annotations"))


def recognises_bundle(bundle: InputFile) -> bool:
    first = next((m for m in (bundle.members or {}).values() if m.data.strip()), None)
    if first is None:
        return False
    document = parse(InputFile(first.name, first.data, first.encoding), lambda row: 0)[0]
    has_labels = document.has("id", "label") or document.has("id", "cats")
    return recognises(document) or (
        has_labels and not _names_workers(document) and document.has("text")
    )


def read_bundle(bundle: InputFile, harvest: Harvest) -> None:
    for path, member in (bundle.members or {}).items():
        if member.data.strip() and PurePosixPath(path).stem != "unknown":
            harvest.stem = member.stem
            read(parse(member, lambda row: 0)[0], harvest)


def read(document: Document, harvest: Harvest) -> None:
    for line in document.rows():
        item = {key: value for key, value in line.items() if key not in _NOT_THE_ITEM}
        if isinstance(line.get("annotations"), list):  # old versions name the user in each
            for user in dict.fromkeys(entry["user"] for entry in line["annotations"]):
                own = [entry for entry in line["annotations"] if entry["user"] == user]
                labels = Unusable.REGION if "start_offset" in own[0] else [e["label"] for e in own]
                harvest.add(line["id"], user, {"label": labels}, item=item, raw=line)
            continue
        if document.stem == "all":
            raise InputError(
                "This doccano export has a single all.jsonl, which does not say who chose what. "
                'Switch off "share annotations across all users" and export again.'
            )
        answers: dict[str, Any] = {
            k: _answer(line[k]) for k in ("label", "cats", "entities") if k in line
        }
        harvest.typed.update(answers)
        if document.stem == "admin" and any(answers.values()):
            harvest.note(
                "admin counts as a worker, but may only hold labels imported with the data."
            )
        harvest.add(line["id"], document.stem, answers, item=item, raw=line)


def _names_workers(document: Document) -> bool:
    """In doccano's files the worker is only ever the file's name."""
    numbered = [key for key in document.keys if key[-1:].isdigit()]
    workers = matching_columns(document.keys, "worker", None, loosely=False)
    return bool(workers) or are_numbered_raters(numbered)


def _answer(cell: Any) -> Any:
    value = json_cell(cell)
    if isinstance(value, list):
        return Unusable.REGION if any(isinstance(part, list | dict) for part in value) else value
    return value.split("#") if isinstance(value, str) else value
