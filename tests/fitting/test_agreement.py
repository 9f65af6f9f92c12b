"""A saved fit, the fitter and the warnings all say the same of each row."""

import numpy as np
import pytest

import unbraid
from unbraid.fitting.estimate import Estimate

N = 300
RNG = np.random.default_rng(0)
SUBJECT = np.repeat(np.arange(60), 5)
IS_HIGH = SUBJECT % 3 == 0
X = np.sort(RNG.uniform(0, 10, N))[RNG.permutation(N)]
Y = 3.0 * IS_HIGH + RNG.normal(0, 1, N)
LABEL = np.where(SUBJECT < 9, np.where(IS_HIGH, "a", "b"), None)
SIZES = RNG.integers(10, 40, N)

OF_BOTH = {
    "plain": {},
    "by mean": {"y": -Y, "order": "mean"},
    "log": {"y": np.exp(Y), "scale": "log"},
    "logit": {"y": 1 / (1 + np.exp(-Y)), "scale": "logit"},
    "limits": {"y": Y.clip(-1, 4), "limits": (-1, 4)},
    "period": {"y": Y % 12, "period": 12},
    "rounded": {"y": np.round(Y)},
    "exposure": {"y": RNG.poisson(SIZES * (0.2 + 0.3 * IS_HIGH)), "exposure": SIZES},
    "trials": {"y": RNG.binomial(SIZES, 0.2 + 0.3 * IS_HIGH), "trials": SIZES},
    "sample_weight": {"sample_weight": SIZES / 7},
    "label": {"label": LABEL},
    "group": {"group": SUBJECT},
    "all that is known": {"group": SUBJECT, "label": LABEL, "sample_weight": SIZES / 7},
}
OF_CURVES = {
    "separate noise": {"noise": "separate"},
    "varying spread": {"varying_spread": True},
    "varying weights": {"varying_weights": True},
    "group and varying weights": {"group": SUBJECT, "varying_weights": True},
    "covariates": {"x": {"a": X, "b": SIZES, "c": SIZES % 2 == 0}, "group": SUBJECT},
}
COLUMNS = ("x", "y", "sample_weight", "group", "label", "exposure", "trials")


@pytest.fixture
def estimates(monkeypatch):
    """Those that fits are reported from."""
    seen, ordered = [], Estimate.in_order

    def watched(estimate):
        found = ordered(estimate)
        seen.append(found[0])
        return found

    monkeypatch.setattr(Estimate, "in_order", watched)
    return seen


def fitted(arguments):
    """The fit as it is read back, and its columns."""
    fit = (unbraid.fit_regression if "x" in arguments else unbraid.fit_mixture)(**arguments)
    columns = {name: arguments[name] for name in COLUMNS if name in arguments}
    return unbraid.from_json(fit.to_json()), columns


@pytest.mark.parametrize(
    "arguments",
    [pytest.param(given, id=f"groups, {name}") for name, given in OF_BOTH.items()]
    + [pytest.param({"x": X} | given, id=name) for name, given in (OF_BOTH | OF_CURVES).items()],
)
def test_a_saved_fit_has_the_fitters_posterior(arguments, estimates):
    fit, columns = fitted({"y": Y, "n_components": 2} | arguments)
    own, saved = estimates[0].state.posterior, fit.posterior(**columns)
    assert fit.parameters.posterior(own.data).mass == pytest.approx(own.mass, abs=1e-9)
    counts = columns.get("sample_weight", np.ones(N)) / fit.settings.design_effect
    mass = saved.probabilities.T * (1 - saved.outlier_score) * counts
    # The fitter holds its rows in another order, and one column's only as a histogram.
    slack = 1e-4 if "x" in columns else 1e-2
    assert mass.sum(axis=1) == pytest.approx(own.mass.sum(axis=1), rel=slack)
    sureness = (mass * saved.probabilities.T).sum(axis=1)
    assert sureness == pytest.approx((own.mass * own.probabilities).sum(axis=1), rel=slack)


def test_varying_weights_count_once_for_each_subject():
    rng = np.random.default_rng(1)
    subject = np.repeat(np.arange(200), 8)
    age = rng.uniform(0, 1, 200)[subject]
    is_high = rng.random(200)[subject] < 0.1 + 0.8 * age
    y = age + 1.2 * is_high + rng.normal(0, 1, len(age))
    fit = unbraid.fit_regression(age, y, 2, group=subject, varying_weights=True, order="mean")
    # Bayes' rule with the true parameters.
    evidence = np.bincount(subject, 1.2 * (y - age - 0.6))[subject]
    best = evidence + np.log((0.1 + 0.8 * age) / (0.9 - 0.8 * age)) > 0
    assert np.mean(fit.predict_labels(age, y, group=subject) == best) > 0.96


@pytest.mark.parametrize(
    "x", [{}, {"x": X}, {"x": {"a": X, "b": SIZES}}], ids=["groups", "curves", "covariates"]
)
@pytest.mark.parametrize(
    "known", [{}, {"label": LABEL}, {"group": SUBJECT}], ids=["", "label", "group"]
)
def test_the_warning_counts_the_rows_that_are_marked(x, known):
    y = Y + 3 * IS_HIGH
    y[[3, 100, 200, 250]] = [-12, 17, -999, 300]
    fit, columns = fitted({"y": y, "n_components": 2, **x, **known})
    marked = np.sum(fit.predict_labels(**columns) == -1)
    [message] = [warning.message for warning in fit.warnings if warning.code == "outliers"]
    assert marked == fit.background.rows == int(message.split()[0]) == 4
