import gzip
import io
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

from archive import erase, layout, status
from archive.access import Embargoes
from archive.changes import read_changes
from archive.decks import read_deck
from archive.erasure_plan import plan_erasure
from archive.errors import StoreError
from archive.identity import Identities
from archive.identity.paths import REPLACED
from archive.library import Archive
from tests.archive.catalogue.helpers import import_csv
from tests.clips import clip
from tests.inline import runner_on
from tests.renames import (
    add_worked_on,
    as_first_release,
    failing_after,
    files_holding,
    is_hidden,
    rename,
    touch,
    twin,
    work,
    work_on,
)
from tests.shotscribe.jobs.test_runner import rigged

KEY, SECRET = "a.mp4", "xylophone"


@pytest.fixture
def site(folder_site):
    add_worked_on(folder_site, KEY, twin("a"), SECRET)
    add_worked_on(folder_site, "kept.mp4", twin("k"), "kept")
    return folder_site


def assert_is_erased(site, *keys):
    """Only a job record may be left under its keys, and the deck that is named after the secret."""
    left = {path for path in site.stored() for key in keys if layout.digest(key) in path or key in path}
    assert all(path.startswith((layout.JOBS, layout.ERASED)) for path in left), left
    assert [path.stem for path in files_holding(site.folder / "annotations", SECRET)] == [SECRET]
    assert [slide.text for slide in read_deck(site.archive, SECRET).slides] == ["The end"]
    assert not {key for key, _ in Identities(site.archive.annotations).pairs(former=True)} & set(keys)
    assert work_on(site, "kept.mp4") == ("kept",) * 3


def test_nothing_stays_in_the_annotations_the_index_or_the_cache(site, shotscribe, monkeypatch):
    cache = Path(os.environ["SHOTSCRIBE_CACHE"])
    site.put(KEY, twin("b"))  # what is kept of the replaced video has the text too
    work(site)
    Embargoes(site.archive).add_key(KEY, reason=SECRET)
    assert shotscribe(site, "index").status == 0
    (cache / "playback").mkdir()
    (cache / "playback" / f"{'0' * 32}.mp4").write_text(SECRET)
    monkeypatch.setattr(status, "SNAPSHOT_AFTER_CHANGES", 1)
    site.archive.jobs.update(KEY, lambda job: job.replace(reason=SECRET))
    scanner = status.StatusScanner(site.archive)
    list(scanner.scan())
    scanner.save()
    assert len(files_holding(cache, SECRET)) >= 2

    ran = shotscribe(site, "erase", KEY, "--yes", "--json")
    assert (ran.status, ran.json["old_versions"]) == (0, {})
    assert all(ran.json["removed"].values())
    assert_is_erased(site, KEY)
    assert files_holding(cache, SECRET) == []
    assert SECRET.encode() not in gzip.decompress(site.archive.annotations.read(layout.SNAPSHOT).data)
    assert site.archive.videos.read(KEY).data == twin("b")
    assert shotscribe(site, "status", "--json").json == {"done": 1, "running": 0, "waiting": 0, "failed": []}
    assert [(change.kind, change.key) for change in read_changes(site.archive).changes][-1] == ("erased", KEY)


@pytest.mark.parametrize(("answer", "exit_status"), [(None, 2), ("n\n", 1), ("y\n", 0)])
def test_it_lists_and_asks_first(site, shotscribe, monkeypatch, answer, exit_status):
    monkeypatch.setattr("sys.stdin", stdin := io.StringIO(answer or "y\n"))
    stdin.isatty = lambda: answer is not None
    before = site.stored()
    ran = shotscribe(site, "erase", KEY)
    assert (ran.status, site.stored() == before) == (exit_status, exit_status != 0)
    assert "Slides in decks: 1" in ran.out
    assert answer or "--yes" in ran.err


@pytest.mark.parametrize("arguments", [["typo.mp4", "--yes"], ["../a.mp4", "--yes"], ["", "--yes"], [KEY, "--undo"]])
def test_an_unknown_key_changes_nothing(site, shotscribe, arguments):
    before = site.stored()
    ran = shotscribe(site, "erase", *arguments, "--json")
    assert (ran.status, list(ran.json), site.stored()) == (1, ["error"], before)


