"""Tables III to VIII of Audhkhasi and Narayanan (2012): three classifiers as the workers."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import labeljury as lj
from benchmarks.common import accuracy, have_real_data, load, print_table

N_SPLITS = 5
MODELS = ["majority", "Dawid-Skene", "Raykar", "GVLC", "GVLC, oracle"]
USES = ["classification", "inference"]
# The three experts, then the models' accuracy in each use.
PAPER = {
    "magic": (
        [83.88, 79.77, 72.99],
        [79.48, 79.49, 79.72, 80.04, 80.12],
        [81.97, 81.97, 81.71, 81.71, 81.87],
    ),
    "pima": (
        [72.56, 79.27, 76.83],
        [76.83, 76.83, 77.44, 78.05, 78.66],
        [79.27, 79.27, 78.66, 79.27, 80.49],
    ),
    "abalone-2": (
        [77.09, 78.79, 73.45],
        [74.91, 74.91, 76.12, 76.36, 76.73],
        [78.42, 78.42, 78.42, 79.15, 79.88],
    ),
    "abalone-3": (
        [61.18, 66.59, 57.57],
        [62.38, 62.50, 62.26, 63.94, 64.90],
        [64.54, 64.54, 64.66, 65.02, 65.99],
    ),
    "yeast": (
        [53.29, 55.71, 57.09],
        [56.06, 56.06, 56.06, 57.09, 57.99],
        [55.02, 55.71, 55.02, 57.09, 58.48],
    ),
    "pendigits": (
        [93.17, 95.03, 85.78],
        [90.43, 90.71, 90.85, 92.15, 92.15],
        [95.03, 94.89, 94.80, 95.45, 95.91],
    ),
}


def data_set(name):
    table = load(name.partition("-")[0], "data")
    if name == "yeast":
        table = table.filter(pl.col("class").is_in(["CYT", "NUC", "MIT", "ME3"]))
    unused = ["sex", "Sequence_Name", "erl", "pox", "split"]
    x = table[:, :-1].drop(unused, strict=False).cast(float).to_numpy()
    if name.startswith("abalone"):
        return x, np.digitize(table["rings"].cast(int), [10] if name[-1] == "2" else [9, 11])
    return x, np.unique(table["class"], return_inverse=True)[1]


class Split:
    """30% trains the experts and 30% the fusion; 20% is for development and 20% for the test."""

    def __init__(self, name, seed):
        x, self.y = data_set(name)
        order = np.random.default_rng(seed).permutation(len(x))
        own, self.train, self.dev, self.test = np.split(
            order, [len(x) * n // 10 for n in (3, 6, 8)]
        )
        self.x = (x - x[own].mean(axis=0)) / x[own].std(axis=0)
        experts = {
            # scikit-learn has no C4.5; this is an entropy tree with light pruning.
            "tree": DecisionTreeClassifier(
                criterion="entropy", min_samples_leaf=2, ccp_alpha=4 / len(own), random_state=0
            ),
            "logistic": LogisticRegression(C=100, max_iter=2000),
            "naive Bayes": GaussianNB(),
        }
        self.experts = experts
        self.said = {n: e.fit(self.x[own], self.y[own]).predict(self.x) for n, e in experts.items()}

    def labels(self, tasks, labels):
        return pl.DataFrame({"task": tasks, "label": labels})

    def gold(self, tasks):
        return self.labels(tasks, self.y[tasks])

    def votes(self, tasks):
        each = (
            self.labels(tasks, said[tasks]).with_columns(worker=pl.lit(n))
            for n, said in self.said.items()
        )
        return lj.read(pl.concat(each), classes=np.unique(self.y))

    def features(self, tasks):
        return pl.DataFrame(self.x[tasks]).with_columns(task=tasks)

    def without_features(self, model, use):
        result = model.fit(self.votes(self.train))
        if use == "inference":
            return result.predict(self.votes(self.test))
        fits = [
            LogisticRegression(C=1 / max(2 * beta * len(self.train), 1e-4), max_iter=500).fit(
                self.x[self.train], result.labels["label"]
            )
            for beta in (0.1, 0.02, 0.005, 0)
        ]
        best = max(fits, key=lambda fit: fit.score(self.x[self.dev], self.y[self.dev]))
        return self.labels(self.test, best.predict(self.x[self.test]))

    def with_features(self, model, use, tuned_on):
        """The tasks in `tuned_on` choose the settings, and are kept out of the fit."""
        tasks = np.concatenate([self.train, tuned_on])
        inputs = {"gold": self.gold(tuned_on), "features": self.features(tasks)}
        result = model.fit(self.votes(tasks), executor=lj.Threads(1), **inputs)
        votes = self.votes(self.test) if use == "inference" else None
        return result.predict(votes, features=self.features(self.test))


def one_split(case):
    warnings.filterwarnings("ignore", module="sklearn")
    threadpool_limits(1)
    split = Split(*case)
    gold = split.gold(split.test)
    outcome = {
        "experts": [
            100 * np.mean(s[split.test] == split.y[split.test]) for s in split.said.values()
        ]
    }
    for use in USES:
        gvlc = lj.GVLC(tune=use, n_components=16, tol=1e-5)
        labels = [
            split.without_features(lj.MajorityVote(), use),
            split.without_features(lj.DawidSkene(method="ml"), use),
            split.with_features(lj.Raykar(tune=use, tol=1e-5), use, split.dev),
            split.with_features(gvlc, use, split.dev),
            split.with_features(gvlc, use, split.test),
        ]
        outcome[use] = [accuracy(own, gold) for own in labels]
        outcome[use, "wins"] = [
            lj.binomial_test(own, labels[0], gold=gold).p_value <= 0.05 for own in labels
        ]
    tasks = np.concatenate([split.train, split.dev, split.test])
    clusters = KMeans(4, random_state=0).fit_predict(split.x[tasks])
    outcome["variation"] = lj.reliability_variation(
        lj.fuse(split.votes(tasks), "majority"),
        gold=split.gold(tasks),
        regions=dict(zip(tasks, clusters, strict=True)),
    ).overall
    return outcome


def tables():
    if not have_real_data():
        return
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        runs = {name: pool.map(one_split, [(name, s) for s in range(N_SPLITS)]) for name in PAPER}
        runs = {name: list(outcomes) for name, outcomes in runs.items()}

    def column(name, key):
        return np.array([outcome[key] for outcome in runs[name]])

    def cells(name, key, paper):
        own = column(name, key)
        wins = column(name, (key, "wins")).sum(axis=0) if key in USES else [0] * 3
        return [
            f"{mean:.1f} ± {spread:.1f}{'*' * n} ({theirs:.1f})"
            for mean, spread, n, theirs in zip(
                own.mean(0), own.std(0, ddof=1), wins, paper, strict=True
            )
        ]

    print(
        f"\nMean ± standard deviation of % right over {N_SPLITS} splits, and (the paper's figure)."
    )
    print("Each * is a split on which the model beats majority at p <= 0.05.")
    for i, key in enumerate(["experts", *USES]):
        header = ["set", *(MODELS if i else ["tree", "logistic", "naive Bayes"])]
        print_table(key, header, [[name, *cells(name, key, PAPER[name][i])] for name in PAPER])
    inference = np.array([column(name, "inference").mean(axis=0) for name in PAPER])
    gains = 100 * (inference[:, 4] / inference[:, 2] - 1)
    variations = [column(name, "variation").mean() for name in PAPER]
    header = ["set", "reliability variation", "oracle's gain over Raykar, relative %"]
    print_table("Section IV-D", header, zip(PAPER, variations, gains, strict=True), digits=2)
    print(
        f"\nCorrelation: {np.corrcoef(variations, gains)[0, 1]:.2f} (paper: 0.74, on twelve cases)"
    )
