"""A user's scikit-learn classifier in place of the softmax.

A flexible classifier memorises the posterior and would feed it back as evidence, so each task's
prior comes from a copy that was fitted without that task.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labeljury.data.arrays import Floats, Ints
from labeljury.data.errors import SettingError

N_FOLDS = 5
_LEAST_WEIGHT = 0.01
_EVEN_SHARE = 0.02
"""Mixed into every prediction, so that a classifier's 0 cannot overrule any number of votes."""


def check_classifier(classifier: Any) -> None:
    from sklearn.utils.validation import has_fit_parameter

    last = classifier.steps[-1][1] if hasattr(classifier, "steps") else classifier
    is_classifier = hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
    if isinstance(classifier, type) or not is_classifier or not hasattr(classifier, "get_params"):
        example = "sklearn's LogisticRegression()"
        raise SettingError(f"classifier must be like {example}, not {classifier!r}.")
    if not has_fit_parameter(last, "sample_weight"):
        raise SettingError(
            f"{type(last).__name__} takes no sample weights, which soft labels need. Choose a "
            "classifier whose fit has sample_weight."
        )


def cross_fit(
    classifier: Any, design: Floats, posterior: Floats, fold: Ints, order: Ints, seed: int
) -> tuple[list[Any], Floats]:
    """Return a fitted copy for each fold, and each task's prior. `order` lists the training set."""
    copies = []
    for held_out in range(N_FOLDS):
        train = order[fold[order] != held_out]
        copies.append(_fitted(classifier, design[train, 1:], posterior[train], seed))
    prior = np.empty_like(posterior)
    is_new = np.ones(len(design), bool)
    is_new[order] = False
    prior[is_new] = mean_prediction(copies, design[is_new], posterior.shape[1])
    for held_out, copy in enumerate(copies):
        tasks = order[fold[order] == held_out]
        prior[tasks] = mean_prediction([copy], design[tasks], posterior.shape[1])
    return copies, prior


def mean_prediction(copies: Sequence[Any], design: Floats, n_classes: int) -> Floats:
    """Average the copies' class probabilities. A task without features gets NaN."""
    present = np.flatnonzero(design[:, 0])
    total = np.zeros((len(present), n_classes))
    for copy in copies if len(present) else ():
        total[:, copy.classes_] += _probabilities(copy, design[present, 1:]) / len(copies)
    prior = np.full((len(design), n_classes), np.nan)
    prior[present] = (1 - _EVEN_SHARE) * total + _EVEN_SHARE / n_classes
    return prior


def _fitted(classifier: Any, features: Floats, posterior: Floats, seed: int) -> Any:
    """Fit a copy to soft labels, by giving each task a row per class, weighted by probability."""
    from sklearn.base import clone
    from sklearn.dummy import DummyClassifier

    tasks, classes = np.nonzero(posterior >= min(_LEAST_WEIGHT, 0.5 / posterior.shape[1]))
    if len(np.unique(classes)) < 2 or not features.shape[1]:
        every_class = np.arange(posterior.shape[1])
        weights = posterior.sum(axis=0) + 1
        return DummyClassifier().fit(every_class[:, None], every_class, sample_weight=weights)
    copy = clone(classifier)
    unseeded = [k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None]
    copy.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    keyword = f"{copy.steps[-1][0]}__sample_weight" if hasattr(copy, "steps") else "sample_weight"
    try:
        return copy.fit(features[tasks], classes, **{keyword: posterior[tasks, classes]})
    except ValueError as error:
        message = f"The classifier could not be fitted to the standardised features: {error}"
        raise SettingError(message) from error


def _probabilities(copy: Any, features: Floats) -> Floats:
    from scipy.special import softmax

    if hasattr(copy, "predict_proba"):
        return np.asarray(copy.predict_proba(features))
    margins = copy.decision_function(features)
    logits = margins if margins.ndim > 1 else np.column_stack([-margins, margins])
    return np.asarray(softmax(logits, axis=1))
