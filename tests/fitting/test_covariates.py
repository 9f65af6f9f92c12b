"""Several covariates, their coefficients, and subjects."""

import numpy as np
import pytest
from scipy.special import expit

from unbraid import InputError, fit_regression

N = 800
RNG = np.random.default_rng(0)
X = {
    "own": RNG.uniform(0, 1, N),
    "common": RNG.uniform(0, 10, N),
    "wave": RNG.uniform(0, 6, N),
    "idle": RNG.normal(0, 1, N),
    "arm": RNG.choice(["a", "b", "c"], N),
}
IS_HIGH = np.arange(N) >= 0.65 * N
NOISE = RNG.normal(0, 0.5, N)


def surfaces(x):
    """(n, 2)"""
    common = 0.5 * x["common"] + np.sin(x["wave"]) + np.where(np.equal(x["arm"], "c"), 1.5, 0)
    return np.column_stack([common + 2 * x["own"], common + 8 - 3 * x["own"]])


Y = np.where(IS_HIGH, *surfaces(X).T[::-1]) + NOISE


@pytest.fixture(scope="module")
def fit():
    return fit_regression(X, Y, 2)


def forms(fit):
    return {effect.term: (effect.form, effect.shared) for effect in fit.effects}


def test_the_data_choose_the_form_of_each_effect(fit):
    assert fit.warnings == []
    found = forms(fit)
    assert found.pop("idle")[0] == "absent"
    assert found == {
        "own": ("line", False),
        "common": ("line", True),
        "wave": ("curve", True),
        "arm": ("levels", True),
    }
    assert not any(effect.in_weights for effect in fit.effects)


def test_surfaces_and_a_curved_effect_are_near_the_truth(fit):
    lower, upper = fit.band(X)
    assert np.sqrt(np.mean((fit.predict(X) - surfaces(X)) ** 2)) < 0.09
    assert np.mean((lower < surfaces(X)) & (surfaces(X) < upper)) > 0.85
    wave = fit.effects[2]
    true = np.sin(wave.grid) - np.sin(np.median(X["wave"]))
    assert wave.values[:, 0] == pytest.approx(true, abs=0.2)


def test_coefficients_have_the_errors_of_least_squares_when_labels_are_plain(fit):
    table = {(c.term, c.level, c.component): c for c in fit.coefficients if c.term != "intercept"}
    true = {
        ("own", None, 0): 2,
        ("own", None, 1): -3,
        ("common", None, None): 0.5,
        ("arm", "b", None): 0,
        ("arm", "c", None): 1.5,
    }
    assert table.keys() == true.keys()
    assert all(abs(c.estimate - true[key]) < 3 * c.standard_error for key, c in table.items())
    least = 0.5 / np.sqrt(N) / X["common"].std()
    assert table["common", None, None].standard_error == pytest.approx(least, rel=0.15)


def test_a_new_level_gets_the_mean_and_a_missing_value_no_answer(fit):
    rows = {name: np.repeat(column[:1], 5) for name, column in X.items()}
    rows["arm"] = ["a", "b", "c", "new", None]
    heights = fit.predict(dict(reversed(rows.items())))
    assert heights[3] == pytest.approx(heights[:3].mean(axis=0))
    assert np.isnan(heights[4]).all()
    assert fit.in_range(rows)[:, 0].tolist() == [True, True, True, False, False]
    assert fit.predict_labels(rows, np.full(5, heights[0, 0]))[4] == -1


def test_samples_follow_the_fit(fit):
    y, labels = fit.sample(X, seed=1)
    residuals = y - fit.predict(X)[np.arange(N), labels]
    assert (labels.mean(), residuals.mean(), residuals.std()) == pytest.approx(
        (0.35, 0, 0.5), abs=0.05
    )
    assert np.array_equal(y, fit.sample(X, seed=1)[0])


def test_the_number_of_surfaces_is_found():
    x = {"own": X["own"][::3], "arm": X["arm"][::3]}
    y = 2 * x["own"] + (x["arm"] == "c") + (5 * IS_HIGH + NOISE)[::3]
    assert fit_regression(x, y).weights == pytest.approx([0.65, 0.35], abs=0.01)


def test_the_caller_can_fix_the_forms():
    x = {"own": X["own"], "wave": X["wave"], "site": np.arange(N) % 3}
    fixed = {"linear": ["wave"], "shared": ["own"], "categorical": ["site"], "weights_on": ["own"]}
    y = 10 * IS_HIGH + X["own"] * (1 + IS_HIGH) + np.sin(X["wave"]) + (x["site"] == 1) + NOISE
    fit = fit_regression(x, y, 2, **fixed)
    assert [effect.form for effect in fit.effects] == ["line", "line", "levels"]
    assert fit.effects[0].shared
    assert [effect.in_weights for effect in fit.effects] == [True, False, False]


