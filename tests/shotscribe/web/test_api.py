import io
import json
import re
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from PIL import Image
from skimage import data

from archive.edits import edits_path
from captioner.config import ENCODER
from captioner.inference import Captioner
from tests.archive.search.contract import jpeg
from tests.needs import ROOT
from tests.servers import HOST
from tests.shotscribe.web.helpers import Page
from tests.sidecars import add_video, shot

SHOTS = ["A dog on a beach.", shot("A red bus.", speech="Mind the dog", labels=["<dusk>"]), "A bowl of soup."]


@pytest.fixture
def client(web):
    add_video(web.archive, "news/a.mp4", SHOTS)
    add_video(web.archive, "b.mp4", ["Two dogs in the snow."])
    return web.client()


def edit(client, time_s=2.5, **change):
    seen = client.get("/api/shot", params={"key": "news/a.mp4", "time_s": time_s}).json()["revision"]
    return client.post("/api/edits", json={"key": "news/a.mp4", "time_s": time_s, "seen": seen} | change)


def test_search_and_review_answer_as_the_commands_do(web, client, shotscribe):
    place = SimpleNamespace(folder=web.folder, env={f"SHOTSCRIBE_{k.upper()}": root for k, root in web.roots.items()})
    answer = client.get("/api/search?q=dog&limit=2").json()
    assert len(answer["hits"]) == 2
    assert answer == shotscribe(place, "search", "dog", "--limit", 2, "--json").json
    assert client.get("/api/review").json() == shotscribe(place, "review", "--json").json


def test_filters_and_marks(client):
    def found(**query):
        return [(hit["key"], hit["start_s"]) for hit in client.get("/api/search", params=query).json()["hits"]]

    assert found(q="dog", prefix="b") == [("b.mp4", 0)]
    assert found(q="dog", field="speech") == [("news/a.mp4", 2)]
    assert "no field to search" in client.get("/api/search?q=dog&field=smell").json()["detail"]
    assert client.get("/api/search?q=dog&limit=many").json()["detail"].startswith("limit: ")
    assert "Two <mark>dogs</mark> in the snow." in client.get("/?q=dog&field=").text


def test_where_filters_the_api_and_survives_paging(web):
    panning = [shot("A dog.", attributes={"motion": "pan"})] * 25
    add_video(web.archive, "a.mp4", [shot("A dog."), *panning], assets=False)
    client = web.client()
    hits = client.get("/api/search", params={"where": ["motion=pan", "length>=1"], "limit": 1}).json()["hits"]
    assert [(hit["start_s"], hit["motion"]) for hit in hits] == [(2, "pan")]
    refusal = client.get("/api/search?where=motion=dolly")
    assert (refusal.status_code, "static, pan" in refusal.json()["detail"]) == (400, True)
    (onward,) = [
        each["href"] for _, each in Page(client.get("/?where=motion=pan")).elements if each.get("rel") == "next"
    ]
    assert Page(client.get(onward)).values("button", "data-start") == ["50.0"]


def test_a_still_is_posted_and_the_page_links_to_copies(web):
    (description,) = Captioner.load("classic", "cpu", captions=False).describe([cat := Image.fromarray(data.cat())])
    for key in ("a.mp4", "b.mp4"):
        add_video(
            web.archive, key, [shot("A cat.", vector=description.contents.vector, image=jpeg(cat))], encoder=ENCODER
        )
    client = web.client()
    (hit,) = client.post("/api/search/image", content=jpeg(cat.reduce(2))).json()["hits"]
    assert (hit["key"], [copy["key"] for copy in hit["copies"]]) == ("a.mp4", ["b.mp4"])
    assert "/video?key=b.mp4&t=0.0" in Page(client.get("/?q=cat&field=caption")).values("a", "href")
    for body, message in ((b"", "is not an image"), (jpeg(cat)[:900], "can't be read")):
        refusal = client.post("/api/search/image", content=body)
        assert (refusal.status_code, message in refusal.json()["detail"]) == (400, True)


def test_a_label_is_in_the_shot_and_on_the_page_and_links_to_its_search(client):
    (label,) = client.get("/api/shot?key=news/a.mp4&time_s=3").json()["labels"]
    assert label == {"start_s": 2, "end_s": 4, "text": "<dusk>", "stage": "plugin", "score": None}
    page = Page(client.get("/video?key=news/a.mp4&t=3"))
    (search,) = [href for href in page.values("a", "href") if "field=labels" in href]
    assert "<dusk>" in page.text
    assert "&lt;<mark>dusk</mark>&gt;" in client.get(search).text


def test_any_text_is_a_query(client):
    for text in ("", " ", '"', "dog AND (", "NEAR(a b", "*", "a:b", "\0", "%", "東京", "🐕", "<b>", "dog " * 3000):
        assert isinstance(client.get("/api/search", params={"q": text}).json()["hits"], list)
        assert client.get("/", params={"q": text}).status_code == 200
    assert client.get("/?q=%FF%ED%A0%80&page=99999999999999999999").status_code == 200


def test_search_is_paged(web):
    add_video(web.archive, "a.mp4", [f"A dog number {number}." for number in range(30)], assets=False)
    client = web.client()
    first = Page(client.get("/?q=dog&field=caption"))
    (onward,) = [each["href"] for _, each in first.elements if each.get("rel") == "next"]
    shown = [page.values("button", "data-start") for page in (first, Page(client.get(onward)))]
    assert [len(starts) for starts in shown] == [24, 6]
    assert len({*shown[0], *shown[1]}) == 30


