"""The `shotscribe` command. To add a subcommand, write a function in a file of its own and list it here."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from archive.errors import ArchiveError
from shotscribe.cli.terminal import FAILED, WRONG_USAGE, complain
from shotscribe.errors import SettingsError
from shotscribe.logs import configure_logging
from shotscribe.pipeline.process import launch

# Each names a module here, with a function of that name or, for a group of commands, an `app`.
COMMANDS = (
    *("annotate", "sample", "search", "serve", "export", "review", "index", "estimate", "status", "retry"),
    *("reannotate", "identify", "prune", "embargo", "erase", "changes", "download", "doctor"),
    *("catalogue", "account", "token"),
)
COLLECT_AFTER_OBJECTS = 50_000  # at Python's 700, the cycle collector takes a third of the time of the imports


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """Build the program with these commands, importing no others."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_shotscribe)
    for name in names:
        module = import_module(f"{__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, no_args_is_help=True)
        else:
            app.command()(getattr(module, name))
    return app


def __getattr__(name: str) -> typer.Typer:
    """Give `app`, the whole program, when it is asked for."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return build_app()


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"shotscribe {version('shotscribe')}")
        raise typer.Exit


def _shotscribe(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Makes a video archive searchable. To watch a folder or bucket, run: celery -A worker worker"""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin while a query is encoded
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    atexit.register(gc.freeze)  # which spares the collections at exit
    if sys.argv[1:2] == ["annotate"]:
        launch.start_early()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for letters that the locale lacks, as on standard error
    configure_logging("text", logging.WARNING)
    logging.getLogger("worker.runner").setLevel(logging.ERROR)  # commands report each video in their own words
    try:
        build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)()
    except SettingsError as error:
        complain(str(error))
        sys.exit(WRONG_USAGE)
    except (ArchiveError, OSError) as error:
        complain(str(error))
        sys.exit(FAILED)
