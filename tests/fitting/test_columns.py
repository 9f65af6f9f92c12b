"""Groups in several columns, as a caller meets them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import unbraid
from unbraid import InputError, fit_mixture

CENTRES = np.array([[0, 0, 0], [6, 3, 0], [0, 6, 5]])


def blobs(n=600, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    return CENTRES[z] + rng.normal(size=(n, 3)), z


def rings(n=900, seed=0):
    rng = np.random.default_rng(seed)
    z, angle = rng.integers(2, size=n), rng.uniform(0, 2 * np.pi, n)
    return (1 + z + rng.normal(0, 0.07, n))[:, None] * np.c_[np.cos(angle), np.sin(angle)], z


def spirals(n=900, seed=0):
    rng = np.random.default_rng(seed)
    z, turn = rng.integers(2, size=n), 2 + 8 * np.sqrt(rng.random(n))
    arms = turn[:, None] * np.c_[np.cos(turn + np.pi * z), np.sin(turn + np.pi * z)]
    return arms + rng.normal(0, 0.25, (n, 2)), z


def lognormals(n=600, seed=0):
    y, z = blobs(n, seed)
    return np.exp(y), z


def overlapping(n, seed, gap=2.5):
    rng = np.random.default_rng(seed)
    z = rng.random(n) < 0.35
    return rng.normal(size=(n, 2)) + gap / np.sqrt(2) * z[:, None], z


def agreement(fit, y, z, **extras):
    return adjusted_rand_score(z, fit.predict_labels(y, **extras))


def codes(fit):
    return {warning.code for warning in fit.warnings}


@pytest.fixture(scope="module")
def fit():
    return fit_mixture(dict(zip("abc", blobs()[0].T, strict=True)))


@pytest.mark.parametrize("make", [blobs, rings, spirals, lognormals])
def test_groups_of_any_shape_are_found_and_counted(make):
    y, z = make()
    fit = fit_mixture(y)
    assert fit.n_components == z.max() + 1
    assert agreement(fit, *make(seed=1)) > 0.95


@pytest.mark.parametrize("shape", [stats.gamma(2), stats.lognorm(1), stats.t(4), stats.uniform()])
def test_one_cloud_is_one_group(shape):
    rng = np.random.default_rng(0)
    normal = (rng.normal(size=(1500, 3)) + rng.normal(size=(1500, 1))) / np.sqrt(2)
    assert fit_mixture(shape.ppf(stats.norm.cdf(normal))).n_components == 1


@pytest.mark.parametrize("shape", [(30, 50), (400, 4), (400, 20)])
def test_an_even_cloud_is_one_group_and_no_background(shape):
    fit = fit_mixture(np.random.default_rng(0).uniform(-1, 1, shape))
    assert (fit.n_components, fit.background.rows) == (1, 0)


@pytest.mark.parametrize("shape", [stats.uniform(), stats.expon()])
def test_values_near_zero_are_no_strays(shape):
    rng = np.random.default_rng(0)
    normal = (rng.normal(size=(200, 3)) + rng.normal(size=(200, 1))) / np.sqrt(2)
    fit = fit_mixture(shape.ppf(stats.norm.cdf(normal)))
    assert "linear" not in {column.scale for column in fit.columns}
    assert fit.background.rows == 0


def test_groups_may_differ_in_shape_where_size_drives_every_column():
    rng = np.random.default_rng(0)
    z, size = rng.integers(2, size=150), rng.normal(size=(150, 1))
    y = size + np.outer(z, [0.2, -0.2, 0, 0.1, 0]) + rng.normal(0, 0.05, (150, 5))
    assert agreement(fit_mixture(y), y, z) > 0.95


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_an_edge_parts_a_dense_group_from_a_sparse_one(seed):
    rng = np.random.default_rng(seed)
    z, y = rng.random(150) < 0.25, rng.normal(size=(150, 3))
    y[z] = y[z] * [5, 2, 2] + [9, 0, 0]
    fit = fit_mixture(y)
    assert fit.n_components == 2  # The sparse one is no background, either.
    assert agreement(fit, y, z) > 0.8


@pytest.mark.parametrize("count", [None, 2])
def test_normal_groups_are_one_atom_each(count):
    fit = fit_mixture(rings(400)[0], count, shape="normal")
    assert len(fit.parameters.atoms) == fit.n_components
    assert fit.n_components == 2 if count else fit.n_components > 4


def test_new_rows_are_like_the_fitted_ones():
    (y, _), rng = lognormals(), np.random.default_rng(1)
    fit = fit_mixture(np.c_[y, rng.normal(50, 5, 600), np.full(600, 7), 2 * y[:, 0]])
    new, groups = fit.sample(3000, seed=0)
    assert agreement(fit, new, groups) > 0.97
    np.testing.assert_allclose(np.log(new[:, :3]).std(axis=0), np.log(y).std(axis=0), rtol=0.05)
    np.testing.assert_allclose([new[:, 3].mean(), new[:, 3].std()], [50, 5], rtol=0.1)
    assert (new[:, 4] == 7).all() and np.isnan(new[:, 5]).all()


def test_the_criteria_prefer_the_right_model(fit):
    y = blobs()[0]
    assert fit.log_likelihood == pytest.approx(fit.score_samples(y).sum())
    assert 14 <= fit.effective_parameters <= 29  # From one diagonal covariance, to three full ones.
    fewer = fit_mixture(y, 2, shape="normal")
    assert fit.bic < fewer.bic and fewer.log_evidence < fit.log_evidence < fit.log_likelihood


def test_a_flag_does_not_cut_every_group_in_two():
    y, z = blobs()
    y = np.c_[y, np.arange(600) % 2]
    assert agreement(fit_mixture(y), y, z) > 0.97


def test_three_far_rows_are_no_group():
    y = np.vstack([blobs(60)[0], np.random.default_rng(0).normal([9, 9, -4], 0.5, (3, 3))])
    assert fit_mixture(y).n_components == 3


def test_groups_may_be_ordered_by_the_first_column():
    y = blobs()[0] @ [[-1, 0, 0], [0, 1, 0], [1, 0, 1]]
    np.testing.assert_allclose(fit_mixture(y, order="mean").means[:, 0], [-6, 0, 5], atol=0.3)


def test_thirty_rows_suffice():
    y, z = blobs(30)
    assert agreement(fit_mixture(y), y, z) == 1


def test_a_faint_bridge_joins_nothing():
    rng = np.random.default_rng(0)
    z = np.arange(1000) % 2
    y = rng.normal(size=(1000, 2)) + np.outer(z, [14, 0])
    bridge = np.c_[rng.uniform(0, 14, 120), rng.normal(size=120)]
    assert agreement(fit_mixture(np.vstack([y, bridge])), y, z) > 0.98


def test_units_and_the_order_of_rows_do_not_matter(fit):
    y = blobs()[0]
    other = (y * [1e6, 1, 1e-4] - [0, 1e3, 0])[::-1]
    found = fit_mixture(other).predict_proba(other)[::-1]
    np.testing.assert_allclose(found, fit.predict_proba(y), atol=1e-6)


def test_each_column_gets_its_scale_and_answers_are_in_its_units():
    y, z = blobs(2000)
    y[:, 1] = np.exp(y[:, 1])
    fit = fit_mixture(y)
    assert [column.scale for column in fit.columns] == ["linear", "log", "linear"]
    np.testing.assert_allclose(fit.means[1], y[z == 1].mean(axis=0), atol=0.03, rtol=0.03)
    np.testing.assert_allclose(fit.sds[1], y[z == 1].std(axis=0), rtol=0.05)


def test_useless_columns_do_no_harm():
    (y, z), rng = rings(), np.random.default_rng(5)
    table = {"a": y[:, 0], "b": y[:, 1], "copy": 3 * y[:, 0], "sum": y.sum(axis=1), "one": 0 * z}
    table |= {f"noise{c}": rng.standard_t(5, len(z)) for c in range(4)}
    fit = fit_mixture(table)
    roles = ["used"] * 2 + ["redundant"] * 2 + ["constant"] + ["unrelated"] * 4
    assert [column.role for column in fit.columns] == roles
    assert agreement(fit, table, z) > 0.98


def test_rounding_makes_no_groups():
    y, z = blobs(3000)
    fit = fit_mixture(y.round())
    assert (fit.n_components, fit.settings.design_effect) == (3, 1)
    assert [column.resolution for column in fit.columns] == [1, 1, 1]
    assert agreement(fit, y.round(), z) > 0.97


def test_the_log_density_is_that_of_the_values_as_given():
    rng = np.random.default_rng(0)
    normal = stats.multivariate_normal([0, 1], [[1, 0.7], [0.7, 1]])
    latent, other = normal.rvs(4000, rng), rng.normal(5, 30, 4000)
    y = np.c_[np.exp(latent[:, 0]), latent[:, 1], other]
    truth = normal.logpdf(latent) - latent[:, 0] + stats.norm(5, 30).logpdf(other)
    assert np.abs(fit_mixture(y).score_samples(y) - truth).mean() < 0.06


def test_rows_with_missing_cells_are_used():
    (y, z), rng = blobs(1500), np.random.default_rng(1)
    y[np.arange(1500), rng.integers(3, size=1500)] = np.nan  # No row is complete.
    y[0] = np.nan
    fit = fit_mixture(y)
    assert (fit.n_components, fit.n_rows) == (3, 1499)
    assert "missing_values" in codes(fit)
    np.testing.assert_allclose(fit.means, CENTRES, atol=0.2)
    assert fit.predict_labels(y)[0] == -1
    assert agreement(fit, y[1:], z[1:]) > 0.9


def test_strays_are_marked_and_shape_nothing(fit):
    y = np.vstack([blobs()[0], [[-999, 0, 0], [0, 1e9, 0], [9, -4, 9]]])
    found = fit_mixture(y)
    assert found.background.rows == (found.predict_labels(y) < 0).sum() == 3
    assert found.in_range(y[-4:-1]).tolist() == [True, False, False]
    np.testing.assert_allclose(found.means, fit.means, atol=0.02)


def test_weights_count_rows_but_repeats_are_no_evidence(fit):
    y, z = blobs()
    repeated = fit_mixture(np.repeat(y, 4, axis=0))
    assert (repeated.n_components, repeated.n_rows) == (3, 2400)
    np.testing.assert_allclose(repeated.weight_intervals, fit.weight_intervals, atol=0.003)
    weights = np.where(z == 2, 700.5, 100.5)
    weighted = fit_mixture(y, sample_weight=weights)
    assert weighted.weights[0] == pytest.approx(weights[z == 2].sum() / weights.sum(), abs=0.01)


def test_weight_intervals_allow_for_overlap():
    fits = [fit_mixture(overlapping(800, seed, 3)[0], 2) for seed in range(25)]
    errors = np.array([np.ptp(fit.weight_intervals[0]) / 3.92 for fit in fits])
    assert np.median(errors) > 1.15 * np.sqrt(0.35 * 0.65 / 800)
    assert (
        np.mean([low < 0.65 < high for low, high in (f.weight_intervals[0] for f in fits)]) > 0.85
    )


def test_labels_name_groups_and_part_those_that_overlap():
    y, z = overlapping(600, 0, gap=1.8)
    label = np.where(np.arange(600) < 120, np.where(z, "ill", "well"), None)
    fit = fit_mixture(y, label=label)
    assert fit.names == ["well", "ill"]
    assert (fit.predict_labels(y, label=label)[:120] == z[:120]).all()
    assert np.mean(fit.predict_labels(y) == z) > 0.78


def test_a_label_may_join_two_peaks_and_leave_a_third_unnamed():
    y, z = blobs()
    fit = fit_mixture(y, label=np.where((np.arange(600) < 40) & (z != 1), "a", None))
    assert fit.names == ["a", None]
    assert agreement(fit, y, z == 1) > 0.97


def test_rows_of_a_subject_share_a_group():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(100), 8)
    z = (rng.random(100) < 0.4)[subject]
    y = rng.normal(size=(800, 2)) + 1.2 * z[:, None]
    fit = fit_mixture(y, 2, group=subject)
    assert agreement(fit, y, z, group=subject) > 0.9
    assert np.ptp(fit.weight_intervals[0]) > 0.17  # From 100 subjects, not from 800 rows.


def test_too_many_groups_are_given_with_a_warning():
    fit = fit_mixture(blobs()[0], 5)
    assert fit.n_components == 5
    assert "fewer_components" in codes(fit)


def test_all_of_many_rows_are_used():
    y, z = blobs(250_000)
    y[:150], y[-1, 0] = np.random.default_rng(1).normal([12, -8, 12], 0.5, (150, 3)), 1e9
    fit, z[:150] = fit_mixture(y), 3
    assert fit.in_range(y[[0, -2, -1]]).tolist() == [True, True, False]
    np.testing.assert_allclose(fit.weights, np.bincount(z) / len(z), atol=2e-4)
    assert not codes(fit) - {"outliers"}


def test_a_saved_fit_predicts_alike(fit):
    loaded, y = unbraid.from_json(fit.to_json()), blobs(seed=3)[0]
    assert isinstance(loaded, unbraid.ColumnsFit)
    assert loaded.to_json() == fit.to_json()
    np.testing.assert_allclose(loaded.score_samples(y), fit.score_samples(y), rtol=1e-12)


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pa.table])
def test_columns_are_matched_by_name(fit, form):
    y = blobs(50, seed=2)[0]
    shuffled = form({"c": y[:, 2], "other": ["text"] * 50, "a": y[:, 0], "b": y[:, 1]})
    assert (fit.predict_labels(shuffled) == fit.predict_labels(y.tolist())).all()


def test_a_table_of_one_column_is_that_column():
    table = {"height": blobs()[0][:, 0]}
    fit = fit_mixture(table)
    assert isinstance(fit, unbraid.MixtureFit)
    assert (fit.y_name, len(fit.predict_labels(table))) == ("height", 600)


@pytest.mark.parametrize(
    ("y", "options", "code"),
    [
        (np.ones((30, 51)), {}, "too_many_columns"),
        (np.ones((30, 2)), {}, "constant_column"),
        (np.eye(4), {}, "too_few_rows"),
        (np.tile(np.eye(2), (20, 1)), {"n_components": 3}, "too_few_values"),
        ({"a": range(30), "b": ["x"] * 30}, {}, "not_numeric"),
        ({"a": range(30), "b": range(20)}, {}, "unequal_lengths"),
        ({"a": range(30), "b": [None] * 30}, {}, "too_few_rows"),
        ({"a": range(30), "b": [np.inf] * 30}, {}, "not_finite"),
        (blobs()[0], {"scale": "log"}, "outside_scale"),
        (blobs()[0], {"period": 24}, "invalid_option"),
        (blobs()[0], {"method": "minimum_distance"}, "invalid_option"),
        ({}, {}, "missing_column"),
    ],
)
def test_what_cannot_be_fitted_is_refused(y, options, code):
    with pytest.raises(InputError) as caught:
        fit_mixture(y, **options)
    assert caught.value.code == code


def test_a_prediction_needs_the_same_columns(fit):
    with pytest.raises(InputError, match="no column 'c'"):
        fit.predict_labels({"a": [1], "b": [2]})
    with pytest.raises(InputError, match="3 columns, but y has 1"):
        fit.predict_labels([1, 2, 3])
