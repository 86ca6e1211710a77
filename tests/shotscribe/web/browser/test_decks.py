"""Editing a deck, handing it to an editor, and showing it."""

import os

import av
import pytest
from playwright.sync_api import expect

from archive.decks import Deck, Slide, delete_deck, list_decks, read_deck, save_deck
from tests.servers import wait_for
from tests.shotscribe.web.browser.helpers import check_accessibility, coloured_film, download, go_back, press
from tests.shotscribe.web.helpers import store_video
from tests.shotscribe.web.test_decks import add_identified
from tests.sidecars import write_sidecar

SHOWN_COLOUR = """(video) => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.drawImage(video, 0, 0, 1, 1);
  return ["red", "green", "blue"][pen.getImageData(0, 0, 1, 1).data.slice(0, 3).findIndex((value) => value > 150)];
}"""


def open_deck(web, page, *slides, path=""):
    slides = [Slide(heading=slide) if isinstance(slide, str) else slide for slide in slides]
    save_deck(web.archive, Deck(id="talk", title="Talk", slides=slides))
    page.goto(f"{web.listen()}/decks/talk{path}")


def stored(web, field="heading"):
    return [getattr(slide, field) for slide in read_deck(web.archive, "talk").slides]


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def heading(page, number):
    return page.get_by_label("Heading").nth(number)


@pytest.fixture
def film(web, tmp_path):
    """Red, green and blue, for four seconds each."""
    sidecar = store_video(web.archive, "news/a.mp4", coloured_film(tmp_path / "a.mp4"), ["Red.", "Green.", "Blue."])
    sidecar.video.start_timecode, sidecar.video.frame_rate = "10:00:00:00", "25/1"
    write_sidecar(web.archive, sidecar)
    return "news/a.mp4"


def test_a_double_click_removes_one_slide_and_a_failed_save_is_seen_and_loses_nothing(web, page):
    open_deck(web, page, *"ABCDEFGH")
    page.get_by_label("Remove the slide").first.dblclick()
    saved(page)
    assert stored(web) == list("BCDEFGH")
    press(page, "Undo the removal")
    saved(page)
    assert stored(web) == list("ABCDEFGH")

    page.route("**/operations", lambda route: route.abort())
    heading(page, 7).fill("Last")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    page.get_by_label("Move up").last.press("Enter")
    page.unroute("**/operations")
    page.get_by_role("button", name="Try again").press("Enter")
    saved(page)
    assert stored(web) == [*"ABCDEF", "Last", "G"]

    page.get_by_role("link", name="Present").click()
    page.wait_for_url("**/present*")
    go_back(page)
    expect(heading(page, 6)).to_have_value("Last")
    page.wait_for_load_state()
    delete_deck(web.archive, "talk")
    heading(page, 0).fill("Rescued")
    press(page, "Keep mine as a copy")
    expect(page.get_by_label("The deck's title")).to_have_value("Talk (copy)")
    assert list_decks(web.archive)[0].slides[0].heading == "Rescued"


def test_two_tabs_merge_and_only_the_same_text_needs_a_choice(web, page):
    open_deck(web, page, *"ABC")
    other = page.context.new_page()
    other.goto(page.url)
    heading(other, 1).fill("Theirs")
    press(other, "Add a text slide")
    other.keyboard.type("D")
    saved(other)
    heading(page, 0).fill("First ")
    expect(heading(page, 3)).to_have_value("D")
    expect(heading(page, 0)).to_have_value("First ")
    expect(heading(page, 0)).to_be_focused()
    assert stored(web) == ["First", "Theirs", "C", "D"]

    heading(other, 0).fill("Mine")
    conflict = other.locator(".conflict")
    expect(conflict.locator("blockquote")).to_have_text("First")
    expect(conflict).to_be_in_viewport(ratio=0.99)
    check_accessibility(other)
    assert stored(web)[0] == "First"
    press(other, "Keep mine")
    saved(other)
    heading(page, 0).fill("Again")
    press(page, "Take theirs")
    expect(heading(page, 0)).to_have_value("Mine")
    saved(page)

    other.get_by_label("Remove the slide").nth(2).click()
    saved(other)
    heading(page, 2).fill("Kept")
    press(page, "Put it back")
    saved(page)
    assert stored(web) == ["Mine", "Theirs", "Kept", "D"]
    other.evaluate("dispatchEvent(new Event('focus'))")
    expect(heading(other, 2)).to_have_value("Kept")


