"""Whose each key is, and what it may do.

Keys are compared and stored only as digests, so neither timing nor Redis reveals one.
"""

from hashlib import sha256

from pydantic import SecretStr

from unbraid.jobs.account import Account
from unbraid.jobs.settings import NamedKey
from unbraid.jobs.store import Store


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def accounts(store: Store) -> dict[str, Account]:
    """By the digest of the key. A bare key is its own owner."""
    settings = store.settings
    return {
        **{_bare(key): Account(store, _bare(key)) for key in settings.api_keys},
        **{_bare(each.key): Account(store, _named(each)) for each in settings.owner_keys},
        **{
            _bare(each.key): Account(store, _named(each), only_predicts=True)
            for each in settings.predict_keys
        },
    }


def carry_over(store: Store) -> None:
    """Give each named owner what its keys, and its former ones, stored while they were bare."""
    listed = (*store.settings.owner_keys, *store.settings.former_keys)
    heirs = {_bare(each.key): _named(each) for each in listed}
    while heirs and store.apply("carry_over", heirs=heirs):
        pass


def _bare(key: SecretStr) -> str:
    return digest(key.get_secret_value())


def _named(key: NamedKey) -> str:
    return f"@{key.owner}"
