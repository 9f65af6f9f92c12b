"""What the two fitting functions accept and refuse."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import unbraid

X = np.linspace(0, 1, 40)
Y = np.where(np.arange(40) % 3, X, 4 - X) + np.sin(99 * X) / 20


@pytest.mark.parametrize(
    ("arguments", "code", "field", "row"),
    [
        ({"y": Y[1:]}, "unequal_lengths", "x", None),
        ({"y": [*Y[:-1], "n/a?"]}, "not_numeric", "y", 40),
        ({"x": np.r_[np.inf, X[1:]]}, "not_finite", "x", 1),
        ({"x": np.c_[X, X]}, "duplicate_column", "x", None),
        ({"y": np.arange(40).astype("datetime64[D]")}, "not_numeric", "y", None),
        ({"x": np.ones(40)}, "constant_column", "x", None),
        ({"y": Y * 1e-200}, "too_small", "y", None),
        ({"n_components": 9}, "too_few_rows", "y", None),
        ({"y": np.arange(40) % 2, "n_components": 3}, "too_few_values", "y", None),
        ({"n_components": 0}, "invalid_option", "n_components", None),
        ({"n_component": 2}, "unknown_option", "n_component", None),
        ({"x0": 0.5}, "invalid_option", "x0", None),
        ({"sample_weight": X - 0.5}, "negative_weight", "sample_weight", 1),
        ({"label": np.arange(40) % 3, "n_components": 2}, "too_many_labels", "label", None),
        ({"label": np.arange(40) % 2, "group": np.zeros(40)}, "conflicting_labels", "label", None),
        ({"group": np.arange(40), "method": "minimum_distance"}, "invalid_option", "group", None),
    ],
)
def test_bad_input_names_its_cause(arguments, code, field, row):
    with pytest.raises(ValueError) as caught:
        unbraid.fit_regression(**{"x": X, "y": Y, **arguments})
    assert (caught.value.code, caught.value.field, caught.value.row) == (code, field, row)
    assert caught.value.remedy


def test_missing_values_are_dropped_and_counted():
    x = pd.Series([*X, None, 0.5], name="dose", dtype="Float64")
    fit = unbraid.fit_regression(x, [*Y, 1.0, None], 2)
    assert np.array_equal(fit.curves, unbraid.fit_regression(X, Y, 2).curves)
    assert [warning.message[:6] for warning in fit.warnings] == ["2 rows"]
    assert fit.x_name == "dose"


def test_progress_rises_and_can_stop_a_fit():
    seen = []
    unbraid.fit_regression(X, Y, 2, bootstrap=5, progress=lambda _, done: seen.append(done))
    assert seen == sorted(seen) and 0.5 < seen[-1] <= 1

    def stop(stage, done):
        if stage == "searching":
            raise TimeoutError

    with pytest.raises(TimeoutError):
        unbraid.fit_regression(X, Y, 2, progress=stop)


def test_a_fit_loads_nothing_of_the_service():
    code = "import sys, unbraid; unbraid.fit_mixture(range(30)); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "scipy" in loaded
    assert not {"fastapi", "celery", "redis", "httpx", "matplotlib"} & set(loaded)
