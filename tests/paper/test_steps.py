"""Each step of the paper's method, against a slow and obvious version or another solver."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linprog

from unbraid.paper.denoise import Sets, Smoothed
from unbraid.paper.distance import Distance
from unbraid.paper.kernel import Axis, Histogram, JointTable, gaussian_shares
from unbraid.paper.project import Measure, choose_sigma, nearest_in_l1, project


def histogram_of(y, resolution=0.0):
    axis = Axis.over(y, 4096, resolution)
    return Histogram.of(axis, np.bincount(axis.cell(y), minlength=axis.cells))


def test_shares_count_the_rows_within_the_bandwidth():
    y, at = np.random.default_rng(0).normal(size=5000), np.linspace(-5, 5, 25)
    direct = (np.abs(y - at[:, None]) <= 0.3).mean(axis=1)
    assert histogram_of(y).shares(at, 0.3) == pytest.approx(direct, abs=1e-3)


def test_a_rounded_value_fills_its_interval():
    rows = histogram_of(np.array([0.0, 1, 1, 1]), resolution=1.0)
    assert rows.below(np.array([-0.5, 0, 0.5, 1, 1.5])) == pytest.approx(
        [0, 0.5, 1, 2.5, 4], abs=0.01
    )


def test_gaussian_shares_integrate_the_normal_density_over_the_box():
    y, atoms = np.linspace(-2, 3, 11), np.array([0.0, 1.3])
    box = y[:, None] + np.linspace(-0.4, 0.4, 2001)
    direct = 0.8 * stats.norm.pdf(box, atoms[:, None, None], 0.5).mean(axis=2)
    assert gaussian_shares(y, atoms, 0.5, 0.4) == pytest.approx(direct, abs=1e-3)


def test_a_windows_shares_are_the_ratio_of_kernel_estimates():
    rng = np.random.default_rng(1)
    x, counts = rng.random(40_000), rng.integers(1, 4, 40_000).astype(float)
    y = 0.3 + 0.4 * x + rng.normal(0, 0.05, len(x))
    at_x, at_y = np.array([0.0, 0.3, 0.9]), np.linspace(0.1, 0.9, 17)
    near_x, near_y = np.abs(x - at_x[:, None]) <= 0.1, np.abs(y - at_y[:, None]) <= 0.04
    direct = (near_x * counts) @ near_y.T / (near_x @ counts)[:, None]
    windows = JointTable(x, y, counts, 0).windows(at_x, 0.1, 1)
    assert windows.shares(at_y, 0.04) == pytest.approx(direct, abs=5e-3)


def test_a_window_in_a_gap_widens_until_it_has_rows():
    x = np.r_[np.linspace(0, 0.1, 50), np.linspace(0.9, 1, 50)]
    assert 12 <= JointTable(x, x, None, 0).windows(np.array([0.4]), 0.01, 2).size <= 50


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
    masses = nearest_in_l1(columns.T, target)
    assert masses.min() >= -1e-9 and masses.sum() == pytest.approx(1)
    assert np.abs(columns @ masses - target).sum() == pytest.approx(primal.fun, rel=1e-3)


def test_projection_recovers_the_mixing_measure_within_the_bounds():
    rng = np.random.default_rng(2)
    rows = histogram_of(rng.normal(rng.choice([0, 3], 50_000, p=[0.7, 0.3]), 0.5))
    found = project(rows, 0.5, 0.5, (-5, 5))
    assert stats.wasserstein_distance(found.atoms, [0, 3], found.masses, [0.7, 0.3]) < 0.1
    assert project(rows, 0.5, 0.5, (0.5, 2)).atoms[[0, -1]].tolist() == [0.5, 2]
    assert 0.3 < choose_sigma(rows) <= 0.55


def test_smoothing_and_the_level_set_match_pointwise_sums():
    rng = np.random.default_rng(3)
    measure = Measure(np.sort(rng.uniform(0, 10, 15)), rng.dirichlet(np.ones(15)))
    y, smoothed = np.linspace(-1, 11, 12_001), Smoothed(measure, 0.4)
    direct = (np.abs(y[:, None] - measure.atoms) < 0.4) @ measure.masses / 0.8
    for threshold in (0.01, 0.08, 0.15):
        starts, ends = y[1:][np.diff(direct > threshold)].reshape(-1, 2).T
        sets = smoothed.sets(threshold, len(starts))
        assert np.r_[sets.starts, sets.ends] == pytest.approx(np.r_[starts, ends], abs=2e-3)
        assert smoothed.sets(threshold, len(starts) + 1) is None


@pytest.mark.parametrize("count", [1, 2, 5])
def test_linking_agrees_with_scipys_single_linkage(count):
    starts, ends = np.sort(np.random.default_rng(4).random(24)).reshape(-1, 2).T
    points = np.linspace(starts, ends, 200).T.ravel()
    clusters = fcluster(linkage(points[:, None], "single"), count, "maxclust")
    expected = sorted([points[clusters == c][0], points[clusters == c][-1]] for c in set(clusters))
    sets = Sets(starts, ends).linked(count)
    assert np.c_[sets.starts, sets.ends] == pytest.approx(np.array(expected))


def test_the_partition_changes_midway_between_the_sets():
    measure = Measure(np.array([-9, 2.9, 3.1, 20]), np.array([0.1, 0.2, 0.3, 0.4]))
    shares = Sets(np.array([0.0, 5]), np.array([1.0, 9])).shares(measure)
    assert shares.tolist() == [[0.1, 0.2, 0, 0], [0, 0, 0.3, 0.4]]


def test_the_threshold_removes_an_outlying_atom_and_keeps_a_light_group():
    smoothed = Smoothed(Measure(np.array([0, 1.2, 5, 30]), np.array([0.5, 0.39, 0.1, 0.01])), 0.5)
    sets = smoothed.sets(smoothed.choose_threshold(2, 100), 2)
    assert np.c_[sets.starts, sets.ends].tolist() == [[-0.5, 1.7], [4.5, 5.5]]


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
