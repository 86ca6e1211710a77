"""The video page: its playhead, and what it shows of a video."""

import hashlib
import os

from playwright.sync_api import expect

from tests import needs
from tests.archive.catalogue.helpers import import_csv
from tests.ingest import films
from tests.shotscribe.web.browser.helpers import check_accessibility, colour_of, coloured_film, next_played, press
from tests.shotscribe.web.helpers import store_video
from tests.sidecars import add_video, shot, write_sidecar

IS_IN_VIEW = """item => {
  const { left, right, top, bottom } = item.getBoundingClientRect();
  return [top + 4, bottom - 4].every((y) => item.contains(document.elementFromPoint((left + right) / 2, y)));
}"""


def store_film(web, path, shots, **facts):
    """Store a real film as a.mp4, with these shots."""
    needs.program("ffmpeg")
    stored = store_video(web.archive, "a.mp4", path)
    real = stored.video.model_dump(include={"container", "codec", "width", "height"})
    sidecar = add_video(web.archive, "a.mp4", shots, rate="5/1", **real, **facts)
    sidecar.source = stored.source
    sidecar.source.version = web.archive.videos.stat("a.mp4").version
    sidecar.source.identity = hashlib.sha256(path.read_bytes()).hexdigest()
    write_sidecar(web.archive, sidecar)


def hold_requests(page, pattern):
    """Keep the matching requests waiting, until the returned function is called."""
    held, released = [], []
    page.route(pattern, lambda route: route.continue_() if released else held.append(route))

    def release():
        released.append(True)
        for route in held:
            route.continue_()

    return release


def expect_in_view(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)
    page.wait_for_function(f"selector => ({IS_IN_VIEW})(document.querySelector(selector))", arg=selector)


def test_quick_seeks_all_count_and_saving_a_form_does_not_move_the_page(web, page, tmp_path):
    store_film(web, coloured_film(tmp_path / "a.mp4"), [f"Wall {number}." for number in range(1, 7)])
    page.add_init_script("sessionStorage.hold = true")
    release_film, release_panels = hold_requests(page, "**/media?*"), hold_requests(page, "**/video/shot?*")
    page.goto(f"{web.listen()}/video?key=a.mp4&t=2", wait_until="domcontentloaded")
    expect(page.locator("#board a[aria-current]")).to_contain_text("Wall 2.")

    for key in "llle":
        page.keyboard.press(key)
    release_film()
    release_panels()
    expect(page.locator("#shot h2")).to_have_text("Shot 5")
    expect(page.get_by_role("textbox", name="Caption")).to_have_value("Wall 5.")
    page.wait_for_function("() => document.querySelector('video').currentTime >= 8")

    page.get_by_role("textbox", name="Caption").fill("A blue wall.")
    page.evaluate("played.length = 0")
    page.locator("#board a[data-start='4.0']").click()
    assert colour_of(next_played(page)) == "green"
    expect(page.get_by_role("textbox", name="Caption")).to_have_value("A blue wall.")
    press(page, "Save")
    expect(page.locator("#board a[data-start='8.0']")).to_contain_text("A blue wall.")
    expect(page.locator("#shot h2")).to_have_text("Shot 3")
    expect(page.locator("#board a[aria-current]")).to_contain_text("Wall 3.")


def test_the_storyboard_and_the_transcript_follow_the_video_even_after_a_tap(web, page, screen, tmp_path):
    films.write(tmp_path / "a.mp4", films.flat((90, 90, 90), 5 * 70, (64, 48)), rate=5)
    store_film(web, tmp_path / "a.mp4", [shot(f"Wall {n}.", seconds=1, speech=f"Line {n}.") for n in range(70)])
    page.add_init_script("sessionStorage.hold = true")
    page.goto(f"{web.listen()}/video?key=a.mp4&t=40.5")
    expect_in_view(page, "#board a[aria-current]", "Wall 4")

    line = page.get_by_role("link", name="Line 41.")
    line.tap() if screen == "phone" else line.click()
    page.wait_for_function("() => played.some(({ time }) => time >= 41)")
    page.evaluate(
        "delete sessionStorage.hold; Object.assign(document.querySelector('video'), {playbackRate: 16}).play()"
    )
    expect_in_view(page, "#transcript [aria-current]", "Line 69.")
    expect(page.locator("#shot h2")).to_have_text("Shot 70")
    if screen == "phone":  # where the storyboard scrolls by itself, above the transcript
        page.evaluate("scrollTo(0, 0)")
    expect_in_view(page, "#board a[aria-current]", "Wall 69.")


