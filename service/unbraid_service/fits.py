"""The fits of jobs and models, parsed once in each process.

They are cached by an id whose fit never changes. Each request asks Redis for that id, so a model
that was replaced or deleted is never served again, by any API.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache, cached

from unbraid.errors import InputError
from unbraid.fits import Fit, from_json
from unbraid.jobs.account import Account
from unbraid.jobs.connection import key
from unbraid.jobs.models import Models
from unbraid.jobs.problems import Refusal
from unbraid.jobs.store import Store
from unbraid.jobs.subsets import Gone, StoredSubsets
from unbraid.subsets.fitset import FitSet, Fitted
from unbraid.subsets.split import MAX_SUBSETS
from unbraid.wire import Subset, SubsetPage
from unbraid_service.helpers import weigh

Result = TypeVar("Result")

_LIGHTER = 8  # Parsing a fit is this much less work than a table of its size.
_FIT_WEIGHT = 16 << 10  # The work on one fit of a set, as bytes of a table.
_LINE_BYTES = 2 << 10

# Entries are a value and the size of its JSON, which is more than its arrays take.
_cache: LRUCache[Any, tuple[Any, int]] = LRUCache(256 << 20, getsizeof=lambda entry: entry[1])
_lock = Lock()


@dataclass(frozen=True)
class Origin(ABC):
    """A job or a model."""

    account: Account
    name: str

    @abstractmethod
    def fit_id(self) -> str:
        """Raises `Refusal` unless the caller has such a job or model."""

    def use(self, work: Callable[[Fitted], Result]) -> Result:
        """`work` must read all the fits that it needs before it returns, so that they match."""
        return self._retried(lambda fit_id: work(_fitted(self.account.store, fit_id)[0]))

    def subsets(self, offset: int, limit: int) -> SubsetPage:
        def read(fit_id: str) -> SubsetPage:
            return StoredSubsets(self.account.store, fit_id).page(offset, limit)

        return self._retried(read)

    def _retried(self, work: Callable[[str], Result]) -> Result:
        tried = None
        while (fit_id := self.fit_id()) != tried:
            try:
                return work(tried := fit_id)
            except Gone:  # It was replaced or deleted meanwhile, or never had subsets.
                continue
        raise Refusal("no_subsets")


class OfJob(Origin):
    def fit_id(self) -> str:
        self.account.require_result(self.name)
        return self.name


class OfAnyJob(Origin):
    """Whatever its status."""

    def fit_id(self) -> str:
        return self.account.summary(self.name).id


class OfModel(Origin):
    def fit_id(self) -> str:
        return Models(self.account).version(self.name)


def one_of(fit: Fitted, subset: str | None) -> Fit:
    """The fit itself, or that of this subset."""
    if not isinstance(fit, FitSet):
        if subset is None:
            return fit
        raise Refusal("no_subsets")
    if subset is None:
        remedy = "Say which with ?subset=NAME."
        raise InputError(
            "missing_option", "There is a fit for each subset.", remedy, field="subset"
        )
    if problem := fit.problems.get(subset):
        raise Refusal("no_result", f"This subset has no fit. {problem.detail}")
    if subset not in fit:
        raise Refusal("subset_not_found")
    return fit[subset]


def weigh_fits(fit: Fitted, most: int = MAX_SUBSETS) -> None:
    """Call this before work on up to `most` of a set's fits."""
    if isinstance(fit, FitSet):
        weigh(min(len(fit), most) * _FIT_WEIGHT)


class _StoredFits(Mapping[str, Fit]):
    """Each is read when it is first needed."""

    def __init__(self, stored: StoredSubsets, lines: list[Subset]) -> None:
        self._stored = stored
        self._numbers = {line.name: n for n, line in enumerate(lines) if not line.error}

    def __getitem__(self, name: str) -> Fit:
        return _of_subset(self._stored, self._numbers[name])[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)


@cached(_cache, key=lambda _, fit_id: fit_id, lock=_lock)
def _fitted(store: Store, fit_id: str) -> tuple[Fitted, int]:
    weigh(store.redis.strlen(key("result", fit_id)) // _LIGHTER)
    if document := store.redis.get(key("result", fit_id)):
        return from_json(document), len(document)
    stored = StoredSubsets(store, fit_id)
    lines = stored.page(0, MAX_SUBSETS).items
    fits = FitSet(stored.outline().by_name, lines, _StoredFits(stored, lines))
    return fits, _LINE_BYTES * len(lines)


@cached(_cache, key=lambda stored, number: (stored.record_id, number), lock=_lock)
def _of_subset(stored: StoredSubsets, number: int) -> tuple[Fit, int]:
    weigh(len(document := stored.fit(number)) // _LIGHTER)
    return from_json(document), len(document)
