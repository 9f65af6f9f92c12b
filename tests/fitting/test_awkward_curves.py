"""Data that bend the paper's assumptions."""

import numpy as np
import pytest
from benchmarks.models import CURVES
from benchmarks.scoring import X_GRID, curve_error
from hypothesis import given, settings
from hypothesis import strategies as st

from unbraid import InputError, fit_regression, from_json

MODEL = CURVES["crossing"]
X, Y, _ = MODEL.sample(1500)
SEEDS = st.integers(0, 1000)


def quick(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


def codes(fit):
    return {warning.code for warning in fit.warnings}


def error(x, y):
    fit = fit_regression(x, y, 2)
    return curve_error(MODEL, fit.predict(X_GRID)), fit


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0.5], [1e9]),
        ([1e5], [0.0]),
        (X[:200], [-999.0] * 200),
        (X[:60], np.linspace(6, 14, 60) * (-1) ** np.arange(60)),
    ],
)
def test_strays_bend_no_curve_and_are_flagged(x, y):
    dirty, fit = error(np.r_[X, x], np.r_[Y, y])
    assert dirty < 1.2 * error(X, Y)[0] and fit.grid[-1] <= 1
    assert "outliers" in codes(fit) and fit.background.rows == pytest.approx(len(x), abs=3)
    assert (fit.predict_labels(x, y) == -1).all()


def test_a_stuck_sensor_bends_no_curve():
    dirty, fit = error(np.r_[X, [0.6] * 300], np.r_[Y, [-0.9] * 300])
    assert dirty < 1.2 * error(X, Y)[0] and "repeated_rows" in codes(fit)


def test_rounding_makes_no_comb():
    rounded, fit = error(np.round(X * 40) / 40, np.round(Y * 2) / 2)
    assert rounded < 1.6 * error(X, Y)[0] and fit.settings.resolution == 0.5
    assert np.count_nonzero(np.diff(np.sign(np.diff(fit.densities.values[:, 0])))) == 1


def test_exact_zeros_are_a_curve():
    zero = np.arange(len(X)) % 4 == 0
    fit = fit_regression(X, np.where(zero, 0, 2 + X + Y % 1))
    assert fit.weights == pytest.approx([0.75, 0.25], abs=0.01)
    assert np.abs(fit.curves[:, 1]).max() < 1e-3


def test_zeros_beside_skewed_noise_call_for_no_further_curve_or_part():
    rng = np.random.default_rng(1)  # Seed 0 would draw X again.
    fit = fit_regression(X, (rng.random(len(X)) < 0.6) * (4 * X + rng.gamma(3, 0.3, len(X))))
    assert fit.n_components == 2 and not fit.settings.varying_spread


def test_curves_on_part_of_the_range_say_where_they_have_data():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 0.6, 500), rng.uniform(0.4, 1, 300)]
    fit = fit_regression(x, 2 * x - 2 * (np.arange(800) >= 500) + rng.normal(0, 0.2, 800), 2)
    assert np.ravel(fit.support) == pytest.approx([0, 0.6, 0.4, 1], abs=0.02)
    assert fit.in_range([0.2, 0.5, 0.8]).tolist() == [[True, False], [True, True], [False, True]]


def test_weights_link_curves_across_voids_in_x():
    rng = np.random.default_rng(0)
    x, heavy = rng.integers(0, 2, 400), rng.random(400) < 0.7
    fit = fit_regression(x, np.where(heavy, x, 3 - 5 * x) + rng.normal(0, 0.2, 400), 2)
    assert fit.predict([0, 1]) == pytest.approx(np.array([[0, 3], [1, -2]]), abs=0.1)


def test_twenty_rows_give_lines_with_honest_bands():
    straight, covered = [], []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x, upper = rng.random(20), np.arange(20) < 12
        fit = fit_regression(x, np.where(upper, 2 + x, -x) + rng.normal(0, 0.2, 20), 2)
        (low, high), truth = fit.band(x), np.c_[2 + x, -x]
        covered.append(np.mean((low <= truth) & (truth <= high)))
        straight += [freedom < 2.01 for freedom in fit.settings.degrees_of_freedom]
    assert np.mean(straight) > 0.8 and np.mean(covered) > 0.9


