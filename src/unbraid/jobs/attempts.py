"""A worker's side of the store: claim a job, keep its lease, and end it."""

from dataclasses import dataclass
from typing import Any, Self

from unbraid.jobs.problems import problem
from unbraid.jobs.records import FIT_FORMAT, Fields
from unbraid.jobs.store import Store, as_fields, milliseconds
from unbraid.wire import Problem, Subset


@dataclass(frozen=True)
class Attempt:
    """One try at a job. It can write only while it is the job's latest, and the job is running."""

    store: Store
    job_id: str
    number: int
    fields: Fields  # The job's record.
    holder: str  # The id that has the lease: the job's, or that of a share in its subsets.
    subset: int | None  # The share's first.

    @classmethod
    def claim(cls, store: Store, worker: str) -> Self | None:
        """Start the next job that `worker` may run, if there is one."""
        if claimed := store.apply("claim", worker=worker, **_terms(store)):
            fields, holder, subset = as_fields(claimed[0]), claimed[1].decode(), claimed[2]
            job_id, number = fields["id"].decode(), int(fields["attempts"])
            return cls(store, job_id, number, fields, holder, int(subset) if subset else None)
        return None

    def renew(self, stage: str, progress: float) -> bool:
        """False if the job was canceled, deleted, timed out, or given to another attempt."""
        answer = self._apply(
            "renew",
            stage=stage,
            progress=progress,
            overtime=problem("time_limit").model_dump_json(),
            **_terms(self.store),
        )
        return bool(answer)

    def finish(self, outcome: str | Problem) -> bool:
        """Store the result's JSON, or why the job failed. False if it came too late."""
        if isinstance(outcome, Problem):
            return bool(self._apply("finish", error=outcome.model_dump_json()))
        return bool(self._apply("finish", result=outcome, fit_format=FIT_FORMAT))

    def finish_subset(self, number: int, line: Subset, fit: str, gives_way: bool) -> int | None:
        """Store a subset's outcome, and get the next subset unless the share has ended.

        With `gives_way`, it ends if another owner's job is waiting.
        """
        error = line.error and line.error.model_dump_json()
        outcome = {"subset": number, "line": line.model_dump_json(), "error": error}
        following = self._apply("finish_subset", fit, gives_way=gives_way, **outcome)
        return int(following) if following else None

    def _apply(self, operation: str, result: str = "", **arguments: object) -> Any:
        identity = {"id": self.holder, "attempt": self.number}
        return self.store.apply(operation, result, None, **identity, **arguments)


def _terms(store: Store) -> dict[str, Any]:
    settings = store.settings
    return {"lease_ms": milliseconds(settings.lease_seconds), "large_slots": settings.workers}
