"""`shotscribe sample`."""

from pathlib import Path
from typing import Annotated

import typer


def sample(path: Annotated[Path, typer.Argument(help="The MP4 file to write.")]) -> None:
    """Compose a short video of four shots to try things on."""
    from ingest.sample import compose_sample

    if path.exists():
        raise typer.BadParameter(f"{path} is there already")
    compose_sample(path)
