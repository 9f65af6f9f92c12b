"""JSON bodies into requests, and pydantic's faults into plain words."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from unbraid.errors import InputError, LimitError
from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import FIT_REQUEST, AnyRequest
from unbraid.jobs.settings import Settings
from unbraid.options import Options
from unbraid.requests import MixtureRequest, PredictRequest, RegressionRequest
from unbraid.roles import ROLES

MAX_JSON_PARTS = 180  # Keys, arrays and objects; so also the depth. 50 inline columns take 100.

_CONTAINERS = {"list": "an array", "dict": "an object"}
_FIELDS = {"regression": RegressionRequest.model_fields, "mixture": MixtureRequest.model_fields}
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class FromJob(Options):
    """A model that is the fit of a job."""

    job: str
    """The id of a job that has succeeded."""


def parse_fit(body: bytes, settings: Settings) -> AnyRequest:
    try:
        return FIT_REQUEST.validate_python(_loaded(body, settings))
    except ValidationError as error:
        fault = _main_fault(error)
    if not fault["loc"]:
        remedy = "Give 'regression' for curves through (x, y), or 'mixture' for groups in y."
        raise InputError("invalid_option", "model is missing or unknown.", remedy, field="model")
    model, *place = fault["loc"]
    raise explain(fault, place, _FIELDS[model])


def parse_prediction(body: bytes, settings: Settings) -> PredictRequest:
    try:
        return PredictRequest.model_validate(_loaded(body, settings))
    except ValidationError as error:
        fault = _main_fault(error)
    raise explain(fault, fault["loc"], PredictRequest.model_fields)


def parse_model(body: bytes, settings: Settings) -> FromJob | dict[str, Any]:
    """Which job to take the fit of, or else what claims to be a saved fit."""
    if not isinstance(document := _loaded(body, settings, settings.max_json_bytes // 32), dict):
        raise Refusal("malformed_json")
    if "model" in document:
        return document
    if "job" in document:
        return FromJob.parse(**document)
    remedy = 'Send {"job": "job_…"}, or the JSON of a saved fit.'
    raise InputError("not_a_fit", "The body is neither a job's id nor a saved fit.", remedy)


def explain(fault: Any, place: Sequence[str | int], names: Collection[str] = ()) -> InputError:
    """`place` starts with the field at fault, and `names` are those that the request may have."""
    name, value = str(place[0])[:100], fault["input"]
    if fault["type"] == "extra_forbidden":
        return unknown_option(name, names)
    if fault["type"] == "missing" and len(place) == 1:
        return InputError("missing_option", f"{name} is missing.", f"Give {name}.", field=name)
    rows = [part + 1 for part in place if isinstance(part, int) and name in ROLES]
    shown = _CONTAINERS.get(type(value).__name__) or f"{value!r:.60}"
    message = f"{name} holds {shown} in row {rows[0]}." if rows else f"{name} cannot be {shown}."
    remedy = "Give one value per row, in a flat array." if name in ROLES else f"{fault['msg']}."
    return InputError("invalid_option", message, remedy, field=name, row=min(rows, default=None))


def unknown_option(name: str, names: Collection[str]) -> InputError:
    known = get_close_matches(name := name[:100], names) or sorted(names)
    remedy = f"Use one of: {', '.join(known)}." if known else "See /docs for the options."
    return InputError("unknown_option", f"There is no option {name!r}.", remedy, field=name)


def _loaded(body: bytes, settings: Settings, most_parts: int = MAX_JSON_PARTS) -> Any:
    """Pydantic spends memory on every value and every fault, so their numbers are limited first.

    Loading before validating takes half the memory of doing both at once.
    """

    def has_more_than(most: int, *marks: bytes) -> bool:
        return (
            sum(map(body.count, marks)) > most
            and sum(map(_JSON_STRING.sub(b"", body).count, marks)) > most
        )

    if has_more_than(most_parts, b"[", b"{", b":"):
        message = f"The JSON has more than {most_parts:,} keys, arrays and objects."
        raise LimitError("too_nested", message, "Give each column as one flat array.")
    if has_more_than(most := settings.max_json_bytes // 8, b","):
        remedy = "Upload the data to /v1/datasets, and name its columns."
        raise LimitError("too_large", f"The JSON has more than {most:,} values.", remedy)
    try:
        return from_json(body)
    except ValueError as error:
        raise Refusal("malformed_json", f"Invalid JSON: {error}.") from None


def _main_fault(error: ValidationError) -> Any:
    """The fault to report. One that is not about a single field is raised here."""
    # A misspelt option often explains a missing one; in a union, the deepest fault is the real one.
    fault = max(error.errors(), key=lambda f: (f["type"] == "extra_forbidden", len(f["loc"])))
    if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
        raise cause
    if not fault["loc"] and not fault["type"].startswith("union_tag"):
        raise Refusal("malformed_json")
    return fault
