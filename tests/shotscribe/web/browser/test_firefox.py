"""The main path in a real Firefox, which Selenium drives because Playwright needs a build of its own."""

from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests import needs
from tests.shotscribe.web.browser.conftest import PATIENCE_MS
from tests.shotscribe.web.browser.helpers import COLOURS, coloured_film
from tests.shotscribe.web.helpers import store_video

TOKEN = "0123456789abcdef"
PREFERENCES = {
    "network.dns.disabled": True,  # so that it reaches nothing but the loopback address
    "network.proxy.type": 0,
    "media.autoplay.default": 0,
    "ui.prefersReducedMotion": 1,
    "fission.autostart": False,  # these two save processes
    "dom.ipc.processPrelaunch.enabled": False,
}
HAS_PLAYED_FROM = """
const video = [...document.querySelectorAll("video")].find((each) => each.checkVisibility());
return video.played.length > 0 && video.videoWidth > 0 && Math.abs(video.played.start(0) - arguments[0]) < 0.5;
"""


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    needs.program("ffmpeg")
    monkeypatch.setenv("HOME", str(tmp_path))
    options, program = webdriver.FirefoxOptions(), Path(needs.program("firefox"))
    behind_script = program.parent / "FirefoxApp/firefox"  # conda-forge's command is a script, which the driver refuses
    options.binary_location = str(behind_script if behind_script.exists() else program)
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(needs.program("geckodriver"))) as driver:
        yield driver


def test_sign_in_search_play_correct_present_and_sign_out(web, firefox, tmp_path):
    store_video(web.archive, "a.mp4", coloured_film(tmp_path / "a.mp4"), [f"A {name} wall." for name in COLOURS])
    address = web.listen(token=TOKEN)
    web.server.indexing.wait(600)
    until = WebDriverWait(firefox, PATIENCE_MS / 1000, 0.2, [WebDriverException]).until

    def find(selector, text=""):
        def visible(_):
            found = firefox.find_elements(By.CSS_SELECTOR, selector)
            is_loaded = firefox.execute_script("return document.readyState") == "complete"
            return is_loaded and next((each for each in found if each.is_displayed() and text in each.text), None)

        return until(visible, f"{selector} with {text!r}")

    firefox.get(address)
    find("[name=token]").send_keys(TOKEN, Keys.ENTER)
    find("[name=q]").send_keys("blue", Keys.ENTER)
    find(".hit button.timecode").click()
    find(".toast", "Copied 00:00:08:00")
    find(".hit > a").click()
    find("#shot h2", "Shot 3")
    until(lambda _: firefox.execute_script(HAS_PLAYED_FROM, 8), "the shot to play")

    ActionChains(firefox).send_keys("e").perform()
    find("form.editing [name=caption]").clear()
    find("form.editing [name=caption]").send_keys("The sky.", Keys.ENTER)
    find("#shot .caption", "The sky.")
    find("#shot [data-add-to-deck]").click()
    find("#add-to-deck [name=title]").send_keys("Walls", Keys.ENTER)
    find(".toast a", "Open").click()
    find("a", "Present").click()
    find(".slide-view h2", "The sky.")
    until(lambda _: firefox.execute_script(HAS_PLAYED_FROM, 8), "the slide to play")

    firefox.get(f"{address}/library")
    find("footer button", "Sign out").click()
    find("[name=token]")
    firefox.back()
    until(lambda _: "/login?then=" in firefox.current_url, "the earlier page to be refused")
