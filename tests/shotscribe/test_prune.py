import shutil

import pytest

from archive import layout, prune
from archive.errors import StoreError
from archive.jobs.lease import Lease
from archive.stores.folder import FolderStore
from tests.clips import clip


def annotate_and_delete(site, shotscribe):
    """gone.mp4 is annotated, edited and deleted. kept.mp4 stays, and lone.mp4 never was under the root."""
    (site.folder / "lone.mp4").write_bytes(clip())
    for key in ("gone.mp4", "kept.mp4"):
        site.put(key, clip())
    shotscribe(site, "annotate", site.env["SHOTSCRIBE_VIDEOS"], "lone.mp4")
    for key in ("gone.mp4", "kept.mp4", "lone.mp4"):
        site.archive.annotations.write(layout.edits(key) + "1.json", b"{}")
    site.archive.annotations.write(layout.EDITS + "decks/1.json", b"{}")
    (site.folder / "lone.mp4").unlink()
    site.archive.videos.delete("gone.mp4")
    return site.stored()


@pytest.fixture
def stored_before(folder_site, shotscribe):
    return annotate_and_delete(folder_site, shotscribe)


def test_only_what_belongs_to_a_deleted_video_goes_and_its_edits_only_when_told(site, shotscribe):
    stored_before = annotate_and_delete(site, shotscribe)
    edit = layout.edits("gone.mp4") + "1.json"
    its_files = {layout.sidecar("gone.mp4"), layout.job("gone.mp4")} | site.stored(layout.assets("gone.mp4"))

    assert shotscribe(site, "prune", "--dry-run", "--edits", "--json").json["pruned"] == ["gone.mp4"]
    assert site.stored() == stored_before
    assert shotscribe(site, "prune").status == 0
    assert site.stored() == stored_before - its_files
    assert shotscribe(site, "prune", "--edits", "--json").json["edit_files"] == 1
    assert site.stored() == stored_before - its_files - {edit}


def test_a_sidecar_whose_record_is_lost_is_pruned_by_its_own_source(folder_site, shotscribe, stored_before):
    shutil.rmtree(folder_site.folder / "annotations/state")
    assert shotscribe(folder_site, "prune", "--json").json["pruned"] == ["gone.mp4"]


def test_an_empty_listing_is_refused_unless_forced(folder_site, shotscribe, stored_before):
    shutil.rmtree(folder_site.folder / "videos")
    ran = shotscribe(folder_site, "prune")
    assert (ran.status, folder_site.stored()) == (1, stored_before)
    assert "--force" in ran.err
    assert shotscribe(folder_site, "prune", "--force", "--json").json["pruned"] == ["gone.mp4", "kept.mp4"]


def test_the_loss_of_most_videos_is_refused(folder_site, shotscribe, stored_before, monkeypatch):
    monkeypatch.setattr(prune, "SMALL_ARCHIVE_VIDEOS", 1)
    folder_site.put("too.mp4", clip())
    shotscribe(folder_site, "annotate", "videos")
    folder_site.archive.videos.delete("too.mp4")
    assert "2 of the 3 videos" in shotscribe(folder_site, "prune").err


def test_another_root_is_refused_even_when_forced(folder_site, shotscribe, stored_before):
    folder_site.archive.bind_root()
    assert shotscribe(folder_site, "prune", "--videos", "other", "--force", "--edits").status == 1
    assert folder_site.stored() == stored_before | {layout.ROOT}


@pytest.mark.parametrize("fails", [True, False])
def test_a_listing_that_fails_or_misses_files_removes_nothing(
    folder_site, shotscribe, stored_before, monkeypatch, fails
):
    folder_site.put("gone.mp4", clip())
    list_all = FolderStore.list

    def list_badly(store, *args, **kwargs):
        yield from (entry for entry in list_all(store, *args, **kwargs) if entry.key != "gone.mp4")
        if fails and store.root.name == "videos":
            raise StoreError("connection reset")

    monkeypatch.setattr(FolderStore, "list", list_badly)
    assert shotscribe(folder_site, "prune", "--edits").status == int(fails)
    assert folder_site.stored() == stored_before


def test_a_video_that_is_held_is_left_alone_with_its_edits(folder_site, shotscribe, stored_before):
    Lease(folder_site.archive.jobs, "gone.mp4", lease_s=600, max_tries=3).claim(lambda job: job)
    assert shotscribe(folder_site, "prune", "--edits", "--json").json["pruned"] == []
    assert folder_site.stored() >= stored_before
