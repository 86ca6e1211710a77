"""What the first release stored gains an identity without being annotated again."""

import hashlib
import json
import os
import shutil

import pytest

from archive import layout
from archive.annotated import read_video
from archive.decks import list_decks
from archive.status import StatusScanner
from tests.archive.test_released_formats import OLDEST
from tests.needs import ROOT
from tests.renames import add_worked_on, as_first_release, rename, twin, work, work_on
from worker.discovery import identifier

KEY = "sample.mp4"
VERSION = "56684-1700000000000000000"


@pytest.fixture
def stored(folder_site):
    """The first release's own archive, with its edits and deck on that video."""
    folder = folder_site.folder
    for name in ("videos", "annotations"):
        shutil.copytree(ROOT / "tests/first_release" / name, folder / name, dirs_exist_ok=True)
    os.utime(folder / "videos" / KEY, (1_700_000_000, 1_700_000_000))
    for record in (folder / "annotations").rglob("*.json"):
        record.write_text(record.read_text().replace("file:///tmp/archive", folder.as_uri()))
    for path, document in json.loads(OLDEST.read_bytes()).items():
        text = json.dumps(document).replace('"a.mp4"', f'"{KEY}"').replace('"v1"', f'"{VERSION}"')
        folder_site.archive.annotations.write(path.replace(layout.digest("a.mp4"), layout.digest(KEY)), text.encode())
    return folder_site


def let_the_lister_identify(site):
    lister = identifier.Identifier(site.archive)
    lister.set_listed(list(StatusScanner(site.archive).scan()))
    while lister.identify_next():
        pass


def assert_is_whole(site, key, before):
    video, (deck,) = read_video(site.archive, key), list_decks(site.archive)
    assert [view.caption for view in video.shots] == [view.caption for view in before.shots]
    assert (video.shots[1].caption, video.shots[1].history) == ("A Roman arch.", before.shots[1].history)
    assert video.sidecar.provenance.stages == before.sidecar.provenance.stages
    assert (deck.slides[0].key, deck.slides[0].is_outdated(video.sidecar)) == (key, False)
    site.check()


@pytest.mark.parametrize("by", ["lister", "identify"])
def test_a_sidecar_gains_its_identity_and_nothing_else_changes(stored, shotscribe, by):
    path, before = stored.folder / "annotations" / layout.sidecar(KEY), read_video(stored.archive, KEY)
    expected, data = json.loads(path.read_bytes()), stored.archive.videos.read(KEY).data
    assert "`shotscribe identify`" in shotscribe(stored, "status").out
    if by == "lister":
        let_the_lister_identify(stored)
    else:
        plan = shotscribe(stored, "identify", "--dry-run", "--json").json
        assert (plan["identified"], plan["bytes"], json.loads(path.read_bytes())) == ([KEY], len(data), expected)
        assert shotscribe(stored, "identify").status == 0
    expected["source"]["identity"] = hashlib.sha256(data).hexdigest()
    assert json.loads(path.read_bytes()) == expected
    assert shotscribe(stored, "status").out == "1 done, 0 running, 0 waiting, 0 failed\n"

    stored.archive.videos.delete(KEY)
    stored.put("recopied.mp4", data)
    assert work(stored) == {"recopied.mp4": []}
    assert_is_whole(stored, "recopied.mp4", before)


def test_a_lister_reads_no_large_archive_unasked(stored, monkeypatch, caplog):
    monkeypatch.setattr(identifier, "MAX_UNASKED_BYTES", 1000)
    let_the_lister_identify(stored)
    assert stored.valid_sidecar(KEY).source.identity is None
    assert "shotscribe identify" in caplog.text


def test_a_video_that_is_renamed_before_it_has_an_identity_is_known_by_its_version(stored):
    before = read_video(stored.archive, KEY)
    rename(stored, KEY, "renamed.mp4")
    assert work(stored) == {"renamed.mp4": []}
    assert_is_whole(stored, "renamed.mp4", before)
    assert stored.stored(layout.SIDECARS) == {layout.sidecar("renamed.mp4")}


def test_a_copy_is_compared_with_an_original_that_has_no_identity_yet(site, shotscribe):
    add_worked_on(site, "a.mp4", twin("a"), "alpha")
    as_first_release(site)
    site.put("another.mp4", twin("b"))
    site.put("copy.mp4", twin("a"))
    assert work(site) == {"another.mp4": ["shots"], "copy.mp4": []}
    assert (work_on(site, "another.mp4"), work_on(site, "copy.mp4")) == (("", ""), ("alpha", "alpha"))


def test_annotate_identifies_a_local_file_that_is_up_to_date(folder_site, shotscribe):
    add_worked_on(folder_site, "a.mp4", twin("a"), "alpha")
    as_first_release(folder_site)
    assert shotscribe(folder_site, "annotate", "videos", "--json").json["done"][0]["stages"] == []
    assert folder_site.valid_sidecar("a.mp4").source.identity == hashlib.sha256(twin("a")).hexdigest()
