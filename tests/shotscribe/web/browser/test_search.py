"""The search page. Only the test that says so loads a model."""

import base64
import io
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from skimage import data

from archive.search import QueryEncoder
from archive.search.weights import MINILM_SCALE
from tests.archive.catalogue.helpers import import_csv
from tests.archive.search.contract import jpeg
from tests.shotscribe.web.browser.helpers import check_accessibility, go_back, press
from tests.sidecars import add_video, shot

CAT, ASTRONAUT = (Image.fromarray(photograph).resize((320, 180)) for photograph in (data.cat(), data.astronaut()))
GIVE_FILE = """([kind, name, text]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(text), (each) => each.charCodeAt(0))], name, { type: "image/jpeg" }));
  const options = { bubbles: true, cancelable: true, dataTransfer: files, clipboardData: files };
  document.body.dispatchEvent(kind === "drop" ? new DragEvent(kind, options) : new ClipboardEvent(kind, options));
}"""


def pixels(image):
    small = np.asarray(image.convert("L").resize((8, 8)), np.float32).ravel()
    return small - small.mean()


def pictured(caption, image, **rest):
    return shot(caption, vector=pixels(image), image=jpeg(image), **rest)


@pytest.fixture
def address(web, monkeypatch):
    """A server whose pictures are compared by their pixels, and whose queries by their words."""
    encoder = QueryEncoder("test", 64, MINILM_SCALE, lambda: lambda texts: np.zeros((1, 64)), lambda: pixels)
    monkeypatch.setattr("shotscribe.searching.encoders.query_encoders", lambda *_, **__: [encoder])
    old, pan = {"colour": "monochrome", "motion": "static"}, {"colour": "colour", "motion": "pan"}
    news = [
        shot("A dog on a quay.", attributes=old, unsure=True),
        pictured("A cat.", CAT, attributes=pan, speech="Here is the mayor", labels=["golden hour", "<indoors>"]),
        shot("A dog in a boat.", attributes=pan),
    ]
    add_video(web.archive, "News/1987/harbour.mp4", news, rate="30000/1001", timecode="10:00:58;00")
    add_video(web.archive, "Newsreel/best.mp4", [pictured("A cat.", CAT), shot("A dog asleep.", attributes=old)])
    add_video(web.archive, "Sce\u0300nes/space.mp4", [pictured("An astronaut.", ASTRONAUT), "A dog in space."])
    rows = "News/1987/harbour.mp4,Harbour festival,Cleared,1987-05-31\nNewsreel/best.mp4,,R&D only,1999"
    import_csv(web.archive, f"key,Title,Rights,Date\n{rows}")
    return web.listen()


def captions(page):
    return page.locator(".hits .caption")


def facet(page, name):
    """The links of one field, with the panel opened on a phone."""
    page.wait_for_load_state()
    if not page.locator("#facets").is_visible():
        press(page, "Filters")
    return page.get_by_role("list", name=name, exact=True).get_by_role("link")


def submit(field, text):
    field.fill(text)
    with field.page.expect_navigation():
        field.press("Enter")


def give_file(page, kind, content, name="still.jpg"):
    page.wait_for_load_state()
    page.evaluate(GIVE_FILE, [kind, name, base64.b64encode(content).decode()])


def test_filters_have_counts_stay_in_the_url_and_are_right_after_back(page, address):
    page.goto(f"{address}/?q=dog")
    expect(facet(page, "Colour")).to_have_text(["monochrome 2", "colour 1"])
    expect(facet(page, "Motion")).to_have_text(["static 2", "pan 1"])
    facet(page, "Rights").filter(has_text="Cleared").click()
    expect(captions(page)).to_have_text(["A dog in a boat.", "A dog on a quay."])
    expect(facet(page, "Colour")).to_have_text(["colour 1", "monochrome 1"])
    expect(facet(page, "Rights")).to_have_text(["Cleared 2", "R&D only 1"])
    expect(facet(page, "Rights").first).to_have_attribute("aria-current", "true")
    check_accessibility(page)

    facet(page, "Rights").last.click()
    expect(captions(page)).to_have_text(["A dog asleep."])
    assert parse_qs(urlsplit(page.url).query) == {"q": ["dog"], "where": ["catalogue.Rights=R&D only"]}
    page.wait_for_load_state()
    page.get_by_label("Where to search").select_option("speech")
    expect(page.get_by_text("No shots match")).to_be_visible()
    go_back(page)
    expect(captions(page)).to_have_text(["A dog asleep."])
    expect(page.get_by_label("Where to search")).to_have_value("")


def test_a_typed_filter_can_be_put_right_and_needs_no_words(page, address):
    page.goto(address)
    page.get_by_role("link", name="browse with filters").click()
    expect(captions(page)).to_have_count(6)
    facet(page, "Date")
    submit(page.get_by_label("Another filter"), "dtae>=1990")
    expect(page.get_by_role("alert")).to_contain_text("dtae")
    page.get_by_role("link", name="Dtae ≥ 1990").click()
    expect(captions(page)).to_have_count(6)
    facet(page, "Date")
    submit(page.get_by_label("Another filter"), "date>=1990")
    expect(captions(page)).to_have_text(["A cat.", "A dog asleep."])


