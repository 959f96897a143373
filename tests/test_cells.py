"""Cells as people type them."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import labeljury as lj
from labeljury.io.times import moment
from tests.exports import as_csv


def long_table(*labels, workers=None):
    workers = workers or ["ann"] * len(labels)
    rows = enumerate(zip(workers, labels, strict=True))
    return as_csv([{"task": n, "worker": who, "label": label} for n, (who, label) in rows])


def wide_table(**more):
    truth = np.random.default_rng(0).integers(2, size=30)
    columns = {
        "id": range(100, 130),
        "ana": truth,
        "bo": truth ^ (np.arange(30) % 9 == 0),
        "cy": truth,
    }
    return pl.DataFrame(columns | {name: make(truth) for name, make in more.items()}).write_csv()


@pytest.mark.parametrize(
    ("typed", "classes"),
    [
        (["1", "1.0", "2,0", "skip"], ["1", "2", "skip"]),
        (["1.0", "2.0", "beta"], ["1.0", "2.0", "beta"]),
        (["1", "1,000", "many"], ["1", "1,000", "many"]),
        (["\uff13", "3", "\uff11\uff10"], ["3", "10"]),
        (["\u22121", "-1", "\u22122", "0"], ["-2", "-1", "0"]),
        (["a b", "a  b", "a\u00a0b", "\u200ba b"], ["a b"]),
        (["a  b", "2\u00b2", "22"], ["22", "2\u00b2", "a  b"]),
    ],
)
def test_only_what_looks_the_same_is_merged(read, typed, classes):
    assert read(long_table(*typed)).classes == classes


def test_given_classes_decide_the_spelling(read):
    assert read(long_table("1.0", "skip"), classes=["skip", 1]).classes == ["skip", "1"]
    assert read(long_table("a b", "a  b"), classes=["a b", "a  b"]).n_classes == 2


def test_markers_get_a_warning_and_missing_leaves_them_out(read):
    content = long_table("cat", "?", "NA", "dog")
    with pytest.warns(lj.LabelJuryWarning, match=r"--missing '\?,NA'"):
        assert read(content).n_classes == 4
    votes = read(content, missing=["?", "NA"])
    assert (votes.classes, votes.account.skipped) == (
        ["cat", "dog"],
        {"being ?/NA (see --missing)": 2},
    )
    assert read(content, classes=["cat", "dog", "?", "NA"]).n_votes == 4
    frame = pl.DataFrame({"task": [1, 2], "worker": "ann", "label": [-1, 3]})
    assert lj.read(frame, missing=-1).classes == [3]
    with pytest.warns(lj.LabelJuryWarning, match="'nan' counts as a class"):
        lj.read(np.array([["cat", np.nan], ["dog", "dog"]]))


def test_workers_who_differ_by_case(read):
    with pytest.warns(lj.LabelJuryWarning, match="'Bo', 'bo' differ only in letter case"):
        assert read(long_table(*"xyx", workers=["Bo", "al", "bo"])).n_workers == 3


@pytest.mark.parametrize("cell", ['["b", "a"]', "['b', 'a']", "b; a", "b|a", "b, a"])
@pytest.mark.filterwarnings("ignore:Split cells")
def test_lists_in_multi_select_cells(read, cell):
    rows = read(long_table(cell, "a"), kind="multi").to_frame().select("task", "label").rows()
    assert rows == [("0", "a"), ("0", "b"), ("1", "a")]


def test_an_option_may_hold_a_comma(read):
    options = ["yes, often", "yes, once", "no"]
    assert read(long_table(*options), kind="multi").to_frame()["label"].to_list() == options


def test_dotted_dates_have_the_day_first():
    expected = datetime(2024, 1, 4, 10, 5, tzinfo=UTC).timestamp()
    assert {moment(t) for t in ("04.01.2024 10:05", "4.1.24 10:05:00")} == {expected}


@pytest.mark.parametrize("name", ["batch", "Batch No.", "is_checked", "Done?"])
def test_bookkeeping_is_no_rater(read, name):
    votes = read(wide_table(**{name: lambda truth: np.arange(30) // 15}))
    assert (votes.n_workers, votes.items.columns) == (3, ["task", name])


def test_rows_of_totals_are_no_tasks(read):
    votes = read(wide_table() + "Total,14,15,14\nMean:,0.47,0.5,0.47\n")
    assert (votes.n_tasks, votes.classes) == (30, ["0", "1"])
    assert "Left out the last rows, 'Total', 'Mean:'." in votes.account.notes
    assert read(wide_table() + "mean,1,0,1\n").n_tasks == 31


def test_a_rater_with_other_words_is_named_and_can_be_mapped(read):
    content = wide_table(
        di=lambda truth: np.where(truth, "y", "n"), side=lambda truth: [*"lr"] * 15
    )
    with pytest.warns(lj.LabelJuryWarning, match="column 'di'.*--map n=0 --map y=1") as caught:
        assert read(content).n_workers == 3
    assert len(caught) == 1
    assert read(content, map={"y": 1, "n": 0}).n_workers == 4
