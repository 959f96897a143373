"""What the tools write that is easily taken for something else. All files here are invented."""

import json

import pytest

import labeljury as lj
from tests.exports import as_csv, as_jsonl, as_zip


def labels(votes):
    return votes.to_frame().select("task", "label").rows()


def hits(*rows):
    return as_csv([{"HITId": "H", "WorkerId": f"w{n}", **row} for n, row in enumerate(rows)])


def classifications(*annotations):
    shared = {"workflow_id": 1, "subject_ids": 9}
    return as_csv(
        [
            {"classification_id": n, "user_name": f"u{n}", **shared, "annotations": json.dumps(one)}
            for n, one in enumerate(annotations)
        ]
    )


def prodigy(*lines):
    shared = {"text": "x", "_input_hash": 1, "_task_hash": 5, "answer": "accept"}
    return as_jsonl([{**shared, "_annotator_id": f"u{n}", **line} for n, line in enumerate(lines)])


def choice(label, **more):
    return {"from_name": "q", "value": {"choices": [label]}, **more}


def test_an_unticked_checkbox_is_an_answer(read):
    cells = (json.dumps([{"spam": {"on": ticked}}]) for ticked in (True, False))
    content = hits(*({"Answer.taskAnswers": cell} for cell in cells))
    assert labels(read(content)) == [("H", "true"), ("H", "false")]


def test_numbered_answers_with_other_options_are_other_questions(read):
    inputs = {"Input.text1": "a", "Input.text2": "b"}
    rows = [{**inputs, "Answer.q1": one, "Answer.q2": two} for one, two in ("yl", "nr")]
    votes = read(hits(*rows))
    assert (labels(votes), votes.account.other_questions) == ([("H", "y"), ("H", "n")], ("q2",))


def test_a_slot_keeps_what_it_is_judged_against(read):
    row = {"Input.query": "tea", "Input.hit1": "a", "Input.hit2": "b"}
    votes = read(hits({**row, "Answer.fit1": "y", "Answer.fit2": "n"}))
    assert votes.items.rows() == [("H:1", "tea", "a"), ("H:2", "tea", "b")]


def test_a_surveys_shortcut_is_its_answer_and_errors_are_passed_over(read):
    seen = [{"task": "T0", "value": [{"choice": "FOX"}]}, {"error": "cannot be exported"}]
    empty = [{"task": "T0", "value": []}, {"task": "T1", "value": ["Nothing here"]}]
    assert labels(read(classifications(seen, empty))) == [("9", "FOX"), ("9", "Nothing here")]
    # A question that is also answered beside a species is no shortcut.
    seen.append({"task": "T1", "value": ["Night"]})
    assert labels(read(classifications(seen, empty), label="T0")) == [("9", "FOX")]


def test_each_item_of_a_gallery_is_a_task(read):
    results = [choice("a", item_index=0), choice("b", item_index=1)]
    task = {"id": 4, "data": {}, "annotations": [{"completed_by": 1, "result": results}]}
    assert labels(read(json.dumps([task]))) == [("4:0", "a"), ("4:1", "b")]
    with pytest.raises(lj.InputError, match="label-studio export, of which only choices"):
        read(json.dumps([task]), kind="sequence")


@pytest.mark.parametrize("suffix", ["", ".json"])
def test_a_storage_folder(suffix, tmp_path):
    for n, label in enumerate("ab"):
        annotation = {"id": n, "completed_by": {"id": n}, "result": [choice(label)]}
        (tmp_path / f"{n}{suffix}").write_text(
            json.dumps({**annotation, "task": {"id": 7, "data": {}}})
        )
    assert labels(lj.read(tmp_path)) == [("7", "a"), ("7", "b")]


def flat(*rows):
    return as_csv([{"annotation_id": n, "lead_time": 1, **row} for n, row in enumerate(rows)])


def test_a_control_named_agreement(read):
    rows = [{"id": 1, "annotator": n, "claim": "x", "agreement": a} for n, a in enumerate("yn")]
    assert labels(read(flat(*rows))) == [("1", "y"), ("1", "n")]


def test_items_that_share_an_id_are_not_merged(read):
    rows = [{"id": 1, "annotator": who, "text": t, "q": q} for t in "ab" for who, q in ("uy", "vn")]
    lines = [{"id": 1, "text": text, "label": ["y"], "Comments": []} for text in "ab"]
    for content in (flat(*rows), as_zip({"ann.jsonl": as_jsonl(lines)})):
        with pytest.raises(lj.InputError, match=r"same id.*--task text"):
            read(content)
        assert read(content, task="text").n_tasks == 2
    answers = {"q.responses": ["y"], "q.responses.users": ["u"]}
    records = [{"id": "thread", "_server_id": server, **answers} for server in "ab"]
    assert labels(read(as_jsonl(records))) == [("a", "y"), ("b", "y")]


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ({"_view_id": "ner_manual", "label": "PER", "spans": []}, "spans"),
        ({"_view_id": "text_input", "user_input": "hello"}, "free text"),
    ],
)
def test_prodigys_accept_is_no_vote_on_what_was_marked_or_typed(read, line, why):
    with pytest.raises(lj.InputError, match=why):
        read(prodigy(line))


def test_prodigys_judged_spans_and_pages(read):
    judged = {"_view_id": "ner", "spans": [{"start": 0}]}
    assert labels(read(prodigy(judged))) == [("1", "accept")]
    other = {**judged, "_task_hash": 6, "answer": "reject"}
    assert labels(read(prodigy(judged, other))) == [("5", "accept"), ("6", "reject")]
    pages = [{"view_id": "choice", "options": [], "accept": [label]} for label in "ab"]
    assert labels(read(prodigy({"_view_id": "pages", "pages": pages}))) == [
        ("1:0", "a"),
        ("1:1", "b"),
    ]


def test_drawings_and_sentences_are_no_classes(read):
    drawn = {"INPUT:image": "x", "OUTPUT:box": '[{"left": 0.1}]', "ASSIGNMENT:worker_id": "w"}
    with pytest.raises(lj.InputError, match="regions"):
        read(as_csv([drawn]))
    content = hits(*({"Answer.caption": f"A photo of {n} cats"} for n in range(12)))
    with pytest.raises(lj.InputError, match="free text"):
        read(content)
    assert read(content, label="caption").n_classes == 12


def test_a_label_may_end_in_doccanos_separator(read):
    rows = [{"id": n, "text": n, "label": c, "Comments": ""} for n, c in enumerate(["C#", "C##F#"])]
    assert read(as_zip({"ann.csv": as_csv(rows)})).classes == ["C#", "C#|F#"]
