"""The estimators work where scikit-learn's own do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unbraid.sklearn import CurveMixture, Mixture


def test_a_pipeline_finds_the_moons():
    X, z = make_moons(500, noise=0.06, random_state=0)
    pipeline = make_pipeline(StandardScaler(), Mixture())
    assert adjusted_rand_score(z, pipeline.fit_predict(X)) > 0.98
    again = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_allclose(again.predict_proba(X), pipeline.predict_proba(X))


@pytest.mark.parametrize("width", [1, 3])
def test_a_search_ranks_options_by_held_out_density(width):
    X = np.exp(make_blobs(300, centers=[[0] * width, [8] * width], random_state=0)[0])
    grid = {"options": [{"scale": "linear"}, {"scale": "log"}]}
    search = GridSearchCV(Mixture(2), grid, cv=2, error_score="raise").fit(X)
    assert search.best_params_ == {"options": {"scale": "log"}}
    assert search.best_estimator_.means_.shape == (2, width)


@pytest.mark.parametrize("width", [1, 2])
def test_a_search_scores_curves_by_their_density(width):
    rng = np.random.default_rng(0)
    X, z = rng.random((400, width)), rng.random(400) < 0.5
    y = 2 * X[:, 0] + 3 * z + rng.normal(0, 0.2, 400)
    pipeline = make_pipeline(StandardScaler(), CurveMixture(1))
    grid = {"curvemixture__n_components": [2, 3]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ == pytest.approx(-np.log(0.4 * np.sqrt(2 * np.pi * np.e)), abs=0.15)
    np.testing.assert_allclose(search.predict(X), 2 * X[:, 0] + 3 * z.mean(), atol=0.2)


def test_names_weights_and_missing_cells_reach_the_fit():
    X, z = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame.loc[0, "a"] = np.nan
    mixture = Mixture().fit(frame, sample_weight=1 + 2 * z)
    assert mixture.fit_.column_names == ["a", "b"]
    assert mixture.weights_ == pytest.approx([0.75, 0.25], abs=0.01)
    assert (mixture.labels_ == 1 - z).all()
    with pytest.raises(NotFittedError):
        clone(mixture).predict(frame)
