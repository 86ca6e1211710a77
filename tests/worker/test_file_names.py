"""Long, undecodable and decomposed names, from the worker and the commands through to search, playback and pruning."""

import json
import os
import uuid
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from archive import layout
from archive.edits import edits_path
from archive.identity import Identities
from archive.identity.paths import INDEX, UNIDENTIFIED
from archive.library import Archive
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings
from shotscribe.web.app import create_app
from shotscribe.web.state import Limits, ServerState
from tests.clips import clip
from tests.sites import Site

DECOMPOSED, COMPOSED = "été/cafe\u0301 か\u3099.mp4", "été/café が.mp4"
LONG_NAME = "東" * 83 + ".mp4"  # 253 bytes
KEYS = {  # by file name
    LONG_NAME.encode(): LONG_NAME,
    b"x/" + b"n" * 251 + b".mp4": "x/" + "n" * 251 + ".mp4",
    b"caf\xe9.mp4": "caf%xE9.mp4",
    b"caf\xe8.mp4": "caf%xE8.mp4",
    b"caf%xE9.mp4": "caf%x25xE9.mp4",
    b"\xff/" + b"\xe9" * 251 + b".mp4": "%xFF/" + "%xE9" * 251 + ".mp4",
    DECOMPOSED.encode(): DECOMPOSED,
}


def site_with(videos, annotations, folder):
    site = Site(folder, folder)
    site.env |= {"SHOTSCRIBE_VIDEOS": str(videos), "SHOTSCRIBE_ANNOTATIONS": annotations}
    site.use(Archive.open(str(videos), annotations))
    return closing(site)


def run_json(site, *arguments):
    result = site.run(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def check_from_status_to_prune(site, clips):
    """Assert that each video, given by key with its content, is done, searched, exported, played and pruned."""
    assert site.states() == {"done": len(clips)}
    site.check()
    assert sorted(key for key, _ in site.archive.list_sidecars()) == sorted(clips)
    assert run_json(site, "export", "csv", "--all", "--out", "all.csv")["exported"] == sorted(clips)

    roots = {"videos": site.env["SHOTSCRIBE_VIDEOS"], "annotations": site.env["SHOTSCRIBE_ANNOTATIONS"]}
    indexed = IndexedArchive(Settings(**roots))
    assert indexed.index.update(indexed.archive).failed == []
    assert sorted(indexed.index.videos(list(clips))) == sorted(clips)
    with TestClient(create_app(ServerState(indexed, Limits())), "http://localhost") as client:
        for key, data in clips.items():
            assert client.get("/video", params={"key": key}).status_code == 200
            assert client.get("/media", params={"key": key}).content == data

    for key in clips:
        site.archive.annotations.write(edits_path(key), b"{}")
        site.archive.videos.delete(key)
    assert run_json(site, "prune", "--force", "--edits")["pruned"] == sorted(clips)
    assert site.stored() <= {layout.ROOT, UNIDENTIFIED} | site.stored(INDEX) | site.stored(layout.CHANGES)
    assert Identities(site.archive.annotations).pairs(former=True) == []


@pytest.mark.parametrize(("annotations_in", "annotator"), [("folder", "command"), ("s3", "worker")])
def test_any_file_in_a_folder_is_an_ordinary_video(annotations_in, annotator, tmp_path, request):
    annotations = request.getfixturevalue("s3_root") if annotations_in == "s3" else str(tmp_path / "annotations")
    videos, clips = tmp_path / "videos", {}
    for frames, (name, key) in enumerate(KEYS.items(), start=5):
        (path := videos / os.fsdecode(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(clip(frames))
        clips[key] = clip(frames)
    with site_with(videos, annotations, tmp_path) as site:
        if annotator == "worker":
            site.start()
            site.settle()
            site.close()
        else:
            run_json(site, "annotate", videos / os.fsdecode(b"caf\xe9.mp4"), videos)
        assert {layout.sidecar(DECOMPOSED), layout.sidecar("caf%xE9.mp4")} <= site.stored()

        typed = [COMPOSED, os.fsdecode(b"caf\xe9.mp4"), LONG_NAME]
        exported = run_json(site, "export", "csv", *typed, "--out", "some.csv")["exported"]
        assert exported == [DECOMPOSED, "caf%xE9.mp4", LONG_NAME]
        for prefix, key in {"été/café": DECOMPOSED, "東東": LONG_NAME, os.fsdecode(b"caf\xe8"): "caf%xE8.mp4"}.items():
            assert [found for found, _ in site.archive.list_sidecars(prefix)] == [key]
            assert [entry.key for entry in site.archive.list_videos(prefix)] == [key]
        check_from_status_to_prune(site, clips)


@pytest.mark.parametrize(("annotations_in", "annotator"), [("folder", "worker"), ("s3", "command")])
def test_the_longest_s3_key_is_an_ordinary_video(annotations_in, annotator, moto, tmp_path):
    moto.client().create_bucket(Bucket=(bucket := uuid.uuid4().hex))
    annotations = f"s3://{bucket}/annotations" if annotations_in == "s3" else str(tmp_path / "annotations")
    clips = {"a" * 1018 + ".mp4": clip(5), ("b" * 202 + "/") * 5 + "ccc.mp4": clip(6)}  # 1,024 bytes with `v/`
    with site_with(f"s3://{bucket}/v", annotations, tmp_path) as site:
        for key, data in clips.items():
            site.put(key, data)
        if annotator == "worker":
            site.start()
            site.settle()
            site.close()
        else:
            run_json(site, "annotate", f"s3://{bucket}/v")
        check_from_status_to_prune(site, clips)


def test_a_long_name_whose_sidecar_is_at_the_usual_path_keeps_it(moto):
    archive = Archive.open("videos", f"s3://{moto.bucket}/{uuid.uuid4().hex}")
    assert archive.sidecar_path(LONG_NAME) == layout.long_key_sidecar(LONG_NAME)
    archive.annotations.write(layout.sidecar(LONG_NAME), b"{}")
    assert archive.sidecar_path(LONG_NAME) == layout.sidecar(LONG_NAME)
    assert [key for key, _ in archive.list_sidecars()] == [LONG_NAME]


def test_an_exact_key_wins_over_its_other_form(tmp_path):
    archive = Archive.open("videos", str(tmp_path))
    for key in (COMPOSED, DECOMPOSED):
        archive.annotations.write(layout.sidecar(key), b"{}")
    assert [archive.resolve_key(key) for key in (COMPOSED, DECOMPOSED, "é.mp4")] == [COMPOSED, DECOMPOSED, "é.mp4"]
