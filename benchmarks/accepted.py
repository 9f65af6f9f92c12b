"""Jobs that a server has acknowledged, and whether each ends as it should."""

import json
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

import unbraid
from benchmarks.server import wait_until

JOBS_PER_ROUND = 5


class Accepted:
    """A job is correct if it succeeds with the result of the same fit in this process."""

    def __init__(self, http, rows):
        self._http, self._rows, self._numbers = http, rows, count()
        self.columns = {}  # By the job's id.

    def submit_round(self):
        """The ids of some new jobs. The first reads a dataset."""
        return [self.submit(on_dataset=index == 0) for index in range(JOBS_PER_ROUND)]

    def submit(self, on_dataset=False):
        rng = np.random.default_rng(number := next(self._numbers))
        x, is_wave = rng.random(self._rows), rng.random(self._rows) < 0.65
        y = np.where(is_wave, 2 * np.sin(5 * x), 3 - 4 * x) + rng.normal(0, 0.3, self._rows)
        columns = {"x": x.tolist(), "y": y.tolist()}
        if on_dataset:
            columns = {"dataset": self._post("/v1/datasets", number, columns), "x": "x", "y": "y"}
        job_id = self._post(
            "/v1/jobs", number, {"model": "regression", "n_components": 2, **columns}
        )
        self.columns[job_id] = x, y
        return job_id

    def ended(self, job_id):
        """The job once it has ended, or the problem that says that there is none."""

        def look():
            job = self._http.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=10"}).json()
            return (job.get("finished_at") or job.get("code") == "job_not_found") and job

        return wait_until(look, 120)

    def count_correct(self):
        with threadpool_limits(1):  # As in a worker. On busy cores, threads are far slower.
            return sum(_is_correct(self.ended(job), *self.columns[job]) for job in self.columns)

    def _post(self, path, number, body):
        """Retry, as a careful caller would, until the request is acknowledged."""
        headers = {"Idempotency-Key": str(number)}
        return wait_until(
            lambda: self._http.post(path, json=body, headers=headers).json().get("id")
        )


def _is_correct(job, x, y):
    if job["status"] != "succeeded":
        return False
    served, local = unbraid.from_json(json.dumps(job["result"])), unbraid.fit_regression(x, y, 2)
    return bool(np.allclose(served.curves, local.curves, atol=1e-6))