def test_groups_separate_curves_that_rows_cannot():
    rng = np.random.default_rng(0)
    child, x = np.arange(1200) // 15, rng.random(1200)
    steep = (rng.random(80) < 0.35)[child]
    y = np.where(steep, 2 * x, x) + rng.normal(0, 0.6, 80)[child] + rng.normal(0, 0.15, 1200)
    fit = fit_regression(x, y, 2, group=child)
    assert np.mean(fit.posterior(x, y, group=child).labels == steep) > 0.97
    assert fit.settings.group_correlation == pytest.approx(0.94, abs=0.03)


def test_labels_name_the_curves_and_settle_a_contact():
    rng = np.random.default_rng(0)
    x, bent = rng.random(1000), rng.random(1000) < 0.5
    y = bent * 20 * np.abs(x - 0.5) ** 3 + rng.normal(0, 0.2, 1000)
    label = np.where(np.arange(1000) < 60, np.where(bent, "bent", "flat"), None)
    fit = fit_regression(x, y, label=label)
    assert fit.predict([0.05, 0.95])[:, fit.names.index("bent")] == pytest.approx(1.82, abs=0.15)
    assert not codes(fit)
    assert fit.predict_labels([0.5], [0.0], label=["bent"]) == fit.names.index("bent")
    assert fit.predict_labels([0.9], [0.0], label=["bent"]) == -1  # It cannot be on that curve.


@pytest.mark.parametrize("method", ["likelihood", "minimum_distance"])
def test_dates_come_back_as_dates(method):
    dates = np.datetime64("2024-01-01") + (X * 366 * 86400).astype("timedelta64[s]")
    fit = from_json(fit_regression(dates, Y, 2, method).to_json())
    assert fit.grid[0] == dates.min() and fit.separation.x.year == fit.meetings[0].x.year == 2024
    assert fit.predict(["2024-07-02"]) == pytest.approx(MODEL.heights(np.array([0.5])), abs=0.25)
    with pytest.raises(InputError, match="dates"):
        fit.predict([0.5])


@quick(6)
@given(SEEDS, st.sampled_from(list(CURVES)), st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_results_follow_units_and_ignore_order(seed, name, power, shift):
    x, y = CURVES[name].columns(700, seed)
    order, scale = np.random.default_rng(seed).permutation(700), 10**power
    fit = fit_regression(x, y, len(CURVES[name].weights))
    moved = fit_regression((x[order] + shift) / scale, (y[order] - shift) * scale, fit.n_components)
    assert np.allclose(moved.curves / scale + shift, fit.curves, atol=2e-3)
    assert np.allclose(moved.standard_errors / scale, fit.standard_errors, rtol=0.01)


@quick(3)
@given(SEEDS)
def test_a_weight_is_a_count(seed):
    counts = np.random.default_rng(seed).integers(0, 3, len(X))
    repeated = fit_regression(np.repeat(X, counts), np.repeat(Y, counts), 2)
    assert fit_regression(X, Y, 2, sample_weight=counts) == repeated


VALUES = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(-1e6, 1e6, width=32)


@quick(25)
@given(st.lists(st.tuples(VALUES, VALUES), min_size=10, max_size=40), st.sampled_from([None, 1, 2]))
def test_any_rows_give_finite_results_or_a_refusal(rows, count):
    x, y = np.transpose(rows)
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        with pytest.raises(InputError):
            fit_regression(x, y, count)
        return
    fit = fit_regression(x, y, count)
    assert from_json(fit.to_json()) == fit  # JSON has no NaN, so one would not come back.
    assert np.isfinite([*fit.band(x), fit.predict_proba(x, y)]).all()
