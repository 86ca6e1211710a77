import pytest

from archive import layout
from archive.errors import UnsafeOperation
from archive.jobs.lease import Lease, LeaseLost
from archive.jobs.record import Job
from archive.unnamed_assets import prune_unnamed_assets
from tests.sidecars import add_video, folder_archive

KEY = "a.mp4"
LEFT_OVER = f"{layout.assets(KEY)}dead/shots/keyframes/1.jpg"


@pytest.fixture
def archive(tmp_path):
    archive = folder_archive(tmp_path)
    archive.annotations.write(LEFT_OVER, b"1")
    return archive


def set_job(archive, **fields):
    archive.jobs.update(KEY, lambda _: Job(key=KEY, uri="", version="v1", **fields))


def pruned(archive):
    """Prune, and check that exactly what a dry run names has gone."""
    before = set(archive.annotations.list(layout.ASSETS))
    named = prune_unnamed_assets(archive, dry_run=True)
    assert prune_unnamed_assets(archive, dry_run=False) == named
    assert set(archive.annotations.list(layout.ASSETS)) == before - set(named)
    return [entry.key for entry in named]


@pytest.mark.parametrize("has_sidecar", [False, True])
@pytest.mark.parametrize("state", ["done", "failed", None])
def test_they_go_from_a_finished_video_or_one_without_a_record(archive, state, has_sidecar):
    archive.annotations.write(f"{layout.ASSETS}somebody's/notes.txt", b"1")
    if has_sidecar:
        add_video(archive, KEY, ["A dog."])
    if state:
        set_job(archive, state=state)
    assert pruned(archive) == [LEFT_OVER]


@pytest.mark.parametrize(
    "job",
    [
        {"state": "running", "lease_s": 600},
        {"state": "running", "lease_s": -1},
        {"state": "waiting", "draft": LEFT_OVER, "pending_stages": ["captions"]},
        {"state": "done", "fingerprints": {"shots": "1"}},
    ],
    ids=["held", "silent", "stages to come", "its sidecar is lost"],
)
def test_they_stay_while_the_video_is_unfinished(archive, job):
    set_job(archive, **job)
    assert pruned(archive) == []


@pytest.mark.parametrize("path", [layout.sidecar(KEY), layout.long_key_sidecar(KEY), layout.job(KEY)])
@pytest.mark.parametrize("data", [b"", b'{"schema_version": 2}'])
def test_they_stay_if_the_sidecar_or_the_record_cant_be_read(archive, path, data):
    archive.annotations.write(path, data)
    assert pruned(archive) == []


def test_those_of_a_sidecar_that_was_moved_by_hand_stay(archive):
    add_video(archive, KEY, ["A dog."])
    (archive.annotations.root / layout.sidecar(KEY)).rename(archive.annotations.root / layout.sidecar("b.mp4"))
    assert pruned(archive) == []
    archive.annotations.write(layout.sidecar("b.mp4"), b'{"schema_version": 2}')
    assert pruned(archive) == []


def test_those_of_a_sidecar_whose_key_is_garbled_stay(archive):
    add_video(archive, KEY, ["A dog."])
    file = archive.annotations.root / layout.sidecar(KEY)
    file.write_text(file.read_text().replace(KEY, "a.mp5"))
    assert pruned(archive) == []


def test_it_takes_force_to_remove_the_assets_of_an_archive_whose_sidecars_are_missing(archive):
    for number in range(10):
        archive.annotations.write(f"{layout.assets(str(number))}attempt/1.jpg", b"1")
    with pytest.raises(UnsafeOperation, match=r"11 videos .* unfinished restore"):
        prune_unnamed_assets(archive, dry_run=False)
    assert len(prune_unnamed_assets(archive, dry_run=False, force=True)) == 11


def test_an_attempt_that_starts_after_the_listing_keeps_its_files(archive, monkeypatch):
    set_job(archive, state="failed")
    lease, read = Lease(archive.jobs, KEY, lease_s=600, max_tries=3), archive.read_sidecar

    def claim_meanwhile(key):
        lease.claim(Job.reset)
        archive.annotations.write(f"{lease.asset_folder}1.jpg", b"1")
        return read(key)

    monkeypatch.setattr(archive, "read_sidecar", claim_meanwhile)
    assert prune_unnamed_assets(archive, dry_run=False) == []
    lease.renew()


def test_a_silent_worker_that_wakes_cant_publish_what_was_removed(archive):
    lease = Lease(archive.jobs, KEY, lease_s=600, max_tries=1)
    lease.claim(lambda _: Job(key=KEY, uri="", version="v1"))
    archive.jobs.update(KEY, lambda job: job.replace(state="failed"))
    assert pruned(archive) == [LEFT_OVER]
    with pytest.raises(LeaseLost):
        lease.renew()