def test_an_edit_is_in_search_pages_and_exports_at_once(client):
    saved = edit(client, caption="A Routemaster.", note="Route 38", tags=["London", " "]).json()
    assert (saved["caption"], saved["corrected"], saved["tags"]) == ("A Routemaster.", True, ["London"])
    assert client.get("/api/search?q=routemaster").json()["hits"][0]["start_s"] == 2
    for path in ("/video", "/api/video", "/api/export/csv"):
        assert "A Routemaster." in client.get(path, params={"key": "news/a.mp4"}).text
    assert "A red bus." not in client.get("/review").text


def test_a_stale_edit_is_shown_what_it_would_overwrite(client):
    seen = client.get("/api/shot?key=news/a.mp4&time_s=2").json()["revision"]
    edit(client, caption="A tram.", author="One")
    refusal = edit(client, caption="A coach.", seen=seen)
    current = refusal.json()["current"]
    assert (refusal.status_code, current["caption"], current["author"]) == (409, "A tram.", "One")
    assert edit(client, caption="A coach.", seen=current["revision"]).json()["caption"] == "A coach."


def test_a_bad_edit_says_what_is_wrong(client):
    assert "1,000 characters" in edit(client, caption="x" * 1001).json()["detail"]
    assert "no shot at 99" in edit(client, 99, caption="x").json()["detail"]
    assert edit(client, captoin="x").json()["detail"].startswith("captoin: ")
    assert edit(client, key="none.mp4").status_code == 404
    for body in ('{"key": "b.mp4", "time_s": NaN, "seen": ""}', '{"key": "\\ud800", "time_s": 0, "seen": ""}', "{"):
        assert client.post("/api/edits", content=body, headers={"Content-Type": "application/json"}).is_client_error


def test_a_manifest_points_at_this_server(client):
    response = client.get("/api/export/iiif?key=news/a.mp4")
    assert response.headers["content-disposition"].endswith("''a.iiif.json")
    assert response.json()["id"] == "http://localhost/api/export/iiif?key=news/a.mp4"
    assert "http://localhost/media?key=news/a.mp4" in json.dumps(response.json())
    assert client.get(re.search(r'http://localhost/assets/[^"]+', response.text)[0]).is_success


def test_a_thumbnail_is_small_and_keeps_its_shape(web):
    Image.new("RGB", (1280, 720)).save(file := io.BytesIO(), "JPEG")
    image = add_video(web.archive, "a.mp4", [shot("A dog.", image=file.getvalue())]).keyframes()[0].image
    assert Image.open(io.BytesIO(web.client().get(f"/{image}?small=1").content)).size == (640, 360)


def test_slides_added_at_once_are_all_kept_and_a_stale_deck_is_refused(client):
    deck = client.post("/api/decks", json={"title": "Dogs"}).json()
    url = f"/api/decks/{deck['id']}"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: client.post(f"{url}/slides", json={"text": str(number)}), range(8)))
    assert sorted(slide["text"] for slide in client.get(url).json()["slides"]) == list("01234567")
    assert client.put(url, json=deck).status_code == 409
    assert client.delete(url, params={"seen": deck["revision"]}).status_code == 409
    assert client.delete(url).status_code == 204
    assert client.get(url).status_code == client.get("/api/decks/..").status_code == 404


def test_a_confirmed_caption_leaves_the_review_list(client):
    assert "A red bus." in client.get("/api/review").text
    saved = edit(client, confirm=True, tags=["red, London"]).json()
    assert (saved["caption"], saved["tags"]) == ("A red bus.", ["red", "London"])
    assert "A red bus." not in client.get("/api/review").text


def test_the_form_names_the_middle_of_its_shot_and_empty_exports_are_not_offered(client):
    page = Page(client.get("/video?key=b.mp4"))
    assert page.values("form", "data-time") == ["1.0"]
    assert "/api/export/subtitles?key=b.mp4" not in page.values("a", "href")


def test_a_deck_flags_a_replaced_video_and_outlives_damaged_files(web, client):
    slides = [{"key": key, "start_s": 0, "end_s": 2} for key in ("b.mp4", "news/a.mp4")]
    deck = client.post("/api/decks", json={"slides": slides}).json()["id"]
    assert "has changed" not in client.get(f"/decks/{deck}").text
    add_video(web.archive, "b.mp4", ["A cat."], version="v2")
    web.archive.annotations.write(edits_path("b.mp4"), b"{")
    web.archive.annotations.write("sidecars/news/a.mp4.json", b"{")

    assert client.get(f"/decks/{deck}").text.count("has changed") == 1
    assert "(video changed)" in client.get(f"/api/decks/{deck}/otio").text
    with zipfile.ZipFile(io.BytesIO(client.get(f"/api/decks/{deck}/pptx?clips=false").content)) as pptx:
        assert b"has changed" in b"".join(pptx.read(name) for name in pptx.namelist())
    half_a_pair = '{"slides": [{"later": "\\ud800"}]}'
    assert client.post("/api/decks", content=half_a_pair, headers={"Content-Type": "application/json"}).is_client_error


def test_a_port_in_use_is_explained(shotscribe, tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        ran = shotscribe(SimpleNamespace(folder=tmp_path, env={}), "serve", "--port", taken.getsockname()[1])
    assert ran.status == 1
    assert "choose another --port" in ran.err


def test_every_route_is_documented(client):
    paths = client.get("/openapi.json").json()["paths"]
    documented = re.findall(r"^\| `([A-Z]+) ([^`?]+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(documented) == {(method.upper(), path) for path in paths for method in paths[path]}
