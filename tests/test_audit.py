"""Drawing an audit, reading it back, and what it measures."""

import json
import re
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import labeljury as lj
from benchmarks.accuracy import crowds
from labeljury.io.write import write_table
from tests.helpers import accuracy, in_partitions


def biased_crowd(n_tasks=1000, seed=0):
    """Five judges who share a blind spot: they pass a third of what should fail."""
    crowd = crowds.Crowd(seed, (1, 1), n_tasks)
    apparent = crowd.truth | (crowd.rng.random(n_tasks) < 1 / 3)
    return crowd.tables([crowd.blurred(apparent, 0.9) for _ in range(5)])


VOTES, GOLD = biased_crowd()
GOOD = lj.simulate.glad(1500, 10, votes_per_task=5, ability=(1.2, 0.5), log_ease=(0.5, 1))


@pytest.fixture(scope="module")
def plain():
    return lj.fuse(VOTES)


def filled(result, gold, n=100, seed=0):
    return result.draw_audit(n, seed=seed).drop("label").join(gold, "task", maintain_order="left")


def test_a_draw_is_blind_seeded_and_extends():
    votes = VOTES.with_columns(text=pl.format("item {}", "task"), decision=pl.lit("x"))
    result = lj.fuse(votes, gold=GOLD[:500])
    small, large = result.draw_audit(30), result.draw_audit(80)
    assert small.columns == ["task", "label", "text", "item decision"]
    assert small["label"].null_count() == 30
    assert_frame_equal(small, large[:30])
    assert_frame_equal(small, lj.fuse(votes.reverse(), "majority", gold=GOLD[:500]).draw_audit(30))
    assert large["task"].min() >= 500
    assert not small.equals(result.draw_audit(30, seed=1))
    with pytest.warns(lj.LabelJuryWarning, match="only 500 tasks"):
        assert result.draw_audit(600).height == 500


def test_every_task_is_equally_likely_to_be_drawn():
    result = lj.fuse(VOTES.filter(pl.col("task") < 20), "majority")
    drawn = np.concatenate([result.draw_audit(5, seed=seed)["task"] for seed in range(400)])
    assert np.abs(np.bincount(drawn) - 100).max() < 30


def test_a_saved_fit_remembers_the_draw(tmp_path):
    result = lj.fuse(VOTES)
    sheet = filled(result, GOLD, seed=7)
    result.save(tmp_path / "fit.jury")
    loaded = lj.load(tmp_path / "fit.jury")
    with pytest.warns(lj.LabelJuryWarning, match="no label for 30 tasks"):
        audited = loaded.update(audit=sheet[:70])
    larger = audited.draw_audit(150)
    assert larger["task"][:100].equals(sheet["task"])
    assert larger["label"].to_list() == [*map(str, sheet["label"][:70]), *[None] * 80]


def test_an_audit_sees_what_the_votes_cannot(plain):
    result, true = lj.fuse(VOTES, audit=filled(plain, GOLD)), GOLD["label"].mean()
    assert plain.frequencies["frequency"][1] > true + 0.12
    passing = result.frequencies.row(1, named=True)
    assert passing["low"] < true < passing["high"] < passing["low"] + 0.14
    estimate, low, high, n_audit, basis = result.accuracy.row(0)
    assert low < accuracy(result.labels, GOLD) < high < low + 0.18
    assert (n_audit, basis, passing["basis"]) == (100, "audit", "audit")
    assert estimate - low == pytest.approx(result.plan_audit(100)["accuracy_margin"][0], abs=0.015)
    assert result.workers["basis"].to_list() == ["audit"] * 5
    assert (result.workers["accuracy"] - 0.767).abs().max() < 0.1
    scores = result.precision_recall.row(1, named=True)
    assert scores["precision_low"] < 0.75 < scores["precision_high"] < 0.9 < scores["recall"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["auto", "dawid-skene"])
def test_the_intervals_cover(model):
    start, held, true = lj.fuse(VOTES, model), [], GOLD["label"].mean()
    right = VOTES.join(GOLD, "task").filter(worker=0)
    right = (right["label"] == right["label_right"]).mean()
    for seed in range(150):
        sheet = filled(start, GOLD, 60, seed)
        result = start.update(audit=sheet)
        others = accuracy(result.labels, GOLD.join(sheet, "task", "anti"))
        found = result._findings.audit
        ends = (
            result.accuracy.row(0)[1:3],
            np.array(found.frequencies())[1:, 1],
            found.workers()[1:, 0],
        )
        held.append(
            [
                low <= value <= high
                for (low, high), value in zip(ends, (others, true, right), strict=True)
            ]
        )
    assert np.all((np.mean(held, axis=0) > 0.85) & (np.mean(held, axis=0) < 0.98))


