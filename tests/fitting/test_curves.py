"""Quick, seeded versions of the accuracy targets."""

from functools import cache

import numpy as np
import pytest
from benchmarks.models import CURVES, VARYING, Curves, random_curves
from benchmarks.scoring import WRONG, X_GRID, curve_error, geometric_mean, told_error
from scipy import stats

from unbraid import fit_regression

NOISE = stats.norm(0, 0.2)


def codes(fit):
    return {warning.code for warning in fit.warnings}


def ratio(model, fit, rows):
    return curve_error(model, fit.predict(X_GRID)) / told_error(model, rows)


def fitted(model, n, seed=0, **options):
    rows = model.sample(n, seed)
    return model, fit_regression(rows.x, rows.y, len(model.weights), **options), rows


@cache
def standard_fits():
    return [fitted(model, 2000, seed) for model in CURVES.values() for seed in range(4)]


def test_error_is_near_that_of_knowing_the_labels():
    ratios = [ratio(*case) for case in standard_fits()]
    assert geometric_mean(ratios) < 1.2 and max(ratios) < WRONG


def test_bands_and_weight_intervals_cover():
    curves, weights = [], []
    for model, fit, _ in standard_fits():
        (lower, upper), truth = fit.band(X_GRID), model.heights(X_GRID)
        curves.append(np.mean((lower <= truth) & (truth <= upper)))
        low, high = fit.weight_intervals.T
        weights.append(np.mean((low <= model.weights) & (model.weights <= high)))
    assert 0.92 < np.mean(curves) < 0.99 and np.mean(weights) > 0.85


def test_data_that_follow_the_paper_get_its_model_and_no_alarm():
    for model, fit, _ in standard_fits():
        assert not fit.settings.varying_weights and not fit.settings.varying_spread
        assert (fit.settings.noise == "separate") == (model is CURVES["unequal noise"])
        assert codes(fit) <= {"outliers"}


def test_random_curves_are_followed_through_their_crossings():
    assert max(ratio(*fitted(random_curves(seed), 3000, seed)) for seed in range(12)) < WRONG


def test_six_curves():
    waves = [lambda x, k=k: 2.5 * np.sin(3 * x + 1.1 * k) + 0.4 * k for k in range(6)]
    model = Curves(waves, [0.28, 0.22, 0.18, 0.14, 0.11, 0.07], [stats.norm(0, 0.12)] * 6)
    x = X_GRID[X_GRID > 0.25]  # At the left edge two run together, and either order fits as well.
    for seed in range(3):
        _, fit, rows = fitted(model, 6000, seed)
        assert ratio(model, fit, rows) < WRONG
        assert np.abs(fit.predict(x) - model.heights(x)).mean(axis=0).max() < 0.02


@pytest.mark.parametrize("name", ["crossing", "skewed noise"])
def test_error_keeps_falling_when_rows_are_gathered_into_cells(name):
    assert ratio(*fitted(CURVES[name], 200_000, seed=1)) < 1.8


def test_unequal_weights_tell_a_bounce_from_a_crossing():
    model = Curves([lambda x: abs(4 * x - 2), lambda x: -abs(4 * x - 2)], [0.7, 0.3], [NOISE] * 2)
    _, fit, rows = fitted(model, 1000)
    assert ratio(model, fit, rows) < 2 and not fit.settings.varying_weights
    (meeting,) = fit.meetings
    assert meeting.kind == "touch" and meeting.confidence > 0.99 and abs(meeting.x - 0.5) < 0.03


@pytest.mark.parametrize("name", CURVES)
def test_the_number_of_curves_is_found(name):
    model = CURVES[name]
    fit = fit_regression(*model.columns(1500, seed=5))
    assert fit.n_components == fit.candidates[0].n_components == len(model.weights)
    assert fit.candidates[0].score == 0 > fit.candidates[1].score


def test_one_curve_is_an_answer_and_two_parallel_ones_are_two():
    skewed = CURVES["skewed noise"]
    assert (
        fit_regression(
            *Curves(skewed.curves[:1], [1.0], skewed.noises[:1]).columns(1500)
        ).n_components
        == 1
    )
    parallel = Curves([np.sin, lambda x: np.sin(x) + 1.2], [0.7, 0.3], [NOISE] * 2)
    assert fit_regression(*parallel.columns(1500)).weights == pytest.approx([0.7, 0.3], abs=0.04)


def test_equal_weights_at_a_flat_contact_are_ambiguous():
    model = Curves([np.zeros_like, lambda x: 20 * (x - 0.5) ** 3], [0.5, 0.5], [NOISE] * 2)
    assert "ambiguous_labels" in codes(fitted(model, 2000)[1])


def test_overlapping_curves_are_not_separated():
    model = Curves([np.sin, lambda x: np.sin(x) + 0.2], [0.6, 0.4], [NOISE] * 2)
    _, fit, _ = fitted(model, 1500)
    assert fit.n_components == 2 and {"not_separated", "fewer_components"} <= codes(fit)


def test_varying_weights_and_spread_are_switched_on_by_the_data():
    model, fit, rows = fitted(VARYING, 2000)
    assert fit.settings.varying_weights and fit.settings.varying_spread
    assert ratio(model, fit, rows) < 1.6
    first = fit.predict([0.5]).argmax()
    assert fit.predict_weights([0.1, 0.9])[:, first] == pytest.approx([0.2, 0.86], abs=0.06)


def test_parts_can_be_forced():
    off = fitted(VARYING, 600, varying_weights=False, varying_spread=False, noise="shared")[1]
    assert np.ptp(off.local_weights, axis=0).max() == 0 == np.ptp(off.spread)
    on = fitted(
        CURVES["crossing"], 600, varying_weights=True, varying_spread=True, noise="separate"
    )[1]
    assert np.ptp(on.local_weights[:, 0]) > 0 < np.ptp(on.spread) and on.noises[0] != on.noises[1]


def test_the_bootstrap_widens_the_band_to_hold_whole_curves():
    model, fit, _ = fitted(CURVES["crossing"], 1000, bootstrap=60)
    (lower, upper), truth = fit.band(X_GRID, simultaneous=True), model.heights(X_GRID)
    assert np.all((lower <= truth) & (truth <= upper))
    widening = (upper - lower) / np.subtract(*fit.band(X_GRID)[::-1])
    assert widening.min() > 1.15 and widening.max() < 2
