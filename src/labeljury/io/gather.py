"""The way from paths to votes: open, parse, detect a reader, read, and select a question."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from labeljury.data.columns import matching_columns
from labeljury.data.errors import InputError, SettingError, listing
from labeljury.data.ids import alike
from labeljury.io.answers import Answers, merge
from labeljury.io.document import CONTAINERS, Document, parse
from labeljury.io.formats import long, matrix
from labeljury.io.input_file import InputFile, PathLike, load
from labeljury.io.options import ReadOptions, Rows
from labeljury.io.questions import select
from labeljury.io.reader import BUNDLE_READERS, READERS, Reader


class Inputs(NamedTuple):
    """Everything that was read from the files, before a question is chosen."""

    tables: list[Rows]
    answers: Answers | None
    notes: list[str]

    def rows(self, options: ReadOptions) -> Rows:
        parts = [*self.tables, select(self.answers, options)] if self.answers else self.tables
        rows = parts[0] if len(parts) == 1 else _stacked(parts)
        account = replace(rows.account, notes=(*self.notes, *rows.account.notes))
        return replace(rows, account=account)


def gather(paths: Sequence[PathLike], options: ReadOptions) -> Inputs:
    _check_format(options)
    tables, exports, notes, stems = [], [], [], []
    for path in paths:
        source = load(path, options.encoding)
        for reader, content in _detected(source, options):
            stems += [content.stem] if isinstance(content, Document) else []
            if isinstance(found := reader.read(content, options), Rows):
                tables.append(found)
            else:
                exports.append(found)
                options = replace(options, follows_export=any(e.table.height for e in exports))
        notes += source.notes
    if options.worker_from_file and (twice := [s for s, n in Counter(stems).items() if n > 1]):
        raise InputError(
            f"More than one file is named {listing(twice)}. Give each worker's its own name."
        )
    return Inputs(tables, merge(exports, options) if exports else None, notes)


def detect(document: Document, options: ReadOptions) -> Reader:
    if options.format in READERS:
        return READERS[options.format]
    if options.raters is not None:
        return READERS["wide"]
    usable = (r for r in _in_order(READERS) if r.needs is None or options.supports(r.needs))
    if not options.supports("exports") and not long.has_columns(document, options):
        tools = (r for r in _in_order(READERS) if r.needs == "exports")
        if tool := next((r for r in tools if r.recognises(document, options)), None):
            raise InputError(
                f"{document.name} is a {tool.name} export, of which only choices are read, and no "
                f"spans. For this kind, give a table of {listing([*options.columns])}."
            )
    # If no reader recognises it, the long reader says which column is missing.
    return next((r for r in usable if r.recognises(document, options)), READERS["long"])


def _in_order(registry: dict[str, Reader]) -> list[Reader]:
    return sorted(registry.values(), key=lambda reader: (reader.order, reader.name))


def _check_format(options: ReadOptions) -> None:
    exports = [reader.name for reader in _in_order(READERS) if reader.needs == "exports"]
    known = [*CONTAINERS, *sorted(READERS.keys() - exports), *exports]
    if (format := options.format) not in (None, *known):
        raise SettingError(f"There is no format {format!r}. Choose from {listing(known, 30)}.")
    if format in exports and not options.supports("exports"):
        raise SettingError(f"A {format} export is read as the kind single or multi only.")


def _detected(
    source: InputFile, options: ReadOptions
) -> Iterator[tuple[Reader, Document | InputFile]]:
    """Yield each reader that an input needs, with what it should read."""
    if matrix.READER.recognises(source, options):
        yield matrix.READER, source
    elif source.members is not None and (reader := _detect_bundle(source, options)):
        yield reader, source
    else:
        yield from ((detect(doc, options), doc) for doc in _documents(source, options))


def _detect_bundle(source: InputFile, options: ReadOptions) -> Reader | None:
    if options.format is not None:
        return BUNDLE_READERS.get(options.format)
    # If each file is a worker, a folder of plain tables must not be taken for doccano's.
    unwanted = "doccano" if options.worker_from_file else None
    readers = (reader for reader in _in_order(BUNDLE_READERS) if reader.name != unwanted)
    return next((reader for reader in readers if reader.recognises(source, options)), None)


def _documents(source: InputFile, options: ReadOptions) -> list[Document]:
    """Parse a file, the chosen sheets of a workbook, or the tables in a folder or archive."""
    if source.members is not None:
        files = [m for m in source.members.values() if m.data and "/.argilla/" not in f"/{m.name}"]
        documents = [document for file in files for document in _documents(file, options)]
        are_votes = all(long.has_columns(document, options) for document in documents)
        if len(files) != 1 and not (files and (options.worker_from_file or are_votes)):
            raise InputError(
                f"{source.name} is a folder or archive of {len(files)} tables, and no known "
                "export. Name the files or, if each is one worker, give --worker-from-file."
            )
        return documents
    container = options.format if options.format in CONTAINERS else None
    sheets = parse(source, partial(_count_known_names, options=options), container)
    if options.sheet is not None and options.sheet not in [s.sheet for s in sheets]:
        raise InputError(f"{source.name} has no sheet '{options.sheet}'. Check the name.")
    if len(sheets) == 1:
        return sheets
    if options.sheet:
        chosen = [s for s in sheets if s.sheet == options.sheet]
    else:
        chosen = [
            s for s in sheets if detect(s, options).name != "long" or long.has_columns(s, options)
        ] or sheets[:1]
    if len(chosen) > 1 and not options.worker_from_file:
        raise InputError(
            f"{source.name} has the sheets {listing([s.sheet for s in sheets])}. Name one with "
            "--sheet or, if each is one worker, give --worker-from-file."
        )
    if unread := [s.sheet for s in sheets if s not in chosen]:
        source.notes.append(f"Passed over the sheet {listing(unread)} of {source.name}.")
    return chosen


def _count_known_names(row: Sequence[str], options: ReadOptions) -> int:
    """Count a row's known column names. One alone counts as none: a label may be "answer"."""
    names = {name.lower() for reader in READERS.values() for name in reader.header_names}
    n_known = sum(cell.lower() in names or cell in (options.raters or ()) for cell in row)
    for role, name in options.columns.items():
        n_known += bool(matching_columns(row, role, name, loosely=False))
    return n_known if n_known > 1 else 0


def _stacked(parts: Sequence[Rows]) -> Rows:
    accounts = [part.account for part in parts]
    if sum(part.has_row_ids for part in parts) > 1:
        raise InputError(
            "Several inputs have no task ids, and their row numbers would collide. Name the id "
            "column with --task, or join them into one table first."
        )
    account = replace(
        accounts[-1],
        format=", ".join(dict.fromkeys(account.format for account in accounts)),
        n_rows=sum(account.n_rows for account in accounts),
        skipped=dict(sum((Counter(account.skipped) for account in accounts), Counter())),
        notes=tuple(dict.fromkeys(note for account in accounts for note in account.notes)),
    )
    votes = pl.concat(alike([part.votes for part in parts]), how="diagonal")
    gold, items = _concat([part.gold for part in parts]), _concat([part.items for part in parts])
    return Rows(votes, account, any(part.is_text for part in parts), gold, items)


def _concat(tables: Sequence[pl.DataFrame | None]) -> pl.DataFrame | None:
    given = [table for table in tables if table is not None]
    return pl.concat(alike(given), how="diagonal") if given else None
