"""From flags to a result: by fitting, or from a saved fit."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import click

from labeljury.cli.inputs import (
    Command,
    features_option,
    gold_option,
    parse_settings,
    read_beside,
    read_votes,
    seed_option,
    setting_files,
    settings_option,
    threads_option,
    with_options,
)

if TYPE_CHECKING:
    from labeljury.models.base import Model
    from labeljury.result import Result

_MODEL_OPTION = click.option(
    "--model",
    metavar="NAME",
    default="auto",
    show_default=True,
    help="Such as majority, dawid-skene, glad or gvlc. An unknown name prints them all.",
)


def fitting_options(command: Command) -> Command:
    options = _MODEL_OPTION, settings_option, gold_option, features_option, seed_option
    return with_options(command, [*options, threads_option])


@dataclass(frozen=True)
class Fitting:
    model: str
    settings: tuple[str, ...]
    gold: tuple[str, ...]
    features: str | None
    seed: int | None
    threads: int | None

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Fitting":
        return cls(**{field.name: options.pop(field.name) for field in fields(cls)})

    @property
    def files(self) -> list[str]:
        return list(filter(None, [*self.gold, self.features, *setting_files(self.settings)]))

    def chosen(self) -> "Model":
        from labeljury.models.base import model_named

        return model_named(self.model, parse_settings(self.settings))

    def run(self, reading: dict[str, Any]) -> "Result":
        from labeljury import api

        model = self.chosen()
        votes = read_votes(**reading, threads=self.threads, usual={"kind": model.default_kind})
        known, table = read_beside(self.gold, self.features, reading)
        return api.fuse(
            votes,
            model,
            gold=known,
            features=table,
            seed=self.seed,
            threads=self.threads,
            memory_limit=reading.get("memory_limit"),
        )


def load_fit(path: str, threads: int | None) -> "Result":
    """With polars tables, whatever it was saved from."""
    import labeljury.models  # noqa: F401
    from labeljury.core.threads import Threads
    from labeljury.io.saved.archive import read_fit
    from labeljury.result import Result

    return Result(*read_fit(path, Threads(threads), keeps_library=False))
