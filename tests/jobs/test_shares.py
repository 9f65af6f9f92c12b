"""A job with `by`, on a real Redis, with the tests playing the workers."""

import pytest
from tests.jobs.test_attempts import LARGE, let_lease_lapse
from tests.service.calls import GROUPS, enqueue

from unbraid.jobs.attempts import Attempt
from unbraid.jobs.problems import problem
from unbraid.jobs.records import FIT_REQUEST
from unbraid.jobs.subsets import Outline, StoredSubsets
from unbraid.subsets.table import SplitTable
from unbraid.wire import Subset
from unbraid_worker.job import run_next_job


def enqueue_three(account):
    request = FIT_REQUEST.validate_python(GROUPS | {"by": ["a", "b", "c"] * 100})
    split = SplitTable(request, table := request.inline_table())
    return account.submit(request, table, None, Outline.of("by", split.subsets)).id


def finish(share, number, error=None, gives_way=False):
    line = Subset(name="", rows=0, n_components=None if error else 9, error=error)
    return share.finish_subset(number, line, "" if error else "{}", gives_way)


def table(account, job_id):
    lines = StoredSubsets(account.store, job_id).page(0, 10).items
    return [line.error.code if line.error else line.n_components for line in lines]


def test_workers_share_the_subsets_and_each_outcome_counts_once(account):
    mine = account()
    job_id = enqueue_three(mine)
    first, second = Attempt.claim(mine.store, "a"), Attempt.claim(mine.store, "b")
    assert (first.subset, second.subset) == (0, 1)
    assert finish(second, 1) == finish(second, 1) == 2  # As after a lost reply.
    assert Attempt.claim(mine.store, "c") is None
    job = mine.job(job_id)
    assert (job.status, job.subsets.fitted, job.progress) == ("running", 1, pytest.approx(1 / 3))
    assert finish(second, 2, problem("out_of_memory")) is None
    assert finish(first, 0) is None
    assert (mine.job(job_id).status, table(mine, job_id)) == ("succeeded", [9, 9, "out_of_memory"])
    census = mine.store.census()
    assert (census.queued, census.running, census.succeeded) == (0, 0, 1)
    mine.delete_job(job_id)
    redis = mine.store.redis
    assert (redis.hvals("unbraid:stored"), redis.hvals("unbraid:reserved")) == ([b"0"], [b"0"])
    assert redis.keys(f"*{job_id}*") == []


def test_a_death_costs_only_the_subset_in_hand_and_three_fail_only_that(account):
    mine = account()
    job_id = enqueue_three(mine)
    share = Attempt.claim(mine.store, "a")
    assert finish(share, 0) == 1
    for following in (1, 1, 2):
        let_lease_lapse(mine.store, share.holder)
        assert finish(share, 1) is None
        share = Attempt.claim(mine.store, "a")
        assert share.subset == following
    let_lease_lapse(mine.store, share.holder)
    run_next_job(mine.store, "a")
    assert (mine.job(job_id).status, table(mine, job_id)) == ("succeeded", [9, "worker_lost", 2])


def test_canceling_stops_every_share(account):
    mine = account()
    job_id = enqueue_three(mine)
    shares = [Attempt.claim(mine.store, worker) for worker in "ab"]
    mine.cancel(job_id)
    assert [share.renew("fitting", 0) for share in shares] == [False, False]
    assert Attempt.claim(mine.store, "a") is None
    assert mine.store.census().running == 0


def test_the_time_limit_is_each_subsets_and_a_job_with_no_fit_fails(account):
    mine = account(job_seconds=1e-9)
    job_id = enqueue_three(mine)
    while share := Attempt.claim(mine.store, "a"):
        while share.renew("fitting", 0):
            pass
    assert (mine.job(job_id).error.code, table(mine, job_id)) == ("time_limit", ["time_limit"] * 3)


def test_a_share_gives_way_to_another_owner_and_to_draining(account):
    mine, other = account(), account("other")
    enqueue_three(mine)
    share, waiting = Attempt.claim(mine.store, "a"), enqueue(other, LARGE)
    assert finish(share, 0, gives_way=True) is None
    assert Attempt.claim(mine.store, "a").job_id == waiting
    share = Attempt.claim(mine.store, "b")
    mine.store.apply("drain", worker="b", grace_ms=60_000)
    assert finish(share, 1) is None
    assert Attempt.claim(mine.store, "c").subset == 2
