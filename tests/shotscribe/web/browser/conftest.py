"""A real Chromium, and a page in it at each size of screen."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import needs
from tests.servers import HOST, TIMEOUT_S

PATIENCE_MS = 1000 * int(os.environ.get("BROWSER_TIMEOUT_S", TIMEOUT_S))  # shorten it while you debug
SCREENS = {
    "desktop": {"viewport": {"width": 1200, "height": 750}},
    "phone": {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True},
}
NOTE_PLAYING = """
window.played = [];
addEventListener("playing", ({ target }) => {
  if (target.seeking) return; // the event was queued before the seek began, and comes again after it
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.drawImage(target, 0, 0, 1, 1);
  const rgb = [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
  played.push({ time: target.currentTime, src: target.currentSrc, rgb });
  if (sessionStorage.hold && location.pathname === "/video") target.pause();
}, true);
"""

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")  # not the session, as Playwright's event loop would get in other tests' way
def browser():
    needs.program("ffmpeg")
    flags = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--disable-gpu"]
    flags += [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}, EXCLUDE localhost"]
    options = {"executable_path": needs.program("chromium"), "ignore_default_args": ["--disable-back-forward-cache"]}
    with sync_playwright() as playwright, playwright.chromium.launch(args=flags, **options) as launched:
        yield launched


@pytest.fixture(params=SCREENS)
def screen(request):
    """The name of the screen. A test that needs only one parametrises this itself."""
    return request.param


@pytest.fixture
def page(browser, screen):
    """Fails its test if a script throws, or if the content security policy has to block anything."""
    faults = []
    options = {"reduced_motion": "reduce", "permissions": ["clipboard-read", "clipboard-write"]}
    with browser.new_context(**SCREENS[screen], **options, ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(NOTE_PLAYING)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield context.new_page()
    assert not faults
