"""`python -m unbraid_service.spec` prints the OpenAPI spec."""

import json

from unbraid.jobs.settings import SHORTEST_KEY, Settings
from unbraid_service.app import create_app
from unbraid_service.context import Service


def as_text() -> str:
    settings = Settings.load(redis_url="redis://unused", api_keys="k" * SHORTEST_KEY)
    return json.dumps(create_app(Service.of(settings)).openapi(), indent=1, ensure_ascii=False)


if __name__ == "__main__":
    print(as_text())
