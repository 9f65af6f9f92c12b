"""The model's fast steps, against slow and obvious ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.interpolate import BSpline

from unbraid.model.families import Binomial, Continuous, Count
from unbraid.model.model import Model
from unbraid.model.scale import Scale
from unbraid.model.shape import Shape
from unbraid.model.terms import Predictor, Spline

PLAIN = Continuous(Scale(), 0, 1, (-5, 5))
Y, SIZES = np.array([0.0, 1, 3, 12]), np.array([2.0, 5, 9, 12])
POSITION, SIGMA = 0.4, 0.7
P, S = stats.logistic.cdf(POSITION), 4 / SIGMA**2
KERNELS = {
    "exact": (PLAIN, None, stats.norm.logpdf(Y, POSITION, SIGMA)),
    "rounded and limited": (
        replace(PLAIN, step=1, limits=(0, 3)),
        None,
        np.log(
            np.diff(stats.norm.cdf([[-99, 0.5], [0.5, 1.5], [2.5, 99], [2.5, 99]], POSITION, SIGMA))
        )[:, 0],
    ),
    "count": (
        Count(Scale("log"), 0, 1),
        SIZES,
        stats.nbinom.logpmf(Y, SIGMA**-2, 1 / (1 + SIGMA**2 * SIZES * np.exp(POSITION))),
    ),
    "binomial": (
        Binomial(Scale("logit"), 0, 1),
        SIZES,
        stats.betabinom.logpmf(Y, SIZES, P * S, S - P * S),
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_is_scipys_and_its_scores_are_its_slopes(name):
    family, sizes, expected = KERNELS[name]
    data = family.read(Y, np.ones(4), sizes)

    def at(position=POSITION, sigma=SIGMA):
        return family.kernel(data, 0.0, np.array([position]), np.array([sigma]))

    assert at().log == pytest.approx(expected)
    assert at().shift == pytest.approx((at(POSITION + 1e-6).log - at().log) / 1e-6, rel=1e-4)
    assert at().stretch == pytest.approx(
        (at(sigma=SIGMA * (1 + 1e-6)).log - at().log) / 1e-6, rel=1e-3
    )


def test_a_shapes_jacobian_is_its_slope():
    shape = Shape(np.array([-1, 0, -1, -1, 2, -2, -1, 0.4, -0.2, -2]), 0.05, 1, np.array([5.0]))

    def table(parameters):
        log_masses, positions, sigmas = replace(shape, parameters=parameters).table
        return np.r_[log_masses, positions, np.log(sigmas)]

    slopes = [
        (table(shape.parameters + step) - table(shape.parameters)) / 1e-7
        for step in 1e-7 * np.eye(10)
    ]
    assert shape.jacobian == pytest.approx(np.array(slopes), abs=1e-5)


def test_a_bell_is_a_lognormal():
    bell = Shape(np.array([0, 1, -9, np.log(0.5), 0.5, 0]), n_bells=1).atoms
    levels = np.array([0.05, 0.5, 0.95])
    assert bell.quantile(levels) == pytest.approx(stats.lognorm.ppf(levels, 0.5), rel=0.05)
    assert bell.cdf(bell.quantile(levels)) == pytest.approx(levels)


def test_a_predictor_is_a_cubic_spline_that_goes_on_straight():
    grid, x = np.linspace(0, 1, 30) ** 1.3, np.linspace(0, 1, 99)
    wave = Predictor.through(grid, np.sin([7 * grid]))
    assert wave.evaluate(x)[0] == pytest.approx(np.sin(7 * x), abs=1e-3)
    assert wave.evaluate(np.array([-2.0]))[0] == pytest.approx(-14, rel=1e-3)
    spline = Spline.on(grid)
    scipys = BSpline.design_matrix(x, spline.knots, 3) @ spline.hinges
    assert pytest.approx(scipys) == spline.evaluate(np.eye(spline.size), x).T


def test_a_subjects_likelihood_integrates_its_level_out():
    noises = Shape.gaussian(0.3, 0, position=0), Shape.gaussian(0.5, 0, position=1)
    model = Model(PLAIN, np.array([0.6, 0.4]), noises, 1e-12, subject_root=np.array([[0.7]]))
    y = np.array([0.2, 0.9, 0.5])
    posterior = model.posterior(replace(PLAIN.read(y, np.ones(3)), subject=np.zeros(3, dtype=int)))

    def joint(weight, mean, sd):
        def density(u):
            return stats.norm.pdf(y, mean + u, sd).prod() * stats.norm.pdf(u, 0, 0.7)

        return weight * integrate.quad(density, -6, 6)[0]

    joints = np.array([joint(0.6, 0, 0.3), joint(0.4, 1, 0.5)])
    assert posterior.log_likelihood == pytest.approx(np.log(joints.sum()))
    assert posterior.probabilities[:, 0] == pytest.approx(joints / joints.sum())
