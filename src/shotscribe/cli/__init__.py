"""The `shotscribe` command. To add a subcommand, write a function in a file of its own and list it here."""

import io
import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from archive.errors import ArchiveError
from shotscribe.cli import (
    account,
    annotate,
    catalogue,
    changes,
    doctor,
    download,
    embargo,
    erase,
    export,
    identify,
    index,
    prune,
    reannotate,
    retry,
    review,
    sample,
    search,
    serve,
    status,
    token,
)
from shotscribe.cli.terminal import FAILED, WRONG_USAGE, complain
from shotscribe.errors import SettingsError
from shotscribe.logs import configure_logging

COMMANDS = (
    annotate.annotate,
    sample.sample,
    search.search,
    serve.serve,
    export.export,
    review.review,
    index.index,
    status.status,
    retry.retry,
    reannotate.reannotate,
    identify.identify,
    prune.prune,
    embargo.embargo,
    erase.erase,
    changes.changes,
    download.download,
    doctor.doctor,
)
COMMAND_GROUPS = {"catalogue": catalogue.app, "account": account.app, "token": token.app}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in COMMANDS:
    app.command()(command)
for name, group in COMMAND_GROUPS.items():
    app.add_typer(group, name=name, no_args_is_help=True)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"shotscribe {version('shotscribe')}")
        raise typer.Exit


@app.callback()
def _shotscribe(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Makes a video archive searchable. To watch a folder or bucket, run: celery -A worker worker"""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for letters that the locale lacks, as on standard error
    configure_logging("text", logging.WARNING)
    logging.getLogger("worker.runner").setLevel(logging.ERROR)  # commands report each video in their own words
    try:
        app()
    except SettingsError as error:
        complain(str(error))
        sys.exit(WRONG_USAGE)
    except (ArchiveError, OSError) as error:
        complain(str(error))
        sys.exit(FAILED)
