"""Requests that the tests of the service share."""

import json

import numpy as np
from benchmarks.server import wait_until

from unbraid.jobs.records import FIT_REQUEST

WAIT = {"Prefer": "wait=60"}

_rng = np.random.default_rng(0)
UPPER = _rng.random(300) < 0.3
X = _rng.random(300).round(4).tolist()
Y = (np.where(UPPER, 6 - np.array(X), np.array(X)) + _rng.normal(0, 0.3, 300)).round(4).tolist()
CSV = "id,Age,height\n" + "".join(f"r{n},{X[n]},{Y[n]}\n" for n in range(300))

CURVES = {"model": "regression", "x": X, "y": Y, "n_components": 2}
GROUPS = {"model": "mixture", "y": Y, "n_components": 2}
# It runs for minutes, unless it is stopped.
LONG = {
    "model": "regression",
    "x": _rng.random(5000).round(4).tolist(),
    "y": _rng.normal(size=5000).round(4).tolist(),
    "n_components": 8,
    "bootstrap": 1000,
}


def upload(http, content=CSV, **options):
    return http.post("/v1/datasets", content=content, **options).raise_for_status().json()["id"]


def submit(http, body, **options):
    """The job's path."""
    return http.post("/v1/jobs", json=body, **options).raise_for_status().headers["location"]


def fitted(http, body):
    path = submit(http, body, headers=WAIT)
    assert http.get(path).json()["status"] == "succeeded"
    return path


def reached(http, path, status, attempts=None):
    def look():
        job = http.get(path).json()
        return job["status"] == status and attempts in (None, job["attempts"]) and job

    return wait_until(look)


def refusal(response):
    """The status and code of a problem document."""
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["remedy"]
    return response.status_code, problem["code"]


def enqueue(account, body=GROUPS, table=None, once=None):
    """Submit straight to the store, and return the job's id."""
    request = FIT_REQUEST.validate_json(json.dumps(body))
    return account.submit(request, request.inline_table() if table is None else table, once).id
