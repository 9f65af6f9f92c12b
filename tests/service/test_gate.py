import re

import pytest
from tests.service.calls import GROUPS, Y, fitted, refusal, upload


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "foreign_host"),
        ({"Host": "localhost.example:80"}, "foreign_host"),
        ({"X-Forwarded-For": "192.0.2.1"}, "foreign_host"),
        ({"X-Real-IP": "192.0.2.1"}, "foreign_host"),
        ({"Via": "1.1 proxy"}, "foreign_host"),
        ({"Origin": "https://other.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "foreign_origin"),
    ],
)
def test_without_keys_other_sites_are_refused(server, headers, code):
    assert refusal(server.http.get("/v1/jobs", headers=headers)) == (403, code)
    assert refusal(server.http.post("/v1/jobs", json=GROUPS, headers=headers)) == (403, code)


def test_without_keys_the_own_page_and_links_to_it_work(server):
    own = {"Host": "localhost:9", "Origin": "http://localhost:9", "Sec-Fetch-Site": "same-origin"}
    assert server.http.get("/v1/jobs", headers=own).is_success
    page = server.http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert "script-src 'self'" in page.headers["content-security-policy"]


def test_every_route_to_data_needs_a_key(keyed_server):
    paths = keyed_server.http.get("/openapi.json").json()["paths"]
    for key in (None, "wrong"):
        with keyed_server.client(key) as stranger:
            for path in paths.keys() - {"/healthz", "/readyz"}:
                for method in paths[path]:
                    assert refusal(stranger.request(method, path)) == (401, "unauthorized")
            assert stranger.get("/readyz").is_success


def test_a_key_sees_only_its_own(keyed_server):
    key = {"Idempotency-Key": "shared"}
    dataset = upload(keyed_server.http, headers=key)
    body = GROUPS | {"dataset": dataset, "y": "height"}
    job_id = fitted(keyed_server.http, body).rpartition("/")[2]
    keyed_server.http.put("/v1/models/own", json={"job": job_id}).raise_for_status()
    with keyed_server.client(keyed_server.keys[1]) as other:
        for path, methods in other.get("/openapi.json").json()["paths"].items():
            for method in methods if "{" in path else ():
                url = path.format(job_id=job_id, dataset_id=dataset, name="own")
                assert other.request(method, url, json={"job": job_id}).status_code == 404
        assert other.post("/v1/jobs", json=body).status_code == 404
        assert (
            other.post(f"{fitted(other, GROUPS)}/predict", json={"dataset": dataset}).status_code
            == 404
        )
        assert job_id not in other.get("/v1/jobs").text
        assert dataset not in other.get("/v1/datasets").text
        assert upload(other, headers=key) != dataset


def test_logs_hold_ids_but_no_keys_or_data(keyed_server):
    http, key = keyed_server.http, keyed_server.keys[0]
    http.get(f"/v1/jobs/{key}?key={key}")
    http.post("/v1/jobs", json=GROUPS | {"y": [*Y, "private-text"]})
    headers = {"X-Request-ID": "trace-1", "Prefer": "wait=60"}
    response = http.post("/v1/jobs", json=GROUPS, headers=headers)
    assert response.headers["x-request-id"] == "trace-1"
    events = [e for e in keyed_server.events() if e.get("job_id") == response.json()["id"]]
    assert {e["event"]: e.get("request_id") for e in events}.items() >= {
        ("job accepted", "trace-1"),
        ("job started", None),
    }
    assert not re.search(f"{key}|private-text|{Y[0]}", keyed_server.log_file.read_text())
    assert not keyed_server.redis().keys(f"*{key}*")


def test_metrics_count_jobs_and_requests_by_route(server):
    fitted(server.http, GROUPS)
    text = server.http.get("/metrics").text
    assert re.search(r'unbraid_jobs_ended_total{status="succeeded"} [1-9]', text)
    assert 'route="/v1/jobs/{job_id}"' in text
    assert "unbraid_workers 1.0" in text
