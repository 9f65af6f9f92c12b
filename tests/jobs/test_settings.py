import pytest

from unbraid.jobs.settings import Settings, SetupError


def test_keys_are_split_and_never_shown(monkeypatch):
    monkeypatch.setenv("UNBRAID_API_KEYS", "the-first-long-key, the-second-long-key,")
    settings = Settings.load(redis_url="redis://:password@localhost")
    assert [key.get_secret_value() for key in settings.api_keys] == [
        "the-first-long-key",
        "the-second-long-key",
    ]
    assert "long-key" not in repr(settings)
    assert "password" not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REDIS_URL", ""),
        ("REDIS_URL", "http://:secret@localhost"),
        ("REDIS_URL", "redis://:secret@localhost?databse=2"),
        ("REDIS_URL", "redis://user:secret/@localhost"),
        ("API_KEYS", "secret"),
        ("OWNER_KEYS", "a-long-secret-with-no-name"),
        ("OWNER_KEYS", "lab=secret"),
        ("PREDICT_KEYS", "lab=the-same-secret-twice,shop=the-same-secret-twice"),
        ("FORMER_KEYS", "nobody=secret"),
        ("STORAGE_URL", "relative/secret"),
        ("STORAGE_URL", "s3://key:secret/with-a-slash@bucket"),
        ("STORAGE_URL", "s3://key:secret@bucket?regio=x"),
        ("PATH_PREFIX", "unbraid"),
        ("RETENTION_DAYS", "-1"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv("UNBRAID_REDIS_URL", "redis://localhost")
    monkeypatch.setenv(f"UNBRAID_{name}", value)
    with pytest.raises(SetupError, match=f"UNBRAID_{name}") as raised:
        Settings.load()
    assert "secret" not in str(raised.value)


def test_a_redis_that_may_evict_is_refused(account):
    store = account().store
    store.redis.config_set("maxmemory-policy", "volatile-lru")
    try:
        with pytest.raises(SetupError, match="noeviction"):
            store.check_at_start()
    finally:
        store.redis.config_set("maxmemory-policy", "noeviction")
