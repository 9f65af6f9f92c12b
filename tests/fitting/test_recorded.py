"""Measurements as they are really recorded: on other scales, with limits, weights and strays."""

import numpy as np
import pytest
from benchmarks.models import CURVES
from benchmarks.scoring import error_of
from scipy.special import expit, logit
from scipy.stats import norm

from unbraid import InputError, fit_mixture, fit_regression
from unbraid.model.families import Continuous
from unbraid.model.scale import Scale
from unbraid.model.shape import Shape


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def two_groups(rng, low=0.0, high=6.0, sd=1.0, n=600):
    """70% of the rows around `low`, then 30% around `high`."""
    is_high = np.arange(n) >= 0.7 * n
    return rng.normal(np.where(is_high, high, low), sd), is_high


def codes(fit):
    return {warning.code for warning in fit.warnings}


def test_groups_over_decades_are_fitted_in_logs_and_told_in_own_units(rng):
    logs, is_high = two_groups(rng, 1, 5, 0.8)
    mix = fit_mixture(np.exp(logs))
    assert (mix.n_components, mix.settings.scale) == (2, "log")
    assert mix.means == pytest.approx(np.exp(np.array([1, 5]) + 0.8**2 / 2), rel=0.15)
    assert mix.quantile(0.5) == pytest.approx(np.exp([1, 5]), rel=0.15)
    assert np.mean(mix.predict_labels(np.exp(logs)) == is_high) > 0.98
    assert mix.score_samples([np.e])[0] == pytest.approx(
        np.log(0.7 * norm.pdf(0, 0, 0.8)) - 1, abs=0.1
    )
    assert fit_mixture(np.exp(logs), scale="linear").settings.scale == "linear"


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.gamma(0.3, 50, 800),
        lambda rng: np.round(rng.lognormal(3, 1, 800), 2),
        lambda rng: np.round(rng.exponential(12, 800), 1),
        lambda rng: rng.beta(5, 0.7, 800),
    ],
    ids=["rainfall", "prices", "waiting times", "yields"],
)
def test_one_skewed_population_is_one_group(draw, rng):
    mix = fit_mixture(y := draw(rng))
    assert mix.n_components == 1 and mix.background.rows <= 2
    assert mix.quantile(0.5)[0] == pytest.approx(np.median(y), rel=0.15)


@pytest.mark.parametrize("whole", [1, 100])
def test_shares_stay_within_their_range(whole, rng):
    y = whole * expit(two_groups(rng, -3, 3)[0])
    mix = fit_mixture(y)
    assert (mix.n_components, mix.settings.scale) == (2, "logit")
    assert logit(mix.quantile(0.5) / whole) == pytest.approx([-3, 3], abs=0.2)
    assert 0 < mix.quantile(0.0001).min() < mix.quantile(0.9999).max() < whole


def test_two_fold_dilutions_are_no_groups(rng):
    mix = fit_mixture(2 ** np.round(two_groups(rng, -2, 4)[0]))
    assert (mix.n_components, mix.settings.scale) == (2, "log")
    assert np.log2(mix.quantile(0.5)) == pytest.approx([-2, 4], abs=0.25)


def test_curves_that_grow_by_factors(rng):
    x, logs = rng.uniform(0, 10, 400), two_groups(rng, 0, 2, 0.3, 400)[0]
    fit = fit_regression(x, np.exp(0.5 * x + logs))
    assert (fit.n_components, fit.settings.scale) == (2, "log")
    assert fit.predict([4])[0] == pytest.approx(np.exp(np.array([2, 4]) + 0.045), rel=0.08)


def test_doses_over_decades_get_a_log_axis(rng):
    dose, noise = 10 ** rng.uniform(-3, 3, 400), two_groups(rng, 0, 8, n=400)[0]
    fit = fit_regression(dose, 10 * dose / (dose + 0.1) + noise, 2)
    assert fit.settings.x_scale == "log"
    assert fit.predict([0.01, 0.1, 1])[:, 0] == pytest.approx([0.91, 5, 9.09], abs=0.4)


@pytest.mark.parametrize(
    ("record", "limits"),
    [
        (lambda y: np.maximum(y, 9.5), (9.5, None)),
        (lambda y: np.minimum(y, 16.5), (None, 16.5)),
        (lambda y: np.clip(y, 9.5, 16.5), (9.5, 16.5)),
        (lambda y: np.where(y < 9.5, 4.75, y), (9.5, None)),
    ],
    ids=["detection", "saturation", "both", "half the limit"],
)
def test_a_pile_at_a_limit_is_no_group(record, limits, rng):
    mix = fit_mixture(record(two_groups(rng, 10, 16)[0]))
    assert (mix.n_components, mix.settings.limits) == (2, limits)
    assert mix.means == pytest.approx([10, 16], abs=0.2)


