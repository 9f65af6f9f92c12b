"""Jobs with `by` on datasets in S3, through a kill of each part."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import unbraid
from benchmarks.server import wait_until


@dataclass(frozen=True)
class Outcome:
    jobs: int  # Here, subsets.
    correct: int
    results_written: int
    interrupted: int
    orphans: int


def machines(count, rows, seed=0):
    """Each machine has two curves of its own. The rows are shuffled."""
    rng = np.random.default_rng(seed)
    machine = rng.permutation(np.arange(count * rows) % count)
    x, is_wave = rng.random(len(machine)), rng.random(len(machine)) < 0.65
    y = np.where(is_wave, 2 * np.sin(5 * x), 3 - 4 * x) + rng.normal(0, 0.3, len(x)) + machine
    return pd.DataFrame({"machine": machine, "x": x, "y": y})


def fit_locally(frame):
    with threadpool_limits(1):  # As in a worker.
        return unbraid.fit_regression(frame["x"], frame["y"], 2, by=frame["machine"])


def count_same(served, local):
    same = (np.allclose(served[name].curves, local[name].curves, atol=1e-6) for name in served)
    return sum(same)


def run(server, s3, kill, kinds, subsets=40, rows=300):
    """`kill(server, kind)` is called while each job is part done. Then all is deleted."""
    correct = 0
    with unbraid.Client(server.url) as client:
        for seed, kind in enumerate(kinds):
            frame = machines(subsets, rows, seed)
            if kind == "upload":
                _kill_upload(server)
            job = client.submit(data=frame, x="x", y="y", by="machine", n_components=2)
            wait_until(lambda job=job: client.get_job(job).subsets.fitted)
            if kind != "upload":
                kill(server, kind)
            correct += count_same(client.wait(job, timeout=600), fit_locally(frame))
        for dataset in client.list_datasets().items:
            client.delete_dataset(dataset)
    wait_until(lambda: not server.redis().exists("unbraid:loose"))
    written, lapsed = server.redis().hmget("unbraid:totals", "subsets", "lapsed")
    return Outcome(
        subsets * len(kinds), correct, int(written), int(lapsed or 0), len(s3.datasets())
    )


def _kill_upload(server):
    """Kill the API and its helpers while they are writing a dataset's files."""
    machines(10, 500_000).to_parquet(content := io.BytesIO())
    redis = server.redis()
    with ThreadPoolExecutor(1) as caller:
        caller.submit(server.http.post, "/v1/datasets", content=content.getvalue())
        (loose,) = wait_until(lambda: redis.zrange("unbraid:loose", 0, -1, withscores=True))
        wait_until(lambda: redis.zscore("unbraid:loose", loose[0]) != loose[1])
        server.kill(*server.children("api"), "api")
    wait_until(server.is_ready)
