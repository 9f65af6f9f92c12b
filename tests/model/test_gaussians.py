"""The fast steps for several columns, against slow and obvious ones."""

import numpy as np
import pytest
from scipy import stats

from unbraid.fitting.columns.evidence import Moments, Prior
from unbraid.model.data import Data
from unbraid.model.gaussians import Gaussians, sums


def as_data(y):
    return Data(y, *np.ones((3, len(y))))


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    roots, y = rng.normal(size=(3, 4, 6)), rng.normal(size=(40, 4))
    y[:, 1:][rng.random((40, 3)) < 0.4] = np.nan
    return Gaussians(np.ones(3) / 3, rng.normal(size=(3, 4)), roots @ roots.mT), y


def test_a_row_has_the_marginal_density_of_its_cells(case):
    atoms, y = case
    expected = [
        [
            stats.multivariate_normal(mean[has], covariance[np.ix_(has, has)]).logpdf(row[has])
            for row, has in zip(y, ~np.isnan(y), strict=True)
        ]
        for mean, covariance in zip(atoms.means, atoms.covariances, strict=True)
    ]
    np.testing.assert_allclose(atoms.log_kernel(as_data(y)), expected)


def test_missing_cells_enter_the_sums_by_their_conditional_moments(case):
    atoms, y = case
    counts, expected = np.random.default_rng(1).random((3, 40)), np.zeros((3, 5, 5))
    for j, (mean, covariance) in enumerate(zip(atoms.means, atoms.covariances, strict=True)):
        for row, has, count in zip(y, ~np.isnan(y), counts[j], strict=True):
            slopes = covariance[:, has] @ np.linalg.inv(covariance[np.ix_(has, has)])
            z = np.r_[1, mean + slopes @ (row - mean)[has]]
            expected[j] += count * np.outer(z, z)
            expected[j, 1:, 1:] += count * (covariance - slopes @ covariance[has])
    np.testing.assert_allclose(atoms.expected_sums(as_data(y), counts), expected)


def test_the_marginal_likelihood_is_the_integral_over_the_prior():
    rng = np.random.default_rng(0)
    y, prior = rng.normal(size=(6, 2)), Prior(np.zeros(2), 100 * np.eye(2), np.diag([1, 2.0]), 5.0)
    moments = Moments(sums(as_data(y), np.ones((1, 6))))
    precisions = stats.wishart(5, np.linalg.inv(5 * prior.typical)).rvs(100_000, rng)
    # Under so wide a prior, the mean integrates out as under a flat one.
    logs = (
        2.5 * np.linalg.slogdet(precisions)[1] - np.sum(precisions * moments.scatters, (1, 2)) / 2
    )
    of_mean = stats.multivariate_t(prior.mean, prior.spread, df=4).logpdf(y.mean(axis=0))
    expected = np.log(np.exp(logs).mean() / (2 * np.pi) ** 5 / 6 * 720) + of_mean
    assert prior.log_marginals(moments)[0] == pytest.approx(expected, abs=0.02)
