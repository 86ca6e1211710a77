"""From damage to its repair, through the commands, the web server and a worker's parts."""

import numpy as np
import pytest
from fastapi.testclient import TestClient

from archive import layout
from archive.annotated import read_video
from archive.search import QueryEncoder
from archive.search.weights import MINILM_SCALE
from archive.sidecar import Vectors
from archive.status import StatusScanner
from shotscribe.pipeline.stages.concepts import Concepts
from shotscribe.searching import IndexedArchive
from shotscribe.web.app import create_app
from shotscribe.web.state import Limits, ServerState
from tests.clips import clip
from tests.inline import runner_on, settings_of
from tests.renames import add_worked_on, touch, work, work_on
from tests.sidecars import write_sidecar

STAGES = "shots,concepts,scenes"


@pytest.fixture
def with_vectors(folder_site, shotscribe, monkeypatch):
    """A site with two annotated videos. The concepts stage stores vectors that need no model."""

    def store_vectors(_, context):
        keyframes = context.sidecar.keyframes()
        for row, keyframe in enumerate(keyframes):
            keyframe.vector_row = row
        context.sidecar.vectors = Vectors(file=context.new_asset("vectors.npy"), encoder="test")
        np.save(context.file(context.sidecar.vectors.file), np.full((len(keyframes), 4), 0.5, np.float16))

    encoder = QueryEncoder("test", 4, MINILM_SCALE, lambda: lambda texts: np.ones((len(texts), 4)), None)
    monkeypatch.setattr("shotscribe.searching.encoders.query_encoders", lambda *_, **__: [encoder])
    fakes = {"load": lambda _: None, "fingerprint": lambda _: "1", "run": store_vectors, "batch_size": 1000}
    for name, value in fakes.items():
        monkeypatch.setattr(Concepts, name, value)
    folder_site.env["SHOTSCRIBE_STAGES"] = STAGES
    folder_site.put("a.mp4", clip(10))
    folder_site.put("b.mp4", clip(11))
    assert shotscribe(folder_site, "annotate", "videos").status == 0
    return folder_site


def found(shotscribe, site):
    ran = shotscribe(site, "search", "anything", "--json")
    return sorted(hit["key"] for hit in ran.json["hits"]), ran.err


@pytest.mark.parametrize("mender", ["worker", "annotate", "reannotate"])
def test_a_bad_header_costs_one_video_its_vectors_until_that_stage_is_redone(with_vectors, shotscribe, mender):
    site, store = with_vectors, with_vectors.archive.annotations
    before = site.valid_sidecar("a.mp4")
    store.write(before.vectors.file, store.read(before.vectors.file).data.replace(b"), }", b"(, {"))

    keys, complaint = found(shotscribe, site)
    assert (keys, before.vectors.file in complaint) == (["b.mp4"], True)
    (waiting,) = shotscribe(site, "status", "--json").json["waiting_reasons"]
    assert (waiting["key"], before.vectors.file in waiting["reason"]) == ("a.mp4", True)

    if mender == "worker":
        stages = runner_on(site, stages=STAGES).process_if_due("a.mp4").stages_run
    else:
        stages = shotscribe(site, mender, *["videos"] * (mender == "annotate"), "--json").json["done"][0]["stages"]
    assert stages == ["concepts", "scenes"]
    assert site.valid_sidecar("a.mp4").keyframes() == before.keyframes()
    assert found(shotscribe, site) == (["a.mp4", "b.mp4"], "")
    assert site.states() == {"done": 2}
    site.check()


def test_a_stage_that_would_read_a_damaged_asset_has_it_made_again_first(with_vectors, shotscribe, monkeypatch):
    with_vectors.archive.annotations.write(with_vectors.valid_sidecar("a.mp4").vectors.file, b"")
    monkeypatch.setattr("shotscribe.pipeline.stages.scenes.ALGORITHM_REVISION", 1000)
    done = shotscribe(with_vectors, "reannotate", "--json").json["done"]
    assert [video["stages"] for video in done] == [["concepts", "scenes"], ["scenes"]]


