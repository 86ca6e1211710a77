import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from archive import layout
from archive.edits import edits_path
from archive.errors import StoreError
from archive.exports import FORMATS
from archive.library import Archive
from tests.sidecars import add_video, edit, folder_archive


@pytest.fixture
def place(tmp_path):
    archive = folder_archive(tmp_path)
    for key in ("news/a #1.mp4", "news/b.mp4", "sport.mp4"):
        add_video(archive, key, ["A dog."], assets=False)
    (out := tmp_path / "out/file").parent.mkdir()
    out.write_text("earlier")
    return SimpleNamespace(folder=tmp_path, env={}, archive=archive, out=out)


def test_a_video_in_any_store_is_exported_with_its_corrections(shotscribe, place, any_root):
    archive = Archive.open(f"{any_root}/videos", f"{any_root}/notes")
    add_video(archive, "東京 100%.mp4", ["A dog."], assets=False)
    edit(archive, "東京 100%.mp4", 0, caption="A fox.")
    ran = shotscribe(
        place, "export", "descriptions", "東京 100%.mp4", "--out", "-", "--annotations", f"{any_root}/notes"
    )
    assert (ran.status, ran.out, ran.err) == (0, "WEBVTT\n\n00:00:00.000 --> 00:00:02.000\nA fox.\n", "")


def test_a_file_without_permission_and_a_resource_fork_stop_no_other(shotscribe, place, monkeypatch):
    def open_unless_sport(path, *arguments, real=Path.open, **options):
        if path.name == "sport.mp4.json":
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **options)

    place.archive.annotations.write(layout.sidecar("news/._b.mp4"), b"\0\5\26\7")
    monkeypatch.setattr(Path, "open", open_unless_sport)
    ran = shotscribe(place, "export", "csv", "--all", "--out", place.out, "--json")
    assert (ran.status, [each["key"] for each in ran.json["failed"]]) == (1, ["sport.mp4"])
    assert place.out.read_text().count("A dog.") >= 2


def test_keys_that_fail_are_named_and_the_others_are_still_written(shotscribe, place):
    place.archive.annotations.write(edits_path("news/b.mp4"), b"{")
    place.archive.annotations.write(layout.sidecar("broken.mp4"), b"[]")
    bad = ["missing.mp4", "../../a.mp4", "\udcff.mp4", "broken.mp4", "news/b.mp4"]
    ran = shotscribe(place, "export", "csv", *bad, "sport.mp4", "sport.mp4", "--out", place.out, "--json")
    assert (ran.status, ran.json["exported"], len(ran.json["failed"])) == (1, ["sport.mp4"], 5)
    assert "error: missing.mp4" in ran.err
    assert [line.split(",")[0] for line in place.out.read_text("utf-8-sig").splitlines()] == ["key", "sport.mp4"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["csv", "missing.mp4"], 1, "no sidecar"),
        (["csv", "--prefix", "weather/"], 1, "no video to export"),
        (["coco", "--all"], 1, "nothing to train on"),
        (["chapters", "news/b.mp4", "sport.mp4"], 2, "one key at a time"),
        (["xml", "sport.mp4"], 2, "none of bulk, csv"),
        (["csv"], 2, "name a video"),
        (["iiif", "sport.mp4", "--videos-url", "s3://films"], 2, "http"),
        (["csv", "sport.mp4", "--out", "out"], 2, "not a folder"),
        (["csv", "sport.mp4", "--out", "out/file/below"], 1, "can't be written"),
        (["csv", "sport.mp4", "--out", "-", "--json"], 2, "standard output"),
        (["coco", "sport.mp4", "--out", "a.json"], 2, ".zip"),
    ],
)
def test_a_failed_export_says_why_and_leaves_the_old_file(shotscribe, place, arguments, status, message):
    ran = shotscribe(place, "export", "--out", place.out, *arguments)
    assert (ran.status, ran.out, message in ran.err) == (status, "", True)
    assert (list(place.out.parent.iterdir()), place.out.read_text()) == ([place.out], "earlier")


def test_an_outage_halfway_leaves_the_old_file(shotscribe, place, monkeypatch):
    def read_sidecar(archive, key, read=Archive.read_sidecar):
        if key == "sport.mp4":
            raise StoreError("the store is away")
        return read(archive, key)

    monkeypatch.setattr(Archive, "read_sidecar", read_sidecar)
    assert shotscribe(place, "export", "bulk", "--all", "--out", place.out).status == 1
    assert (list(place.out.parent.iterdir()), place.out.read_text()) == ([place.out], "earlier")


def test_a_prefix_chooses_videos_and_a_linked_file_keeps_its_link_and_mode(shotscribe, place):
    place.out.chmod(0o600)
    (link := place.folder / "link").symlink_to(place.out)
    assert shotscribe(place, "export", "bulk", "--prefix", "news/", "--index", "shots", "--out", link).status == 0
    action, first, _, second = map(json.loads, place.out.read_text().splitlines())
    assert (action["index"]["_index"], first["key"], second["key"]) == ("shots", "news/a #1.mp4", "news/b.mp4")
    assert (link.is_symlink(), place.out.stat().st_mode & 0o777) == (True, 0o600)


def test_a_pipe_is_written_to_and_not_replaced(shotscribe, place):
    os.mkfifo(pipe := place.folder / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        ran = shotscribe(place, "export", "subtitles", "sport.mp4", "--out", pipe)
        assert (ran.status, reader.read(), pipe.is_fifo()) == (0, b"WEBVTT\n", True)
    assert "the speech stage has not run" in ran.err


def test_a_manifest_is_given_its_public_addresses(shotscribe, place):
    urls = ["--videos-url", "https://example.org/our films/", "--annotations-url", "https://example.org/notes"]
    urls += ["--manifest-url", "https://example.org/a.json"]
    ran = shotscribe(place, "export", "iiif", "news/a #1.mp4", "--out", "-", *urls)
    assert (ran.err, ran.json["id"], "localhost" in ran.out) == ("", "https://example.org/a.json", False)
    assert '"https://example.org/our%20films/news/a%20%231.mp4"' in ran.out


def test_no_format_imports_torch_or_opentimelineio(place):
    add_video(place.archive, "a.mp4", ["A dog."])
    edit(place.archive, "a.mp4", 0, caption="A fox.")
    script = (
        "import sys; from shotscribe.cli import app\n"
        "for name in sys.argv[1:]: app(['export', name, 'a.mp4', '--out', name], standalone_mode=False)\n"
        "assert not {'torch', 'opentimelineio'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, *FORMATS], cwd=place.folder, check=True)
    assert all((place.folder / name).stat().st_size for name in FORMATS)


def test_a_decomposed_or_latin_1_name_is_exported_as_a_shell_gives_it(shotscribe, place):
    for key in ("cafe\u0301.mp4", "caf%xE9.mp4"):
        add_video(place.archive, key, ["A dog."], assets=False)
    typed = ["caf\xe9.mp4", "caf\udce9.mp4"]
    ran = shotscribe(place, "export", "edl", *typed, "--out", "-", "--videos-url", "https://example.org")
    assert (ran.status, "example.org/cafe%CC%81.mp4" in ran.out, "example.org/caf%E9.mp4" in ran.out) == (0, True, True)
