"""A store's keys as JSON, and its storage. `python -m tests.jobs.sample` adds a new format's.

A sample that has been released is never made again: it is what users have on disk.
"""

import gzip
import json
import tempfile
from pathlib import Path

from benchmarks.server import Server
from tests.service.calls import CURVES, GROUPS, X, Y, fitted, upload

from unbraid.jobs.records import FORMAT

FOLDER = Path(__file__).parent / "stored"


def restore(redis, path):
    for command in json.loads(gzip.decompress(path.read_bytes())):
        redis.execute_command(*(part.encode("latin-1") for part in command))


def _commands(redis):
    for name in sorted(redis.keys()):
        kind = redis.type(name).decode()
        if kind == "string":
            yield b"SET", name, redis.get(name)
        elif kind == "hash":
            yield from ((b"HSET", name, *item) for item in redis.hgetall(name).items())
        elif kind == "set":
            yield b"SADD", name, *redis.smembers(name)
        elif kind == "zset":
            members = redis.zrange(name, 0, -1, withscores=True)
            yield from ((b"ZADD", name, b"%d" % score, member) for member, score in members)


def _fill_with_storage(server):
    """A dataset in the storage, a job with `by` on it, and models of a set and of one fit."""
    http = server.http
    rows = "".join(f"{'ab'[n % 2]},{X[n]},{Y[n]}\n" for n in range(len(X)))
    dataset = upload(http, f"site,x,y\n{rows}c,0.5,1\n")  # c has too few rows for a fit.
    body = CURVES | {"grid_size": 51, "dataset": dataset, "x": "x", "y": "y", "by": "site"}
    job = fitted(http, body | {"name": "sites", "tags": ["kept"]})
    http.put("/v1/models/sites", json={"job": job.rpartition("/")[2]}).raise_for_status()
    one = http.get(f"{job}/result", params={"subset": "a"})
    http.put("/v1/models/site-a", content=one.content).raise_for_status()


def _fill(server):
    """A dataset; two jobs that succeeded, one that was canceled and one that is queued."""
    http, small = server.http, {"grid_size": 51}
    on_dataset = CURVES | small | {"dataset": upload(http), "x": "Age", "y": "height"}
    fitted(http, on_dataset)
    fitted(http, GROUPS | small)
    server.kill("worker")  # It takes a second or two to come back.
    http.post(f"{http.post('/v1/jobs', json=GROUPS).headers['location']}/cancel")
    http.post("/v1/jobs", json=on_dataset, headers={"Idempotency-Key": "stored"})


if __name__ == "__main__":
    (storage := FOLDER / f"format-{FORMAT}-storage").mkdir()
    with tempfile.TemporaryDirectory() as folder:
        with Server(folder, retention_days=36_500, storage_url=storage) as running:
            _fill_with_storage(running)
        with Server(folder, retention_days=36_500) as running:
            _fill(running)
            commands = list(_commands(running.redis()))
    text = [[part.decode("latin-1") for part in parts] for parts in commands]
    with (FOLDER / f"format-{FORMAT}.json.gz").open("xb") as file:
        file.write(gzip.compress(json.dumps(text).encode(), mtime=0))
