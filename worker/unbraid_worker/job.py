"""One job, or one share in a job's subsets, from its claim to its stored outcome."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import pyarrow as pa
from redis import RedisError

from unbraid import requests
from unbraid.errors import InputError
from unbraid.jobs.attempts import Attempt
from unbraid.jobs.columns import open_table
from unbraid.jobs.logs import log, log_error
from unbraid.jobs.outages import persist, tolerated
from unbraid.jobs.problems import Refusal, problem
from unbraid.jobs.records import AnyRequest, read_job
from unbraid.jobs.rehearsal import rehearsals
from unbraid.jobs.store import Store
from unbraid.subsets.fitset import outcome_of
from unbraid.subsets.table import SplitTable
from unbraid.wire import Problem, Subset
from unbraid_worker.lease import Lease, Stopped

Result = TypeVar("Result")

_TURN_SECONDS = 3  # Then a share gives way to another owner's job,
_TURN_LOADS = 5  # or after this many times what its table took to load, if that is longer.


def warm_up() -> None:
    for request, table in rehearsals():
        requests.run(request, table).to_json()


def run_next_job(store: Store, worker: str) -> None:
    with tolerated():  # The sweep sends another message, or queues the job again.
        if attempt := Attempt.claim(store, worker):
            _run(attempt)


def _run(attempt: Attempt) -> None:
    started, status = time.monotonic(), "stopped"
    kind, work = ("job", _fit_whole) if attempt.subset is None else ("share", _fit_subsets)
    log(f"{kind} started", job_id=attempt.job_id, attempt=attempt.number)
    with suppress(Stopped), Lease(attempt) as lease:
        status = work(attempt, lease)
    seconds = round(time.monotonic() - started, 3)
    log(f"{kind} {status}", job_id=attempt.job_id, attempt=attempt.number, seconds=seconds)


def _fit_whole(attempt: Attempt, lease: Lease) -> str:
    outcome = _or_problem(attempt, lambda: requests.run(*_load(attempt), lease.report).to_json())
    if not persist(lambda: attempt.finish(outcome)):
        return "stopped"
    return "failed" if isinstance(outcome, Problem) else "succeeded"


def _fit_subsets(attempt: Attempt, lease: Lease) -> str:
    started = time.monotonic()
    split = _or_problem(attempt, lambda: SplitTable(*_load(attempt)))
    if isinstance(split, Problem):
        return "failed" if persist(partial(attempt.finish, split)) else "stopped"
    turn = max(_TURN_SECONDS, _TURN_LOADS * (time.monotonic() - started))
    subsets, number = list(split.subsets.items()), attempt.subset
    while number is not None:
        name, rows = subsets[number]
        fit = partial(split.fit, rows, lease.report)
        outcome = _or_problem(attempt, partial(outcome_of, fit, rows))
        document = "" if isinstance(outcome, Problem) else outcome.to_json()
        line, gives_way = Subset.of(name, len(rows), outcome), time.monotonic() > started + turn
        number = persist(partial(attempt.finish_subset, number, line, document, gives_way))
    return "ended"


def _load(attempt: Attempt) -> tuple[AnyRequest, pa.Table]:
    request = read_job(attempt.fields).request
    return request, persist(
        lambda: open_table(attempt.store, str(request.dataset)).read(request.listed)
    )


def _or_problem(attempt: Attempt, work: Callable[[], Result]) -> Result | Problem:
    try:
        return work()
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
