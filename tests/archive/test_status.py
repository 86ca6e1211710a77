import time
from collections import Counter

import pytest

from archive import layout, sidecar_checks, status
from archive.jobs.record import Job
from archive.library import Archive
from archive.status import StatusScanner
from archive.time_left import TimeLeft
from tests.sidecars import add_video, folder_archive


def record(archive, key, **fields):
    entry = archive.videos.stat(key)
    job = Job(key=key, uri=archive.videos.uri(key), version=entry.version if entry else "gone").replace(**fields)
    archive.jobs.update(key, lambda _: job)


def finish(archive, key, **fields):
    """Give a video a sidecar, and the record that a worker would leave."""
    add_video(archive, key, ["A dog."], assets=False)
    version = archive.annotations.stat(archive.sidecar_path(key)).version
    record(archive, key, **{"state": "done", "fingerprints": {"shots": "1"}, "sidecar_version": version} | fields)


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
        finish(archive, f"{number}.mp4")
    requests = []
    for store in (archive.videos, archive.annotations):
        store.client.meta.events.register("before-call.s3", lambda model, **_: requests.append(model.name))

    def cost(lister, done):
        requests.clear()
        assert sum(video.state == "done" for video in lister.scan()) == done
        lister.save()
        return Counter(requests)

    lister = StatusScanner(archive, repair=True)
    assert cost(lister, 10) == {"ListObjectsV2": 3, "GetObject": 11, "PutObject": 1}
    assert cost(lister, 10) == {"ListObjectsV2": 2}
    record(archive, "3.mp4", state="failed")
    assert cost(lister, 9) == {"ListObjectsV2": 2, "GetObject": 1}
    if snapshot_is_damaged:
        archive.annotations.write(layout.SNAPSHOT, b"junk")
    assert cost(StatusScanner(archive), 9)["GetObject"] == (11 if snapshot_is_damaged else 2)


@pytest.mark.parametrize("key", ["a.mp4", f"{'long' * 62}.mp4"], ids=["short", "long"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:99], lambda data: data.replace(b"shots", b"sh\0ts"), lambda _: b"{}", None],
    ids=["empty", "cut off", "garbled", "other JSON", "deleted"],
)
def test_a_damaged_sidecar_is_named_and_only_a_worker_marks_it(tmp_path, key, damage):
    archive = folder_archive(tmp_path)
    store, path, lister = archive.annotations, archive.sidecar_path(key), StatusScanner(archive, repair=True)
    archive.videos.write(key, b"1")
    finish(archive, key)
    assert [video.state for video in lister.scan()] == ["done"]
    store.write(path, damage(store.read(path).data)) if damage else store.delete(path)

    for scanner, recorded in (StatusScanner(archive), "done"), (lister, "waiting"), (StatusScanner(archive), "waiting"):
        (video,) = scanner.scan()
        assert (video.state, video.is_due, archive.jobs.read(key).state) == ("waiting", True, recorded)
        assert video.reason.startswith(f"to be repaired, as {path} is ")


def test_a_sidecar_of_a_later_release_is_not_damaged(tmp_path):
    archive = folder_archive(tmp_path)
    archive.videos.write("a.mp4", b"1")
    finish(archive, "a.mp4")
    archive.annotations.write(layout.sidecar("a.mp4"), b'{"schema_version": 2}')
    assert [video.state for video in StatusScanner(archive, repair=True).scan()] == ["done"]
    assert archive.jobs.read("a.mp4").state == "done"


def test_sidecars_that_no_record_names_are_read_a_few_at_a_time_and_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sidecar_checks, "MAX_ROUTINE_READS", 3)
    monkeypatch.setattr(status, "SNAPSHOT_AFTER_CHANGES", 1)
    archive, read = folder_archive(tmp_path), []
    for number in range(5):
        archive.videos.write(f"{number}.mp4", b"1")
        finish(archive, f"{number}.mp4", sidecar_version="")  # as the first release left them
    monkeypatch.setattr(archive, "read_sidecar", lambda key, real=archive.read_sidecar: read.append(key) or real(key))
    for total in 3, 5, 5:
        scanner = StatusScanner(archive)
        assert {video.state for video in scanner.scan()} == {"done"}
        scanner.save()
        assert len(read) == len(set(read)) == total


def time_left(tmp_path, finished, running=1, lease_s=600):
    """With 10,000 bytes waiting. Each video has 1,000, and each of `finished` is its start and end, in seconds ago."""
    archive, now = folder_archive(tmp_path), time.time()
    archive.videos.write("waiting.mp4", bytes(10_000))
    for number, (start, end) in enumerate(finished):
        archive.videos.write(f"{number}.mp4", bytes(1000))
        record(archive, f"{number}.mp4", state="done", started_at=now - start, finished_at=now - end)
    for number in range(running):
        archive.videos.write(f"running {number}.mp4", bytes(1000))
        record(archive, f"running {number}.mp4", state="running", lease_s=lease_s)
    left = TimeLeft(archive)
    for video in StatusScanner(archive).scan():
        left.add(video)
    return left.seconds()


@pytest.mark.parametrize(
    ("finished", "running", "expected_s"),
    [
        ([(200, 100), (100, 0)], 1, 1050),
        ([(200, 100), (100, 0)] * 2, 2, 550),
        ([(500, 400), (100, 0)], 1, 1050),  # a pause in between
        ([(205, 105), (100, 0)], 1, 1076.25),  # the time that it takes to hand out a video
        ([(9000, 7000), (100, 0)], 1, 1050),  # an earlier, slower run
        ([(21_000, 11_000), (11_000, 1000)], 1, 105_000),  # videos that take hours
    ],
)
def test_the_time_left_follows_from_the_recent_rate(tmp_path, finished, running, expected_s):
    assert time_left(tmp_path, finished, running) == pytest.approx(expected_s)


@pytest.mark.parametrize(
    ("finished", "more"),
    [([(100, 0)], {"running": 0}), ([(100, 0)], {"lease_s": -1}), ([], {}), ([(90_100, 90_000)], {})],
    ids=["no worker", "a dead worker", "nothing finished", "nothing finished lately"],
)
def test_or_is_unknown(tmp_path, finished, more):
    assert time_left(tmp_path, finished, **more) is None
