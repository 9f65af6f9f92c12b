"""Each start and move is kept because these rows are fitted wrongly without it."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.models import CURVES, Curves, random_curves
from benchmarks.scoring import X_GRID, curve_error, told_error
from scipy import stats

from unbraid import fit_regression

NOISE = stats.norm(0, 0.2)
STEEP = [lambda x, k=k: 100 * np.sin(9 * x) + 2 * np.sin(4 * x + 2 * k) for k in range(3)]
LIGHT = Curves([np.sin, np.cos, lambda x: 4 - x], [0.6, 0.37, 0.03], [NOISE] * 3)
RARE = Curves([np.sin, lambda x: 4 - x], [0.997, 0.003], [NOISE] * 2)
WIGGLY = Curves([lambda x: np.sin(60 * x), lambda x: 3 - x], [0.6, 0.4], [NOISE] * 2)


def with_two_peaks(model):
    return replace(model, noises=CURVES["two-peaked noise"].noises[:1] * len(model.weights))


# The model, its rows, their seed, whether K is given, and the most error.
CASES = {
    "swaps": (LIGHT, 1000, 1, False, 2),
    "swaps that promise a loss": (random_curves(1), 700, 1, True, 3),
    "swaps of muddled curves": (random_curves(136), 700, 136, True, 3),
    "bridges": (random_curves(13), 700, 13, True, 3),
    "reroutes": (with_two_peaks(random_curves(35)), 1500, 35, True, 3),
    "windows along a trend": (Curves(STEEP, [0.5, 0.3, 0.2], [NOISE] * 3), 1500, 2, True, 3),
    "a curve from far rows": (LIGHT, 800, 0, False, 3),
    "K again on all the rows": (RARE, 20_000, 0, False, 3),
    "a larger basis": (WIGGLY, 3000, 0, True, 1),
}


@pytest.mark.parametrize("name", CASES)
def test_curves_need(name):
    model, n, seed, is_given, most = CASES[name]
    rows, count = model.sample(n, seed), len(model.weights)
    fit = fit_regression(rows.x, rows.y, count if is_given else None)
    assert fit.n_components == count
    assert curve_error(model, fit.predict(X_GRID)) < most * told_error(model, rows)


def test_tilted_clouds_need_the_start_from_clusters():
    rng = np.random.default_rng(0)
    label, x = rng.choice(3, 330, p=[0.45, 0.35, 0.2]), rng.normal(size=330)
    y = np.array([0, -3.2, 0])[label] + 0.55 * x + rng.normal(0, 0.7, 330)
    x += np.array([0, 3, 3.4])[label]
    assert np.mean(fit_regression(x, y, 3).predict_labels(x, y) == label) > 0.9


def turbine(seed, blur=0.8, n=1500):
    """Power against wind: running, stopped or held at 30%."""
    rng = np.random.default_rng(seed)
    x, state = 9 * rng.weibull(2.2, n), rng.choice(3, n, p=[0.85, 0.11, 0.04])
    power = np.clip(((x + rng.normal(0, blur, n)) ** 3 - 27) / 1400, 0, 1)
    return x, np.minimum(power, np.array([1, 0, 0.3])[state]) + rng.normal(0, 0.012, n)


def test_a_steep_band_needs_the_charge_for_unclear_labels():
    fit = fit_regression(*turbine(0), 3)
    assert np.sort(fit.predict([15])[0]) == pytest.approx([0, 0.3, 1], abs=0.08)


def test_a_wide_band_needs_the_start_from_its_main_stream():
    fit = fit_regression(*turbine(3, blur=1.2), 3)
    assert np.sort(fit.predict([15])[0]) == pytest.approx([0, 0.3, 1], abs=0.08)