def test_true_zeros_stay_a_group(rng):
    spent = np.where(np.arange(600) < 180, 0, rng.lognormal(3, 1, 600))
    mix = fit_mixture(spent)
    assert mix.weights == pytest.approx([0.7, 0.3], abs=0.01)
    assert mix.means == pytest.approx([np.exp(3.5), 0], rel=0.15, abs=1e-6)
    assert mix.predict_labels([0, 2]).tolist() == [1, 0]


def test_a_group_across_midnight_is_one_group(rng):
    mix = fit_mixture(two_groups(rng, 23.5, 12, 1.5)[0] % 24, period=24)
    assert mix.means % 24 == pytest.approx([23.5, 12], abs=0.3)
    assert mix.predict_labels([23, 1, 25, 12]).tolist() == [0, 0, 0, 1]


def test_a_bearing_passes_through_north(rng):
    x = rng.uniform(0, 10, 300)
    fit = fit_regression(x, (320 + 8 * x + rng.normal(0, 5, 300)) % 360, period=360)
    assert fit.n_components == 1
    assert fit.predict([2, 8])[:, 0] % 360 == pytest.approx([336, 24], abs=2)


@pytest.mark.parametrize("size", [0.001, 1, 5000])
def test_survey_weights_of_any_size_give_honest_intervals(size, rng):
    y, is_high = two_groups(rng, high=10)
    weights = size * rng.lognormal(0, 0.5, 600) * (1 + is_high)
    mix = fit_mixture(y, sample_weight=weights, order="mean")
    share, rows = np.average(is_high, weights=weights), weights.sum() ** 2 / (weights @ weights)
    assert mix.weights == pytest.approx([1 - share, share], abs=0.005)
    assert mix.n_rows / mix.settings.design_effect == pytest.approx(rows, rel=0.01)
    error = np.sqrt(share * (1 - share) / rows)
    assert np.ptp(mix.weight_intervals[1]) == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_repeated_rows_make_no_curves_and_no_certainty(rng):
    x, noise = rng.uniform(0, 10, 300), two_groups(rng, n=300)[0]
    once = fit_regression(x, x + noise)
    repeated = fit_regression(np.repeat(x, 10), np.repeat(x + noise, 10))
    weighted = fit_regression(x, x + noise, sample_weight=np.full(300, 10))
    for fit in (repeated, weighted):
        assert (fit.n_components, fit.settings.design_effect) == (2, 10)
        assert np.array(fit.band([5])) == pytest.approx(np.array(once.band([5])), abs=0.02)


def test_a_histograms_counts_are_counts(rng):
    centres, counts = np.unique(np.round(two_groups(rng, n=20_000)[0] * 4) / 4, return_counts=True)
    mix = fit_mixture(centres, sample_weight=counts)
    assert (mix.n_components, mix.settings.design_effect) == (2, 1)
    assert np.ptp(mix.mean_intervals[0]) == pytest.approx(2 * 1.96 / np.sqrt(14_000), rel=0.2)


@pytest.mark.parametrize(("rows", "far", "sd"), [(15_000, 15, 0.5), (1000, 50, 8)])
def test_a_tight_or_sizeable_far_group_is_a_group(rows, far, sd, rng):
    mix = fit_mixture(np.r_[rng.normal(0, 1, rows), rng.normal(80, sd, far)])
    assert mix.weights * mix.n_rows == pytest.approx([rows, far], abs=2)
    assert mix.means == pytest.approx([0, 80], abs=sd / 2)


def test_a_valley_parts_groups_whatever_lies_far_away(rng):
    mix = fit_mixture(np.r_[two_groups(rng, high=5)[0], rng.normal(200, 1, 100)])
    assert mix.means == pytest.approx([0, 5, 200], abs=0.3)
    assert 2 in [candidate.n_components for candidate in mix.candidates]


def test_with_no_valley_the_simplest_shapes_are_taken(rng):
    mix = fit_mixture(
        np.r_[rng.normal(163, 6.5, 2000), rng.normal(176, 6.5, 2000)], 2, order="mean"
    )
    assert mix.means == pytest.approx([163, 176], abs=1.5)
    assert "not_separated" in codes(mix)


def test_cut_points_and_quantiles_have_intervals_that_cover():
    cut, limit, covered = 2.25 + np.log(7 / 3) / 4.5, norm.ppf(0.975), []
    for seed in range(20):
        mix = fit_mixture(two_groups(np.random.default_rng(seed), high=4.5)[0], 2)
        found = np.array([mix.cut_points[0].interval, mix.quantile_intervals(0.975)[0]])
        covered.append((found[:, 0] < [cut, limit]) & ([cut, limit] < found[:, 1]))
        assert np.ptp(found, axis=1).max() < 1
    assert np.sum(covered, axis=0).min() >= 17


