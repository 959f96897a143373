"""Argilla's records: nested or flat from version 2, and the responses of version 1."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labeljury.io.document import Document
from labeljury.io.harvest import Harvest, Unusable, text

_USERS = ".responses.users"
_UNUSABLE = {"text": Unusable.TEXT, "span": Unusable.REGION, "ranking": Unusable.RANKING}


def recognises(document: Document) -> bool:
    return document.has("fields", "responses") or any(k.endswith(_USERS) for k in document.keys)


def read(document: Document, harvest: Harvest) -> None:
    types = dict.fromkeys(_rankings(document), "ranking") | _question_types(document.name)
    harvest.typed.update(types)
    for record in document.rows():
        if isinstance(record.get("responses"), dict):
            harvest.note(
                "Argilla's nested form does not mark drafts or discarded responses, so they count "
                "as votes. The flat form (flatten=True) marks them."
            )
        by_user: defaultdict[tuple[Any, Any], dict[str, Any]] = defaultdict(dict)
        for question, user, status, value in _responses(record, harvest.request.predictions):
            is_spans = isinstance(value, list) and any(isinstance(part, dict) for part in value)
            unusable = Unusable.REGION if is_spans else _UNUSABLE.get(types.get(question, ""))
            by_user[text(user), status][question] = unusable or value
        flat = {k: v for k, v in record.items() if "." not in k and k[:1] != "_"}
        parts = (record.get(key) for key in ("fields", "metadata"))
        nested = {k: v for part in parts if isinstance(part, dict) for k, v in part.items()}
        item = nested or {k: v for k, v in flat.items() if k not in ("id", "status")}
        task = next(
            (record[k] for k in ("id", "_server_id", "external_id") if text(record.get(k))), None
        )
        for (user, status), answers in by_user.items():
            skip = {"draft": "being a draft", "discarded": "being discarded"}.get(status)
            harvest.add(
                task,
                user,
                answers,
                item=item,
                raw=record,
                skip=skip,
                is_model=status == "suggested",
            )


def _responses(record: dict[str, Any], suggestions: bool) -> Iterator[tuple[str, Any, Any, Any]]:
    """Question, user, status and value."""
    responses = record.get("responses") or {}
    if isinstance(responses, list):
        for response in responses:
            for question, answer in (response.get("values") or {}).items():
                yield question, response.get("user_id"), response.get("status"), answer["value"]
    else:
        for question, answers in responses.items():
            for answer in answers or ():
                yield question, answer.get("user_id"), answer.get("status"), answer.get("value")
    for key in [key for key in record if key.endswith(_USERS)]:
        question, users = key.removesuffix(_USERS), record[key] or []
        statuses = record.get(f"{question}.responses.status") or [None] * len(users)
        for parts in zip(users, statuses, record[f"{question}.responses"] or [], strict=True):
            yield question, *parts
    if suggestions:
        for question, hint in (record.get("suggestions") or {}).items():
            yield question, hint.get("agent") or "suggestion", "suggested", hint.get("value")
        for key in [key for key in record if key.endswith(".suggestion")]:
            agent = record.get(f"{key}.agent") or "suggestion"
            yield key.removesuffix(".suggestion"), agent, "suggested", record[key]


def _rankings(document: Document) -> list[str]:
    """The questions whose answers are all the same options, in more than one order."""
    orders: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for record in document.rows():
        for question, _, _, value in _responses(record, False):
            if isinstance(value, list):
                orders[question].add(tuple(map(str, value)))
    return [q for q, own in orders.items() if len(own) > 1 == len(set(map(frozenset, own)))]


def _question_types(name: str) -> dict[str, str]:
    """From the settings that `to_disk` writes beside the records."""
    try:
        settings = json.loads((Path(name).parent / ".argilla" / "settings.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return {question["name"]: question["settings"]["type"] for question in settings["questions"]}
