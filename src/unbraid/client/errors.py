"""What a client raises. Faults in data or options are `InputError`, as they are for a local fit."""

import httpx
from pydantic import ValidationError

from unbraid.errors import UnbraidError
from unbraid.wire import Problem


class ServiceError(UnbraidError):
    """The server did not do what was asked. `job_id` is set if a job had been accepted."""

    def __init__(self, problem: Problem, job_id: str | None = None) -> None:
        super().__init__(problem)
        self.problem, self.code, self.job_id = problem, problem.code, job_id

    def __str__(self) -> str:
        job = f"The job's id is {self.job_id}." if self.job_id else ""
        return " ".join(filter(None, [self.problem.detail, self.problem.remedy, job]))


class AccessError(ServiceError):
    """The API key is missing or wrong, or may only predict."""


class NotFoundError(ServiceError):
    """The job, dataset or model is unknown, expired or another owner's."""


class ConflictError(ServiceError):
    """The job has no result, or the dataset is in use."""


class UnavailableError(ServiceError):
    """The server stayed unreachable, busy or full through every retry."""


class JobError(ServiceError):
    """The job failed or was canceled."""


class WaitTimeoutError(ServiceError, TimeoutError):
    """The job did not end in the time given. It goes on, and can be waited for again."""


_KINDS: dict[int, type[ServiceError]] = {
    **dict.fromkeys((401, 403), AccessError),
    **dict.fromkeys((404, 410), NotFoundError),
    409: ConflictError,
    **dict.fromkeys((408, 429, 502, 503, 504), UnavailableError),
}


def from_problem(problem: Problem, failed_job: str | None = None) -> UnbraidError:
    if problem.status in (413, 422):
        return problem.to_error()
    if problem.code == "too_many_stored_bytes":  # Waiting would not help.
        return ServiceError(problem)
    if failed_job:
        return JobError(problem, failed_job)
    return _KINDS.get(problem.status, ServiceError)(problem)


def from_response(response: httpx.Response) -> UnbraidError:
    """The error for a reply that is not the one expected, from unbraid or from something else."""
    try:
        return from_problem(Problem.model_validate_json(response.content))
    except ValidationError:
        status = response.status_code
        detail = f"{address(response.url)} gave a reply ({status}) that is not unbraid's."
        return from_problem(Problem.of(status, "unexpected_reply", detail, "Check the URL."))


def from_failure(error: httpx.RequestError, url: httpx.URL) -> UnavailableError:
    reason = str(error).rstrip(".") or type(error).__name__
    detail = f"{address(url)} did not answer: {reason}."
    remedy = "Check the URL, and that the server is running."
    return UnavailableError(Problem.of(503, "unreachable", detail, remedy))


def address(url: httpx.URL) -> str:
    """The server's part of a URL, without any password."""
    return f"{url.scheme}://{url.netloc.decode()}"
