"""The library page."""

import pytest
from playwright.sync_api import expect

from tests.shotscribe.web.browser.helpers import go_back
from tests.sidecars import add_video


def names(page):
    return page.locator(".rows .name")


def tabs(page):
    return page.get_by_role("navigation", name="States").get_by_role("link")


@pytest.fixture
def library(web):
    for key in ("Tape 10.mp4", "Tape 2.mp4", "tape 01.mp4"):
        web.archive.videos.write(key, b"film")
    add_video(web.archive, "Fe\u0302te du port, tape 3.mp4", ["A boat."])
    return f"{web.listen(uploads=True)}/library"


def test_names_are_in_natural_order_and_the_filter_takes_words_and_any_accents(page, library):
    page.goto(library)
    expect(names(page)).to_have_text(["Fe\u0302te du port, tape 3.mp4", "tape 01.mp4", "Tape 2.mp4", "Tape 10.mp4"])
    expect(tabs(page)).to_have_text(["All 4", "Done 1", "Waiting 3"])
    field = page.get_by_label("Filter by name")
    for typed, shown in (("TAPE fête", ["All 1", "Done 1"]), ("1 tape", ["All 2", "Waiting 2"])):
        field.fill(typed)
        expect(tabs(page)).to_have_text(shown)
    tabs(page).last.click()
    expect(tabs(page).last).to_have_attribute("aria-current", "true")
    go_back(page)
    expect(tabs(page).first).to_have_attribute("aria-current", "true")
    expect(field).to_have_value("1 tape")
    expect(names(page)).to_have_text(["tape 01.mp4", "Tape 10.mp4"])


def test_the_list_updates_around_a_focused_link_and_a_deleted_video_is_uploaded_again(page, web, library):
    page.goto(library)
    key = "Fe\u0302te du port, tape 3.mp4"  # it has a sidecar, and no file
    names(page).first.focus()
    page.locator(".drop-zone input").set_input_files({"name": key, "mimeType": "video/mp4", "buffer": b"film"})
    expect(page.locator(".drop-zone li")).to_contain_text("Uploaded")
    assert web.archive.videos.read(key).data == b"film"
    expect(tabs(page)).to_have_text(["All 4", "Waiting 4"])
    expect(names(page).first).to_be_focused()
