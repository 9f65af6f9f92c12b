"""Each start and move is kept because these rows are fitted wrongly without it."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.models import CURVES, Blend, Curves, random_curves
from benchmarks.scoring import X_GRID, curve_error, label_error, told_error
from scipy import stats

from unbraid import fit_mixture, fit_regression

NOISE = stats.norm(0, 0.2)
STEEP = [lambda x, k=k: 100 * np.sin(9 * x) + 2 * np.sin(4 * x + 2 * k) for k in range(3)]
LIGHT = Curves([np.sin, np.cos, lambda x: 4 - x], [0.6, 0.37, 0.03], [NOISE] * 3)
RARE = Curves([np.sin, lambda x: 4 - x], [0.997, 0.003], [NOISE] * 2)
CLOSE = Curves(
    [lambda x: 2 * np.sin(6.3 * x), lambda x: 1.5 - 3.5 * x * x],
    [0.65, 0.35],
    [stats.norm(0, 0.3)] * 2,
)
WIGGLY = Curves([lambda x: np.sin(60 * x), lambda x: 3 - x], [0.6, 0.4], [NOISE] * 2)


def with_two_peaks(model):
    noise = Blend((0.5, stats.norm(-0.4, 0.1)), (0.5, stats.norm(0.4, 0.1)))
    return replace(model, noises=[noise] * len(model.weights))


# The model, its rows, their seed, whether K is given, and the most error.
CASES = {
    "swaps that promise a loss": (random_curves(1), 700, 1, True, 3),
    "swaps of muddled curves": (random_curves(45), 1000, 45, True, 3),
    "swaps of a long muddled stretch": (CLOSE, 4000, 3, True, 3),
    "bridges": (random_curves(13), 700, 13, True, 3),
    "reroutes": (with_two_peaks(random_curves(12)), 1600, 12, True, 3),
    "bridges across spikes": (random_curves(10), 1000, 10, True, 3),
    "windows along a trend": (Curves(STEEP, [0.5, 0.3, 0.2], [NOISE] * 3), 1500, 2, True, 3),
    "a wider search after many strays": (LIGHT, 800, 19, True, 3),
    "a curve from far rows, among all the rows": (RARE, 20_000, 0, False, 3),
    "a larger basis": (WIGGLY, 3000, 0, True, 1),
}


@pytest.mark.parametrize("name", CASES)
def test_curves_need(name):
    model, n, seed, is_given, most = CASES[name]
    rows, count = model.sample(n, seed), len(model.weights)
    fit = fit_regression(rows.x, rows.y, count if is_given else None)
    assert fit.n_components == count
    assert curve_error(model, fit.predict(X_GRID)) < most * told_error(model, rows)


@pytest.mark.parametrize("seed", [0, 11])
def test_tilted_clouds_need_the_start_from_clusters_with_its_weights(seed):
    rng = np.random.default_rng(seed)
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


@pytest.mark.parametrize("seed", [0, 6])
def test_a_steep_band_needs_the_start_from_levels_and_the_charge_for_unclear_labels(seed):
    fit = fit_regression(*turbine(seed), 3)
    assert np.sort(fit.predict([15])[0]) == pytest.approx([0, 0.3, 1], abs=0.08)


def test_three_values_of_x_need_swaps_across_voids():
    model, rng = random_curves(12), np.random.default_rng(12)
    x = rng.choice([0, 0.5, 1], 200 * len(model.weights))
    label = rng.choice(len(model.weights), len(x), p=model.weights)
    y = model.heights(x)[np.arange(len(x)), label] + rng.normal(0, 0.1, len(x))
    assert label_error(label, fit_regression(x, y, label.max() + 1).predict_labels(x, y)) < 0.05


def test_zeros_within_a_band_need_the_start_from_piles():
    rng = np.random.default_rng(1)
    x, is_zero = rng.random(600), rng.random(600) < 0.15
    y = np.where(is_zero, 0, np.sin(5 * x) + rng.normal(0, 0.4, 600))
    fit = fit_regression(x, y, 2)
    assert np.mean(fit.predict_labels(x, y) == is_zero) > 0.98
    assert np.ptp(fit.weight_intervals[1]) == pytest.approx(4 * (0.15 * 0.85 / 600) ** 0.5, rel=0.2)


def test_a_saturating_curve_needs_a_valley_at_a_handover():
    rng = np.random.default_rng(3)
    x = 9 * rng.weibull(2.2, 3000)
    y = np.clip(((x + rng.normal(0, 0.3, 3000)) ** 3 - 27) / 1701, 0, 1)
    fit = fit_regression(x, 2000 * y + rng.normal(0, 5, 3000))
    assert fit.n_components == 1 and len(fit.candidates) <= 3


def test_a_band_at_a_corner_needs_room_beside_it():
    model = Curves([lambda x: 5 * abs(x - 0.47), lambda x: -1 - x], [0.7, 0.3], [NOISE] * 2)
    near, covered = np.linspace(0.4, 0.54, 15), []
    for seed in range(4):
        low, high = fit_regression(*model.columns(2000, seed), 2).band(near)
        covered.append(((low <= model.heights(near)) & (model.heights(near) <= high))[:, 0])
    assert np.mean(covered) > 0.85


def test_heavy_tails_need_the_odds_against_a_group_under_another():
    rng = np.random.default_rng(0)
    label = rng.random(1000) < 0.4
    y = rng.standard_t(3, 1000) + 2.5 * label
    assert label_error(label.astype(int), fit_mixture(y, 2).predict_labels(y)) < 0.2


def test_close_curves_of_subjects_need_the_starts_from_subjects():
    rng = np.random.default_rng(4)
    x, subject = rng.random(1200), np.arange(1200) // 12
    label = (subject % 5 < 2).astype(int)
    y = np.sin(4 * x) + 1.2 * label + rng.normal(0, 1, 1200)
    fit = fit_regression(x, y, 2, group=subject)
    assert label_error(label, fit.predict_labels(x, y, group=subject)) < 0.1


@pytest.mark.parametrize("seed", [3, 10])
def test_unequal_noise_needs_its_part_before_further_curves_stand_in_for_it(seed):
    assert fit_regression(*CURVES["unequal noise"].columns(2000, seed)).n_components == 2


def test_one_two_peaked_noise_needs_a_full_search_with_fewer_curves():
    peaks = Blend((0.5, stats.norm(-0.4, 0.15)), (0.5, stats.norm(0.4, 0.15)))
    model = replace(CURVES["unequal noise"], noises=[stats.norm(0, 0.11), peaks])
    assert fit_regression(*model.columns(2000, 0)).n_components == 2
