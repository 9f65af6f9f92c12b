"""Jobs and datasets as Redis holds them. Every later release must read what this one wrote."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field, Json, TypeAdapter

from unbraid.fits import RegressionFit, from_json
from unbraid.jobs.problems import Refusal
from unbraid.requests import FitRequest, MixtureRequest, RegressionRequest
from unbraid.wire import Dataset, JobSummary, Model, Problem

FORMAT = 2
FIT_FORMAT: int = RegressionFit.model_fields["format_version"].default

Fields = Mapping[str, bytes]
AnyRequest = RegressionRequest | MixtureRequest

FIT_REQUEST: TypeAdapter[AnyRequest] = TypeAdapter(FitRequest)


class JobRecord(JobSummary):
    """A job, with its result left as JSON."""

    error: Json[Problem] | None = None
    request_json: bytes = Field(validation_alias="request", exclude=True)
    result: bytes = Field(b"null", exclude=True)

    @property
    def request(self) -> AnyRequest:
        """Its `dataset` is the id that holds the columns: the job's own if they came inline."""
        return FIT_REQUEST.validate_json(self.request_json)

    def document(self) -> bytes:
        """The JSON of `wire.Job`."""
        return b'%s,"result":%s}' % (self.model_dump_json().encode()[:-1], self.result)


@dataclass(frozen=True)
class JobFilter:
    """Which jobs to list: those with this name, this dataset, and all of these tags."""

    name: str | None = None
    dataset: str | None = None
    tags: Collection[str] = ()

    def __bool__(self) -> bool:
        return bool(self.name or self.dataset or self.tags)

    def admits(self, stored_request: bytes | None) -> bool:
        request = json.loads(stored_request or "{}")
        return (
            self.name in (None, request.get("name"))
            and self.dataset in (None, request.get("dataset"))
            and set(self.tags) <= set(request.get("tags", ()))
        )


def read_job(fields: Fields, result: bytes | None = None) -> JobRecord:
    """A result that an earlier release stored is brought up to this release's format."""
    record = _readable(fields)
    request = json.loads(record["request"])
    record |= {label: request.pop(label) for label in ("name", "tags") if label in request}
    if "subsets" in record:
        counts = {
            "total": record["subsets"],
            "fitted": record["fitted"],
            "failed": record["failed"],
        }
        record["subsets"] = counts
    arguments = {name: request[name] for name in request if name not in ("model", "dataset")}
    if result and int(record.get("fit_format", 1)) < FIT_FORMAT:
        result = from_json(result).to_json().encode()
    return JobRecord.model_validate(record | {"arguments": arguments, "result": result or b"null"})


def read_dataset(fields: Fields) -> Dataset:
    return Dataset.model_validate(_readable(fields) | json.loads(fields["description"]))


def read_model(fields: Fields) -> Model:
    return Model.model_validate(_readable(fields) | {"version": fields["id"].decode()})


def _readable(fields: Fields) -> dict[str, Any]:
    if int(fields["format"]) > FORMAT:
        raise Refusal("unknown_format")
    return {name: value.decode() for name, value in fields.items()}
