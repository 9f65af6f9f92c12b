import numpy as np
import pytest
from benchmarks.models import GROUPS, Groups
from scipy import stats

import unbraid


def holds(intervals, truth):
    return (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])


def inside(table, model):
    """(points, K) whether the band holds the true density, and that density."""
    truth = np.transpose([c.pdf(y) for c, y in zip(model.components, table.grid.T, strict=True)])
    return (table.lower <= truth) & (truth <= table.upper), truth


@pytest.mark.parametrize("name", ["normal", "skewed"])
def test_intervals_and_bands_cover(name):
    model, weights, means, bands = GROUPS[name], [], [], []
    for seed in range(40):
        fit = unbraid.fit_mixture(model.sample(1500, seed), 2)
        weights.append(holds(fit.weight_intervals, model.weights))
        means.append(holds(fit.mean_intervals, [c.mean() for c in model.components]))
        held, truth = inside(fit.densities, model)
        bands.append(np.average(held, weights=truth))
    assert min(np.mean(weights), np.mean(means), np.mean(bands)) >= 0.85


def test_intervals_are_the_usual_ones_for_groups_far_apart_and_wider_with_overlap():
    far, near = (
        unbraid.fit_mixture(Groups([stats.norm(), stats.norm(gap)], [0.6, 0.4]).sample(4000), 2)
        for gap in (15, 3)
    )
    assert np.ptp(far.weight_intervals[0]) == pytest.approx(3.92 * np.sqrt(0.24 / 4000), rel=0.05)
    assert np.ptp(far.mean_intervals[0]) == pytest.approx(3.92 / np.sqrt(2400), rel=0.08)
    assert np.ptp(near.weight_intervals[0]) > 1.3 * np.ptp(far.weight_intervals[0])


def test_simultaneous_bands_hold_whole_densities():
    model, whole = GROUPS["normal"], []
    for seed in range(20):
        fit = unbraid.fit_mixture(model.sample(800, seed), 2, bootstrap=60)
        assert (fit.simultaneous_densities.upper >= fit.densities.upper).all()
        whole.append(inside(fit.simultaneous_densities, model)[0].all(axis=0))
    assert np.mean(whole) >= 0.85


@pytest.mark.parametrize("method", ["likelihood", "minimum_distance"])
def test_the_bootstrap_keeps_labels_at_equal_weights_and_repeats(method):
    y = Groups([stats.norm(), stats.norm(7)], [0.5, 0.5]).sample(600)
    fit, again = (unbraid.fit_mixture(y, 2, method, bootstrap=20) for _ in range(2))
    assert fit == again and fit.settings.bootstrap == 20
    assert 0.1 < np.ptp(fit.mean_intervals, axis=1).min() <= np.diff(fit.mean_intervals).max() < 1
