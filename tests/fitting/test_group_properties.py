"""What must hold for any column, on seeded random ones."""

import numpy as np
import pytest

import unbraid

METHODS = ["likelihood", "minimum_distance"]


def random_column(seed):
    rng = np.random.default_rng(seed)
    n, count = rng.choice([20, 150, 2000]), rng.integers(1, 4)
    kinds = [rng.normal(size=n), rng.random(n), rng.exponential(size=n), rng.standard_t(3, n)]
    kinds += [rng.poisson(3, n), np.zeros(n)]
    chosen = np.r_[rng.integers(5), rng.integers(6, size=count - 1)]
    parts = np.array(kinds)[chosen] * rng.lognormal(size=(count, 1)) + rng.normal(0, 6, (count, 1))
    y = parts[rng.integers(count, size=n), np.arange(n)]
    return (y.round(1) if seed % 3 == 0 else y), (None if seed % 2 else int(count)), rng


def assert_same(fit, other, shift=0.0, scale=1.0):
    assert other.weights == pytest.approx(fit.weights, abs=1e-3)
    assert (other.means - shift) / scale == pytest.approx(fit.means, abs=1e-3 * np.ptp(fit.y_range))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_fits_follow_units_and_ignore_order_and_how_rows_are_counted(seed, method):
    y, count, rng = random_column(seed)
    counts = rng.integers(1, 3, len(y))
    fit = unbraid.fit_mixture(y.repeat(counts), count, method)
    assert fit == unbraid.fit_mixture(rng.permutation(y.repeat(counts)), count, method)
    assert_same(fit, unbraid.fit_mixture(y, count, method, counts))
    # The choice of a scale, and of what is a limit, rightly depends on where 0 lies.
    plain = {"scale": "linear", "limits": (None, None)} if method == "likelihood" else {}
    fit = unbraid.fit_mixture(y, count, method, counts, **plain)
    for shift, scale in ((1.7e9, 3e7), (1e-97, 1e-100)):
        moved = unbraid.fit_mixture(shift + scale * y, count, method, counts, **plain)
        assert_same(fit, moved, shift, scale)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(100, 120))
def test_any_number_of_components_gives_a_whole_finite_result(seed, method):
    y, _, rng = random_column(seed)
    count = int(min(rng.integers(1, 5), len(np.unique(y))))
    fit = unbraid.fit_mixture(np.r_[y, np.nan], count, method)
    assert fit.n_components == len(fit.components) == count
    assert fit.weights.sum() == pytest.approx(1) and (np.diff(fit.weights) <= 1e-6).all()
    assert all(component.masses.sum() == pytest.approx(1) for component in fit.components)
    assert np.isfinite(fit.predict_proba(y)).all() and np.isfinite(fit.score_samples(y)).all()
    assert unbraid.from_json(fit.to_json()) == fit  # NaN would not come back.
    assert fit.warnings[0].code == "missing_values"
