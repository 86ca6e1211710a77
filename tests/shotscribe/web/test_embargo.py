"""How a running server follows embargoes, erasure and renames. test_routes.py covers each route."""

import hashlib
from dataclasses import replace

import httpx2
import pytest

from archive import layout
from archive.access import Embargoes, embargoes
from archive.decks import Deck, Slide, read_deck, save_deck
from archive.identity import Identities
from archive.search import Query
from shotscribe.web import expiring
from shotscribe.web.playback.cache import cached_copies
from tests import needs
from tests.clips import clip
from tests.rights import add_copy, set_record
from tests.servers import wait_for
from tests.shotscribe.web.helpers import store_video, wait_until_prepared
from tests.sidecars import add_video, write_sidecar

TOKEN = {"Authorization": "Bearer 0123456789abcdef"}


def found(client, **options):
    return sorted(hit["key"] for hit in client.get("/api/search?q=dog", **options).json()["hits"])


def test_an_embargo_takes_hold_within_seconds_and_only_an_admin_sees_past_it(any_web):
    add_video(any_web.archive, "a.mp4", ["A dog."])
    add_video(any_web.archive, "b.mp4", ["A dog."])
    admin, client = any_web.bearer("admin"), any_web.client(token="0123456789abcdef")
    assert found(client, headers=TOKEN) == ["a.mp4", "b.mp4"]
    Embargoes(any_web.archive).add_key("a.mp4")
    wait_for(lambda: found(client, headers=TOKEN) == ["b.mp4"], "the embargo", patience_s=30, every_s=1)
    assert found(client, headers=admin) == ["a.mp4", "b.mp4"]


def test_a_new_copy_is_never_shown(web, monkeypatch):
    monkeypatch.setattr(expiring, "MAX_AGE_S", 600)
    add_copy(web.archive, "a.mp4", "one")
    Embargoes(web.archive).add_key("a.mp4")
    admin, client = web.bearer("admin"), web.client()
    assert found(client) == []
    add_copy(web.archive, "copy.mp4", "one")
    assert client.get("/api/video?key=copy.mp4").status_code == 404
    web.server.indexing.wake()
    wait_for(lambda: web.server.indexing.latest.unchanged == 1)
    assert (found(client), found(client, headers=admin)) == ([], ["a.mp4", "copy.mp4"])


def test_a_video_whose_embargo_went_with_its_sidecar_stays_hidden_until_the_index_knows(web, at_once):
    for key in ("erased.mp4", "lifted.mp4"):
        add_video(web.archive, key, ["A dog."])
        Embargoes(web.archive).add_key(key)
    client = web.client()
    assert found(client) == []
    web.archive.annotations.delete(web.archive.sidecar_path("erased.mp4"))
    Embargoes(web.archive).lift_key("erased.mp4")
    Embargoes(web.archive).lift_key("lifted.mp4")
    assert found(client) == ["lifted.mp4"]
    web.server.index.update(web.archive)
    assert web.server.hidden.get().keys == set()


def test_the_catalogue_filters_is_given_and_embargoes(web, at_once):
    for key, rights in (("a.mp4", "Cleared"), ("b.mp4", "Restricted")):
        add_video(web.archive, key, ["A dog."])
        set_record(web.archive, key, Rights=rights)
    client = web.client()
    assert [hit["key"] for hit in client.get("/api/search?where=rights=restricted").json()["hits"]] == ["b.mp4"]
    assert client.get("/api/search?where=rigths=none").status_code == 400
    assert client.get("/api/video?key=a.mp4").json()["catalogue"] == {"Rights": ["Cleared"]}
    assert "Cleared" in client.get("/api/export/csv?key=a.mp4").text
    Embargoes(web.archive).add_where(["rights=restricted"])
    assert found(client) == ["a.mp4"]
    set_record(web.archive, "a.mp4", Rights="Restricted")
    assert found(client) == []


def test_similar_shots_and_stills_are_sought_without_it(web, monkeypatch):
    sidecar = add_video(web.archive, "a.mp4", ["A dog."])
    Embargoes(web.archive).add_key("a.mp4")
    client, shot_id = web.client(), sidecar.shots[0].id
    hidden, unknown = (client.get("/api/search", params={"like": each}) for each in (shot_id, "unknown"))
    assert (hidden.status_code, hidden.text) == (400, unknown.text.replace("unknown", shot_id))

    queries = []  # a still needs a model, and the index's own tests cover what it does with `excluded`
    monkeypatch.setattr(web.server.index, "search", lambda query: queries.append(query) or [])
    client.post("/api/search/image", content=web.archive.annotations.read(sidecar.keyframes()[0].image).data)
    assert [replace(query, image=None) for query in queries if query.image] == [Query(excluded={"a.mp4"})]


def test_no_other_spelling_of_its_key_reaches_it(any_web):
    add_video(any_web.archive, "news/Köln.mp4", ["An okapi."])
    spellings = ["news/Ko\u0308ln.mp4", "news\\Köln.mp4", "news//Köln.mp4", "/news/Köln.mp4", "./news/Köln.mp4"]
    save_deck(any_web.archive, Deck(id="odd", slides=[Slide(key=key, end_s=1) for key in spellings[:2]]))
    Embargoes(any_web.archive).add_key("news/Köln.mp4")
    client = any_web.client()
    assert {client.get("/api/video", params={"key": key}).status_code for key in spellings} == {404}
    assert "okapi" not in client.get("/api/decks/odd/otio").text