def test_auditing_everything_leaves_no_doubt():
    votes, gold = biased_crowd(80)
    result = lj.fuse(votes, audit=gold)
    assert result.accuracy.row(0) == (1, 1, 1, 80, "audit")
    assert result.frequencies.row(1)[1:4] == pytest.approx([gold["label"].mean()] * 3)


def test_groups_widen_the_intervals():
    votes, gold = biased_crowd(200)
    tenfold = [
        t.with_columns(group="task", task=10 * pl.col("task") + i)
        for t in (votes, gold)
        for i in range(10)
    ]
    votes, sheet = pl.concat(tenfold[:10]), pl.concat(tenfold[10:]).filter(pl.col("group") < 60)
    grouped, apart = (
        lj.fuse(v, "majority", audit=sheet).frequencies.row(0) for v in (votes, votes.drop("group"))
    )
    assert 2.5 < (grouped[3] - grouped[2]) / (apart[3] - apart[2]) < 3.6


def test_a_named_model_is_measured_but_not_changed(plain):
    sheet = filled(plain, GOLD)
    before, after = lj.fuse(VOTES, "one-coin"), lj.fuse(VOTES, "one-coin", audit=sheet)
    assert_frame_equal(*(r.labels.join(sheet, "task", "anti") for r in (before, after)))
    assert accuracy(after.labels, sheet) == 1
    assert after.accuracy["basis"][0] == "audit"


@pytest.mark.parametrize("argument", ["decisions", "gold"])
def test_decisions_fix_their_own_label_and_measure_nothing(plain, argument):
    audit = filled(plain, GOLD)
    before = lj.fuse(VOTES, audit=audit)
    sheet = before.review(40).drop("decision").join(GOLD.rename({"label": "decision"}), "task")
    for after in (
        lj.fuse(VOTES, audit=audit, **{argument: sheet}),
        before.update(**{argument: sheet}),
    ):
        assert accuracy(after.labels, GOLD.join(sheet, "task", "semi")) == 1
        assert_frame_equal(*(r.labels.join(sheet, "task", "anti") for r in (before, after)))
        assert_frame_equal(before.accuracy, after.accuracy)
        assert after.workers["n_gold"].to_list() == [100] * 5
        assert after.review().join(sheet, "task").is_empty()


def test_gold_claims_no_coverage():
    result = lj.fuse(VOTES, gold=GOLD[:200])
    assert result.accuracy.row(0)[3:] == (0, "votes")
    with pytest.raises(lj.SettingError, match="needs a random audit"):
        result.certify(0.1)


def test_a_half_filled_sheet_is_used_with_a_warning(plain):
    sheet = filled(plain, GOLD).with_columns(pl.when(pl.int_range(100) < 60).then("label"))
    with pytest.warns(lj.LabelJuryWarning, match="no label for 40 tasks.*skipped for being hard"):
        assert lj.fuse(VOTES, audit=sheet).accuracy["n_audit"][0] == 60
    with pytest.warns(lj.LabelJuryWarning, match="holds no labels"):
        assert_frame_equal(lj.fuse(VOTES, audit=plain.draw_audit(10)).labels, plain.labels)


@pytest.mark.parametrize("argument", ["audit", "decisions"])
def test_every_bad_row_is_named_at_once(argument):
    sheet = pl.DataFrame(
        {"task": ["1", "x", "3", "4", *"abcdefghijkl"], "label": ["0", "1", None, "2", *"0" * 12]}
    )
    with pytest.raises(lj.InputError) as error:
        lj.fuse(VOTES, **{argument: sheet})
    assert (
        "14 rows to mend: row 3: there is no task 'x'; row 5: '2' for task '4' is no class"
        in str(error.value)
    )
    assert "row 17: there is no task 'l'" in str(error.value)


def test_labels_may_be_typed_in_another_case(plain):
    words = pl.col("label").replace_strict({0: "Fail", 1: "Pass"})
    sheet = filled(plain, GOLD).with_columns(words)
    typed = sheet.with_columns(" " + pl.col("label").str.to_uppercase())
    assert_frame_equal(
        *(lj.fuse(VOTES.with_columns(words), audit=s).labels for s in (sheet, typed))
    )


