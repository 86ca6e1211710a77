"""What all pages share: the save controller, timecodes, Back and accessibility."""

from playwright.sync_api import expect

from archive.decks import Deck, save_deck
from tests.shotscribe.web.browser.helpers import check_accessibility, go_back, press
from tests.sidecars import add_video, shot

# A saver whose requests end only when the test says so, and a form that is taller than the window.
SET_UP_SAVER = """async () => {
  const { Saver } = await import("/static/js/saving.js");
  const main = document.querySelector("main");
  main.innerHTML = `<output></output><form><button type="button">Send</button>${"<br>".repeat(80)}</form>`;
  window.saver = new Saver({ status: main.querySelector("output") });
  window.sent = [];
  window.request = (name) => () => new Promise((succeed, fail) => {
    sent.push(name);
    Object.assign(window, { succeed, fail });
  });
  main.querySelector("button").onclick = ({ target }) => saver.submit(target, request("form"));
}"""
WARNS_ON_LEAVING = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"


def test_saves_go_one_at_a_time_and_a_failure_stays_in_sight(web, page):
    page.goto(f"{web.listen()}/decks")
    page.evaluate(SET_UP_SAVER)
    status, failure = page.locator("output"), page.get_by_role("alert")

    page.get_by_role("button", name="Send").dblclick()
    assert (page.evaluate("sent.splice(0)"), page.evaluate(WARNS_ON_LEAVING)) == (["form"], True)
    page.evaluate("fail(new Error('The disk is full.'))")
    expect(page.locator("form").get_by_role("alert")).to_be_in_viewport(ratio=1)
    press(page, "Send")
    page.evaluate("sent.splice(0), succeed()")
    expect(status).to_have_text("Saved")
    expect(failure).to_have_count(0)

    page.evaluate("""() => {
      saver.enqueue(request("move"));
      for (const text of ["D", "Dogs"]) saver.enqueueSoon("title", request(text));
      saver.enqueue(request("remove"));
      fail(new Error("The disk is full."));
    }""")
    expect(failure).to_contain_text("The disk is full.")
    expect(failure).to_be_in_viewport(ratio=1)
    expect(status).to_have_text("Not saved")
    assert (page.evaluate("sent"), page.evaluate(WARNS_ON_LEAVING)) == (["move"], True)
    press(page, "Try again")
    for _ in range(3):
        page.evaluate("succeed()")
    expect(status).to_have_text("Saved")
    assert page.evaluate("sent") == ["move", "move", "Dogs", "remove"]
    assert (failure.count(), page.evaluate(WARNS_ON_LEAVING)) == (0, False)


def test_a_timecode_is_copied_even_without_the_clipboards_api(web, page):
    add_video(web.archive, "a.mp4", ["A dog.", "A cat."], timecode="10:00:00:00")
    address = web.listen()
    page.goto(f"{address}/?q=cat")
    press(page, "10:00:02:00")
    expect(page.locator(".toast")).to_have_text("Copied 10:00:02:00")
    assert page.evaluate("navigator.clipboard.readText()") == "10:00:02:00"

    page.goto(f"{address}/?q=dog")
    page.evaluate("window.real = navigator.clipboard; delete Navigator.prototype.clipboard")  # as over plain http
    press(page, "10:00:00:00")
    assert page.evaluate("real.readText()") == "10:00:00:00"


def test_back_shows_what_the_server_has_now(web, page):
    address = web.listen()
    page.goto(f"{address}/decks")
    page.locator("main input").fill("Half a title")
    page.get_by_role("link", name="API").click()
    page.wait_for_url("**/docs")
    save_deck(web.archive, Deck(id="dogs", title="Made meanwhile"))
    go_back(page)
    expect(page.get_by_text("Made meanwhile")).to_be_visible()
    page.wait_for_load_state()
    expect(page.locator("main input")).to_have_value("")

    save_deck(web.archive, Deck(id="cats", title="Made later"))
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")  # as Safari restores it
    expect(page.get_by_text("Made later")).to_be_visible()


def test_the_plain_pages_are_accessible_in_light_and_dark(web, page, screen):
    add_video(web.archive, "a.mp4", [shot("A dog.", concepts={"dog": (0.9, 0.8)})])
    address = web.listen(uploads=True)
    page.request.get(f"{address}/api/search?q=dog")  # which waits for the index
    page.emulate_media(color_scheme="dark" if screen == "phone" else "light")
    for path in ("/", "/library", "/nowhere", "/docs"):
        page.goto(address + path)
        if path == "/docs":  # its entries are alike, and axe takes seconds over all of them
            page.locator("summary").first.click()
            page.evaluate("document.querySelectorAll('.api-entry:nth-of-type(n+3)').forEach((each) => each.remove())")
        check_accessibility(page)
