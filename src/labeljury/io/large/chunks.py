"""Cutting CSV and Parquet files into chunks that can be read separately."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from labeljury.data.errors import InputError, LimitError
from labeljury.io.document import Document, parse
from labeljury.io.input_file import InputFile, PathLike

_ENDINGS = (".csv", ".tsv", ".parquet", ".pq")
_TEXT_BYTES_A_ROW = 24
_MOST_ROW_BYTES = 2**26


class FileChunk(NamedTuple):
    """Rows of a Parquet file, or bytes of a text file, whose `header` goes before them."""

    path: str
    first: int
    size: int
    header: bytes | None = None

    @property
    def n_rows(self) -> int:
        return self.size if self.header is None else self.size // _TEXT_BYTES_A_ROW + 1

    def read(self, encoding: str | None, columns: Sequence[str] | None = None) -> Document:
        if self.header is None:
            rows = pl.scan_parquet(self.path, glob=False).slice(self.first, self.size)
            try:
                table = (rows if columns is None else rows.select(columns)).collect()
            except pl.exceptions.PolarsError as error:
                reason = str(error).splitlines()[0]
                raise InputError(
                    f"Cannot read {self.path} like the other files: {reason}"
                ) from None
            return Document(self.path, Path(self.path).stem, "parquet", table)
        name = self.path
        if self.first > len(self.header):
            name += f" (from byte {self.first:,})"
        with Path(self.path).open("rb") as file:
            file.seek(self.first)
            # Guessing for each chunk could read one file in two encodings.
            source = InputFile(name, self.header + file.read(self.size), encoding or "utf-8")
        return parse(source, lambda row: 0, "tsv" if self.path.endswith(".tsv") else "csv")[0]


def table_files(paths: Sequence[PathLike]) -> list[Path] | None:
    """List the CSV and Parquet files named or in the folders named, or None if any is neither."""
    files = []
    for path in (Path(path).expanduser().absolute() for path in paths):
        inside = [path]
        if path.is_dir():
            inside = sorted(p for p in path.rglob("*") if not (p.is_dir() or p.name[0] in "._"))
        if not inside or not all(p.is_file() and p.suffix.lower() in _ENDINGS for p in inside):
            return None
        files += inside
    return files


def rough_rows(path: Path) -> int:
    if path.suffix.lower() in _ENDINGS[:2]:
        return path.stat().st_size // _TEXT_BYTES_A_ROW
    try:
        return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(f"{path} is not a whole Parquet file. Copy or export it again.") from None


def file_chunks(path: Path, n_rows: int) -> Iterator[FileChunk]:
    if path.suffix.lower() not in _ENDINGS[:2]:
        total = rough_rows(path)
        for first in range(0, total, n_rows):
            yield FileChunk(os.fspath(path), first, min(n_rows, total - first))
        return
    with path.open("rb") as file:
        header = file.readline(_MOST_ROW_BYTES)
        if b"\0" in header or not header.endswith(b"\n"):
            raise InputError(
                f"To be read in pieces, {path} must be UTF-8 text with a header line. Convert it."
            )
        while block := file.read(n_rows * _TEXT_BYTES_A_ROW):
            first, n_quotes, n_further = file.tell() - len(block), block.count(b'"'), 0
            # A chunk ends at the first line ending that is not inside quotes.
            while line := file.readline(_MOST_ROW_BYTES):
                n_quotes, n_further = n_quotes + line.count(b'"'), n_further + len(line)
                if n_quotes % 2 == 0:
                    break
                if n_further > _MOST_ROW_BYTES:
                    raise LimitError(
                        f"{path} has a quote that is never closed, before byte {file.tell():,}. "
                        "Close it."
                    )
            yield FileChunk(os.fspath(path), first, file.tell() - first, header)
