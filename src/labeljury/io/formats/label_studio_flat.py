"""Label Studio's JSON-MIN, CSV and TSV, which have one record for each annotation."""

from typing import Any

from labeljury.io.document import Document
from labeljury.io.formats.label_studio import value_answer
from labeljury.io.harvest import Harvest, Unusable, json_cell, text

_BOOKKEEPING = frozenset(
    [
        "id",
        "annotator",
        "annotation_id",
        "created_at",
        "updated_at",
        "lead_time",
        "agreement",
        "history",
    ]
)


def recognises(document: Document) -> bool:
    return document.has("annotation_id", "annotator", "lead_time")


def read(document: Document, harvest: Harvest) -> None:
    harvest.mixed_with_items = True
    harvest.note(
        "This form of Label Studio's export loses ground truth and reviews, so those count as "
        "ordinary votes. The full JSON export keeps them."
    )
    for row in document.rows():
        harvest.add(
            row.get("id"),
            row.get("annotator"),
            {k: _answer(v) for k, v in row.items() if k not in _BOOKKEEPING and k[:6] != "_data_"},
            item={key[6:]: value for key, value in row.items() if key[:6] == "_data_"},
            raw=row,
            skip=None if text(row.get("annotator")) else "having no annotator",
            time=row.get("updated_at") or row.get("created_at"),
            seconds=row.get("lead_time"),
        )


def _answer(cell: Any) -> Any:
    value = json_cell(cell)
    parts = value if isinstance(value, list) else [value]
    if not parts or not all(isinstance(part, dict) for part in parts):
        return value
    return value_answer(parts[0]) if len(parts) == 1 else Unusable.REGION