def test_a_shot_shows_its_timecode_labels_doubt_and_record(web, page, tmp_path):
    shots = [shot("A red wall.", seconds=4), shot("A lawn.", seconds=4, unsure=True, labels=["<dusk>"], speech="Hush")]
    store_film(web, coloured_film(tmp_path / "a.mp4"), [*shots, shot("A sea.", seconds=4)], timecode="10:00:00:00")
    import_csv(web.archive, "key,Title,Rights,Rights\na.mp4,Walls & <b>lawns</b>,cleared,web only\n")
    page.goto(f"{web.listen()}/video?key=a.mp4")
    expect(page.locator("#record dd")).to_have_text(["Walls & <b>lawns</b>", "cleared", "web only"])
    expect(page.locator("#shot .unsure")).to_have_count(0)

    page.keyboard.press("g")
    page.keyboard.type("11000000\n")
    expect(page.get_by_role("alert")).to_contain_text("runs from 10:00:00:00 to 10:00:12:00")
    page.get_by_label("Go to a source timecode").fill("10000510")
    press(page, "Go")
    expect(page.locator("#shot .caption.unsure")).to_have_text("A lawn.")
    expect(page.locator("#shot").get_by_text("Unsure")).to_be_visible()
    expect(page.locator("#shot").get_by_role("link", name="<dusk>")).to_be_visible()
    page.wait_for_function("() => Math.floor(5 * document.querySelector('video').currentTime) === 27")
    assert page.locator("video").evaluate("video => video.paused")
    press(page, "10:00:04:00")
    expect(page.locator(".toast")).to_contain_text("10:00:04:00")
    assert page.evaluate("navigator.clipboard.readText()") == "10:00:04:00"
    check_accessibility(page)

    press(page, "Looks right")
    expect(page.locator("#shot").get_by_text("Approved", exact=True)).to_be_visible()
    expect(page.locator(".unsure")).to_have_count(0)


def test_only_other_content_counts_as_changed(web, page, tmp_path):
    store_film(web, coloured_film(tmp_path / "a.mp4", 1), [shot("A wall.", seconds=3)])
    address, file = f"{web.listen()}/video?key=a.mp4", web.archive.videos.root / "a.mp4"
    os.utime(file, (1e9, 1e9))
    page.goto(address)
    expect(page.locator(".player")).to_be_visible()
    expect(page.locator("main .notice")).to_have_count(0)
    coloured_film(file, 2)
    page.goto(address)
    expect(page.locator("main .notice")).to_contain_text("has changed since it was annotated")
    file.unlink()
    page.goto(address)
    expect(page.locator("main .notice")).to_contain_text("moved or deleted")


def test_an_admin_embargoes_a_video_and_lifts_the_embargo(web, page):
    add_video(web.archive, "a.mp4", ["A dog."])
    page.set_extra_http_headers(web.bearer("admin"))
    editor, address = web.bearer("editor"), f"{web.listen()}/video?key=a.mp4"
    page.goto(address)
    press(page, "Embargo")
    page.get_by_label("Last day").fill("2001-01-01")
    page.get_by_label("Reason").fill("Before <the> trial")
    press(page, "Hide the video")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("is past")
    page.get_by_label("Last day").fill("2999-12-31")
    press(page, "Hide the video")
    expect(page.locator(".embargo")).to_contain_text("until 2999-12-31")
    assert page.request.get(address, headers=editor).status == 404
    page.reload()
    expect(page.locator(".embargo")).to_contain_text("Before <the> trial")
    check_accessibility(page)

    page.once("dialog", lambda question: question.accept())
    press(page, "Lift")
    expect(page.locator(".embargo")).to_have_count(0)
    answer = page.request.get(address, headers=editor)
    assert (answer.status, "data-embargo" in answer.text()) == (200, False)
