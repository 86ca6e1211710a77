"""The `captioner` command."""

import sys

import typer

from captioner.commands.analyze import analyze
from captioner.commands.describe import caption, saliency
from captioner.commands.evaluate import evaluate
from captioner.commands.train import train
from captioner.env_file import load_env_file
from captioner.errors import CaptionerError

TRAIN_EXTRA = {"accelerate", "matplotlib", "pycocoevalcap"}

app = typer.Typer(
    help="Saliency-guided image captioning: run, train and score the models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(caption)
app.command()(saliency)
app.command()(train)
app.command("eval")(evaluate)
app.command()(analyze)


def main() -> None:
    """Run the command, and print any error that a user can fix without a traceback."""
    try:
        load_env_file()
        app()
    except (CaptionerError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in TRAIN_EXTRA:
            raise
        sys.exit(f"Error: this needs {error.name}. In the project's folder, run: pip install '.[train]'")
