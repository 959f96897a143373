"""Stopping spreadsheets from running a CSV cell as a formula, by putting an apostrophe before it.

A cell that already has apostrophes there gets one more, so that reading can always undo it.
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
