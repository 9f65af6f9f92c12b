import io

import numpy as np
import pandas as pd
import pytest
from tests.service.calls import GROUPS, fitted, refusal, upload
from tests.subsets.machines import FRAME, WILD_ROW

import unbraid

REQUEST = {"model": "regression", "x": "load", "y": "heat", "by": "Machine"}


@pytest.fixture(scope="module")
def job(server):
    return fitted(
        server.http, REQUEST | {"dataset": upload(server.http, FRAME.to_csv(index=False))}
    )


@pytest.fixture(scope="module")
def local():
    return unbraid.fit_regression(FRAME["load"], FRAME["heat"], by=FRAME["machine"])


def test_the_table_of_subsets_comes_in_pages_and_each_fit_alone(server, job, local):
    http = server.http
    assert http.get(job).json()["subsets"] == {"total": 4, "fitted": 2, "failed": 2}
    first = http.get(f"{job}/subsets?limit=3").json()
    last = http.get(f"{job}/subsets?offset={first['next_offset']}").json()
    assert [line["n_components"] for line in first["items"]] == [2, 1, None]
    ((name, error),) = [(line["name"], line["error"]) for line in last["items"]]
    assert (name, error["column"], error["row"], last["next_offset"]) == (
        "wild",
        "heat",
        WILD_ROW,
        None,
    )

    fit = unbraid.from_json(http.get(f"{job}/result", params={"subset": "a/1"}).content)
    np.testing.assert_allclose(fit.curves, local["a/1"].curves, atol=1e-6)
    assert unbraid.from_json(http.get(f"{job}/result").content)["a/1"] == fit
    assert "100 rows" in http.get(f"{job}/report.html?subset=b").text
    assert refusal(http.get(f"{job}/result?subset=tiny")) == (409, "no_result")
    assert refusal(http.get(f"{job}/result?subset=z")) == (404, "subset_not_found")
    assert refusal(http.get(f"{job}/plot.svg")) == (422, "missing_option")
    assert refusal(http.get(f"{fitted(http, GROUPS)}/subsets")) == (404, "no_subsets")


def test_each_row_is_scored_by_its_own_subset(server, job, local):
    rows = pd.read_csv(io.StringIO(server.http.get(f"{job}/rows.csv").text))
    assert rows[FRAME.columns].equals(FRAME)
    expected = local.score_samples(FRAME["load"], FRAME["heat"], by=FRAME["machine"])
    np.testing.assert_allclose(rows["log_density"], expected, atol=1e-5)
    page = server.http.get(f"{job}/rows?offset=100&limit=5").json()["columns"]
    assert list(page) == list(rows)
    np.testing.assert_allclose(np.array(page["log_density"], float), expected[100:105], atol=1e-5)


def test_the_set_is_a_model_from_its_job_or_from_its_file(server, job, local):
    http, path = server.http, "/v1/models/machines"
    assert http.put(path, json={"job": job.rpartition("/")[2]}).json()["by"] == "machine"
    rows = {"x": [0.5] * 3, "by": ["b", "new", "a/1"]}
    page = http.post(f"{path}/predict", json=rows).json()
    assert page["columns"]["subset_problem"] == [None, "unknown_subset", None]
    assert page["columns"]["curve_0"] == [
        pytest.approx(20.5, abs=0.2),
        None,
        pytest.approx(0.5, abs=0.2),
    ]
    assert http.put(path, content=http.get(f"{path}/result").content).status_code == 200
    assert http.post(f"{path}/predict", json=rows).json() == page
    assert http.get(f"{path}/subsets").json() == http.get(f"{job}/subsets").json()
    assert refusal(http.post(f"{path}/predict", json={"x": [1]})) == (422, "unknown_column")
    assert (
        refusal(http.post(f"{fitted(http, GROUPS)}/predict", json={"y": [1], "by": ["b"]}))[0]
        == 422
    )


def test_what_no_subset_can_fit_is_refused_at_once(server):
    reply = server.http.post("/v1/jobs", json=GROUPS | {"by": list(range(300))})
    assert refusal(reply) == (422, "too_few_rows")


def test_the_client_fits_each_subset(server, local):
    with unbraid.Client(server.url) as client:
        fits = client.fit_regression("load", "heat", data=FRAME, by="machine", tags=["each"])
        (job,) = client.list_jobs(tags=["each"]).items
        assert client.list_subsets(job.id).items == fits.subsets
        assert client.get_fit(job.id, "b") == fits["b"]
    assert (fits.by_name, fits.problems.keys()) == ("machine", local.problems.keys())
