"""One job, from its claim to its stored outcome."""

import time
from contextlib import suppress

from redis import RedisError

from unbraid import requests
from unbraid.errors import InputError
from unbraid.jobs.attempts import Attempt
from unbraid.jobs.columns import open_table
from unbraid.jobs.logs import log, log_error
from unbraid.jobs.outages import persist, tolerated
from unbraid.jobs.problems import Refusal, problem
from unbraid.jobs.records import read_job
from unbraid.jobs.rehearsal import rehearsals
from unbraid.jobs.store import Store
from unbraid.wire import Problem
from unbraid_worker.lease import Lease, Stopped


def warm_up() -> None:
    for request, table in rehearsals():
        requests.run(request, table).to_json()


def run_next_job(store: Store, worker: str) -> None:
    with tolerated():  # The sweep sends another message, or queues the job again.
        if attempt := Attempt.claim(store, worker):
            _run(attempt)


def _run(attempt: Attempt) -> None:
    started, status = time.monotonic(), "stopped"
    log("job started", job_id=attempt.job_id, attempt=attempt.number)
    with suppress(Stopped), Lease(attempt) as lease:
        outcome = _fit(attempt, lease)
        if persist(lambda: attempt.finish(outcome)):
            status = "failed" if isinstance(outcome, Problem) else "succeeded"
    seconds = round(time.monotonic() - started, 3)
    log(f"job {status}", job_id=attempt.job_id, attempt=attempt.number, seconds=seconds)


def _fit(attempt: Attempt, lease: Lease) -> str | Problem:
    """The result's JSON, or why there is none."""
    store = attempt.store
    try:
        request = read_job(attempt.fields).request
        table = persist(
            lambda: open_table(store, str(request.dataset)).read(request.names.values())
        )
        return requests.run(request, table, lease.report).to_json()
    except InputError as error:
        return Problem.from_error(error)
    except Refusal as refusal:
        return refusal.problem
    except RedisError:
        raise  # No fault of the job's, which is tried again.
    except MemoryError:
        return problem("out_of_memory")
    except Exception as error:
        log_error("fit raised", error, job_id=attempt.job_id)
        return problem("internal_error")
