"""Real workers on S3 and a broker, with something going wrong, while a reader checks the sidecars.

A test with a `soak` parameter has a short form, which runs by default, and a long one for `make soak`.
"""

import os
import signal
import time
import uuid
from contextlib import closing
from datetime import datetime

import kombu
import psutil
import pytest
import redis

from archive import layout
from shotscribe.errors import MachineFault
from shotscribe.jobs.broker import open_queue, queue_name
from shotscribe.settings import Settings
from tests.clips import clip
from tests.servers import Seaweed, wait_for
from tests.sites import LEASE_S, Site

KEY = "a.mp4"


def stalling():
    """A clip unlike any other, since a copy wouldn't be decoded."""
    return clip(11, f"stall;{uuid.uuid4()}")


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def lister_of(site):
    (lister,) = wait_for(lambda: [worker for worker in site.workers if worker.is_lister()], "a lister")
    return lister


def start_warm_fleet(site, size, **env):
    """Start workers, and give each a first video, so that their decoders are imported."""
    workers = site.start_fleet(size, **env)
    for number in range(size):
        site.put(f"warm-{number}.mp4", stalling())
    site.stalled(size)
    site.end_faults()
    site.settle()
    for path in site.signals.iterdir():
        path.unlink()
    return workers


def frame_count(site, key=KEY):
    return site.valid_sidecar(key).video.frame_count


@pytest.mark.parametrize(("videos", "fleet_size"), [(20, 2), soak(200, 3)])
def test_many_videos_are_spread_over_the_workers_and_each_started_once(fleet, videos, fleet_size):
    workers = fleet.start_fleet(fleet_size, SHOTSCRIBE_LEASE_S="30")
    keys = [f"{number % 7}/{number}.mp4" for number in range(videos)]
    for number, key in enumerate(keys):
        fleet.put(key, clip(5 + number % 20, f"stall;{number}"))
    fleet.stalled(fleet_size)
    fleet.end_faults()
    fleet.settle()
    assert fleet.states() == {"done": videos}
    assert sorted(event["key"] for event in fleet.events("started")) == sorted(keys)
    assert all(frame_count(fleet, key) == 5 + number % 20 for number, key in enumerate(keys))
    assert all(worker.events("done") for worker in workers)
    assert len(fleet.events("listing")) == 1
    assert not list(fleet.scratch.iterdir())


@pytest.mark.parametrize("victim_lists", [False, soak(True)])
def test_the_video_of_a_killed_worker_is_retaken_within_two_leases(fleet, victim_lists):
    lease_s = 10
    start_warm_fleet(fleet, 2, SHOTSCRIBE_LEASE_S=str(lease_s), SHOTSCRIBE_SCAN_INTERVAL_S="2")
    fleet.put("a.mp4", stalling())
    fleet.put("b.mp4", stalling())
    models = fleet.stalled(2)
    lister = lister_of(fleet)
    key = next(key for key in ("a.mp4", "b.mp4") if (fleet.holder(key) is lister) == victim_lists)
    victim = fleet.holder(key)
    (orphan,) = [pid for pid in models if psutil.Process(pid).ppid() == victim.process.pid]

    victim.process.kill()
    killed_at = time.time()
    wait_for(lambda: has_exited(orphan), "the model process to die with its parent")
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
    fleet.put(KEY, stalling())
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
    assert all(map(has_exited, fleet.stalled(2)))
    assert not list(fleet.scratch.iterdir())


def test_sigterm_hands_the_video_back_within_10_seconds_at_no_cost(fleet):
    worker = fleet.start(SHOTSCRIBE_LEASE_S="600")
    fleet.put(KEY, clip(10, "hang"))
    (model,) = fleet.stalled()
    worker.signal_all(signal.SIGTERM)
    assert worker.process.wait(10) == 0
    assert (fleet.job(KEY).state, fleet.job(KEY).tries) == ("waiting", ())
    assert has_exited(model)
    assert not list(fleet.scratch.iterdir())

    fleet.put(KEY, clip())
    fleet.start()  # and it needn't wait for the old lister's lease either
    fleet.settle()


