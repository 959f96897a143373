"""Reading and writing files."""

import csv
import gzip
import io
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import labeljury as lj
from labeljury.io.write import write_table
from tests.helpers import table

ROWS = [("007", "zoë", "NA"), ("007", "b", "null"), ("7", "zoë", "a, b")]
CLEAN = 'task,worker,label\n007,zoë,NA\n007,b,null\n7,zoë,"a, b"\n'
SEMICOLONS = "task;worker;label\n007;zoë;NA\n007;b;null\n7;zoë;a, b\n"


@pytest.fixture
def read(read):
    return lambda content, **options: read(content, **options).to_frame().rows()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "sep=;\n" + SEMICOLONS,
        gzip.compress(CLEAN.encode(), mtime=0),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", "\n,,\n", ",\n")),
        CLEAN.rstrip(),
        "Batch 4, June\n\n" + CLEAN,
        CLEAN.replace("task,worker,label", " Task ,WORKER,Label"),
        CLEAN.replace("zoë,", " zoë , "),
        CLEAN.replace("null\n", "null\ntask,worker,label\n"),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == ROWS


def test_a_quote_inside_a_cell_is_text(read):
    rows = read('task,worker,label\n1,a,5" disk\n2,a,3" disk\n')
    assert rows == [("1", "a", '5" disk'), ("2", "a", '3" disk')]


@pytest.mark.parametrize("name", ["v.csv", "v.tsv", "v.jsonl", "v.parquet"])
@pytest.mark.parametrize("zipped", ["", ".gz"])
def test_round_trip(tmp_path, name, zipped):
    write_table([table(*ROWS[:1]), table(*ROWS[1:])], tmp_path / (name + zipped))
    votes = lj.read(tmp_path / (name + zipped))
    assert votes.to_frame().rows() == ROWS
    assert votes.account.format == name[2:]


def test_jsonl_keeps_types_and_never_coerces(read):
    line = '{"task": %s, "worker": "a", "label": %s}\n'
    assert read(line % (1, "true") + line % (2, "false")) == [(1, "a", True), (2, "a", False)]
    assert read(line % (7, "true") + line % ('"007"', 1)) == [("7", "a", "true"), ("007", "a", "1")]


TEXT = st.text("ab1.,;\"'=+-@\t\n é", min_size=1, max_size=5).filter(lambda t: t == t.strip())


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=4))
def test_any_text_survives_a_csv_file_and_none_is_a_formula(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_table([table(*rows)], path)
    assert sorted(lj.read(path).to_frame().rows()) == sorted(rows)
    for row in csv.reader(io.StringIO(path.read_text("utf-8"))):
        for cell in row:
            assert cell[0] not in "=@"
            assert cell[0] not in "+-" or len(cell) == 1 or float(cell) is not None


def test_formulas_are_guarded_unless_raw(tmp_path):
    rows, path = table(("=1+1", "-", "-1.5")), tmp_path / "v.csv"
    with pytest.warns(lj.LabelJuryWarning, match="1 cell"):
        write_table([rows], path)
    assert path.read_text().splitlines()[1] == "'=1+1,-,-1.5"
    write_table([rows], path, raw=True)
    assert path.read_text().splitlines()[1] == "=1+1,-,-1.5"


def test_xlsx_cells_are_strings(tmp_path):
    write_table([table(("=1+1", 2**60 + 1, "007"))], tmp_path / "v.xlsx")
    fastexcel = pytest.importorskip("fastexcel")
    sheet = fastexcel.read_excel(tmp_path / "v.xlsx").load_sheet(0).to_polars()
    assert sheet.rows() == [("=1+1", str(2**60 + 1), "007")]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield table(*ROWS)
        raise KeyboardInterrupt

    path = tmp_path / "v.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_several_files(tmp_path):
    (tmp_path / "ann.csv").write_text("label,task\nx,7\n")
    pl.DataFrame({"task": [7], "label": ["y"]}).write_parquet(tmp_path / "bob.parquet")
    paths = sorted(tmp_path.iterdir())
    votes = lj.read(paths, worker_from_file=True)
    assert votes.to_frame().rows() == [("7", "ann", "x"), ("7", "bob", "y")]
    with pytest.raises(lj.InputError, match="Give each file once"):
        lj.read(paths * 2, worker_from_file=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("task,worker,label\n", "no votes"),
        ("task,worker,label\n1,a,\n", "1 with no label"),
        ("task,who,label\n1,a,x\n", "no column 'worker'; found 'task', 'who', 'label'"),
        ("task,worker,label,label\n1,a,x,y\n", "more than one column"),
        ("task,worker,label\n1,a,x\n2,a,x,y\n", "Line 3 .* 4 cells"),
        ('task,worker,label\n1,a,"x\n2,a,y\n', "Line 2 .* quote"),
        ('{"task": 1}\n{"task"\n', "Line 2 .* not valid JSON"),
        ('```json\n{"task": 1}\n```', "Line 1 .* not valid JSON"),
        ('{"task": 1}\n[1]\n', "other than objects"),
        ('{"task": 1, "worker": 1, "label": ["x", "y"]}', "a row of its own"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut-off gzip"),
        (b"PAR1 and no more", "not a whole Parquet"),
        (b"\x7fELF\0\0\0\1\2\3\4\5\6\7", "not a text table"),
    ],
)
def test_bad_files_name_their_cause(read, content, message):
    with pytest.raises(lj.InputError, match=message):
        read(content)


def test_a_named_encoding(read):
    content = "task,worker,label\n1,a,да\n".encode("cp1251")
    assert read(content, encoding="cp1251") == [("1", "a", "да")]
    with pytest.raises(lj.InputError, match="not valid utf-8"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize("label", ["نعم", "да", "👍", "猫", "€5", "a\u200bb", "\x1b[1mno\x1b[0m"])
@pytest.mark.parametrize("n_rows", [1, 300])
def test_utf8_is_never_taken_for_another_encoding(read, label, n_rows):
    rows = [(str(task), "a", label) for task in range(n_rows)]
    assert read("task,worker,label\n" + "\n".join(map(",".join, rows))) == rows


@pytest.mark.parametrize("name", ["judges.csv", "raters.csv"])
def test_plain_ascii_gets_no_note_on_its_encoding(name):
    path = Path(__file__).parents[1] / "examples" / name
    assert path.read_bytes().isascii()
    assert not [note for note in lj.read(path).account.notes if "UTF-8" in note]
