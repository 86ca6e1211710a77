"""People's journeys, in a real Chromium."""

import json
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from pptx import Presentation

from archive.decks import Deck, Slide, save_deck
from tests import needs
from tests.ingest import films
from tests.servers import HOST, TIMEOUT_S, wait_for
from tests.shotscribe.web.helpers import frames_of, store_video
from tests.sidecars import add_video, shot

KEY = "films/<b>Überfahrt #1? 100%.mp4"
COLOURS = {"red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200)}
NOTE_PLAYING = """
window.played = [];
addEventListener("playing", ({ target }) => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.drawImage(target, 0, 0, 1, 1);
  const rgb = [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
  played.push({ time: target.currentTime, src: target.currentSrc, rgb });
  if (sessionStorage.hold && location.pathname === "/video") target.pause();
}, true);
"""

expect.set_options(timeout=TIMEOUT_S * 1000)


@pytest.fixture(scope="module")
def browser():
    needs.program("ffmpeg")
    flags = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--disable-gpu"]
    flags += [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"]
    program = needs.program("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails its test if a script throws, or if the content security policy has to block anything."""
    faults = []
    with browser.new_context(viewport={"width": 1000, "height": 700}, reduced_motion="reduce") as context:
        context.set_default_timeout(TIMEOUT_S * 1000)
        context.add_init_script(NOTE_PLAYING)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield context.new_page()
    assert not faults


def next_played(page):
    """A busy machine hears of it late, so its time tells the shot and not the frame."""
    return wait_for(lambda: page.evaluate("played.shift()"), "the video to play")


def colour_of(played):
    return list(COLOURS)[played["rgb"].index(max(played["rgb"]))]


def coloured_film(path, seconds=4, **options):
    frames = [frame for colour in COLOURS.values() for frame in films.flat(colour, 5 * seconds, (64, 48))]
    films.write(path, frames, rate=5, **options)
    return path


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download(page, click):
    with page.expect_download() as started:
        click()
    return started.value


def search(page, text):
    page.get_by_role("searchbox", name="Search shots").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_search_play_correct_reannotate_and_present(any_web, page, shotscribe, tmp_path):
    takes = [films.take(name, 20) for name in (films.ROCKET, films.CAT, films.COFFEE)]
    films.write(tmp_path / "film.mp4", [frame for take in takes for frame in take], rate=5)
    any_web.archive.videos.write(KEY, (tmp_path / "film.mp4").read_bytes())
    place = SimpleNamespace(folder=tmp_path, env={f"SHOTSCRIBE_{k.upper()}": v for k, v in any_web.roots.items()})
    assert shotscribe(place, "annotate", any_web.roots["videos"], "--stages", "captions").status == 0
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
    again = shotscribe(place, "annotate", any_web.roots["videos"], "--stages", "captions", "--detector", "content")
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

    def downloaded(name):
        page.get_by_text("Download", exact=True).click()
        return download(page, page.get_by_role("link", name=name).click)

    deck = downloaded("PowerPoint with clips")
    assert deck.suggested_filename == "Breakfast & 猫.pptx"
    slides = list(Presentation(str(deck.path())).slides)[-3:]
    assert [slide.shapes.title.text for slide in slides] == ["First, coffee", "Chelsea <i>dozing</i>", "The end"]
    assert [any("video" in each.reltype for each in slide.part.rels.values()) for slide in slides] == [
        True,
        True,
        False,
    ]
    track = json.loads(downloaded("OpenTimelineIO").path().read_text())["tracks"]["children"][0]["children"]
    assert [clip["source_range"]["start_time"]["value"] for clip in track[:2]] == [40, 20]

    page.get_by_role("link", name="Present").click()
    page.wait_for_url("**/present*")
    assert 8 <= next_played(page)["time"] < 12
    page.keyboard.press("ArrowRight")
    expect(page.locator(".slide-view:visible h2")).to_have_text("Chelsea <i>dozing</i>")
    assert 4 <= next_played(page)["time"] < 8
    wait_for(
        lambda: page.locator(".slide-view:visible video").evaluate("v => v.paused && v.currentTime > 7.9"), every_s=1
    )
    assert page.locator(".slide-view:visible video").evaluate("video => video.currentTime") < 8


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


def test_two_people_editing_one_shot_see_each_others_words(web, page):
    add_video(web.archive, "a.mp4", ["A dog."])
    add_video(web.archive, "b.mp4", ["A cat."])
    address, other = web.listen(), page.context.new_page()
    page.goto(f"{address}/review?prefix=b")
    press(page, "Looks right")
    expect(page.get_by_text("Reviewed")).to_be_visible()
    page.goto(f"{address}/review")
    other.goto(f"{address}/video?key=a.mp4")
    for tab, caption in ((page, "A wolf."), (other, "A fox.")):
        press(tab, "Correct")
        tab.get_by_role("textbox", name="Caption").fill(caption)
    other.get_by_label("Note").fill("Filmed at dusk")
    press(other, "Save")
    expect(other.locator("#shot .caption")).to_have_text("A fox.")

    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("A fox.")
    expect(page.get_by_role("textbox", name="Caption")).to_have_value("A wolf.")
    press(page, "Save mine over it")
    expect(page.locator(".review-item .caption")).to_have_text("A wolf.")
    view = web.server.load("a.mp4").video.shots[0]
    assert (view.caption, view.note) == ("A wolf.", "Filmed at dusk")


def test_a_viewer_signs_in_and_finds_nothing_to_change(web, page):
    add_video(web.archive, "a.mp4", ["A dog.", "A cat."])
    save_deck(web.archive, Deck(id="dogs", title="Dogs", slides=[Slide(key="a.mp4", end_s=1, heading="A dog")]))
    name = f"{'a.long.name.' * 4}@example.org"
    token = web.bearer("viewer", name)["Authorization"].split()[1]
    page.set_viewport_size({"width": 320, "height": 640})
    address = web.listen(token="0123456789abcdef")
    page.goto(f"{address}/video?key=a.mp4")
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")
    expect(page.get_by_text(f"Signed in as {name} (viewer)")).to_be_visible()
    page.wait_for_load_state()
    for key in "eal":
        page.keyboard.press(key)
    expect(page.locator("#shot .caption")).to_have_text("A cat.")
    expect(page.get_by_role("button", name="Correct")).to_have_count(0)
    page.goto(f"{address}/decks/dogs")
    expect(page.get_by_label("Heading")).not_to_be_editable()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    press(page, "Sign out")
    page.wait_for_url("**/login")
    page.go_back()
    expect(page.get_by_label("Token")).to_be_visible()


def test_signing_in_and_dropping_a_video_on_a_phone(web, page):
    add_video(web.archive, f"{'long-name-' * 12}.mp4", [shot("A dog.", speech="w" * 200, scene="A long title " * 9)])
    page.set_viewport_size({"width": 320, "height": 640})
    address = web.listen(uploads=True, token="0123456789abcdef")
    page.goto(f"{address}/library")
    page.get_by_label("Token").fill("0123456789abcdef")
    press(page, "Sign in")
    page.wait_for_url("**/library")

    files = page.evaluate_handle("""() => {
      const dragged = new DataTransfer();
      for (const name of ["new #1.mp4", "notes.txt"]) dragged.items.add(new File(["film"], name));
      return dragged;
    }""")
    page.dispatch_event(".drop-zone", "drop", {"dataTransfer": files})
    expect(page.locator(".drop-zone li")).to_contain_text(["Uploaded", "must end like a video's"])
    expect(page.locator(".rows .waiting")).to_contain_text("new #1.mp4")
    for path in ("/library", "/", "/?q=dog", f"/video?key={'long-name-' * 12}.mp4", "/review", "/decks"):
        page.goto(address + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
