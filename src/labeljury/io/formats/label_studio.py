"""Label Studio's full JSON."""

from collections.abc import Iterable
from typing import Any

from labeljury.data.errors import InputError
from labeljury.io.builder import AnswerBuilder
from labeljury.io.cells import Unusable, text
from labeljury.io.document import Document
from labeljury.io.input_file import InputFile
from labeljury.io.reader import BUNDLE_READERS, export_reader
from labeljury.io.records import read_records

_PLACES = ("start", "end", "x", "y", "points", "ranges", "sequence", "rle")
_REFERENCES = "Annotations marked ground_truth are not votes; --export-gold votes keeps them."


def recognises(document: Document) -> bool:
    return document.has("data", "annotations") or document.has("data", "completions")


def _is_stored(bundle: InputFile) -> bool:
    first = next(iter((bundle.members or {}).values()), None)
    keys = (b'"completed_by"', b'"result"', b'"task"')
    is_annotation = first is not None and all(key in first.data for key in keys)
    return first is not None and is_annotation and b'"annotations"' not in first.data


@export_reader("label-studio", 70, _is_stored, registry=BUNDLE_READERS)
def read_storage(bundle: InputFile, builder: AnswerBuilder) -> None:
    """Read a target storage, which has a file for each annotation with its task inside."""
    files = (bundle.members or {}).values()
    annotations = (record for file in files for record in read_records(file.utf8(), file.name))
    in_order = sorted(annotations, key=lambda annotation: annotation["id"])
    _add_tasks(({**one["task"], "annotations": [one]} for one in in_order), builder)


@export_reader("label-studio", 70, recognises)
def read(document: Document, builder: AnswerBuilder) -> None:
    _add_tasks(document.rows(), builder)


def _add_tasks(tasks: Iterable[dict[str, Any]], builder: AnswerBuilder) -> None:
    n_references = 0
    for task in tasks:
        shared: dict[str, Any] = {"item": task.get("data") or {}, "raw": task}
        for annotation in task.get("annotations") or task.get("completions") or ():
            who, reviews = annotation.get("completed_by"), annotation.get("reviews")
            skip = None
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                skip = "being cancelled"
            elif reviews and reviews[-1].get("accepted") is False:
                skip = "being rejected in review"
            n_references += bool(annotation.get("ground_truth")) and skip is None
            for name, answers in _parts(task.get("id"), annotation, builder).items():
                builder.add(
                    name,
                    (who.get("email") or who.get("id")) if isinstance(who, dict) else who,
                    answers,
                    skip=skip,
                    is_reference=bool(annotation.get("ground_truth")),
                    time=annotation.get("updated_at") or annotation.get("created_at"),
                    seconds=annotation.get("lead_time"),
                    **shared,
                )
        for prediction in (task.get("predictions") or ()) if builder.options.predictions else ():
            if isinstance(prediction, dict):
                model = text(prediction.get("model_version")) or "model"
                for name, answers in _parts(task.get("id"), prediction, builder).items():
                    builder.add(name, model, answers, is_model=True, **shared)
    if n_references and builder.options.export_gold != "votes":
        builder.note(_REFERENCES)


def value_answer(value: dict[str, Any]) -> Any:
    """Return the answer in a result's `value`."""
    if any(key in value for key in _PLACES):
        return Unusable.REGION
    if "taxonomy" in value:
        return [" > ".join(map(str, path)) for path in value["taxonomy"]]
    for key in ("choices", "rating", "number", "selected"):
        if key in value:
            return value[key]
    return Unusable.TEXT if "text" in value else Unusable.REGION


def _parts(task: Any, annotation: dict[str, Any], builder: AnswerBuilder) -> dict[Any, Any]:
    """Return the answers by task. With `perItem`, each item of a gallery is a task of its own."""
    parts: dict[Any, dict[str, Any]] = {}
    for result in (result for result in annotation.get("result") or () if "from_name" in result):
        name, answer = task, value_answer(result["value"])
        if (index := result.get("item_index")) is not None and not isinstance(answer, Unusable):
            if builder.options.task:
                raise InputError(
                    f"{builder.file} has answers for each item of a task, which --task would merge."
                )
            name = f"{task}:{index}"
            builder.note(
                "Some answers are for each item of a task. Those tasks are named ID:index."
            )
        parts.setdefault(name, {})[result["from_name"]] = answer
        builder.choice_questions.add(result["from_name"])
    return parts or {task: {}}