def test_the_folder_filter_takes_whole_names_in_any_case_and_is_never_hidden(page, address):
    page.goto(f"{address}/?q=dog")
    folder = page.get_by_label("Only videos in this folder")
    submit(folder, "news")
    expect(captions(page)).to_have_text(["A dog in a boat.", "A dog on a quay."])
    submit(folder, "scènes/")
    expect(captions(page)).to_have_text(["A dog in space."])
    go_back(page)
    expect(captions(page)).to_have_count(2)
    expect(folder).to_have_value("news")
    submit(page.get_by_role("searchbox"), "")
    expect(captions(page)).to_have_count(3)
    expect(folder).to_have_value("news")

    page.goto(f"{address}/?prefix=Newsr")  # a link from the first release
    expect(captions(page)).to_have_count(2)
    page.get_by_role("link", name="Path starts with: Newsr").click()
    expect(captions(page)).to_have_count(6)


def test_a_hit_shows_its_source_its_copies_and_why_it_matched(page, address):
    page.goto(f"{address}/?q=cat+mayor+golden+festival")
    hit = page.locator(".hit").first
    expect(hit.locator(".title")).to_have_text("Harbour festival")
    expect(hit.locator(".match")).to_have_text(["Said Here is the mayor"])
    expect(hit.locator("mark")).to_have_text(["cat", "mayor", "golden", "festival"])
    expect(hit.get_by_role("list", name="Labels").get_by_role("link")).to_have_text(["golden hour", "<indoors>"])
    press(page, "10:01:00;02")  # drop-frame timecode has no 10:01:00;00
    expect(page.locator(".toast")).to_contain_text("10:01:00;02")
    assert page.evaluate("navigator.clipboard.readText()") == "10:01:00;02"

    hit.get_by_text("Also in 1 other video").click()
    expect(hit.locator(".copies li")).to_have_text(["Newsreel/best.mp4 00:00:00:00"])
    expect(page.locator(".hit:has(.badge:text('Unsure')) .unsure")).to_have_text(["A dog on a quay."])
    expect(page.locator(".unsure")).to_have_css("font-style", "italic")
    check_accessibility(page)
    hit.get_by_role("link", name="golden hour").click()
    expect(captions(page)).to_have_text(["A cat."])


def test_similar_shots_show_the_chosen_one_and_only_controls_that_work(page, address):
    page.goto(f"{address}/?q=mayor&field=speech&subject=true")
    page.get_by_role("link", name="More like this").click()
    expect(page.get_by_role("region", name="Shots like this one")).to_contain_text("Harbour festival")
    expect(page.locator(".hit .source").first).to_have_text("Newsreel/best.mp4")
    expect(page.locator(".filters").locator("select, [role=switch]")).to_have_count(0)
    check_accessibility(page)
    submit(page.get_by_label("Only videos in this folder"), "1987")
    expect(page.get_by_text("No shots match")).to_be_visible()
    submit(page.get_by_role("searchbox"), "boat")
    expect(captions(page)).to_have_text(["A dog in a boat."])
    expect(page.get_by_label("Where to search")).to_be_visible()
    page.get_by_role("link", name="Remove the chosen shot").click()
    expect(page.locator(".example")).to_have_count(0)


def test_a_still_is_dropped_pasted_or_chosen_and_survives_filters_and_back(page, address):
    page.goto(address)
    give_file(page, "drop", b"minutes of the meeting", "notes.jpg")
    expect(page.get_by_role("alert")).to_contain_text("notes.jpg: the picture is not an image")
    give_file(page, "drop", jpeg(ASTRONAUT.reduce(2)))
    expect(captions(page).first).to_have_text("An astronaut.")
    give_file(page, "paste", jpeg(CAT.reduce(2)))
    expect(captions(page).first).to_have_text("A cat.")
    facet(page, "Rights").filter(has_text="R&D").click()
    expect(page.locator(".hit .source")).to_have_text(["Newsreel/best.mp4"])
    go_back(page)
    expect(page.get_by_text("Also in 1 other video")).to_be_visible()
    expect(page.get_by_role("img", name="Your still")).to_be_visible()

    ASTRONAUT.resize((2400, 1350)).save(large := io.BytesIO(), "BMP")  # over the server's limit
    chosen = {"name": "frame.bmp", "mimeType": "image/bmp", "buffer": large.getvalue()}
    page.wait_for_load_state()
    page.get_by_label("Search by a still", exact=True).set_input_files(chosen)
    expect(captions(page).first).to_have_text("An astronaut.")
    page.goto(page.url[:-8])
    expect(page.get_by_role("alert")).to_contain_text("choose the picture again")


@pytest.mark.parametrize("screen", ["desktop"])
def test_the_picture_model_finds_a_still(page, web):
    from captioner.config import ENCODER
    from captioner.inference import Captioner

    described = Captioner.load("classic", "cpu", captions=False).describe([ASTRONAUT, CAT])
    shots = [shot(text, vector=each.contents.vector) for text, each in zip(("One.", "Two."), described, strict=True)]
    add_video(web.archive, "a.mp4", shots, encoder=ENCODER)
    page.goto(web.listen())
    give_file(page, "paste", jpeg(CAT, 50))
    expect(captions(page).first).to_have_text("Two.")
