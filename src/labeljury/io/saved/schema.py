"""The version of the format, and the migrations from earlier ones."""

from collections.abc import Callable
from typing import Any

VERSION = 1


MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}
"""From the manifest of each earlier version to that of the next."""
