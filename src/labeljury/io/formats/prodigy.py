"""Prodigy's `db-out` JSONL."""

from typing import Any

from labeljury.data.errors import InputError
from labeljury.io.builder import AnswerBuilder
from labeljury.io.cells import Unusable, text
from labeljury.io.document import Document
from labeljury.io.reader import export_reader

NONE_APPLY = "(none)"
_NOT_THE_ITEM = frozenset({"answer", "accept", "options", "config", "label", "spans", "tokens"})


def recognises(document: Document) -> bool:
    return document.has("_input_hash", "answer")


@export_reader("prodigy", 80, recognises)
def read(document: Document, builder: AnswerBuilder) -> None:
    variants: dict[str, Any] = {}
    for line in document.rows():
        if line.get("_view_id") == "review" or "versions" in line:
            raise InputError(
                f"{document.name} holds the review recipe's decisions, which are not raw votes. "
                "Export the datasets that were reviewed."
            )
        answers, skip = _answers(line)
        asked = f"{line.get('_input_hash')} {list(answers)}"
        if variants.setdefault(asked, line.get("_task_hash")) != line.get("_task_hash"):
            builder.note(
                "Some inputs were shown with different spans or options. They count as one task, "
                "unless you give --task _task_hash."
            )
        builder.choice_questions.update(answers)
        item = {k: v for k, v in line.items() if k[:1] != "_" and k not in _NOT_THE_ITEM}
        meta = item.pop("meta", None)
        builder.add(
            line.get("_input_hash"),
            line.get("_annotator_id") or line.get("_session_id") or document.stem,
            answers,
            item={**(meta if isinstance(meta, dict) else {}), **item},
            raw=line,
            skip=skip,
            time=line.get("_timestamp"),
        )


def _answers(line: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """Return the answers, and any reason to skip. `reject` means "no", but discards a choice."""
    verdict = line.get("answer")
    skip = None if verdict in ("accept", "reject") else "being ignored"
    if "options" in line:
        is_multiple = (line.get("config") or {}).get("choice_style") == "multiple"
        chosen = line.get("accept") or ([NONE_APPLY] if is_multiple else [])
        return {"choice": chosen}, skip or ("being rejected" if verdict == "reject" else None)
    if "label" not in line and ("spans" in line or "tokens" in line):
        return {"spans": Unusable.REGION}, skip
    return {text(line.get("label")) or "answer": verdict}, skip
