"""Refusing, early, what would not fit in memory."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from labeljury.data.errors import LimitError, SettingError

_ASSUMED_BYTES = 16 * 2**30
_LEAST_LIMIT = 2**28
_LIMIT: ContextVar[int | None] = ContextVar("limit", default=None)


def bytes_of(size: int | str) -> int:
    """From a number of bytes, or text such as "2GB". A GB is 2**30 bytes."""
    found = re.fullmatch(r"(\d+\.?\d*) *([KMGT]?)I?B?", str(size).strip().upper())
    if not found or not float(found[1]):
        raise SettingError(f"The memory limit must be like 2GB or 500MB, not {size!r}.")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))


@contextmanager
def limited(size: int | str | None) -> Iterator[None]:
    token = _LIMIT.set(None if size is None else max(bytes_of(size), _LEAST_LIMIT))
    try:
        yield
    finally:
        _LIMIT.reset(token)


def available_bytes() -> int:
    """The least of the machine's memory, its container's and the user's limit."""
    try:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        total = _ASSUMED_BYTES
    total = min(total, _LIMIT.get() or total)
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def require_memory(n_floats: int, what: str, cure: str) -> None:
    needed, available = 8 * n_floats, available_bytes()
    if needed > available:
        raise LimitError(
            f"{what} would need about {needed / 2**30:,.1f} GB, and there are "
            f"{available / 2**30:,.1f} GB. {cure}"
        )
