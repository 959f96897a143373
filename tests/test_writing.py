"""Writes that fail or are cut short, and text that tries to reorder the screen."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock

import labeljury as lj
from labeljury.io.write import write_table
from tests.helpers import table

VOTES = table((1, "a", "x\u202ey"), (1, "b", "x\u202ey"), (2, "a", "z"), (2, "b", "z"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_full_disk_is_a_clear_error(format, tmp_path, monkeypatch):
    monkeypatch.setattr("labeljury.io.write.format_of", lambda _: format)
    with pytest.raises(lj.InputError, match=r"Cannot write .*No space left"):
        write_table([pl.DataFrame({"n": range(20_000)})], "/dev/full")


def test_too_many_columns_for_a_workbook(tmp_path):
    with pytest.raises(lj.LimitError, match="16,384 columns"):
        write_table([pl.DataFrame({str(n): [0] for n in range(16_385)})], tmp_path / "wide.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_sigterm_leaves_no_temporary_file(tmp_path):
    VOTES.write_csv(tmp_path / "v.csv")
    script = (
        "import signal, labeljury.io.write as write, labeljury.__main__ as entry;"
        "write.write_csv = lambda *_: signal.raise_signal(signal.SIGTERM); entry.run()"
    )
    command = [sys.executable, "-c", script, "convert", "v.csv", "-o", "out.csv"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 143
    assert [path.name for path in tmp_path.iterdir()] == ["v.csv"]


def test_fuse_saves_under_the_lock(run, monkeypatch):
    VOTES.write_csv("v.csv")

    def save(*_, **__):
        FileLock(Path("fit.jury.lock").resolve()).acquire(timeout=0)

    monkeypatch.setattr(lj.Result, "save", save)
    assert "could not be acquired" in run("fuse v.csv --save fit.jury", 2).stderr


@pytest.mark.slow
def test_an_override_cannot_reorder_the_terminal_or_the_report(run):
    VOTES.with_columns(pl.col("worker") + "\u202e").write_csv("v.csv")
    outcome = run("fuse v.csv --report r.html -o l.csv")
    assert "\u202e" not in outcome.stderr + Path("r.html").read_text()
    assert "x\u202ey" in Path("l.csv").read_text()
