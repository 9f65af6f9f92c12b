import json

import numpy as np
import pytest
from benchmarks.models import VARYING

import unbraid


@pytest.fixture(scope="module")
def fit():
    return unbraid.fit_regression(*VARYING.columns(1500), 2)


def test_a_saved_fit_comes_back_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    loaded = unbraid.load(tmp_path / "fit.json")
    x, y = VARYING.columns(50, seed=1)
    assert loaded == fit and np.array_equal(loaded.score_samples(x, y), fit.score_samples(x, y))


@pytest.mark.parametrize(
    ("change", "code"),
    [({"format_version": 99}, "unknown_format"), ({"curves": None}, "not_a_fit")],
)
def test_other_json_is_refused(fit, change, code):
    with pytest.raises(unbraid.InputError) as caught:
        unbraid.from_json(json.dumps(json.loads(fit.to_json()) | change))
    assert caught.value.code == code


def test_the_density_integrates_to_one(fit):
    y = np.linspace(-8, 8, 4001)
    density = np.exp(fit.score_samples(np.full_like(y, 0.3), y))
    assert np.trapezoid(density, y) == pytest.approx(1, abs=1e-3)


def test_quantiles_hold_their_share_of_new_rows(fit):
    x, y, labels = VARYING.sample(20_000, seed=1)
    own = labels if fit.predict([0.5]).argmax() == 0 else 1 - labels
    assert np.mean(y < fit.quantile(x, 0.9)[np.arange(len(x)), own]) == pytest.approx(0.9, abs=0.02)


def test_beyond_the_data_is_marked_and_the_band_widens(fit):
    lower, upper = fit.band([0.9, 1.5])
    assert fit.in_range([0.9, 1.5]).tolist() == [[True, True], [False, False]]
    assert np.all((upper - lower)[1] > 5 * (upper - lower)[0])


def test_rows_with_missing_values_keep_their_place(fit):
    posterior = fit.posterior([0.5, None, 0.5, 0.5], [2.6, 0.0, np.nan, 1e9], group=[1, 1, 2, None])
    assert np.isnan(posterior.log_density).tolist() == [False, True, True, False]
    assert posterior.labels.tolist() == [fit.predict([0.5]).argmax(), -1, -1, -1]
    assert posterior.outlier_score[0] < 0.01 < 0.99 < posterior.outlier_score[3]


def test_a_simultaneous_band_needs_the_bootstrap(fit):
    with pytest.raises(unbraid.InputError, match="bootstrap"):
        fit.band([0.5], simultaneous=True)
