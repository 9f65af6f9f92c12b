"""The fits of jobs and models, parsed once in each process.

They are cached by an id whose fit never changes. Each request asks Redis for that id, so a model
that was replaced or deleted is never served again, by any API.
"""

from dataclasses import dataclass
from threading import Lock

from cachetools import LRUCache, cached

from unbraid.fits import Fit, from_json
from unbraid.jobs.account import Account
from unbraid.jobs.connection import key
from unbraid.jobs.models import Models
from unbraid.jobs.problems import Refusal
from unbraid.jobs.store import Store
from unbraid_service.helpers import weigh

_CACHE_BYTES = 256 << 20  # Of JSON, which is more than the arrays take.
_LIGHTER = 8  # Parsing a fit is this much less work than a table of its size.


class _Gone(Exception):
    """The fit was deleted just after its id was read."""


@dataclass(frozen=True)
class OfJob:
    account: Account
    name: str

    def load(self) -> Fit:
        self.account.require_result(self.name)
        try:
            return _parsed(self.account.store, self.name)[0]
        except _Gone:
            raise Refusal("job_not_found") from None


@dataclass(frozen=True)
class OfModel:
    account: Account
    name: str

    def load(self) -> Fit:
        models, tried = Models(self.account), None
        while (version := models.version(self.name)) != tried:
            try:
                return _parsed(self.account.store, tried := version)[0]
            except _Gone:
                continue
        raise Refusal("model_not_found")


Origin = OfJob | OfModel


@cached(
    LRUCache(_CACHE_BYTES, getsizeof=lambda entry: entry[1]),
    key=lambda _, fit_id: fit_id,
    lock=Lock(),
)
def _parsed(store: Store, fit_id: str) -> tuple[Fit, int]:
    """The fit, and its size."""
    weigh(store.redis.strlen(key("result", fit_id)) // _LIGHTER)
    if (document := store.redis.get(key("result", fit_id))) is None:
        raise _Gone
    return from_json(document), len(document)
