"""Writers of invented exports: each turns (task, worker, label) rows into one tool's file."""

import csv
import io
import json
import zipfile

import xlsxwriter


def as_csv(records, delimiter=","):
    text = io.StringIO()
    names = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(text, names, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def as_json(value):
    return json.dumps(value).encode()


def as_zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def as_xlsx(**sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return data.getvalue()


def by_task(rows):
    tasks = {}
    for task, worker, label in rows:
        tasks.setdefault(task, {})[worker] = label
    return tasks.items()


def annotation(worker, label, **more):
    result = [{"from_name": "mood", "type": "choices", "value": {"choices": [label]}}]
    return {"completed_by": worker, "result": result, **more}


def classification(task, worker, value, **more):
    annotations = json.dumps([{"task": "T0", "value": value}])
    row = {"classification_id": 1, "user_name": worker, "workflow_id": 5}
    return row | {"annotations": annotations, "subject_ids": task, **more}


def doccano(rows):
    members = {}
    for task, worker, label in rows:
        line = {"id": task, "text": f"text {task}", "label": [label]}
        members.setdefault(f"{worker}.jsonl", []).append(line)
    return as_zip({name: as_jsonl(lines) for name, lines in members.items()})


def sagemaker(rows, job="job"):
    return {
        f"{job}/annotations/worker-response/iteration-1/{task}/a.json": as_json(
            {
                "answers": [
                    {"workerId": w, "answerContent": {"q": {"label": y}}} for w, y in said.items()
                ]
            }
        )
        for task, said in by_task(rows)
    }


def wide_rows(rows):
    workers = sorted({worker for _, worker, _ in rows})
    return [["id", *workers], *([t, *map(said.get, workers)] for t, said in by_task(rows))]


def wide(rows):
    header, *body = wide_rows(rows)
    return as_csv([dict(zip(header, row, strict=True)) for row in body])


WRITERS = {
    "long": lambda rows: as_csv([{"Item": t, "Annotator": w, "Answer": y} for t, w, y in rows]),
    "wide": wide,
    "mturk": lambda rows: as_csv(
        [
            {"HITId": t, "WorkerId": w, "Input.text": f"text {t}", "Answer.mood": y}
            for t, w, y in rows
        ]
    ),
    "toloka": lambda rows: as_csv(
        [{"INPUT:text": t, "OUTPUT:mood": y, "ASSIGNMENT:worker_id": w} for t, w, y in rows], "\t"
    ),
    "appen": lambda rows: as_csv(
        [{"_unit_id": t, "_worker_id": w, "mood": y, "mood_gold": ""} for t, w, y in rows]
    ),
    "zooniverse": lambda rows: as_csv([classification(*row) for row in rows]),
    "label-studio-flat": lambda rows: as_csv(
        [
            {"annotation_id": 1, "annotator": w, "id": t, "lead_time": 2, "mood": y}
            for t, w, y in rows
        ]
    ),
    "label-studio": lambda rows: as_json(
        [
            {
                "id": t,
                "data": {"text": f"text {t}"},
                "annotations": [annotation(*v) for v in said.items()],
            }
            for t, said in by_task(rows)
        ]
    ),
    "prodigy": lambda rows: as_jsonl(
        {"_input_hash": t, "_annotator_id": w, "options": [], "accept": [y], "answer": "accept"}
        for t, w, y in rows
    ),
    "argilla": lambda rows: as_json(
        [
            {
                "id": t,
                "fields": {},
                "responses": {"q": [{"user_id": w, "value": y} for w, y in said.items()]},
            }
            for t, said in by_task(rows)
        ]
    ),
    "doccano": doccano,
    "sagemaker": lambda rows: as_zip(sagemaker(rows)),
    "xlsx": lambda rows: as_xlsx(votes=wide_rows(rows)),
}
TEXT_TABLES = ("long", "wide", "mturk", "toloka", "appen", "zooniverse", "label-studio-flat")
