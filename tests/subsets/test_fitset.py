import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tests.subsets.machines import FRAME, WILD_ROW

import unbraid
from unbraid.requests import MixtureRequest, PredictRequest
from unbraid.subsets import rows, table
from unbraid.tables import read_cells, to_lists
from unbraid_service import quick

LOAD, HEAT, MACHINE = FRAME["load"], FRAME["heat"], FRAME["machine"]


@pytest.fixture(scope="module")
def fits():
    return unbraid.fit_regression(LOAD, HEAT, by=MACHINE)


def test_each_subset_has_the_fit_of_its_rows_or_its_own_problem(fits):
    own = FRAME[MACHINE == "a/1"]
    assert fits["a/1"] == unbraid.fit_regression(own["load"], own["heat"])
    assert {name: fit.n_components for name, fit in fits.items()} == {"a/1": 2, "b": 1}
    assert [line.rows for line in fits.subsets] == [150, 100, 3, 20]
    tiny, wild = fits.problems.values()
    assert (tiny.code, wild.code, wild.row) == ("too_few_rows", "not_finite", WILD_ROW)
    assert f"row {WILD_ROW}," in wild.detail
    assert str(fits).startswith("2 of 4 subsets by 'machine' were fitted.")


def test_each_row_is_predicted_by_its_own_subset(fits):
    x, y, by = [0.5] * 4, [20.5, 6.5, 1, 1], ["b", "a/1", "tiny", "new"]
    nan = np.nan
    np.testing.assert_allclose(
        fits.predict(x, by=by), [[20.5, nan], [0.5, 6.5], [nan, nan], [nan, nan]], atol=0.15
    )
    assert list(fits.predict_labels(x, y, by=by)) == [0, 1, -1, -1]
    assert list(fits.predict_proba(x, y, by=by)[0]) == [1, 0]
    assert fits.score_samples(x, y, by=by)[0] == fits["b"].score_samples([0.5], [20.5])[0]
    assert fits.band([0.5], by=["b"])[0][0, 0] == fits["b"].band([0.5])[0][0, 0]
    assert np.isnan(fits.quantile([0.5], 0.9, by=["new"])).shape == (1, 2)
    with pytest.raises(unbraid.InputError, match="by has 1"):
        fits.predict(x, by=["b"])


@pytest.mark.parametrize("form", [list, np.array, pa.array, pd.Series])
def test_columns_of_any_form_are_split_and_numbers_name_subsets(form):
    kept = FRAME[MACHINE.isin(["a/1", "b"])]
    by, done = (kept["machine"] == "b") + 7.0, []
    found = unbraid.fit_mixture(
        form(kept["heat"]), 1, by=form(by), progress=lambda _, d: done.append(d)
    )
    assert list(found) == ["7", "8"]
    assert found[8].means == pytest.approx([20.5], abs=0.2)
    assert done == sorted(done) and done[-1] >= 0.5


def test_columns_may_be_named_and_x_may_be_several():
    frame = FRAME.assign(shift=np.resize(["day", "night"], len(FRAME)))
    found = unbraid.fit_regression(["load", "shift"], "heat", 1, data=pa.table(frame), by="machine")
    own = frame["machine"] == "b"
    assert (found.by_name, found["b"].x_names) == ("machine", ["load", "shift"])
    heights = found.predict(frame[["load", "shift"]], by=frame["machine"])
    np.testing.assert_array_equal(heights[own], found["b"].predict(frame[own]))


def test_a_request_that_no_subset_can_meet_is_refused():
    with pytest.raises(unbraid.InputError, match=r"No subset can be fitted\. In '1'"):
        unbraid.fit_mixture([1, 2, 3], by=[1, 2, 3])
    with pytest.raises(unbraid.LimitError, match="5,001 values"):
        unbraid.fit_mixture(np.arange(5001), by=np.arange(5001))
    with pytest.raises(unbraid.InputError, match="blank in every row"):
        unbraid.fit_mixture([1, 2], by=[None, ""])


def test_a_saved_set_is_read_back_unless_it_is_damaged(fits, tmp_path):
    fits.save(tmp_path / "set.json")
    loaded = unbraid.load(tmp_path / "set.json")
    assert (loaded, loaded.subsets, loaded.by_name) == (fits, fits.subsets, "machine")
    document = json.loads(fits.to_json())
    del document["fits"]["b"]
    with pytest.raises(unbraid.InputError, match="do not agree"):
        unbraid.from_json(json.dumps(document))


def test_a_subset_as_large_as_its_columns_count_of_blanks_is_fitted():
    lines = [f"a,{n % 7 + n / 20}" for n in range(20)] + ["b,"] * 20
    cells = read_cells("\n".join(["line,size", *lines]).encode())
    found = table.run(MixtureRequest(model="mixture", y="size", by="line", n_components=1), cells)
    assert (list(found), list(found.problems)) == (["a"], ["b"])


def test_rows_keep_their_order_in_blocks_of_any_size_and_from_any_start(fits, monkeypatch):
    cells, request = pa.table(FRAME), PredictRequest()
    whole = rows.predict(fits, request, cells).read_all()
    assert whole.select(FRAME.columns).equals(cells)
    np.testing.assert_array_equal(whole["curve_1"], fits.predict(LOAD, by=MACHINE)[:, 1])
    problems = dict(zip(whole["machine"].to_pylist(), whole[rows.PROBLEM].to_pylist(), strict=True))
    assert problems == {
        **{"a/1": None, "b": None, "tiny": "too_few_rows", "wild": "not_finite"},
        None: "unknown_subset",
    }
    monkeypatch.setattr(rows, "_HELD_ROWS", 40)
    part = rows.predict(fits, request, cells, cells[33:200].to_reader(17), 33).read_all()
    assert part.schema == whole.schema
    np.testing.assert_allclose(part["log_density"], whole["log_density"][33:200])


@pytest.mark.parametrize("machine", ["a/1", "b"])
def test_one_row_is_scored_as_any_others_are(fits, machine):
    request = PredictRequest(x=[0.5], y=[6.4], by=[machine])
    general = to_lists(rows.predict(fits, request, request.inline_table()).read_all())
    assert list(quick.columns(fits, request).items()) == list(general.items())
