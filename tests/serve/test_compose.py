import re
from pathlib import Path

import yaml

from unbraid.jobs.settings import Settings

ROOT = Path(__file__).parents[2]
SETTINGS = {f"UNBRAID_{name.upper()}" for name in Settings.model_fields}


def test_every_setting_is_documented():
    assert set(re.findall(r"UNBRAID_\w+", (ROOT / "docs/operations.md").read_text())) >= SETTINGS


def test_compose_passes_every_setting_on_bounds_redis_and_publishes_on_loopback():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    for_redis = {"UNBRAID_REDIS_SENTINELS", "UNBRAID_REDIS_MEMORY_BYTES"}
    assert services["api"]["environment"].keys() == SETTINGS - for_redis
    assert {"UNBRAID_LEASE_SECONDS", "UNBRAID_DRAIN_SECONDS"} < services["worker"][
        "environment"
    ].keys()
    assert re.search(
        r"--maxmemory \${UNBRAID_REDIS_MEMORY_BYTES:-[1-9]", services["redis"]["command"]
    )
    published = [port for service in services.values() for port in service.get("ports", ())]
    assert published == ["${UNBRAID_PUBLISH:-127.0.0.1:8000}:8000"]