def test_unreadable_embargoes_hide_everything_but_not_from_an_admin(web, at_once):
    image = add_video(web.archive, "a.mp4", ["A dog."]).keyframes()[0].image
    admin, client = web.bearer("admin"), web.client()
    web.archive.annotations.write(embargoes.PATH, b"{")
    for url in ("/", "/api/search?q=dog", "/api/videos", "/api/video?key=a.mp4", f"/{image}"):
        refused = client.get(url)
        assert (refused.status_code, "embargoes.json is damaged" in refused.text) == (503, True)
        assert client.get(url, headers=admin).status_code == 200


@pytest.fixture
def deck_client(web, at_once):
    """An editor's client, on a deck whose second slide is embargoed."""
    slides = [Slide(heading="First"), Slide(key="a.mp4", end_s=1, heading="Hidden"), Slide(heading="Last")]
    save_deck(web.archive, Deck(id="talk", slides=slides))
    Embargoes(web.archive).add_key("a.mp4")
    return web.client()


def headings(deck):
    return [slide["heading"] for slide in deck["slides"]]


def test_saving_a_deck_keeps_the_slides_that_one_cannot_see(web, deck_client):
    deck = deck_client.get("/api/decks/talk").json()
    for slides in (deck["slides"][::-1], deck["slides"][:1]):
        deck = deck_client.put("/api/decks/talk", json=deck | {"slides": slides}).json()
    assert headings(deck_client.post("/api/decks/talk/slides", json={"heading": "New"}).json()) == ["First", "New"]
    hidden = {"key": "a.mp4", "end_s": 1}
    assert deck_client.post("/api/decks/talk/slides", json=hidden).status_code == 404
    assert deck_client.post("/api/decks", json={"slides": [hidden]}).json()["slides"] == []
    assert deck_client.delete("/api/decks/talk").status_code == 403
    assert headings(read_deck(web.archive, "talk").model_dump()) == ["First", "Hidden", "New"]


def test_a_page_from_before_an_embargo_began_or_ended_cannot_spoil_a_deck(web, deck_client):
    during = deck_client.get("/api/decks/talk").json()
    Embargoes(web.archive).lift_key("a.mp4")
    assert deck_client.put("/api/decks/talk", json=during | {"title": "New"}).status_code == 409
    before = deck_client.get("/api/decks/talk").json()
    Embargoes(web.archive).add_key("a.mp4")
    assert deck_client.put("/api/decks/talk", json=before | {"title": "New"}).status_code == 409
    assert headings(read_deck(web.archive, "talk").model_dump()) == ["First", "Hidden", "Last"]


def test_a_download_breaks_off_when_its_video_is_embargoed(web, at_once):
    add_video(web.archive, "a.mp4", ["A dog."])
    web.archive.videos.write("a.mp4", bytes(48 << 20))
    with httpx2.stream("GET", f"{web.listen()}/media?key=a.mp4", trust_env=False) as response:
        chunks = response.iter_raw()
        next(chunks)
        Embargoes(web.archive).add_key("a.mp4")
        with pytest.raises(httpx2.RemoteProtocolError):
            sum(map(len, chunks))


def test_an_erased_videos_copies_and_cached_text_go(web, tmp_path):
    needs.program("ffmpeg")
    (tmp_path / "clip.mp4").write_bytes(clip())
    for key in ("a.mp4", "b.mp4"):
        store_video(web.archive, key, tmp_path / "clip.mp4")
    (folder := tmp_path / "cache/playback").mkdir(parents=True)
    of_another_archive = folder / f"{'0' * 32}-{layout.digest('a.mp4')}-{'0' * 32}.mp4"
    of_the_first_release = folder / f"{'0' * 32}.mp4"
    of_another_archive.touch()
    of_the_first_release.touch()
    assert cached_copies(tmp_path / "cache", web.archive, "a.mp4") == [of_the_first_release]
    client = web.client()
    client.get("/api/videos")
    for key in ("a.mp4", "b.mp4"):
        assert wait_until_prepared(client, "/api/clips", key=key).is_success
    (erased,), (kept,) = (cached_copies(tmp_path / "cache", web.archive, key) for key in ("a.mp4", "b.mp4"))

    web.archive.annotations.delete(web.archive.sidecar_path("a.mp4"))
    web.server.library.wake()
    wait_for(lambda: not erased.exists(), "the copy to go")
    assert set(folder.iterdir()) == {kept, of_another_archive}
    assert len(web.server._videos) == 0


def test_a_file_is_judged_by_its_content(web):
    def annotate(key):
        web.archive.videos.write(key, b"film")
        sidecar = add_video(web.archive, key, ["A dog."], version=web.archive.videos.stat(key).version)
        sidecar.source.bytes, sidecar.source.identity = 4, hashlib.sha256(b"film").hexdigest()
        Identities(web.archive.annotations).add(sidecar.source)
        write_sidecar(web.archive, sidecar)

    annotate("a.mp4")
    client = web.client()
    for content in (b"film", b"FILM"):
        web.archive.videos.write("a.mp4", content)
        assert ("The file has changed" in client.get("/video?key=a.mp4").text) == (content != b"film")
    web.archive.videos.delete("a.mp4")
    assert client.get("/media?key=a.mp4").status_code == 404
    annotate("renamed.mp4")
    assert client.get("/media?key=a.mp4").content == b"film"


def test_a_replaced_file_is_not_served_while_it_may_be_an_embargoed_one(web, at_once, tmp_path):
    (tmp_path / "public.mp4").write_bytes(clip(10))
    store_video(web.archive, "public.mp4", tmp_path / "public.mp4")
    add_video(web.archive, "secret.mp4", ["A dog."])
    web.archive.videos.write("public.mp4", clip(20))
    client = web.client()
    assert client.get("/media?key=public.mp4").status_code == 200
    Embargoes(web.archive).add_key("secret.mp4")
    assert client.get("/media?key=public.mp4").status_code == 404
