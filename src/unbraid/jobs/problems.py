"""What the service can refuse or fail with, apart from faults in the data."""

from unbraid.errors import UnbraidError
from unbraid.wire import Problem

_RETRY = "Try again in a moment; nothing that was acknowledged is lost."
_GONE = "Check the id and the key; it may also have expired or been deleted."

# code: (status, detail, remedy)
_PROBLEMS = {
    "malformed_json": (400, "The body is not a JSON object.", "/docs has examples."),
    "unauthorized": (401, "The API key is missing or wrong.", "Send 'Authorization: Bearer KEY'."),
    "foreign_host": (
        403,
        "This server has no API keys, so it answers only direct calls to localhost.",
        "Call it at localhost or 127.0.0.1, or set UNBRAID_API_KEYS on the server.",
    ),
    "foreign_origin": (
        403,
        "This server has no API keys, so pages from other origins cannot use it.",
        "Use the server's own page.",
    ),
    "predict_only": (
        403,
        "This key may only predict, on rows that it sends inline.",
        "Use one of the owner's other keys.",
    ),
    "job_not_found": (404, "There is no such job.", _GONE),
    "dataset_not_found": (404, "There is no such dataset.", _GONE),
    "model_not_found": (404, "There is no such model.", "Check the name and the key."),
    "subset_not_found": (404, "There is no such subset.", "List them at …/subsets."),
    "no_subsets": (404, "This fit has no subsets.", "Only a fit made with by has them."),
    "too_slow": (408, "The request's body stalled, or took too long to arrive.", "Send it again."),
    "dataset_in_use": (
        409,
        "A queued or running job needs this dataset.",
        "Wait for the job, or cancel it.",
    ),
    "no_result": (409, "The job has not succeeded, so it has no result.", "Check its status."),
    "unknown_format": (409, "A later release of unbraid stored this.", "Upgrade the server."),
    "dataset_deleted": (
        410,
        "The job's dataset was deleted, and its rows with it.",
        "Upload the rows again, and predict on them.",
    ),
    "idempotency_key_reused": (
        422,
        "This Idempotency-Key was used for another request.",
        "Use a new key for each new request.",
    ),
    "too_many_queued_jobs": (
        429,
        "Too many of your jobs are queued.",
        "Wait for some to start, or raise UNBRAID_MAX_QUEUED_JOBS on the server.",
    ),
    "too_many_stored_bytes": (
        429,
        "This would take your datasets, results and models past the limit on stored bytes.",
        "Delete some of them, or raise UNBRAID_MAX_STORED_BYTES on the server.",
    ),
    "too_many_results_due": (
        429,
        "With the results of your unfinished jobs, this could pass the limit on stored bytes.",
        "Wait for those jobs, delete datasets or jobs, or raise UNBRAID_MAX_STORED_BYTES.",
    ),
    "internal_error": (
        500,
        "An unexpected error occurred; this is a bug in unbraid.",
        "The server's log has the place, under this request's or job's id.",
    ),
    "worker_lost": (
        500,
        "The worker died in each of three attempts at this job, most likely for lack of memory.",
        "Fit fewer rows, or give the workers more memory.",
    ),
    "out_of_memory": (
        507,
        "The server has too little memory for this input.",
        "Send fewer rows or columns, or give the server more memory.",
    ),
    "time_limit": (
        504,
        "The job ran past its time limit.",
        "Lower bootstrap or give n_components, or raise UNBRAID_JOB_SECONDS on the server.",
    ),
    "interrupted": (
        503,
        "The process that handled this request died or ran out of time.",
        "Try again, or send less.",
    ),
    "disk_full": (
        503,
        "The server's disk is full.",
        "Delete datasets or jobs, or free some of that disk.",
    ),
    "no_workers": (503, "No worker is alive, so jobs would wait.", "Start `unbraid worker`."),
    "store_unavailable": (503, "Redis is not answering.", _RETRY),
    "store_read_only": (
        503,
        "Redis is a read-only replica.",
        "After a failover, try again soon. Otherwise point UNBRAID_REDIS_URL at the primary.",
    ),
    "store_denied": (
        503,
        "Redis denies access.",
        "Check the user and password in UNBRAID_REDIS_URL, and that user's ACL.",
    ),
    "store_tls": (
        503,
        "The TLS connection to Redis failed.",
        "Check its certificate, and the ssl_ options in UNBRAID_REDIS_URL.",
    ),
    "store_misconfigured": (
        503,
        "Redis refused a command.",
        "Check UNBRAID_REDIS_URL. It needs Redis 7 or newer, or Valkey, and not a cluster.",
    ),
    "storage_unavailable": (
        503,
        "The storage did not answer in time.",
        "Try again in a moment. If it lasts, check UNBRAID_STORAGE_URL and its credentials.",
    ),
    "storage_mismatch": (
        503,
        "This dataset's files are not in the storage that this process was given.",
        "Give every API and worker the UNBRAID_STORAGE_URL at which the datasets are.",
    ),
    "store_full": (503, "Redis is full.", "Delete datasets or jobs, or give Redis more memory."),
    "store_may_evict": (
        503,
        "Redis is set to evict keys, which would lose jobs.",
        "Set its maxmemory-policy to noeviction.",
    ),
}


def problem(code: str, detail: str = "") -> Problem:
    status, usual_detail, remedy = _PROBLEMS[code]
    return Problem.of(status, code, detail or usual_detail, remedy)


class Refusal(UnbraidError):
    """A request that ends in the problem with this code."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(code, detail)
        self.problem = problem(code, detail)

    def __str__(self) -> str:
        return f"{self.problem.detail} {self.problem.remedy}"
