"""What the clients can do with named models, as flows."""

from os import PathLike
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from unbraid.client.operations import Data, path_of, read_fit, tidy_up, upload
from unbraid.client.transfer import Body, Connection, Flow
from unbraid.errors import InputError
from unbraid.subsets.fitset import Fitted
from unbraid.tables.options import ReadOptions
from unbraid.wire import Dataset, Job, Model, ModelPage, RowPage


def put_model(
    api: Connection,
    name: str,
    fit: Fitted | str | PathLike[str] | None = None,
    *,
    job: Job | str | None = None,
) -> Flow[Model]:
    """Keep a fit, a saved fit's file or a job's fit, in place of any model of that name."""
    if job is not None and fit is None:
        body = Body(to_json({"job": job if isinstance(job, str) else job.id}))
    elif fit is not None and job is None:
        body = Body(Path(fit) if isinstance(fit, str | PathLike) else fit.to_json().encode())
    else:
        raise InputError("invalid_option", "Give either a fit or a job.", field="job")
    return api.fetch(Model, "PUT", path_of("models", name), body=body)


def get_model(api: Connection, name: str) -> Flow[Model]:
    return api.fetch(Model, "GET", path_of("models", name))


def list_models(api: Connection, *, limit: int = 50, cursor: str | None = None) -> Flow[ModelPage]:
    return api.fetch(ModelPage, "GET", "/v1/models", params={"limit": limit, "cursor": cursor})


def load_model(api: Connection, name: str, subset: str | None = None) -> Flow[Fitted]:
    """The model's fit, or that of one of its subsets, to use without the server."""
    return read_fit(api, path_of("models", name), subset)


def download_model(api: Connection, name: str, to: str | Path) -> Flow[None]:
    """Write the JSON that `unbraid.load` reads."""
    yield from api.send(api.request("GET", f"{path_of('models', name)}/result"), Path(to))


def delete_model(api: Connection, name: str) -> Flow[None]:
    yield from api.send(api.request("DELETE", path_of("models", name)))


def predict(api: Connection, name: str, /, **fields: Any) -> Flow[dict[str, list[Any]]]:
    """The columns of what a model makes of some rows. `fields` are those of the HTTP API."""
    body = Body(to_json(fields, inf_nan_mode="null", fallback=_plain))
    path, offset = f"{path_of('models', name)}/predict", 0
    columns: dict[str, list[Any]] = {}
    while True:
        page = yield from api.fetch(RowPage, "POST", path, body=body, params={"offset": offset})
        for column, cells in page.columns.items():
            columns.setdefault(column, []).extend(cells)
        if page.next_offset is None:
            return columns
        offset = page.next_offset


def predict_file(
    api: Connection, name: str, /, data: Data, to: str | Path, **fields: Any
) -> Flow[None]:
    """Write the rows of a file, frame or `Dataset` as CSV, with what a model makes of them."""
    reading = {option: fields.pop(option) for option in ReadOptions.model_fields.keys() & fields}
    dataset = data if isinstance(data, Dataset) else (yield from upload(api, data, **reading))
    path, body = f"{path_of('models', name)}/predict.csv", {"dataset": dataset.id, **fields}
    try:
        yield from api.send(api.request("POST", path, json=body), Path(to))
    finally:
        if dataset is not data:
            yield from tidy_up(api, "DELETE", path_of("datasets", dataset))


def _plain(values: Any) -> Any:
    """An array or a frame's column as JSON values, with dates in ISO 8601."""
    import pyarrow as pa  # Arrow loads on first use.

    from unbraid.tables import to_lists

    if getattr(values, "ndim", 1) == 0:
        return values.item()
    return to_lists(pa.table({"": pa.array(values, from_pandas=True)}))[""]
