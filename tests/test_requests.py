import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import TypeAdapter, ValidationError

import unbraid
from unbraid import InputError, read_table, requests
from unbraid.requests import FitRequest, PredictRequest, check, predict, run, training_rows

request = TypeAdapter(FitRequest).validate_python
CURVES = {"model": "regression", "dataset": "d", "x": "dose", "y": "Body Mass", "n_components": 2}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    child = np.arange(240) // 4
    high, dose = child % 3 == 0, rng.uniform(0, 10, 240)
    frame = pd.DataFrame(
        {
            "dose": dose,
            "Body Mass": dose + 3 * high + rng.normal(0, 0.6, 240),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta((dose * 30).round(), "D"),
            "child": [f"c{n}" for n in child],
            "kind": np.where(child < 6, np.where(high, "high", "low"), None),
            "count": rng.integers(1, 4, 240),
            "unsure": "01/02/2024",
            "component": "mine",
        }
    )
    frame.loc[5, "Body Mass"] = np.nan
    return frame


@pytest.fixture(scope="module")
def table(frame):
    return read_table(frame.to_csv(index=False).encode())


@pytest.fixture(scope="module")
def fit(table):
    return run(request({**CURVES, "x": " DOSE", "y": "body_mass"}), table)


def test_a_request_gives_the_fit_that_python_does(frame, fit):
    assert fit == unbraid.fit_regression(frame["dose"], frame["Body Mass"], 2)


def test_inline_arrays_take_nulls_and_dates(frame):
    days, masses = frame["day"].dt.strftime("%Y-%m-%d"), frame["Body Mass"].replace(np.nan, None)
    inline = request({"model": "regression", "x": list(days), "y": list(masses), "n_components": 2})
    fit = run(inline.with_dataset("d"), inline.inline_table())
    assert fit == unbraid.fit_regression(frame["day"].values, frame["Body Mass"].values, 2)


@pytest.mark.parametrize(
    ("changes", "code", "column", "words"),
    [
        ({"y": "body mas"}, "unknown_column", "body mas", "Did you mean 'Body Mass'"),
        ({"y": "child"}, "not_numeric", "child", "Column 'child' holds 'c0' in row 1"),
        ({"y": "day"}, "not_numeric", "day", "Column 'day' holds dates"),
        ({"x": "unsure"}, "ambiguous_column", "unsure", "date_order"),
        ({"label": "child"}, "too_many_labels", "child", "60 values"),
    ],
)
def test_faults_name_their_column(table, changes, code, column, words):
    with pytest.raises(InputError, match=words) as refusal:
        check(request(CURVES | changes), table)
    assert (refusal.value.code, refusal.value.column) == (code, column)


def test_text_among_numbers_is_refused_only_when_the_column_is_used():
    table = read_table(b"a,b\n" + b"1,1\n2,2\n" * 5 + b"3,tall\n")
    check(request({"model": "mixture", "dataset": "d", "y": "a"}), table)
    with pytest.raises(InputError) as refusal:
        check(request({"model": "mixture", "dataset": "d", "y": "b"}), table)
    assert (refusal.value.field, refusal.value.column, refusal.value.row) == ("y", "b", 11)


def test_a_label_spelt_in_two_ways_is_refused():
    labelled = request({"model": "mixture", "dataset": "d", "y": "y", "label": "kind"})
    check(labelled, read_table(b"y,kind\n" + b"1,Aa\n2,AA\n" * 6))
    with pytest.raises(InputError, match="'male' in row 2, but 'Male'"):
        check(labelled, read_table(b"y,kind\n" + b"1,Male\n2,male\n" * 6))


def test_arrays_and_names_do_not_mix():
    with pytest.raises(ValidationError, match="y is an array"):
        request({"model": "mixture", "dataset": "d", "y": [1]})
    with pytest.raises(InputError, match="no dataset"):
        request({"model": "mixture", "y": "mass"}).inline_table()
    with pytest.raises(InputError, match="y has 1 values but x has 2"):
        request({"model": "regression", "x": [1, 2], "y": [1]}).inline_table()


