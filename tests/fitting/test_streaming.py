"""A fit from a draw and passes over all the rows is the fit to all the rows."""

import numpy as np
import pytest
from benchmarks.models import CURVES, SUBJECTS
from benchmarks.scoring import error_of

from unbraid import fit_mixture, fit_regression
from unbraid.fitting import curves, known, streaming

N = 42_000


def both_ways(monkeypatch, fit):
    streamed = fit()
    for module in (curves, known):
        monkeypatch.setattr(module, "MOST_ROWS", N)
    return streamed, fit()


def assert_alike(streamed, whole):
    width = np.ptp(whole.weight_intervals[0])
    assert streamed.weights == pytest.approx(whole.weights, abs=width / 10)
    assert np.ptp(streamed.weight_intervals[0]) == pytest.approx(width, rel=0.1)
    assert streamed.log_likelihood == pytest.approx(whole.log_likelihood, abs=15)
    assert streamed.n_rows == N and streamed.convergence.converged


def test_covariates_with_a_rare_level_and_strays(monkeypatch):
    rng = np.random.default_rng(0)
    x = {"dose": rng.random(N), "site": np.where(np.arange(N) < 40, "rare", "usual")}
    y = (
        np.where(rng.random(N) < 0.3, 4, 0)
        + x["dose"]
        + (x["site"] == "rare")
        + rng.normal(0, 0.3, N)
    )
    y[100:110] += np.arange(9, 49, 4)
    streamed, whole = both_ways(monkeypatch, lambda: fit_regression(x, y, 2, linear=["dose"]))
    assert_alike(streamed, whole)
    assert streamed.background.rows == np.sum(streamed.predict_labels(x, y) == -1) >= 10
    for ours, theirs in zip(streamed.coefficients, whole.coefficients, strict=True):
        assert ours.estimate == pytest.approx(theirs.estimate, abs=theirs.standard_error / 2)
        assert ours.standard_error == pytest.approx(theirs.standard_error, rel=0.3)


def test_a_draw_that_misleads_gives_way_to_all_the_rows(monkeypatch):
    monkeypatch.setattr(streaming, "_SEED", 0)  # It then holds only the lowest doses.
    rng = np.random.default_rng(0)
    x = {"dose": rng.random(N), "age": rng.random(N)}
    y = np.where(rng.random(N) < 0.3, 4, 0) + x["dose"] + rng.normal(0, 0.3, N)
    assert_alike(*both_ways(monkeypatch, lambda: fit_regression(x, y, 2, linear=list(x))))


def test_subjects_on_curves(monkeypatch):
    rng = np.random.default_rng(0)
    subject, x = rng.permutation(N) // 6, rng.random(N)
    y = (subject % 3 == 0) * 3 * x**2 + rng.normal(0, 0.3, N)[subject] + rng.normal(0, 0.3, N)
    streamed, whole = both_ways(monkeypatch, lambda: fit_regression(x, y, 2, group=subject))
    assert_alike(streamed, whole)
    assert np.abs((streamed.predict(whole.grid) - whole.curves) / whole.standard_errors).max() < 0.7


def test_subjects_in_one_column(monkeypatch):
    rng = np.random.default_rng(0)
    subject = np.arange(N) // 6
    y = (subject % 3 == 0) * 3 + rng.normal(0, 0.3, N)[subject] + rng.normal(size=N)
    streamed, whole = both_ways(monkeypatch, lambda: fit_mixture(y, 2, group=subject))
    assert_alike(streamed, whole)
    assert streamed.means == pytest.approx(whole.means, abs=np.ptp(whole.mean_intervals[0]) / 8)


def test_skewed_noise_does_not_move_the_curves_of_subjects():
    model = SUBJECTS["skewed noise"]
    assert error_of(model, fit_regression(**model.arguments(100_000), n_components=2)) < 0.007


@pytest.mark.parametrize("recorded", [lambda y: np.round(2 * y) / 2, lambda y: y.clip(-1, 2)])
def test_many_rounded_or_clipped_rows_are_gathered_into_cells(recorded):
    model = CURVES["skewed noise"]
    x, y = model.columns(300_000)
    fit = fit_regression(x, recorded(y), 2)
    assert error_of(model, fit) < 0.006 and fit.convergence.converged
