"""labeljury convert"""

from typing import Any

import click

from labeljury.cli.inputs import read_votes, vote_options
from labeljury.cli.output import check_paths, emit, output_option, raw_option


@click.command()
@output_option
@raw_option
@vote_options
def convert(output: str | None, raw: bool, **reading: Any) -> None:
    """Write the votes as task, worker and label.

    INPUT is a table with a row for each vote, or - for standard input.
    """
    check_paths([output], reading["inputs"])
    emit([read_votes(**reading).to_frame()], output, raw)
