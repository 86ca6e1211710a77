from archive.jobs.record import Job
from archive.status import VideoStatus
from archive.stores.base import Entry
from worker.discovery.backlog import Backlog


def due(key, changed_at, marked=False):
    job = Job(key=key, uri="", version="1", requested={"shots": "f"}) if marked else None
    return VideoStatus(key, "waiting", Entry(key, "1", 1, changed_at), job)


def test_rescues_then_events_then_new_drops_then_the_backfill_then_reannotation():
    backlog = Backlog()
    backfill = [due("old", 1), due("newer", 2), due("rescued", 0)]
    backlog.set_listed(backfill)
    backlog.announce("announced")
    backlog.set_listed([*backfill, due("slow multipart upload", 0), due("marked", 9, marked=True)])
    backlog.set_abandoned(["rescued"])
    assert list(iter(backlog.take, None)) == ["rescued", "announced", "slow multipart upload", "newer", "old", "marked"]
