import shlex
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import pytest

from archive import layout
from archive.access import accounts, embargoes
from archive.edits import edits_path
from archive.errors import StoreError
from archive.jobs.record import Job
from archive.search import Hit, IndexCounts, IndexReport, Match
from shotscribe.web import highlighting
from tests.clips import clip
from tests.servers import wait_for
from tests.shotscribe.web.helpers import AS_BROWSER, ODD_KEY, Page, store_video
from tests.sidecars import add_video, shot, write_sidecar

MARKUP = "</textarea>'\"><img src=x onerror=alert(1)>{{7*7}}"


def count_requests(monkeypatch, archive):
    """From now on, what is asked of either store, besides the access rules and the feed, which are polled."""
    requests = Counter()
    for store in (archive.videos, archive.annotations):
        for name in ("read", "list", "stat", "stream"):

            def counted(*arguments, name=name, real=getattr(store, name), **options):  # noqa: B008
                if not arguments or not arguments[0].startswith((accounts.PATH, embargoes.PATH, layout.CHANGES)):
                    requests[name] += 1
                return real(*arguments, **options)

            monkeypatch.setattr(store, name, counted)
    return requests


def test_an_empty_archive_says_what_to_do_next(web):
    client = web.client()
    hints = {"/": "celery -A worker", "/?q=%22the%22": "nothing to search", "/library": "no videos yet"}
    hints |= {"/review": "Nothing to review", "/decks": "no decks yet", "/docs": "/api/search"}
    for path, hint in hints.items():
        assert hint in Page(client.get(path)).text
    missing = client.get("/video?key=a.mp4", headers=AS_BROWSER)
    assert missing.status_code == 404
    assert "There is no annotated video called a.mp4" in Page(missing).text


def test_what_people_wrote_stays_text_and_every_link_works(web, tmp_path):
    (tmp_path / "a.mp4").write_bytes(clip(25))
    source = store_video(web.archive, ODD_KEY, tmp_path / "a.mp4").source
    plan = shot(f"A dog {MARKUP}", speech=MARKUP, screen_text=[MARKUP], scene=MARKUP, concepts={MARKUP: (0.9, 0.5)})
    sidecar = add_video(web.archive, ODD_KEY, [plan, plan], container="mov", codec="mpeg4", title=MARKUP)
    sidecar.source, sidecar.warnings = source, [MARKUP]
    write_sidecar(web.archive, sidecar)
    client = web.client()
    seen = client.get("/api/shot", params={"key": ODD_KEY, "time_s": 0}).json()["revision"]
    edit = {"caption": f"dog {MARKUP}", "note": MARKUP, "tags": [MARKUP], "author": MARKUP}
    assert client.post("/api/edits", json={"key": ODD_KEY, "time_s": 0, "seen": seen, **edit}).is_success
    slide = {"key": ODD_KEY, "start_s": 0, "end_s": 0.2, "heading": MARKUP, "text": MARKUP}
    client.post("/api/decks", json={"title": MARKUP, "slides": [slide]})

    waiting, visited, keys = (
        ["/", str(client.build_request("GET", "/", params={"q": f"dog {MARKUP}"}).url)],
        set(),
        set(),
    )
    while waiting:
        visited.add(address := waiting.pop())
        response = client.get(address)
        assert response.status_code == 200, address
        assert "default-src 'none'" in response.headers["content-security-policy"]
        keys |= set(parse_qs(urlsplit(address).query).get("key", []))
        if response.headers["content-type"].startswith("text/html"):
            page = Page(response)
            assert not [each for _, each in page.elements if "onerror" in each or "style" in each], address
            assert all(each["src"].startswith("/static/") for tag, each in page.elements if tag == "script")
            found = {each[name] for _, each in page.elements for name in ("href", "src", "poster") if name in each}
            assert not [link for link in found if urlsplit(link).netloc]
            waiting += {link for link in found if not link.startswith("#")} - visited - set(waiting)
    assert keys == {ODD_KEY}
    assert {"/review", "/library", "/video", "/api/export/iiif", "/poster"} <= {urlsplit(each).path for each in visited}
    assert Page(client.get("/video", params={"key": ODD_KEY})).text.count(MARKUP) > 8


def test_a_video_of_2000_shots_opens_a_part_at_a_time(web, monkeypatch):
    plans = [shot(f"Shot number {n}.", speech=f"line {n}", scene=None if n % 10 else f"Scene {n}") for n in range(2000)]
    add_video(web.archive, "long.mp4", plans, assets=False)
    monkeypatch.setattr("archive.search.Index.update", lambda *_: IndexReport())
    client = web.client()
    web.server.library.wait(600)
    requests = count_requests(monkeypatch, web.archive)

    response = client.get("/video?key=long.mp4&t=3001")
    page = Page(response)
    assert (requests["read"], requests["list"]) == (2, 0)  # its sidecar and its edits
    assert len(response.content) < 150_000
    assert all(text in page.text for text in ("Shot number 1500.", "Scene 1500", "line 1500", "2,000 shots"))
    assert not any(text in page.text for text in ("Shot number 1.", "Shot number 1999.", "line 1999"))
    assert len(page.values("img", "src")) - len(page.values("img", "loading")) == 2  # the logo and the keyframe

    assert "Shot number 1999." in client.get("/video/board?key=long.mp4&t=1e9").text
    assert "line 0" in client.get("/video/transcript?key=long.mp4&t=-5").text
    assert requests["read"] == 2


