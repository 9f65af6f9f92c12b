import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from tests.results.test_saved import SAMPLES
from tests.service.calls import CURVES, UPPER, X, Y, fitted, refusal, upload

import unbraid
from unbraid.jobs.models import Models
from unbraid.jobs.problems import Refusal
from unbraid.requests import PredictRequest, predict
from unbraid.tables import to_lists
from unbraid_service import quick
from unbraid_service.fits import OfModel
from unbraid_service.vetting import vetted

ROW = {"x": [0.5], "y": [0.4]}


@cache
def curves(shift=0):
    return unbraid.fit_regression(X, np.add(Y, shift), 2, grid_size=51)


def height(http, name):
    page = http.post(f"/v1/models/{name}/predict", json=ROW).raise_for_status().json()
    return page["columns"]["curve_0"][0]


def test_a_model_outlives_its_job_and_is_its_owners_alone(keyed_server):
    http, dataset = keyed_server.http, upload(keyed_server.http)
    job = fitted(http, CURVES | {"dataset": dataset, "x": "Age", "y": "height"})
    source, rows = {"job": job.rpartition("/")[2]}, {"dataset": dataset}
    result, scored = http.get(f"{job}/result").text, http.post(f"{job}/predict.csv", json=rows).text
    with keyed_server.client(keyed_server.keys[1]) as other:
        assert refusal(other.put("/v1/models/growth", json=source)) == (404, "job_not_found")
        assert [http.put("/v1/models/growth", json=source).status_code for _ in "12"] == [201, 200]
        assert refusal(other.post("/v1/models/growth/predict", json=ROW))[1] == "model_not_found"
        assert other.get("/v1/models").json()["items"] == []
    http.delete(job)

    model = http.get("/v1/models/growth").json()
    assert (model["job"], model["model"]) == (source["job"], "regression")
    assert model in http.get("/v1/models").json()["items"]
    assert http.get("/v1/models/growth/result").text == result
    assert http.post("/v1/models/growth/predict.csv", json=rows).text == scored
    assert refusal(http.post("/v1/models/growth/predict", json={})) == (422, "missing_option")
    assert http.delete("/v1/models/growth").status_code == 204
    assert refusal(http.post("/v1/models/growth/predict", json=ROW)) == (404, "model_not_found")
    assert refusal(http.put("/v1/models/a b", json=source)) == (422, "invalid_option")


def test_a_model_that_is_replaced_is_never_missing_nor_stale(server):
    http, models = server.http, ["/v1/models/swapped"] * 6
    heights = [curves(shift).predict(ROW["x"])[0, 0] for shift in (0, 10)]
    http.put(models[0], content=curves().to_json()).raise_for_status()
    with ThreadPoolExecutor(2) as callers:
        meanwhile = [callers.submit(height, http, "swapped") for _ in range(150)]
        for turn, path in enumerate(models):
            http.put(path, content=curves(turn % 2 * 10).to_json()).raise_for_status()
            assert height(http, "swapped") == heights[turn % 2]
    assert {answer.result() for answer in meanwhile} <= set(heights)


