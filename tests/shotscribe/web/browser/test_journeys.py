"""People's journeys from page to page."""

import json
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from pptx import Presentation

from tests.ingest import films
from tests.servers import TIMEOUT_S, Nginx, wait_for
from tests.shotscribe.web.browser.helpers import COLOURS, colour_of, coloured_film, download, next_played, press
from tests.shotscribe.web.helpers import frames_of, store_video
from tests.sidecars import add_video, shot

KEY = "films/<b>Überfahrt #1? 100%.mp4"
TOKEN = "0123456789abcdef"
QUICKLY = ("--stages", "captions", "--model", "classic")  # whose words never change


def search(page, text):
    if not page.get_by_role("searchbox", name="Search shots").is_visible():  # a phone's header has no room for it
        with page.expect_navigation():
            page.get_by_role("link", name="Search", exact=True).click()
    page.get_by_role("searchbox", name="Search shots").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.mark.parametrize(("screen", "any_root"), [("phone", "folder"), ("desktop", "s3")], indirect=True)
def test_search_play_correct_reannotate_and_present(any_web, page, shotscribe, tmp_path):
    takes = [films.take(name, 20) for name in (films.ROCKET, films.CAT, films.COFFEE)]
    films.write(tmp_path / "film.mp4", [frame for take in takes for frame in take], rate=5)
    any_web.archive.videos.write(KEY, (tmp_path / "film.mp4").read_bytes())
    place = SimpleNamespace(folder=tmp_path, env={f"SHOTSCRIBE_{k.upper()}": v for k, v in any_web.roots.items()})
    assert shotscribe(place, "annotate", any_web.roots["videos"], *QUICKLY).status == 0
    page.goto(any_web.listen())

    page.evaluate("sessionStorage.hold = true")  # so that a slow machine doesn't play on into the next shot
    search(page, "cat")
    expect(page.locator(".hit mark").first).to_contain_text("cat")
    page.locator(".hit > a").first.click()
    page.wait_for_url("**/video?*")
    assert 4 <= next_played(page)["time"] < 8
    expect(page.locator("#shot h2")).to_have_text("Shot 2")

    page.keyboard.press("e")
    page.get_by_role("textbox", name="Caption").fill("Chelsea <i>dozing</i>")
    page.get_by_label("Tags").fill("pets, tabby")
    press(page, "Save")
    expect(page.locator(".shots a").nth(1)).to_contain_text("Chelsea <i>dozing</i>")
    search(page, "chelsea")
    expect(page.locator(".hit .caption")).to_have_text(["Chelsea <i>dozing</i>"])

    before = any_web.archive.read_sidecar(KEY)
    again = shotscribe(place, "annotate", any_web.roots["videos"], *QUICKLY, "--detector", "content")
    assert again.status == 0
    assert any_web.archive.read_sidecar(KEY).shots[1].id != before.shots[1].id
    any_web.server.index.update(any_web.archive)
    search(page, "tabby")
    expect(page.locator(".hit .caption")).to_have_text(["Chelsea <i>dozing</i>"])

    press(page, "Add to slides")
    page.get_by_label("A new deck's title").fill("Breakfast & 猫")
    press(page, "Create")
    expect(page.locator(".toast")).to_contain_text("Added to")
    search(page, "coffee")
    page.get_by_role("button", name="Add to slides").first.click()
    page.get_by_role("button", name="Breakfast & 猫").click()
    page.get_by_role("link", name="Open").click()
    page.wait_for_url("**/decks/*")
    page.get_by_label("Heading").nth(1).fill("First, coffee")
    page.get_by_label("Move up").nth(1).click()
    press(page, "Add a text slide")
    page.keyboard.type("The end")

    page.get_by_text("Download", exact=True).click()
    deck = download(page, page.get_by_role("link", name="PowerPoint with clips").click)
    assert deck.suggested_filename == "Breakfast & 猫.pptx"
    slides = list(Presentation(str(deck.path())).slides)[-3:]
    assert [slide.shapes.title.text for slide in slides] == ["First, coffee", "Chelsea <i>dozing</i>", "The end"]
    assert [any("video" in each.reltype for each in slide.part.rels.values()) for slide in slides] == [
        True,
        True,
        False,
    ]
    press(page, "For an editor")
    timeline = download(page, page.get_by_role("button", name="OpenTimelineIO").click)
    page.keyboard.press("Escape")
    track = json.loads(timeline.path().read_text())["tracks"]["children"][0]["children"]
    assert [clip["source_range"]["start_time"]["value"] for clip in track[:2]] == [40, 20]

    page.get_by_role("link", name="Present").click()
    page.wait_for_url("**/present*")
    assert 8 <= next_played(page)["time"] < 12
    page.keyboard.press("ArrowRight")
    expect(page.locator(".slide-view:visible h2")).to_have_text("Chelsea <i>dozing</i>")
    wait_for(lambda: 4 <= next_played(page)["time"] < 8)  # the first slide may have stalled, and played again
    wait_for(
        lambda: page.locator(".slide-view:visible video").evaluate("v => v.paused && v.currentTime > 7.9"), every_s=1
    )
    assert page.locator(".slide-view:visible video").evaluate("video => video.currentTime") < 8


