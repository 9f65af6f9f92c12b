"""`method="minimum_distance"` from end to end."""

import numpy as np
import pytest
from benchmarks.models import CURVES, GROUPS
from benchmarks.scoring import error_of

import unbraid

PAPER = {"method": "minimum_distance"}
GRID = np.linspace(0.05, 0.95, 19)


@pytest.fixture(scope="module")
def rows():
    return CURVES["crossing"].sample(2000)[:2]


@pytest.fixture(scope="module")
def fit(rows):
    return unbraid.fit_regression(*rows, 2, **PAPER)


@pytest.mark.parametrize("name", ["crossing", "two-peaked noise", "unequal noise", "three curves"])
def test_curves_are_consistent(name):
    model = CURVES[name]
    fits = [
        unbraid.fit_regression(*model.sample(n)[:2], len(model.weights), **PAPER)
        for n in (1000, 100_000)
    ]
    small, large = (error_of(model, fit) for fit in fits)
    assert large < min(0.05, small / 2)
    assert fits[1].weights == pytest.approx(model.weights, abs=0.04)
    assert fits[1].settings.noise == ("separate" if name == "unequal noise" else "shared")


@pytest.mark.parametrize("name", GROUPS)
def test_groups_are_consistent_and_counted(name):
    model = GROUPS[name]
    small = unbraid.fit_mixture(model.sample(1000), len(model.weights), **PAPER)
    large = unbraid.fit_mixture(model.sample(200_000), **PAPER)
    assert large.n_components == large.candidates[0].n_components == len(model.weights)
    assert error_of(model, large) < min(0.06, error_of(model, small) / 2)


def test_weights_tell_a_bounce_from_a_crossing():
    rng = np.random.default_rng(0)
    x, side = rng.random(5000), rng.choice([1, -1], 5000, p=[0.7, 0.3])
    fit = unbraid.fit_regression(x, 5 * side * np.abs(x - 0.5) + rng.normal(0, 0.2, 5000), **PAPER)
    assert fit.predict([0.1, 0.9]) == pytest.approx(np.array([[2, -2], [2, -2]]), abs=0.15)


def test_parallel_curves_over_dates_are_two_and_a_lone_curve_is_one():
    day = np.arange(365)
    dates, weekend = np.datetime64("2001-01-01") + day, day % 7 > 4
    y = 100 + 5 * np.sin(day / 50) + np.random.default_rng(0).normal(0, 2, 365)
    assert unbraid.fit_regression(dates, y, **PAPER).n_components == 1
    fit = unbraid.fit_regression(dates, y - 18 * weekend, **PAPER)
    assert fit.weights == pytest.approx([5 / 7, 2 / 7], abs=0.04)
    assert np.diff(fit.predict(dates)).mean() == pytest.approx(-18, abs=1.5)
    given = unbraid.fit_regression(dates, y - 18 * weekend, 2, x0="2001-06-01", **PAPER)
    assert abs(np.datetime64(given.settings.x0) - np.datetime64("2001-06-01")).astype(int) < 1000


def test_reported_settings_reproduce_the_fit(rows, fit):
    names = {"sigma", "bandwidth", "x_bandwidth", "x0", "delta", "threshold", "bounds", "noise"}
    settings = fit.settings.model_dump(include=names)
    assert None not in settings.values()
    again = unbraid.fit_regression(*rows, 2, **settings, **PAPER)
    assert again.predict(GRID) == pytest.approx(fit.predict(GRID), abs=1e-3)


def test_overrides_are_obeyed(rows):
    fit = unbraid.fit_regression(*rows, 2, sigma=0.11, bounds=(-1, 1), **PAPER)
    assert fit.noises[0].sigmas == pytest.approx(0.11)
    assert np.abs(fit.curves).max() == pytest.approx(1)
    y = GROUPS["normal"].sample(2000)
    mixture = unbraid.fit_mixture(y, 2, sigma=0.4, delta=0.3, threshold=1e3, **PAPER)
    assert (mixture.settings.sigma, mixture.settings.delta) == pytest.approx((0.4, 0.3))
    assert mixture.weights == pytest.approx([0.5, 0.5])  # Nothing is above the threshold.
    with pytest.raises(unbraid.InputError, match="x0"):
        unbraid.fit_regression(*rows, 2, x0=7, **PAPER)


def test_curves_follow_units_and_ignore_order_and_strays(rows, fit):
    x, y = rows
    moved = unbraid.fit_regression(1e9 + 3e7 * x[::-1], 50 + 1e-3 * y[::-1], 2, **PAPER)
    heights = (moved.predict(1e9 + 3e7 * GRID) - 50) / 1e-3
    assert heights == pytest.approx(fit.predict(GRID), abs=5e-3)
    dirty = unbraid.fit_regression(np.r_[x, 0.5, 1e4], np.r_[y, 1e9, 0], 2, **PAPER)
    assert dirty.predict(GRID) == pytest.approx(fit.predict(GRID), abs=5e-3)


def test_weights_count_rows(rows):
    x, y = rows
    counts = np.random.default_rng(0).integers(1, 4, len(x))
    weighted = unbraid.fit_regression(x, y, 2, sample_weight=counts, **PAPER)
    repeated = unbraid.fit_regression(x.repeat(counts), y.repeat(counts), 2, **PAPER)
    assert weighted.curves == pytest.approx(repeated.curves, abs=1e-6)


def test_rounded_y_gives_no_comb():
    x, y = CURVES["crossing"].sample(20_000)[:2]
    fit = unbraid.fit_regression(x, np.round(2 * y) / 2, 2, **PAPER)
    assert fit.settings.resolution == 0.5 and fit.settings.sigma >= 0.25 - 1e-9
    assert error_of(CURVES["crossing"], fit) < 0.1
