"""Words and pictures for values as they are recorded: on scales, at limits, or counted."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection

from unbraid import InputError, fit_mixture, fit_regression
from unbraid.display.rows import read
from unbraid.display.summary import summarize

N = 400
RNG = np.random.default_rng(0)
HIGH, X, NOISE = RNG.random(N) < 0.4, RNG.uniform(0, 10, N), RNG.normal(size=N)
TRIALS = RNG.integers(20, 60, N)
SUCCESSES = RNG.binomial(TRIALS, 0.15 + 0.5 * HIGH)


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def dots(axes):
    drawn = [own.get_offsets() for own in axes.collections if isinstance(own, PathCollection)]
    return np.concatenate(drawn)


def test_log_axes_keep_zeros_in_sight():
    x, y = np.exp(X), np.where(HIGH, 0, np.exp(0.5 * X + 0.4 * NOISE))
    fit = fit_regression(x, y, 2, scale="log")
    axes = fit.plot(x, y).axes[0]
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    zero = next(tick for tick in axes.get_yticklabels() if tick.get_text() == "0")
    assert (dots(axes)[:, 1] == zero.get_position()[1]).sum() == HIGH.sum()
    assert "y is fitted on a log scale" in fit.summary()


def test_densities_on_a_logit_axis_have_their_weights_as_areas():
    fit = fit_mixture(100 / (1 + np.exp(3 - 6 * HIGH - 0.8 * NOISE)), 2, scale="logit")
    lines = [line.get_xydata().T for line in fit.plot().axes[0].lines[:2]]
    areas = [np.trapezoid(heights, np.log(y / (100 - y))) for y, heights in lines]
    assert areas == pytest.approx(fit.weights, abs=0.005)


def test_successes_are_drawn_as_shares_beside_the_bars_that_the_fit_expects():
    fit = fit_mixture(SUCCESSES, trials=TRIALS)
    assert [cut.y for cut in fit.cut_points] == pytest.approx([0.38], abs=0.04)
    axes = fit.plot(SUCCESSES, trials=TRIALS).axes[0]
    heights, edges, _ = axes.patches[0].get_data()
    assert edges[0] >= 0 and edges[-1] <= 1
    excess = np.cumsum((axes.lines[2].get_ydata() - heights) * np.diff(edges))
    assert np.abs(excess).max() < 0.05
    assert "successes out of trials" in fit.summary()
    counted = summarize(fit, read(fit, (SUCCESSES,), trials=TRIALS)).table["rows"]
    assert counted == list(map(str, np.bincount(fit.predict_labels(SUCCESSES, trials=TRIALS))))
    with pytest.raises(InputError, match="Give trials="):
        fit.plot(SUCCESSES)


def test_counts_are_drawn_as_rates():
    counts = np.random.default_rng(1).poisson(TRIALS * np.exp(0.1 * X))
    fit = fit_regression(X, counts, 1, exposure=TRIALS)
    assert fit.quantile([5], 0.5) == pytest.approx(np.exp(0.5), rel=0.03)
    for figure in (fit.plot(X, counts, exposure=TRIALS), fit.plot()):
        assert dots(figure.axes[0])[:, 1].mean() == pytest.approx((counts / TRIALS).mean(), 0.02)


def test_angles_lie_on_the_opened_circle():
    angles = (20 * NOISE) % 360
    fit = fit_mixture(angles, period=360)
    figure = fit.plot(angles)
    assert np.ptp(figure.axes[0].get_xlim()) < 180
    assert "off the scale" not in {text.get_text() for text in figure.legends[0].get_texts()}
    assert "does not rule out several" in fit.summary()


def test_a_point_mass_is_a_stem_that_does_not_flatten_the_rest():
    fit = fit_mixture(np.where(HIGH, 0, 10 + 2 * NOISE), 2)
    assert summarize(fit).rows[1][-3:] == ("0", "0", "0")
    axes = fit.plot().axes[0]
    assert axes.get_ylim()[1] < 3 * axes.lines[0].get_ydata().max()
    assert f"{HIGH.mean():.1%} of rows" in {text.get_text() for text in axes.texts}


def test_limits_weights_and_cut_points_are_stated():
    weights = np.random.default_rng(2).uniform(100, 900, N)
    fit = fit_mixture((NOISE + 6 * HIGH).clip(-1), 2, sample_weight=weights, limits=(-1, None))
    text = " ".join(summarize(fit).findings)
    assert "Values at or below -1 are censored" in text
    assert f"worth {weights.sum() ** 2 / (weights @ weights):.0f} independent rows" in text
    low, high = fit.cut_points[0].interval
    assert f"(95% interval {low:.2f} to {high:.2f})" in text