@pytest.mark.parametrize(("hang_s", "frozen_s"), [(300, 0), soak(20, 20)])  # the long form outlasts a hang
def test_a_worker_frozen_past_its_lease_wakes_and_spoils_nothing(fleet, hang_s, frozen_s):
    start_warm_fleet(fleet, 2, SHOTSCRIBE_HANG_S=str(hang_s))
    fleet.put(KEY, stalling())
    fleet.stalled()
    frozen_worker = fleet.holder(KEY)
    frozen_worker.signal_all(signal.SIGSTOP)
    fleet.put(KEY, clip(12))
    fleet.settle()
    published = fleet.archive.annotations.stat(layout.sidecar(KEY))

    time.sleep(frozen_s)
    fleet.end_faults()
    frozen_worker.signal_all(signal.SIGCONT)
    wait_for(lambda: frozen_worker.events("interrupted", KEY), "the frozen worker to give up")
    fleet.settle()
    assert fleet.archive.annotations.stat(layout.sidecar(KEY)) == published
    assert frame_count(fleet) == 12
    assert not fleet.events("crashed")


@pytest.mark.parametrize(("videos", "fleet_size", "down_s"), [(3, 1, 1), soak(12, 2, 2 * LEASE_S)])
def test_redis_flushed_and_then_restarted_loses_nothing(fleet, redis_server, videos, fleet_size, down_s):
    fleet.start_fleet(fleet_size)
    for number in range(videos):
        fleet.put(f"{number}.mp4", stalling())
    fleet.stalled(fleet_size)
    with redis.Redis.from_url(redis_server.url) as client:
        wait_for(lambda: any(client.llen(name) for name in client.keys("shotscribe-*")), "messages to lose")
        client.flushall()
    fleet.end_faults()
    fleet.settle()

    for path in fleet.signals.iterdir():
        path.unlink()
    for number in range(videos, 2 * videos):
        fleet.put(f"{number}.mp4", stalling())
    fleet.stalled(fleet_size)
    redis_server.stop()
    fleet.end_faults()
    time.sleep(down_s)
    redis_server.start()
    fleet.settle()
    assert fleet.states() == {"done": 2 * videos}
    assert len(fleet.events("started")) == 2 * videos


