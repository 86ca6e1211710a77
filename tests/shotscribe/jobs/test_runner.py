"""The protocol's narrow places, reached by letting a rival act between two of an attempt's requests."""

import os
import time
from contextlib import closing

import pytest

from archive import layout, prune
from archive.errors import Conflict, StoreError
from archive.jobs.record import Job
from archive.library import Archive
from archive.status import StatusScanner
from shotscribe.pipeline.process.supervisor import ModelProcess
from tests.clips import clip
from tests.inline import runner_on, settings_of

KEY = "a.mp4"


@pytest.fixture
def site(folder_site):
    folder_site.put(KEY, clip(10))
    return folder_site


def rigged(site, method, prefix, action, after=False):
    """An archive whose first such request is preceded, or followed, by `action`."""
    archive = settings_of(site).open_archive()
    original, pending = getattr(archive.annotations, method), [action]

    def request(key, *args, **kwargs):
        strike = pending.pop() if pending and key.startswith(prefix) else lambda: None
        if not after:
            strike()
        result = original(key, *args, **kwargs)
        if after:
            strike()
        return result

    setattr(archive.annotations, method, request)
    return archive


def expire(site):
    os.utime(site.archive.annotations.root / layout.job(KEY), (time.time() - 1000,) * 2)


def raising(error):
    def action():
        raise error

    return action


STEPS = [
    ("write", layout.ACTIVE),
    ("stat", layout.SIDECARS),
    ("write", layout.ASSETS),
    ("compare_and_swap", layout.SIDECARS),
    ("list", layout.ASSETS),
    ("delete", layout.ASSETS),
]


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize(("method", "prefix"), STEPS)
def test_frozen_at_any_step_an_attempt_never_harms_its_successor(site, method, prefix, replaced, after):
    runner_on(site).process_if_due(KEY)
    site.put(KEY, clip(11))

    def rival():
        expire(site)
        if replaced:
            site.put(KEY, clip(12))
        outcomes.append(runner_on(site).process_if_due(KEY).kind)

    outcomes = []
    runner_on(site, rigged(site, method, prefix, rival, after)).process_if_due(KEY)
    assert outcomes == ["done"]
    assert site.states() == {"done": 1}
    assert site.valid_sidecar(KEY).video.frame_count == (12 if replaced else 11)
    site.check()


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(("method", "prefix"), [("compare_and_swap", layout.JOBS), *STEPS])
def test_an_outage_at_any_step_is_waited_out_whether_or_not_the_request_landed(site, method, prefix, after):
    runner_on(site).process_if_due(KEY)
    site.put(KEY, clip(11))
    archive = rigged(site, method, prefix, raising(StoreError("SlowDown")), after)
    runner = runner_on(site, archive, unattended=True, max_tries=1, lease_s=1)
    if prefix in (layout.JOBS, layout.ACTIVE):  # a claim is given up instead, at no cost
        assert runner.process_if_due(KEY).kind == "machine_fault"
    assert runner.process_if_due(KEY).kind == "done"
    assert site.states() == {"done": 1}
    site.check()


def test_a_sidecar_write_that_conflicts_with_itself_is_still_done(site):
    archive = rigged(site, "compare_and_swap", layout.SIDECARS, raising(Conflict()), after=True)
    assert runner_on(site, archive).process_if_due(KEY).kind == "done"
    site.check()


def test_a_source_replaced_just_before_the_sidecar_lands_is_due_again(site):
    runner_on(site, rigged(site, "compare_and_swap", layout.SIDECARS, lambda: site.put(KEY, clip(12)))).process_if_due(
        KEY
    )
    assert site.states() == {"waiting": 1}
    runner_on(site).process_if_due(KEY)
    site.check()


def test_a_file_that_went_to_b_and_back_mid_job_is_not_trusted(site):
    path = site.archive.videos.root / KEY
    status = path.stat()

    def there_and_back():
        time.sleep(0.02)
        path.write_bytes(clip(12))
        path.write_bytes(clip(10))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert (
        runner_on(site, rigged(site, "write", layout.ASSETS, there_and_back)).process_if_due(KEY).kind == "interrupted"
    )


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(
    ("method", "prefix"), [("list", layout.ASSETS), ("delete", layout.SIDECARS), ("delete", layout.ASSETS)]
)
def test_a_video_that_comes_back_while_prune_is_frozen_is_not_lost(site, method, prefix, after):
    runner_on(site).process_if_due(KEY)
    path, shelf = site.archive.videos.root / KEY, site.folder / "shelf"
    path.rename(shelf)

    def come_back():
        expire(site)
        shelf.rename(path)
        runner_on(site).process_if_due(KEY)

    assert not prune.remove(rigged(site, method, prefix, come_back, after), KEY)
    runner_on(site).process_if_due(KEY)
    assert site.states() == {"done": 1}
    site.check()


