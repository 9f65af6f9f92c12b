import json

import numpy as np
import pytest
from tests.jobs.sample import FOLDER, restore
from tests.service.calls import CURVES, UPPER, X, enqueue

from unbraid import from_json
from unbraid.jobs.connection import key
from unbraid.jobs.problems import Refusal
from unbraid.jobs.records import FIT_FORMAT, FORMAT, JobFilter
from unbraid.wire import Job
from unbraid_service import rows, work
from unbraid_service.fits import OfJob, OfModel
from unbraid_service.keys import digest
from unbraid_worker.job import run_next_job


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_what_a_release_stored_opens_and_its_queued_job_runs(account, version):
    mine = account()
    restore(mine.store.redis, FOLDER / f"format-{version}.json.gz")
    (dataset,) = mine.datasets(1, None).items
    queued, canceled, groups, curves = mine.jobs(None, 4, None).items
    assert (dataset.rows, queued.status, canceled.status) == (300, "queued", "canceled")

    repeat = CURVES | {"grid_size": 51, "dataset": dataset.id, "x": "Age", "y": "height"}
    assert work.submit(mine, json.dumps(repeat).encode(), digest("stored")).id == queued.id
    mine.store.sweep()
    run_next_job(mine.store, "a")
    for job in (queued, groups, curves):
        fit = Job.model_validate_json(mine.job(job.id).document()).result
        np.testing.assert_allclose(fit.weights, [0.7, 0.3], atol=0.06)
    page = json.loads(b"".join(rows.as_page(OfJob(mine, curves.id), b"{}", 0, 300)))
    assert (page["columns"]["Age"], set(page["columns"]["component"])) == (X, {0, 1})


@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_so_do_its_models_its_subsets_and_its_dataset_in_the_storage(account, version):
    mine = account(storage_url=str(FOLDER / f"format-{version}-storage"))
    restore(mine.store.redis, FOLDER / f"format-{version}.json.gz")
    (job,) = mine.jobs(None, 10, None, JobFilter("sites", tags=["kept"])).items
    lines = OfJob(mine, job.id).subsets(0, 10).items
    assert {line.name: bool(line.error) for line in lines} == {"a": False, "b": False, "c": True}

    def columns(origin, **body):
        page = rows.as_page(origin, json.dumps(body).encode(), 0, 300)
        return json.loads(b"".join(page))["columns"]

    own = columns(OfJob(mine, job.id))
    assert own["x"] == X
    assert np.mean(np.equal(own["component"], UPPER)) > 0.97
    assert columns(OfModel(mine, "sites"), dataset=job.dataset) == own
    assert columns(OfModel(mine, "site-a"), x=X[::2])["curve_0"] == own["curve_0"][::2]


def test_a_result_of_an_earlier_format_is_sent_in_the_current_one(account):
    mine = account()
    restore(mine.store.redis, FOLDER / "format-1.json.gz")
    for job in mine.jobs("succeeded", 10, None).items:
        stored, sent = mine.store.redis.get(key("result", job.id)), mine.job(job.id).result
        assert json.loads(sent)["format_version"] == FIT_FORMAT
        assert from_json(sent) == from_json(stored)


def test_a_record_of_a_later_format_is_refused(account):
    mine = account()
    job_id = enqueue(mine)
    mine.store.redis.hset(key("job", job_id), "format", FORMAT + 1)
    with pytest.raises(Refusal, match="later release"):
        mine.job(job_id)
