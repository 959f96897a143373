"""The models, by name. Each registers itself where it is defined."""

from typing import Any, TypeVar, cast

from labeljury.data.records import record

_Model = TypeVar("_Model", bound=type)

MODELS: dict[str, Any] = {}


def register(model: _Model) -> _Model:
    """Make a model available by its `name`, and allow it to be saved.

    Its class name is public and never changes, so that serves as its tag.
    """
    MODELS[cast(Any, model).name] = model
    return record(model.__name__)(model)
