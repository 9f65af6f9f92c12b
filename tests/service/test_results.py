import csv
from datetime import date, timedelta

import numpy as np
import pytest
from tests.service.calls import CSV, CURVES, GROUPS, UPPER, X, Y, fitted, refusal, upload

import unbraid


@pytest.fixture(scope="module")
def job(server):
    """On a file whose second row has no height."""
    dataset = upload(server.http, CSV.replace(f"r1,{X[1]},{Y[1]}", f"=r1,{X[1]},"))
    return fitted(server.http, CURVES | {"dataset": dataset, "x": "Age", "y": "height"})


def test_rows_line_up_with_the_upload(server, job):
    response = server.http.get(f"{job}/rows.csv")
    assert response.headers["content-disposition"].startswith("attachment")
    rows = list(csv.DictReader(response.text.splitlines()))
    assert [row["id"] for row in rows[:3]] == ["r0", "'=r1", "r2"]
    assert rows[1]["component"] == ""
    assert (
        np.mean([row["component"] == str(int(u)) for row, u in zip(rows, UPPER, strict=True)])
        > 0.97
    )


def test_rows_come_in_pages(server, job):
    def page(**query):
        return server.http.get(f"{job}/rows", params=query).json()

    assert (page(limit=200)["next_offset"], page(limit=200)["total"]) == (200, 300)
    last = page(offset=200, limit=200, level=0.9)
    assert (last["columns"]["Age"], last["next_offset"]) == (X[200:], None)
    assert "lower_0" in last["columns"]
    assert page(offset=999)["columns"]["Age"] == []


def test_predictions_are_those_of_the_fit(server, job):
    fit = unbraid.from_json(server.http.get(f"{job}/result").text)
    body = {"x": [0.5, 9], "y": [5.4, 0], "quantiles": [0.9]}
    columns = server.http.post(f"{job}/predict", json=body).json()["columns"]
    assert columns["curve_1"] == fit.predict([0.5, 9])[:, 1].tolist()
    assert columns["quantile_0.9_0"] == fit.quantile([0.5, 9], 0.9)[:, 0].tolist()
    assert columns["log_density"] == fit.score_samples([0.5, 9], [5.4, 0]).tolist()
    assert columns["in_range_0"] == [True, False]
    assert refusal(server.http.post(f"{job}/predict", json={"z": [1]})) == (422, "unknown_option")


def test_predictions_on_a_dataset_too_large_for_a_thread(server, job):
    dataset = upload(server.http, "height,Age\n" + "5.5,0.5\n0.5,0.5\n" * 40_000)
    text = server.http.post(f"{job}/predict.csv", json={"dataset": dataset}).text
    assert [row["component"] for row in csv.DictReader(text.splitlines())] == ["1", "0"] * 40_000


def test_dates_weights_groups_and_labels(server):
    days = [str(date(2024, 1, 1) + timedelta(round(300 * x))) for x in X]
    label = ["high" if upper and row < 30 else None for row, upper in enumerate(UPPER)]
    group = [f"{upper}{row % 20}" for row, upper in enumerate(UPPER)]
    extras = {"x": days, "sample_weight": [2] * 300, "group": group, "label": label}
    job = fitted(server.http, CURVES | extras)
    result = server.http.get(f"{job}/result").json()
    assert (result["n_rows"], set(result["names"])) == (600, {None, "high"})
    assert result["grid"][0].startswith("2024-01")
    columns = server.http.get(f"{job}/rows?offset=290&limit=5").json()["columns"]
    assert (columns["x"], columns["group"]) == (days[290:295], group[290:295])
    assert server.http.get(f"{job}/plot.png").content.startswith(b"\x89PNG")


def test_pictures_outlive_their_dataset_and_can_run_no_script(server):
    dataset = upload(server.http)
    job = fitted(server.http, GROUPS | {"dataset": dataset, "y": "height"})
    report = server.http.get(f"{job}/report.html")
    assert "height" in report.text
    assert "default-src 'none'" in report.headers["content-security-policy"]
    server.http.delete(f"/v1/datasets/{dataset}")
    assert server.http.get(f"{job}/plot.svg").headers["content-type"] == "image/svg+xml"
    assert refusal(server.http.get(f"{job}/rows.csv")) == (410, "dataset_deleted")
