"""Two threads against one, and a pass against merely streaming its arrays, on 10M votes."""

import numpy as np

import labeljury as lj
from benchmarks.common import print_table, timed
from labeljury.engine.loop import evaluate


def report():
    votes, rows = lj.read(lj.simulate.glad(1_000_000, 1000, votes_per_task=10).votes), []
    streaming = timed(lambda: [own.max() for own in (votes.offsets, votes.worker, votes.label)], 9)[
        0
    ]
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
        a_pass = timed(
            lambda fit=fit: evaluate(fit.steps, fit.data, fit.parameters, fit.latents), 5
        )[0]
        rows.append(
            [model.name, one, two, one / two, 1e9 * a_pass / votes.n_votes, a_pass / streaming]
        )
    header = ["model", "one thread, s", "two, s", "ratio", "a pass, ns a vote", "times streaming"]
    print_table("10M simulated votes, 2 classes", header, rows, digits=2)
