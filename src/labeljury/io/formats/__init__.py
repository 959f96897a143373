"""One reader for each tool's export.

A reader has `recognises(document)`, and `read(document, harvest)`, which hands over each row.
SageMaker and doccano also have `recognises_bundle` and `read_bundle`, for a folder or an archive.
"""

from labeljury.io.formats import (
    appen,
    argilla,
    doccano,
    label_studio,
    label_studio_flat,
    mturk,
    prodigy,
    sagemaker,
    toloka,
    zooniverse,
)

EXPORTS = {
    "mturk": mturk,
    "toloka": toloka,
    "appen": appen,
    "zooniverse": zooniverse,
    "label-studio-flat": label_studio_flat,
    "sagemaker": sagemaker,
    "label-studio": label_studio,
    "prodigy": prodigy,
    "argilla": argilla,
    "doccano": doccano,
}
"""In the order in which they are tried."""

BUNDLES = ("sagemaker", "doccano")

HEADER_NAMES = frozenset(
    [
        "hitid",
        "workerid",
        "assignment:worker_id",
        "_unit_id",
        "_worker_id",
        "classification_id",
        "annotation_id",
    ]
)
"""Names that mark a row as an export's header, in lower case."""
