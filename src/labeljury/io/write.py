"""Writing tables, whole or not at all."""

import gzip
import io
import itertools
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import polars as pl
import polars.selectors as cs

from labeljury.data.errors import InputError, LimitError, SettingError, count, listing, warn
from labeljury.io.formulas import guarded, needs_guard
from labeljury.io.input_file import STANDARD_STREAM, PathLike
from labeljury.io.workbook import CHOICES_SHEET

FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx")

_PARQUET_ROWS = 1_000_000
_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_CELL = 1_048_575, 16_384, 32_767
_TEXT = cs.string() | cs.categorical() | cs.enum()


def format_of(path: PathLike) -> str:
    if os.fspath(path) == STANDARD_STREAM or _is_stream(Path(path)):
        return "csv"
    extension = Path(os.fspath(path).lower().removesuffix(".gz")).suffix.lstrip(".")
    if extension not in FORMATS:
        raise SettingError(
            f"Cannot tell a format from the name {os.fspath(path)}. End it in one of "
            f"{listing([f'.{name}' for name in FORMATS])}."
        )
    return extension


def check_outputs(outputs: Sequence[PathLike], inputs: Sequence[PathLike]) -> None:
    """Refuse, before any work, outputs that would overwrite an input or one another."""
    if [os.fspath(path) for path in outputs].count(STANDARD_STREAM) > 1:
        raise SettingError("Only one output can go to standard output. Name a file for the other.")
    taken = [(Path(path), "an input") for path in inputs if os.fspath(path) != STANDARD_STREAM]
    for path in (Path(path) for path in outputs if os.fspath(path) != STANDARD_STREAM):
        if _is_stream(path):
            continue
        if path.is_dir():
            raise SettingError(f"{path} is a folder. Name a file to write.")
        if not path.resolve().parent.is_dir():
            raise SettingError(f"There is no folder {path.parent} to write in. Create it first.")
        for other, role in taken:
            both_exist = path.exists() and other.exists()
            if path.resolve() == other.resolve() or (both_exist and path.samefile(other)):
                raise SettingError(f"{path} is also {role}. Choose another name to write to.")
        taken.append((path, "another output"))


@contextmanager
def replacing(path: PathLike, durably: bool = False) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` once complete. `durably` syncs it first."""
    target = Path(path)
    try:
        if _is_stream(target):
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()
        temporary = target.with_name(f".labeljury-{secrets.token_hex(8)}.tmp")
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                yield file
                if durably:
                    file.flush()
                    os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from None


def write_table(
    batches: Iterable[pl.DataFrame],
    path: PathLike,
    *,
    raw: bool = False,
    choices: Sequence[str] = (),
) -> None:
    """Write in the format that the name implies. `raw` leaves formula-like text as it is.

    In a workbook, the column `label` offers `choices` as a dropdown.
    """
    format = format_of(path)
    with ExitStack() as stack:
        file = stack.enter_context(replacing(path))
        if os.fspath(path).lower().endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
        if format == "jsonl":
            for batch in batches:
                file.write(batch.write_ndjson().encode())
        elif format == "parquet":
            _write_parquet(iter(batches), file)
        elif format == "xlsx":
            _write_xlsx(pl.concat(batches), file, choices)
        else:
            if not raw and not _is_stream(Path(path)):
                batches = _guard_formulas(batches, os.fspath(path))
            write_csv(batches, file, "\t" if format == "tsv" else ",")


def write_csv(batches: Iterable[pl.DataFrame], file: IO[bytes], delimiter: str = ",") -> None:
    for number, batch in enumerate(batches):
        file.write(batch.write_csv(separator=delimiter, include_header=number == 0).encode())


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


def _guard_formulas(batches: Iterable[pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    n_guarded = 0
    for batch in batches:
        batch = batch.with_columns(_TEXT.cast(pl.String))
        texts = [pl.col(column.name) for column in batch if column.dtype == pl.String]
        n_here = sum(batch.select(needs_guard(text).sum()).item() for text in texts)
        n_guarded += n_here
        yield batch.with_columns(map(guarded, texts)) if n_here else batch
    if n_guarded:
        warn(
            f"In {name}, {count(n_guarded, 'cell')} that a spreadsheet would run as a formula got "
            "a leading apostrophe. labeljury takes it off when reading; --raw leaves it out."
        )


def _write_parquet(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    """Write batches as Parquet. A large table goes through temporary files, to save memory."""
    held: list[pl.DataFrame] = []
    while sum(table.height for table in held) < _PARQUET_ROWS:
        if (batch := next(batches, None)) is None:
            pl.concat(held).write_parquet(content := io.BytesIO())
            file.write(content.getbuffer())
            return
        held.append(batch)
    with tempfile.TemporaryDirectory(prefix="labeljury-") as folder:
        paths = []
        try:
            for number, batch in enumerate(itertools.chain(held, batches)):
                paths.append(Path(folder) / f"{number}.parquet")
                batch.write_parquet(paths[-1], compression="lz4")
            pl.scan_parquet(paths).sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error)) from None


def _write_xlsx(table: pl.DataFrame, file: IO[bytes], choices: Sequence[str]) -> None:
    import xlsxwriter

    # A spreadsheet keeps 15 digits of a number, which is too few for some ids.
    long_ids = [c.name for c in table if c.dtype.is_integer() and (c.abs() >= 1e15).any()]
    table = table.with_columns((~cs.numeric() & ~cs.boolean() | cs.by_name(long_ids)).cast(str))
    longest = [(c.str.len_chars() > _XLSX_CELL).any() for c in table if c.dtype == pl.String]
    if table.height > _XLSX_ROWS or table.width > _XLSX_COLUMNS or any(longest):
        raise LimitError(
            f"An xlsx sheet holds {_XLSX_ROWS:,} rows, {_XLSX_COLUMNS:,} columns, and "
            f"{_XLSX_CELL:,} characters a cell. Write a .csv or .parquet file instead."
        )
    # Built in memory, so that a full disk fails in our own write, with an ordinary OSError.
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for position, column in enumerate(table):
            sheet.write_string(0, position, column.name)
            write = sheet.write_string if column.dtype == pl.String else sheet.write
            for row, value in enumerate(column, 1):
                if value is not None:
                    write(row, position, value)
        if choices:
            # A list inside the rule could hold no comma, and only 255 characters.
            listed = book.add_worksheet(CHOICES_SHEET)
            listed.hide()
            for row, choice in enumerate(choices):
                listed.write_string(row, 0, choice)
            rule = {"validate": "list", "source": f"='{CHOICES_SHEET}'!$A$1:$A${len(choices)}"}
            position = table.columns.index("label")
            sheet.data_validation(1, position, table.height, position, rule)
            # As text, a cell keeps a class such as 007 or 1-2 as it was picked.
            sheet.set_column(position, position, 20, book.add_format({"num_format": "@"}))
    file.write(content.getbuffer())
