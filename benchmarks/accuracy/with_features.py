"""Real crowds with features, with default settings and no gold, beside cleanlab's CROWDLAB."""

import warnings

import polars as pl
from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import KFold, cross_val_predict

import labeljury as lj
from benchmarks.common import accuracy, have_real_data, load, print_table
from labeljury.core.features import Features

SETS = {"music": "features", "polarity": "text", "leaves": "features", "product_text": "text"}
WITH_TEST_ITEMS = ("music", "polarity")
MODELS = ("raykar", "yan", "gvlc", "auto")


def matrix(result, features):
    """The features as the result encodes them, so that the peers get the same."""
    table = Features.of(features)
    aligned = table.aligned(table.task_ids, None)
    return result._fit.pipeline.preprocessing.design(aligned)[:, 1:]


def peers(votes, features, result):
    """CROWDLAB's labels, and a logistic regression trained on the majority's."""
    classes = pl.Series(result.classes)
    coded = votes.with_columns(pl.col("label").replace_strict(classes, range(len(classes))))
    wide = coded.pivot("worker", index="task", values="label", aggregate_function="last")
    x = matrix(result, wide.select("task").join(features, "task", maintain_order="left"))
    given = wide.drop("task").to_pandas().astype("Int64")
    majority = get_majority_vote_label(given, verbose=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        classifier = LogisticRegressionCV(cv=3, scoring="neg_log_loss", max_iter=300).fit(
            x, majority
        )
        folds = KFold(5, shuffle=True, random_state=0)
        held_out = cross_val_predict(classifier, x, majority, cv=folds, method="predict_proba")
        quality = get_label_quality_multiannotator(given, held_out, verbose=False)
    labels = classes.gather(quality["label_quality"]["consensus_label"].to_numpy())
    return wide.select("task", label=labels), classifier


def report():
    if not have_real_data():
        return
    inference, classification = [], []
    for name, kind in SETS.items():
        votes, gold, features = load(name), load(name, "gold"), load(name, kind)
        fits = {model: lj.fuse(votes, model, features=features) for model in MODELS}
        crowdlab, on_majority = peers(votes, features, fits["raykar"])
        pairs = (
            f"{accuracy(fit, gold):.2f} ({accuracy(lj.fuse(votes, model), gold):.2f})"
            for model, fit in fits.items()
        )
        plain = [accuracy(lj.fuse(votes, "majority"), gold), accuracy(crowdlab, gold)]
        inference.append([name, *plain, *pairs, fits["gvlc"].regions.height])
        if name in WITH_TEST_ITEMS:
            items, truth = load(name, f"test_{kind}"), load(name, "test_gold")
            codes = on_majority.predict(matrix(fits["raykar"], items))
            baseline = items.select("task", label=pl.Series(fits["raykar"].classes).gather(codes))
            ours = (accuracy(fit.predict(features=items), truth) for fit in fits.values())
            classification.append([name, accuracy(baseline, truth), *ours])
    header = ["set", "majority", "CROWDLAB", *MODELS, "regions"]
    print_table("% right with features (and without)", header, inference, digits=2)
    header = ["set", "trained on majority", *MODELS]
    print_table("% right on test items, from features alone", header, classification)
