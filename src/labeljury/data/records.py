"""The classes that a saved fit may hold. Loading builds these and no others."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, TypeVar

_Class = TypeVar("_Class", bound=type)


class RecordType(NamedTuple):
    tag: str
    cls: type
    attributes: Mapping[str, str]
    """The attribute behind each saved field name."""


RECORD_BY_TAG: dict[str, RecordType] = {}
RECORD_BY_CLASS: dict[type, RecordType] = {}


def record(tag: str, /, **saved_names: str) -> Callable[[_Class], _Class]:
    """Allow a dataclass or named tuple to be saved, under a tag that must never change.

    Fields are saved under their own names. After renaming one, give its old name here, as in
    `log_prior="penalty"`. A new field needs a default. Any other change needs a migration.
    """

    def decorate(cls: _Class) -> _Class:
        assert tag not in RECORD_BY_TAG, f"two records have the tag {tag}"
        declared: Any = cls
        names = [f.name for f in fields(declared)] if is_dataclass(cls) else declared._fields
        attributes = {saved_names.get(name, name): name for name in names}
        RECORD_BY_TAG[tag] = RECORD_BY_CLASS[cls] = RecordType(tag, cls, attributes)
        return cls

    return decorate
