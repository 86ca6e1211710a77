from types import SimpleNamespace

import pytest

from archive import layout
from shotscribe.web.state import Limits
from tests.shotscribe.web.helpers import AS_BROWSER, Page
from tests.sidecars import add_video, make_sidecar, write_sidecar

TOKEN = "a long and secret tökén"
DECK = {"title": "Dogs"}


def test_only_loopback_names_are_answered_without_a_token(web):
    client = web.client()
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:8000", "[::1]:8000"):
        assert client.get("/api/decks", headers={"Host": host}).status_code == 200
    for host in ("rebound.test", "localhost.test", "127.0.0.1.test:8000", "a@localhost", "localhost:1@a.test", ""):
        assert client.get("/api/decks", headers={"Host": host}).status_code == 421


def test_a_token_closes_every_route_but_the_login(web):
    sidecar = add_video(web.archive, "a.mp4", ["A dog."])
    client = web.client(token="0123456789abcdef")
    paths = ["/", "/library", "/video?key=a.mp4", "/docs", "/openapi.json", f"/{sidecar.keyframes()[0].image}"]
    for path in [*paths, "/api/videos"]:
        assert client.get(path).status_code == 401
        assert client.get(path, headers={"Authorization": "Bearer 0123456789abcdeg"}).status_code == 401
        assert client.get(path, headers={"Authorization": "Bearer 0123456789abcdef", "Host": "a.test"}).is_success
    for path, operations in client.app.openapi()["paths"].items():
        assert {client.request(method, path).status_code for method in operations} == {401}
    assert all(client.get(path).is_success for path in ("/login", "/healthz", "/static/css/base.css"))


def test_signing_in_leads_back_to_the_page_and_nowhere_else(web):
    client = web.client(token=TOKEN)
    (login_url,) = Page(client.get("/library?name=a%26b", headers=AS_BROWSER)).values("form", "action")
    assert "That is not the token" in client.post(login_url, data={"token": "wrong"}).text

    entered = client.post(login_url, data={"token": f" {TOKEN}\n"})
    assert (entered.status_code, entered.url) == (200, "http://localhost/library?name=a%26b")
    cookie = entered.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "secret" not in cookie
    for then in ("//other.test", "/\\other.test", "/\t/other.test", "https://other.test"):
        sent_on = client.post("/login", params={"then": then}, data={"token": TOKEN}, follow_redirects=False)
        assert sent_on.headers["location"] == "/"
    client.post("/logout")
    assert client.get("/api/decks").status_code == 401


@pytest.mark.parametrize("token", ["", "short"])
def test_another_address_needs_a_token(shotscribe, tmp_path, monkeypatch, token):
    monkeypatch.setattr("shotscribe.cli.serve._listen", lambda *_: pytest.fail("it went on to listen"))
    ran = shotscribe(SimpleNamespace(folder=tmp_path, env={}), "serve", "--host", "0.0.0.0", SHOTSCRIBE_TOKEN=token)
    assert ran.status == 2
    assert "SHOTSCRIBE_TOKEN" in ran.err


def test_other_sites_cannot_write(web):
    client = web.client(uploads=True)
    foreign = [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}]
    foreign += [{"Origin": "http://other.test"}, {"Origin": "http://localhost:9"}]
    for path, operations in client.app.openapi()["paths"].items():
        for method in operations.keys() - {"get"}:
            assert {client.request(method, path, json=DECK, headers=each).status_code for each in foreign} == {403}
    assert client.get("/api/decks").json() == {"decks": []}
    for own in ({"Sec-Fetch-Site": "same-origin"}, {"Origin": "http://localhost"}, {}):
        assert client.post("/api/decks", json=DECK, headers=own).status_code == 201


def test_a_huge_request_is_refused(web):
    client = web.client()
    assert client.post("/api/decks", content=bytes(9 << 20)).status_code == 413
    assert client.post("/api/decks", content=iter([b"{}"])).status_code == 413


def test_only_pictures_and_annotated_videos_are_served(any_web):
    archive = any_web.archive
    sidecar = add_video(archive, "a.mp4", ["A dog."])
    archive.videos.write("notes.txt", b"private")
    archive.videos.write("waiting.mp4", b"private")
    archive.annotations.write("private.jpg", b"private")
    archive.annotations.write(folder := f"{layout.assets('a.mp4')}v1/notes.html", b"private")
    client = any_web.client()

    assert client.get(f"/{sidecar.keyframes()[0].image}").headers["content-type"] == "image/jpeg"
    climbs = [f"/{layout.assets('a.mp4')}%2E%2E/%2E%2E/private.jpg", "/assets/..%2Fsidecars/a.mp4.json"]
    for path in (f"/{folder}", *climbs, "/sidecars/a.mp4.json", "/static/%2E%2E/app.py"):
        assert client.get(path).status_code == 404
    for key in ("notes.txt", "waiting.mp4", "../annotations/private.jpg", "../sidecars/a.mp4", "/a.mp4", "a\0", ""):
        for path in ("/media", "/video", "/poster", "/api/video", "/api/export/csv", "/media/copy"):
            assert client.get(path, params={"key": key}).status_code == 404, (path, key)


def test_neither_a_link_nor_a_sidecar_leads_out_of_the_roots(web, tmp_path):
    (outside := tmp_path / "outside.mp4").write_bytes(b"private")
    linked = add_video(web.archive, "linked.mp4", ["A dog."])
    web.archive.videos.root.mkdir()
    (web.archive.videos.root / "linked.mp4").symlink_to(outside)
    (image := web.archive.annotations.root / linked.keyframes()[0].image).unlink()
    image.symlink_to(outside)
    elsewhere = add_video(web.archive, "outside.mp4", ["A cat."])
    elsewhere.source.uri, elsewhere.shots[0].keyframes[0].image = outside.as_uri(), "../../outside.mp4"
    write_sidecar(web.archive, elsewhere)
    client = web.client()

    for key in ("linked.mp4", "outside.mp4"):
        assert {client.get(path, params={"key": key}).status_code for path in ("/media", "/poster")} == {404}
        assert client.post("/api/clips", json={"key": key}).status_code == 409
    assert "behind a link" in client.get("/video?key=linked.mp4").text


def test_uploads_are_off_until_turned_on(web):
    assert web.client().put("/api/upload?name=a.mp4", content=b"film").status_code == 403
    assert not list(web.archive.videos.list())


def test_an_upload_is_limited_and_replaces_nothing(any_web):
    write_sidecar(any_web.archive, make_sidecar("elsewhere.mp4", ["A dog."], uri="file:///other/elsewhere.mp4"))
    client = any_web.client(uploads=True, limits=Limits(upload_bytes=10))

    def upload(name, content=b"film"):
        return client.put("/api/upload", params={"name": name}, content=content).status_code

    assert upload("東京 #1?.MXF") == 201
    assert upload("東京 #1?.MXF", b"another") == upload("elsewhere.mp4") == 409
    assert upload("big.mp4", bytes(11)) == upload("big.mp4", iter([bytes(6), bytes(6)])) == 413
    names = ("../a.mp4", "a/b.mp4", "a\\b.mp4", ".a.mp4", "a.html", "a\n.mp4", "", "é" * 130 + ".mp4")
    assert {upload(name) for name in names} == {upload("empty.mp4", b"")} == {400}
    assert [entry.key for entry in any_web.archive.videos.list()] == ["東京 #1?.MXF"]
    assert any_web.archive.videos.read("東京 #1?.MXF").data == b"film"
    assert not list((any_web.folder / "scratch").iterdir())
