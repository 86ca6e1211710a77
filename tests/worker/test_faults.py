"""Real workers on SeaweedFS and Redis, with something going wrong. All the while a reader watches the sidecars."""

import os
import signal
import time
from contextlib import closing
from datetime import datetime

import psutil
import pytest
import redis

from archive import layout
from tests.clips import clip
from tests.servers import RabbitMQ, Seaweed, wait_for
from tests.sites import LEASE_S, Site

KEY = "a.mp4"
STALLING = clip(11, "stall")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def lister_of(site):
    (lister,) = wait_for(lambda: [worker for worker in site.workers if worker.is_lister()], "a lister")
    return lister


def warm_fleet(site, size, **env):
    """Workers whose model processes are all up."""
    workers = site.start_fleet(size, **env)
    for number in range(size):
        site.put(f"warm-{number}.mp4", STALLING)
    site.stalled(size)
    site.end_faults()
    site.settle()
    for path in site.signals.iterdir():
        path.unlink()
    return workers


def frames(site, key=KEY):
    return site.valid_sidecar(key).video.frame_count


@pytest.mark.soak
def test_200_videos_over_3_workers_are_each_started_once(fleet):
    workers = fleet.start_fleet(3, SHOTSCRIBE_LEASE_S="30")
    keys = [f"{number % 7}/{number}.mp4" for number in range(200)]
    for number, key in enumerate(keys):
        fleet.put(key, clip(5 + number % 20))
    fleet.settle()
    assert fleet.states() == {"done": 200}
    assert sorted(event["key"] for event in fleet.events("started")) == sorted(keys)
    assert all(frames(fleet, key) == 5 + number % 20 for number, key in enumerate(keys))
    assert all(worker.events("done") for worker in workers)
    assert len(fleet.events("listing")) == 1
    assert not list(fleet.scratch.iterdir())


