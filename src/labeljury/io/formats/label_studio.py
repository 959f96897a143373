"""Label Studio's full JSON."""

from typing import Any

from labeljury.io.builder import AnswerBuilder
from labeljury.io.cells import Unusable, text
from labeljury.io.document import Document
from labeljury.io.reader import export_reader

_PLACES = ("start", "end", "x", "y", "points", "ranges", "sequence", "rle")
_REFERENCES = "Annotations marked ground_truth are not votes; --export-gold votes keeps them."


def recognises(document: Document) -> bool:
    return document.has("data", "annotations") or document.has("data", "completions")


@export_reader("label-studio", 70, recognises)
def read(document: Document, builder: AnswerBuilder) -> None:
    n_references = 0
    for task in document.rows():
        shared: dict[str, Any] = {"item": task.get("data") or {}, "raw": task}
        for annotation in task.get("annotations") or task.get("completions") or ():
            who, reviews = annotation.get("completed_by"), annotation.get("reviews")
            skip = None
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                skip = "being cancelled"
            elif reviews and reviews[-1].get("accepted") is False:
                skip = "being rejected in review"
            n_references += bool(annotation.get("ground_truth")) and skip is None
            builder.add(
                task.get("id"),
                (who.get("email") or who.get("id")) if isinstance(who, dict) else who,
                _answers(annotation.get("result") or [], builder),
                skip=skip,
                is_reference=bool(annotation.get("ground_truth")),
                time=annotation.get("updated_at") or annotation.get("created_at"),
                seconds=annotation.get("lead_time"),
                **shared,
            )
        for prediction in (task.get("predictions") or ()) if builder.options.predictions else ():
            if isinstance(prediction, dict):
                model = text(prediction.get("model_version")) or "model"
                answers = _answers(prediction.get("result") or [], builder)
                builder.add(task.get("id"), model, answers, is_model=True, **shared)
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


def _answers(results: list[Any], builder: AnswerBuilder) -> dict[str, Any]:
    answers = {r["from_name"]: value_answer(r["value"]) for r in results if "from_name" in r}
    builder.choice_questions.update(answers)
    return answers
