"""Walks every route. A new route fails here until it is listed with what it may show, and who may use it."""

import io
import zipfile
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from fastapi.routing import iter_route_contexts

from archive import layout
from archive.access import Embargoes
from archive.changes import record_change
from archive.decks import Deck, Slide, save_deck
from shotscribe.web.guard import get_guard
from shotscribe.web.security import PUBLIC_PATHS
from shotscribe.web.users import require_editor
from tests import needs
from tests.archive.catalogue.helpers import import_csv
from tests.clips import clip
from tests.shotscribe.web.conftest import WebFixture
from tests.shotscribe.web.helpers import store_video, wait_until_prepared
from tests.sidecars import add_video, spoken, write_sidecar

KEY, ABSENT = "vault/okapi.mp4", "vault/tapir.mp4"
TRACES = (b"okapi", layout.digest(KEY).encode())  # in its key, caption, speech and slide; in its pictures' paths
SPAN = {"start_s": 0, "end_s": 0.2}

# These give nothing of any video.
WITHOUT_VIDEOS = {
    *("GET /login", "POST /login", "GET /login/oidc", "GET /login/oidc/callback", "POST /logout", "GET /healthz"),
    *("GET /docs", "GET /openapi.json", "HEAD /openapi.json", "MOUNT /static"),
}
# These take the key in the query string.
BY_KEY = {
    "GET /api/video": "/api/video?",
    "GET /api/shot": "/api/shot?time_s=0&",
    "GET /api/timecode": "/api/timecode?timecode=00000000&",
    "GET /api/transcript": "/api/transcript?",
    "GET /api/export/{format}": "/api/export/csv?",
    "GET /media": "/media?",
    "HEAD /media": "/media?",
    "GET /media/copy": "/media/copy?start_s=0&end_s=0.2&",
    "HEAD /media/copy": "/media/copy?start_s=0&end_s=0.2&",
    "GET /poster": "/poster?",
    "GET /video": "/video?",
    "GET /video/{part}": "/video/shot?",
}
# These take it in the body, beside these fields.
BY_BODY = {
    "POST /api/playback": SPAN,
    "POST /api/clips": SPAN,
    "POST /api/edits": {"time_s": 0, "seen": ""},
    "POST /api/transcript": {"time_s": 0, "seen": "", "text": "An okapi speaks"},
}
# These list several videos.
LISTS = {
    "GET /": ["/", "/?q=grazes", "/?where=length>=0"],
    "GET /review": ["/review"],
    "GET /library": ["/library"],
    "GET /library/shelf": ["/library/shelf?name=vault"],
    "GET /api/search": ["/api/search?q=grazes", "/api/search?where=length>=0"],
    "GET /api/search/fields": ["/api/search/fields"],
    "GET /api/review": ["/api/review"],
    "GET /api/videos": ["/api/videos"],
    "GET /api/changes": ["/api/changes"],
    "GET /decks": ["/decks"],
    "GET /decks/{deck_id}": ["/decks/zoo"],
    "GET /decks/{deck_id}/slides": ["/decks/zoo/slides"],
    "GET /decks/{deck_id}/present": ["/decks/zoo/present"],
    "GET /api/decks/{deck_id}": ["/api/decks/zoo"],
    "GET /api/decks/{deck_id}/{format}": [
        f"/api/decks/zoo/{end}" for end in ("otio", "edl", "fcpxml", "pptx?clips=false")
    ],
}
# These have tests of their own, here or in test_embargo.py.
OTHERS = {
    "POST /api/search/still",
    *("GET /api/embargoes", "POST /api/embargoes", "DELETE /api/embargoes"),
    *("GET /assets/{path:path}", "POST /api/search/image", "PUT /api/upload", "GET /api/decks", "POST /api/decks"),
    *("PUT /api/decks/{deck_id}", "DELETE /api/decks/{deck_id}", "POST /api/decks/{deck_id}/slides"),
    "POST /api/decks/{deck_id}/operations",
}
READ_ONLY_POSTS = {"POST /api/playback", "POST /api/clips", "POST /api/search/image", "POST /api/search/still"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An open server with a visible and an embargoed video, whose clip has been cut, and a user of each kind."""
    needs.program("ffmpeg")
    folder = tmp_path_factory.mktemp("routes")
    (folder / "clip.mp4").write_bytes(clip())
    with ExitStack() as stack:
        web = WebFixture(folder / "root", folder, stack)
        sidecar = store_video(web.archive, KEY, folder / "clip.mp4", ["An okapi grazes."])
        sidecar.transcript = [spoken("An okapi speaks", 0, 0.4)]
        write_sidecar(web.archive, sidecar)
        add_video(web.archive, "vault/cow.mp4", ["A cow grazes."])
        slides = [Slide(key=KEY, heading="An okapi", **SPAN), Slide(key="vault/cow.mp4", **SPAN)]
        save_deck(web.archive, Deck(id="zoo", title="Zoo", slides=slides))
        import_csv(web.archive, f"key,Animal\n{KEY},okapi")
        record_change(web.archive, "annotated", KEY)
        Embargoes(web.archive).add_key(KEY)
        admin, others = web.bearer("admin"), [{}, web.bearer("editor"), web.bearer("viewer")]
        client = web.client(uploads=True)
        client.headers.update(admin)
        assert wait_until_prepared(client, "/api/clips", key=KEY, **SPAN).is_success
        del client.headers["Authorization"]
        yield SimpleNamespace(web=web, client=client, admin=admin, others=others, sidecar=sidecar)


def routes(app):
    found = iter_route_contexts(app.routes)
    return {f"{method} {route.path}": route for route in found for method in route.methods or ["MOUNT"]}


def depends_on(dependant, function):
    return any(each.call is function or depends_on(each, function) for each in dependant.dependencies)


def shows_it(response):
    data = response.content
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            data = b"".join(map(package.read, package.namelist()))
    return any(trace in data for trace in TRACES)


def test_every_route_is_listed_here_and_takes_the_guard(site):
    found = routes(site.client.app)
    assert found.keys() == {*WITHOUT_VIDEOS, *BY_KEY, *BY_BODY, *LISTS, *OTHERS}
    assert [name for name in found.keys() - WITHOUT_VIDEOS if not depends_on(found[name].dependant, get_guard)] == []
    assert {name for name, route in found.items() if PUBLIC_PATHS.fullmatch(route.path)} <= WITHOUT_VIDEOS


def test_a_viewer_can_use_no_route_that_writes(site):
    for name, route in routes(site.client.app).items():
        method = name.split()[0]
        if method not in ("GET", "HEAD") and name not in WITHOUT_VIDEOS | READ_ONLY_POSTS:
            assert depends_on(route.dependant, require_editor), name
            answer = site.client.request(method, route.path.format(deck_id="zoo"), json={}, headers=site.others[-1])
            assert (answer.status_code, "viewer" in answer.text) == (403, True), name


@pytest.mark.parametrize("name", [*BY_KEY, *BY_BODY])
def test_an_embargoed_video_answers_as_one_that_does_not_exist(site, name):
    method, path = name.split()

    def ask(key, headers):
        if name in BY_KEY:
            return site.client.request(method, f"{BY_KEY[name]}key={key}", headers=headers)
        return site.client.request(method, path, json={"key": key} | BY_BODY[name], headers=headers)

    assert ask(KEY, site.admin).status_code == 200
    for headers in site.others:
        hidden, absent = ask(KEY, headers), ask(ABSENT, headers)
        assert hidden.status_code == absent.status_code in (403, 404)
        assert hidden.text == absent.text.replace(ABSENT, KEY)


@pytest.mark.parametrize("url", [url for urls in LISTS.values() for url in urls])
def test_lists_omit_an_embargoed_video(site, url):
    assert shows_it(site.client.get(url, headers=site.admin))
    for headers in site.others:
        answer = site.client.get(url, headers=headers)
        assert (answer.status_code, shows_it(answer)) == (200, False)


def test_its_pictures_are_gone_even_for_a_browser_that_has_them(site):
    keyframe = site.sidecar.keyframes()[0]
    for url in (f"/{keyframe.image}", f"/{keyframe.image}?small=1", f"/{keyframe.saliency.map}"):
        shown = site.client.get(url, headers=site.admin)
        assert shown.headers["cache-control"] == "private, max-age=15"
        cached = {"If-None-Match": shown.headers["etag"]}
        assert site.client.get(url, headers=site.admin | cached).status_code == 304
        assert {site.client.get(url, headers=headers | cached).status_code for headers in site.others} == {404}


def test_counts_leave_it_out(site):
    for headers, count, text in ((site.admin, 2, "2 shots in 2 videos"), ({}, 1, "1 shot in 1 video")):
        listed = site.client.get("/api/videos", headers=headers).json()
        assert listed["total"] == sum(listed["counts"].values()) == count
        assert text in site.client.get("/", headers=headers).text
        assert site.client.get("/api/decks", headers=headers).json()["decks"][0]["slides"] == count


def test_an_upload_does_not_say_what_holds_a_name(site):
    add_video(site.web.archive, "taken.mp4", ["A dog."])
    Embargoes(site.web.archive).add_key("taken.mp4")
    site.web.archive.videos.write("public.mp4", b"film")
    hidden, visible = (site.client.put(f"/api/upload?name={name}.mp4", content=b"a") for name in ("taken", "public"))
    assert (hidden.status_code, hidden.text) == (409, visible.text)
    assert "video" not in hidden.text
    for name, status in ("taken.mov", 409), ("taken.de.mov", 409), ("taken.old.mov", 201):  # taken.srt, taken.de.srt
        assert site.client.put(f"/api/upload?name={name}", content=b"a").status_code == status
