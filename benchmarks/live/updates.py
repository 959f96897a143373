"""100 updates of 1,000 votes each to a fit of 1M simulated votes, beside fitting again."""

import numpy as np

import labeljury as lj
from benchmarks.common import print_table, timed

N_FIRST, N_EACH, N_UPDATES = 1_000_000, 1000, 100


def stream(simulate):
    """A batch has votes on old tasks and on new ones. Some workers first appear late."""
    votes = simulate(220_000, 1000, votes_per_task=5, n_classes=3).votes
    rng = np.random.default_rng(0)
    when = np.arange(votes.height) + rng.exponential(50_000, votes.height)
    is_late = votes["worker"].str.contains(r"^w9[0-4].$").to_numpy()
    when[is_late] = rng.uniform(1.1, 1.15, is_late.sum()) * N_FIRST
    return votes[np.argsort(when)]


def one_model(model, votes):
    result = model.fit(votes[:N_FIRST])
    result.update(votes[N_FIRST : N_FIRST + N_EACH])  # compiles the kernels
    more = votes[: N_FIRST + N_EACH]
    again, encoded = timed(lambda: model.fit(more))[0], lj.read(more)
    again_encoded, seconds = timed(lambda: model.fit(encoded))[0], []
    for first in range(N_FIRST, N_FIRST + N_EACH * N_UPDATES, N_EACH):
        batch = votes[first : first + N_EACH]
        took, result = timed(lambda result=result, batch=batch: result.update(batch))
        seconds.append(took)
    labels = result.labels.sort("task")["label"].to_numpy()
    same = np.mean(labels == model.fit(votes.sort("task")).labels["label"].to_numpy())
    times = [again, again_encoded, np.median(seconds), np.mean(seconds)]
    return [model.name, *(f"{1000 * t:,.0f}" for t in times), again / times[3], f"{100 * same:.2f}"]


def report():
    header = ["model", "fit again, ms", "from encoded votes", "update, median ms", "mean ms"]
    for name, simulate in (("Dawid-Skene", lj.simulate.dawid_skene), ("GLAD", lj.simulate.glad)):
        votes = stream(simulate)
        rows = [one_model(model, votes) for model in (lj.DawidSkene(), lj.GLAD(), lj.Auto())]
        print_table(
            f"Votes simulated by {name}", [*header, "fit / mean update", "% labels as fresh"], rows
        )
