"""What the clients can do, as flows."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, cast
from urllib.parse import quote

from unbraid.arrays import Column
from unbraid.client.errors import (
    JobError,
    ServiceError,
    UnavailableError,
    WaitTimeoutError,
    from_problem,
)
from unbraid.client.transfer import Body, Connection, Flow
from unbraid.errors import InputError, UnbraidError
from unbraid.fits import MixtureFit, RegressionFit
from unbraid.options import FitOptions, JobLabels, Method, MixtureOptions, Noise, RegressionOptions
from unbraid.progress import Progress, silent
from unbraid.roles import ROLES, are_names
from unbraid.subsets.fitset import Fitted, from_json
from unbraid.tables.options import ReadOptions
from unbraid.wire import ENDED, Dataset, DatasetPage, Job, JobPage, Problem, Status, SubsetPage

Data = Any  # A path, a file's bytes, a data frame, or an uploaded `Dataset`.
Output = Literal["rows.csv", "subjects.csv", "report.html", "plot.svg", "plot.png", "result"]

_TIDY_SECONDS = 15  # Enough for a restart, without holding the fit's outcome back for long.
_LONGEST_WAIT = 25  # Seconds that one request may be held: within what proxies allow.


def fit_regression(
    api: Connection,
    /,
    x: Column,
    y: Column,
    n_components: int | None = None,
    method: Method = "likelihood",
    noise: Noise = "auto",
    sample_weight: Column | None = None,
    *,
    data: Data | None = None,
    progress: Progress = silent,
    timeout: float | None = None,
    **options: Any,
) -> Flow[RegressionFit]:
    """`unbraid.fit_regression`, on the server. With `data`, columns are given by name.

    `options` are those of `submit`. After `timeout` seconds, raises `WaitTimeoutError`.
    """
    if x is None:
        raise InputError("missing_column", "x is None.", "Give x, or use fit_mixture.", field="x")
    options |= {"n_components": n_components, "method": method, "noise": noise}
    options |= {"x": x, "y": y, "sample_weight": sample_weight}
    return cast(RegressionFit, (yield from _fit(api, data, options, progress, timeout)))


def fit_mixture(
    api: Connection,
    /,
    y: Column,
    n_components: int | None = None,
    method: Method = "likelihood",
    sample_weight: Column | None = None,
    *,
    data: Data | None = None,
    progress: Progress = silent,
    timeout: float | None = None,
    **options: Any,
) -> Flow[MixtureFit]:
    """`unbraid.fit_mixture`, on the server. The other arguments are those of `fit_regression`."""
    if "x" in options:
        raise InputError("unknown_option", "A mixture has no x.", "Use fit_regression.", field="x")
    options |= {"n_components": n_components, "method": method}
    options |= {"y": y, "sample_weight": sample_weight}
    return cast(MixtureFit, (yield from _fit(api, data, options, progress, timeout)))


def submit(api: Connection, /, *, y: Column, data: Data | None = None, **options: Any) -> Flow[Job]:
    """Upload the rows and start a fit, without waiting: curves if `x` is given, else a mixture.

    `options` are the other columns, such as x, group and by, the options of the fit, the
    job's name and tags, and for a file those of `ReadOptions`.
    """
    body = yield from _stage(api, data, {"y": y, **options})
    return (yield from api.fetch(Job, "POST", "/v1/jobs", json=body))


def wait(
    api: Connection, job: Job | str, *, progress: Progress = silent, timeout: float | None = None
) -> Flow[Fitted]:
    """The job's fit, once it has ended. Raises `JobError` if it failed or was canceled."""
    ended = yield from wait_for_end(api, job, progress=progress, timeout=timeout)
    return ended.result or (yield from get_fit(api, ended))


def wait_for_end(
    api: Connection, job: Job | str, *, progress: Progress = silent, timeout: float | None = None
) -> Flow[Job]:
    """As `wait`, but gives the job, and so does not fetch the fits of its subsets."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    state = job if isinstance(job, Job) else (yield from get_job(api, job))
    while state.status not in ENDED:
        progress(state.stage or state.status, state.progress)
        if (left := deadline - time.monotonic()) <= 0:
            problem = Problem.of(408, "wait_timeout", f"The job is still {state.status}.")
            raise WaitTimeoutError(problem, state.id)
        hold = math.ceil(min(left, _LONGEST_WAIT if progress is silent else 1))
        try:
            state = yield from api.fetch(Job, "GET", path_of("jobs", state), wait=hold)
        except ServiceError as error:
            error.job_id = state.id
            raise
    if state.status == "succeeded":
        return state
    if state.error:
        raise from_problem(state.error, failed_job=state.id)
    raise JobError(Problem.of(409, "canceled", "The job was canceled."), state.id)


def upload(api: Connection, /, data: Data, **read_options: Any) -> Flow[Dataset]:
    """Store a file or a whole data frame, to fit more than once. See `ReadOptions`."""
    query = ReadOptions.parse(**read_options).model_dump()
    if isinstance(data, str | PathLike):
        data = Path(data)
        query["name"] = data.name.encode(errors="replace").decode()
    elif not isinstance(data, bytes):
        from unbraid.client.packing import pack_frame  # Arrow loads on first use.

        data = yield partial(pack_frame, data)
    return (yield from api.fetch(Dataset, "POST", "/v1/datasets", body=Body(data), params=query))


def get_job(api: Connection, job: Job | str) -> Flow[Job]:
    return api.fetch(Job, "GET", path_of("jobs", job))


def get_fit(api: Connection, job: Job | str, subset: str | None = None) -> Flow[Fitted]:
    """The result of a job that has succeeded; with `by`, all its fits or that of one subset."""
    return read_fit(api, path_of("jobs", job), subset)


def list_subsets(
    api: Connection, job: Job | str, *, offset: int = 0, limit: int = 1000
) -> Flow[SubsetPage]:
    """A page of the subsets of a job with `by`. Its `next_offset` leads to the next."""
    query = {"offset": offset, "limit": limit}
    return api.fetch(SubsetPage, "GET", f"{path_of('jobs', job)}/subsets", params=query)


def list_jobs(
    api: Connection,
    status: Status | None = None,
    *,
    name: str | None = None,
    tags: Sequence[str] = (),
    dataset: Dataset | str | None = None,
    limit: int = 50,
    cursor: str | None = None,
) -> Flow[JobPage]:
    """A page of the jobs that match in all ways given, newest first. See its `next_cursor`."""
    wanted = {
        "status": status,
        "name": name,
        "tag": tags,
        "dataset": getattr(dataset, "id", dataset),
    }
    query = wanted | {"limit": limit, "cursor": cursor}
    return api.fetch(JobPage, "GET", "/v1/jobs", params=query)


def cancel(api: Connection, job: Job | str) -> Flow[Job]:
    return api.fetch(Job, "POST", f"{path_of('jobs', job)}/cancel")


def delete_job(api: Connection, job: Job | str) -> Flow[None]:
    yield from api.send(api.request("DELETE", path_of("jobs", job)))


def download(
    api: Connection, job: Job | str, output: Output, to: str | Path, subset: str | None = None
) -> Flow[None]:
    """Write one of a finished job's outputs to a file. With `by`, a picture needs a `subset`."""
    path = f"{path_of('jobs', job)}/{output}"
    yield from api.send(api.request("GET", path, params={"subset": subset}), Path(to))


