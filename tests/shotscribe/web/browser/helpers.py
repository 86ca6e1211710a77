"""What people do in a browser, and checks that hold for every page."""

from functools import cache
from importlib.resources import files

from tests.ingest import films
from tests.servers import wait_for
from tests.shotscribe.web.browser.conftest import PATIENCE_MS

COLOURS = {"red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200)}
# The videos are the archive's own, and many have no speech to subtitle.
RUN_AXE = """async () => {
  const options = { preload: false, resultTypes: ["violations"], rules: { "video-caption": { enabled: false } } };
  const { violations } = await axe.run(options);
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}"""


def check_accessibility(page):
    """Fail if axe-core finds a violation of WCAG or of its best practices, or if the page scrolls sideways."""
    page.wait_for_load_state()
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe_source())
    violations = page.evaluate(RUN_AXE)
    assert not violations, "\n".join([page.url, *violations])
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url


@cache
def _axe_source():
    return (files("axe_playwright_python") / "axe.min.js").read_text()


def next_played(page):
    """The `time`, `src` and `rgb` at which a video next began to play. The time tells the shot, not the frame."""
    return wait_for(lambda: page.evaluate("played.shift()"), "the video to play", PATIENCE_MS / 1000)


def colour_of(played):
    return list(COLOURS)[played["rgb"].index(max(played["rgb"]))]


def coloured_film(path, seconds=4, **options):
    """Write a film of a red, a green and a blue shot."""
    frames = [frame for colour in COLOURS.values() for frame in films.flat(colour, 5 * seconds, (64, 48))]
    films.write(path, frames, rate=5, **options)
    return path


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download(page, click):
    with page.expect_download() as started:
        click()
    return started.value


def go_back(page):
    """Press Back. Playwright's own method would wait in vain for a page from the back-forward cache to load."""
    page.go_back(wait_until="commit")


def jump_back(page, steps):
    """Choose an earlier page from the history. A script's `history.go` may end the page before the script returns."""
    session = page.context.new_cdp_session(page)
    history = session.send("Page.getNavigationHistory")
    session.send("Page.navigateToHistoryEntry", {"entryId": history["entries"][history["currentIndex"] - steps]["id"]})
