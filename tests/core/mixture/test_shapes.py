from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from unbraid.core.density import Histogram
from unbraid.core.mixture.cells import Cells
from unbraid.core.mixture.scoring import maximise
from unbraid.core.mixture.shapes import Atoms, Bell, Slab, derivatives, expand
from unbraid.core.screening import screen

SHAPES = [
    Atoms(np.array([5.0, 4.0, 0.0, 2.0, -0.5, 0.1]), np.array([0.2, 0.2])),
    Slab(np.array([5.0, -0.7, 0.0, 4.0, -1.5]), 0.05),
    Slab(np.array([5.0, 0.0, 0.0, 4.0, -1.5]), 0.05),
    Bell(np.array([5.0, 1.0, 0.0, 0.3, 0.05]), 0.05),
]


def heights(shape, y):
    return expand(shape, y)[1].sum(axis=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_derivatives_match_differences(shape):
    y, steps = np.linspace(-1, 5, 40), 1e-5 * np.eye(len(shape.parameters))
    direct = [(heights(shape.moved(s), y) - heights(shape.moved(-s), y)) / 2e-5 for s in steps]
    assert derivatives(shape, *expand(shape, y)) == pytest.approx(np.array(direct), abs=0.02)


@pytest.mark.parametrize("family", [Slab, Bell])
def test_scoring_reaches_the_maximum_that_scipy_finds(family):
    y = np.sort(np.random.default_rng(0).gamma(6, size=300))
    histogram = Histogram(y, np.ones(300), np.zeros(300))
    start = family.like(histogram, 0.01)

    def loss(parameters):
        shape = replace(start, parameters=parameters)
        return shape.rows - np.log(heights(shape, y) + 1e-30).sum()

    fit = maximise([start], histogram, tolerance=0.01)
    assert fit.convergence.converged
    assert fit.log_likelihood == pytest.approx(-loss(fit.shapes[0].parameters))
    assert fit.log_likelihood > -minimize(loss, start.parameters, method="Nelder-Mead").fun - 0.3


def test_cells_keep_the_count_and_mean_of_their_rows():
    rng = np.random.default_rng(0)
    y, counts = rng.lognormal(size=5000).round(2), rng.uniform(0.5, 3, 5000)
    column = screen(y, counts)
    cells, kept = Cells.of(column, 6, np.empty(0)), column.contains(y)
    standard = (y[kept] - cells.centre) / cells.scale
    direct = Histogram.of(cells.locate(y[kept]), standard, counts[kept])
    assert cells.histogram.counts == pytest.approx(direct.counts)
    assert cells.histogram.means == pytest.approx(direct.means)