@pytest.mark.parametrize("first_release", [False, True])
def test_an_erased_source_is_not_annotated_again_until_that_is_undone(site, shotscribe, first_release):
    if first_release:
        as_first_release(site)
    shotscribe(site, "erase", KEY, "--yes")
    assert work(site) == {}
    for command in (["retry"], ["reannotate", "--force"], ["prune"]):
        assert shotscribe(site, *command).status == 0
    touch(site, KEY)
    assert work(site) == {KEY: []}
    rename(site, KEY, "b.mp4")
    shutil.rmtree(site.folder / "annotations/state")
    work(site)
    assert site.states() == {"done": 1, "erased": 1}
    ran = shotscribe(site, "annotate", "videos/b.mp4")
    assert (ran.status, "erase --undo" in ran.err) == (1, True)
    assert_is_erased(site, KEY, "b.mp4")

    assert shotscribe(site, "erase", "b.mp4", "--undo", "--json").json["waiting"] == ["b.mp4"]
    assert (work(site), work_on(site, "b.mp4")) == ({"b.mp4": ["shots"]}, ("", ""))


@pytest.mark.parametrize("by_record", [False, True])
def test_the_feed_names_an_embargoed_video_neither_after_a_rename_nor_after_its_erasure(site, shotscribe, by_record):
    def feed(*flags):
        return [(each["kind"], each["key"]) for each in shotscribe(site, "changes", "--json", *flags).json["changes"]]

    rename(site, KEY, "b.mp4")
    work(site)
    assert feed()[-2:] == [("removed", KEY), ("annotated", "b.mp4")]
    shotscribe(site, "embargo", *(["--where", f"title={SECRET}"] if by_record else ["b.mp4"]))
    assert {key for _, key in feed()} == {"kept.mp4"}
    shotscribe(site, "erase", "b.mp4", "--yes")
    assert {key for _, key in feed()} == {"kept.mp4"}
    assert feed("--include-embargoed")[-2:] == [("erased", "b.mp4"), ("erased", KEY)]


def test_no_import_brings_its_record_back_even_once_the_file_is_deleted(site, shotscribe):
    rename(site, KEY, "b.mp4")
    work(site)
    shotscribe(site, "erase", "b.mp4", "--yes")
    site.archive.videos.delete("b.mp4")
    for by_name in (False, True):
        report = import_csv(site.archive, f"key,title\n{KEY},{SECRET}\nb.mp4,{SECRET}", by_name=by_name)
        assert len(report.skipped) == 2
    assert_is_erased(site, KEY, "b.mp4")


def test_another_video_may_take_an_erased_key(site, shotscribe):
    shotscribe(site, "erase", KEY, "--yes")
    site.put(KEY, twin("b"))
    assert work(site) == {KEY: ["shots"]}


@pytest.mark.parametrize("first_release", [False, True])
def test_a_name_that_no_worker_has_seen_yet_erases_what_the_old_one_has(site, shotscribe, first_release):
    if first_release:
        as_first_release(site)
    rename(site, KEY, "b.mp4")
    assert shotscribe(site, "erase", "b.mp4", "--yes", "--json").json["earlier_keys"] == [KEY]
    assert_is_erased(site, KEY, "b.mp4")
    assert (site.job(KEY), site.states()) == (None, {"done": 1, "erased": 1})


def test_a_copy_is_named_and_stays_with_its_embargo_but_no_new_one_is_annotated(site, shotscribe):
    Embargoes(site.archive).add_key(KEY)
    site.put("copy.mp4", twin("a"))
    work(site)
    assert "copy.mp4 has the same content" in shotscribe(site, "erase", KEY, "--yes").out
    rename(site, "copy.mp4", "moved.mp4")
    work(site)
    site.put("new.mp4", twin("a"))
    work(site)
    assert (work_on(site, "moved.mp4"), is_hidden(site, "moved.mp4")) == ((SECRET, SECRET), True)
    assert site.states() == {"done": 2, "erased": 2}


