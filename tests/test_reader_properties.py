"""Write, mangle and read back; a fuzz run; and the limits. LABELJURY_FUZZ sets the run's length."""

import contextlib
import csv
import gzip
import io
import json
import os
import random

import pytest

import labeljury as lj
from labeljury.io import delimited, input_file
from tests.exports import TEXT_TABLES, WRITERS, as_xlsx, as_zip

N_FUZZ = int(os.environ.get("LABELJURY_FUZZ", 60))
LABELS = ["None", "café", "so, so", 'a "b"', "x;y", "007"]
JUNK = [None, "", 0, -1.5, True, [], {}, [[]], [{}], {"label": None}, "\ud83d", "[", "^a$", "*"]


def some_rows(rng):
    return [
        (f"{task:03}", f"rater_{worker}", rng.choice(LABELS[: rng.choice([2, 6])]))
        for task in range(8)
        for worker in range(3)
        if task < 6 or rng.random() < 0.7
    ]


def resaved(content, rng):
    """As a spreadsheet, or someone using one, might leave it."""
    text = content.decode()
    rows = list(csv.reader(io.StringIO(text), delimiter="\t" if "\t" in text else ","))
    rows = [[cell + rng.choice(["", "", " "]) for cell in row] for row in rows]
    rows.insert(rng.randrange(len(rows) + 1), [""] * len(rows[0]))
    rows = rng.choice([[], [["Exported in May"]], [["Batch 4"] + [""] * (len(rows[0]) - 1)]]) + rows
    dialect = {
        "delimiter": rng.choice(",;\t"),
        "lineterminator": rng.choice(["\n", "\r\n", "\r"]),
        "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252", "xlsx"])
    return as_xlsx(sheet=rows) if encoding == "xlsx" else out.getvalue().encode(encoding)


@pytest.mark.slow
@pytest.mark.parametrize("format", WRITERS)
def test_what_is_written_is_read_back_however_it_is_saved(read, format):
    for rng in map(random.Random, range(20)):
        rows = some_rows(rng)
        content = WRITERS[format](rows)
        for variant in (
            content,
            resaved(content, rng) if format in TEXT_TABLES else gzip.compress(content),
        ):
            votes = read(variant)
            assert sorted(votes.to_frame().rows()) == sorted(rows)
            assert votes.account.n_kept == len(rows)


def with_junk(value, rng):
    if rng.random() < 0.02:
        return rng.choice(JUNK)
    if isinstance(value, dict):
        keys = (key if rng.random() > 0.01 else str(rng.choice(JUNK)) for key in value)
        return {key: with_junk(v, rng) for key, v in zip(keys, value.values(), strict=True)}
    return [with_junk(part, rng) for part in value] if isinstance(value, list) else value


def damaged(content, rng):
    if content[:1] in b"[{" and rng.random() < 0.6:
        lines = (with_junk(json.loads(line), rng) for line in content.splitlines())
        return "\n".join(map(json.dumps, lines)).encode()
    data = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        insert = rng.choice(
            [b"", b'"', b",", b"\n", b"\r", b"{", b"]", b"\xff", b"'", data[at // 2 :][:30]]
        )
        data[at : at + rng.choice([0, 1, 5, 40, 2000])] = insert
    return bytes(data)


@pytest.mark.slow
@pytest.mark.parametrize("format", WRITERS)
def test_a_damaged_file_gives_votes_or_a_clear_error(read, format):
    content, n_refused = WRITERS[format](some_rows(random.Random(0))), N_FUZZ
    for rng in map(random.Random, range(N_FUZZ)):
        with contextlib.suppress(lj.LabelJuryError):
            votes = read(damaged(content, rng))
            assert votes.account.n_kept == votes.n_votes
            assert votes.items.height == votes.n_tasks
            n_refused -= 1
    assert n_refused > 0


def test_limits_are_refused(read, monkeypatch):
    monkeypatch.setattr(input_file, "ALWAYS_ALLOWED", 1000)
    monkeypatch.setattr(delimited, "MOST_CELL_CHARACTERS", 2**20)
    for content, message in (
        (gzip.compress(b"a" * 10**7), "expands to over"),
        (as_zip({"a.csv": b"a" * 10**7}), "expands to over"),
        (b'{"a": ' + b"[" * 10**5, "nests"),
        (b"task,worker,label\n1,a," + b"x" * 2**22, "longer than the limit"),
        (as_xlsx(far=[["a"], *[[]] * 20_000, [None] * 16_000 + ["x"]]), "stray cells"),
    ):
        with pytest.raises(lj.LimitError, match=message):
            read(content)
