"""The answers of Amazon's Crowd HTML forms, which MTurk and SageMaker share."""

from typing import Any

from labeljury.io.cells import Unusable


def form_answers(content: dict[str, Any]) -> dict[str, Any]:
    return {name: _answer(value) for name, value in content.items()}


def _answer(value: Any) -> Any:
    if isinstance(value, list):
        return Unusable.REGION if any(isinstance(part, dict) for part in value) else value
    if not isinstance(value, dict):
        return value
    if all(isinstance(ticked, bool) for ticked in value.values()):
        if len(value) == 1:  # a lone checkbox, where unticked is an answer too
            return next(iter(value.values()))
        return [option for option, ticked in value.items() if ticked]
    for key in ("label", "labels"):
        if key in value:
            return _answer(value[key]) if not isinstance(value[key], dict) else Unusable.REGION
    return Unusable.REGION
