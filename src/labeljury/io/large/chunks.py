"""Cutting CSV and Parquet files into pieces that can be read apart."""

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
                raise InputError(
                    f"Cannot read {self.path} like the other files: {str(error).splitlines()[0]}"
                ) from None
            return Document(self.path, Path(self.path).stem, "parquet", table)
        with Path(self.path).open("rb") as file:
            file.seek(self.first)
            name = (
                f"{self.path} (from byte {self.first:,})"
                if self.first > len(self.header)
                else self.path
            )
            # Guessing for each piece could read one file in two encodings.
            source = InputFile(name, self.header + file.read(self.size), encoding or "utf-8")
        return parse(source, lambda row: 0, "tsv" if self.path.endswith(".tsv") else "csv")[0]


def table_files(paths: Sequence[PathLike]) -> list[Path] | None:
    """The CSV and Parquet files named, or in the folders named; None if there is anything else."""
    files = []
    for path in (Path(path).expanduser().absolute() for path in paths):
        inside = sorted(path.rglob("*")) if path.is_dir() else [path]
        inside = [
            p for p in inside if p == path or not (p.is_dir() or p.name.startswith((".", "_")))
        ]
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
        yield from (
            FileChunk(os.fspath(path), at, min(n_rows, n - at))
            for n in [rough_rows(path)]
            for at in range(0, n, n_rows)
        )
        return
    with path.open("rb") as file:
        header = file.readline(_MOST_ROW_BYTES)
        if b"\0" in header or not header.endswith(b"\n"):
            raise InputError(
                f"To be read in pieces, {path} must be UTF-8 text with a header line. Convert it."
            )
        while block := file.read(n_rows * _TEXT_BYTES_A_ROW):
            first, n_quotes, n_further = file.tell() - len(block), block.count(b'"'), 0
            # A piece ends at a line's end that is not inside quotes.
            while (line := file.readline(_MOST_ROW_BYTES)) and (
                n_quotes := n_quotes + line.count(b'"')
            ) % 2:
                if (n_further := n_further + len(line)) > _MOST_ROW_BYTES:
                    raise LimitError(
                        f"{path} has a quote that is never closed, before byte {file.tell():,}. "
                        "Close it."
                    )
            yield FileChunk(os.fspath(path), first, file.tell() - first, header)
