"""The manual's links lead somewhere, and its examples run."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from ingest.sample import compose_sample
from tests import needs
from tests.servers import free_ports

DOCS = needs.ROOT / "docs"
PAGES = [needs.ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SCRIPT_TIMEOUT_S = 500


def code_blocks(text, language):
    return [code for name, code in CODE_BLOCK.findall(text) if name == language]


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Return the file and the anchor of each relative link."""
    targets = [link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def run_script(script, folder, **env):
    """Run shell commands until one fails, and return their output. Whatever they leave running is killed."""
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    log = folder / "script.log"
    with log.open("wb") as output:
        command = ["bash", "-e", "-c", script]
        shell = subprocess.Popen(command, cwd=folder, env=os.environ | env, stdout=output, start_new_session=True)
    try:
        assert shell.wait(SCRIPT_TIMEOUT_S) == 0, log.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return log.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(needs.ROOT)))
def test_links_lead_to_files_and_headings(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_the_readme_links_every_page():
    readme, *manual = PAGES
    assert {page.resolve() for page in manual} <= {file for file, _ in links(readme)}


def test_pages_named_in_code_exist():
    files = [file for folder in ("src", "benchmarks", "deploy") for file in (needs.ROOT / folder).rglob("*")]
    texts = [file.read_text() for file in files if file.suffix in (".py", ".html", ".toml", ".yaml")]
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if not (needs.ROOT / name).exists()] == []


def test_the_tutorial_runs(tmp_path):
    needs.program("curl")
    install, *steps = code_blocks((DOCS / "tutorial.md").read_text(), "sh")
    assert "pip install" in install
    (port,) = free_ports(1)
    output = run_script("".join(steps).replace("8000", str(port)), tmp_path)

    assert "sample.mp4: 4 shots" in output
    assert re.search(r"^\d\.\d\d  sample\.mp4  0:06\.00–0:08\.00", output, re.MULTILINE)
    assert "2 done, 0 running, 0 waiting, 0 failed" in output
    with (tmp_path / "shots.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [float(row["start_s"]) for row in csv.DictReader(file)] == [0, 2, 4, 6]
    assert json.loads((tmp_path / "hits.json").read_bytes())["hits"][0]["start_s"] == 6


@pytest.fixture
def folder(tmp_path):
    """A working folder with the tutorial's sample video."""
    (tmp_path / "videos").mkdir()
    compose_sample(tmp_path / "videos/sample.mp4")
    return tmp_path


def test_the_python_examples_run(folder):
    api = (DOCS / "python.md").read_text().partition("## Writing a plugin")[0]
    (folder / "examples.py").write_text("".join(code_blocks(api, "python")))
    lines = run_script("python examples.py", folder).splitlines()

    assert [line.split()[:2] for line in lines[:2]] == [["0.0", "2.0"], ["2.0", "4.0"]]
    assert lines[4].endswith("/annotations/sidecars/sample.mp4.json")
    assert lines[6].startswith("sample.mp4 6.0 ")
    assert lines[-1].endswith(" cat")


def test_the_plugin_page_gives_the_example_and_its_label_is_found(folder):
    page = (DOCS / "python.md").read_text().partition("## Writing a plugin")[2]
    (folder / "lighting").mkdir()
    for name, language in (("shotscribe_lighting.py", "python"), ("pyproject.toml", "toml")):
        (code,) = code_blocks(page, language)
        assert code == (needs.ROOT / "examples/lighting" / name).read_text()
        (folder / "lighting" / name).write_text(code)
    installed = folder / "installed"  # keeps the plugin out of the tests' own environment
    script = "".join(code_blocks(page, "sh"))
    script = script.replace("pip install", "python -m pip install --no-deps --no-build-isolation --target installed")
    output = run_script(script, folder, PYTHONPATH=str(installed))

    assert re.search(r"sample\.mp4  0:02\.00–0:04\.00\n +labels: \[cool", output)
