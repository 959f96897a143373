"""Fitting a latent class model to a dataset."""

from dataclasses import replace

import numpy as np

from labeljury.core.dataset import Dataset
from labeljury.data.trees import concat_rows
from labeljury.engine.loop import EMOptions, run_em
from labeljury.engine.passes import Sharded, TaskInputs, no_inputs
from labeljury.models.em_fit import EMFit
from labeljury.models.latent_class import LatentClassModel
from labeljury.models.parts.subtypes import KEYS


def fit_em(
    model: LatentClassModel,
    data: Dataset,
    options: EMOptions,
    title: str | None,
    inputs: TaskInputs | None = None,
) -> EMFit:
    """Run EM. `title` names the progress line, and `inputs` has arrays with a row for each task."""
    if options.min_gain and _lead_on_gold(data) < 0:
        # The votes do worse than chance on the gold, so the majority is a bad place to start.
        model = replace(model, restart_from_gold=options.n_restarts)
        options = replace(options, n_restarts=options.n_restarts + 1)
    inputs = inputs or no_inputs(data)
    end, run = run_em(model, Sharded.of(data, inputs, *model.sizes(data)), options, title)
    latent, for_updates = (
        end.latents.view(concat_rows),
        EMOptions(options.max_iter, options.min_gain),
    )
    return EMFit(data, model, inputs, for_updates, end.parameters, latent, end.statistics, run)


def task_hashes(data: Dataset) -> TaskInputs:
    return data.partitions.map(lambda votes: {KEYS: votes.task_ids.hashes})


def _lead_on_gold(data: Dataset) -> int:
    if not data.n_gold:
        return 0
    votes = data.take(data.gold[0])
    n_right = np.sum(votes.label == np.repeat(data.gold[1], votes.votes_per_task))
    return int(n_right * votes.n_classes - votes.n_votes)
