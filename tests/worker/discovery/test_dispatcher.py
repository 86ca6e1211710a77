"""The dispatcher's pace, on a real S3 server and a simulated clock."""

from types import SimpleNamespace

import pytest

from archive import layout
from archive.jobs.lease import Lease
from archive.jobs.record import Job
from shotscribe.jobs.roles import Role
from shotscribe.settings import Settings
from worker.discovery import dispatcher
from worker.metrics import Metrics


class SimulatedWorker:
    """Runs a lone worker's duties with the default settings, and records its listings and its messages."""

    def __init__(self, root, monkeypatch):
        self.now_s, self.listings, self.sent = 0, 0, []
        monkeypatch.setattr(dispatcher, "time", SimpleNamespace(monotonic=lambda: self.now_s))
        settings = Settings(videos=f"{root}/videos", annotations=f"{root}/annotations")
        self.archive = settings.open_archive()
        for store in (self.archive.videos, self.archive.annotations):
            store.client.meta.events.register("before-call.s3.ListObjectsV2", self._count_listing)
        queue = SimpleNamespace(is_shared=False, length=lambda _: 0, send=lambda key, *_: self.sent.append(key))
        duties = dispatcher.Dispatcher(self.archive, settings, queue, Metrics(), Role.BOTH)
        self._due_at = dict.fromkeys([duties.watch_leases, duties.list_videos, duties.dispatch], 0)

    def run(self, seconds):
        for _ in range(seconds):
            self.now_s += 1
            for duty, due_at in self._due_at.items():
                if due_at <= self.now_s:
                    self._due_at[duty] = self.now_s + duty()

    def _count_listing(self, **_):
        self.listings += 1


@pytest.fixture
def idle_worker(s3_root, monkeypatch):
    worker = SimulatedWorker(s3_root, monkeypatch)
    worker.run(600)
    worker.listings = 0
    return worker


def test_an_idle_worker_lists_once_a_minute_and_still_finds_a_new_video(idle_worker):
    idle_worker.run(3600)
    assert idle_worker.listings == 2 * 60 + 2 * 12  # videos and records each minute, markers and sidecars every five
    idle_worker.archive.videos.write("a.mp4", b"1")
    idle_worker.run(60)
    assert set(idle_worker.sent) == {"a.mp4"}

    idle_worker.archive.videos.write("b.mp4", b"1")
    idle_worker.run(10)
    assert set(idle_worker.sent) == {"a.mp4", "b.mp4"}


def test_an_idle_worker_watches_a_video_that_another_took_and_retakes_it(idle_worker):
    archive = idle_worker.archive
    archive.videos.write("a.mp4", b"1")
    job = Job(key="a.mp4", uri=archive.videos.uri("a.mp4"), version=archive.videos.stat("a.mp4").version)
    Lease(archive.jobs, "a.mp4", lease_s=3600, max_tries=3).claim(lambda _: job)
    idle_worker.run(200)
    assert (idle_worker.sent, len(list(archive.annotations.list(layout.ACTIVE)))) == ([], 1)
    archive.jobs.update("a.mp4", lambda job: job.replace(lease_s=-1))
    idle_worker.run(5)
    assert set(idle_worker.sent) == {"a.mp4"}


@pytest.mark.parametrize(
    ("elapsed_s", "idle_s", "pause_s"), [(0.1, 0, 10), (2, 0, 18), (60, 9999, 540), (0.1, 100, 25), (0.1, 9999, 60)]
)
def test_the_pause_grows_with_a_listings_cost_and_with_idleness(elapsed_s, idle_s, pause_s):
    assert dispatcher.pause_after_listing(elapsed_s, idle_s, scan_interval_s=10) == pause_s
