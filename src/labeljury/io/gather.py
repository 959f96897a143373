"""Recognising each input, and gathering the votes of them all."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from labeljury.data.columns import matching_columns
from labeljury.data.errors import InputError, LabelJuryError, SettingError, listing
from labeljury.data.ids import alike
from labeljury.io.document import CONTAINERS, Document, parse
from labeljury.io.formats import BUNDLES, EXPORTS, HEADER_NAMES, long, matrix, wide
from labeljury.io.harvest import Harvest
from labeljury.io.input_file import InputFile, PathLike, load
from labeljury.io.options import ReadOptions, Rows
from labeljury.io.questions import settle

FORMATS = (*CONTAINERS, "long", "wide", *EXPORTS)
_MISSHAPEN = (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError)


def gather(paths: Sequence[PathLike], request: ReadOptions) -> Rows:
    if request.format not in (None, *FORMATS):
        raise SettingError(
            f"There is no format {request.format!r}. Choose from {listing(FORMATS, 30)}."
        )
    if request.format in EXPORTS and not request.supports("exports"):
        raise SettingError(f"A {request.format} export is read as the kind single or multi only.")
    harvest, exports, parts, notes, stems = Harvest(request), [], [], [], []
    for path in paths:
        source = load(path, request.encoding)
        if source.data.startswith(matrix.MAGIC):
            parts.append(matrix.read(matrix.load(source), request.missing))
        elif name := _bundle_format(source, request):
            exports.append(name)
            harvest.file, harvest.stem = source.name, source.stem
            _carefully(partial(EXPORTS[name].read_bundle, source, harvest), name, source.name)
        else:
            for document in _documents(source, request):
                stems.append(document.stem)
                name = _format(document, request)
                if name in EXPORTS:
                    exports.append(name)
                    harvest.file, harvest.stem = document.name, document.stem
                    _carefully(partial(EXPORTS[name].read, document, harvest), name, document)
                else:
                    parts.append((wide if name == "wide" else long).read(document, request))
        notes += source.notes
    if request.worker_from_file and (twice := [s for s, n in Counter(stems).items() if n > 1]):
        raise InputError(
            f"More than one file is named {listing(twice)}. Give each worker's its own name."
        )
    if exports:
        parts.append(settle(harvest, ", ".join(dict.fromkeys(exports))))
    rows = parts[0] if len(parts) == 1 else _stacked(parts)
    rows.account = replace(rows.account, notes=(*notes, *rows.account.notes))
    return rows


def _bundle_format(source: InputFile, request: ReadOptions) -> str | None:
    if source.members is None:
        return None
    if request.format is not None:
        return request.format if request.format in BUNDLES else None
    # Where each file is a worker, a folder of plain tables must not pass for doccano's.
    names = ["sagemaker"] if request.worker_from_file else BUNDLES
    return next((name for name in names if EXPORTS[name].recognises_bundle(source)), None)


def _documents(source: InputFile, request: ReadOptions) -> Iterator[Document]:
    """A file, the chosen sheets of a workbook, or the one table in an archive."""
    container = request.format if request.format in CONTAINERS else None
    if source.members is not None:
        files = [
            m for path, m in source.members.items() if "/.argilla/" not in f"/{path}" and m.data
        ]
        documents = [document for file in files for document in _documents(file, request)]
        are_votes = all(long.recognises(document, request) for document in documents)
        if len(files) != 1 and not (files and (request.worker_from_file or are_votes)):
            raise InputError(
                f"{source.name} is a folder or archive of {len(files)} tables, and no known "
                "export. Name the files or, if each is one worker, give --worker-from-file."
            )
        yield from documents
        return
    sheets = parse(source, partial(_known_names, request=request), container)
    names = [sheet.stem for sheet in sheets]
    if request.sheet is not None and request.sheet not in [s.sheet for s in sheets]:
        raise InputError(f"{source.name} has no sheet '{request.sheet}'. Check the name.")
    if len(sheets) > 1:
        usable = [s for s in sheets if _format(s, request) != "long" or long.recognises(s, request)]
        sheets = (
            [s for s in sheets if s.stem == request.sheet]
            if request.sheet
            else usable or sheets[:1]
        )
        if not sheets or (len(sheets) > 1 and not request.worker_from_file):
            raise InputError(
                f"{source.name} has the sheets {listing(names)}. Name one with --sheet or, if "
                "each is one worker, give --worker-from-file."
            )
        if unread := [name for name in names if name not in [sheet.stem for sheet in sheets]]:
            source.notes.append(f"Passed over the sheet {listing(unread)} of {source.name}.")
    yield from sheets


def _known_names(row: Sequence[str], request: ReadOptions) -> int:
    """One name alone proves little, since a label may be "answer" or "model"."""
    n_known = sum(
        bool(matching_columns(row, *want, loosely=False)) for want in request.columns.items()
    )
    n_known += sum(cell.lower() in HEADER_NAMES or cell in (request.raters or ()) for cell in row)
    return n_known if n_known > 1 else 0


def _format(document: Document, request: ReadOptions) -> str:
    if request.format not in (None, *CONTAINERS):
        return str(request.format)
    if request.raters is not None:
        return "wide"
    if not request.supports("exports"):
        return "long"
    if document.has("task", "worker", "label"):
        return "long"
    for name, reader in EXPORTS.items():
        if reader.recognises(document):
            return name
    is_wide = request.supports("wide") and wide.recognises(
        document, request, surely=long.recognises(document, request)
    )
    return "wide" if is_wide else "long"


def _carefully(read: Callable[[], None], format: str, where: Document | str) -> None:
    """Readers trust the shape of an export; what breaks it is reported here, once for all."""
    try:
        read()
    except LabelJuryError:
        raise
    except _MISSHAPEN as error:
        place = where if isinstance(where, str) else f"Record {where.position} of {where.name}"
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{place} is not as a {format} export should be ({why}). Export it again or, if it is "
            "something else, name its format with --format."
        ) from error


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
    votes = _concat([part.votes for part in parts])
    assert votes is not None
    gold, items = _concat([part.gold for part in parts]), _concat([part.items for part in parts])
    return Rows(votes, account, any(part.is_text for part in parts), gold, items)


def _concat(tables: Sequence[pl.DataFrame | None]) -> pl.DataFrame | None:
    given = [table for table in tables if table is not None]
    return pl.concat(alike(given), how="diagonal") if given else None
