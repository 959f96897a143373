"""labeljury convert"""

from typing import Any

import click

from labeljury.cli.inputs import items_option, read_votes, vote_options
from labeljury.cli.output import add_items, check_paths, emit, output_option, raw_option


@click.command()
@output_option
@click.option("--gold-out", metavar="FILE", help="Write the gold found in the input here.")
@items_option
@raw_option
@vote_options
def convert(
    output: str | None, gold_out: str | None, with_items: bool, raw: bool, **reading: Any
) -> None:
    """Write the votes as task, worker and label; with --with-items, also the seconds each took.

    INPUT is a table or a tool's export, or - for standard input.
    """
    import polars as pl

    check_paths([output, gold_out], reading["inputs"])
    votes = read_votes(**reading)
    table = votes.to_frame(seconds=with_items)
    if gold_out is not None:
        empty = table.select(pl.col("^task|label$")).clear()
        emit([empty if votes.gold is None else votes.gold], gold_out, raw)
    emit(add_items([table], votes) if with_items else [table], output, raw)
