"""A renamed, copied or touched video is the same video."""

import hashlib
import os
import shutil
from itertools import count

import pytest

from archive import layout
from archive.access import Embargoes
from archive.annotated import read_video
from archive.edits import edits_path, read_edits
from archive.identity import Identities, compare, comparison
from archive.identity.paths import REPLACED
from archive.transcript import Correction
from tests.clips import clip
from tests.inline import runner_on
from tests.renames import (
    add_worked_on,
    as_first_release,
    expire_leases,
    failing_after,
    is_hidden,
    rename,
    swap,
    touch,
    twin,
    work,
    work_on,
)
from tests.rights import set_record
from tests.sidecars import edit

ALPHA, BETA = ("alpha",) * 3, ("beta",) * 3


@pytest.fixture
def site(folder_site):
    add_worked_on(folder_site, "a.mp4", twin("a"), "alpha")
    return folder_site


def traces_of(site, key):
    return {path for path in site.stored() if layout.digest(key) in path or path == layout.sidecar(key)}


def test_a_renamed_video_takes_everything_along_and_leaves_nothing(site):
    Embargoes(site.archive).add_key("a.mp4")
    edits = read_edits(site.archive, "a.mp4")
    facts = {"source_version": edits.edits[0].source_version, "made_at": edits.edits[0].made_at, "replaces": []}
    edits.corrections = [Correction(id="1", start_s=0, end_s=0.2, text="Hello", original="", **facts)]
    site.archive.annotations.write(edits_path("a.mp4"), edits.model_dump_json().encode())
    source = site.valid_sidecar("a.mp4").source
    assert source.identity == hashlib.sha256(twin("a")).hexdigest()

    for key, new_key in (("a.mp4", "news/b.mp4"), ("news/b.mp4", "c.mp4")):
        rename(site, key, new_key)
        touch(site, new_key)
        assert work(site) == {new_key: []}
        assert (work_on(site, new_key), is_hidden(site, new_key), traces_of(site, key)) == (ALPHA, True, set())
    assert [line.text for line in read_video(site.archive, "c.mp4").transcript] == ["Hello"]
    assert site.valid_sidecar("c.mp4").source.earlier_keys == ["a.mp4", "news/b.mp4"]
    assert Identities(site.archive.annotations).pairs(former=True) == [("c.mp4", source.identity)]
    assert site.states() == {"done": 1}
    site.check()


def test_a_copy_gets_its_own_results_and_the_embargo_and_the_original_keeps_its_slides(site):
    Embargoes(site.archive).add_key("a.mp4")
    site.put("copy.mp4", twin("a"))
    assert work(site) == {"copy.mp4": []}
    assert (work_on(site, "a.mp4"), work_on(site, "copy.mp4"), is_hidden(site, "copy.mp4")) == (ALPHA, ALPHA[:2], True)
    assert site.valid_sidecar("a.mp4").shots[0].id != site.valid_sidecar("copy.mp4").shots[0].id
    site.check()


def test_a_touched_video_keeps_its_shot_ids_and_an_open_page_can_still_save(site):
    before = read_video(site.archive, "a.mp4").shots[0]
    touch(site, "a.mp4")
    assert work(site) == {"a.mp4": []}
    after = read_video(site.archive, "a.mp4").shots[0]
    assert (after.shot, after.revision, work_on(site, "a.mp4")) == (before.shot, before.revision, ALPHA)
    assert runner_on(site).annotate(site.archive.videos, "a.mp4", force=True).sidecar.shots[0].id == before.shot.id
    site.check()


@pytest.mark.parametrize("key", ["a.mp4", "other.mp4"])
def test_a_file_that_differs_only_in_the_middle_is_another_video(site, key):
    time_ns = site.archive.videos.local_path("a.mp4").stat().st_mtime_ns
    site.archive.videos.delete("a.mp4")
    site.put(key, twin("b"))
    if key != "a.mp4":
        os.utime(site.archive.videos.local_path(key), ns=(0, time_ns))  # even at the same version
    assert work(site) == {key: ["shots"]}
    assert site.valid_sidecar(key).source.earlier_versions == []
    assert key == "a.mp4" or work_on(site, key) == ("", "")


@pytest.mark.parametrize("first_release", [False, True])
def test_two_swapped_files_each_keep_their_own(site, first_release, monkeypatch):
    monkeypatch.setattr(comparison, "MAX_READ_BYTES", 0)
    add_worked_on(site, "b.mp4", twin("b"), "beta")
    if first_release:
        as_first_release(site)
    swap(site, "a.mp4", "b.mp4")
    assert work(site) == {"a.mp4": [], "b.mp4": []}
    assert (work_on(site, "a.mp4"), work_on(site, "b.mp4"), site.stored(REPLACED)) == (BETA, ALPHA, set())
    site.check()