def test_other_settings_or_a_lost_record_start_no_rerun(site):
    first = runner_on(site).process_if_due(KEY).sidecar
    upgraded = runner_on(site, detector="content")
    assert upgraded.process_if_due(KEY).kind == "skipped"
    site.archive.annotations.delete(layout.job(KEY))
    outcome = upgraded.process_if_due(KEY)
    assert (outcome.kind, outcome.stages_run, outcome.sidecar.shots) == ("done", [], first.shots)
    site.check()


def test_moved_videos_are_due_once_and_can_then_be_pruned(site):
    site.put("junk.mp4", b"junk")
    keys = [KEY, "junk.mp4"]
    assert [runner_on(site, max_tries=1).process_if_due(key).kind for key in keys] == ["done", "failed"]
    moved = (site.folder / "videos").rename(site.folder / "moved")
    site.env["SHOTSCRIBE_VIDEOS"] = str(moved)
    site.use(settings_of(site).open_archive())
    runner = runner_on(site, max_tries=1)

    assert [video.is_due for video in StatusScanner(site.archive).scan()] == [True, True]
    assert [(outcome.kind, outcome.stages_run) for outcome in map(runner.process_if_due, keys)] == [
        ("done", []),
        ("failed", []),
    ]
    assert site.valid_sidecar(KEY).source.uri == site.job(KEY).uri == (moved / KEY).as_uri()
    assert [runner.process_if_due(key).kind for key in keys] == ["skipped", "skipped"]
    assert site.states() == {"done": 1, "failed": 1}
    site.check()

    for key in keys:
        site.archive.videos.delete(key)
    assert prune.find_orphans(site.archive, edits=False, force=True).keys == keys
    assert all(prune.remove(site.archive, key) for key in keys)


def test_a_worker_short_of_memory_costs_no_try(site):
    archive = rigged(site, "write", layout.ASSETS, raising(MemoryError()))
    assert runner_on(site, archive, unattended=True).process_if_due(KEY).kind == "machine_fault"
    assert site.job(KEY).tries == ()


def test_a_marked_video_waits_for_a_worker_with_the_fingerprints_asked_for(site):
    runner_on(site).process_if_due(KEY)
    assert site.run("reannotate", "--mark", "--detector", "content").returncode == 0
    assert runner_on(site).process_if_due(KEY).kind == "skipped"
    assert runner_on(site, detector="content").process_if_due(KEY).stages_run == ["shots"]
    assert site.job(KEY).requested == {}
    site.check()


def test_a_file_still_being_copied_is_waited_for(site):
    assert runner_on(site, settle_s=600).process_if_due(KEY).kind == "skipped"
    assert site.job(KEY) is None


def test_a_replacement_that_is_no_video_loses_nothing_and_a_good_one_mends_it(site):
    runner = runner_on(site)
    runner.process_if_due(KEY)
    site.put(KEY, b"junk")
    assert runner.process_if_due(KEY).kind == "failed"
    assert runner.process_if_due(KEY).kind == "skipped"
    assert site.valid_sidecar(KEY).assets() == site.stored(layout.ASSETS)
    site.put(KEY, clip(12))
    assert runner.process_if_due(KEY).kind == "done"


def test_a_full_disk_costs_no_try_but_an_exception_does(site, monkeypatch):
    for name in ("PYTHONPATH", "FAULT_SIGNALS"):
        monkeypatch.setenv(name, site.env[name])
    site.put("disk.mp4", clip(10, "disk"))
    site.put("bug.mp4", clip(10, "raise"))
    with closing(ModelProcess(settings_of(site))) as models:
        runner = runner_on(site, models=models, max_tries=1)
        assert runner.process_if_due("disk.mp4").kind == "machine_fault"
        assert (site.job("disk.mp4").state, site.job("disk.mp4").tries) == ("waiting", ())
        site.end_faults()
        assert runner.process_if_due("disk.mp4").kind == "done"
        assert (
            runner.process_if_due("bug.mp4").reason == "set aside after 1 try: ZeroDivisionError: a bug in the decoder"
        )


def test_cold_storage_is_reported_and_not_retried(moto, site):
    client = moto.client()
    client.create_bucket(Bucket="cold")
    client.put_object(Bucket="cold", Key=KEY, Body=clip(), StorageClass="DEEP_ARCHIVE")
    archive = Archive.open("s3://cold", site.env["SHOTSCRIBE_ANNOTATIONS"])
    runner = runner_on(site, archive)
    assert "cold storage" in runner.process_if_due(KEY).reason
    assert runner.process_if_due(KEY).kind == "skipped"

    client.restore_object(Bucket="cold", Key=KEY, RestoreRequest={"Days": 1})
    archive.jobs.update(KEY, Job.reset)
    assert runner.process_if_due(KEY).kind == "done"
