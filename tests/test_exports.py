"""Each tool's export and its traps, on small invented files."""

import json
from pathlib import Path

import polars as pl
import pytest

import labeljury as lj
from tests.exports import annotation, as_csv, as_json, as_jsonl, as_zip, classification, sagemaker
from tests.helpers import DATA

SAMPLES = sorted((DATA.parent / "exports").glob("*.expected.csv"))


def rows(votes):
    return votes.to_frame().rows()


@pytest.mark.parametrize("expected", SAMPLES, ids=lambda path: path.name)
def test_shared_samples(run, expected):
    name = expected.name.removesuffix(".expected.csv")
    (sample,) = (path for path in expected.parent.glob(f"{name}.*") if path.stem == name)
    run(f"convert {sample} -o votes.csv --gold-out gold.csv --raw")
    for ours, theirs in (("votes.csv", expected), ("gold.csv", sample.with_suffix(".gold.csv"))):
        wanted = pl.read_csv(theirs, infer_schema=False).rows() if theirs.exists() else []
        assert sorted(pl.read_csv(ours, infer_schema=False).rows()) == sorted(wanted)


def hit(worker="A", **cells):
    return {"HITId": "H", "WorkerId": worker, **{k.replace("__", "."): v for k, v in cells.items()}}


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        ({"Answer.my-form.label": "None"}, "None"),
        ({"Answer.q": "b|a"}, "a|b"),
        ({"Answer.q.very good": "true", "Answer.q.bad": "false"}, "very good"),
        ({"Answer.q.1": "false", "Answer.q.1.5": "true", "Answer.q.2": "false"}, "1.5"),
        ({"Answer.taskAnswers": '[{"q": {"labels": ["b", "a"]}}]'}, "a|b"),
        ({"Answer.taskAnswers": '[{"q": {"yes": false, "no": true}}]'}, "no"),
        ({"Input.label": "decoy", "Answer.taskAnswers": '[{"q": 3}]'}, "3"),
    ],
)
def test_mturk_answer_shapes(read, cells, label):
    assert rows(read(as_csv([hit() | cells]))) == [("H", "A", label)]


def test_mturk_slots_pair_by_number_and_can_be_named_by_their_input(read):
    cells = {"Input.word_2": "b", "Input.word_10": "j", "Input.word_3": ""}
    content = as_csv([hit() | cells | {f"Answer.fit_{n}": f"v{n}" for n in (10, 2, 3)}])
    votes = read(content)
    assert rows(votes) == [("H:2", "A", "v2"), ("H:10", "A", "v10")]
    assert votes.account.skipped == {"being padding": 1}
    assert rows(read(content, task="word")) == [("b", "A", "v2"), ("j", "A", "v10")]


def test_mturk_keeps_the_latest_across_a_change_of_clocks_and_takes_named_gold(read):
    content = as_csv(
        [
            hit(SubmitTime="Sun Nov 03 01:10:00 PST 2024", Answer__q="late", Input__key="early"),
            hit(SubmitTime="Sun Nov 03 01:50:00 PDT 2024", Answer__q="early", Input__key="early"),
            hit("B", AssignmentStatus="Rejected", Answer__q="late", Input__key="early"),
        ]
    )
    assert rows(read(content)) == [("H", "A", "late")]
    assert read(content).gold is None
    first = read(content, repeats="first", gold_column="Input.key")
    assert (rows(first), first.gold.rows()) == ([("H", "A", "early")], [("H", "early")])
    assert read(content, repeats="all").n_votes == 2


STUDIO = [
    {
        "id": 1,
        "data": {"text": "Good, I think", "label": "decoy"},
        "annotations": [
            annotation({"id": 4, "email": "a@example.org"}, "up", lead_time=2.5),
            annotation(2, "up"),
            annotation(3, "down", was_cancelled=True),
            annotation(5, "down", reviews=[{"accepted": False}]),
            annotation(9, "down", ground_truth=True),
        ],
        "predictions": [annotation(0, "up", model_version="v1"), 17],
    },
    {"id": 2, "data": {"text": "Bad"}, "annotations": [annotation(2, "down")]},
]


def test_label_studio_gold_times_and_items_come_along(read):
    votes = read(as_json(STUDIO))
    timed = votes.to_frame(seconds=True).rows()
    assert timed[:2] == [("1", "a@example.org", "up", 2.5), ("1", "2", "up", None)]
    assert (votes.account.n_rows, votes.account.n_kept, votes.account.n_gold) == (6, 3, 1)
    assert votes.items["text"].to_list() == ["Good, I think", "Bad"]
    assert lj.fuse(votes).labels["label"][0] == "down"
    assert lj.fuse(votes, gold={1: "up"}).labels["label"][0] == "up"
    assert lj.fuse(read(as_json(STUDIO), export_gold="ignore")).labels["label"][0] == "up"
    assert ("1", "9", "down") in rows(read(as_json(STUDIO), export_gold="votes"))
    assert ("1", "v1", "up") in rows(read(as_json(STUDIO), predictions=True))
    assert read(json.dumps(STUDIO[1], indent=2)).n_votes == 1


