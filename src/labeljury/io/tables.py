"""Reading a table in any of the plain formats."""

import io
import json
import re
from typing import Any

import polars as pl

from labeljury.data.errors import InputError, SettingError, listing
from labeljury.data.frames import series_of
from labeljury.data.ids import text_of
from labeljury.io.delimited import HeaderTest, read_delimited
from labeljury.io.source import Source

FORMATS = ("csv", "tsv", "jsonl", "parquet")

_JSON_START = rb"(\s*(```|//|#)[^\n]*\n)*\s*(\{|\[\s*[{\]])"


def read_table(
    source: Source, is_header: HeaderTest, format: str | None = None
) -> tuple[pl.DataFrame, str]:
    """The table and its format, which by default is recognised from the content."""
    if format is not None and format not in FORMATS:
        raise SettingError(f"There is no format {format!r}. Choose from {listing(FORMATS)}.")
    if format == "parquet" or (format is None and source.data.startswith(b"PAR1")):
        return _read_parquet(source), "parquet"
    source.data, source.encoding = source.utf8(), "ascii-only"
    if not re.search(rb"\S", source.data):
        raise InputError(f"{source.name} is empty. It needs a header and at least one row.")
    if format == "jsonl" or (format is None and re.match(_JSON_START, source.data)):
        return _read_json(source), "jsonl"
    table = read_delimited(source, is_header, "\t" if format == "tsv" else None)
    return table, format or ("tsv" if b"\t" in source.data[:1000].split(b"\n")[0] else "csv")


def _read_parquet(source: Source) -> pl.DataFrame:
    try:
        return pl.read_parquet(io.BytesIO(source.data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(
            f"{source.name} is not a whole Parquet file. Copy or export it again."
        ) from None


def _read_json(source: Source) -> pl.DataFrame:
    """One object a line, or one list of objects."""
    text = source.data.decode()
    text = text if "\n" in text else text.replace("\r", "\n")
    if text.lstrip().startswith("["):
        records = _parse(text, source.name, 1)
    else:
        lines = enumerate(text.split("\n"), 1)
        records = [_parse(line, source.name, number) for number, line in lines if line.strip()]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(
            f"{source.name} holds something other than objects. Write each row like "
            '{"task": "t1", "worker": "ann", "label": "cat"}.'
        )
    names = dict.fromkeys(name for record in records for name in record)
    return pl.DataFrame([_column(name, [row.get(name) for row in records]) for name in names])


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {first_line + error.lineno - 1} of {name} is not valid JSON ({error.msg}). "
            "Mend it; each line must hold one whole object."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"Line {first_line} of {name} is too deep or long to be a row.") from None


def _column(name: str, values: list[Any]) -> pl.Series:
    """Values of one JSON type keep it; mixed ones become text, so that none is coerced."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list} and all(type(x) in (int, float) for row in values for x in row or ()):
        return series_of(values, name)
    if kinds & {list, dict}:
        return pl.Series(name, values, pl.Object)
    if kinds in ({bool}, {float}):
        return pl.Series(name, values)
    if kinds == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(name, values, pl.Int64)
    try:
        text = pl.Series(values, dtype=pl.String) if kinds == {str} else text_of(values)
    except UnicodeError:
        raise InputError(f"The field '{name}' holds half of a \\u escape pair. Mend it.") from None
    return text.str.strip_chars().alias(name)
