"""A worker's side of the store: claim a job, keep its lease, and end it."""

from dataclasses import dataclass
from typing import Any, Self

from unbraid.jobs.problems import problem
from unbraid.jobs.records import FIT_FORMAT, Fields
from unbraid.jobs.store import Store, as_fields, milliseconds
from unbraid.wire import Problem


@dataclass(frozen=True)
class Attempt:
    """One try at a job. It can write only while it is the job's latest, and the job is running."""

    store: Store
    job_id: str
    number: int
    fields: Fields  # The job's record.

    @classmethod
    def claim(cls, store: Store, worker: str) -> Self | None:
        """Start the next job that `worker` may run, if there is one."""
        if flat := store.apply("claim", worker=worker, **_terms(store)):
            fields = as_fields(flat)
            return cls(store, fields["id"].decode(), int(fields["attempts"]), fields)
        return None

    def renew(self, stage: str, progress: float) -> bool:
        """False if the job was canceled, deleted, timed out, or given to another attempt."""
        return self._apply(
            "renew",
            stage=stage,
            progress=progress,
            overtime=problem("time_limit").model_dump_json(),
            **_terms(self.store),
        )

    def finish(self, outcome: str | Problem) -> bool:
        """Store the result's JSON, or why the job failed. False if it came too late."""
        if isinstance(outcome, Problem):
            return self._apply("finish", error=outcome.model_dump_json())
        return self._apply("finish", result=outcome, fit_format=FIT_FORMAT)

    def _apply(self, operation: str, result: str = "", **arguments: object) -> bool:
        identity = {"id": self.job_id, "attempt": self.number}
        return bool(self.store.apply(operation, result, None, **identity, **arguments))


def _terms(store: Store) -> dict[str, Any]:
    settings = store.settings
    return {"lease_ms": milliseconds(settings.lease_seconds), "large_slots": settings.workers}