def test_weights_follow_a_covariate():
    is_high = np.random.default_rng(1).random(N) < expit(1.5 * X["idle"] - 1)
    fit = fit_regression({"own": X["own"], "idle": X["idle"]}, X["own"] + 4 * is_high + NOISE, 2)
    assert [effect.in_weights for effect in fit.effects] == [False, True]
    shares = fit.predict_weights({"own": [0.5, 0.5], "idle": [-1, 1]})[:, 1]
    assert shares == pytest.approx(expit([-2.5, 0.5]), abs=0.06)


def test_a_date_has_a_coefficient_for_one_day():
    days = np.arange(N) % 100
    x = {"day": np.datetime64("2024-01-01") + days, "treated": X["own"] > 0.5}
    fit = fit_regression(x, 0.05 * days + 2 * x["treated"] + NOISE, 1)
    found = {(c.term, c.level): c.estimate for c in fit.coefficients[1:]}
    assert found == pytest.approx({("day", None): 0.05, ("treated", "True"): 2}, rel=0.05)


def test_counts_take_several_covariates():
    rates = np.exp(X["own"] + 0.1 * X["common"] + 2 * IS_HIGH)
    y = np.random.default_rng(1).poisson(3 * rates)
    x = {"own": X["own"], "common": X["common"]}
    fit = fit_regression(x, y, 2, exposure=np.full(N, 3), linear=list(x))
    found = [c.estimate for c in fit.coefficients]
    assert found == pytest.approx([0, 2, 1, 0.1], abs=0.08)


@pytest.mark.parametrize(
    ("extra", "code"),
    [
        (np.ones(N), "constant_column"),
        (X["own"] * 100 + 3, "duplicate_column"),
        (np.char.upper(X["arm"]), "duplicate_column"),
        ([f"patient {i}" for i in range(N)], "too_many_levels"),
    ],
)
def test_a_useless_covariate_is_refused_by_name(extra, code):
    with pytest.raises(InputError, match="extra") as caught:
        fit_regression(X | {"extra": extra}, Y)
    assert (caught.value.code, caught.value.column) == (code, "extra")


@pytest.mark.parametrize(
    ("shape", "options", "code"),
    [
        ((30, 20), {}, "too_few_rows"),
        ((N, 51), {}, "too_many_columns"),
        ((N, 2), {"linear": ["age"]}, "unknown_column"),
    ],
)
def test_covariates_must_suit_the_rows_and_the_options(shape, options, code):
    with pytest.raises(InputError) as caught:
        fit_regression(np.random.default_rng(1).random(shape), Y[: shape[0]], **options)
    assert caught.value.code == code


def trajectories(subjects, fast_share=0.0):
    """Each subject has a level and a slope of its own, around 1, or around 4 if it is fast."""
    rng = np.random.default_rng(2)
    subject, week = np.repeat(np.arange(subjects), 6), np.tile(np.arange(6.0), subjects)
    is_fast = subject < fast_share * subjects
    levels, slopes = rng.normal(0, [[2], [0.4]], (2, subjects))[:, subject]
    y = levels + (1 + 3 * is_fast + slopes) * week + rng.normal(0, 0.3, len(week))
    return week, y, subject, is_fast


def test_one_population_of_trajectories_is_one_class():
    week, y, subject, _ = trajectories(80)
    fit = fit_regression(week, y, group=subject)
    [slope] = [c for c in fit.coefficients if c.term == "x"]
    assert fit.n_components == 1 and slope.lower < 1 < slope.upper
    assert slope.standard_error == pytest.approx(0.4 / np.sqrt(80), rel=0.25)


def test_two_classes_of_trajectories_keep_their_subjects_whole():
    week, y, subject, is_fast = trajectories(80, 0.25)
    fit = fit_regression(week, y, group=subject)
    assert fit.weights == pytest.approx([0.75, 0.25], abs=0.01) and fit.warnings == []
    assert np.array_equal(fit.predict_labels(week, y, group=subject), is_fast)


def test_too_few_subjects_are_warned_of():
    week, y, subject, _ = trajectories(12, 0.5)
    assert "few_subjects" in [w.code for w in fit_regression(week, y, 2, group=subject).warnings]


def test_surfaces_that_cross_along_one_covariate_take_no_wrong_turn():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x, label = rng.random((3000, 2)), rng.choice(3, 3000, p=[0.38, 0.32, 0.3])
        truth = np.c_[0 * x[:, 0], 1 - 2 * np.sin(3 * x[:, 0]), 4 - 7 * x[:, 0]] + 2 * x[:, 1:]
        fit = fit_regression(x, truth[np.arange(3000), label] + rng.normal(0, 0.2, 3000), 3)
        errors = np.abs(fit.predict(x)[:, :, None] - truth[:, None]).mean(axis=0)
        assert errors.min(axis=0).max() < 0.05
