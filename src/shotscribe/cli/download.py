"""`shotscribe download`."""

from contextlib import closing

import typer

from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, complain, say
from shotscribe.errors import MachineFault
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import load_settings


def download(stages: flags.Stages = None, model: flags.Model = None) -> None:
    """Fetch the models that the stages and search need, so that they work without a network."""
    from shotscribe.searching import download_encoder

    settings = load_settings(stages=stages, model=model, device="cpu")
    try:
        with closing(ModelProcess(settings)) as models:
            models.load(lambda: None)
    except MachineFault as error:
        complain(str(error))
        raise typer.Exit(FAILED) from error
    download_encoder(settings)
    say("Every model is on this machine.")
