"""Flags and helpers that several commands share."""

import json
from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[str, typer.Option(envvar="SHOTSCRIBE_MODEL", help="A preset or a checkpoint folder.")]
Device = Annotated[str, typer.Option(envvar="SHOTSCRIBE_DEVICE", help="auto, cpu or cuda.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Cache = Annotated[
    Path | None,
    typer.Option(envvar="CAPTIONER_CACHE", help="Where features are kept.", show_default="~/.cache/shotscribe"),
]
Maps = Annotated[
    list[Path] | None, typer.Option(help="Fixations on the images, for ground-truth saliency. May be repeated.")
]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))
