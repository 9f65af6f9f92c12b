"""The two clients: the same operations, carried out with blocking or asynchronous I/O."""

import time
from collections.abc import Callable, Coroutine
from contextlib import aclosing, closing
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

import anyio
import httpx
from anyio import to_thread

from unbraid.client import models, operations
from unbraid.client.transfer import Connection, Flow, Send, Step
from unbraid.saving import replacing

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    operation: Callable[Concatenate[Connection, P], Flow[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(operation)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        flow = operation(self._api, *args, **kwargs)
        step = _advance(flow.send, None)
        while not isinstance(step, StopIteration):
            try:
                outcome = self._perform(step)
            except BaseException as error:
                step = _advance(flow.throw, error)
            else:
                step = _advance(flow.send, outcome)
        return cast(T, step.value)

    return method


def _awaitable(
    operation: Callable[Concatenate[Connection, P], Flow[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(operation)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        flow = operation(self._api, *args, **kwargs)
        step = _advance(flow.send, None)
        while not isinstance(step, StopIteration):
            try:
                outcome = await self._perform(step)
            except BaseException as error:
                step = _advance(flow.throw, error)
            else:
                step = _advance(flow.send, outcome)
        return cast(T, step.value)

    return method


def _advance(resume: Callable[[Any], Step], outcome: Any) -> Step | StopIteration:
    """The flow's next step, or its end."""
    try:
        return resume(outcome)
    except StopIteration as end:
        return end


class Client:
    """A client of the server at `url`, or at `UNBRAID_URL`. Threads may share it.

    `api_key` defaults to `UNBRAID_API_KEY`. `timeout` is the longest silence within one request,
    and `retry_for` how long to keep trying a server that is down or busy, both in seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 120,
        retry_for: float = 60,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._api = Connection(url, api_key, timeout, retry_for)
        self._http = httpx.Client(transport=transport or self._api.direct(httpx.HTTPTransport))

    fit_regression = _blocking(operations.fit_regression)
    fit_mixture = _blocking(operations.fit_mixture)
    submit = _blocking(operations.submit)
    wait = _blocking(operations.wait)
    wait_for_end = _blocking(operations.wait_for_end)
    download = _blocking(operations.download)
    get_job = _blocking(operations.get_job)
    get_fit = _blocking(operations.get_fit)
    list_subsets = _blocking(operations.list_subsets)
    list_jobs = _blocking(operations.list_jobs)
    cancel = _blocking(operations.cancel)
    delete_job = _blocking(operations.delete_job)
    upload = _blocking(operations.upload)
    get_dataset = _blocking(operations.get_dataset)
    list_datasets = _blocking(operations.list_datasets)
    delete_dataset = _blocking(operations.delete_dataset)
    put_model = _blocking(models.put_model)
    get_model = _blocking(models.get_model)
    list_models = _blocking(models.list_models)
    load_model = _blocking(models.load_model)
    download_model = _blocking(models.download_model)
    delete_model = _blocking(models.delete_model)
    predict = _blocking(models.predict)
    predict_file = _blocking(models.predict_file)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _perform(self, step: Step) -> Any:
        if not isinstance(step, Send):
            return step() if callable(step) else time.sleep(step)
        with closing(self._http.send(step.request, stream=True)) as response:
            if step.sink and response.is_success:
                with replacing(step.sink) as file:
                    file.writelines(response.iter_bytes())
            else:
                response.read()
        return response


class AsyncClient:
    """`Client`, with every operation a coroutine."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 120,
        retry_for: float = 60,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._api = Connection(url, api_key, timeout, retry_for)
        self._http = httpx.AsyncClient(
            transport=transport or self._api.direct(httpx.AsyncHTTPTransport)
        )

    fit_regression = _awaitable(operations.fit_regression)
    fit_mixture = _awaitable(operations.fit_mixture)
    submit = _awaitable(operations.submit)
    wait = _awaitable(operations.wait)
    wait_for_end = _awaitable(operations.wait_for_end)
    download = _awaitable(operations.download)
    get_job = _awaitable(operations.get_job)
    get_fit = _awaitable(operations.get_fit)
    list_subsets = _awaitable(operations.list_subsets)
    list_jobs = _awaitable(operations.list_jobs)
    cancel = _awaitable(operations.cancel)
    delete_job = _awaitable(operations.delete_job)
    upload = _awaitable(operations.upload)
    get_dataset = _awaitable(operations.get_dataset)
    list_datasets = _awaitable(operations.list_datasets)
    delete_dataset = _awaitable(operations.delete_dataset)
    put_model = _awaitable(models.put_model)
    get_model = _awaitable(models.get_model)
    list_models = _awaitable(models.list_models)
    load_model = _awaitable(models.load_model)
    download_model = _awaitable(models.download_model)
    delete_model = _awaitable(models.delete_model)
    predict = _awaitable(models.predict)
    predict_file = _awaitable(models.predict_file)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _perform(self, step: Step) -> Any:
        if not isinstance(step, Send):
            return await (to_thread.run_sync(step) if callable(step) else anyio.sleep(step))
        async with aclosing(await self._http.send(step.request, stream=True)) as response:
            if step.sink and response.is_success:
                with replacing(step.sink) as file:
                    async for chunk in response.aiter_bytes():
                        file.write(chunk)
            else:
                await response.aread()
        return response