def test_a_library_of_10000_videos_opens_without_asking_the_store(web, monkeypatch):
    web.archive.videos.root.mkdir(parents=True)
    for number in range(10_000):
        (web.archive.videos.root / f"{number:05}.mp4").touch()
    add_video(web.archive, "09999.mp4", ["A dog."])
    client = web.client()
    web.server.library.wait(600)
    web.server.indexing.wait(600)
    requests = count_requests(monkeypatch, web.archive)

    response = client.get("/library?page=200")
    assert len(response.content) < 50_000
    assert "10,000" in response.text
    assert ("09950.mp4" in response.text, "09949.mp4" in response.text) == (True, False)
    assert "/video?key=09999.mp4" in Page(response).values("a", "href")
    assert client.get("/api/videos?name=0999&limit=3").json()["total"] == 11
    assert client.get("/").is_success
    assert not requests


def test_the_library_gives_states_and_reasons(web):
    for key, state, reason in (("bad.mp4", "failed", "the file is empty"), ("busy.mp4", "running", "")):
        web.archive.videos.write(key, b"")
        facts = {"uri": web.archive.videos.uri(key), "version": web.archive.videos.stat(key).version, "lease_s": 600}
        job = Job(key=key, state=state, reason=reason, **facts)
        web.archive.annotations.write(layout.job(key), job.model_dump_json().encode())
    client = web.client(scan_interval_s=0.05)
    failures = Page(client.get("/library?state=failed")).text
    assert "The file is empty" in failures
    assert "busy.mp4" not in failures

    web.archive.videos.write("new.mp4", b"")
    wait_for(lambda: client.get("/api/videos").json()["counts"] == {"failed": 1, "running": 1, "waiting": 1})


def test_a_video_from_elsewhere_says_how_to_make_it_playable(web, tmp_path):
    original = tmp_path / "my films/it's here.mp4"
    sidecar = add_video(web.archive, original.name, ["A dog."])
    sidecar.source.uri = original.as_uri()
    write_sidecar(web.archive, sidecar)
    web.archive.videos.write(original.name, b"another film of the same name")
    client = web.client()

    page = Page(client.get("/video", params={"key": original.name}))
    assert "A dog." in page.text
    assert f"shotscribe serve --videos {shlex.quote(str(original.parent))} " in page.text
    assert str(web.archive.videos.root / original.name) in page.text
    assert client.get("/media", params={"key": original.name}).status_code == 404

    web.archive.videos.write(original.name, bytes(sidecar.source.bytes))
    assert client.get("/media", params={"key": original.name}).status_code == 200


def test_damaged_edits_leave_the_page_open_and_stop_the_exports(web):
    add_video(web.archive, "a.mp4", ["A dog."])
    web.archive.annotations.write(edits_path("a.mp4"), b"{")
    client = web.client()
    page = Page(client.get("/video?key=a.mp4")).text
    assert "A dog." in page
    assert "is damaged" in page
    assert "is damaged" in client.get("/api/export/csv?key=a.mp4").json()["detail"]


def test_pages_say_when_the_store_is_away_and_recover(web, monkeypatch):
    def away(*_, **__):
        raise StoreError("the disk is away")

    with monkeypatch.context() as outage:
        outage.setattr(web.archive.annotations, "list", away)
        client = web.client(scan_interval_s=0.05)
        for path in ("/", "/library", "/review", "/decks", "/api/search?q=dog", "/api/videos"):
            assert "he disk is away" in client.get(path, headers=AS_BROWSER).text
        assert client.get("/api/search?q=dog").status_code == 503
    add_video(web.archive, "a.mp4", ["A dog."])
    wait_for(lambda: web.server.index.counts() == IndexCounts(videos=1, shots=1, duration_s=2))
    wait_for(lambda: "is away" not in client.get("/").text)


@pytest.mark.parametrize(
    ("spans", "shown"),
    [([], "🐕 dog runs"), ([(2, 5)], "🐕 [dog] runs"), ([(6, 10), (2, 5), (2, 4)], "🐕 [do][g] [runs]")],
)
def test_marks_cover_their_spans_once(spans, shown):
    assert (
        "".join(f"[{text}]" if marked else text for text, marked in highlighting.split_at_spans("🐕 dog runs", spans))
        == shown
    )


def test_a_card_gives_only_reasons_that_add_something():
    found = [("caption", "A dog.", (2, 5)), ("concepts", "dog", (0, 3)), ("concepts", "beach", (0, 5))]
    found += [("speech", "good dog", (5, 8)), ("caption", "A dog on a beach.", (11, 16))]
    matches = [Match(field=field, text=text, spans=[span]) for field, text, span in found]
    hit = Hit(id="", key="", start_s=0, end_s=1, score=1, caption="A dog.", image="", matches=matches)
    assert highlighting.extra_matches(hit) == {"concepts": [matches[2]], "speech": [matches[3]]}


def test_an_idle_server_stops_listing_until_the_next_request(web, monkeypatch):
    monkeypatch.setattr("shotscribe.web.background.IDLE_AFTER_S", 0)
    client = web.client(scan_interval_s=0.01)
    pauses = []
    event = web.server.library._woken
    monkeypatch.setattr(event, "wait", lambda pause_s, wait=event.wait: pauses.append(pause_s) or wait(pause_s))
    web.archive.videos.write("new.mp4", b"")
    wait_for(lambda: client.get("/api/videos").json()["total"] == 1 and pauses)
    assert min(pauses) >= 300


def test_a_decomposed_name_is_opened_and_edited_by_its_composed_form(web):
    add_video(web.archive, "cafe\u0301.mp4", ["A dog."])
    client, shot_at = web.client(), {"key": "caf\xe9.mp4", "time_s": 0}
    seen = client.get("/api/shot", params=shot_at).json()["revision"]
    assert client.post("/api/edits", json=shot_at | {"seen": seen, "note": "Paris"}).json()["note"] == "Paris"