@pytest.mark.parametrize("victim_lists", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_the_video_of_a_killed_worker_is_retaken_within_two_leases(fleet, victim_lists):
    lease_s = 10
    warm_fleet(fleet, 2, SHOTSCRIBE_LEASE_S=str(lease_s), SHOTSCRIBE_SCAN_INTERVAL_S="2")
    fleet.put("a.mp4", STALLING)
    fleet.put("b.mp4", STALLING)
    models = fleet.stalled(2)
    lister = lister_of(fleet)
    key = next(key for key in ("a.mp4", "b.mp4") if (fleet.holder(key) is lister) == victim_lists)
    victim = fleet.holder(key)
    (orphan,) = [pid for pid in models if psutil.Process(pid).ppid() == victim.process.pid]

    victim.process.kill()
    killed_at = time.time()
    wait_for(lambda: is_gone(orphan), "the model process to die with its parent")
    fleet.end_faults()
    fleet.put("later.mp4", clip())
    fleet.settle()

    assert fleet.states() == {"done": 5}
    (retaken,) = [event for event in fleet.events("started", key) if event["try"] == 2]
    assert datetime.fromisoformat(retaken["time"]).timestamp() - killed_at <= 2 * lease_s
    assert not list(fleet.scratch.iterdir())
    wait_for(lambda: not fleet.stored(layout.ACTIVE), "the markers to go")


def test_a_killed_model_process_costs_a_try_and_is_replaced(fleet):
    fleet.start()
    fleet.put(KEY, STALLING)
    os.kill(fleet.stalled()[0], signal.SIGKILL)
    wait_for(lambda: fleet.events("crashed"))
    fleet.end_faults()
    fleet.settle()
    assert (fleet.job(KEY).state, len(fleet.job(KEY).tries)) == ("done", 2)


def test_files_that_kill_or_hang_the_decoder_are_set_aside_and_stop_nothing(fleet):
    for key, data in {
        "crash": clip(10, "crash"),
        "hang": clip(10, "hang"),
        "text": b"no video",
        "good": clip(),
    }.items():
        fleet.put(f"{key}.mp4", data)
    fleet.start(SHOTSCRIBE_HANG_S="4", SHOTSCRIBE_MAX_TRIES="2")
    fleet.settle()
    assert fleet.states() == {"done": 1, "failed": 3}
    assert "after 2 tries: the model process crashed (Segmentation fault" in fleet.job("crash.mp4").reason
    assert "after 2 tries: the model process hung" in fleet.job("hang.mp4").reason
    assert [len(fleet.events("started", f"{key}.mp4")) for key in ("crash", "hang", "text")] == [2, 2, 1]
    assert all(map(is_gone, fleet.stalled(2)))
    assert not list(fleet.scratch.iterdir())


def test_sigterm_hands_the_video_back_within_10_seconds_at_no_cost(fleet):
    worker = fleet.start(SHOTSCRIBE_LEASE_S="600")
    fleet.put(KEY, clip(10, "hang"))
    (model,) = fleet.stalled()
    worker.signal_all(signal.SIGTERM)
    assert worker.process.wait(10) == 0
    assert (fleet.job(KEY).state, fleet.job(KEY).tries) == ("waiting", ())
    assert is_gone(model)
    assert not list(fleet.scratch.iterdir())

    fleet.put(KEY, clip())
    fleet.start()  # and it needn't wait for the old lister's lease either
    fleet.settle()


@pytest.mark.soak
def test_a_worker_frozen_past_its_lease_wakes_and_spoils_nothing(fleet):
    warm_fleet(fleet, 2, SHOTSCRIBE_HANG_S="20")
    fleet.put(KEY, STALLING)
    fleet.stalled()
    sleeper = fleet.holder(KEY)
    sleeper.signal_all(signal.SIGSTOP)
    fleet.put(KEY, clip(12))
    fleet.settle()
    published = fleet.archive.annotations.stat(layout.sidecar(KEY))

    time.sleep(20)  # longer than a hang, which this is not
    fleet.end_faults()
    sleeper.signal_all(signal.SIGCONT)
    wait_for(lambda: sleeper.events("interrupted", KEY), "the sleeper to give up")
    fleet.settle()
    assert fleet.archive.annotations.stat(layout.sidecar(KEY)) == published
    assert frames(fleet) == 12
    assert not fleet.events("crashed")


@pytest.mark.soak
def test_redis_flushed_and_then_restarted_loses_nothing(fleet, redis_server):
    fleet.start_fleet(2)
    for number in range(12):
        fleet.put(f"{number}.mp4", STALLING)
    fleet.stalled(2)
    with redis.Redis.from_url(redis_server.url) as client:
        wait_for(lambda: any(client.llen(name) for name in client.keys("shotscribe-*")), "messages to lose")
        client.flushall()
    fleet.end_faults()
    fleet.settle()

    for path in fleet.signals.iterdir():
        path.unlink()
    for number in range(12, 24):
        fleet.put(f"{number}.mp4", STALLING)
    fleet.stalled(2)
    redis_server.stop()
    fleet.end_faults()
    time.sleep(2 * LEASE_S)
    redis_server.start()
    fleet.settle()
    assert fleet.states() == {"done": 24}
    assert len(fleet.events("started")) == 24


@pytest.mark.soak
def test_s3_down_for_longer_than_a_lease_costs_no_try(redis_server, tmp_path, tmp_path_factory, monkeypatch):
    server = Seaweed(tmp_path_factory.mktemp("outage"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    with server.running(), closing(Site(f"s3://{server.bucket}", tmp_path)) as site, site.under_watch():
        site.env |= {"CELERY_BROKER_URL": redis_server.url, "SHOTSCRIBE_MAX_TRIES": "1"}
        workers = site.start_fleet(3)
        site.put("a.mp4", STALLING)
        site.put("b.mp4", STALLING)
        site.stalled(2)
        server.stop()
        site.end_faults()  # so both try to publish during the outage
        time.sleep(3 * LEASE_S)
        server.start()
        site.put("c.mp4", clip())
        wait_for(lambda: site.states() == {"done": 3}, "all three to be done", every_s=0.5)
        site.settle()
        assert site.events("waiting for the store")
        assert all(worker.process.poll() is None for worker in workers)


def test_a_source_replaced_or_deleted_mid_job(fleet):
    fleet.start("--concurrency", "2")
    fleet.put("replaced.mp4", STALLING)
    fleet.put("deleted.mp4", STALLING)
    fleet.stalled(2)
    fleet.put("replaced.mp4", clip(12))
    fleet.archive.videos.delete("deleted.mp4")
    fleet.end_faults()
    wait_for(lambda: len(fleet.events("interrupted")) == 2)
    fleet.settle()
    assert [event["key"] for event in fleet.events("done")] == ["replaced.mp4"]
    assert frames(fleet, "replaced.mp4") == 12
    assert not fleet.stored(layout.sidecar("deleted.mp4")) | fleet.stored(layout.assets("deleted.mp4"))
    wait_for(lambda: not fleet.stored(layout.ACTIVE), "the markers to go")


def test_a_then_b_then_a_again_ends_with_a(fleet):
    fleet.start()
    ids = []
    for length in (10, 12, 10):
        fleet.put(KEY, clip(length))
        fleet.settle()
        assert frames(fleet) == length
        ids.append(fleet.valid_sidecar(KEY).shots[0].id)
    assert ids[0] == ids[2] != ids[1]

    fleet.put(KEY, STALLING)  # and with B still in hand when A comes back
    fleet.stalled()
    fleet.put(KEY, clip(10))
    fleet.end_faults()
    fleet.settle()
    assert frames(fleet) == 10


def test_a_new_drop_overtakes_a_backfill(fleet):
    for number in range(20):
        fleet.put(f"old/{number}.mp4", STALLING)
    worker = fleet.start("--loglevel", "DEBUG")
    fleet.stalled()
    fleet.put("new.mp4", clip())
    wait_for(lambda: any(event.get("waiting") == 20 and event.get("running") for event in worker.events("listed")))
    fleet.end_faults()
    fleet.settle()
    assert [event["key"] for event in fleet.events("started")].index("new.mp4") <= 3  # one in hand and two queued


@pytest.mark.soak
def test_rabbitmq_spreads_the_work_and_its_consumer_timeout_does_no_harm(s3_root, tmp_path, tmp_path_factory):
    rabbit = RabbitMQ(tmp_path_factory.mktemp("rabbit"))
    with rabbit.running(), closing(Site(s3_root, tmp_path)) as site, site.under_watch():
        workers = site.start_fleet(2, CELERY_BROKER_URL=rabbit.url)
        for number in range(10):
            site.put(f"{number}.mp4", STALLING)
        site.stalled(2)
        wait_for(lambda: all("PRECONDITION_FAILED" in worker.log.read_text() for worker in workers), "the timeout")
        site.end_faults()
        site.settle()
        assert site.states() == {"done": 10}
        assert len(site.events("started")) == 10
        assert all(worker.process.poll() is None and worker.events("done") for worker in workers)
