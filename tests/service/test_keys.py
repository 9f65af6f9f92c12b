import httpx
import pytest
from benchmarks.server import Api
from tests.jobs.sample import FOLDER, restore
from tests.service.calls import CSV, GROUPS, Y, enqueue, fitted, refusal, upload

import unbraid
from unbraid.jobs.account import Account, Once
from unbraid.jobs.attempts import Attempt
from unbraid.jobs.models import Models
from unbraid.jobs.settings import Settings
from unbraid.jobs.store import Store
from unbraid_service.keys import carry_over, digest
from unbraid_worker.job import run_next_job

OLD, NEW, SCORER, OTHER = (
    f"the-{name}-key-of-a-test" for name in ("old", "new", "scoring", "shop")
)


@pytest.fixture(scope="module")
def callers(keyed_server, tmp_path_factory):
    """A client for each key of an API with named owners, and a job of the former key "ab"."""
    url = keyed_server.redis_url
    job_id = enqueue(Account(Store(Settings(redis_url=url)), digest("ab")))
    keys = {"owner_keys": f"lab={OLD},lab={NEW},shop={OTHER}", "predict_keys": f"lab={SCORER}"}
    with Api(tmp_path_factory.mktemp("api"), redis_url=url, former_keys="lab=ab", **keys) as api:

        def caller(key):
            headers = {"Authorization": f"Bearer {key}"}
            return httpx.Client(base_url=api.url, headers=headers, timeout=120, trust_env=False)

        yield {key: caller(key) for key in (OLD, NEW, SCORER, OTHER, "ab")}, job_id


def test_the_keys_of_an_owner_share_its_data_and_a_former_key_opens_nothing(callers):
    http, job_id = callers
    for path in (f"/v1/jobs/{job_id}", f"/v1/datasets/{upload(http[OLD])}"):
        statuses = [http[key].get(path).status_code for key in (OLD, NEW, OTHER, SCORER, "ab")]
        assert statuses == [200, 200, 404, 403, 401]


def test_a_predict_key_scores_its_own_rows_and_nothing_else(callers):
    owner, scorer = callers[0][NEW], callers[0][SCORER]
    dataset = upload(owner)
    job_id = fitted(owner, GROUPS | {"dataset": dataset, "y": "height"}).rpartition("/")[2]
    owner.put("/v1/models/m", json={"job": job_id}).raise_for_status()
    paths = owner.get("/openapi.json").json()["paths"]
    for path in paths.keys() - {"/healthz", "/readyz"}:
        url = path.format(job_id=job_id, dataset_id=dataset, name="m")
        for method in paths[path]:
            for body in ({}, {"dataset": dataset}):
                assert refusal(scorer.request(method, url, json=body)) == (403, "predict_only")
            assert scorer.request(method, url, json={"y": [1]}).is_success == ("predict" in path)


def test_all_that_bare_keys_stored_is_carried_over_and_unfinished_jobs_go_on(account):
    first, second, heir = account(digest(OLD)), account(digest("ab")), account("@lab")
    fit, once = unbraid.fit_mixture(Y, 2), Once("same", "request")
    for each in (first, second):
        each.add_dataset(unbraid.read_table(CSV.encode()), None, once)
        Models(each).put("m", fit)
        enqueue(each)
    running = Attempt.claim(heir.store, "a")
    stored = heir.store.census().stored_bytes

    carry_over(account(owner_keys=f"lab={OLD}", former_keys="lab=ab").store)
    assert int(heir.store.redis.hget("unbraid:stored", "@lab")) == stored
    assert heir.repeated("dataset", once)
    assert running.finish(fit.to_json())
    run_next_job(heir.store, "a")
    jobs, models = heir.jobs("succeeded", 10, None).items, Models(heir).page(10, None).items
    datasets = heir.datasets(10, None).items
    assert (len(jobs), len(datasets), len({model.name for model in models})) == (2, 2, 2)
    for job, dataset, model in zip(jobs, datasets, models, strict=True):
        heir.delete_job(job.id)
        heir.delete_dataset(dataset.id)
        Models(heir).delete(model.name)
    redis = heir.store.redis
    assert {*redis.hvals("unbraid:stored"), *redis.hvals("unbraid:reserved")} == {b"0"}
    assert redis.keys("unbraid:*:*") == []


def test_what_the_first_release_stored_is_carried_over(account):
    heir = account("@lab")
    restore(heir.store.redis, FOLDER / "format-1.json.gz")
    assert heir.store.apply("carry_over", heirs={"local": "@lab"}) == 5
    heir.store.sweep()
    run_next_job(heir.store, "a")
    assert len(heir.jobs("succeeded", 10, None).items) == 3
