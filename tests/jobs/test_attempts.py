"""The store's script, on a real Redis, with the tests playing the workers."""

import pytest
from benchmarks.server import wait_until
from tests.service.calls import CSV, CURVES, GROUPS, enqueue

from unbraid.jobs.attempts import Attempt
from unbraid.jobs.connection import key
from unbraid.jobs.problems import Refusal
from unbraid.tables import read_table
from unbraid_worker.job import run_next_job

LARGE = GROUPS | {"bootstrap": 1000}


def let_lease_lapse(store, job_id):
    store.sweep()
    store.redis.zadd(key("leases"), {job_id: 0})
    store.sweep()


def test_only_the_latest_attempt_can_write_and_only_once(account):
    mine = account()
    job_id = enqueue(mine)
    first = Attempt.claim(mine.store, "a")
    assert Attempt.claim(mine.store, "b") is None
    let_lease_lapse(mine.store, job_id)
    second = Attempt.claim(mine.store, "b")
    assert not first.renew("late", 0.9)
    assert not first.finish('"first"')
    assert second.renew("search", 0.5)
    assert (mine.job(job_id).stage, mine.job(job_id).progress) == ("search", 0.5)
    assert second.finish('"second"')
    assert not second.finish('"again"')
    assert (mine.job(job_id).result, mine.store.census().succeeded) == (b'"second"', 1)


def test_a_job_fails_after_three_lost_attempts_and_keeps_its_place_until_then(account):
    mine = account()
    job_id, _ = enqueue(mine), enqueue(mine)
    for _ in range(3):
        assert Attempt.claim(mine.store, "a").job_id == job_id
        let_lease_lapse(mine.store, job_id)
    job = mine.job(job_id)
    assert (job.status, job.attempts, job.error.code) == ("failed", 3, "worker_lost")


def test_an_outage_of_redis_costs_a_healthy_job_nothing(account):
    mine = account()
    job_id = enqueue(mine)
    attempt = Attempt.claim(mine.store, "a")
    mine.store.redis.zadd(key("leases"), {job_id: 0})
    mine.store.redis.set(key("swept_at"), 0)
    mine.store.sweep()
    assert attempt.renew("search", 0.5)


def test_the_sweep_replaces_a_lost_message(account):
    mine = account()
    enqueue(mine)
    assert mine.store.redis.delete(key("celery"))
    mine.store.sweep()
    mine.store.sweep()
    assert mine.store.redis.llen(key("celery")) == 1


def test_jobs_start_in_order_but_large_ones_never_take_every_process(account):
    mine = account(workers=1)
    large, second_large, small = enqueue(mine, LARGE), enqueue(mine, LARGE), enqueue(mine)
    assert [Attempt.claim(mine.store, "a").job_id for _ in range(2)] == [large, small]
    assert Attempt.claim(mine.store, "a") is None
    assert Attempt.claim(mine.store, "b").job_id == second_large


@pytest.mark.parametrize("body", [GROUPS, LARGE], ids=["small", "large"])
def test_owners_take_turns(account, body):
    greedy, modest = account("greedy"), account("modest")
    many = [enqueue(greedy, body) for _ in range(5)]

    def run_one():
        attempt = Attempt.claim(greedy.store, "a")
        attempt.finish("{}")
        return attempt.job_id

    order = [run_one()]
    few = [enqueue(modest, body) for _ in range(2)]
    order += [run_one() for _ in range(6)]
    assert order == [many[0], few[0], many[1], few[1], *many[2:]]


def test_a_job_is_small_by_its_cost_and_not_by_its_rows(account):
    mine = account(workers=1)
    costly = CURVES | {"n_components": 12}
    first, _ = enqueue(mine, costly), enqueue(mine, costly)
    many_rows = enqueue(mine, GROUPS | {"y": GROUPS["y"] * 100})
    assert [Attempt.claim(mine.store, "a").job_id for _ in range(2)] == [first, many_rows]


def test_a_small_job_that_proves_large_gives_way_to_another_owner(account):
    greedy, modest = account("greedy", workers=1), account("modest", workers=1)
    attempts = []
    for _ in range(2):
        enqueue(greedy)
        attempts.append(Attempt.claim(greedy.store, "a"))
        greedy.store.redis.hincrby(key("job", attempts[-1].job_id), "started_at", -60_000)
    enqueue(greedy)
    assert [attempt.renew("search", 0.5) for attempt in attempts] == [True, True]
    waiting = enqueue(modest)
    assert [attempt.renew("search", 0.5) for attempt in attempts] == [True, False]
    assert Attempt.claim(modest.store, "a").job_id == waiting
    attempts[0].finish("{}")
    assert Attempt.claim(greedy.store, "a").job_id == attempts[1].job_id


def test_the_results_of_queued_jobs_count_against_the_limit_on_stored_bytes(account):
    mine = account(max_stored_bytes=1_000_000)
    with pytest.raises(Refusal, match="unfinished jobs"):
        for _ in range(100):
            enqueue(mine, CURVES)
    while mine.store.census().queued:
        run_next_job(mine.store, "a")
    census = mine.store.census()
    assert census.succeeded > 1 and census.stored_bytes <= 1_000_000
    assert mine.store.redis.hvals(key("reserved")) == [b"0"]


def test_a_canceled_job_takes_no_result(account):
    mine = account()
    job_id = enqueue(mine)
    attempt = Attempt.claim(mine.store, "a")
    mine.cancel(job_id)
    assert not attempt.finish("{}")
    assert mine.job(job_id).status == "canceled"


def test_draining_hands_a_job_back_without_counting_against_it(account):
    mine = account()
    job_id = enqueue(mine)
    for worker in "abcd":
        attempt = Attempt.claim(mine.store, worker)
        mine.store.apply("drain", worker=worker, grace_ms=-1)
        assert not attempt.renew("search", 0.5)
        assert Attempt.claim(mine.store, worker) is None
    assert mine.job(job_id).status == "queued"


def test_a_dataset_outlasts_its_jobs_and_then_nothing_is_left(account):
    mine, table = account(retention_days=0.05 / 86_400), read_table(CSV.encode())
    dataset = mine.add_dataset(table, None, None)
    job_id = enqueue(mine, GROUPS | {"dataset": dataset.id, "y": "height"}, table)
    wait_until(
        lambda: mine.store.sweep() or mine.dataset(dataset.id).expires_at > dataset.expires_at
    )
    enqueue(mine)
    while attempt := Attempt.claim(mine.store, "a"):
        attempt.finish("{}")
    assert mine.dataset(dataset.id).expires_at >= mine.job(job_id).expires_at

    wait_until(lambda: mine.store.sweep() or mine.store.census().stored_bytes == 0)
    with pytest.raises(Refusal, match="no such job"):
        mine.job(job_id)
    counters = {
        key(name).encode()
        for name in ("sequence", "stored", "reserved", "served", "totals", "swept_at", "celery")
    }
    assert set(mine.store.redis.keys()) <= counters
