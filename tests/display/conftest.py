"""Fits built by hand, so that each test knows what the picture and the words must say."""

import numpy as np
import pytest

from unbraid.fits import MixtureFit, RegressionFit
from unbraid.results.density import Density

GRID = np.linspace(0, 10, 101)


def normal(mean, sd):
    return Density(atoms=[mean], masses=[1.0], sigmas=[sd])


def shared_fields(densities, weights):
    grid = np.column_stack([d.mean + d.sd * np.linspace(-5, 5, 101) for d in densities])
    values = np.column_stack([d.pdf(y) for d, y in zip(densities, grid.T, strict=True)])
    return {
        "format_version": 1,  # Whose tables become the model.
        "method": "likelihood",
        "n_components": len(weights),
        "weights": weights,
        "warnings": [],
        "names": [None] * len(weights),
        "n_rows": 200,
        "densities": {"grid": grid, "values": values, "lower": 0.9 * values, "upper": 1.1 * values},
        "background": {"rows": 0, "weight": 0.001, "centre": 5, "scale": 10},
        "settings": {"sigma": 0.2, "noise": "shared"},
        "convergence": {"converged": True, "iterations": 5, "residual": 0},
    }


@pytest.fixture
def rows():
    """120 rows on y = x, then 80 on y = 10 - x; none is near the crossing."""
    x = np.resize(np.r_[np.linspace(0, 4, 20), np.linspace(6, 10, 20)], 200)
    return x, np.r_[x[:120], 10 - x[120:]] + np.random.default_rng(0).normal(0, 0.2, 200)


@pytest.fixture
def curves(rows):
    def build(heights=(GRID, 10 - GRID), weights=(0.6, 0.4), **changes):
        table, noises = np.column_stack(heights), [normal(0, 0.2)] * len(weights)
        fields = shared_fields(noises, list(weights)) | {
            "grid": GRID,
            "curves": table,
            "standard_errors": np.full(table.shape, 0.05),
            "local_weights": np.tile(weights, (len(GRID), 1)),
            "spread": np.ones(table.shape),
            "noises": noises,
            "support": [(0, 10)] * len(weights),
            "meetings": [],
            "preview": {"x": rows[0], "y": rows[1]},
        }
        return RegressionFit(**fields | changes)

    return build


@pytest.fixture
def timed(curves, rows):
    """The same curves, with x counting steps of so many seconds from a start."""

    def build(start, seconds, **changes):
        def times(x):
            return np.datetime64(start, "us") + (np.asarray(x) * seconds).astype("m8[s]")

        preview, support = {"x": times(rows[0]), "y": rows[1]}, tuple(times([0, 10]).tolist())
        return curves(grid=times(GRID), support=[support] * 2, preview=preview, **changes)

    return build


@pytest.fixture
def dated(timed):
    return timed("2024-01-01", 86_400)


@pytest.fixture
def groups():
    components = [normal(10, 1), normal(20, 2)]
    return MixtureFit(
        **shared_fields(components, [0.75, 0.25]),
        means=[10, 20],
        components=components,
        cut_points=[{"y": 13.71, "below": 0, "above": 1}],
        y_range=(6, 26),
        preview={"edges": [6, 14, 26], "counts": [150, 50]},
    )


@pytest.fixture
def meeting():
    return lambda confidence: {
        **{"components": (0, 1), "x": 5, "start": 4.8, "end": 5.2},
        **{"kind": "cross", "confidence": confidence},
    }
