"""Two threads against one, and a pass against merely streaming its arrays, on 10M votes."""

from functools import partial

import numpy as np

import labeljury as lj
from benchmarks.common import print_table, timed
from labeljury.engine.loop import evaluate
from labeljury.engine.passes import Sharded


def report():
    votes, rows = lj.read(lj.simulate.glad(1_000_000, 1000, votes_per_task=10).votes), []
    encoded = votes._data.collect()
    arrays = encoded.offsets, encoded.worker, encoded.label
    streaming = timed(lambda: [array.max() for array in arrays], 9)[0]
    for model in (lj.DawidSkene(max_iter=20, tol=0), lj.GLAD(max_iter=10, tol=0)):
        fit = model.fit(votes, executor=lj.Threads(1))._fit
        runs = [
            [
                timed(lambda n=n, model=model: model.fit(votes, executor=lj.Threads(n)))[0]
                for n in (1, 2)
            ]
            for _ in range(3)
        ]
        one, two = np.median(runs, axis=0)
        shards = Sharded.of(fit.data, fit.per_task, *fit.model.sizes(fit.data))
        latents = fit.model.initialize(shards, 0)[1]
        a_pass = timed(partial(evaluate, fit.model, shards, fit.parameters, latents), 5)[0]
        rows.append(
            [model.name, one, two, one / two, 1e9 * a_pass / votes.n_votes, a_pass / streaming]
        )
    header = ["model", "one thread, s", "two, s", "ratio", "a pass, ns a vote", "times streaming"]
    print_table("10M simulated votes, 2 classes", header, rows, digits=2)