@pytest.mark.parametrize("screen", ["desktop"])
def test_what_browsers_cannot_play_is_converted_and_the_page_follows_along(web, page, tmp_path):
    path = coloured_film(tmp_path / "a.ts")
    facts = store_video(web.archive, "a.ts", path).video.model_dump(include={"container", "codec", "width", "height"})
    plans = [shot(f"A {name} wall.", seconds=4, speech=f"Now {name}") for name in COLOURS]
    add_video(web.archive, "a.ts", plans, rate="5/1", **facts)
    page.goto(f"{web.listen()}/video?key=a.ts")

    page.locator(".word", has_text="red").hover()
    expect(page.locator(".attention.on rect")).to_have_attribute("width", "32")
    expect(page.locator("#shot .saliency-map")).to_be_hidden()
    page.get_by_role("switch", name="Saliency").check()
    expect(page.locator("#shot .saliency-map")).to_be_visible()

    page.get_by_role("link", name="Now green").click()
    played = next_played(page)
    assert (colour_of(played), "/media/copy" in played["src"]) == ("green", True)
    expect(page.locator("#transcript [aria-current]")).to_contain_text("Now blue")
    expect(page.locator("#shot .caption")).to_have_text("A blue wall.")
    frames = frames_of(download(page, lambda: press(page, "Clip")).path().read_bytes())
    assert [picture.mean(axis=(0, 1)).argmax() for _, picture in frames] == [2] * 20


@pytest.mark.soak
@pytest.mark.parametrize("screen", ["desktop"])
def test_a_long_video_plays_from_any_shot_before_its_copy_is_ready(web, page, tmp_path):
    store_video(web.archive, "a.mkv", coloured_film(tmp_path / "a.mkv", 40, codec="ffv1"), ["A wall."] * 120)
    address = web.listen()
    busy = threading.Event()
    web.server.copies._copy_pool.submit(busy.wait, TIMEOUT_S)
    page.goto(f"{address}/video?key=a.mkv")

    page.get_by_role("link", name="Next page").click()
    page.locator(".shots a[data-start='80.0']").click()
    played = next_played(page)
    assert (colour_of(played), "start_s=80" in played["src"]) == ("blue", True)
    busy.set()
    whole = wait_for(lambda: page.evaluate("played.find(({ src }) => !src.includes('start_s'))"), "the whole copy")
    assert whole["time"] >= 80
    expect(page.locator(".player .status")).to_be_empty()


@pytest.mark.parametrize("screen", ["phone"])
def test_long_names_fit_the_narrowest_phone(web, page):
    key = f"{'long-name-' * 12}.mp4"
    add_video(web.archive, key, [shot("A dog.", speech="w" * 200, scene="A long title " * 9)])
    page.set_viewport_size({"width": 320, "height": 640})
    address = web.listen(uploads=True)
    web.server.indexing.wait(TIMEOUT_S)
    for path in ("/library", "/", "/?q=dog", f"/video?key={key}", "/review", "/decks"):
        page.goto(address + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path


@pytest.mark.parametrize(("screen", "any_root"), [("phone", "s3")], indirect=True)
def test_signing_in_uploading_to_s3_and_playing_behind_a_tls_proxy(any_web, page, tmp_path, tmp_path_factory):
    film = coloured_film(tmp_path / "a.mp4")
    with Nginx(tmp_path_factory.mktemp("nginx"), any_web.listen(uploads=True, token=TOKEN)).running() as proxy:
        page.goto(f"{proxy.url}/library")
        page.get_by_label("Token").fill(TOKEN)
        press(page, "Sign in")
        page.wait_for_url(f"{proxy.url}/library")

        drag = """(bytes) => {
          const dragged = new DataTransfer();
          for (const name of ["new #1.mp4", "notes.txt"]) dragged.items.add(new File([Uint8Array.from(bytes)], name));
          return dragged;
        }"""
        page.dispatch_event(".drop-zone", "drop", {"dataTransfer": page.evaluate_handle(drag, [*film.read_bytes()])})
        expect(page.locator(".drop-zone li")).to_contain_text(["Uploaded", "must end like a video's"])
        expect(page.locator(".rows .waiting")).to_contain_text("new #1.mp4")
        assert any_web.archive.videos.read("new #1.mp4").data == film.read_bytes()

        store_video(any_web.archive, "new #1.mp4", film, [f"A {name} wall." for name in COLOURS])
        page.goto(f"{proxy.url}/video?key=new%20%231.mp4")
        page.get_by_role("link", name="A blue wall.").click()
        played = next_played(page)
        assert (colour_of(played), played["src"].startswith(f"{proxy.url}/media?")) == ("blue", True)
