import numpy as np
import pytest
from benchmarks.models import CURVES, GROUPS, VARYING, Curves, random_curves
from benchmarks.scoring import X_GRID, Y_GRID, curve_error, density_error, label_error, told_error

MODELS = CURVES | {"varying": VARYING, "random": random_curves(0)}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_rows_scatter_around_their_curves_with_mean_zero(model):
    x, y, labels = model.sample(40_000)
    residuals = y - model.heights(x)[np.arange(len(x)), labels]
    counts = np.bincount(labels)
    np.testing.assert_allclose(np.bincount(labels, residuals) / counts, 0, atol=0.02)
    np.testing.assert_allclose(counts / len(x), model.weights, atol=0.02)


def test_the_order_of_curves_is_free_but_a_wrong_turn_counts():
    model = CURVES["crossing"]
    truth = model.heights(X_GRID)
    assert curve_error(model, truth[:, ::-1] + [0.1, 0]) == pytest.approx(0.1)
    assert curve_error(model, np.sort(truth)) > 0.1


def test_a_density_that_is_missed_altogether_is_2_away():
    model = GROUPS["normal"]
    first = model.components[0].pdf(Y_GRID)
    assert density_error(model, np.column_stack([first, first])) == pytest.approx(2, abs=0.01)


def test_groups_may_have_any_names_but_strays_and_further_groups_are_wrong():
    truth = np.array([0, 0, 0, 0, 1, 1, 1, 1])
    assert label_error(truth, 1 - truth) == 0
    assert label_error(truth, np.array([1, 1, 1, -1, 0, 0, 0, 2])) == 0.25


def test_the_yardstick_is_about_as_good_as_least_squares_on_a_line():
    model = Curves([lambda x: x], [1.0], CURVES["crossing"].noises[:1])
    samples = [model.sample(1000, seed) for seed in range(10)]
    lines = [np.polyval(np.polyfit(rows.x, rows.y, 1), X_GRID)[:, None] for rows in samples]
    least_squares = sum(curve_error(model, line) for line in lines)
    assert 0.99 < sum(told_error(model, rows) for rows in samples) / least_squares < 1.3