def test_what_was_kept_of_a_replaced_copy_goes_too(site, shotscribe):
    for data in (twin("a"), twin("b")):
        site.put("copy.mp4", data)
        work(site)
    assert site.stored(REPLACED)
    assert "copy.mp4 had the same content" in shotscribe(site, "erase", KEY, "--yes").out
    assert not site.stored(REPLACED)


def test_killed_after_any_write_it_is_finished_by_running_it_again(site):
    rename(site, KEY, "b.mp4")
    annotations = site.folder / "annotations"
    before = shutil.copytree(annotations, site.folder / "before")
    for writes in count():
        try:
            erase.erase(failing_after(site, writes), plan_erasure(site.archive, "b.mp4"))
            break
        except StoreError:
            erase.erase(site.archive, plan_erasure(site.archive, "b.mp4"))
        assert_is_erased(site, KEY, "b.mp4")
        shutil.rmtree(annotations)
        shutil.copytree(before, annotations)
    assert writes > 10


@pytest.mark.parametrize(("method", "prefix"), [("write", layout.ASSETS), ("compare_and_swap", layout.SIDECARS)])
def test_a_worker_that_has_the_video_in_hand_leaves_nothing(site, monkeypatch, method, prefix):
    monkeypatch.setattr(erase.time, "sleep", lambda _: None)
    rename(site, KEY, "b.mp4")
    archive = rigged(site, method, prefix, lambda: erase.erase(site.archive, plan_erasure(site.archive, "b.mp4")))
    assert runner_on(site, archive).process_if_due("b.mp4").kind == "erased"
    assert site.stored(layout.SIDECARS) == {layout.sidecar("kept.mp4")}
    assert site.stored(layout.ASSETS) == site.stored(layout.assets("kept.mp4"))


def test_an_unreadable_deck_is_reported(site, shotscribe):
    site.archive.annotations.write("edits/decks/broken.json", b"{")
    ran = shotscribe(site, "erase", KEY, "--yes")
    assert (ran.status, "broken.json is damaged" in ran.err, site.archive.read_sidecar(KEY)) == (1, True, None)


def test_it_says_what_a_versioned_bucket_still_holds(folder_site, moto, shotscribe):
    client, root = moto.client(), "s3://versioned/annotations"
    client.create_bucket(Bucket="versioned")
    client.put_bucket_versioning(Bucket="versioned", VersioningConfiguration={"Status": "Enabled"})
    folder_site.env["SHOTSCRIBE_ANNOTATIONS"] = root
    folder_site.use(Archive.open(folder_site.env["SHOTSCRIBE_VIDEOS"], root))
    add_worked_on(folder_site, KEY, clip(), SECRET)
    out = shotscribe(folder_site, "erase", KEY, "--yes").out
    for path in (layout.sidecar(KEY), layout.edits(KEY), f"edits/decks/{SECRET}.json"):
        assert f"{root}/{path}: 1 old version\n" in out


def test_nothing_stays_under_an_earlier_key_that_a_new_video_has_taken(site):
    rename(site, KEY, "renamed.mp4")
    site.put(KEY, twin("n"))
    work(site)
    erase.erase(site.archive, plan_erasure(site.archive, "renamed.mp4"))
    assert [path.stem for path in files_holding(site.folder / "annotations", SECRET)] == [SECRET]
    site.valid_sidecar(KEY)


def test_the_work_on_a_later_video_of_an_earlier_key_stays(site, shotscribe):
    rename(site, KEY, "renamed.mp4")
    work(site)
    add_worked_on(site, KEY, twin("n"), "later")
    site.archive.videos.delete(KEY)
    shotscribe(site, "prune")
    erase.erase(site.archive, plan_erasure(site.archive, "renamed.mp4"))
    site.put(KEY, twin("n"))
    work(site)
    assert work_on(site, KEY)[:2] == ("later", "later")
