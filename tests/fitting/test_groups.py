"""The default mixture fit, on data with known truth."""

import numpy as np
import pytest
from benchmarks.models import GROUPS, Groups
from benchmarks.scoring import error_of
from scipy import stats

import unbraid


def codes(fit):
    return {warning.code for warning in fit.warnings}


def two_normals(gap, n, seed=0):
    return Groups([stats.norm(), stats.norm(gap)], [0.6, 0.4]).sample(n, seed)


@pytest.mark.parametrize("name", GROUPS)
def test_groups_of_any_shape_are_counted_and_fitted(name):
    model = GROUPS[name]
    fits = [unbraid.fit_mixture(model.sample(5000, seed)) for seed in range(3)]
    assert [fit.n_components for fit in fits] == [len(model.weights)] * 3
    assert np.median([error_of(model, fit) for fit in fits]) < 0.1
    assert not codes(fits[0]) & {"not_separated", "fewer_components", "not_converged"}


@pytest.mark.parametrize(
    "one", [stats.norm(), stats.uniform(), stats.expon(), stats.lognorm(1), stats.t(3)]
)
def test_one_group_is_one_and_cutting_it_is_a_guess(one):
    y, grid = one.rvs(3000, random_state=0), one.ppf(np.linspace(0.001, 0.999, 2000))
    fit = unbraid.fit_mixture(y)
    assert fit.n_components == 1 and fit.candidates[1].score < 0
    assert np.trapezoid(np.abs(fit.component_pdf(grid)[:, 0] - one.pdf(grid)), grid) < 0.05
    forced = unbraid.fit_mixture(y, 2)
    assert forced.n_components == 2
    assert {"fewer_components", "not_separated"} <= codes(forced)


def test_six_groups():
    model = Groups([stats.norm(m) for m in (0, 5, 11, 16, 24, 30)], np.arange(9, 3, -1) / 39)
    fit = unbraid.fit_mixture(model.sample(4000))
    assert np.sort(fit.means) == pytest.approx([0, 5, 11, 16, 24, 30], abs=0.2)


def test_overlapping_normals_keep_their_tails():
    fit = unbraid.fit_mixture(two_normals(3, 20_000))
    assert fit.means == pytest.approx([0, 3], abs=0.06) and not fit.warnings
    (cut,) = fit.cut_points
    assert (cut.below, cut.above) == (0, 1)
    assert cut.y == pytest.approx(1.5 + np.log(1.5) / 3, abs=0.05)
    assert fit.predict_proba([cut.y])[0] == pytest.approx(0.5, abs=1e-3)
    assert (fit.separation.gap, fit.separation.ratio) == pytest.approx((3, 3), abs=0.1)
    assert "not_separated" in codes(unbraid.fit_mixture(two_normals(1.5, 20_000), 2))


def test_a_narrow_group_within_a_wide_one():
    fit = unbraid.fit_mixture(
        Groups([stats.norm(0, 3), stats.norm(2, 0.05)], [0.8, 0.2]).sample(3000)
    )
    assert [c.sd for c in fit.components] == pytest.approx([3, 0.05], rel=0.1)
    assert [(cut.below, cut.above) for cut in fit.cut_points] == [(0, 1), (1, 0)]


def test_twenty_rows_give_plain_shapes():
    fits = [unbraid.fit_mixture(two_normals(8, 20, seed), 2) for seed in range(10)]
    assert all(abs(np.ptp(fit.means) - 8) < 1.5 for fit in fits)
    assert np.mean([len(c.atoms) == 1 for fit in fits for c in fit.components]) >= 0.8


@pytest.mark.parametrize(
    "strays", [[1e9], [-999] * 600, [25.0], np.random.default_rng(1).uniform(-60, 60, 80)]
)
def test_strays_are_flagged_and_change_nothing(strays):
    y = two_normals(6, 2000)
    clean, dirty = unbraid.fit_mixture(y), unbraid.fit_mixture(np.r_[y, strays])
    assert dirty.weights == pytest.approx(clean.weights, abs=0.015)
    assert dirty.means == pytest.approx(clean.means, abs=0.1)
    assert "outliers" in codes(dirty) and "outliers" not in codes(clean)
    assert np.mean(dirty.predict_labels(strays) == -1) > 0.7
    assert np.mean(dirty.predict_labels(y) == -1) < 0.005


@pytest.mark.parametrize("rounded_share", [1.0, 0.4])
def test_rounding_and_heaping_give_no_comb(rounded_share):
    model = Groups([stats.norm(), stats.norm(6)], [0.6, 0.4])
    y = model.sample(20_000)
    rounded = np.random.default_rng(1).random(len(y)) < rounded_share
    fit = unbraid.fit_mixture(np.where(rounded, y.round(), y))
    assert fit.n_components == 2 and error_of(model, fit) < 0.05


@pytest.mark.parametrize("rest", [stats.expon(), stats.poisson(5), stats.norm(0.5)])
def test_a_point_mass_is_a_group(rest):
    fit = unbraid.fit_mixture(np.r_[np.zeros(600), rest.rvs(1400, random_state=0)])
    assert fit.weights == pytest.approx([0.7, 0.3], abs=0.02)
    assert fit.means == pytest.approx([rest.mean(), 0], abs=0.2)


@pytest.mark.parametrize("method", ["likelihood", "minimum_distance"])
def test_two_repeated_values(method):
    fit = unbraid.fit_mixture([1, 2], method=method, sample_weight=[600, 400])
    assert fit.weights == pytest.approx([0.6, 0.4], abs=0.005)
    assert fit.means == pytest.approx([1, 2], abs=0.01)


def test_the_previews_bars_hold_whole_steps_of_rounded_values():
    y = (7 * two_normals(5, 500)).round()
    preview = unbraid.fit_mixture(y).preview
    assert preview.edges % 1 == pytest.approx(0.5)
    assert preview.counts.tolist() == np.histogram(y, preview.edges)[0].tolist()
    assert preview.counts.sum() == 500


def test_two_plain_peaks_are_two_groups_even_if_their_valley_is_slight():
    y = np.random.default_rng(0).normal(size=2000) + 2.8 * (np.arange(2000) < 700)
    assert unbraid.fit_mixture(y).weights == pytest.approx([0.65, 0.35], abs=0.03)


@pytest.mark.parametrize("seed", [4, 5])
def test_a_bump_under_a_group_is_not_cut_off_before_a_group_beside_it(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[rng.normal(0, 1, 700), rng.normal(-1, 0.25, 110), rng.normal(3.6, 0.6, 50)]
    assert unbraid.fit_mixture(y, 2).predict_labels([-1, 0, 3.6]).tolist() == [0, 0, 1]
