"""Several covariates, several y and subjects, by every way in."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tests.service.calls import fitted, refusal, upload
from typer.testing import CliRunner

import unbraid
from unbraid.cli import app

_rng, _child = np.random.default_rng(0), np.arange(240) // 4
HIGH = _child % 3 == 0
FRAME = pd.DataFrame(
    {
        "Body Mass": _rng.uniform(0, 10, 240).round(3),
        "arm": _rng.choice(["a", "b"], 240),
        "site": _rng.integers(1, 4, 240),
        "smoker": _rng.random(240) < 0.4,
        "child": [f"c{n}" for n in _child],
        "other": (6 * HIGH + _rng.normal(size=240)).round(3),
    }
)
_sum = FRAME["Body Mass"] + (FRAME.arm == "b") + 2 * (FRAME.site == 2) - FRAME.smoker
FRAME["y"] = (_sum + 30 * HIGH + _rng.normal(0, 0.4, 240)).round(3)
X, PAIR = ["Body Mass", "arm", "site", "smoker"], ["y", "other"]
OPTIONS = {"n_components": 2, "categorical": ["site"], "linear": ["Body Mass"]}
CSV = FRAME.to_csv(index=False)


@pytest.fixture(scope="module")
def local():
    return unbraid.fit_regression(FRAME[X], FRAME["y"], **OPTIONS)


def table(response):
    return pd.read_csv(io.BytesIO(response.raise_for_status().content))


def cli(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_covariates_by_name_or_inline_give_the_local_fit(server, local):
    http, job = server.http, {"model": "regression", **OPTIONS}
    named = {"dataset": upload(http, CSV), "x": ["body_mass", *X[1:]], "y": "y"}
    inline = {"x": FRAME[X].to_dict("list"), "y": FRAME["y"].tolist()}
    for rows in (named | {"linear": ["BODY MASS"]}, inline):
        path = fitted(http, job | rows)
        assert unbraid.from_json(http.get(f"{path}/result").content) == local
        scored = table(http.get(f"{path}/rows.csv"))
        assert_allclose(scored[["curve_0", "curve_1"]], local.predict(FRAME[X]))
    assert "site = 2" in http.get(f"{path}/report.html").text

    new = {"smoker": [True, None], "site": [2, 2], "arm": ["b", "b"], "body mass": [5, 5]}
    columns = http.post(f"{path}/predict", json={"x": new}).json()["columns"]
    assert columns["curve_0"] == [pytest.approx(7, abs=0.3), None]
    del new["arm"]
    assert refusal(http.post(f"{path}/predict", json={"x": new})) == (422, "unknown_column")
    assert refusal(http.get(f"{path}/subjects.csv")) == (422, "missing_option")


@pytest.mark.parametrize(
    ("changes", "expected", "words"),
    [
        ({"x": ["site", "Site"]}, (422, "duplicate_column"), "'site' twice"),
        ({"x": []}, (422, "missing_column"), "0 columns"),
        ({"x": ["site"] * 51}, (413, "too_many_columns"), "51 columns"),
        ({"x": {"site": [1]}}, (422, "invalid_option"), "x is an array"),
        ({"y": PAIR}, (422, "invalid_option"), "only one y"),
        ({"shared": ["other"]}, (422, "unknown_column"), "'other'"),
    ],
)
def test_mistakes_in_lists_are_named(server, changes, expected, words):
    job = {"model": "regression", "dataset": upload(server.http, CSV), "x": X, "y": "y"}
    response = server.http.post("/v1/jobs", json=job | changes)
    assert refusal(response) == expected
    assert words in response.json()["detail"]


def test_a_covariate_that_mixes_numbers_and_text_must_be_called_categorical(server):
    x = {"kids": np.resize(["1", "2", "3+"], 240).tolist()}
    job = {"model": "regression", "x": x, "y": FRAME["y"].tolist(), "n_components": 1}
    assert "categorical" in server.http.post("/v1/jobs", json=job).json()["remedy"]
    result = server.http.get(fitted(server.http, job | {"categorical": ["kids"]})).json()["result"]
    assert result["effects"][0]["levels"] == ["1", "2", "3+"]


def test_the_client_sends_several_columns_as_they_are(server, local):
    coded = FRAME.astype({"site": "category"})
    with unbraid.Client(server.url) as client:
        assert client.fit_regression(X, "y", data=FRAME, **OPTIONS) == local
        assert client.fit_regression(coded[X], FRAME["y"], 2, linear=["Body Mass"]) == local
        assert client.fit_mixture(PAIR, 2, data=CSV.encode()) == unbraid.fit_mixture(FRAME[PAIR], 2)


def test_an_inline_covariate_may_be_called_y(server):
    x = {"x": FRAME["Body Mass"].tolist(), "y": FRAME["other"].tolist()}
    job = {"model": "regression", "x": x, "y": FRAME["y"].tolist(), "n_components": 1}
    path = fitted(server.http, job)
    assert server.http.get(path).json()["arguments"]["x"] == ["x", "y"]
    assert "component" not in server.http.post(f"{path}/predict", json={"x": x}).json()["columns"]


def test_several_values_are_grouped_and_each_subject_gets_a_row(server):
    job = {"model": "mixture", "dataset": upload(server.http, CSV), "y": PAIR, "group": "child"}
    path = fitted(server.http, job | {"n_components": 2})
    assert table(server.http.get(f"{path}/rows.csv"))["component"].tolist() == HIGH.tolist()
    subjects = table(server.http.get(f"{path}/subjects.csv"))
    assert subjects["subject"].tolist() == FRAME["child"].unique().tolist()
    assert subjects["component"].tolist() == HIGH[::4].tolist()
    assert set(subjects["rows"]) == {4}


def test_flags_repeat(local, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(CSV)
    xs = "--x body_mass --x arm --x site --x smoker --categorical site --linear body_mass"
    assert "against 4 covariates" in cli(f"fit data.csv --y y {xs} -k 2 --save fit.json").stdout
    assert unbraid.load("fit.json") == local
    FRAME.iloc[:, ::-1].to_csv("reversed.csv")
    scored = pd.read_csv(io.StringIO(cli("predict fit.json reversed.csv").stdout))
    assert_allclose(scored["log_density"], local.score_samples(FRAME[X], FRAME["y"]))
    assert "several" in cli("predict fit.json --at 1").stderr

    done = cli("fit data.csv --y y --y other -k 2 --group child --subjects -")
    assert pd.read_csv(io.StringIO(done.stdout))["component"].tolist() == HIGH[::4].tolist()
    assert "Shares are of subjects" in done.stderr