def test_the_command_gives_the_account_and_can_carry_the_items(run):
    Path("export.json").write_bytes(as_json(STUDIO))
    outcome = run("fuse export.json --with-items")
    for words in ("(label-studio)", "question 'mood'", "gold for 1 task", "1 for being cancelled"):
        assert words in outcome.stderr
    labels = pl.read_csv(outcome.stdout.encode())
    assert labels.select("label", "text", "item_label").row(0) == ("down", "Good, I think", "decoy")


def test_exports_by_different_people_are_never_merged_silently(tmp_path):
    for person, order in (("ann", "xy"), ("bob", "yx")):
        tasks = [
            {
                "id": n,
                "data": {
                    "image": f"/data/upload/{len(person) + n}/{ord(person[0]):08x}-{name}.jpg"
                },
                "annotations": [annotation(1, name)],
            }
            for n, name in enumerate(order)
        ]
        (tmp_path / f"{person}.json").write_bytes(as_json(tasks))
    paths = sorted(tmp_path.iterdir())
    with pytest.raises(lj.InputError, match="--task image"):
        lj.read(paths, worker_from_file=True)
    with pytest.raises(lj.InputError, match="--worker-from-file"):
        lj.read(paths, task="image")
    votes = lj.read(paths, task="image", worker_from_file=True)
    assert rows(votes)[:2] == [("x.jpg", "ann", "x"), ("x.jpg", "bob", "x")]


def test_flat_exports_by_different_people_need_the_field_to_join_on(tmp_path):
    for user, texts in ((1, "ab"), (2, "ba")):
        shared = {"annotation_id": 1, "annotator": user, "lead_time": 1}
        records = [shared | {"id": n, "text": t, "mood": t.upper()} for n, t in enumerate(texts)]
        (tmp_path / f"{user}.csv").write_bytes(as_csv(records))
    with pytest.raises(lj.InputError, match="--task"):
        lj.read(sorted(tmp_path.iterdir()))
    assert rows(lj.read(sorted(tmp_path.iterdir()), task="text"))[:2] == [
        ("a", "1", "A"),
        ("a", "2", "A"),
    ]


def test_flat_label_studio_tells_answers_from_inputs(read):
    shared = {"annotation_id": 1, "lead_time": 1, "id": 7, "source": "web"}
    records = [
        shared
        | {"annotator": 1, "updated_at": "2024-01-02T00:00:00Z", "mood": {"choices": ["b", "a"]}},
        shared | {"annotator": 1, "updated_at": "2024-01-01T00:00:00Z", "mood": "old"},
        shared | {"annotator": 2, "mood": "a", "stars": [{"rating": 4}]},
    ]
    votes = read(as_json(records))
    assert rows(votes) == [("7", "1", "a|b"), ("7", "2", "a")]
    assert (votes.account.other_questions, votes.items.columns) == (("stars",), ["task", "source"])
    assert rows(read(as_json(records), label="stars")) == [("7", "2", "4")]


def test_toloka_compares_inputs_as_tuples(read):
    shared = {"OUTPUT:q": "x", "GOLDEN:q": "", "ASSIGNMENT:worker_id": "w"}
    records = [
        {"INPUT:a": "1|2", "INPUT:b": "3", **shared, "GOLDEN:q": "x"},
        {"INPUT:a": "1", "INPUT:b": "2|3", **shared},
        {"INPUT:a": "4", "INPUT:b": "5", **shared, "ASSIGNMENT:status": "EXPIRED"},
    ]
    votes = read(as_csv(records, "\t"))
    assert (votes.n_tasks, votes.gold.rows()) == (2, [("1|2|3", "x")])


def test_prodigy_splits_binary_questions_and_knows_none_apply(read):
    lines = [
        {"_input_hash": -5, "label": "A", "answer": "reject"},
        {"_input_hash": 6, "label": "A", "answer": "accept"},
        {"_input_hash": -5, "label": "B", "answer": "accept"},
    ]
    assert rows(read(as_jsonl(lines))) == [("-5", "votes", "reject"), ("6", "votes", "accept")]
    assert rows(read(as_jsonl(lines), label="B")) == [("-5", "votes", "accept")]
    multiple = {"options": [], "accept": [], "config": {"choice_style": "multiple"}}
    assert read(as_jsonl([lines[1] | multiple])).classes == ["(none)"]


