"""The service's settings. Each is read from the environment variable UNBRAID_<NAME>."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from unbraid.errors import UnbraidError
from unbraid.tables import Limits

Duration = Annotated[float, Field(gt=0, le=1e6)]


class SetupError(UnbraidError):
    """Why the service cannot start, and what to do about it."""


class Settings(BaseSettings):
    """docs/operations.md describes each."""

    model_config = SettingsConfigDict(env_prefix="UNBRAID_", env_ignore_empty=True, frozen=True)

    redis_url: SecretStr
    api_keys: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    workers: PositiveInt = min(os.cpu_count() or 1, 8)

    retention_days: Annotated[float, Field(gt=0, le=36_500)] = 30
    job_seconds: Duration = 3600
    lease_seconds: Annotated[Duration, Field(ge=1)] = 10
    drain_seconds: Annotated[float, Field(ge=0, le=1e6)] = 15

    max_upload_bytes: PositiveInt = 2 << 30
    max_json_bytes: PositiveInt = 64 << 20
    max_rows: PositiveInt = 50_000_000
    max_columns: PositiveInt = Limits.max_columns
    max_queued_jobs: PositiveInt = 10_000
    max_stored_bytes: PositiveInt = 8 << 30

    @classmethod
    def load(cls, **given: Any) -> Self:
        """From the environment, except for what is given and not None."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
        name = f"UNBRAID_{fault['loc'][0]}".upper()
        if fault["type"] == "missing":
            raise SetupError(
                f"Set {name}, such as redis://localhost:6379/0, or use `unbraid serve`."
            )
        raise SetupError(f"{name} is not valid. {fault['msg'].removeprefix('Value error, ')}.")

    @property
    def file_limits(self) -> Limits:
        return Limits(self.max_upload_bytes, self.max_rows, self.max_columns)

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: Any) -> Any:
        return (
            [key.strip() for key in keys.split(",") if key.strip()] if type(keys) is str else keys
        )

    @field_validator("log_level", mode="before")
    @classmethod
    def _lower_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("redis_url")
    @classmethod
    def _check_scheme(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("It must start with redis://, rediss:// or unix://")
        return url
