"""labeljury fuse"""

from typing import Any

import click

from labeljury.cli.inputs import (
    features_option,
    gold_option,
    model_option,
    parse_settings,
    read_beside,
    read_votes,
    seed_option,
    setting_files,
    settings_option,
    threads_option,
    vote_options,
)
from labeljury.cli.results import Outputs, result_options
from labeljury.data.errors import SettingError


@click.command()
@model_option
@settings_option
@gold_option
@features_option
@result_options
@seed_option
@threads_option
@vote_options
def fuse(
    model: str,
    settings: tuple[str, ...],
    gold: tuple[str, ...],
    features: str | None,
    seed: int | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Work out each task's label, and how sure that is.

    INPUT is a table or a tool's export, or - for standard input.
    """
    from labeljury import api
    from labeljury.models.registry import model_named

    outputs = Outputs.take(options)
    outputs.check([*options["inputs"], *gold, features, *setting_files(settings)])
    chosen = model_named(model, parse_settings(settings))
    if outputs.regions_out is not None and not hasattr(chosen, "n_regions"):
        raise SettingError(f"The model {chosen.name} has no regions to write. Use --model gvlc.")
    votes = read_votes(**options)
    known, table = read_beside(gold, features, options)
    outputs.write(api.fuse(votes, chosen, gold=known, features=table, seed=seed, threads=threads))
