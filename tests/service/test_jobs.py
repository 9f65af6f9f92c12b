from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from benchmarks.server import wait_until
from tests.service.calls import (
    CURVES,
    GROUPS,
    LONG,
    WAIT,
    X,
    Y,
    fitted,
    reached,
    refusal,
    submit,
    upload,
)

import unbraid
from unbraid.wire import Job


def test_a_dataset_is_fitted_by_a_worker_as_it_would_be_here(server):
    body = CURVES | {"dataset": upload(server.http), "x": " age", "y": "height"}
    accepted = server.http.post("/v1/jobs", json=body)
    assert accepted.status_code == 202
    job = Job.model_validate_json(server.http.get(accepted.headers["location"], headers=WAIT).text)
    assert (job.status, job.progress, job.attempts, job.rows) == ("succeeded", 1, 1, 300)
    assert job.created_at <= job.started_at <= job.finished_at
    assert job.expires_at - job.finished_at == timedelta(days=30)
    assert job.arguments == {"x": "Age", "y": "height", "n_components": 2}
    assert (job.result.x_name, job.result.y_name) == ("Age", "height")
    np.testing.assert_allclose(job.result.curves, unbraid.fit_regression(X, Y, 2).curves, atol=1e-6)


def test_waiting_returns_the_ended_job_at_once(server):
    response = server.http.post(
        "/v1/jobs", json=GROUPS, headers={"Prefer": "respond-async, wait=60"}
    )
    assert (response.status_code, response.json()["result"]["n_components"]) == (200, 2)


def test_a_body_too_large_for_a_thread_gives_the_same_job(server):
    job = server.http.get(fitted(server.http, GROUPS | {"y": Y * 300})).json()
    assert job["result"]["n_rows"] == 90_000


@pytest.mark.parametrize(
    ("change", "code", "place"),
    [
        ({"x": X[1:]}, "unequal_lengths", {}),
        ({"y": [*Y[:2], "tall", *Y[3:]]}, "not_numeric", {"field": "y", "row": 3}),
        ({"y": [1, [2]]}, "invalid_option", {"field": "y", "row": 2}),
        ({"y": [1] * 300}, "constant_column", {"field": "y"}),
        ({"x": X[:4], "y": Y[:4]}, "too_few_rows", {}),
        ({"y": [0, 1] * 150, "n_components": 3}, "too_few_values", {"field": "y"}),
        ({"n_componets": 2}, "unknown_option", {"field": "n_componets"}),
        ({"n_components": 13}, "invalid_option", {"field": "n_components"}),
        ({"grid_size": 10**6}, "invalid_option", {"field": "grid_size"}),
        ({"bootstrap": 10**6}, "invalid_option", {"field": "bootstrap"}),
        ({"x0": 0.5}, "invalid_option", {"field": "x0"}),
        ({"model": "forest"}, "invalid_option", {"field": "model"}),
        ({"y": "height"}, "missing_dataset", {"field": "dataset"}),
    ],
)
def test_what_cannot_be_fitted_is_refused_at_submission(server, change, code, place):
    response = server.http.post("/v1/jobs", json=CURVES | change)
    assert refusal(response) == (422, code)
    assert place.items() <= response.json().items()


def test_an_unknown_column_is_named(server):
    body = GROUPS | {"dataset": upload(server.http), "y": "heigth"}
    problem = server.http.post("/v1/jobs", json=body).json()
    assert (problem["code"], problem["column"]) == ("unknown_column", "heigth")
    assert "'height'" in problem["remedy"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"", (400, "malformed_json")),
        (b"[1]", (400, "malformed_json")),
        (b'{"model": "\xff"}', (400, "malformed_json")),
        (b'{"model": "mixture"}', (422, "missing_option")),
        (b"[" * 100_000, (413, "too_nested")),
    ],
    ids=range(5),
)
def test_malformed_bodies(server, body, expected):
    assert refusal(server.http.post("/v1/jobs", content=body)) == expected


def test_unknown_ids_and_routes(server):
    http = server.http
    assert refusal(http.get("/v1/jobs/none")) == (404, "job_not_found")
    assert refusal(http.post("/v1/jobs/none/cancel")) == (404, "job_not_found")
    assert refusal(http.delete("/v1/datasets/none")) == (404, "dataset_not_found")
    body = GROUPS | {"dataset": "none", "y": "y"}
    assert refusal(http.post("/v1/jobs", json=body)) == (404, "dataset_not_found")
    assert refusal(http.get("/v2")) == (404, "not_found")
    assert refusal(http.put("/v1/jobs")) == (405, "method_not_allowed")


