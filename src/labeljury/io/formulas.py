"""Keeping spreadsheets from running text in a CSV file, in a way that can be undone.

Text that already has apostrophes before such a start gets one more, so no two texts collide.
"""

import polars as pl

_FORMULA_START = r"^'*[=+\-@\t\r]"
_HARMLESS = r"^'*[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?$"


def needs_guard(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA_START) & ~text.str.contains(_HARMLESS)


def guarded(text: pl.Expr) -> pl.Expr:
    return pl.when(needs_guard(text)).then("'" + text).otherwise(text).name.keep()


def unguarded(text: pl.Expr) -> pl.Expr:
    was_guarded = text.str.starts_with("'") & needs_guard(text)
    return pl.when(was_guarded).then(text.str.slice(1)).otherwise(text).name.keep()
