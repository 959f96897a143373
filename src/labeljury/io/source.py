"""The bytes of an input, unzipped and decoded."""

import codecs
import gzip
import os
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from labeljury.data.errors import InputError, SettingError

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass
class Source:
    name: str
    data: bytes
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)
    """What the readers assumed or passed over, for the account of the input."""

    @property
    def stem(self) -> str:
        return Path(self.name.removesuffix(".gz")).stem

    def utf8(self) -> bytes:
        """The text in UTF-8, without a byte order mark."""
        encoding = self.encoding or self._guess_encoding()
        try:
            text = self.data if encoding == "ascii-only" else self.data.decode(encoding).encode()
        except LookupError:
            raise SettingError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
        except UnicodeError:
            raise InputError(
                f"{self.name} is not valid {encoding} text. Name its encoding with --encoding."
            ) from None
        if b"\0" in text:
            raise InputError(
                f"{self.name} is not a text table or a Parquet file. Save it as CSV or, if it is "
                "text, name its encoding with --encoding."
            )
        return text.removeprefix(codecs.BOM_UTF8)

    def _guess_encoding(self) -> str:
        for mark, encoding in _BYTE_ORDER_MARKS:
            if self.data.startswith(mark):
                return encoding
        head = self.data[:200]
        for nulls, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
            if nulls.count(0) > 0.8 * len(nulls) > 0:
                return encoding
        if self.data.isascii():
            return "ascii-only"
        try:
            self.data.decode()
        except UnicodeDecodeError:
            self.notes.append(
                f"{self.name} is not UTF-8, and was read as Windows-1252. If its letters look "
                "wrong, name the encoding with --encoding."
            )
            return "cp1252"
        return "utf-8"


def load(path: PathLike, encoding: str | None = None) -> Source:
    name = os.fspath(path)
    try:
        if name == STANDARD_STREAM:
            name, data = "standard input", sys.stdin.buffer.read()
        else:
            data = Path(name).expanduser().read_bytes()
    except FileNotFoundError:
        raise InputError(f"There is no file {name}. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a folder. Name the files in it.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error):
            raise InputError(f"{name} is a damaged or cut-off gzip file. Copy it again.") from None
    return Source(name, data, encoding)
