"""CSV and its relatives, read as text: guessing types would merge 007 with 7 and lose NA."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from labeljury.data.errors import InputError, count
from labeljury.io.formulas import unguarded
from labeljury.io.source import Source

HeaderTest = Callable[[Sequence[str]], int]
"""How many of the columns that the caller needs are in a row."""

_DELIMITERS = ",\t;|"
_HEAD_BYTES = 2**20
_HEAD_ROWS = 30
_QUOTE = ord('"')
_DECLARED_DELIMITER = re.compile(rb'"?sep=(.)"?[\r\n]+')


class _Header(NamedTuple):
    delimiter: str
    names: list[str]
    n_lines: int
    """Lines up to the header's end."""
    n_titles: int
    """Rows above it that are not empty."""


def read_delimited(source: Source, is_header: HeaderTest, delimiter: str | None) -> pl.DataFrame:
    """Trimmed text, with null for an empty cell. Empty rows and repeated headers are dropped."""
    data = source.utf8()
    if declared := _DECLARED_DELIMITER.match(data):
        delimiter, data = declared[1].decode("latin-1"), data[declared.end() :]
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    header = _find_header(data, is_header, delimiter or _DELIMITERS)
    if header.n_titles:
        source.notes.append(
            f"Passed over {count(header.n_titles, 'row')} above the header of {source.name}."
        )
    table = _read_quickly(data, header)
    if table is None:
        table = _read_carefully(data, header, source.name)
    table = table.select(pl.all().str.strip_chars().replace("", None))
    repeats_header = pl.all_horizontal(
        pl.col(column).eq_missing(name or None)
        for column, name in zip(table.columns, header.names, strict=True)
    )
    table = table.filter(pl.any_horizontal(pl.all().is_not_null()) & ~repeats_header)
    if b"'" in data:
        table = table.select(unguarded(pl.all()))
    table.columns = distinct_names(header.names)
    return table


def distinct_names(names: Sequence[str]) -> list[str]:
    """Repeats gain trailing spaces, so that they still match a search and show as ambiguous."""
    distinct: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = name or f"column {position}"
        while name in distinct:
            name += " "
        distinct[name] = None
    return list(distinct)


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_header(data: bytes, is_header: HeaderTest, delimiters: str) -> _Header:
    """The early row with most of the needed columns; failing that, the first of the widest."""
    head = data[:_HEAD_BYTES].decode(errors="ignore")

    def candidates() -> Iterator[_Header]:
        for delimiter in delimiters:
            rows = _rows(head, delimiter)
            filled = (row for row in rows if any(cell.strip() for cell in row))
            for n_above, row in enumerate(itertools.islice(filled, _HEAD_ROWS)):
                yield _Header(delimiter, [cell.strip() for cell in row], rows.line_num, n_above)

    def merit(header: _Header) -> tuple[int, int, int]:
        n_named = sum(map(bool, header.names))
        return is_header(header.names), min(n_named, 2), -header.n_titles

    return max(candidates(), key=merit, default=_Header(",", [""], 0, 0))


def _read_quickly(data: bytes, header: _Header) -> pl.DataFrame | None:
    """polars' reader, for the files on which it agrees with the careful one."""
    lone_returns = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
    if header.n_lines != 1 or lone_returns or not _quotes_are_regular(data, header.delimiter):
        return None
    try:
        schema = {str(position): pl.String for position in range(len(header.names))}
        return pl.read_csv(data, separator=header.delimiter, has_header=False, schema=schema)[1:]
    except pl.exceptions.PolarsError:
        return None


def _quotes_are_regular(data: bytes, delimiter: str) -> bool:
    """Whether quotes only enclose whole cells, or are doubled inside them."""
    if b'"' not in data:
        return True
    characters = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(characters == _QUOTE)
    is_edge = np.zeros(256, bool)
    is_edge[[ord(delimiter), ord("\n"), ord("\r"), _QUOTE]] = True
    return bool(
        len(quotes) % 2 == 0
        and is_edge[characters[quotes[::2] - 1]].all()
        and is_edge[characters[quotes[1::2] + 1]].all()
    )


def _read_carefully(data: bytes, header: _Header, name: str) -> pl.DataFrame:
    width = len(header.names)
    text = data.decode()
    # Spaces after a closing quote are harmless, but a strict reader would stop at them.
    text = re.sub(f'" +(?=[{re.escape(header.delimiter)}\r\n]|$)', '"', text)
    title = "".join(itertools.islice(io.StringIO(text, newline=""), header.n_lines))
    rows = _rows(text[len(title) :], header.delimiter, strict=True)
    columns: list[list[str]] = [[] for _ in range(width)]
    line = header.n_lines + 1
    try:
        for row in rows:
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"Line {line} of {name} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around any cell that holds {header.delimiter!r}."
                )
            for column, cell in zip(columns, itertools.chain(row, [""] * width), strict=False):
                column.append(cell)
            line = header.n_lines + rows.line_num + 1
    except csv.Error:
        raise InputError(
            f"Line {line} of {name} opens a quote that is not closed at the end of its cell. "
            'Close it, and write a quote inside a quoted cell twice ("").'
        ) from None
    return pl.DataFrame([pl.Series(str(i), c, pl.String) for i, c in enumerate(columns)])
