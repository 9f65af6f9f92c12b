"""The documents that the HTTP API sends. The service and the client share them."""

from datetime import datetime
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from unbraid.errors import InputError, LimitError
from unbraid.fits import AnyFit, Fit
from unbraid.tables.description import Cell, Description

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
Item = TypeVar("Item")

ENDED: tuple[Status, ...] = ("succeeded", "failed", "canceled")


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Problem(Document):
    """What went wrong, where, and what to do about it (RFC 9457)."""

    type: str
    """`urn:unbraid:problem:` and the code."""
    title: str
    status: int
    detail: str
    code: str
    """Stable, for programs."""
    remedy: str = ""
    field: str | None = None
    """The option, parameter or header at fault."""
    column: str | None = None
    row: int | None = None
    """Counts data rows from 1."""

    @classmethod
    def of(cls, status: int, code: str, detail: str, remedy: str = "") -> Self:
        kind, title = f"urn:unbraid:problem:{code}", code.replace("_", " ").capitalize()
        return cls(type=kind, title=title, status=status, detail=detail, code=code, remedy=remedy)

    @classmethod
    def from_error(cls, error: InputError) -> Self:
        status = 413 if isinstance(error, LimitError) else 422
        place = {"field": error.field, "column": error.column, "row": error.row}
        return cls.of(status, error.code, error.message, error.remedy).model_copy(update=place)

    def to_error(self) -> InputError:
        kind = LimitError if self.status == 413 else InputError
        place = self.model_dump(include={"field", "column", "row"})
        return kind(self.code, self.detail, self.remedy, **place)


class Dataset(Document, Description):
    """An uploaded table."""

    id: str
    name: str | None = None
    """The file's name, if the upload gave one."""
    bytes: int
    """What it takes in the store."""
    created_at: datetime
    expires_at: datetime
    """Moves later whenever a job needs the dataset for longer."""


class Subset(Document):
    """The rows that have one value of `by`. Once it has been tried, it has a K or an error."""

    name: str
    rows: int
    n_components: int | None = None
    weights: list[float] = []
    names: list[str | None] = []
    """For each component, the value of `label` that it stands for, if any."""
    warnings: list[str] = []
    """The codes of the fit's warnings."""
    error: Problem | None = None
    """Why it could not be fitted."""

    @classmethod
    def of(cls, name: str, rows: int, outcome: Fit | Problem) -> Self:
        if isinstance(outcome, Problem):
            return cls(name=name, rows=rows, error=outcome)
        codes = list(dict.fromkeys(warning.code for warning in outcome.warnings))
        facts = outcome.model_dump(include={"n_components", "weights", "names"})
        return cls(name=name, rows=rows, warnings=codes, **facts)

    @property
    def verdict(self) -> str:
        if self.n_components is None:
            return f"no fit: {self.error.detail}" if self.error else "not yet fitted"
        shares = ", ".join(f"{weight:.0%}" for weight in self.weights)
        warned = f"; warnings: {', '.join(self.warnings)}" if self.warnings else ""
        return f"K = {self.n_components} ({shares}){warned}"


class SubsetCounts(Document):
    total: int
    fitted: int
    failed: int


class JobSummary(Document):
    """A job without its result."""

    id: str
    name: str | None = None
    tags: list[str] = []
    status: Status
    model: Literal["regression", "mixture"]
    dataset: str | None = None
    """Null if the columns came inline."""
    arguments: dict[str, Any] = {}
    """The columns' names, and the options that differ from their defaults."""
    rows: int
    subsets: SubsetCounts | None = None
    """Null unless the job has `by`."""
    stage: str | None = None
    """What a running fit is doing."""
    progress: float = Field(ge=0, le=1)
    attempts: int
    """How often a worker has started it."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = None
    """When the job will be deleted; null until it ends."""
    error: Problem | None = None
    """Why it failed."""


class Job(JobSummary):
    result: AnyFit | None = None
    """The fit, once the job has succeeded. With `by` it is null: see the job's `subsets`."""


class Model(Document):
    """A fit that is kept under a name until it is deleted."""

    name: str
    version: str
    """Changes whenever the model is replaced."""
    model: str
    """The `model` of its fit."""
    by: str | None = None
    """The column of the subsets, if the model is a fit for each."""
    job: str | None = None
    """The job that it was made from; null if it was uploaded."""
    bytes: int
    """What it takes in the store."""
    created_at: datetime


class Page(Document, Generic[Item]):
    """Part of a list, newest first."""

    items: list[Item]
    next_cursor: str | None = None
    """Pass it as `cursor` for the next page; null on the last."""


class JobPage(Page[JobSummary]):
    """Jobs, newest first."""


class DatasetPage(Page[Dataset]):
    """Datasets, newest first."""


class ModelPage(Page[Model]):
    """Models, newest first."""


class RowPage(Document):
    """Part of a table of row-level output, in the order of the input rows."""

    total: int
    """Rows in the whole table."""
    offset: int
    columns: dict[str, list[Cell]]
    """The values by column name. Dates are ISO 8601 text."""
    next_offset: int | None = None
    """Pass it as `offset` for the next page; null on the last."""


class SubsetPage(Document):
    """Part of the table of subsets, in the order of their names."""

    total: int
    offset: int
    items: list[Subset]
    next_offset: int | None = None
    """Pass it as `offset` for the next page; null on the last."""


class Health(Document):
    status: Literal["ok"] = "ok"
    version: str


class Readiness(Document):
    status: Literal["ready"] = "ready"
    workers: int
    """Live workers."""
