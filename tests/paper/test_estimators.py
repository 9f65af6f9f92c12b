"""The two estimators on plain arrays: the theorems' rates, and what they choose from the data."""

from dataclasses import asdict

import numpy as np
import pytest
from benchmarks.models import CURVES
from scipy import stats

from unbraid import paper
from unbraid.options import MixtureOptions, RegressionOptions


def groups(y, counts=None, resolution=0.0, **options):
    options = MixtureOptions(method="minimum_distance", **options)
    return paper.estimate_mixture(y, counts, resolution, options, lambda *_: None)


def curves(x, y, progress=lambda *_: None, **options):
    options = RegressionOptions(method="minimum_distance", **options)
    return paper.estimate_curves(x, y, None, 0.0, options, progress)


def normals(means, weights, n, sd=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.choice(means, n, p=weights), sd)


def curve_error(model, n, seed):
    found = curves(*model.columns(n, seed), n_components=len(model.weights))
    heights = found.heights[:, np.argsort(-found.model.mixture.weights)]
    return np.abs(heights - model.heights(found.grid)).mean(axis=0).max()


def test_the_lattice_shrinks_so_that_the_error_has_no_floor():
    """The rows follow the density exactly, so all of the error is the lattice's."""
    y, means = np.linspace(-7, 14, 40_001), np.linspace(6, 7, 5)
    errors, tunings = [], []
    for n in (1e3, 1e6, 1e9):
        worst = 0
        for mean in means:
            truth = stats.norm.pdf(y, [[0], [mean]])
            counts = n * (y[1] - y[0]) * ([0.6, 0.4] @ truth)
            found = groups(y, counts, n_components=2, sigma=1.0)
            fitted = [stats.norm.pdf(y[:, None], g.atoms) @ g.masses for g in found.components]
            worst = max(worst, np.trapezoid(np.abs(fitted - truth), y).max())
        errors.append(worst)
        tunings.append((found.tuning.bandwidth, found.tuning.delta))
    assert errors[1] < errors[0] / 5 and errors[2] < errors[1] / 3
    assert (np.diff(tunings, axis=0) < 0).all()


def test_groups_nearer_than_their_width_come_apart():
    """Lemma 5.9, and the estimates (17) against the rows of each group."""
    rng = np.random.default_rng(5)
    parts = rng.uniform(0, 4, 30_000), rng.uniform(5, 8, 20_000)
    found = groups(np.concatenate(parts) + rng.normal(0, 0.15, 50_000))
    assert found.weights == pytest.approx([0.6, 0.4], abs=0.01)
    means = [g.masses @ g.atoms for g in found.components]
    assert means == pytest.approx([part.mean() for part in parts], abs=0.03)


def test_a_far_clump_of_few_rows_is_not_a_group():
    y = np.r_[normals([0, 5], [0.6, 0.4], 20_000), normals([20], [1], 25)]
    assert groups(y, n_components=2).weights == pytest.approx([0.6, 0.4], abs=0.02)


def test_a_gap_within_a_separated_group_does_not_count():
    found = groups(normals([0, 2, 12, 13, 14, 15], [0.3, 0.3, 0.1, 0.1, 0.1, 0.1], 5000, sd=0.4))
    assert found.weights == pytest.approx([0.6, 0.4], abs=0.02)
    assert found.supported == 3 and list(found.scores) == [2, 1]


def test_narrow_groups_far_apart_are_each_resolved():
    found = groups(normals([0, 8, 3000], [0.5, 0.3, 0.2], 5000))
    assert found.weights == pytest.approx([0.5, 0.3, 0.2], abs=0.02)
    assert found.tuning.sigma == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("shape", [stats.uniform(), stats.expon(), stats.lognorm(1), stats.t(3)])
def test_one_group_of_any_shape_is_one(shape):
    counts = [len(groups(shape.rvs(2000, random_state=seed)).weights) for seed in range(4)]
    assert counts == [1] * 4


def test_a_level_set_with_too_few_parts_is_reported_and_cut_evenly():
    y = normals([0, 6], [0.7, 0.3], 2000)
    assert groups(y, n_components=2).parted
    found = groups(y, n_components=2, threshold=1e3)
    assert not found.parted and found.supported == 1
    assert found.weights == pytest.approx([0.5, 0.5])


def test_units_settle_no_tie_in_the_projection():
    for seed in range(12):
        y = np.random.default_rng(seed).poisson(3, 20) + normals([0, 9], [0.6, 0.4], 20, 0, seed)
        found, moved = groups(y, n_components=3), groups(1.7e9 + 3e7 * y, n_components=3)
        assert moved.weights == pytest.approx(found.weights, abs=1e-4)


def test_the_tuning_reproduces_a_mixture():
    y = normals([0, 5], [0.7, 0.3], 3000)
    found = groups(y)
    again = groups(y, n_components=2, **asdict(found.tuning))
    assert again.tuning == found.tuning and again.weights.tolist() == found.weights.tolist()


@pytest.mark.parametrize("name", ["sigma", "bandwidth", "delta"])
@pytest.mark.parametrize("value", [1e-30, 1e30])
def test_absurd_settings_give_a_whole_estimate(name, value):
    found = curves(*CURVES["crossing"].columns(300), n_components=2, **{name: value})
    assert np.isfinite(found.heights).all()
    assert found.model.mixture.weights.sum() == pytest.approx(1)


def test_the_point_of_separation_is_where_the_curves_are_furthest_apart():
    rng = np.random.default_rng(7)
    x, side = rng.random(20_000), rng.choice([-1, 1], 20_000, p=[0.6, 0.4])
    y = side * 0.3 * np.exp(-(((x - 0.7) / 0.15) ** 2)) + rng.normal(0, 0.02, len(x))
    assert curves(x, y, n_components=2).model.x0 == pytest.approx(0.7, abs=0.05)


def test_curves_from_few_rows_keep_their_labels():
    errors = [curve_error(model, 500, seed) for model in CURVES.values() for seed in range(3)]
    assert stats.gmean(errors) < 0.25


def test_the_search_for_three_heights_is_not_left_in_local_minima():
    assert max(curve_error(CURVES["three curves"], 50_000, seed) for seed in range(3)) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_one_curve_with_skewed_noise_is_one(seed):
    rng = np.random.default_rng(seed)
    x = rng.random(2000)
    assert curves(x, np.sin(7 * x) + rng.gamma(3, 0.2, 2000)).heights.shape[1] == 1


@pytest.mark.parametrize("n", [513, 1025])
def test_units_settle_no_tie_at_the_edge_of_a_cell(n):
    x = np.linspace(0, 1, n)
    y = np.sin(5 * x) + normals([0, 6], [0.7, 0.3], n)
    found, moved = (curves(a + b * x, y, n_components=2) for a, b in ((0, 1), (0.7, 0.3)))
    assert moved.heights == pytest.approx(found.heights, abs=1e-6)


def test_curves_are_found_where_x_has_few_values():
    rng = np.random.default_rng(0)
    x, side = rng.integers(1, 7, 3000).astype(float), rng.choice([1, -1], 3000, p=[0.7, 0.3])
    found = curves(x, side * x + rng.normal(0, 0.3, 3000))
    assert found.heights == pytest.approx(np.c_[-found.grid, found.grid], abs=0.15)


def test_progress_never_goes_back():
    shares = []
    curves(*CURVES["three curves"].columns(1000), lambda _, done: shares.append(done))
    assert len(shares) > 10 and shares == sorted(shares) and shares[-1] < 1