def get_dataset(api: Connection, dataset: Dataset | str) -> Flow[Dataset]:
    return api.fetch(Dataset, "GET", path_of("datasets", dataset))


def list_datasets(
    api: Connection, *, limit: int = 50, cursor: str | None = None
) -> Flow[DatasetPage]:
    return api.fetch(DatasetPage, "GET", "/v1/datasets", params={"limit": limit, "cursor": cursor})


def delete_dataset(api: Connection, dataset: Dataset | str) -> Flow[None]:
    yield from api.send(api.request("DELETE", path_of("datasets", dataset)))


def read_fit(api: Connection, path: str, subset: str | None) -> Flow[Fitted]:
    response = yield from api.send(api.request("GET", f"{path}/result", params={"subset": subset}))
    fit: Fitted = yield partial(from_json, response.content)
    return fit


def path_of(collection: str, item: Job | Dataset | str) -> str:
    name = quote(item if isinstance(item, str) else item.id, safe="").replace(".", "%2E")
    return f"/v1/{collection}/{name or '-'}"


def _stage(api: Connection, data: Data | None, given: dict[str, Any]) -> Flow[dict[str, Any]]:
    """Check the options, put the rows on the server, and return the body of the job's request."""
    roles = {role: given[role] for role in ROLES if given.get(role) is not None}
    reading = {name: given[name] for name in ReadOptions.model_fields if name in given}
    rest = {name: value for name, value in given.items() if name not in (*ROLES, *reading)}
    labels = JobLabels.parse(
        **{name: rest.pop(name) for name in JobLabels.model_fields.keys() & rest}
    )
    kind: type[FitOptions] = RegressionOptions if "x" in roles else MixtureOptions
    body = kind.parse(**rest).model_dump(mode="json", exclude_defaults=True)
    body |= labels.model_dump(exclude_defaults=True)
    is_file = isinstance(data, str | PathLike | bytes | Dataset)
    for role, column in roles.items():
        if (is_file and not are_names(column, role)) or (data is None and isinstance(column, str)):
            message = f"{role} must be {'the name of a column' if is_file else 'an array'}."
            remedy = "Give names together with data, or arrays without it."
            raise InputError("invalid_option", message, remedy, field=role)
    if not is_file:
        from unbraid.client.packing import pack_roles

        data, roles = yield partial(pack_roles, roles, data, body.get("categorical", ()))
    dataset = data if isinstance(data, Dataset) else (yield from upload(api, data, **reading))
    model = "regression" if "x" in roles else "mixture"
    return {"model": model, "dataset": dataset.id, **roles, **body}


def _fit(
    api: Connection, data: Data, given: dict[str, Any], progress: Progress, timeout: float | None
) -> Flow[Fitted]:
    """Upload, submit and wait. Rows uploaded for this fit alone are deleted when it ends."""
    progress("uploading", 0.0)
    body = yield from _stage(api, data, given)
    job, goes_on = None, False
    try:
        job = yield from api.fetch(Job, "POST", "/v1/jobs", json=body)
        return (yield from wait(api, job, progress=progress, timeout=timeout))
    except UnbraidError as error:
        goes_on = job is not None and isinstance(error, WaitTimeoutError | UnavailableError)
        raise
    except GeneratorExit:
        goes_on = True
        raise
    except BaseException:  # Interrupted, as a local fit would be: nobody is waiting any more.
        if job:
            yield from tidy_up(api, "POST", f"{path_of('jobs', job)}/cancel")
        raise
    finally:
        if not goes_on and not isinstance(data, Dataset):
            yield from tidy_up(api, "DELETE", path_of("datasets", body["dataset"]))


def tidy_up(api: Connection, method: str, path: str) -> Flow[None]:
    """Its failure must not hide the fit's outcome."""
    with suppress(UnbraidError):
        yield from api.send(api.request(method, path), at_most=_TIDY_SECONDS)
