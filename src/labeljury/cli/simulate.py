"""labeljury simulate"""

import inspect

import click

from labeljury.cli.inputs import parse_settings, setting_files, settings_option
from labeljury.cli.output import check_paths, emit, output_option, tell
from labeljury.data.errors import SettingError, count, listing


@click.command()
@output_option
@click.option(
    "--model", type=click.Choice(["glad", "dawid-skene", "gvlc"]), default="glad", show_default=True
)
@click.option("--tasks", "n_tasks", type=int, metavar="N", help="The number of tasks.")
@click.option("--workers", "n_workers", type=int, metavar="N", help="The number of workers.")
@click.option("--classes", "n_classes", type=int, metavar="N", help="[default: 2]")
@click.option("--votes-per-task", type=int, metavar="N", help="[default: one from each worker]")
@settings_option
@click.option("--seed", type=int, metavar="N", help="[default: 0]")
@click.option("--gold-out", metavar="FILE", help="Write the true labels here.")
@click.option("--workers-out", metavar="FILE", help="Write the workers' true parameters here.")
@click.option("--features-out", metavar="FILE", help="Write the tasks' features here (gvlc).")
def simulate(
    output: str | None,
    model: str,
    settings: tuple[str, ...],
    gold_out: str | None,
    workers_out: str | None,
    features_out: str | None,
    **flags: int | None,
) -> None:
    """Write simulated votes from a paper's generative model."""
    from labeljury import simulate as simulators

    check_paths([output, gold_out, workers_out, features_out], setting_files(settings))
    simulator = getattr(simulators, model.replace("-", "_"))
    arguments = {name: value for name, value in flags.items() if value is not None}
    arguments |= parse_settings(settings)
    known = list(inspect.signature(simulator).parameters)
    if unknown := [name for name in arguments if name not in known]:
        raise SettingError(
            f"The {model} simulator has no setting {listing(unknown)}; it has {listing(known)}."
        )
    simulation = simulator(**arguments)
    if features_out is not None and simulation.features is None:
        raise SettingError(f"The {model} simulator makes no features. Use --model gvlc.")
    tell(f"Simulated {count(simulation.votes.height, 'vote')} from the {model} model.")
    workers = simulation.workers.select(c for c in simulation.workers if not c.dtype.is_nested())
    paths = gold_out, workers_out, features_out
    for path, table in zip(paths, (simulation.gold, workers, simulation.features), strict=True):
        if path is not None:
            emit([table], path, raw=True)
    emit([simulation.votes], output, raw=True)
