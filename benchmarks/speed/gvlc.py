"""GVLC's iterations beside the same ones in plain vectorised NumPy and SciPy."""

import tracemalloc

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

import labeljury as lj
from benchmarks.common import print_table, timed
from labeljury.engine.loop import EMOptions
from labeljury.engine.passes import Sharded
from labeljury.models.fitting import fit_em
from labeljury.models.parts.mixture import TERMS
from labeljury.models.parts.softmax import DESIGN, SoftmaxStats

N_FEATURES, N_REGIONS, N_WORKERS, N_ITER = 64, 8, 200, 20
MODEL = lj.GVLC(n_regions=N_REGIONS, shrinkage=10, regularisation=10, max_iter=N_ITER, tol=0)


def simulate(n_tasks, n_classes):
    rng = np.random.default_rng(0)
    region = rng.integers(N_REGIONS, size=n_tasks)
    x = rng.normal(size=(N_REGIONS, N_FEATURES))[region] + rng.normal(size=(n_tasks, N_FEATURES))
    logits = x @ rng.normal(0, 0.15, (N_FEATURES, n_classes))
    truth = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    task, worker = np.repeat(np.arange(n_tasks), 5), rng.integers(N_WORKERS, size=5 * n_tasks)
    chance = rng.uniform(0.55, 0.95, (N_WORKERS, N_REGIONS))[worker, region[task]]
    wrong = (truth[task] + rng.integers(1, n_classes, len(task))) % n_classes
    label = np.where(rng.random(len(task)) < chance, truth[task], wrong)
    votes = lj.read(pl.DataFrame({"task": task, "worker": worker, "label": label}))
    return votes, pl.DataFrame(x).with_columns(task=np.arange(n_tasks))


def plain_numpy(votes, x, z, model, start):
    """Everything that grows with the tasks. The classifier's small update is the product's own."""
    n_classes, classifier = votes.n_classes, model.truth.classes
    cells = votes.worker.astype(np.int64) * n_classes + votes.label
    shape = (votes.n_tasks, votes.n_workers * n_classes)
    given = sparse.csr_array((np.ones(votes.n_votes), cells, votes.offsets), shape)
    weights, confusion = start.truth.classes, start.workers.mean
    log_regions = model.truth.regions.layout.terms(x[:, :1], z, x[:, :0]) @ start.truth.regions[0]
    for _ in range(N_ITER):
        classes = softmax(x @ weights.weights, axis=1)
        log_joint = (given @ np.log(confusion).reshape(shape[1], -1)).reshape(
            -1, N_REGIONS, n_classes
        )
        log_joint += log_regions[:, :, None] + np.log(classes)[:, None, :]
        joint = np.exp(log_joint - logsumexp(log_joint, axis=(1, 2), keepdims=True))
        in_region, posterior = joint.sum(axis=2), joint.sum(axis=1)

        counts = (given.T @ joint.reshape(len(joint), -1)).reshape(confusion.shape)
        confusion = counts + model.workers.prior
        confusion /= confusion.sum(axis=1, keepdims=True)
        weights = classifier.m_step(weights, SoftmaxStats(x.T @ posterior, x.T @ classes), 1.0)
        sizes = in_region.sum(axis=0)[:, None]
        mean = in_region.T @ z / sizes
        variance = np.maximum(in_region.T @ z**2 / sizes - mean**2, MODEL.variance_floor)
        constant = np.log(sizes[:, 0]) - (np.log(variance) + mean**2 / variance).sum(axis=1) / 2
        log_regions = constant + z @ (mean / variance).T - z**2 @ (0.5 / variance).T
    return posterior


def compare(n_classes):
    votes, features = simulate(100_000, n_classes)
    fit = MODEL.fit(votes, features=features)._fit
    whole_seconds, _ = timed(lambda: MODEL.fit(votes, features=features).labels, repeats=3)
    per_task, data = fit.per_task.collect(), fit.data
    start, _ = fit.model.initialize(Sharded.of(data, fit.per_task, *fit.model.sizes(data)), 0)
    x, z = per_task[DESIGN], per_task[TERMS][:, fit.model.truth.regions.layout.position].copy()

    def ours():
        with threadpool_limits(1):
            fitted = fit_em(fit.model, data, EMOptions(N_ITER, 0), None, fit.per_task)
            return fitted.decisions_of(np.arange(data.n_tasks)).posterior

    our_seconds, our_posterior = timed(ours, repeats=3)
    their_seconds, theirs = timed(
        lambda: plain_numpy(data.collect(), x, z, fit.model, start), repeats=3
    )
    difference = f"{np.abs(our_posterior - theirs).max():.0e}"
    return [
        n_classes,
        their_seconds,
        our_seconds,
        their_seconds / our_seconds,
        difference,
        whole_seconds,
    ]


def peak_megabytes(n_tasks):
    votes, features = simulate(n_tasks, 2)
    tracemalloc.start()
    MODEL.fit(votes, features=features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak // 2**20


def report():
    print_table(
        "GVLC: 100,000 simulated tasks, 500,000 votes, 64 features, 8 regions, 20 iterations",
        ["classes", "NumPy, s", "labeljury, s", "ratio", "largest difference", "whole fit, s"],
        [compare(n_classes) for n_classes in (2, 5)],
        digits=2,
    )
    rows = [[f"{n:,}", peak_megabytes(n)] for n in (100_000, 200_000, 400_000)]
    print_table("GVLC: peak memory of the fit's arrays", ["tasks", "MB"], rows)
