"""A store's keys as JSON. `python -m tests.jobs.sample` adds the sample of a new format.

A sample that has been released is never made again: it is what users have on disk.
"""

import gzip
import json
import tempfile
from pathlib import Path

from benchmarks.server import Server
from tests.service.calls import CURVES, GROUPS, fitted, upload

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
    with tempfile.TemporaryDirectory() as folder, Server(folder, retention_days=36_500) as running:
        _fill(running)
        text = [[part.decode("latin-1") for part in parts] for parts in _commands(running.redis())]
    with (FOLDER / f"format-{FORMAT}.json.gz").open("xb") as file:
        file.write(gzip.compress(json.dumps(text).encode(), mtime=0))
