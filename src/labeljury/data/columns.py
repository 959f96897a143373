"""Finding the task, worker and label columns of a table."""

from collections.abc import Mapping, Sequence

from labeljury.data.errors import InputError, listing


def find_columns(
    names: Sequence[str], wanted: Mapping[str, str | None], source: str, *, options: bool = True
) -> dict[str, str]:
    """Map each role to a column: the one asked for, or else the one named after the role.

    `options` says whether the user has an option that names these columns.
    """
    found: dict[str, str] = {}
    for role, asked in wanted.items():
        name = role if asked is None else str(asked)
        matches = [n for n in names if n.strip() == name.strip()]
        matches = matches or [n for n in names if _fold(n) == _fold(name)]
        if len(matches) > 1:
            raise InputError(
                f"{source} has more than one column that could be '{name}': {listing(matches)}. "
                "Rename all but one."
            )
        if not matches:
            cure = (
                f"Name the {role} column with --{role} ({role}= in Python)."
                if options
                else f"Rename the {role} column to '{name}'."
            )
            raise InputError(
                f"{source} has no column '{name}'; found {listing(names, 20) or 'none'}. {cure}"
            )
        if matches[0] in found.values():
            raise InputError(
                f"Column '{matches[0]}' cannot be the {role} and something else too. "
                "Name a different column for each."
            )
        found[role] = matches[0]
    return found


def _fold(name: str) -> str:
    return name.strip().casefold()
