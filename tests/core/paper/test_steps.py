"""Each step of the paper's method, against a slow and obvious version or another solver."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linprog

from unbraid.core.density import Histogram
from unbraid.core.paper import denoise, kernel
from unbraid.core.paper.distance import Distance
from unbraid.core.paper.mixture import estimate_mixture
from unbraid.core.paper.project import choose_sigma, nearest_in_l1, project
from unbraid.core.paper.regression import Problem
from unbraid.core.paper.selection import points_of_separation
from unbraid.core.paper.tuning import Tuning
from unbraid.results.density import Density


def histogram_of(y, width=0.01):
    cells = np.floor(y / width).astype(int)
    return Histogram.of(cells - cells.min(), y, np.ones(len(y)))


def measure_of(atoms, masses):
    return Density(atoms=np.array(atoms), masses=np.array(masses), sigmas=np.ones(len(atoms)))


def table_of(x, y, counts=None):
    return kernel.JointTable.of(kernel.cell_of(x), kernel.cell_of(y), counts, 0)


def test_kernel_density_counts_the_rows_within_the_bandwidth():
    y, at = np.random.default_rng(0).normal(size=5000), np.linspace(-3, 3, 25)
    direct = (np.abs(y - at[:, None]) <= 0.3).mean(axis=1) / 0.6
    assert kernel.kernel_density(histogram_of(y), 1e-9, at, 0.3) == pytest.approx(direct, abs=3e-3)


def test_smoothed_gaussians_average_the_normal_density_over_the_box():
    y, atoms = np.linspace(-2, 3, 11), np.array([0.0, 1.3])
    box = y[:, None, None] + np.linspace(-0.4, 0.4, 2001)
    direct = stats.norm.pdf(box, atoms[:, None], 0.5).mean(axis=2)
    assert kernel.smoothed_gaussians(y, atoms, 0.5, 0.4) == pytest.approx(direct, abs=1e-3)


def test_conditional_density_is_the_ratio_of_kernel_estimates():
    rng = np.random.default_rng(1)
    x, counts = rng.random(40_000), rng.integers(1, 4, 40_000).astype(float)
    y = 0.3 + 0.4 * x + rng.normal(0, 0.05, len(x))
    at_x, at_y, table = np.array([0.0, 0.3, 0.9]), np.linspace(0.1, 0.9, 17), table_of(x, y, counts)
    near_x, near_y = np.abs(x - at_x[:, None]) <= 0.1, np.abs(y - at_y[:, None]) <= 0.04
    direct = (near_x * counts) @ near_y.T / (near_x @ counts)[:, None] / 0.08
    windows = table.counts(*table.windows(at_x, 0.1, 1))
    assert kernel.conditional_density(windows, at_y, 0.04) == pytest.approx(direct, abs=0.06)


def test_a_window_in_a_gap_widens_until_it_has_rows():
    x = np.r_[np.linspace(0, 0.1, 50), np.linspace(0.9, 1, 50)]
    table = table_of(x, np.full(100, 0.5))
    assert 12 <= table.counts(*table.windows(np.array([0.4]), 0.01, 12)).sum() <= 50


@pytest.mark.parametrize("seed", range(3))
def test_the_dual_programme_solves_the_primal(seed):
    rng = np.random.default_rng(seed)
    columns, target, slack = rng.random((30, 8)), rng.random(30), np.eye(30)
    primal = linprog(
        np.r_[np.zeros(8), np.ones(30)],
        A_ub=np.block([[columns, -slack], [-columns, -slack]]),
        b_ub=np.r_[target, -target],
        A_eq=[np.r_[np.ones(8), np.zeros(30)]],
        b_eq=[1],
        method="highs-ipm",
    )
    masses = nearest_in_l1(columns, target)
    assert masses.min() >= -1e-9 and masses.sum() == pytest.approx(1)
    assert np.abs(columns @ masses - target).sum() == pytest.approx(primal.fun, rel=1e-3)


def test_projection_recovers_the_mixing_measure_within_the_bounds():
    rng = np.random.default_rng(2)
    histogram = histogram_of(rng.normal(rng.choice([0, 3], 50_000, p=[0.7, 0.3]), 0.5))
    found = project(histogram, 1e-9, 0.5, 0.5, (-5, 5))
    assert stats.wasserstein_distance(found.atoms, [0, 3], found.masses, [0.7, 0.3]) < 0.15
    assert project(histogram, 1e-9, 0.5, 0.5, (0.5, 2)).atoms[[0, -1]].tolist() == [0.5, 2]
    assert 0.3 < choose_sigma(histogram, 1e-9) <= 0.55


def test_smoothing_and_the_level_set_match_pointwise_sums():
    rng = np.random.default_rng(3)
    measure = measure_of(np.sort(rng.uniform(0, 10, 15)), rng.dirichlet(np.ones(15)))
    y = rng.uniform(-1, 11, 2000)
    direct = (np.abs(y[:, None] - measure.atoms) < 0.4) @ measure.masses / 0.8
    for threshold in (0.01, 0.08, 0.15):
        starts, ends = denoise.level_set(denoise.smooth(measure, 0.4), threshold).T
        inside = ((starts < y[:, None]) & (y[:, None] < ends)).any(axis=1)
        assert (inside == (direct > threshold)).all()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_link_agrees_with_scipys_single_linkage(count):
    intervals = np.sort(np.random.default_rng(4).random(24)).reshape(-1, 2)
    points = np.linspace(*intervals.T, 200).T.ravel()
    clusters = fcluster(linkage(points[:, None], "single"), count, "maxclust")
    expected = sorted([points[clusters == c][0], points[clusters == c][-1]] for c in set(clusters))
    sets = denoise.link(intervals, count)
    assert sets == pytest.approx(np.array(expected))
    midway = [(low[1] + high[0]) / 2 for low, high in pairwise(expected)]
    assert denoise.boundaries(sets) == pytest.approx(midway)


def test_the_threshold_removes_an_outlying_atom_and_no_more():
    measure = measure_of([0.0, 1.0, 5.0, 30.0], [0.5, 0.39, 0.1, 0.01])
    smoothed = denoise.smooth(measure, 0.5)
    threshold = denoise.choose_threshold(measure, smoothed, 2, [3.0])
    assert denoise.link(denoise.level_set(smoothed, threshold), 2).tolist() == [
        [-0.5, 1.5],
        [4.5, 5.5],
    ]


def test_groups_nearer_than_their_width_come_apart():
    """Lemma 5.9, and the estimates (17) against the rows of each group."""
    rng = np.random.default_rng(5)
    groups = rng.uniform(0, 4, 30_000), rng.uniform(5, 8, 20_000)
    y = np.concatenate(groups) + rng.normal(0, 0.15, 50_000)
    found = estimate_mixture(histogram_of(y), 1e-9, 2, Tuning())
    assert found.weights == pytest.approx([0.6, 0.4], abs=0.01)
    assert [c.mean for c in found.components] == pytest.approx([g.mean() for g in groups], abs=0.03)


def placed(shapes, theta, length):
    total = np.zeros(length)
    for shape, at in zip(shapes, theta, strict=True):
        total[at : at + len(shape)] += shape
    return total


@pytest.mark.parametrize("weights", [(0.7, 0.3), (0.5, 0.3, 0.2)])
def test_the_search_reaches_the_minimum_of_an_exhaustive_one(weights):
    rng = np.random.default_rng(6)
    shapes = np.outer(weights, [0.1, 0.35, 0.1, 0.05, 0.3, 0.1])
    truth = rng.integers(0, 15, (40, len(weights)))
    targets = np.array([placed(shapes, t, 20) for t in truth]) + rng.uniform(0, 0.01, (40, 20))
    models = np.array([placed(shapes, t, 20) for t in product(range(15), repeat=len(weights))])
    best = np.abs(targets[:, None] - models).sum(axis=2).min(axis=1)
    distance = Distance(targets, shapes)
    distance.minimise()
    reached = np.abs(targets - [placed(shapes, t, 20) for t in distance.theta]).sum(axis=1)
    assert distance.values == pytest.approx(reached, abs=1e-5)
    assert np.mean(reached < best + 1e-5) >= 0.9


@pytest.mark.parametrize(("evidence", "middle"), [(1, [2, 12]), (1000, [12, 2])])
def test_continuity_overrules_only_weak_evidence(evidence, middle):
    shapes = np.outer([0.52, 0.48], [0.25, 0.5, 0.25])
    targets = np.array([placed(shapes, t, 20) for t in ([2, 12], [2, 12], [12, 2], [2, 12])])
    distance = Distance(targets, shapes)
    distance.minimise()
    distance.prefer_continuity(np.full(4, evidence), 0.1)
    assert distance.theta.tolist() == [[2, 12], [2, 12], middle, [2, 12]]


def test_the_point_of_separation_is_where_the_curves_are_furthest_apart():
    rng = np.random.default_rng(7)
    x, side = rng.random(20_000), rng.choice([-1, 1], 20_000)
    y = 0.5 + side * 0.3 * np.exp(-(((x - 0.7) / 0.15) ** 2)) + rng.normal(0, 0.02, len(x))
    problem = Problem(table_of(x, y), 0.02, 1e-3, Tuning())
    assert points_of_separation(problem, 2)[0] == pytest.approx(0.7, abs=0.05)
