"""The service's settings. Each is read from the environment variable UNBRAID_<NAME>."""

import os
import re
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from redis import ConnectionPool, RedisError

from unbraid.errors import UnbraidError
from unbraid.tables import Limits

SHORTEST_KEY = 16
PATH_PREFIX = r"(/[A-Za-z0-9._~-]+)*/?"


def _split(items: Any) -> Any:
    return (
        [part.strip() for part in items.split(",") if part.strip()] if type(items) is str else items
    )


def _check_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("It must start with redis://, rediss:// or unix://")
    try:
        ConnectionPool.from_url(url.get_secret_value()).make_connection()
    except (TypeError, ValueError, RedisError):  # Their messages may quote the password.
        raise ValueError("Its port or one of its options is not one that redis-py takes") from None
    return url


def _check_storage(url: SecretStr) -> SecretStr:
    parts = urlsplit(url.get_secret_value())
    is_folder = parts.scheme in ("", "file") and not parts.netloc and parts.path.startswith("/")
    is_bucket = parts.scheme == "s3" and re.fullmatch(r"([^:@]+:[^@]+@)?[a-z0-9.-]+", parts.netloc)
    if not (is_folder or is_bucket):
        raise ValueError("It must be an absolute path, or s3://[KEY:SECRET@]BUCKET/PREFIX")
    options = dict(parse_qsl(parts.query))
    if is_bucket and not options.keys() <= {"region", "endpoint_override", "scheme"}:
        raise ValueError("Its options are region, endpoint_override and scheme")
    if is_bucket and options.get("scheme", "https") not in ("http", "https"):
        raise ValueError("Its option scheme is http or https")
    return url


def _check_key(key: SecretStr) -> SecretStr:
    if len(key) < SHORTEST_KEY:
        raise ValueError(
            f"A key of under {SHORTEST_KEY} characters can be guessed. Make one with `openssl rand "
            "-hex 24`; to keep the short key's data, see UNBRAID_FORMER_KEYS"
        )
    return key


class NamedKey(NamedTuple):
    owner: str
    key: SecretStr


def _read_named(entry: Any) -> Any:
    if isinstance(entry, str) and not re.fullmatch(r"[A-Za-z0-9._-]{1,64}=.+", entry):
        raise ValueError("Each entry is NAME=KEY, with a name of letters, digits, . _ and -")
    return entry.split("=", 1) if isinstance(entry, str) else entry


def _check_named(entry: NamedKey) -> NamedKey:
    return entry._replace(key=_check_key(entry.key))


Duration = Annotated[float, Field(gt=0, le=1e6)]
RedisUrl = Annotated[SecretStr, AfterValidator(_check_url)]
Key = Annotated[SecretStr, AfterValidator(_check_key)]
FormerKey = Annotated[NamedKey, BeforeValidator(_read_named)]
OwnerKey = Annotated[FormerKey, AfterValidator(_check_named)]
_COMMAS = BeforeValidator(_split)


class SetupError(UnbraidError):
    """Why the service cannot start, and what to do about it."""


class Settings(BaseSettings):
    """docs/operations.md describes each."""

    model_config = SettingsConfigDict(env_prefix="UNBRAID_", env_ignore_empty=True, frozen=True)

    redis_url: RedisUrl
    redis_sentinels: Annotated[tuple[RedisUrl, ...], NoDecode, _COMMAS] = ()
    redis_folder: DirectoryPath | None = None
    redis_memory_bytes: PositiveInt | None = None
    storage_url: Annotated[SecretStr, AfterValidator(_check_storage)] | None = None
    api_keys: Annotated[tuple[Key, ...], NoDecode, _COMMAS] = ()
    owner_keys: Annotated[tuple[OwnerKey, ...], NoDecode, _COMMAS] = ()
    predict_keys: Annotated[tuple[OwnerKey, ...], NoDecode, _COMMAS] = ()
    former_keys: Annotated[tuple[FormerKey, ...], NoDecode, _COMMAS] = ()
    path_prefix: Annotated[str, Field(pattern=f"^{PATH_PREFIX}$")] = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    workers: PositiveInt = min(os.cpu_count() or 1, 8)

    retention_days: Annotated[float, Field(gt=0, le=36_500)] = 30
    job_seconds: Duration = 3600
    lease_seconds: Annotated[Duration, Field(ge=1)] = 10
    drain_seconds: Annotated[float, Field(ge=0, le=1e6)] = 15
    upload_seconds: Duration = 3600
    stall_seconds: Duration = 60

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
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.owner_keys or self.predict_keys)

    @property
    def file_limits(self) -> Limits:
        return Limits(self.max_upload_bytes, self.max_rows, self.max_columns)

    @field_validator("redis_sentinels")
    @classmethod
    def _check_primary(cls, sentinels: tuple[SecretStr, ...], known: ValidationInfo) -> Any:
        url = known.data.get("redis_url")
        if sentinels and url and url.get_secret_value().startswith("unix:"):
            raise ValueError("With it, the host in UNBRAID_REDIS_URL must be the primary's name")
        return sentinels

    @field_validator("owner_keys", "predict_keys", "former_keys")
    @classmethod
    def _check_unique(cls, named: tuple[NamedKey, ...], known: ValidationInfo) -> Any:
        others = (*known.data.get("owner_keys", ()), *known.data.get("predict_keys", ()))
        keys = [*set(known.data.get("api_keys", ())), *(each.key for each in (*others, *named))]
        if len(set(keys)) < len(keys):
            raise ValueError("One of its keys is listed twice, here or in another setting")
        return named

    @field_validator("former_keys")
    @classmethod
    def _check_heirs(cls, former: tuple[NamedKey, ...], known: ValidationInfo) -> Any:
        owners = {each.owner for each in known.data.get("owner_keys", ())}
        if any(each.owner not in owners for each in former):
            raise ValueError("Each of its owners needs a key in UNBRAID_OWNER_KEYS")
        return former

    @field_validator("log_level", mode="before")
    @classmethod
    def _lower_case(cls, level: str) -> str:
        return level.lower()
