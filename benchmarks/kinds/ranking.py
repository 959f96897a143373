"""Orders of items, on real comparisons and with simulated careless rankers."""

import numpy as np
import polars as pl
from crowdkit import aggregation

import labeljury as lj
from benchmarks.common import have_real_data, load, print_table


def pairs_right(scores, gold):
    """The percentage of the pairs that gold orders which the scores order alike. A tie earns
    half."""
    scores, gold = np.asarray(scores), np.asarray(gold)
    return 100 * np.mean((1 + np.sign(scores[:, None] - scores))[gold[:, None] > gold]) / 2


def careless(seed, n_tasks=40, n_items=8, n_workers=20, per_task=6, share=0.3):
    """Rankings, true scores [task, item], and reliabilities. The careless rank at random."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 2, (n_tasks, n_items))
    reliability = 1.0 * (np.arange(n_workers) >= share * n_workers)
    who = rng.random((n_tasks, n_workers)).argsort(axis=1)[:, :per_task]
    seen = reliability[who, None] * truth[:, None] + rng.gumbel(size=(n_tasks, per_task, n_items))
    task, slot, item = np.indices(seen.shape).reshape(3, -1)
    rank = 1 + (-seen).argsort(axis=2).argsort(axis=2).ravel()
    rows = pl.DataFrame({"task": task, "worker": who[task, slot], "item": item, "rank": rank})
    return rows, truth, reliability


def on_careless(model, seed):
    rows, truth, _ = careless(seed)
    scores = lj.fuse(rows, model).labels.sort("task", "item")["score"].to_numpy()
    return np.mean(list(map(pairs_right, scores.reshape(truth.shape), truth)))


def report():
    models = [lj.PlackettLuce(), lj.PlackettLuce(reliability_spread=0), lj.Borda(), lj.Schulze()]
    rows = [
        [
            "simulated, 30% careless",
            *(np.mean([on_careless(m, s) for s in range(20)]) for m in models),
            "",
        ]
    ]
    if have_real_data():
        votes, gold = load("readability"), load("readability", "gold").cast({"score": float})
        fused = [lj.fuse(votes, model, kind="pairwise").labels for model in models]
        peer = aggregation.BradleyTerry(n_iter=2000, tol=0).fit_predict(votes.to_pandas())
        fused.append(pl.DataFrame({"item": list(peer.index), "score": peer.to_numpy()}))
        both = [own.join(gold, "item") for own in fused]
        rows.append(
            ["readability", *(pairs_right(own["score"], own["score_right"]) for own in both)]
        )
        dots = lj.fuse(load("dots"), kind="ranking").labels.join(
            load("dots", "gold"), ["task", "item"]
        )
        print("\ndots is in the gold order:", (dots["rank"] == dots["rank_right"].cast(int)).all())
    header = [
        "votes",
        "default",
        "all workers alike",
        "Borda",
        "Schulze",
        "crowd-kit's Bradley-Terry",
    ]
    print_table("Gold-ordered pairs put right, %", header, rows, digits=2)