def test_a_band_between_two_values_of_x_stays_near_them(rng):
    x = np.tile([0.0, 1.0], 150)
    lower, upper = fit_regression(x, 2 * x + two_groups(rng, n=300)[0], 2).band([0.5])
    assert np.all((lower < [1, 7]) & (upper > [1, 7])) and np.all(upper - lower < 2)


def test_a_column_of_yes_and_no_is_two_groups():
    mix = fit_mixture(np.arange(300) < 90)
    assert np.r_[mix.weights, mix.means] == pytest.approx([0.7, 0.3, 0, 1], abs=0.01)


@pytest.mark.parametrize(
    ("record", "limits"),
    [(lambda y: np.minimum(y, 8), (None, 8)), (lambda y: np.maximum(y - 3, 0) + 3, (3, None))],
    ids=["saturation", "detection"],
)
@pytest.mark.parametrize("is_given", [False, True])
def test_a_line_goes_on_past_a_limit(record, limits, is_given, rng):
    x = rng.uniform(0, 10, 400)
    fit = fit_regression(
        x, record(x + rng.normal(0, 0.5, 400)), limits=limits if is_given else None
    )
    assert (fit.n_components, fit.settings.limits, fit.background.rows) == (1, limits, 0)
    assert fit.predict([1, 9])[:, 0] == pytest.approx([1, 9], abs=0.3)


@pytest.mark.parametrize("limits", [None, (0, None)])
def test_zeros_that_continue_a_curve_are_a_limit(limits, rng):
    x = rng.uniform(0, 10, 400)
    fit = fit_regression(x, np.maximum(x / 2 - 2 + rng.normal(size=400), 0), limits=limits)
    assert (fit.n_components, fit.settings.limits) == (1, (0, None))
    assert fit.predict([1, 8])[:, 0] == pytest.approx([-1.5, 2], abs=0.4)


def test_a_pile_at_a_limit_is_no_repeat(rng):
    x, y = rng.integers(0, 10, 160), np.maximum(rng.lognormal(0, 1, 160).round(1), 0.5)
    assert fit_regression(x, y, 1).settings.design_effect == 1


def test_angles_all_round_the_circle_are_one_group(rng):
    mix = fit_mixture(np.degrees(rng.vonmises(1, 1, 1000)) % 360, period=360)
    assert mix.n_components == 1
    assert mix.quantile(0.5) % 360 == pytest.approx(57, abs=15)


def test_scatter_goes_to_the_background(rng):
    mix = fit_mixture(np.r_[two_groups(rng, high=10, n=900)[0], rng.uniform(-10, 25, 30)])
    assert mix.means == pytest.approx([0, 10], abs=0.15)
    assert mix.predict_labels([-8, 20]).tolist() == [-1, -1]


def test_normal_shapes_can_be_asked_for(rng):
    y = np.r_[rng.normal(0, 1, 1500), rng.normal(2.5, 2, 1000)]
    mix = fit_mixture(y, shape="normal", order="mean")
    assert [len(group.masses) for group in mix.components] == [1, 1]
    assert mix.means == pytest.approx([0, 2.5], abs=0.3)
    assert fit_mixture(y).n_components == 1
    fit = fit_regression(x := rng.random(500), x + rng.exponential(size=500), 1, shape="normal")
    assert len(fit.parameters.noises[0].masses) == 1


@pytest.mark.parametrize("option", [{"scale": "log"}, {"limits": (0, None)}, {"period": 360}])
def test_the_papers_method_takes_plain_values(option, rng):
    with pytest.raises(InputError, match=next(iter(option))):
        fit_mixture(rng.random(100), method="minimum_distance", **option)


def test_true_zeros_beside_a_curve_in_logs_are_a_curve(rng):
    x, is_zero = rng.uniform(0, 5, 400), np.arange(400) < 140
    fit = fit_regression(x, np.where(is_zero, 0, np.exp(x + rng.normal(0, 0.4, 400))))
    assert fit.settings.scale == "log" and fit.weights == pytest.approx([0.65, 0.35], abs=0.02)


def test_a_deep_limit_under_two_curves_is_no_curve():
    model = CURVES["skewed noise"]
    x, y = model.columns(3000, seed=3)
    fit = fit_regression(x, y.clip(-1, 2), 2)
    assert fit.settings.limits == (-1, 2) and error_of(model, fit) < 0.05


def test_a_mean_on_the_log_scale_is_not_swamped_by_a_tail_past_the_rows():
    heavy = Shape(np.array([0, 0, -2, -1, 0, 0.3]), n_bells=1).atoms
    family = Continuous(Scale("log"), 0, 1, (-5, 5))
    assert 1 < family.mean(np.zeros(1), np.ones(1), heavy)[0] < 3
