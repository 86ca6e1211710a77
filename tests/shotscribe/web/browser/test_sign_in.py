"""Signing in and out, and what each role sees."""

import httpx2
import pytest
from playwright.sync_api import expect

from archive.access import Accounts, Embargoes, Role
from archive.decks import Deck, Slide, save_deck
from tests.shotscribe.web.browser.helpers import check_accessibility, go_back, jump_back, press
from tests.sidecars import add_video

TOKEN = "0123456789abcdef"

pytestmark = pytest.mark.usefixtures("at_once")


def token_of(web, role, name=None):
    return web.bearer(role, name)["Authorization"].split()[1]


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    with page.expect_navigation():
        press(page, "Sign in")


def test_after_signing_out_back_shows_nothing_and_the_cookie_is_void(web, page):
    add_video(web.archive, "a.mp4", ["An okapi."])
    address = web.listen(token=TOKEN)
    page.goto(f"{address}/video?key=a.mp4")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    check_accessibility(page)
    sign_in(page, TOKEN)
    expect(page.locator("#shot .caption")).to_have_text("An okapi.")
    page.goto(f"{address}/review")
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    with httpx2.Client(base_url=address, cookies=cookies, trust_env=False, timeout=None) as copy:
        assert copy.get("/api/video?key=a.mp4").status_code == 200
        press(page, "Sign out")
        page.wait_for_url("**/login")
        assert copy.get("/api/video?key=a.mp4").status_code == 401

    for earlier in ("review", "video"):
        go_back(page)
        page.wait_for_url(f"**/login?then=/{earlier}*")
        assert "okapi" not in page.content()


def test_a_viewer_finds_nothing_to_change(web, page):
    add_video(web.archive, "a.mp4", ["A dog.", "A cat."])
    save_deck(web.archive, Deck(id="dogs", title="Dogs", slides=[Slide(key="a.mp4", end_s=1, heading="A dog")]))
    name = f"{'a.long.name.' * 4}@example.org"
    token, address = token_of(web, "viewer", name), web.listen(token=TOKEN)
    page.goto(f"{address}/video?key=a.mp4")
    sign_in(page, token)
    expect(page.get_by_text(f"Signed in as {name} (viewer)")).to_be_visible()
    for key in "eal":
        page.keyboard.press(key)
    expect(page.locator("#shot .caption")).to_have_text("A cat.")
    expect(page.get_by_role("button", name="Correct")).to_have_count(0)
    page.goto(f"{address}/decks/dogs")
    expect(page.get_by_label("Heading")).not_to_be_editable()
    check_accessibility(page)


def test_an_editor_who_loses_the_role_or_the_sign_in_keeps_what_they_typed(web, page):
    add_video(web.archive, "a.mp4", ["A dog."])
    token, address = token_of(web, "editor", "Ana"), web.listen(token=TOKEN)
    page.goto(f"{address}/video?key=a.mp4")
    sign_in(page, token)
    press(page, "Correct")
    page.get_by_role("textbox", name="Caption").fill("A wolf.")
    failure = page.locator(".failure")

    Accounts(web.archive).change("Ana", Role.VIEWER)
    press(page, "Save")
    expect(failure).to_contain_text("Ana is a viewer")
    Accounts(web.archive).change("Ana", Role.EDITOR)
    page.context.clear_cookies()
    press(page, "Save")
    expect(failure).to_contain_text("Sign in again in another tab")
    expect(failure).to_be_in_viewport()

    other = page.context.new_page()
    other.goto(address)
    sign_in(other, token)
    other.close()
    press(page, "Save")
    expect(page.locator("#shot .caption")).to_have_text("A wolf.")


def test_only_an_admin_finds_an_embargoed_video(web, page):
    add_video(web.archive, "cow.mp4", ["A cow grazes."])
    add_video(web.archive, "okapi.mp4", ["An okapi grazes."])
    Embargoes(web.archive).add_key("okapi.mp4")
    admin, editor, address = token_of(web, "admin"), token_of(web, "editor"), web.listen(token=TOKEN)
    web.server.indexing.wait(600)
    page.goto(f"{address}/?q=grazes")
    sign_in(page, admin)
    expect(page.locator(".hit")).to_have_count(2)
    page.goto(f"{address}/video?key=okapi.mp4")
    expect(page.locator("#shot .caption")).to_have_text("An okapi grazes.")

    press(page, "Sign out")
    page.wait_for_url("**/login")
    sign_in(page, editor)
    jump_back(page, 2)
    expect(page.get_by_role("heading", name="Nothing is here")).to_be_visible()
    go_back(page)
    expect(page.locator(".hit .caption")).to_have_text(["A cow grazes."])