def test_row_output_lines_up_with_the_file_across_blocks(frame, table, fit, monkeypatch):
    monkeypatch.setattr(requests, "BLOCK_ROWS", 100)
    out = predict(fit, PredictRequest(dataset="d", quantiles=[0.9]), table).read_all().to_pandas()
    x, y = frame["dose"], frame["Body Mass"]
    assert_array_equal(out["dose"], x)
    assert set(out["input_component"]) == {"mine"}
    assert_array_equal(out["component"], np.where(y.isna(), np.nan, fit.predict_labels(x, y)))
    assert_allclose(
        out[["log_density", "outlier_score"]].T, [fit.score_samples(x, y), fit.outlier_score(x, y)]
    )
    expected = {
        "probability": fit.predict_proba(x, y),
        "curve": fit.predict(x),
        "lower": fit.band(x)[0],
        "upper": fit.band(x)[1],
        "quantile_0.9": fit.quantile(x, 0.9),
        "in_range": fit.in_range(x),
    }
    for name, values in expected.items():
        assert_allclose(out[[f"{name}_0", f"{name}_1"]], values)


def test_training_rows_use_their_groups_and_labels(table, monkeypatch):
    monkeypatch.setattr(requests, "BLOCK_ROWS", 50)
    known = request(CURVES | {"group": "child", "label": "kind", "sample_weight": "count"})
    out = predict(run(known, table), training_rows(known), table).read_all().to_pandas().drop(5)
    assert out.groupby("child")["probability_0"].nunique().max() == 1
    assert_array_equal(out["component_name"] == "high", out.index // 4 % 3 == 0)


def test_rows_of_subjects_are_judged_with_their_weights(frame, table):
    known = request(CURVES | {"group": "child", "sample_weight": "count"})
    out = predict(fit := run(known, table), training_rows(known), table).read_all()
    x, y, extras = frame["dose"], frame["Body Mass"], {"group": frame["child"]}
    weighted = fit.outlier_score(x, y, **extras, sample_weight=frame["count"])
    assert_allclose(out["outlier_score"], weighted)
    assert not np.allclose(fit.outlier_score(x, y, **extras), weighted, atol=0, equal_nan=True)


@pytest.mark.parametrize("role", ["exposure", "trials"])
def test_a_prediction_finds_the_sizes_that_were_fitted(role, monkeypatch):
    monkeypatch.setattr(requests, "BLOCK_ROWS", 50)
    sizes = np.arange(20, 140)
    y = np.random.default_rng(0).binomial(sizes, 0.2)
    text = pd.DataFrame({"y": y, "Size": sizes}).to_csv(index=False).encode()
    fit = run(
        request({"model": "mixture", "dataset": "d", "y": "y", role: "size"}), read_table(text)
    )
    assert fit.means == pytest.approx([0.2], abs=0.01)
    out = predict(fit, PredictRequest(dataset="d"), read_table(text)).read_all()
    assert_allclose(out["log_density"], fit.score_samples(y, **{role: sizes}))
    with pytest.raises(InputError, match="no column 'Size'"):
        predict(fit, PredictRequest(dataset="d"), read_table(b"y\n1\n2\n"))
    with pytest.raises(InputError, match="'Size' is -1 in row 121"):
        predict(fit, PredictRequest(dataset="d"), read_table(text + b"0,-1\n"))


def test_curves_are_evaluated_without_y_and_marked_outside_the_data(fit):
    new = PredictRequest(x=[5, 50, None])
    out = predict(fit, new, new.inline_table()).read_all()
    assert out["in_range_0"].to_pylist() == [True, False, None]
    assert "component" not in out.column_names


def test_a_mixture_assigns_new_values():
    rng = np.random.default_rng(1)
    mixture = unbraid.fit_mixture(np.r_[rng.normal(0, 1, 200), rng.normal(8, 1, 100)], 2)
    new = PredictRequest(y=[0, 8, 1e6], quantiles=[0.5])
    out = predict(mixture, new, new.inline_table()).read_all().to_pydict()
    assert (out["component"], out["in_range"]) == ([0, 1, -1], [True, True, False])
    assert out["quantile_0.5_1"][0] == pytest.approx(8, abs=0.4)


def test_a_bad_value_in_a_later_block_is_refused_before_any_output(fit, monkeypatch):
    monkeypatch.setattr(requests, "BLOCK_ROWS", 2)
    with pytest.raises(InputError, match="row 4"):
        predict(fit, PredictRequest(dataset="d"), read_table(b"dose\n1\n2\n3\ninf\n"))


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("unbraid.requests, unbraid.client", "fastapi celery redis matplotlib"),
        ("unbraid.cli", "numpy pyarrow httpx fastapi"),
    ],
)
def test_imports_stay_light(modules, unwanted):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(loaded) & set(unwanted.split())
