"""The fit's fast steps, against slow and obvious ones."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.models import CURVES
from scipy import optimize, stats

from unbraid.fitting.binning import MOST_ROWS, thinned
from unbraid.fitting.em import begin, climb
from unbraid.fitting.frame import frames
from unbraid.fitting.moves.swaps import untangled
from unbraid.fitting.problems import problem_of
from unbraid.fitting.sample import Sample
from unbraid.fitting.shapes import Histogram, ShapeFit, grown, single
from unbraid.fitting.solve import Prior, Quadratic, solve
from unbraid.fitting.state import Part
from unbraid.fitting.valleys import valleys
from unbraid.model.families import Continuous
from unbraid.model.scale import Scale
from unbraid.model.shape import Atoms
from unbraid.model.terms import Level, Line, Spline, columns
from unbraid.options import RegressionOptions

PLAIN = Continuous(Scale(), 0, 1, (-5, 5))


def histogram(values):
    counts, edges = np.histogram(values, 80)
    return Histogram(PLAIN, PLAIN.between(edges[:-1], edges[1:], counts + 0.0).select(counts > 0))


@pytest.mark.parametrize("curve", [np.sin, np.abs, np.negative])
def test_the_evidence_is_the_gaussian_marginal_likelihood_at_its_best_prior(curve):
    x, terms = np.linspace(0, 1, 80), (Level(0, 2), Line(0, 4), Spline.on(np.linspace(0, 1, 13)))
    y, basis = curve(6 * x - 3) + np.random.default_rng(0).normal(0, 0.1, 80), columns(terms, x)
    quadratic = Quadratic((basis @ basis.T)[None] / 0.01, (basis @ y)[None] / 0.01)
    prior = Prior.chosen(terms, quadratic, (2, 3, 4), corners=True)

    def slow(root):
        covariance = basis.T @ root @ root.T @ basis + 0.01 * np.eye(80)
        return (
            stats.multivariate_normal.logpdf(y, cov=covariance) - stats.norm.logpdf(y, 0, 0.1).sum()
        )

    (root,) = prior.root
    assert solve(quadratic, prior).evidence[0] + prior.cost.sum() == pytest.approx(slow(root))
    for factor in (0.5, 2):
        assert slow(root * np.r_[1, 1, [factor] * 13, 1, 1, 1]) <= slow(root)
    assert (root[2:, :-1].any(), root[:, -1].any()) == (curve is np.sin, curve is np.abs)


def test_a_shape_climbs_to_the_mode_that_scipy_finds():
    rows = histogram(stats.gamma.rvs(4, size=3000, random_state=0))
    fit = grown(single(rows, 0.01)).climbed()

    def loss(parameters):
        return -ShapeFit(rows, replace(fit.shape, parameters=parameters), fit.stray).objective

    assert len(fit.shape.starts) > 1
    assert -optimize.minimize(loss, fit.shape.parameters).fun < fit.objective + 0.3


def test_gaussian_rows_get_one_piece():
    assert grown(
        single(histogram(stats.norm.rvs(size=3000, random_state=0)), 0.01)
    ).shape.is_gaussian


def test_a_valley_must_be_both_certain_and_deep():
    def clarity(gap, rows):
        found = valleys(Atoms(np.log([0.5, 0.5]), np.array([0.0, gap]), np.ones(2)), rows)
        assert all(y == pytest.approx(gap / 2, abs=0.3) for y, _ in found)
        return [clarity for _, clarity in found]

    assert clarity(1.9, 1e6) == []
    assert clarity(3, 30)[0] < 0 < clarity(3, 1e4)[0] == clarity(3, 1e6)[0] < clarity(6, 1000)[0]


def test_cells_keep_counts_and_means():
    x, y = CURVES["crossing"].columns(3 * MOST_ROWS)
    (frame,) = frames(Sample(y, x), RegressionOptions())
    cells = frame.data(Sample(y, x))
    assert cells.size == len(y) > len(cells) and (np.diff(cells.x) > -1e-8).all()
    assert cells.counts @ frame.family.inverse(cells.y) == pytest.approx(y.sum())


def test_thinning_is_out_of_step_with_a_cycle():
    week = PLAIN.read(np.arange(28_000) % 7 + 0.0, np.ones(28_000))
    assert np.bincount(thinned(week, 4000).y.astype(int)) == pytest.approx(4000 / 7, rel=0.15)


def test_a_swap_undoes_a_wrong_turn_that_em_keeps():
    rng = np.random.default_rng(0)
    x, rising = np.sort(rng.random(1500)), rng.random(1500) < 0.65
    sample = Sample(np.where(rising, 1, -1) * (4 * x - 2) + rng.normal(0, 0.15, 1500), x)
    (frame,) = frames(sample, RegressionOptions())
    problem = problem_of(frame, frame.data(sample), RegressionOptions(), lambda: None)
    bounced = climb(begin(problem, np.array([sample.y > 0, sample.y <= 0]) + 0.0, Part.NONE), 5)
    assert np.sort(bounced.model.weights) == pytest.approx([0.5, 0.5], abs=0.04)
    assert np.sort(untangled(bounced).model.weights) == pytest.approx([0.35, 0.65], abs=0.03)
