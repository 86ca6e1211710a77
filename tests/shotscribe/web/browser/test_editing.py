"""Correcting, approving and reviewing, with other people and the worker at work too."""

from playwright.sync_api import expect

from archive.annotated import read_video
from archive.transcript_edits import correct_line
from tests.shotscribe.web.browser.helpers import check_accessibility, press
from tests.sidecars import add_video, edit, shot


def stored(web):
    return read_video(web.archive, "a.mp4")


def test_a_conflict_shows_both_versions_and_only_a_choice_ends_it(web, page):
    add_video(web.archive, "a.mp4", [shot("A dog.", seconds=4)])
    page.goto(f"{web.listen()}/video?key=a.mp4")
    caption, conflict = page.get_by_role("textbox", name="Caption"), page.get_by_role("dialog")
    press(page, "Correct")
    caption.fill("A wolf.")
    edit(web.archive, "a.mp4", 0, caption="A fox.", note="At dusk", author="Ana")

    caption.press("Enter")
    for text in ("Ana changed this shot", "A fox.", "A wolf.", "Save mine over it", "Discard mine"):
        expect(conflict.get_by_text(text)).to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    conflict.get_by_text("Discard mine").hover()
    page.mouse.down(click_count=2)  # the end of a double click that began on Save
    page.mouse.up(click_count=2)
    check_accessibility(page)
    press(page, "Keep editing")
    expect(page.locator("#shot [type=submit]")).to_have_attribute("aria-busy", "false")
    caption.press("Enter")
    expect(conflict).to_be_visible()
    assert stored(web).shots[0].caption == "A fox."
    press(page, "Save mine over it")
    expect(page.locator("#shot .caption")).to_have_text("A wolf.")
    assert stored(web).shots[0].note == "At dusk"

    press(page, "Correct")
    caption.fill("A jackal.")
    add_video(web.archive, "a.mp4", [shot("A cat.", seconds=1), shot("A dog.", seconds=3)])
    press(page, "Save")
    expect(conflict.get_by_role("heading", level=2)).to_have_text("This video was cut anew while you were editing")
    press(page, "Discard mine")
    expect(page.locator("#shot .caption")).to_have_text("A cat.")
    expect(page.locator("#board a")).to_have_count(2)
    page.keyboard.press("l")
    expect(page.locator("#shot .caption")).to_have_text("A wolf.")


def test_a_line_is_corrected_through_a_failure_and_a_conflict_and_given_back(web, page):
    add_video(web.archive, "a.mp4", [shot("A dog.", speech="Good morning"), shot("A bus.", speech="All a board")])
    page.goto(f"{web.listen()}/video?key=a.mp4")
    text, line = page.get_by_role("textbox", name="The line at 0:02"), page.locator("#transcript li").nth(1)
    press(page, "Edit the line at 0:02")
    expect(text).to_have_value("All a board")
    text.fill("All <aboard>")
    page.route("**/api/transcript", lambda route: route.abort(), times=1)
    text.press("Enter")
    expect(page.locator("#transcript").get_by_role("alert")).to_be_in_viewport()

    correct_line(web.archive, "a.mp4", 2, "All abroad", seen=stored(web).transcript[1].revision, author="Ana")
    text.press("Enter")
    expect(page.get_by_role("dialog").locator("dd")).to_have_text(["All abroad", "All <aboard>"])
    press(page, "Save mine over it")
    expect(line).to_contain_text("All <aboard>")
    expect(line.get_by_role("button")).to_be_focused()
    press(page, "Edit the line at 0:02")
    text.fill("")
    press(page, "Save")
    expect(line).to_contain_text("All a board")


def test_next_skips_nothing_as_approvals_shrink_the_review_list(web, page, monkeypatch):
    monkeypatch.setattr("shotscribe.web.pages.review.HITS_PER_PAGE", 2)
    first = shot("Dog 0.", confidence=0.05, unsure=True, labels=["dusk"], more_keyframes=[shot("A kennel.")])
    shots = [first, *(shot(f"Dog {number}.", confidence=number / 10) for number in range(1, 5))]
    add_video(web.archive, "a.mp4", shots, timecode="10:00:00:00")
    address, rows = web.listen(), page.locator(".review-item")
    page.goto(f"{address}/review")
    expect(rows.locator(".caption.unsure")).to_have_text(["Dog 0."])
    expect(rows.locator(".timecode")).to_have_text(["10:00:00:00", "10:00:02:00"])
    expect(rows.first.get_by_role("list", name="Labels")).to_have_text("dusk")
    check_accessibility(page)

    for row in rows.all():
        row.get_by_role("button", name="Looks right").click()
        expect(row.get_by_text("Reviewed")).to_be_visible()
    rows.last.get_by_role("button", name="Undo").click()
    expect(rows.last.get_by_text("Reviewed")).to_be_hidden()
    page.get_by_role("link", name="Next").click()
    expect(rows.locator(".caption")).to_have_text(["Dog 2.", "Dog 3."])
    page.get_by_role("link", name="Top of the list").click()
    expect(rows.locator(".caption")).to_have_text(["Dog 1.", "Dog 2."])

    assert [(view.approved, view.corrected) for view in stored(web).shots[:2]] == [(True, False), (False, False)]
    page.goto(f"{address}/video?key=a.mp4")
    expect(page.locator("#shot .details")).to_contain_text("A kennel.")


def test_the_review_list_shows_whichever_version_was_chosen(web, page):
    add_video(web.archive, "a.mp4", ["A dog."])
    page.goto(f"{web.listen()}/review")
    for theirs, choice, kept in (("A fox.", "Discard mine", "A fox."), ("A jackal.", "Save mine over it", "A wolf.")):
        press(page, "Correct")
        page.get_by_role("textbox", name="Caption").fill("A wolf.")
        edit(web.archive, "a.mp4", 0, caption=theirs)
        press(page, "Save")
        press(page, choice)
        expect(page.locator(".review-item .caption")).to_have_text(kept)
        expect(page.get_by_text("Reviewed")).to_be_visible()