@pytest.mark.parametrize(
    ("pick", "fault"),
    [
        (lambda labels: labels.sort("confidence"), "far more doubtful"),
        (lambda labels: labels.sort("confidence").reverse(), "far less doubtful"),
        (lambda labels: labels.filter(label=0), "different mix of labels"),
    ],
)
def test_an_audit_that_is_not_random_measures_nothing(pick, fault):
    picked = pick(lj.fuse(GOOD.votes).labels)[:100]
    with pytest.warns(lj.LabelJuryWarning, match=fault):
        result = lj.fuse(GOOD.votes, audit=GOOD.gold.join(picked, "task", "semi"))
    assert result.accuracy["basis"][0] == result.frequencies["basis"][0] == "votes"


def test_a_review_sheet_is_no_audit(plain):
    with pytest.raises(lj.InputError, match="--decisions"):
        lj.fuse(VOTES, audit=plain.review(5).with_columns(decision=1))


def test_an_audit_does_not_stand_for_later_tasks():
    early, late = VOTES.filter(pl.col("task") < 600), VOTES.filter(pl.col("task") >= 600)
    result = lj.fuse(early)
    result = result.update(audit=filled(result, GOLD))
    with pytest.warns(lj.LabelJuryWarning, match="drawn before 400 tasks came"):
        result = result.update(late)
    assert result.accuracy["basis"][0] == "votes"
    with pytest.warns(lj.LabelJuryWarning, match="a size of about 167"):
        assert result.update(audit=GOLD[-1:]).accuracy["basis"][0] == "votes"
    assert result.update(audit=filled(result, GOLD, 170)).accuracy["basis"][0] == "audit"


def test_certified_labels_keep_the_limit_and_the_rest_go_on():
    result = lj.fuse(GOOD.votes)
    sheet = filled(result, GOOD.gold, 200)
    result = result.update(audit=sheet)
    table = result.certify(0.05)
    assert table.columns == ["task", "label", "confidence", "certified"]
    certified = table.filter("certified").join(sheet, "task", "anti")
    assert 500 < certified.height < 1300
    assert accuracy(certified, GOOD.gold) > 0.95
    rest = set(table.filter(~pl.col("certified"))["task"])
    assert set(result.review(max_error=0.05)["task"]) == rest
    assert set(result.next(20, max_error=0.05)["task"]) <= rest
    assert result.certify(0.3)["certified"].all()


def test_it_says_what_a_certificate_would_take(plain):
    result = lj.fuse(GOOD.votes)
    with pytest.warns(lj.LabelJuryWarning, match=r"about \d+0 more audit labels"):
        assert (
            result.update(audit=filled(result, GOOD.gold, 25)).certify(0.05)["certified"].sum()
            == 25
        )
    noisy = crowds.weak_and_alike(0)
    result = lj.fuse(noisy[0])
    with pytest.warns(lj.LabelJuryWarning, match="err too often"):
        result.update(audit=filled(result, noisy[1], 400)).certify(0.01)


def test_on_three_partitions_as_on_one(plain):
    known = {"audit": filled(plain, GOLD), "gold": GOLD[:20], "decisions": GOLD[20:30]}
    one, three = (lj.fuse(in_partitions(VOTES, n), **known) for n in (1, 3))
    assert_frame_equal(one.draw_audit(150), three.draw_audit(150))
    for name in ("accuracy", "frequencies", "labels", "precision_recall"):
        assert_frame_equal(getattr(one, name), getattr(three, name), check_row_order=False)


def test_from_sheet_to_certificate_on_the_command_line(run):
    GOOD.votes.with_columns(pl.format("kind, {}", "label").alias("label")).write_csv("v.csv")
    said = run("audit v.csv --size 150 -o sheet.xlsx --save fit.jury").stderr
    assert re.search(r"Drew 150 tasks at random. Expect 90% intervals of about ±\d points", said)
    with zipfile.ZipFile("sheet.xlsx") as book:
        assert b'type="list"' in book.read("xl/worksheets/sheet1.xml")
    assert "holds no labels" in run("fuse v.csv --audit sheet.xlsx -o l.csv").stderr
    truth = GOOD.gold.with_columns(pl.format("kind, {}", "label").alias("label"))
    write_table(
        [filled(lj.load("fit.jury"), truth, 150)], "sheet.xlsx", choices=["kind, 0", "kind, 1"]
    )
    flags = "--audit sheet.xlsx --max-error 0.1 --review-out r.csv --precision-recall-out p.csv"
    said = run(f"update fit.jury {flags} --summary s.json --report r.html -o l.csv").stderr
    assert "Warning" not in said
    assert "random audit of 150 tasks" in said
    labels = pl.read_csv("l.csv")
    assert f"Certified {labels['certified'].sum():,} of 1,500 labels, 150 of them known" in said
    assert pl.read_csv("r.csv").height == (~labels["certified"]).sum()
    assert json.loads(Path("s.json").read_text())["accuracy"]["basis"] == "audit"
    page = Path("r.html").read_text()
    assert (
        page.index("of the labels are right")
        < page.index("Certified")
        < page.index("figure-calibration")
        < page.index('id="input"')
    )
    assert "needs --audit" in run("fuse v.csv --max-error 0.1", 2).stderr


