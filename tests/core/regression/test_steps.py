"""Each fast step beside a slow, obvious version."""

import numpy as np
import pytest
from benchmarks.models import CURVES
from scipy import stats
from scipy.interpolate import BSpline

from unbraid.core.regression.expectation import Expectation
from unbraid.core.regression.gather import MOST_ROWS, gather
from unbraid.core.regression.likelihood.climb import begin, climb
from unbraid.core.regression.likelihood.model import Parts, Problem
from unbraid.core.regression.likelihood.smooth import Quadratic, Tuning, prior_root, scaled
from unbraid.core.regression.likelihood.swaps import untangle
from unbraid.core.regression.noise import Noise
from unbraid.core.regression.rows import Frame, Rows
from unbraid.core.regression.splines import Basis, Design
from unbraid.core.sample import Sample
from unbraid.results.density import Density

BASIS = Basis.of(np.linspace(0, 1, 201) ** 3, 14)


@pytest.mark.parametrize("n", [50, 8000])
def test_design_is_scipys(n):
    rng = np.random.default_rng(0)
    x, weights = np.r_[0, rng.random(n - 2), 1], rng.random((2, n))
    design, matrix = Design(BASIS, x), BSpline.design_matrix(x, BASIS.knots, 3).toarray()
    assert np.allclose(design.evaluate(np.eye(14)), matrix.T)
    assert np.allclose(design.project(weights), weights @ matrix)
    assert np.allclose(design.gram(weights), [matrix.T * row @ matrix for row in weights])
    assert np.allclose(matrix @ BASIS.sites, x)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_evidence_is_the_gaussian_marginal_likelihood(order):
    rng = np.random.default_rng(1)
    x = rng.random(60)
    y, matrix = 3 * np.sin(6 * x) + rng.normal(size=60), BASIS.at(x).T
    roots = prior_root(BASIS, 1.5, 3, order)[None]
    tuning = Tuning.of(Quadratic((matrix.T @ matrix)[None], (y @ matrix)[None]), roots)
    slow = []
    for variance in tuning.variances[0, 1:20]:
        factor = matrix @ scaled(roots, np.array([variance]))[0]
        slow.append(stats.multivariate_normal.logpdf(y, cov=factor @ factor.T + np.eye(60)))
    assert np.allclose(np.diff(tuning.evidence[0, 1:20]), np.diff(slow), atol=1e-6)


def test_noise_gives_the_density_and_its_score():
    skewed = Density(atoms=[-1, 0.5], masses=[0.3, 0.7], sigmas=[0.4, 0.9])
    plain = Density(atoms=[0], masses=[1], sigmas=[0.5])
    z = np.linspace(-3, 3, 20_001)
    density, score, _ = Noise.of([skewed, plain]).evaluate(np.array([z, z]))
    assert np.allclose(density, [skewed.pdf(z), plain.pdf(z)])
    assert np.allclose(score[:, 1:-1], -np.gradient(np.log(density), z, axis=1)[:, 1:-1], atol=1e-4)


def test_a_groups_likelihood_integrates_its_offset_out():
    y, heights = np.array([0.3, 0.9, 0.5]), np.array([[0.0, 0.1, 0.2], [1.0, 1.0, 1.0]])
    rows = Rows(np.arange(3.0), y, np.ones(3), group=np.zeros(3, dtype=int))
    noise = Noise(np.zeros((1, 1)), np.ones((1, 1)), np.full((1, 1), 0.5), between=2.0)
    weights = np.array([[0.7], [0.3]])
    at = Expectation.of(rows, heights, weights, np.ones((1, 1)), noise, np.zeros(3))
    joint = weights[:, 0] * stats.multivariate_normal.pdf(y - heights, cov=0.25 * (np.eye(3) + 2))
    assert at.log_likelihood == pytest.approx(np.log(joint.sum()))
    assert np.allclose(at.membership[:, 0], joint / joint.sum())


def test_cells_keep_counts_and_means():
    x, y = CURVES["crossing"].columns(2 * MOST_ROWS)
    sample = Sample(y, x)
    frame = Frame.of(sample)
    cells = gather(sample, frame)
    assert len(cells.x) < MOST_ROWS and cells.size == len(x)
    assert cells.counts @ cells.x == pytest.approx(frame.standard_x(x).sum())
    assert cells.counts @ cells.y == pytest.approx(frame.standard_y(y).sum())


def test_thinning_is_out_of_step_with_a_cycle():
    rows = Rows(np.arange(7000.0), np.arange(7000) % 7 * 1.0, np.ones(7000))
    assert np.bincount(rows.y[rows.draw(1000)].astype(int)).min() > 110


def test_a_swap_undoes_a_wrong_turn_that_em_keeps():
    rng = np.random.default_rng(2)
    x, rising = np.sort(rng.random(800)), rng.random(800) < 0.65
    sample = Sample(np.where(rising, 4 * x, 4 - 4 * x) + rng.normal(0, 0.15, 800), x)
    frame = Frame.of(sample)
    problem = Problem(gather(sample, frame), frame, 30, frame.floor, lambda: None)
    upper = rising == (x > 0.5)
    bounced = climb(begin(problem, np.array([upper, ~upper]) * 1.0, 0.05, Parts()), 5)

    def crosses(state):
        gap = np.subtract(*state.at_rows.heights)
        return gap[0] * gap[-1] < 0

    assert not crosses(bounced) and crosses(untangle(bounced))
