"""Refusing, early, what would not fit in memory."""

import os
from pathlib import Path

from labeljury.data.errors import LimitError

_ASSUMED_BYTES = 16 * 2**30


def available_bytes() -> int:
    """The machine's memory, or its container's if that is less."""
    try:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        total = _ASSUMED_BYTES
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total


def require_memory(n_floats: int, what: str, cure: str) -> None:
    needed, available = 8 * n_floats, available_bytes()
    if needed > available:
        raise LimitError(
            f"{what} would need about {needed / 2**30:,.0f} GB, and this machine has "
            f"{available / 2**30:,.0f} GB. {cure}"
        )
