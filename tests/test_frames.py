"""Columns by name, and results as data frames of the caller's kind."""

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import unbraid

RNG = np.random.default_rng(0)
CHILD = np.repeat(np.arange(60), 5)
IS_HIGH = CHILD % 3 == 0
AGE, DAYS = RNG.uniform(0, 10, 300), RNG.uniform(20, 60, 300)
COLUMNS = {
    "age": AGE,
    "arm": np.where(CHILD % 2, "new", "old").tolist(),
    "score": AGE + 2 * (CHILD % 2) + 9 * IS_HIGH + RNG.normal(0, 1, 300),
    "weak": 2.0 * IS_HIGH + RNG.normal(0, 1, 300),
    "child": CHILD,
    "days": DAYS,
    "visits": RNG.poisson(DAYS * (0.1 + IS_HIGH)),
    "passes": RNG.binomial(30, 0.2 + 0.6 * IS_HIGH),
    "tries": np.full(300, 30),
    "copies": 1 + CHILD % 2,
    "kind": [("high" if high else "low") if i < 30 else None for i, high in enumerate(IS_HIGH)],
}
FRAME = pd.DataFrame(COLUMNS, index=RNG.permutation(300) + 1000)


@pytest.mark.parametrize(
    ("make", "kind"),
    [(pd.DataFrame,) * 2, (pl.DataFrame,) * 2, (pa.table, pa.Table), (dict, pa.Table)],
)
def test_frames_come_back_of_the_callers_kind(make, kind):
    data = make(COLUMNS)
    fit = unbraid.fit_regression(["age", "arm"], "score", 2, data=data)
    rows, table = fit.rows(data), fit.to_frame("coefficients")
    assert type(rows) is type(table) is type(fit.to_frame("candidates")) is kind
    assert nw.from_native(rows).columns[: len(COLUMNS) + 1] == [*COLUMNS, "component"]
    assert np.array_equal(rows["component"], IS_HIGH)
    estimates = dict(nw.from_native(table).select("term", "estimate").rows())
    assert estimates["age"] == pytest.approx(1, abs=0.1)
    assert estimates["arm"] == pytest.approx(-2, abs=0.4)


@pytest.mark.parametrize(
    "names",
    [
        {"y": "weak", "group": "child", "label": "kind"},
        {"y": "visits", "exposure": "days", "sample_weight": "copies"},
        {"y": "passes", "trials": "tries"},
    ],
)
def test_a_name_stands_for_its_column(names):
    columns = {role: FRAME[name] for role, name in names.items()}
    mix = unbraid.fit_mixture(**names, n_components=2, data=pa.table(COLUMNS))
    assert mix == unbraid.fit_mixture(**columns, n_components=2)
    assert (mix.y_name, mix.exposure_name) == (names["y"], names.get("exposure"))
    assert np.array_equal(mix.rows(FRAME)["component"], mix.predict_labels(**columns))


def test_rows_keep_the_index_and_the_callers_own_columns():
    data = FRAME.assign(component="mine")
    fit = unbraid.fit_regression("age", "score", 2, data=data)
    rows = fit.rows(data, quantiles=[0.9])
    assert rows.index.equals(data.index) and "curve_0" not in data
    assert set(rows["input_component"]) == {"mine"}
    assert np.array_equal(rows["quantile_0.9_1"], fit.quantile(AGE, 0.9)[:, 1])
    assert "component" not in fit.rows(FRAME[["age"]])


def test_rows_use_the_group_of_the_fit_unless_told_otherwise():
    mix = unbraid.fit_mixture("weak", 2, data=FRAME, group="child")
    together, apart = mix.rows(FRAME), mix.rows(FRAME, group=None)
    assert together.groupby("child")["component"].nunique().max() == 1
    assert apart.groupby("child")["component"].nunique().max() == 2
    assert unbraid.from_json(mix.to_json()).rows(FRAME, group="child").equals(together)


def test_candidates_and_several_columns():
    mix = unbraid.fit_mixture(["passes", "weak"], data=FRAME)
    assert mix.to_frame("candidates", "polars").row(0) == (2, 0.0)
    assert np.array_equal(mix.rows(FRAME)["component"], IS_HIGH)


@pytest.mark.parametrize(
    ("arguments", "code", "column"),
    [
        ({"x": "aeg"}, "unknown_column", "aeg"),
        ({"x": ["age", "Age"]}, "duplicate_column", "age"),
        ({"y": "arm"}, "not_numeric", "arm"),
        ({"data": None}, "invalid_option", None),
        ({"data": "children.csv"}, "not_a_table", None),
    ],
)
def test_bad_names_are_refused(arguments, code, column):
    with pytest.raises(unbraid.InputError) as caught:
        unbraid.fit_regression(**{"x": "age", "y": "score", "data": FRAME} | arguments)
    assert (caught.value.code, caught.value.column) == (code, column)


def test_a_column_that_could_not_be_read_is_not_guessed():
    text = "dose\n" + "".join(f'"{1 + i % 9},{100 + 7 * i}"\n' for i in range(50))
    with pytest.raises(unbraid.InputError, match="dose") as caught:
        unbraid.fit_mixture("dose", data=unbraid.read_table(text.encode()))
    assert caught.value.code == "ambiguous_column"


def test_numbers_among_text_can_be_categories():
    rows = (f"{('1', '2', '3', '4', '5+')[i % 5]},{i % 5 + AGE[i] / 10}\n" for i in range(100))
    table = unbraid.read_table(f"rooms,rent\n{''.join(rows)}".encode())
    fit = unbraid.fit_regression("rooms", "rent", 1, data=table, categorical=["rooms"])
    assert fit.effects[0].levels == ["1", "2", "3", "4", "5+"]


def test_components_can_be_ordered_by_mean():
    y = np.repeat([10, 0, 20], [150, 50, 100]) + np.random.default_rng(1).normal(0, 1, 300)
    label = ["middle"] * 5 + [None] * 295
    assert unbraid.fit_mixture(y, 3).means == pytest.approx([10, 20, 0], abs=0.5)
    mix = unbraid.fit_mixture(y, 3, order="mean", label=label)
    fit = unbraid.fit_regression(AGE, y + AGE, 3, order="mean")
    assert mix.means == pytest.approx([0, 10, 20], abs=0.5)
    assert mix.names == [None, "middle", None]
    assert fit.predict([5])[0] == pytest.approx([5, 15, 25], abs=0.5)
    assert fit.weights == pytest.approx([1 / 6, 1 / 2, 1 / 3], abs=0.01)


def test_by_may_be_a_name():
    fits = unbraid.fit_regression("age", "score", 2, data=pl.DataFrame(COLUMNS), by="arm")
    assert (fits.by_name, list(fits), fits["new"].y_name) == ("arm", ["new", "old"], "score")
    assert isinstance(fits["old"].to_frame("coefficients"), pl.DataFrame)


@pytest.mark.parametrize(("allowed", "count"), [((1, 5), 2), (range(3, 6), 3), (range(1, 2), 1)])
def test_the_number_of_components_may_be_a_range(allowed, count):
    assert unbraid.fit_mixture("passes", allowed, data=FRAME).n_components == count
