"""Checking settings, and matching those given by task, worker or class to the votes."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.data.arrays import Floats, Ints
from labeljury.data.errors import SettingError, count, listing, warn
from labeljury.data.ids import Ids, text_of


def check_number(name: str, value: Any, least: float = 0, *, above: bool = False) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value < least or (above and value == least):
        bound = f" {'above' if above else 'of at least'} {least:g}" if least > -math.inf else ""
        raise SettingError(f"{name} must be a number{bound}, not {value!r}.")


def check_share(name: str, value: Any, example: float = 0.95) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise SettingError(f"{name} must be between 0 and 1, such as {example}, not {value!r}.")


def check_whole(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise SettingError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise SettingError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def check_normal(name: str, value: Any) -> None:
    if isinstance(value, str | Mapping) or not hasattr(value, "__len__") or len(value) != 2:
        raise SettingError(f"{name} must be a mean and a standard deviation, not {value!r}.")
    check_number(f"The mean of {name}", value[0], -math.inf)
    check_number(f"The standard deviation of {name}", value[1], 1e-8)


def as_dict(name: str, value: Any) -> dict[Any, Any] | None:
    """Copy a mapping or a pandas Series into a dictionary."""
    if value is None:
        return None
    if not hasattr(value, "items") or hasattr(value, "columns"):
        raise SettingError(f"{name} must be a mapping, not {type(value).__name__}.")
    return dict(value.items())


def keyed(
    name: str, values: Mapping[Any, Any], ids: Ids | Dataset, noun: str
) -> tuple[Ints, list[Any]]:
    """Return the codes and values of the entries whose key is among `ids`. Warn of the rest."""
    codes = ids.get_indexer(text_of(values))
    unknown = [key for key, code in zip(values, codes, strict=True) if code < 0]
    if unknown and len(unknown) == len(values):
        raise SettingError(
            f"{name} names no {noun} of the votes: it has {listing(unknown, 3)}, and the votes "
            f"have {ids.examples()}. Use the same ids."
        )
    if unknown:
        warn(f"{name} names {count(len(unknown), noun)} with no votes: {listing(unknown, 5)}.")
    kept = [value for value, code in zip(values.values(), codes, strict=True) if code >= 0]
    return codes[codes >= 0], kept


def by_class(name: str, values: Any, classes: Ids) -> Floats:
    """Return a number of at least 0 for each class, from a mapping or a list in class order."""
    listed, n_classes = listing(classes.values.to_list()), len(classes)
    if hasattr(values, "items"):
        values = dict(values.items())
        codes = classes.get_indexer(text_of(values))
        if (codes < 0).any():
            raise SettingError(
                f"{name} names {listing(list(values))}, but the classes are {listed}."
            )
        given = dict(zip(codes.tolist(), values.values(), strict=True))
        values = [given.get(k, 0.0) for k in range(n_classes)]
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != n_classes:
        raise SettingError(
            f"{name} needs a number for each of the classes {listed}, not {values!r}."
        )
    for value in values:
        check_number(f"Each value of {name}", value)
    return np.array(values, dtype=np.float64)


def describe(value: Any) -> Any:
    """Convert a setting to a value that JSON can hold. A large one becomes its size."""
    if isinstance(value, Mapping | list | tuple | np.ndarray) and len(value) > 100:
        return f"{len(value):,} entries"
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [describe(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, int | float | str) else repr(value)
