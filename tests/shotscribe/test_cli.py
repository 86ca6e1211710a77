"""The command as a whole, and that the docs keep up with it."""

import re

import pytest
import typer

from archive.access import hidden_videos
from shotscribe.cli import app
from shotscribe.cli.terminal import clock
from shotscribe.pipeline.registry import BUILT_IN
from shotscribe.settings import PREFIX, Settings
from tests.needs import ROOT
from tests.sidecars import add_video
from worker.metrics import Metrics

COMMANDS = typer.main.get_command(app).commands


def page(name):
    return (ROOT / "docs" / name).read_text()


def section(heading):
    """Return the reference's text from this heading to the next one."""
    found = re.search(rf"^#+ {heading}\n(.*?)^#", page("reference.md"), re.MULTILINE | re.DOTALL)
    assert found, f"docs/reference.md has no section {heading}"
    return found[1]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_documented(name):
    subcommands = getattr(COMMANDS[name], "commands", {})
    assert [each for each in subcommands if f"{name} {each}" not in section(name)] == []
    parameters = [each for command in (COMMANDS[name], *subcommands.values()) for each in command.params]
    flags = {flag for each in parameters for flag in each.opts + each.secondary_opts if flag[0] == "-"}
    own, shared = (set(re.findall(r"--[a-z][a-z-]*", section(heading))) for heading in (name, "Commands"))
    assert flags - shared == own - shared


def test_the_documented_settings_are_the_real_ones():
    rows = set(re.findall(r"^\| `(\w+)`", section("Settings"), re.MULTILINE))
    assert rows == {PREFIX + name.upper() for name in Settings.model_fields}


def test_the_documented_stages_are_the_real_ones():
    assert re.findall(r"^\| `(\w+)` \|", page("stages.md"), re.MULTILINE) == list(BUILT_IN)


def test_every_metric_is_documented():
    assert [
        family.name for family in Metrics().registry.collect() if f"`{family.name}" not in page("operations.md")
    ] == []


@pytest.mark.parametrize("argument", ["--help", "--version", "status"])
def test_light_commands_import_no_model_or_decoder(folder_site, argument):
    ran = folder_site.run(argument, PYTHONPROFILEIMPORTTIME="1", SHOTSCRIBE_STAGES="all")
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert ran.returncode == 0
    assert "typer" in imported
    assert not imported & {"torch", "av", "celery", "boto3", "numpy"}


def test_clock():
    assert [clock(seconds) for seconds in (0, 59.999, 62.5, 3662.5)] == ["0:00.00", "1:00.00", "1:02.50", "1:01:02.50"]


def test_keys_do_not_depend_on_the_locale_and_can_be_printed_in_any(folder_site):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    add_video(folder_site.archive, "Köln.mp4", ["A dog."], assets=False)
    ran = folder_site.run("embargo", "Köln.mp4", **ascii_only)
    assert (ran.returncode, r"Embargoed K\xf6ln.mp4" in ran.stdout) == (0, True)
    assert hidden_videos(folder_site.archive).keys == {"Köln.mp4"}