def test_a_misspelt_query_parameter_is_refused(server):
    problem = server.http.get("/v1/jobs?stauts=queued").json()
    assert (problem["code"], problem["field"]) == ("unknown_option", "stauts")
    assert "status" in problem["remedy"]
    assert refusal(server.http.post("/v1/jobs?wait=30", json=GROUPS)) == (422, "unknown_option")


def test_every_prefer_header_is_read_and_a_quoted_key_is_the_bare_one(server):
    headers = [("Prefer", "respond-async"), ("Prefer", "wait=60"), ("Idempotency-Key", '"a\\"b"')]
    first = server.http.post("/v1/jobs", json=CURVES, headers=headers)
    assert first.status_code == 200
    assert (
        submit(server.http, CURVES, headers={"Idempotency-Key": 'a"b'}) == first.headers["location"]
    )


def test_concurrent_repeats_make_one_job(server):
    key = {"Idempotency-Key": "concurrent"}
    with ThreadPoolExecutor(8) as pool:
        paths = set(pool.map(lambda _: submit(server.http, GROUPS, headers=key), range(8)))
    assert paths == {submit(server.http, dict(reversed(GROUPS.items())), headers=key | WAIT)}
    other = server.http.post("/v1/jobs", json=CURVES, headers=key)
    assert refusal(other) == (422, "idempotency_key_reused")


def test_large_jobs_show_progress_let_small_ones_by_and_can_be_stopped(keyed_server):
    http = keyed_server.http  # It has one worker.
    first, second, third = (submit(http, LONG) for _ in range(3))
    wait_until(lambda: (job := http.get(first).json())["progress"] > 0 and job["stage"])
    fitted(http, GROUPS)
    assert http.get(second, headers={"Prefer": "wait=0.1"}).json()["status"] == "queued"
    assert refusal(http.get(f"{first}/result")) == (409, "no_result")

    assert http.post(f"{second}/cancel").json()["status"] == "canceled"
    assert http.post(f"{first}/cancel").json()["status"] == "canceled"
    reached(http, third, "running")
    assert http.delete(third).status_code == 204
    assert http.get(third).status_code == 404

    def stopped():
        return {
            f"/v1/jobs/{e['job_id']}" for e in keyed_server.events() if e["event"] == "job stopped"
        }

    wait_until(lambda: {first, third} <= stopped())
    assert http.get(second).json()["attempts"] == 0


def test_lists_are_filtered_and_paged_newest_first(server):
    paths = [fitted(server.http, GROUPS) for _ in range(3)]
    server.http.post(f"{submit(server.http, LONG)}/cancel")
    query = {"status": "succeeded", "limit": 2}
    first = server.http.get("/v1/jobs", params=query).json()
    second = server.http.get("/v1/jobs", params=query | {"cursor": first["next_cursor"]}).json()
    listed = [f"/v1/jobs/{job['id']}" for job in first["items"] + second["items"]]
    assert listed[:3] == paths[::-1]
    assert server.http.get("/v1/jobs?limit=1").json()["items"][0]["status"] == "canceled"


def test_jobs_are_listed_by_name_tags_and_dataset(server):
    http, dataset = server.http, upload(server.http)
    labels = [
        {"name": "Süd, <b>", "tags": ["line 1", "night"]},
        {"tags": ["line 1"], "dataset": dataset, "y": "height"},
        {"name": "other", "tags": ["line 2", "night"]},
    ]
    first, second, third = (submit(http, GROUPS | each).rpartition("/")[2] for each in labels)

    def listed(**query):
        page = http.get("/v1/jobs", params={"limit": 1, **query}).json()
        rest = listed(**query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return [job["id"] for job in page["items"]] + rest

    assert listed(tag="line 1") == [second, first]
    assert listed(tag="night") == [third, first]
    assert listed(tag=["line 1", "night"]) == listed(name="Süd, <b>") == [first]
    assert (listed(dataset=dataset), listed(dataset=dataset, tag="night")) == ([second], [])
    job = http.get(f"/v1/jobs/{first}", headers=WAIT).json()
    assert job.items() >= {**labels[0], "status": "succeeded"}.items()
    assert job["arguments"] == {"y": "y", "n_components": 2}
    assert refusal(http.post("/v1/jobs", json=GROUPS | {"tags": "a"})) == (422, "invalid_option")
