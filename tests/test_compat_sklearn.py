import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import labeljury as lj
from labeljury.compat.sklearn import CrowdClassifier

CROWD = lj.simulate.gvlc(400, 4, flip=0)
X, TRUTH = CROWD.features[:, 1:].to_numpy(), CROWD.gold["label"].to_numpy()
IS_VOTE = np.random.default_rng(0).random((400, 4)) < 0.6
Y = CROWD.votes["label"].to_numpy().reshape(400, 4)
QUICK = CrowdClassifier(regularisation=1, shrinkage=3)
NOT_APPLYING = {
    "check_supervised_y_2d": "a column of labels is one worker's votes, and earns no warning",
    "check_supervised_y_no_nan": "NaN marks a missing vote",
}


@parametrize_with_checks(
    [clone(QUICK).set_params(model="raykar")], expected_failed_checks=lambda _: NOT_APPLYING
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_every_way_of_marking_no_vote_and_pickling():
    words = np.where(IS_VOTE, np.array(["no", "yes"], object)[Y], None)
    fits = [
        clone(QUICK).fit(X, np.where(IS_VOTE, Y, np.nan)),
        clone(QUICK).set_params(missing=-1).fit(X, np.where(IS_VOTE, Y, -1)),
        clone(QUICK).fit(X, pd.DataFrame(words)),
        clone(QUICK).fit(X, np.where(IS_VOTE, words, np.nan).tolist()),
        clone(QUICK).fit(X, pd.DataFrame(words, dtype="string")),
    ]
    for fit in fits:
        assert_allclose(pickle.loads(pickle.dumps(fit)).predict_proba(X), fits[0].predict_proba(X))
    assert fits[1].score(X, TRUTH) > 0.95
    assert fits[2].classes_.tolist() == ["no", "yes"]
    with pytest.raises(lj.InputError, match="no votes"):
        clone(QUICK).fit(X, np.full((400, 2), np.nan))


def test_a_grid_search_over_a_pipeline_needs_no_gold():
    grid = {"crowdclassifier__regularisation": [1e6, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), QUICK), grid, cv=KFold(2))
    search.fit(X, np.where(IS_VOTE, Y, np.nan))
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.score(X, TRUTH) > 0.95
