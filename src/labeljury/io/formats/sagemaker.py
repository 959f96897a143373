"""SageMaker Ground Truth: a job's tree of worker responses, or a consolidation request."""

import re
from pathlib import Path
from typing import Any

from labeljury.data.errors import InputError
from labeljury.io.builder import AnswerBuilder
from labeljury.io.cells import load_json
from labeljury.io.document import Document
from labeljury.io.formats.crowd_html import form_answers
from labeljury.io.input_file import InputFile
from labeljury.io.reader import BUNDLE_READERS, export_reader
from labeljury.io.records import parse_json, read_records

_RESPONSE = re.compile(r"(.*?)(?:annotations/)?worker-response/(?:([^/]+)/)?([^/]+)/[^/]+\.json")
_MANIFEST = "manifests/output/output.manifest"


def recognises(document: Document) -> bool:
    if document.has("datasetObjectId", "annotations"):
        return True
    answers = next(document.rows(), {}).get("answers")
    return isinstance(answers, list) and any("answerContent" in str(a) for a in answers[:1])


def recognises_bundle(bundle: InputFile) -> bool:
    return any(_RESPONSE.fullmatch(path) for path in bundle.members or ())


@export_reader("sagemaker", 60, recognises_bundle, registry=BUNDLE_READERS)
def read_bundle(bundle: InputFile, builder: AnswerBuilder) -> None:
    members = bundle.members or {}
    found = [(*match.groups(), match[0]) for match in map(_RESPONSE.fullmatch, members) if match]
    jobs, iterations = {job for job, *_ in found}, {(job, step) for job, step, *_ in found}
    if len(iterations) > 1:
        builder.note("Object numbers may restart, so task ids start with the job or the iteration.")
    if builder.options.follows_export and builder.options.task is None:
        raise InputError(
            "Object numbers restart in every SageMaker job, so jobs cannot be stacked by them. "
            "Give one folder that holds them all, or join them with --task source."
        )
    manifests = {job: _manifest(members.get(job + _MANIFEST)) for job in jobs}
    found.sort(key=lambda f: (f[0], f[1] or "", len(f[2]), f[2:]))
    for job, iteration, number, path in found:
        parts = [Path(job).name] if len(jobs) > 1 else []
        parts += [iteration or ""] if len(iterations) > len(jobs) else []
        content = parse_json(members[path].utf8().decode(), path)
        _add_responses("/".join([*parts, number]), content, manifests[job].get(number, {}), builder)


@export_reader("sagemaker", 60, recognises)
def read(document: Document, builder: AnswerBuilder) -> None:
    for record in document.rows():
        if "answers" in record:
            _add_responses(Path(document.name).resolve().parent.name, record, {}, builder)
            continue
        for annotation in record["annotations"]:
            content = annotation["annotationData"]["content"]
            answers = form_answers(load_json(content) if isinstance(content, str) else content)
            task, item = record["datasetObjectId"], record.get("dataObject") or {}
            builder.add(task, annotation["workerId"], answers, item=item, raw=record)


def _add_responses(task: str, content: Any, item: dict[str, Any], builder: AnswerBuilder) -> None:
    for answer in content["answers"]:
        builder.add(
            task,
            answer.get("workerId"),
            form_answers(answer.get("answerContent") or {}),
            item=item,
            raw=answer,
            time=answer.get("submissionTime"),
            seconds=answer.get("timeSpentInSeconds"),
        )


def _manifest(source: InputFile | None) -> dict[str, dict[str, Any]]:
    """Return each object's source, by number. The rest of a line is the consensus, not a vote."""
    lines = [] if source is None else read_records(source.utf8(), source.name)
    keys = ("source", "source-ref")
    return {str(n): {k: line[k] for k in keys if k in line} for n, line in enumerate(lines)}
