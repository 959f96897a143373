"""Data in parts that stay where they are, on disk or on a cluster. A task lies in one part.

Votes, problems and fits have `parts`, which is None for those in memory. Each part is an ordinary
object of the same type, so code is written for one part and `total` or `each` takes it there.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

Out = TypeVar("Out")


class Parts(Protocol):
    """Each method calls `function(part, *the same part of others)`."""

    def each(self, function: Callable[..., Out], *others: "Parts") -> Iterator[Out]:
        """The outputs in order, fetched only a little ahead of their use."""

    def total(self, function: Callable[..., Out], *others: "Parts") -> Out: ...

    def map(self, function: Callable[..., Any], *others: "Parts") -> "Parts":
        """The outputs stay where they are."""

    def view(self, function: Callable[..., Any], *others: "Parts") -> "Parts":
        """The same, for outputs that are cheaper to make again than to keep."""

    def sweep(
        self, function: Callable[..., tuple[Out, Any]], *others: "Parts"
    ) -> tuple[Out, "Parts"]:
        """The total of the first outputs, and the second ones where they are."""


def each(function: Callable[..., Out], *things: Any) -> Iterator[Out]:
    first, *others = (thing.parts for thing in things)
    return iter([function(*things)]) if first is None else first.each(function, *others)


def total(function: Callable[..., Out], *things: Any) -> Out:
    first, *others = (thing.parts for thing in things)
    return function(*things) if first is None else first.total(function, *others)


def sum_stats(statistics: Iterable[Out]) -> Out:
    remaining = iter(statistics)
    so_far = next(remaining)
    for more in remaining:
        so_far = add_stats(so_far, more)
    return so_far


def add_stats(left: Any, right: Any) -> Any:
    """Statistics are numbers, arrays, None, or tuples of these."""
    if isinstance(left, tuple):
        return getattr(left, "_make", tuple)(map(add_stats, left, right))
    return None if left is None else left + right
