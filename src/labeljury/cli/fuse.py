"""labeljury fuse"""

import json
from typing import Any

import click

from labeljury.cli.inputs import (
    items_option,
    parse_settings,
    read_votes,
    setting_files,
    settings_option,
    vote_options,
)
from labeljury.cli.output import add_items, check_paths, emit, output_option, raw_option, tell
from labeljury.data.errors import SettingError, count


@click.command()
@output_option
@click.option(
    "--model",
    metavar="NAME",
    default="auto",
    show_default=True,
    help="auto, majority, one-coin, dawid-skene, glad, ebcc, bwa, mace, raykar, yan or gvlc.",
)
@settings_option
@click.option("--gold", metavar="FILE", help="Known labels, with the columns task and label.")
@click.option(
    "--features", metavar="FILE", help="A row for each task: numbers, categories or text."
)
@click.option("--regions-out", metavar="FILE", help="Write who is reliable in which region here.")
@click.option("--workers-out", metavar="FILE", help="Write each worker's estimated accuracy here.")
@click.option("--summary", metavar="FILE.json", help="Write a summary of the fit here.")
@click.option("--seed", type=int, metavar="N", help="The seed of any random choices.")
@click.option("--threads", type=int, metavar="N", help="[default: one for each core]")
@items_option
@raw_option
@vote_options
def fuse(
    output: str | None,
    model: str,
    settings: tuple[str, ...],
    gold: str | None,
    features: str | None,
    regions_out: str | None,
    workers_out: str | None,
    summary: str | None,
    seed: int | None,
    threads: int | None,
    with_items: bool,
    raw: bool,
    **reading: Any,
) -> None:
    """Work out each task's label, and how sure that is.

    INPUT is a table or a tool's export, or - for standard input.
    """
    from labeljury import api
    from labeljury.io.read import read_features, read_gold
    from labeljury.io.write import replacing
    from labeljury.models.registry import model_named

    inputs = [*reading["inputs"], gold, features, *setting_files(settings)]
    check_paths([output, workers_out, regions_out], inputs, [summary])
    chosen = model_named(model, parse_settings(settings))
    if regions_out is not None and not hasattr(chosen, "n_regions"):
        raise SettingError(f"The model {chosen.name} has no regions to write. Use --model gvlc.")
    votes = read_votes(**reading)
    known = None
    if gold is not None:
        known = read_gold(gold, reading["encoding"], task=reading["task"], label=reading["label"])
    table = None
    if features is not None:
        table = read_features(features, reading["encoding"], reading["task"])
    result = api.fuse(votes, chosen, gold=known, features=table, seed=seed, threads=threads)

    facts = result.summary()
    effort = f" in {count(result.n_iter, 'iteration')}" if result.n_iter > 1 else ""
    ties = f"; {count(facts['n_tied'], 'tie')} broken by class order" if facts["n_tied"] else ""
    tell(f"Fused with {chosen.name}{effort}. Mean confidence {facts['mean_confidence']:.3f}{ties}.")
    if result.explanation:
        tell(result.explanation)
    if regions_out is not None:
        marks = result.regions.select("region", "marks")
        emit([result.region_workers.join(marks, "region", maintain_order="left")], regions_out, raw)
    if workers_out is not None:
        emit([result.workers], workers_out, raw)
    if summary is not None:
        text = json.dumps(facts, indent=2, ensure_ascii=False)
        if summary == "-":
            click.echo(text)
        else:
            with replacing(summary) as file:
                file.write(f"{text}\n".encode())
            tell(f"Wrote {summary}.")
    emit(add_items(result.batches(), result.votes) if with_items else result.batches(), output, raw)