@pytest.mark.parametrize("first", ["a.mp4", "old.mp4"])
def test_a_video_is_found_after_a_new_encoding_has_taken_its_key(site, first):
    rename(site, "a.mp4", "old.mp4")
    site.put("a.mp4", twin("b"))
    assert work(site, first) == {"a.mp4": ["shots"], "old.mp4": []}
    assert (work_on(site, "old.mp4"), work_on(site, "a.mp4"), site.stored(REPLACED)) == (ALPHA, ALPHA[:2], set())
    site.check()


def test_a_new_encoding_that_is_moved_over_a_video_keeps_that_videos_edits_and_record(site):
    site.put("new.mp4", twin("b"))
    work(site)
    rename(site, "new.mp4", "a.mp4")
    assert work(site) == {"a.mp4": []}
    assert work_on(site, "a.mp4") == ALPHA[:2]


def test_a_replacement_that_is_undone_runs_no_model(site):
    site.put("a.mp4", clip(12))
    work(site)
    site.put("a.mp4", twin("a"))
    assert (work(site), work_on(site, "a.mp4")) == ({"a.mp4": []}, ALPHA)
    site.check()


@pytest.mark.parametrize("swapped", [False, True])
def test_killed_after_any_write_a_carry_over_is_finished_by_the_next_worker(site, swapped):
    add_worked_on(site, "b.mp4", twin("b"), "beta")
    swap(site, "a.mp4", "b.mp4") if swapped else rename(site, "a.mp4", "c.mp4")
    expected = {"a.mp4": BETA, "b.mp4": ALPHA} if swapped else {"c.mp4": ALPHA}
    annotations = site.folder / "annotations"
    before = shutil.copytree(annotations, site.folder / "before")
    for writes in count():
        runner = runner_on(site, failing_after(site, writes))
        outcomes = {runner.process_if_due(key).kind for key in expected}
        expire_leases(site)
        assert not any(work(site).values()), writes
        assert {key: work_on(site, key) for key in expected} == expected, writes
        assert (site.stored(REPLACED), len(site.stored(layout.SIDECARS))) == (set(), 2), writes
        if outcomes == {"done"}:
            break
        shutil.rmtree(annotations)
        shutil.copytree(before, annotations)
    assert writes > 10


def test_damaged_edits_stop_a_rename_until_they_are_mended(site):
    store, path = site.archive.annotations, edits_path("a.mp4")
    edits = store.read(path).data
    store.write(path, edits[:-5])
    rename(site, "a.mp4", "b.mp4")
    assert "(the edits of a.mp4) is damaged" in runner_on(site).process_if_due("b.mp4").reason
    store.write(path, edits)
    assert runner_on(site).annotate(site.archive.videos, "b.mp4").stages_run == []
    assert work_on(site, "b.mp4") == ALPHA


def test_annotate_recognises_a_lone_file_that_was_renamed_in_its_folder(folder_site, shotscribe):
    (folder_site.folder / "a.mp4").write_bytes(clip())
    shotscribe(folder_site, "annotate", "a.mp4")
    edit(folder_site.archive, "a.mp4", 0, caption="alpha")
    (folder_site.folder / "a.mp4").rename(folder_site.folder / "b.mp4")
    assert shotscribe(folder_site, "annotate", "b.mp4", "--json").json["done"][0]["stages"] == []
    assert (work_on(folder_site, "b.mp4"), traces_of(folder_site, "a.mp4")) == (("alpha", ""), set())


def test_one_function_says_same_changed_or_gone(site):
    source = site.valid_sidecar("a.mp4").source

    def answer():
        found = compare(site.archive, source)
        return found.state, found.moved_to and found.moved_to.key

    touch(site, "a.mp4")
    assert answer() == ("same", None)
    site.put("a.mp4", twin("b"))
    assert answer() == ("changed", None)
    site.archive.videos.delete("a.mp4")
    assert answer() == ("gone", None)
    site.put("b.mp4", twin("a"))
    work(site)
    assert answer() == ("gone", "b.mp4")


def test_an_embargo_by_record_covers_a_copy_after_the_original_is_replaced(site):
    site.put("copy.mp4", twin("a"))
    work(site)
    set_record(site.archive, "a.mp4", rights="restricted")
    Embargoes(site.archive).add_where(["rights=restricted"])
    site.put("a.mp4", twin("b"))
    work(site)
    assert is_hidden(site, "copy.mp4")


def test_a_video_keeps_its_record_when_it_takes_a_pruned_videos_key(site, shotscribe):
    add_worked_on(site, "b.mp4", twin("b"), "beta")
    site.archive.videos.delete("b.mp4")
    shotscribe(site, "prune", "--edits")
    rename(site, "a.mp4", "b.mp4")
    work(site)
    assert work_on(site, "b.mp4")[:2] == ALPHA[:2]
