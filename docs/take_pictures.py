"""Takes the README's pictures of the web interface, in Chromium, from real annotations.

    python docs/take_pictures.py FOLDER

FOLDER/videos holds the footage that the README credits. Its annotations are kept in FOLDER/annotations, so delete that
to show a new model. The pages look best with the font Inter installed.
"""

import argparse
import io
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("shotscribe")
WINDOW = {"width": 1280, "height": 800}
PATIENCE_MS = 300_000
HAS_LOADED = """() => [...document.querySelectorAll("img, video")].every((each) =>
  each.getBoundingClientRect().top > innerHeight || !each.checkVisibility() || each.complete || each.readyState > 2)"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--query", default="soldier with a gun", help="What the search page shows.")
    parser.add_argument("--video", default="key=tears_of_steel_battle.webm&t=0", help="The video page's query string.")
    arguments = parser.parse_args()
    roots = {f"SHOTSCRIBE_{name.upper()}": str(arguments.folder / name) for name in ("videos", "annotations", "cache")}
    os.environ.update(roots)
    subprocess.run([COMMAND, "annotate", arguments.folder / "videos"], check=True)

    with serving() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=WINDOW, color_scheme="dark", reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_MS)
        page.request.get(f"{address}/api/review")  # which waits for the index
        page.goto(f"{address}/?q={arguments.query}")
        save(page, "search.webp")
        page.goto(f"{address}/video?{arguments.video}")
        page.wait_for_function("() => document.querySelector('video').readyState > 2")
        page.evaluate("document.querySelector('video').pause()")
        max(page.locator("#shot .word").all(), key=lambda word: len(word.inner_text())).hover()
        save(page, "web.webp")


@contextmanager
def serving() -> Iterator[str]:
    """Run `shotscribe serve`, and yield its address."""
    with subprocess.Popen([COMMAND, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.]+:\d+", line)))
        finally:
            server.terminate()


def save(page: Page, name: str) -> None:
    page.wait_for_function(HAS_LOADED)
    Image.open(io.BytesIO(page.screenshot())).save(DOCS / name, quality=85)


if __name__ == "__main__":
    main()
