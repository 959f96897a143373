"""Labels and workers' names as people type them: what is merged, and what only gets a warning."""

import shlex

import polars as pl

from labeljury.data.errors import listing, warn
from labeljury.data.ids import Ids, without_fraction

_NUMBER = r"^[+-]?[0-9]+([.,][0-9]+)?$"
_INVISIBLE = "[\u200b\u2060\ufeff]"
_MARKERS = ("?", "-", "--", "NA", "N/A", "n/a", "#N/A", "None", "nan", "NaN", "null", "NULL")


def respelled(typed: pl.Series) -> pl.Series:
    """Give one spelling to texts that differ only in invisible spaces, or in how a number is typed.

    A text that has no such twin stays as it is, unless it is a number.
    """
    tidy = typed.str.replace_all(_INVISIBLE, "").str.replace_all(r"\s+", " ").str.strip_chars()
    # NFKC would also turn 2 squared into 22, so only digits of full width are replaced.
    plain = tidy.str.replace_many([*"０１２３４５６７８９．＋－−"], [*"0123456789.+--"])  # noqa: RUF001
    is_number = plain.str.contains(_NUMBER)
    if is_number.all():
        return without_fraction(plain)
    whole = plain.str.replace(r"^([+-]?\d+)(\.0+|,0)$", "$1")
    # Beside words, 1.0 may be a name, such as a version. It is a number if 1 is there too.
    if whole.filter(is_number).n_unique() < plain.filter(is_number).n_unique():
        plain = whole
    pairs = pl.DataFrame({"typed": typed, "tidy": tidy})
    has_twin = pairs.select(pl.col("typed").n_unique().over("tidy") > 1).to_series()
    return plain.zip_with(is_number, tidy.zip_with(has_twin & (tidy != ""), typed))


def warn_of_markers(classes: Ids) -> None:
    found = [name for name in classes.text if name in _MARKERS]
    if found and len(found) < len(classes):
        warn(
            f"{listing(found)} counts as a class. If it means no answer, give --missing "
            f"{shlex.quote(','.join(found))} (missing= in Python); if not, list it in --classes."
        )


def warn_of_workers_by_case(workers: Ids) -> None:
    if workers.values.dtype != pl.String:
        return
    if twins := workers.text.filter(workers.text.str.to_lowercase().is_duplicated()).to_list():
        warn(
            f"The workers {listing(sorted(twins, key=str.lower))} differ only in letter case, and "
            "count as different people. If they are the same, spell their names alike."
        )


def warn_of_case_variants(classes: Ids) -> None:
    first: dict[str, str] = {}
    pairs = [(name, first.setdefault(name.casefold(), name)) for name in classes.text]
    maps = [f"--map {shlex.quote(f'{name}={other}')}" for name, other in pairs if name != other]
    if maps:
        warn(
            "Some labels differ only in letter case, and count as different classes. To merge "
            f"them, give {' '.join(maps[:10])}{' ...' if len(maps) > 10 else ''}"
        )
