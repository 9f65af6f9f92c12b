"""Counts, successes out of trials, and yes or no."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, poisson

from unbraid import InputError, fit_mixture, fit_regression

N = 600
IS_HIGH = np.arange(N) >= 0.7 * N


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def slopes(fit):
    return [c.estimate for c in fit.coefficients if c.term == "x"]


def test_small_counts_are_known_as_counts(rng):
    mix = fit_mixture(rng.poisson(np.where(IS_HIGH, 15, 2)))
    assert (mix.n_components, mix.settings.family) == (2, "count")
    assert mix.means == pytest.approx([2, 15], rel=0.08)
    counts = np.arange(200)
    assert mix.component_pdf(counts).sum(axis=0) == pytest.approx(1)
    true = 0.7 * poisson.pmf(counts, 2) + 0.3 * poisson.pmf(counts, 15)
    assert np.exp(mix.score_samples(counts)) == pytest.approx(true, abs=0.015)


def test_rates_are_for_one_unit_of_exposure(rng):
    days = rng.uniform(50, 400, N)
    events = rng.poisson(days * np.where(IS_HIGH, 0.12, 0.02))
    mix = fit_mixture(events, exposure=days)
    assert mix.means == pytest.approx([0.02, 0.12], rel=0.06)
    assert mix.predict_labels([10, 10], exposure=[500, 80]).tolist() == [0, 1]


def test_curves_of_rates(rng):
    x, days = rng.uniform(0, 10, N), rng.uniform(50, 400, N)
    events = rng.poisson(days * np.exp(-4 + 0.1 * x + 1.5 * IS_HIGH))
    fit = fit_regression(x, events, 2, exposure=days)
    assert fit.predict([5])[0] == pytest.approx(np.exp([-3.5, -2]), rel=0.06)
    assert slopes(fit) == pytest.approx([0.1] * len(slopes(fit)), abs=0.02) and slopes(fit)


def test_curves_of_counts_are_known_as_such(rng):
    x = rng.uniform(0, 5, N)
    fit = fit_regression(x, rng.poisson(np.exp(np.where(IS_HIGH, 2 + 0.4 * x, 0.5))), 2)
    assert fit.settings.family == "count"
    assert fit.predict([4])[0] == pytest.approx(np.exp([0.5, 3.6]), rel=0.08)


def test_successes_out_of_trials(rng):
    trials = rng.integers(20, 60, N)
    mix = fit_mixture(rng.binomial(trials, np.where(IS_HIGH, 0.65, 0.15)), trials=trials)
    assert mix.means == pytest.approx([0.15, 0.65], abs=0.015)
    chance = np.exp(mix.score_samples([6], trials=[40]))
    assert chance == pytest.approx(0.7 * binom.pmf([6], 40, 0.15), rel=0.1)


def test_curves_of_probabilities(rng):
    x = rng.uniform(-3, 3, N)
    successes = rng.binomial(25, expit(np.where(IS_HIGH, 1 - x, 1.5 * x)))
    fit = fit_regression(x, successes, 2, trials=np.full(N, 25))
    assert fit.predict([2])[0] == pytest.approx(expit([3, -1]), abs=0.03)
    assert slopes(fit) == pytest.approx([1.5, -1], abs=0.1)


def test_yes_or_no_gives_a_probability(rng):
    x = rng.uniform(-5, 5, N)
    fit = fit_regression(x, rng.random(N) < expit(1.5 * x))
    assert (fit.n_components, fit.settings.family) == (1, "binomial")
    assert fit.predict([-1, 1])[:, 0] == pytest.approx(expit([-1.5, 1.5]), abs=0.07)
    lower, upper = fit.band(np.linspace(-5, 5, 21))
    assert 0 < lower.min() < upper.max() < 1


@pytest.mark.parametrize("has_x", [False, True])
def test_overdispersion_is_noise_and_no_further_group(has_x, rng):
    x = rng.uniform(0, 1, N) * has_x
    y = rng.poisson(8 * np.exp(x) * rng.gamma(2, 1 / 2, N))
    fit = fit_regression(x, y) if has_x else fit_mixture(y)
    assert (fit.n_components, fit.background.rows) == (1, 0)
    mean = fit.predict([0.5])[0] / np.exp(0.5) if has_x else fit.means
    assert mean == pytest.approx([8], rel=0.08)


def test_overdispersed_shares_are_one_group(rng):
    mix = fit_mixture(rng.binomial(50, rng.beta(4, 6, N)), trials=np.full(N, 50))
    assert mix.means == pytest.approx([0.4], abs=0.02)


def test_extra_zeros_are_a_group(rng):
    mix = fit_mixture(rng.poisson(4, N) * ~IS_HIGH)
    assert mix.weights == pytest.approx([0.7, 0.3], abs=0.02)
    assert mix.means == pytest.approx([4, 0], abs=0.2)


def test_extra_zeros_are_a_curve(rng):
    x = rng.uniform(0, 1, N)
    fit = fit_regression(x, rng.poisson(4 * np.exp(x)) * ~IS_HIGH, 2)
    assert fit.weights == pytest.approx([0.7, 0.3], abs=0.02)
    assert fit.predict([0.5])[0] == pytest.approx([4 * np.exp(0.5), 0], abs=0.3)


def test_samples_of_counts_follow_their_exposure(rng):
    days = rng.uniform(50, 400, N)
    mix = fit_mixture(rng.poisson(days * np.where(IS_HIGH, 0.12, 0.02)), 2, exposure=days)
    events, labels = mix.sample(4000, seed=1, exposure=np.full(4000, 1000))
    assert [events[labels == k].mean() for k in (0, 1)] == pytest.approx(1000 * mix.means, rel=0.02)
    assert np.all(events % 1 == 0)


@pytest.mark.parametrize(
    ("arguments", "code", "field", "row"),
    [
        ({"y": [1.5, *range(19)], "family": "count"}, "not_a_count", "y", 1),
        ({"exposure": [1] * 19 + [0]}, "invalid_exposure", "exposure", 20),
        ({"trials": [18] * 20}, "too_many_successes", "y", 20),
        ({"trials": [20] * 20, "exposure": [1] * 20}, "invalid_option", "exposure", None),
        ({"exposure": [1] * 20, "scale": "log"}, "invalid_option", "exposure", None),
    ],
)
def test_what_cannot_be_a_count_is_refused(arguments, code, field, row):
    with pytest.raises(InputError) as caught:
        fit_mixture(**{"y": range(20)} | arguments)
    assert (caught.value.code, caught.value.field, caught.value.row) == (code, field, row)


def test_the_cut_point_is_where_the_label_changes(rng):
    mix = fit_mixture(rng.poisson(np.where(IS_HIGH, 20, 3)))
    [cut] = mix.cut_points
    assert mix.predict_labels([np.floor(cut.y), np.ceil(cut.y)]).tolist() == [0, 1]


@pytest.mark.parametrize("family", ["count", "binomial"])
def test_counted_subjects_have_levels_of_their_own(family):
    rng = np.random.default_rng(0)
    subject, x = np.arange(600) // 6, rng.random(600)
    links = x + rng.normal(0, 0.6, 100)[subject]
    if family == "count":
        fit = fit_regression(x, rng.poisson(5 * np.exp(links)), group=subject, family="count")
    else:
        y = rng.binomial(20, 1 / (1 + np.exp(-links)))
        fit = fit_regression(x, y, group=subject, trials=np.full(600, 20))
    assert fit.n_components == 1
    assert fit.parameters.subject_sd * fit.parameters.family.unit == pytest.approx(0.6, rel=0.2)


def test_answers_of_yes_or_no_sort_their_subjects():
    rng = np.random.default_rng(0)
    subject = np.arange(3000) // 20
    mix = fit_mixture(rng.random(3000) < np.where(subject < 50, 0.85, 0.15), group=subject)
    assert mix.settings.design_effect == 1
    assert np.r_[mix.weights, mix.means] == pytest.approx([2 / 3, 1 / 3, 0.15, 0.85], abs=0.03)


def test_extra_zeros_have_no_rate_and_no_coefficients():
    rng = np.random.default_rng(0)
    x = {"a": rng.random(1000), "b": rng.random(1000)}
    fit = fit_regression(x, rng.poisson(np.exp(x["a"] + x["b"])) * (rng.random(1000) < 0.7), 2)
    assert fit.weights == pytest.approx([0.7, 0.3], abs=0.04) and fit.predict(x)[:, 1].max() < 1e-9
    assert 1 not in {coefficient.component for coefficient in fit.coefficients}


def test_a_heavy_table_of_counts_has_the_curves_of_its_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 20, 30_000)
    y = rng.poisson(np.where(rng.random(30_000) < 0.6, 3 + x / 4, 30 - x / 2))
    cells, counts = np.unique([x, y], axis=1, return_counts=True)
    fit = fit_regression(*cells, sample_weight=counts)
    assert fit.weights == pytest.approx([0.6, 0.4], abs=0.01)
