import shutil

import pytest

from archive import layout, prune
from archive.errors import StoreError
from archive.identity.paths import REPLACED
from archive.jobs.lease import Lease
from archive.stores.folder import FolderStore
from tests.clips import clip
from tests.renames import add_worked_on, as_first_release, rename, touch, twin, work, work_on
from tests.sidecars import edit

ALPHA = ("alpha",) * 3


def annotate_and_delete(site, shotscribe):
    """gone.mp4 is annotated, edited and deleted. kept.mp4 stays, and lone.mp4 never was under the root."""
    (site.folder / "lone.mp4").write_bytes(clip())
    site.put("gone.mp4", clip(11))
    site.put("kept.mp4", clip(12))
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
    edit_file = layout.edits("gone.mp4") + "1.json"
    its_files = {layout.sidecar("gone.mp4"), layout.job("gone.mp4")} | site.stored(layout.assets("gone.mp4"))

    assert shotscribe(site, "prune", "--dry-run", "--edits", "--json").json["pruned"] == ["gone.mp4"]
    assert site.stored() == stored_before
    assert shotscribe(site, "prune").status == 0
    assert site.stored() == stored_before - its_files
    assert shotscribe(site, "prune", "--edits", "--json").json["edit_files"] == 1
    assert site.stored() == stored_before - its_files - {edit_file}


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
    folder_site.put("too.mp4", clip(13))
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
    folder_site.put("gone.mp4", clip(11))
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


@pytest.fixture
def edited(folder_site):
    add_worked_on(folder_site, "a.mp4", twin("a"), "alpha")
    folder_site.put("kept.mp4", clip())
    work(folder_site)
    return folder_site


@pytest.mark.parametrize("first_release", [False, True])
def test_a_rename_that_no_worker_has_seen_loses_nothing(edited, shotscribe, first_release):
    if first_release:
        as_first_release(edited)
    rename(edited, "a.mp4", "b.mp4")
    ran = shotscribe(edited, "prune", "--edits", "--force", "a.mp4")
    assert (ran.status, "may have been renamed to b.mp4" in ran.err) == (0, True)
    assert (work(edited), work_on(edited, "b.mp4")) == ({"b.mp4": []}, ALPHA)


def test_a_move_that_was_seen_as_a_copy_is_finished(edited, shotscribe):
    edited.put("b.mp4", twin("a"))
    work(edited)
    edit(edited.archive, "a.mp4", 0, caption="later")
    edited.archive.videos.delete("a.mp4")
    assert shotscribe(edited, "prune", "--edits", "--json").json["moved"] == {"a.mp4": "b.mp4"}
    assert work_on(edited, "b.mp4") == ("later", "alpha", "alpha")
    assert not any(layout.digest("a.mp4") in path for path in edited.stored())


@pytest.mark.parametrize("was_pruned", [False, True])
def test_edits_that_the_first_release_left_behind_find_their_video(edited, shotscribe, was_pruned):
    as_first_release(edited)
    rename(edited, "a.mp4", "b.mp4")
    sidecar = edited.archive.annotations.read(layout.sidecar("a.mp4")).data
    edited.archive.annotations.delete(layout.sidecar("a.mp4"))
    assert work(edited) == {"b.mp4": ["shots"]}
    if was_pruned:
        edited.archive.annotations.delete(layout.job("a.mp4"))
    else:
        edited.archive.annotations.write(layout.sidecar("a.mp4"), sidecar)
    assert shotscribe(edited, "prune", "--edits").status == 0
    assert work_on(edited, "b.mp4") == ALPHA


def test_edits_stay_where_only_the_size_hints_at_a_rename(edited, shotscribe):
    as_first_release(edited)
    rename(edited, "a.mp4", "b.mp4")
    touch(edited, "b.mp4")
    work(edited)
    assert shotscribe(edited, "prune", "--edits", "--json").json["kept"] == ["a.mp4"]
    assert edited.stored(layout.edits("a.mp4"))


def test_a_pruned_video_that_returns_under_another_name_gets_its_edits_back(edited, shotscribe):
    edited.archive.videos.delete("a.mp4")
    assert shotscribe(edited, "prune", "--json").json["pruned"] == ["a.mp4"]
    edited.put("b.mp4", twin("a"))
    assert (work(edited), work_on(edited, "b.mp4")) == ({"b.mp4": ["shots"]}, ALPHA)


def test_keys_limit_what_goes(edited, shotscribe):
    add_worked_on(edited, "b.mp4", clip(12), "beta")
    for key in ("a.mp4", "b.mp4"):
        edited.archive.videos.delete(key)
    ran = shotscribe(edited, "prune", "--edits", "b.mp4", "kept.mp4", "--json")
    assert (ran.status, ran.json["pruned"], ran.json["edit_files"]) == (1, ["b.mp4"], 1)
    assert "kept.mp4 is no deleted video" in ran.err
    assert (work_on(edited, "a.mp4"), edited.stored(layout.edits("b.mp4"))) == (ALPHA, set())


def test_the_results_of_a_replaced_video_go_unless_a_waiting_file_may_be_that_video(edited, shotscribe):
    edited.put("a.mp4", clip(12))
    work(edited)
    edited.put("b.mp4", twin("b"))
    assert shotscribe(edited, "prune", "--json").json["replaced_videos"] == 0
    work(edited)
    assert shotscribe(edited, "prune", "--json").json["replaced_videos"] == 1
    assert not edited.stored(REPLACED)


def test_the_feed_tells_once_of_each_key_that_is_gone(folder_site, shotscribe):
    for key, letter in (("a.mp4", "a"), ("copy.mp4", "a"), ("b.mp4", "b")):
        folder_site.put(key, twin(letter))
        work(folder_site)
    for key in ("a.mp4", "b.mp4"):
        folder_site.archive.videos.delete(key)
    assert shotscribe(folder_site, "prune").status == 0
    changes = shotscribe(folder_site, "changes", "--cursor", 3, "--json").json["changes"]
    assert sorted((each["kind"], each["key"]) for each in changes) == [("removed", "a.mp4"), ("removed", "b.mp4")]
