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
def ledger(tmp_path):
    return JobStore(open_store(str(tmp_path)))


def if_due(job):
    return (job or Job(key=KEY, uri="uri", version="v1")) if is_due(job, "v1") else None


def claim(ledger, max_tries=3, lease_s=600):
    lease = Lease(ledger, KEY, lease_s=lease_s, max_tries=max_tries)
    job = lease.claim(if_due)
    return lease if job and job.state == "running" else None


def let_time_pass(ledger):
    path = ledger.store.root / layout.job(KEY)
    os.utime(path, (time.time() - 1000,) * 2)


def test_one_of_many_claims_wins(any_root):
    ledger = JobStore(open_store(any_root))
    (winner,) = filter(None, in_parallel(lambda _: claim(ledger), range(8)))
    assert ledger.read(KEY).tries == (winner.attempt,)


def test_a_write_that_landed_but_was_answered_with_a_conflict_counts_once(ledger, monkeypatch):
    swap = ledger.store.swap

    def lose_the_answer(*args, **kwargs):
        monkeypatch.undo()
        swap(*args, **kwargs)
        raise Conflict

    monkeypatch.setattr(ledger.store, "swap", lose_the_answer)
    lease = claim(ledger)
    assert ledger.read(KEY).tries == (lease.attempt,)


def test_a_claim_that_landed_unseen_and_was_overtaken_is_refunded(ledger):
    first = claim(ledger)
    let_time_pass(ledger)
    second = claim(ledger)
    assert first.claim(if_due) is None
    assert ledger.read(KEY).tries == (second.attempt,)


def test_an_expired_lease_is_retaken_and_its_holder_can_record_nothing(ledger):
    first = claim(ledger)
    assert claim(ledger) is None
    let_time_pass(ledger)
    second = claim(ledger)
    with pytest.raises(LeaseLost):
        first.renew()
    first.finish({})
    first.fail("late")
    assert (ledger.read(KEY).state, ledger.read(KEY).attempt) == ("running", second.attempt)


def test_a_holder_that_was_only_cut_off_refunds_its_try_without_unseating_its_successor(ledger):
    first = claim(ledger)
    let_time_pass(ledger)
    second = claim(ledger)
    first.hand_back()
    first.hand_back()
    second.renew()
    assert ledger.read(KEY).tries == (second.attempt,)


def test_silent_attempts_use_up_the_tries(ledger):
    for _ in range(3):
        assert claim(ledger)
        let_time_pass(ledger)
    assert claim(ledger) is None
    job = ledger.read(KEY)
    assert job.state == "failed"
    assert "after 3 tries" in job.reason
    assert "fell silent" in job.reason


def test_a_holder_given_up_for_dead_may_still_finish(ledger):
    lease = claim(ledger, max_tries=1)
    let_time_pass(ledger)
    assert claim(ledger, max_tries=1) is None
    lease.renew()
    lease.finish({"shots": "f"})
    assert (ledger.read(KEY).state, ledger.read(KEY).reason) == ("done", "")


def test_faults_of_the_machine_cost_no_try_and_lengthen_the_pause(ledger):
    pauses = []
    for _ in range(12):
        claim(ledger, max_tries=1).hand_back("disk full")
        pauses.append(ledger.read(KEY).pause_s)
        assert len(pauses) < 8 or claim(ledger) is None
        let_time_pass(ledger)
    assert pauses == [0, 2, 6, 14, 30, 62, 126, 254, 510, 600, 600, 600]
    assert ledger.read(KEY).tries == ()


def test_a_late_heartbeat_does_not_undo_the_end(ledger):
    lease = claim(ledger)
    lease.hand_back()
    with pytest.raises(LeaseLost):
        lease.renew()
    assert ledger.read(KEY).state == "waiting"


def test_the_heartbeat_renews_and_notices_a_loss(ledger):
    lease = claim(ledger, lease_s=0.3)
    nonce = ledger.read(KEY).nonce
    with lease.kept_alive():
        wait_for(lambda: ledger.read(KEY).nonce != nonce)
        ledger.update(KEY, Job.reset)
        wait_for(lambda: lease.lost)


def test_active_markers_name_unfinished_jobs_and_stale_ones_go(ledger):
    claim(ledger)
    let_time_pass(ledger)
    second = claim(ledger)
    assert [job.attempt for _, job in ledger.active()] == [second.attempt]
    second.finish({})
    assert list(ledger.store.list(layout.ACTIVE)) == []


def test_a_later_releases_fields_survive_and_a_damaged_record_is_replaced(ledger):
    ledger.store.write(layout.job(KEY), b'{"key": "a.mp4", "uri": "uri", "version": "v1", "priority": 7}')
    claim(ledger).finish({})
    assert json.loads(ledger.store.read(layout.job(KEY)).data)["priority"] == 7
    ledger.store.write(layout.job(KEY), b"")
    assert claim(ledger)