def test_sequences_take_decisions_but_no_audit():
    tags = pl.DataFrame(
        {"task": 0, "position": [0, 1] * 2, "worker": [*"aabb"], "label": [*"xyxx"]}
    )
    known = pl.DataFrame({"task": 0, "position": [1], "label": "y"})
    result = lj.fuse(tags, kind="sequence", decisions=known)
    assert result.labels["label"][1] == "y"
    assert result.workers["n_gold"].sum() == 0
    with pytest.raises(lj.SettingError, match="does not apply to the kind sequence"):
        lj.fuse(tags, kind="sequence", audit=known)


def test_votes_that_come_while_the_sheet_is_filled_in():
    early = lj.fuse(VOTES.filter(pl.col("task") < 600))
    sheet, late = filled(early, GOLD), VOTES.filter(pl.col("task") >= 600)
    with pytest.warns(lj.LabelJuryWarning) as caught:
        results = early.update(late, audit=sheet), lj.fuse(VOTES, audit=sheet)
    assert [result.accuracy["basis"][0] for result in results] == ["votes"] * 2
    assert "all among the first 60%" in str(caught[-1].message)


def test_gold_that_confirms_labels_after_the_draw_does_not_flatter_the_rest(plain):
    for seed in range(3):
        sheet = filled(plain, GOLD, 200, seed)
        audited = plain.update(audit=sheet)
        confirmed = GOLD.join(audited.labels, ["task", "label"], "semi").join(sheet, "task", "anti")
        result = audited.update(gold=confirmed[:400])
        rest = GOLD.join(sheet, "task", "anti").join(confirmed[:400], "task", "anti")
        assert result.accuracy["low"][0] < accuracy(result.labels, rest) < 0.75
        assert result.accuracy["basis"][0] == "audit"


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(name, tmp_path):
    rows = [[], ["My audit"], ["task", "label"], ["1", "1"], [], ["2", "cat"]]
    if name.endswith("csv"):
        (tmp_path / name).write_text("\n".join(map(",".join, rows)))
    else:
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    with pytest.warns(lj.LabelJuryWarning), pytest.raises(lj.InputError, match="row 6: 'cat'"):
        lj.fuse(VOTES, "majority", audit=tmp_path / name)


def test_a_column_of_labels_stays_off_the_sheet():
    votes = VOTES.join(GOLD.rename({"label": "majority"}), "task").with_columns(text=pl.lit("x"))
    with pytest.warns(lj.LabelJuryWarning, match="Left 'majority' out"):
        assert lj.fuse(votes, "majority").draw_audit(10).columns == ["task", "label", "text"]


def test_a_pandas_sheet_with_dates_comes_back():
    votes = VOTES.to_pandas()
    votes["task"] = [date.fromordinal(730_000 + task) for task in votes["task"]]
    result = lj.fuse(votes, "majority")
    assert result.update(audit=result.draw_audit(20).assign(label=1)).accuracy["n_audit"][0] == 20


def test_drawing_again_erases_no_labels(run, plain):
    VOTES.write_csv("v.csv")
    filled(plain, GOLD, 80).write_csv("sheet.csv")
    assert "80 labels that this would erase" in run("audit v.csv -o sheet.csv", 2).stderr
    run("audit v.csv --audit sheet.csv -o larger.csv")
    assert pl.read_csv("larger.csv")["label"].count() == 80


def test_soft_votes_take_an_audit_in_an_update():
    votes = lj.read(VOTES.with_columns(probability=0.8), kind="soft")
    result = lj.fuse(votes)
    sheet = filled(result, GOLD)
    assert_frame_equal(result.update(audit=sheet).labels, lj.fuse(votes, audit=sheet).labels)