@pytest.mark.parametrize(("busy_workers", "down_s"), [(1, LEASE_S), soak(2, 3 * LEASE_S)])
def test_s3_down_for_longer_than_a_lease_costs_no_try(
    redis_server, tmp_path, tmp_path_factory, monkeypatch, busy_workers, down_s
):
    server = Seaweed(tmp_path_factory.mktemp("outage"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    with server.running(), closing(Site(f"s3://{server.bucket}", tmp_path)) as site, site.checking_sidecars():
        site.env |= {"CELERY_BROKER_URL": redis_server.url, "SHOTSCRIBE_MAX_TRIES": "1"}
        workers = site.start_fleet(busy_workers + 1)  # the idle one could take their videos
        for number in range(busy_workers):
            site.put(f"{number}.mp4", stalling())
        site.stalled(busy_workers)
        server.stop()
        site.end_faults()  # so that they try to publish during the outage
        wait_for(lambda: site.events("waiting for the store"))
        time.sleep(down_s)
        server.start()
        site.put("c.mp4", clip())
        wait_for(lambda: site.states() == {"done": busy_workers + 1}, "all to be done", every_s=0.5)
        site.settle()
        assert all(worker.process.poll() is None for worker in workers)


def test_a_source_replaced_or_deleted_mid_job(fleet):
    fleet.start("--concurrency", "2")
    fleet.put("replaced.mp4", stalling())
    fleet.put("deleted.mp4", stalling())
    fleet.stalled(2)
    fleet.put("replaced.mp4", clip(12))
    fleet.archive.videos.delete("deleted.mp4")
    fleet.end_faults()
    wait_for(lambda: len(fleet.events("interrupted")) == 2)
    fleet.settle()
    assert [event["key"] for event in fleet.events("done")] == ["replaced.mp4"]
    assert frame_count(fleet, "replaced.mp4") == 12
    assert not fleet.stored(layout.sidecar("deleted.mp4")) | fleet.stored(layout.assets("deleted.mp4"))
    wait_for(lambda: not fleet.stored(layout.ACTIVE), "the markers to go")


def test_a_then_b_then_a_again_ends_with_a(fleet):
    fleet.start()
    ids = []
    for length in (10, 12, 10):
        fleet.put(KEY, clip(length))
        fleet.settle()
        assert frame_count(fleet) == length
        ids.append(fleet.valid_sidecar(KEY).shots[0].id)
    assert ids[0] == ids[2] != ids[1]

    fleet.put(KEY, stalling())  # and with B still in hand when A comes back
    fleet.stalled()
    fleet.put(KEY, clip(10))
    fleet.end_faults()
    fleet.settle()
    assert frame_count(fleet) == 10


def test_a_new_drop_overtakes_a_backfill(fleet):
    for number in range(20):
        fleet.put(f"old/{number}.mp4", stalling())
    worker = fleet.start("--loglevel", "DEBUG")
    fleet.stalled()
    fleet.put("new.mp4", clip())
    wait_for(lambda: any(event.get("waiting") == 20 and event.get("running") for event in worker.events("listed")))
    fleet.end_faults()
    fleet.settle()
    assert [event["key"] for event in fleet.events("started")].index("new.mp4") <= 3  # one in hand and two queued


@pytest.mark.parametrize("videos", [3, soak(10)])
def test_rabbitmq_spreads_the_work_and_its_consumer_timeout_does_no_harm(s3_root, tmp_path, rabbitmq, videos):
    with closing(Site(s3_root, tmp_path)) as site, site.checking_sidecars():
        with kombu.Connection(rabbitmq.url) as connection:  # the queue exists with no type, as version 0.1 left it
            kombu.Queue(queue_name(site.archive)).declare(channel=connection.default_channel)
        workers = site.start_fleet(2, CELERY_BROKER_URL=rabbitmq.url)
        for number in range(videos):
            site.put(f"{number}.mp4", stalling())
        site.stalled(2)
        wait_for(lambda: all("PRECONDITION_FAILED" in worker.log.read_text() for worker in workers), "the timeout")
        site.end_faults()
        site.settle()
        assert site.states() == {"done": videos}
        assert len(site.events("started")) == videos
        assert all(worker.process.poll() is None and worker.events("done") for worker in workers)
        assert not any("inequivalent" in worker.log.read_text() for worker in workers)


def test_rabbitmq_gets_a_classic_queue_that_a_worker_which_declares_no_type_can_share(rabbitmq, tmp_path, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", rabbitmq.url)
    settings = Settings(annotations=str(tmp_path))
    queue, name = open_queue(settings), queue_name(settings.open_archive())
    queue.send(KEY)
    wait_for(lambda: queue.length() == 1)
    assert queue.address.startswith("amqp://guest:**@")
    with kombu.Connection(rabbitmq.url) as connection:
        assert kombu.Queue(name).queue_declare(channel=connection.default_channel).message_count == 1


def test_a_quorum_queue_of_the_same_name_is_reported_with_both_types(rabbitmq, tmp_path, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", rabbitmq.url)
    settings = Settings(annotations=str(tmp_path))
    quorum = kombu.Queue(queue_name(settings.open_archive()), queue_arguments={"x-queue-type": "quorum"})
    with kombu.Connection(rabbitmq.url) as connection:
        quorum.declare(channel=connection.default_channel)
    with pytest.raises(MachineFault, match=r"received.*'classic'.*current is.*'quorum'"):
        open_queue(settings).length()
