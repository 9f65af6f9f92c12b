import numpy as np
import pytest
from scipy import optimize, stats

from unbraid.core.density import Histogram, density_band, fit_density, grow_density

GRID = np.linspace(-12, 12, 2401)


def histogram(values):
    cell = np.floor(values * 25).astype(int)
    return Histogram.of(cell - cell.min(), values, np.ones(len(values)))


@pytest.mark.parametrize(
    "truth", [stats.norm(), stats.gamma(3, -2), stats.t(4), stats.dgamma(6, scale=0.4)]
)
def test_any_shape_is_recovered(truth):
    values = truth.rvs(20_000, random_state=0)
    density = fit_density(histogram(values), 1e-3).density
    assert np.trapezoid(np.abs(density.pdf(GRID) - truth.pdf(GRID)), GRID) < 0.04


def test_gaussian_data_get_one_atom():
    assert (
        len(fit_density(histogram(stats.norm.rvs(size=5000, random_state=1)), 1e-3).density.atoms)
        == 1
    )


def test_an_independent_optimiser_gains_nothing():
    rng = np.random.default_rng(2)
    cells = histogram(np.r_[rng.normal(0, 1, 2000), rng.normal(2.5, 0.7, 1000)])
    density = grow_density(cells, 1e-3, least=2, most=2)[-1].density

    def loss(p):
        parts = stats.norm.pdf(cells.means[:, None], p[1:3], p[3:])
        return -cells.counts @ np.log(parts @ [p[0], 1 - p[0]])

    found = np.r_[density.masses[0], density.atoms, density.sigmas]
    assert loss(found) - optimize.minimize(loss, found, method="Nelder-Mead").fun < 0.2


def test_a_point_mass_stops_at_the_floor():
    values = np.r_[np.zeros(500), stats.norm.rvs(3, size=500, random_state=3)]
    assert fit_density(histogram(values), 0.05).density.sigmas.min() == pytest.approx(0.05)


def test_bands_cover_the_truth():
    points, inside = np.linspace(-2, 2, 9), []
    for seed in range(40):
        density = fit_density(histogram(stats.norm.rvs(size=800, random_state=seed)), 1e-3).density
        lower, upper = density_band(density, 800, points)
        inside.append((lower <= stats.norm.pdf(points)) & (stats.norm.pdf(points) <= upper))
    assert 0.92 < np.mean(inside) < 1
