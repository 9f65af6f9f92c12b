"""Redis as it is run in production: with replicas, users and TLS."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from benchmarks import failover
from benchmarks.server import Api, RedisServer, Worker, events, free_port, wait_until
from redis import RedisError
from tests.proxy import CERTIFICATE
from tests.service.calls import CSV, GROUPS, enqueue, fitted, refusal, upload

from unbraid.jobs.account import Account
from unbraid.jobs.outages import diagnose, persist
from unbraid.jobs.problems import Refusal
from unbraid.jobs.settings import Settings, SetupError
from unbraid.jobs.store import Store

OPERATIONS = Path(__file__).parents[2] / "docs" / "operations.md"


@pytest.mark.parametrize("kind", ["address moved", "primary killed"])
@pytest.mark.slow
def test_a_failover_loses_no_job(tmp_path, kind):
    outcome = failover.run(tmp_path, kind, rows=300)
    assert outcome.correct == outcome.jobs > 5


def test_what_no_replica_has_confirmed_is_not_acknowledged(tmp_path):
    with (
        RedisServer(tmp_path, "repl-diskless-sync-delay 0") as primary,
        RedisServer(tmp_path) as replica,
    ):
        replica.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: primary.client.set("seen", 1) and replica.client.get("seen"))
        mine = Account(Store(Settings(redis_url=primary.url)), "local")
        assert replica.client.exists(f"unbraid:job:{enqueue(mine)}")
        replica.send_signal(signal.SIGSTOP)
        with pytest.raises(Refusal, match="No replica"):
            enqueue(mine)


def test_the_documented_user_is_enough_over_tls_and_each_fault_is_named(tmp_path):
    subprocess.run(CERTIFICATE.split(), cwd=tmp_path, check=True, capture_output=True)
    port, certificate = free_port(), tmp_path / "certificate.pem"
    tls = [
        f"tls-cert-file {certificate}",
        f"tls-key-file {tmp_path}/key.pem",
        "tls-auth-clients no",
    ]
    (user,) = re.findall(r"^ACL SETUSER .*", OPERATIONS.read_text(), re.MULTILINE)
    untrusted = f"rediss://unbraid:PASSWORD@127.0.0.1:{port}/2"
    url = f"{untrusted}?ssl_ca_certs={certificate}"
    with RedisServer(tmp_path, f"tls-port {port}", *tls, oldest=True) as redis:
        redis.client.execute_command(*user.split())
        with Worker(tmp_path, redis_url=url), Api(tmp_path, redis_url=url) as api:
            body = GROUPS | {"dataset": upload(api.http), "y": "height"}
            assert api.http.delete(fitted(api.http, body)).status_code == 204
            assert redis.client.acl_log() == []

            for command in ("info", "zrange"):  # One outside the script, and one in it.
                redis.client.execute_command("ACL", "SETUSER", "unbraid", f"-{command}")
                refused = api.http.get("/readyz")
                assert refusal(refused) == (503, "store_denied")
                assert command in refused.json()["detail"].lower()
                redis.client.execute_command("ACL", "SETUSER", "unbraid", f"+{command}")
            redis.client.replicaof("127.0.0.1", free_port())
            for refused in (api.http.get("/readyz"), api.http.post("/v1/datasets", content=CSV)):
                assert refusal(refused) == (503, "store_read_only")
        assert {"store_denied", "store_read_only"} <= {e.get("code") for e in events(api.log_file)}

        lasting = {
            untrusted: "certificate verify failed",
            url.replace("PASSWORD", "wrong"): "denies access",
            url.replace("/2?", "/99?"): "out of range",
        }
        for wrong, cause in lasting.items():
            store = Store(Settings(redis_url=wrong))
            with pytest.raises(SetupError, match=cause):
                store.check_at_start()
            with pytest.raises(RedisError) as given_up:
                persist(store.census)
            assert cause in str(diagnose(given_up.value))


def test_an_api_starts_without_redis_and_says_so(tmp_path):
    with Api(tmp_path, redis_url=f"unix://{tmp_path}/none") as api:
        assert refusal(api.http.get("/readyz")) == (503, "store_unavailable")
        assert "unbraid_redis_up 0.0" in api.http.get("/metrics").text
        api.terminate()
        assert api.wait(60) == 0
