"""Groups and labels."""

import numpy as np
import pytest

import unbraid

GROUP = np.arange(2000) // 10
SECOND = GROUP % 10 < 3


def noise(size=2000):
    return np.random.default_rng(size).normal(size=size)


def test_groups_part_components_that_overlap():
    y = 1.2 * SECOND + noise()
    assert unbraid.fit_mixture(y).n_components == 1
    fit = unbraid.fit_mixture(y, group=GROUP, bootstrap=10)
    assert fit.weights == pytest.approx([0.7, 0.3], abs=0.04) and not fit.warnings
    assert fit.means == pytest.approx([0, 1.2], abs=0.12)
    assert np.ptp(fit.weight_intervals[0]) > 3.5 * np.sqrt(0.21 / 200)  # 200 draws, not 2,000.


def test_groups_part_components_that_differ_only_in_spread():
    fit = unbraid.fit_mixture((1 + 2 * SECOND) * noise(), group=GROUP)
    assert [component.sd for component in fit.components] == pytest.approx([1, 3], rel=0.1)


def test_levels_of_their_own_do_not_multiply_the_components():
    y = 7 * SECOND + noise(200)[GROUP] + 0.5 * noise()
    assert unbraid.fit_mixture(y, group=GROUP).n_components == 2


def test_a_few_labels_name_and_part_overlapping_components():
    label = np.where(np.arange(2000) % 7 == 0, np.where(SECOND, "a", "b"), "")
    fit = unbraid.fit_mixture(1.5 * SECOND + noise(), label=label)
    assert fit.names == ["b", "a"] and not fit.warnings
    assert fit.weights == pytest.approx([0.7, 0.3], abs=0.05)
    assert fit.means == pytest.approx([0, 1.5], abs=0.25)


def test_unlabelled_groups_are_still_found_and_a_label_can_join_two():
    cluster = np.array([0, 0, 0, 0, 0, 1, 1, 1, 2, 2])[np.arange(2000) % 10]
    y, shown = 7 * cluster + noise(), np.arange(2000) < 60
    assert unbraid.fit_mixture(y, label=np.where(shown & (cluster == 1), "x", "")).names == [
        None,
        "x",
        None,
    ]
    fit = unbraid.fit_mixture(y, label=np.where(shown, np.where(cluster == 1, "mid", "ends"), ""))
    assert fit.names == ["ends", "mid"]
    assert fit.predict_labels([0, 7, 14]).tolist() == [0, 1, 0]
