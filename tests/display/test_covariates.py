"""Words and pictures for several covariates and for subjects."""

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure

from unbraid import fit_mixture, fit_regression
from unbraid.display.effects import draw_effects
from unbraid.display.rows import read
from unbraid.display.summary import summarize

RNG = np.random.default_rng(0)
HIGH, ARM = RNG.random(400) < 0.35, RNG.choice(["<b>", "a$b$"], 400)
X = {"dose": RNG.uniform(0, 10, 400), "arm": ARM, "junk": RNG.normal(size=400)}
Y = np.where(HIGH, 20 + X["dose"], -0.5 * X["dose"]) + 3 * (ARM == "a$b$") + RNG.normal(0, 0.3, 400)


@pytest.fixture(scope="module")
def fit():
    return fit_regression(X, Y, 2, shared=["arm"], linear=["dose"])


def dots(axes):
    return [own.get_offsets().T for own in axes.collections if isinstance(own, PathCollection)]


def test_the_summary_says_how_the_components_differ(fit):
    summary = summarize(fit)
    assert summary.headline == "2 components of y against dose, arm and junk, from 400 rows"
    assert summary.findings[:2] == [
        "The components differ in the effect of dose.",
        "The components share the effect of arm.",
    ]
    effects, coefficients = summary.more.values()
    assert (effects["in 0"][0][:5], effects["in 1"][0][:5]) == ("falls", "rises")
    row = coefficients["term"].index("arm = a$b$")
    assert coefficients["in"][row] == "all"
    assert float(coefficients["estimate"][row]) == pytest.approx(3, abs=0.1)


def test_a_panel_shows_one_effect_with_the_others_taken_out(fit):
    draw_effects(figure := Figure((8, 6)), fit, read(fit, (X, Y)))
    assert [axes.get_xlabel() for axes in figure.axes][:2] == ["dose", "arm"]
    (low_x, low_y), (high_x, high_y) = dots(figure.axes[0])
    assert len(high_x) == HIGH.sum()
    assert np.abs(np.r_[low_y + 0.5 * low_x, high_y - 20 - high_x]).max() < 1.3


def test_levels_stay_text_in_the_report(fit):
    assert b">a$b$</text>" in fit.image("svg")
    assert "arm = a$b$" in fit._repr_html_()
    assert "<b>" not in fit_regression({"arm": np.where(HIGH, "<b>", "0a")}, Y, 1).report()


def test_every_kind_of_fit_can_draw_on_the_callers_axes(fit, curves, groups):
    columns = fit_mixture({"first": Y, "second": Y + X["junk"]}, 2)
    figure = Figure()
    for own, axes in zip((fit, curves(), groups, columns), figure.subplots(4), strict=True):
        assert own.plot(ax=axes) is figure
        assert f"1: {own.weights[1]:.1%}" in axes.get_legend().get_texts()[1].get_text()
    assert [axes.get_xlabel() for axes in figure.axes][:3] == ["dose", "x", "y"]


def test_a_subjects_rows_are_joined_in_the_order_of_x(curves):
    x, y, group = [3, 1, 2, 8, 9, 7], [3, 1, 8, 2, 9, 7], ["a", "a", "b", "b", "c", None]
    curves().plot(x, y, group=group, ax=(axes := Figure().subplots()))
    (lines,) = (own for own in axes.collections if isinstance(own, LineCollection))
    assert [path.tolist() for path in lines.get_segments()] == [[[1, 1], [3, 3]], [[2, 8], [8, 2]]]
