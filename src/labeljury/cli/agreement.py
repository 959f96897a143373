"""labeljury agreement"""

from typing import Any

import click

from labeljury.cli.inputs import level_option, read_votes, seed_option, vote_options
from labeljury.cli.output import check_paths, emit, output_option, raw_option


@click.command()
@output_option
@level_option
@click.option("--resamples", default=1000, metavar="N", show_default=True, help="Bootstrap draws.")
@click.option(
    "--max-workers",
    default=30,
    metavar="N",
    help="Give Cohen's kappa for each pair among the N busiest workers.  [default: 30]",
)
@seed_option
@raw_option
@vote_options
def agreement(
    output: str | None,
    level: float,
    resamples: int,
    max_workers: int,
    seed: int | None,
    raw: bool,
    **reading: Any,
) -> None:
    """Measure how far the workers agree: overall, by class and by pair.

    INPUT is a table or a tool's export, or - for standard input.
    """
    from labeljury import api

    check_paths([output], reading["inputs"])
    votes = read_votes(**reading)
    settings = {"n_resamples": resamples, "max_workers": max_workers, "seed": seed or 0}
    emit([api.agreement(votes, level=level, **settings)], output, raw)
