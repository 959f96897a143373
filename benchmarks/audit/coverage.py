"""How often an audit's intervals and certificates hold.

The truth must be known for every task, so each set is cut down to its tasks with gold.
"""

import numpy as np
from joblib import Parallel, delayed

import labeljury as lj
from benchmarks.audit.gains import LEAST_GOLD, usable
from benchmarks.common import labelled_sets, load, print_table, real_set, truth_of
from labeljury.engine.shards import Shard
from labeljury.stats.ppi import powered_mean

N_DRAWS, SIZE, LIMITS = 200, 100, (0.05, 0.1, 0.2)
HEADER = ["accuracy", "width", "frequencies", "commonest", "its width", "alone", "workers", "width"]
HEADER += [f"{what} at {limit}" for limit in LIMITS for what in ("certified", "broken")]
HEADER += ["taken as not random"]


def one_draw(plain, gold, truth, true_workers, seed):
    sheet = plain.draw_audit(SIZE, seed=seed).select("task").join(gold, "task")
    result = plain.update(audit=sheet)
    if (audit := result._findings.audit) is None:
        return [*np.full(len(HEADER) - 1, np.nan), 1]
    labels = result.labels.join(gold, "task", maintain_order="left")
    is_other = ~labels["task"].is_in(sheet["task"].implode()).to_numpy()
    is_right = (labels["label"] == labels["label_right"]).to_numpy()
    _, low, high, _, _ = result.accuracy.row(0)
    row = [low <= is_right[is_other].mean() <= high, high - low]

    true = np.bincount(truth, minlength=plain.votes.n_classes) / len(truth)
    (_, low, high), top = audit.frequencies(), true.argmax()
    held = (low - 1e-9 <= true) & (true <= high + 1e-9)
    seen = 1.0 * (audit.truth == top)
    alone = powered_mean(seen, 0 * seen, 0, np.arange(SIZE)).margin(SIZE / len(truth))
    row += [held[true > 0].mean(), held[top], (high - low)[top], 2 * alone]

    _, low, high = audit.workers()
    held, rated = (low - 1e-9 <= true_workers) & (true_workers <= high + 1e-9), ~np.isnan(low)
    row += [held[rated].mean(), (high - low)[rated].mean()] if rated.any() else [np.nan] * 2
    for limit in LIMITS:
        certified = result.certify(limit)["certified"].to_numpy() & is_other
        row += [
            certified.sum() / is_other.sum(),
            np.sum(certified & ~is_right) > limit * certified.sum(),
        ]
    return [*row, 0]


def one_set(name):
    gold = usable(*real_set(name)[:2])
    votes = lj.read(
        load(name).select("task", "worker", "label").join(gold, "task", "semi"),
        classes=real_set(name)[0].classes,
    )
    plain, truth, shard = lj.fuse(votes), truth_of(votes, gold), Shard.of(votes._data.collect())
    true_workers = shard.by_worker(1.0 * (shard.label == truth[shard.task()])) / shard.by_worker()
    draws = [one_draw(plain, gold, truth, true_workers, seed) for seed in range(N_DRAWS)]
    return 100 * np.nanmean(np.array(draws, float), axis=0)


def report():
    names = labelled_sets(LEAST_GOLD)
    found = np.array(Parallel(-1)(delayed(one_set)(name) for name in names))
    rows = [[name, *row] for name, row in zip(names, found, strict=True)]
    rows += [[f.__name__, *f(found, axis=0)] for f in (np.nanmean, np.nanmin, np.nanmax)]
    print_table(f"% of {N_DRAWS} audits of {SIZE} tasks", ["set", *HEADER], rows)
    powered, alone = found[:, HEADER.index("its width")], found[:, HEADER.index("alone")]
    worth = (alone.mean() / powered.mean()) ** 2
    print(f"\nThe mean width is that of the audit alone with {worth:.2f} times the labels.")
