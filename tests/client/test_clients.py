import asyncio
import select
import socket

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import unbraid
from unbraid import AsyncClient, Client, InputError
from unbraid.client import (
    AccessError,
    JobError,
    NotFoundError,
    ServiceError,
    UnavailableError,
    WaitTimeoutError,
)

SLOW = {"n_components": 3, "bootstrap": 1000}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, high = rng.uniform(0, 10, 200), rng.random(200) < 0.3
    frame = pd.DataFrame({"dose": x, "mass": x + 5 * high + rng.normal(0, 0.5, 200)})
    frame.loc[3, "mass"] = np.nan
    day = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta((x * 30).round(), "D")
    return frame.assign(day=day, kind=np.where(x < 1, np.where(high, "NA", "01"), None))


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


def test_arrays_frames_and_files_give_the_local_fit(client, frame, tmp_path):
    local = unbraid.fit_regression(frame["dose"], frame["mass"], 2)
    frame.to_csv(path := tmp_path / "rows.csv", sep=";", decimal=",")
    assert client.fit_regression(frame["dose"], frame["mass"], 2) == local
    for data in (frame, pa.table(frame), dict(frame), path, client.upload(frame)):
        assert client.fit_regression("Dose", "mass", 2, data=data) == local


def test_dates_labels_and_weights_arrive_as_they_are(client, frame):
    extras = {"label": frame["kind"], "sample_weight": np.arange(200) % 3}
    local = unbraid.fit_regression(frame["day"], frame["mass"], 2, **extras)
    assert client.fit_regression(frame["day"], frame["mass"], 2, **extras) == local


def test_the_async_client_fits_side_by_side(server, frame, tmp_path):
    async def both():
        async with AsyncClient(server.url) as client:
            job = await client.submit(y=frame["mass"], n_components=2)
            fits = await asyncio.gather(client.wait(job), client.fit_mixture(frame["mass"], 2))
            await client.download(job, "result", tmp_path / "fit.json")
            return fits

    local = unbraid.fit_mixture(frame["mass"], 2)
    assert asyncio.run(both()) == [local, local]
    assert unbraid.load(tmp_path / "fit.json") == local


def test_one_call_leaves_no_dataset_behind(client, frame):
    before = client.list_datasets().items
    client.fit_mixture(frame["mass"], 1)
    with pytest.raises(InputError, match="same value"):
        client.fit_mixture([1.0] * 20)
    assert client.list_datasets().items == before


def test_faults_in_the_data_are_input_errors(client):
    ambiguous = b"y;z\n" + b"1,234;1\n2,345;1\n" * 5
    with pytest.raises(InputError) as refusal:
        client.fit_mixture("y", 1, data=ambiguous)
    assert (refusal.value.field, refusal.value.column, refusal.value.row) == ("decimal", "y", 1)
    assert client.fit_mixture("y", 1, data=ambiguous, decimal=",").means[0] < 3
    with pytest.raises(InputError, match="no option 'sigmma'"):
        client.fit_mixture([1, 2], sigmma=1)
    with pytest.raises(InputError, match="must be an array"):
        client.fit_mixture("y")


def test_a_job_outlives_a_timeout_and_can_be_canceled_and_deleted(client, frame):
    with pytest.raises(WaitTimeoutError) as timeout:
        client.fit_regression("dose", "mass", data=frame, timeout=0, **SLOW)
    job = timeout.value.job_id
    assert client.cancel(job).status == "canceled"
    assert client.list_jobs("canceled").items[0].id == job
    with pytest.raises(JobError, match="canceled"):
        client.wait(job)
    client.delete_job(job)
    for unknown in (job, "../datasets", ".."):
        with pytest.raises(NotFoundError):
            client.get_job(unknown)


def test_an_interrupted_fit_is_canceled(client, frame):
    def interrupt(stage, done):
        if stage != "uploading":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.fit_regression("dose", "mass", data=frame, progress=interrupt, **SLOW)
    assert client.list_jobs().items[0].status == "canceled"


class Lossy(httpx.HTTPTransport):
    """Delivers every request, but loses or refuses two replies in three."""

    calls = 0

    def handle_request(self, request):
        response = super().handle_request(request)
        self.calls += 1
        if self.calls % 3 == 0:
            return response
        response.close()
        if self.calls % 3 == 1:
            raise httpx.ReadError("reset")
        return httpx.Response(502, text="Bad Gateway")


def test_retries_make_one_dataset_and_one_job(server, client, frame):
    jobs, datasets = client.list_jobs(limit=1).items, client.list_datasets(limit=1).items
    with Client(server.url, transport=Lossy()) as lossy:
        job = lossy.submit(y=frame["mass"], n_components=1)
        assert [each.id for each in client.list_jobs(limit=2).items] == [
            job.id,
            *(j.id for j in jobs),
        ]
        assert client.list_datasets(limit=2).items[1:] == datasets
        assert lossy.wait(job).n_components == 1
        lossy.delete_job(job)


def test_uploaded_rows_are_deleted_through_a_passing_fault(server, client, frame):
    class FailingOnce(httpx.HTTPTransport):
        has_failed = False

        def handle_request(self, request):
            if request.method == "DELETE" and not self.has_failed:
                self.has_failed = True
                raise httpx.ConnectError("refused")
            return super().handle_request(request)

    before = client.list_datasets().items
    with Client(server.url, transport=FailingOnce()) as unlucky:
        unlucky.fit_mixture(frame["mass"], 1)
    assert client.list_datasets().items == before


def test_tries_that_time_out_use_up_the_time_for_retries():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, timeout=0.6, retry_for=0.6) as client, pytest.raises(UnavailableError):
            client.upload(b"y\n1\n")
        assert connections_to(silent) <= 2


def test_a_server_on_this_machine_is_not_called_through_a_proxy(keyed_server, monkeypatch):
    async def list_jobs():
        async with AsyncClient(keyed_server.url, keyed_server.keys[0], **patience) as client:
            await client.list_jobs()

    patience = {"timeout": 10, "retry_for": 0}
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with Client(keyed_server.url, keyed_server.keys[0], **patience) as client:
            client.list_jobs()
        asyncio.run(list_jobs())
        assert connections_to(proxy) == 0


def connections_to(listener):
    count = 0
    while select.select([listener], [], [], 0)[0]:
        listener.accept()[0].close()
        count += 1
    return count


def test_keys_are_sent_and_never_shown(keyed_server):
    with Client(keyed_server.url, keyed_server.keys[0]) as client:
        assert client.upload(b"y\n1\n").rows == 1
    with Client(keyed_server.url, "wrong-secret") as client, pytest.raises(AccessError) as refusal:
        client.list_jobs()
    assert "wrong-secret" not in str(refusal.value)


def test_a_server_that_is_absent_or_foreign_is_a_typed_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="did not answer"):
            Client(url, retry_for=0.2).list_jobs()
        foreign = httpx.MockTransport(lambda _: httpx.Response(200, text="<html>"))
        with pytest.raises(ServiceError, match="not unbraid's"):
            Client(url, transport=foreign).list_jobs()
    with pytest.raises(InputError, match="not the URL"):
        Client("no scheme")