@pytest.mark.parametrize("mender", ["worker", "annotate"])
@pytest.mark.parametrize("data", [b'{"schema_version":1,"sour', None], ids=["cut off", "deleted"])
def test_a_damaged_sidecar_is_made_again_with_its_ids_edits_and_slides(folder_site, shotscribe, mender, data):
    site, store, path = folder_site, folder_site.archive.annotations, layout.sidecar("a.mp4")
    add_worked_on(site, "a.mp4", clip(), "alpha")
    touch(site, "a.mp4")  # so that the edit names an earlier version
    work(site)
    before = site.valid_sidecar("a.mp4")
    store.write(path, data) if data else store.delete(path)

    status = shotscribe(site, "status", "--json").json
    assert (status["done"], status["waiting"], path in status["waiting_reasons"][0]["reason"]) == (0, 1, True)
    if mender == "worker":
        list(StatusScanner(site.archive, repair=True).scan())
        assert work(site) == {"a.mp4": ["shots"]}
    else:
        assert shotscribe(site, "annotate", "videos").status == 0
    after = site.valid_sidecar("a.mp4")
    assert (after.source, after.shots[0].id) == (before.source, before.shots[0].id)
    assert work_on(site, "a.mp4") == ("alpha",) * 3
    assert site.states() == {"done": 1}
    site.check()


def test_a_lost_sidecar_gets_back_the_stages_that_this_worker_isnt_set_to_run(with_vectors):
    with_vectors.archive.annotations.delete(layout.sidecar("a.mp4"))
    list(StatusScanner(with_vectors.archive, repair=True).scan())
    assert work(with_vectors) == {"a.mp4": STAGES.split(",")}


def test_a_sidecar_of_a_later_release_is_never_overwritten(folder_site, shotscribe):
    site, path, newer = folder_site, layout.sidecar("a.mp4"), b'{"schema_version": 2}'
    site.put("a.mp4", clip())
    work(site)
    site.archive.annotations.write(path, newer)
    assets = site.stored(layout.ASSETS)
    assert "later release" in shotscribe(site, "annotate", "videos", "--json").json["failed"][0]["reason"]
    site.put("a.mp4", clip(11))
    work(site)
    shotscribe(site, "prune")
    assert "later release" in site.job("a.mp4").reason
    assert (site.archive.annotations.read(path).data, site.stored(layout.ASSETS)) == (newer, assets)


def test_the_pages_name_damage_and_stages_to_come_and_a_bad_keyframe_is_made_again(folder_site):
    site, store = folder_site, folder_site.archive.annotations
    for number, key in enumerate(["a.mp4", "b.mp4", "c.mp4"]):
        site.put(key, clip(10 + number))
    work(site)
    image = site.valid_sidecar("a.mp4").keyframes()[0].image
    store.write(image, store.read(image).data[:700])
    store.write(layout.sidecar("b.mp4"), b"")
    write_sidecar(site.archive, site.valid_sidecar("c.mp4").model_copy(update={"pending_stages": ["speech", "text"]}))

    server = ServerState(IndexedArchive(settings_of(site, scan_interval_s=600)), Limits())
    with TestClient(create_app(server), "http://localhost") as client:
        assert "as sidecars/b.mp4.json is" in client.get("/library?state=waiting").text
        assert "Still to come: speech, text." in client.get("/video?key=c.mp4").text
        assert client.get("/api/video?key=c.mp4").json()["pending_stages"] == ["speech", "text"]
        assert client.get(f"/{image}").json()["detail"].startswith(f"{image} is damaged")
        assert work(site)["a.mp4"] == ["shots"]
        assert client.get(f"/{read_video(site.archive, 'a.mp4').cover.image}").status_code == 200


def test_a_worker_clears_up_after_a_video_that_fails_and_prune_after_the_rest(folder_site, shotscribe):
    site, store = folder_site, folder_site.archive.annotations
    site.put("good.mp4", clip())
    site.put("bad.mp4", b"junk")
    store.write(f"{layout.assets('bad.mp4')}killed/1.jpg", b"1")
    work(site)
    assert site.stored(layout.assets("bad.mp4")) == set()

    wanted = site.stored()
    for key in "good.mp4", "bad.mp4", "forgotten.mp4":
        store.write(f"{layout.assets(key)}frozen/1.jpg", b"1")
    assert shotscribe(site, "prune", "--dry-run", "--json").json["unnamed_assets"] == 3
    assert "Removed 3 assets (3 bytes) that no sidecar names." in shotscribe(site, "prune").out
    assert site.stored() == wanted