def test_argilla_flat_parquet_and_version_1(read, tmp_path):
    flat = {
        "id": ["r", "s"],
        "q.responses": [[4, 2], None],
        "q.responses.users": [["u", "v"], None],
        "q.responses.status": [["submitted", "draft"], None],
    }
    pl.DataFrame(flat).write_parquet(tmp_path / "flat.parquet")
    assert rows(lj.read(tmp_path / "flat.parquet")) == [("r", "u", "4")]
    response = {"user_id": "u", "status": "submitted", "values": {"q": {"value": "x"}}}
    assert rows(read(as_json([{"id": 1, "fields": {}, "responses": [response]}]))) == [
        ("1", "u", "x")
    ]


def test_doccano_members_are_read_in_memory(read, tmp_path):
    line = as_jsonl([{"id": 1, "text": "t", "label": ["b", "a"]}])
    files = {"../a.b.jsonl": line, "__MACOSX/._a.jsonl": b"\0", "unknown.jsonl": line}
    files["c.csv"] = b"id,text,label\n1,t,b#a\n"
    assert rows(read(as_zip(files))) == [("1", "a.b", "a|b"), ("1", "c", "a|b")]
    assert [path.name for path in tmp_path.iterdir()] == ["votes.csv"]


def test_zooniverse_shapes_workflows_and_versions(read):
    combo = [{"task": "T3", "value": [{"choice": "FOX", "answers": {}}]}]
    content = as_csv(
        [
            classification(1, "a", combo, workflow_version="12.1", gold_standard="NA"),
            classification(1, "b", combo, workflow_version="12.10"),
            classification(2, "b", "unknown answer label"),
            classification(1, "c", "Yes", workflow_id=6),
        ]
    )
    assert rows(read(content)) == [("1", "a", "FOX"), ("1", "b", "FOX")]
    assert rows(read(content, label="5@12.10/T3")) == [("1", "b", "FOX")]
    assert rows(read(content, label="6/T0")) == [("1", "c", "Yes")]


def test_appen_zipped_without_gold_twins_and_as_json(read):
    records = [
        {"_unit_id": 1, "_worker_id": w, "label": "decoy", "q": y}
        for w, y in ((1, "a\nb"), (2, "a"))
    ]
    assert rows(read(as_zip({"f1.csv": as_csv(records)}))) == [("1", "1", "a|b"), ("1", "2", "a")]
    judgments = [{"worker_id": w, "tainted": w == 2, "data": {"q": "x"}} for w in (1, 2)]
    unit = {
        "id": 1,
        "state": "golden",
        "data": {"q_gold": ["x"]},
        "results": {"judgments": judgments},
    }
    votes = read(as_jsonl([unit]))
    assert (rows(votes), votes.gold.rows()) == ([("1", "1", "x")], [("1", "x")])


def test_sagemaker_folders_keep_jobs_apart(tmp_path):
    files = sagemaker([(0, "w", "x")], "one") | sagemaker([(0, "w", "y")], "two")
    files["one/manifests/output/output.manifest"] = as_jsonl([{"source": "an apple", "q": 1}])
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert rows(lj.read(tmp_path)) == [("one/0", "w", "x"), ("two/0", "w", "y")]
    assert lj.read(tmp_path / "one").items.rows() == [("0", "an apple")]
    with pytest.raises(lj.InputError, match="restart"):
        lj.read([tmp_path / "two", tmp_path / "one"])


def studio_with(value):
    result = [{"from_name": "q", "value": value}]
    return as_json([{"id": 1, "data": {}, "annotations": [{"completed_by": 1, "result": result}]}])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (studio_with({"start": 0, "end": 2, "choices": ["x"]}), "'q' holds regions"),
        (studio_with({"text": ["well"]}), "'q' holds free text"),
        (
            b'annotation_id,annotator,id,lead_time,q,text\n1,1,1,1,"[{""start"": 0}]",hi\n',
            "'q' holds regions",
        ),
        (
            as_jsonl(
                [{"id": 1, "q.responses": [["a", "b"], ["b", "a"]], "q.responses.users": [1, 2]}]
            ),
            "'q' holds rankings",
        ),
        (studio_with(3), "Record 1 .* label-studio export"),
        (as_zip({"all.jsonl": b'{"id": 1, "text": "t", "label": ["x"]}'}), "share annotations"),
        (
            as_zip({"a.jsonl": b'{"id": 1, "text": "t", "label": [[0, 1, "X"]]}'}),
            "regions or spans",
        ),
        (b"INPUT:a\tOUTPUT:q\n1\tx\n", "no ASSIGNMENT:worker_id"),
        (b"_unit_id,q\n1,x\n", "full report"),
        (
            as_csv([hit(AssignmentStatus="Rejected", Answer__q="x")]),
            "1 left out for being rejected",
        ),
        (as_jsonl([{"_input_hash": 1, "answer": "accept", "_view_id": "review"}]), "not raw votes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_fused_is_refused_with_the_reason(read, content, message):
    with pytest.raises(lj.InputError, match=message):
        read(content)
