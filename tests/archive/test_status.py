from collections import Counter

import pytest

from archive import layout, status
from archive.jobs.record import Job
from archive.library import Archive
from archive.status import StatusScanner


def record(archive, key, **fields):
    entry = archive.videos.stat(key)
    job = Job(key=key, uri=archive.videos.uri(key), version=entry.version if entry else "gone").replace(**fields)
    archive.jobs.update(key, lambda _: job)


def states(archive, **kwargs):
    return {video.key: video.state for video in StatusScanner(archive).scan(**kwargs)}


def test_each_videos_state_follows_from_its_record_and_version(site):
    archive = site.archive
    for name in ("new", "done", "replaced", "held", "expired", "failed", "partial"):
        site.put(f"{name}.mp4", b"1")
    record(archive, "done.mp4", state="done")
    record(archive, "replaced.mp4", state="done", version="older")
    record(archive, "held.mp4", state="running", lease_s=600)
    record(archive, "expired.mp4", state="running", lease_s=-1)
    record(archive, "failed.mp4", state="failed", reason="why")
    record(archive, "partial.mp4", state="done", reason="the speech stage failed")
    record(archive, "deleted.mp4", state="done")
    record(archive, "lone.mp4", state="done", uri="file:///elsewhere/lone.mp4")
    assert states(archive) == {
        **dict.fromkeys(["new.mp4", "replaced.mp4", "expired.mp4"], "waiting"),
        "done.mp4": "done",
        "held.mp4": "running",
        "failed.mp4": "failed",
        "partial.mp4": "failed",
        "deleted.mp4": "deleted",
        "lone.mp4": "done",
    }
    assert states(archive, prefix="d") == {"done.mp4": "done", "deleted.mp4": "deleted"}


def test_only_videos_are_seen_whatever_their_case(any_root):
    archive = Archive.open(any_root, f"{any_root}/annotations", ["r3d"])
    videos = ["a.MP4", "b.MoV", "annotations.mxf", "c.R3D"]
    for key in [*videos, "notes.pdf", ".DS_Store", "x/._a.mp4", ".Trash/a.mp4", "mp4", "a.mp4.part"]:
        archive.videos.write(key, b"1")
    archive.annotations.write("assets/playback.mp4", b"1")
    assert sorted(states(archive)) == sorted(videos)


@pytest.mark.parametrize("snapshot_is_damaged", [False, True])
def test_a_pass_makes_no_request_for_a_finished_video(s3_root, monkeypatch, snapshot_is_damaged):
    monkeypatch.setattr(status, "SNAPSHOT_AFTER_CHANGES", 5)
    archive = Archive.open(f"{s3_root}/videos", f"{s3_root}/annotations")
    for number in range(10):
        archive.videos.write(f"{number}.mp4", b"1")
        record(archive, f"{number}.mp4", state="done")
    requests = []
    for store in (archive.videos, archive.annotations):
        store.client.meta.events.register("before-call.s3", lambda model, **_: requests.append(model.name))

    def cost(lister, done):
        requests.clear()
        assert sum(video.state == "done" for video in lister.scan()) == done
        lister.save()
        return Counter(requests)

    lister = StatusScanner(archive)
    assert cost(lister, 10) == {"ListObjectsV2": 2, "GetObject": 11, "PutObject": 1}
    assert cost(lister, 10) == {"ListObjectsV2": 2}
    record(archive, "3.mp4", state="failed")
    assert cost(lister, 9) == {"ListObjectsV2": 2, "GetObject": 1}
    if snapshot_is_damaged:
        archive.annotations.write(layout.SNAPSHOT, b"junk")
    assert cost(StatusScanner(archive), 9)["GetObject"] == (11 if snapshot_is_damaged else 2)
