"""Fuse the labels of people, models and rules, without reference labels.

What this module exports is the public interface. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from labeljury.data.errors import (
    InputError,
    LabelJuryError,
    LabelJuryWarning,
    LimitError,
    SettingError,
)

if TYPE_CHECKING:
    from labeljury import simulate
    from labeljury.api import fuse
    from labeljury.data.result import Result
    from labeljury.data.votes import Votes
    from labeljury.engine.executors import Threads
    from labeljury.io.read import read
    from labeljury.models.auto import Auto
    from labeljury.models.dawid_skene import DawidSkene
    from labeljury.models.glad import GLAD
    from labeljury.models.majority import MajorityVote
    from labeljury.models.one_coin import OneCoin

__version__ = "0.1.0"

__all__ = [
    "GLAD",
    "Auto",
    "DawidSkene",
    "InputError",
    "LabelJuryError",
    "LabelJuryWarning",
    "LimitError",
    "MajorityVote",
    "OneCoin",
    "Result",
    "SettingError",
    "Threads",
    "Votes",
    "fuse",
    "read",
    "simulate",
]

# Imported on first use, so that `labeljury --help` does not pay for the numerics.
_HOMES = {
    "Result": "data.result",
    "Threads": "engine.executors",
    "Votes": "data.votes",
    "fuse": "api",
    "read": "io.read",
}


def __getattr__(name: str) -> Any:
    if name == "simulate":
        return import_module("labeljury.simulate")
    if name in __all__:
        return getattr(import_module(f"labeljury.{_HOMES.get(name, 'models.registry')}"), name)
    raise AttributeError(f"module 'labeljury' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
