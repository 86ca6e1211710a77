import json
import os
import time

import pytest

from archive import layout
from archive.errors import Conflict
from archive.jobs.lease import Lease, LeaseLost
from archive.jobs.record import Job, is_due
from archive.jobs.store import JobStore
from archive.parallel import in_parallel
from archive.stores import open_store
from tests.servers import wait_for

KEY = "a.mp4"


@pytest.fixture
def jobs(tmp_path):
    return JobStore(open_store(str(tmp_path)))


def if_due(job):
    return (job or Job(key=KEY, uri="uri", version="v1")) if is_due(job, "v1") else None


def claim(jobs, max_tries=3, lease_s=600):
    lease = Lease(jobs, KEY, lease_s=lease_s, max_tries=max_tries)
    job = lease.claim(if_due)
    return lease if job and job.state == "running" else None


def expire_lease(jobs):
    path = jobs.store.root / layout.job(KEY)
    os.utime(path, (time.time() - 1000,) * 2)


def test_one_of_many_claims_wins(any_root):
    jobs = JobStore(open_store(any_root))
    (winner,) = filter(None, in_parallel(lambda _: claim(jobs), range(8)))
    assert jobs.read(KEY).tries == (winner.attempt,)


def test_a_write_that_landed_but_was_answered_with_a_conflict_counts_once(jobs, monkeypatch):
    swap = jobs.store.compare_and_swap

    def lose_the_answer(*args, **kwargs):
        monkeypatch.undo()
        swap(*args, **kwargs)
        raise Conflict

    monkeypatch.setattr(jobs.store, "compare_and_swap", lose_the_answer)
    lease = claim(jobs)
    assert jobs.read(KEY).tries == (lease.attempt,)


def test_a_claim_that_landed_unseen_and_was_overtaken_is_refunded(jobs):
    first = claim(jobs)
    expire_lease(jobs)
    second = claim(jobs)
    assert first.claim(if_due) is None
    assert jobs.read(KEY).tries == (second.attempt,)


def test_an_expired_lease_is_retaken_and_its_holder_can_record_nothing(jobs):
    first = claim(jobs)
    assert claim(jobs) is None
    expire_lease(jobs)
    second = claim(jobs)
    with pytest.raises(LeaseLost):
        first.renew()
    first.finish({})
    first.fail("late")
    assert (jobs.read(KEY).state, jobs.read(KEY).attempt) == ("running", second.attempt)


def test_a_holder_that_was_only_cut_off_refunds_its_try_without_unseating_its_successor(jobs):
    first = claim(jobs)
    expire_lease(jobs)
    second = claim(jobs)
    first.release()
    first.release()
    second.renew()
    assert jobs.read(KEY).tries == (second.attempt,)


def test_silent_attempts_use_up_the_tries(jobs):
    for _ in range(3):
        assert claim(jobs)
        expire_lease(jobs)
    assert claim(jobs) is None
    job = jobs.read(KEY)
    assert job.state == "failed"
    assert "after 3 tries" in job.reason
    assert "fell silent" in job.reason


def test_a_holder_given_up_for_dead_may_still_finish(jobs):
    lease = claim(jobs, max_tries=1)
    expire_lease(jobs)
    assert claim(jobs, max_tries=1) is None
    lease.renew()
    lease.finish({"shots": "f"})
    assert (jobs.read(KEY).state, jobs.read(KEY).reason) == ("done", "")


def test_faults_of_the_machine_cost_no_try_and_lengthen_the_pause(jobs):
    pauses = []
    for _ in range(12):
        claim(jobs, max_tries=1).release("disk full")
        pauses.append(jobs.read(KEY).pause_s)
        assert len(pauses) < 8 or claim(jobs) is None
        expire_lease(jobs)
    assert pauses == [0, 2, 6, 14, 30, 62, 126, 254, 510, 600, 600, 600]
    assert jobs.read(KEY).tries == ()


def test_a_late_heartbeat_does_not_undo_the_end(jobs):
    lease = claim(jobs)
    lease.release()
    with pytest.raises(LeaseLost):
        lease.renew()
    assert jobs.read(KEY).state == "waiting"


def test_the_heartbeat_renews_and_notices_a_loss(jobs):
    lease = claim(jobs, lease_s=0.3)
    nonce = jobs.read(KEY).nonce
    with lease.heartbeat():
        wait_for(lambda: jobs.read(KEY).nonce != nonce)
        jobs.update(KEY, Job.reset)
        wait_for(lambda: lease.lost)


def test_active_markers_name_unfinished_jobs_and_stale_ones_go(jobs):
    claim(jobs)
    expire_lease(jobs)
    second = claim(jobs)
    assert [job.attempt for _, job in jobs.active()] == [second.attempt]
    second.finish({})
    assert list(jobs.store.list(layout.ACTIVE)) == []


def test_a_later_releases_fields_survive_and_a_damaged_record_is_replaced(jobs):
    jobs.store.write(layout.job(KEY), b'{"key": "a.mp4", "uri": "uri", "version": "v1", "priority": 7}')
    claim(jobs).finish({})
    assert json.loads(jobs.store.read(layout.job(KEY)).data)["priority"] == 7
    jobs.store.write(layout.job(KEY), b"")
    assert claim(jobs)