def test_models_count_against_the_limit_and_leave_nothing(account):
    size = len(curves().to_json())
    mine = account(max_stored_bytes=size + size // 2)
    models, redis = Models(mine), mine.store.redis
    models.put("a", curves())
    assert OfModel(mine, "a").use(curves().__eq__)
    assert models.put("a", curves(10))[1]  # In the room of the one that it replaces.
    assert OfModel(mine, "a").use(curves(10).__eq__)
    with pytest.raises(Refusal, match="limit on stored bytes"):
        models.put("b", curves())
    models.delete("a")
    assert set(redis.keys()) == {b"unbraid:stored", b"unbraid:sequence"}
    assert mine.store.census().stored_bytes == 0


def _set(document, path, change):
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    for parent in parents:
        document = document[parent]
    document[last] = change(document[last]) if callable(change) else change


@pytest.mark.parametrize(
    ("path", "change", "told"),
    [
        ("curves.3.0", "NaN", "curves is not finite"),
        ("parameters.stray_weight", float("inf"), "stray_weight is not finite"),
        ("parameters.stray_weight", 2, "gave no numbers"),
        ("parameters.curves.coefficients", lambda rows: [r[:-1] for r in rows], "do not agree"),
        ("parameters.curves.coefficients", lambda rows: rows[:1], "do not agree"),
        ("parameters.noises.0.parameters", [0, 1], "do not agree"),
        ("parameters.noises.0.n_bells", 10**12, "atoms"),
        ("parameters.weights", [0.9, 0.9], "sum to 1"),
        ("standard_errors", lambda rows: rows[1:], "do not agree"),
        ("support", lambda spans: spans * 2, "not those of 2 components"),
        ("n_components", 3, "3 shares"),
        ("grid", [0.0] * 6000, "more than 5,000 values"),
        ("format_version", 99, "cannot read"),
    ],
)
def test_a_damaged_fit_is_refused(path, change, told):
    document = json.loads(curves().to_json())
    _set(document, path, change)
    with pytest.raises(unbraid.InputError, match=told):
        vetted(document)


def test_a_refused_upload_leaves_the_model_as_it_was(server):
    http, path = server.http, "/v1/models/kept"
    model = http.put(path, content=curves().to_json()).json()
    assert refusal(http.put(path, json={"model": "mixture"})) == (422, "not_a_fit")
    assert refusal(http.put(path, json={"jobs": "x"})) == (422, "not_a_fit")
    assert refusal(http.put(path, content="[]")) == (400, "malformed_json")
    assert http.get(path).json() == model


@pytest.fixture(scope="module")
def kinds():
    rng, label = np.random.default_rng(0), [*np.where(UPPER, "up", "down")[:20], *[None] * 280]
    days = np.datetime64("2024-01-01") + np.arange(300)
    return {
        "curves": curves(),
        "labelled": unbraid.fit_regression(X, Y, 2, label=label),
        "dated": unbraid.fit_regression(days, Y, 2),
        "covariates": unbraid.fit_regression({"a": X, "b": rng.random(300)}, Y, 2),
        "mixture": unbraid.fit_mixture(Y, 2),
        "columns": unbraid.fit_mixture({"x": X, "y": Y}, 2),
        "paper": unbraid.fit_mixture(Y, 2, "minimum_distance"),
        "counts": unbraid.fit_mixture(rng.poisson(3 + 20 * UPPER), 2, exposure=np.ones(300)),
        "shares": unbraid.fit_mixture(rng.binomial(20, 0.1 + 0.7 * UPPER), 2, trials=[20] * 300),
    }


def test_every_kind_of_fit_passes(kinds):
    for fit in kinds.values():
        assert vetted(json.loads(fit.to_json())) == fit
    for saved, *_ in map(dict.values, SAMPLES.values()):
        assert vetted(saved) == unbraid.from_json(json.dumps(saved))


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("curves", {"x": [0.2, 3, 0.5], "y": [0.1, 1e6, 5], "quantiles": [0.1]}),
        ("curves", {"x": [0.2], "level": None}),
        ("labelled", {"x": [0.2, 0.4], "y": [5.8, -900]}),
        ("mixture", {"y": [0.5, 70], "quantiles": [0.9]}),
        ("curves", {"x": {"hour": [0.2]}, "y": [1]}),
        ("dated", {"x": ["2024-03-01", "2031-01-01"], "y": [0.1, 5]}),
        ("dated", {"x": ["2024-03-01T06:30:00"]}),
        ("covariates", {"x": {"b": [0.5], "a": [2]}, "y": [0.3]}),
        ("columns", {"y": {"y": [0.1, 40], "x": [0.2, 0.3]}}),
        ("counts", {"y": [4, 30], "exposure": [1, 1.5]}),
        ("shares", {"y": [4], "trials": [20]}),
    ],
)
def test_a_few_plain_rows_are_scored_as_any_others_are(kinds, kind, rows):
    request = PredictRequest(**rows)
    general = to_lists(predict(kinds[kind], request, request.inline_table()).read_all())
    assert list(quick.columns(kinds[kind], request).items()) == list(general.items())


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        *(("curves", {"x": x}) for x in ([None], [np.inf], ["2024-03-01"], {"curve_0": [1]})),
        ("curves", {"x": [1], "y": [1, 2]}),
        ("curves", {"x": [1], "group": [1]}),
        *(("dated", {"x": [x]}) for x in (1, "2024-02-30", "2024-03-01T00:00:00", "1/2/2024")),
        ("covariates", {"x": {"a": [1]}}),
        ("counts", {"y": [4]}),
        ("counts", {"y": [-4], "exposure": [1]}),
        ("shares", {"y": [21], "trials": [20]}),
    ],
)
def test_other_rows_are_left_to_the_general_way(kinds, kind, rows):
    assert quick.columns(kinds[kind], PredictRequest(**rows)) is None


def test_the_client_keeps_scores_and_loads_a_model(server, tmp_path):
    with unbraid.Client(server.url) as client:
        assert client.put_model("by-client", curves()) == client.get_model("by-client")
        assert client.load_model("by-client") == curves()
        columns = client.predict("by-client", x=np.array([0.1, np.nan]), level=None)
        assert columns["curve_1"] == [curves().predict([0.1])[0, 1], None]
        datasets = client.list_datasets(limit=1).items
        client.predict_file("by-client", {"x": X, "y": Y}, tmp_path / "rows.csv")
        assert (tmp_path / "rows.csv").read_text().count("\n") == 301
        assert client.list_datasets(limit=1).items == datasets
        client.delete_model("by-client")
        assert "by-client" not in [model.name for model in client.list_models().items]
