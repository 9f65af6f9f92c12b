"""The subsets of a job or a model in Redis: one hash, with an outline, lines and fits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel
from pydantic_core import from_json

from unbraid.arrays import Indices
from unbraid.jobs.connection import key
from unbraid.jobs.store import Store
from unbraid.subsets.fitset import FitSet
from unbraid.wire import Subset, SubsetPage

_FITS_AT_ONCE = 25


class Gone(Exception):
    """What was being read has just been deleted."""


class Outline(BaseModel):
    """What is known before any fit. A subset's number is its place here."""

    by_name: str
    names: list[str]
    rows: list[int]

    @classmethod
    def of(cls, by_name: str, subsets: Mapping[str, Indices]) -> Self:
        return cls(by_name=by_name, names=list(subsets), rows=list(map(len, subsets.values())))


def as_hash(fits: FitSet) -> Iterator[dict[str, bytes]]:
    """The fields of the set's hash, a few fits at a time."""
    lines = fits.subsets
    outline = Outline(
        by_name=fits.by_name, names=[s.name for s in lines], rows=[s.rows for s in lines]
    )
    fields = {"outline": outline.model_dump_json().encode()}
    for number, line in enumerate(lines):
        if number and not number % _FITS_AT_ONCE:
            yield fields
            fields = {}
        fields[f"line:{number}"] = line.model_dump_json().encode()
        if not line.error:
            fields[f"fit:{number}"] = fits[line.name].to_json().encode()
    yield fields


@dataclass(frozen=True)
class StoredSubsets:
    """Reading raises `Gone` if the record has no subsets, or no longer."""

    store: Store
    record_id: str

    def outline(self) -> Outline:
        return Outline.model_validate_json(self._field("outline"))

    def page(self, offset: int, limit: int) -> SubsetPage:
        outline = self.outline()
        numbers, total = range(len(outline.names))[offset : offset + limit], len(outline.names)
        fields = ["outline", *(f"line:{number}" for number in numbers)]
        is_there, *lines = self.store.redis.hmget(key("subsets", self.record_id), fields)
        if not is_there:
            raise Gone
        items = [
            Subset(**from_json(line or "{}") | {"name": outline.names[n], "rows": outline.rows[n]})
            for n, line in zip(numbers, lines, strict=True)
        ]
        following = offset + limit if offset + limit < total else None
        return SubsetPage(total=total, offset=offset, items=items, next_offset=following)

    def fit(self, number: int) -> bytes:
        return self._field(f"fit:{number}")

    def _field(self, name: str) -> bytes:
        if (value := self.store.redis.hget(key("subsets", self.record_id), name)) is None:
            raise Gone
        return bytes(value)