def test_a_deck_flags_a_deleted_or_replaced_video_and_not_a_touched_one(web, page):
    keys = ["touched.mp4", "replaced.mp4", "deleted.mp4"]
    for key in keys:
        add_identified(web.archive, key, key.encode())
    touched, replaced, deleted = map(web.archive.videos.local_path, keys)
    os.utime(touched, (1, 1))
    replaced.write_bytes(b"REPLACED.MP4")
    deleted.unlink()
    open_deck(web, page, *(Slide(key=key, end_s=2) for key in keys))
    expect(page.locator(".slide .warning:visible")).to_contain_text(["has changed", "no longer in the archive"])
    expect(page.locator(".slide .warning").first).to_be_hidden()
    page.goto(f"{page.url}/present#3")
    expect(page.locator(".slide-view:visible")).to_contain_text("no longer in the archive")


def test_a_slide_is_trimmed_to_the_frame_and_leaves_for_an_editor_with_its_timecode(web, page, film):
    open_deck(web, page, Slide(key=film, start_s=4, end_s=8))
    press(page, "10:00:04:00")
    expect(page.locator(".toast")).to_have_text("Copied 10:00:04:00")
    assert page.evaluate("navigator.clipboard.readText()") == "10:00:04:00"

    def shows(colour):
        wait_for(lambda: page.locator(".trim video").evaluate(SHOWN_COLOUR) == colour, f"a {colour} frame")

    page.get_by_text("Trim", exact=True).click()
    shows("green")
    press(page, "In a frame earlier")
    shows("red")
    page.get_by_label("In a frame earlier").dblclick()
    expect(page.get_by_role("textbox", name="In point")).to_have_value("10:00:03:22")
    out_point = page.get_by_role("textbox", name="Out point")
    out_point.fill("10:00:13:00")
    out_point.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("runs from 10:00:00:00 to 10:00:12:00")
    out_point.fill("10001110")
    out_point.press("Enter")
    expect(page.locator("button.timecode")).to_have_text(["10:00:03:22", "10:00:11:10"])
    expect(out_point).to_have_value("10:00:11:10")
    assert (stored(web, "start_s"), stored(web, "end_s")) == ([3.88], [11.4])
    check_accessibility(page)

    press(page, "For an editor")
    page.get_by_label("Handles").fill("1")
    page.get_by_label("Media folder").fill("Z:\\Our archive")
    for name, file_name, expected in [
        ("EDL", "Talk.edl", "10:00:02:22 10:00:12:00"),
        ("OpenTimelineIO", "Talk.otio", '"value": 900072.0'),
        ("Final Cut Pro 7 XML", "Talk.xml", "<in>72</in>"),
    ]:
        file = download(page, page.get_by_role("button", name=name).click)
        assert file.suggested_filename == file_name
        assert all(text in file.path().read_text() for text in (expected, "/Z:/Our%20archive/news/a.mp4"))

    page.goto(page.url.replace("/decks/talk", f"/video?key={film}&t=4"))
    with av.open(str(download(page, lambda: press(page, "Clip")).path())) as clip:
        assert clip.streams.video[0].metadata["timecode"] == "10:00:04:00"


def test_the_show_fits_long_text_and_goes_on_at_a_click_or_a_space(web, page, film):
    long = {"heading": "A long heading " * 6, "text": "Some words to read. " * 100}
    open_deck(
        web, page, Slide(key=film, end_s=1), Slide(**long), Slide(key=film, end_s=1, **long), "D", path="/present"
    )
    number, slide = page.locator("#slide-number"), page.locator(".slide-view:visible")
    page.mouse.click(*(side / 2 for side in page.viewport_size.values()))
    for expected in ("2 / 4", "3 / 4"):
        expect(number).to_have_text(expected)
        expect(slide.locator("h2")).to_be_in_viewport(ratio=0.99)
        if page.viewport_size["width"] < 400:  # where it is too long for the smallest type, and scrolls
            slide.evaluate("slide => slide.scrollTo(0, slide.scrollHeight)")
        text, area = slide.locator(".multiline").bounding_box(), slide.bounding_box()
        assert text["y"] + text["height"] <= area["y"] + area["height"] + 1
        press(page, "Next slide")
    press(page, "Previous slide")
    check_accessibility(page)
    page.keyboard.press("Space")
    expect(number).to_have_text("4 / 4")
    page.get_by_label("Previous slide").press("Enter")
    page.keyboard.press("Space")
    expect(number).to_have_text("4 / 4")
