"""`captioner train`."""

from pathlib import Path
from typing import Annotated

import typer

from captioner.commands.options import AsJson, Cache, Device, Maps, print_json
from captioner.errors import DeviceError, InputError
from captioner.paths import cache_folder
from captioner.progress import is_first_process


def train(
    recipe: Annotated[str, typer.Argument(help="A recipe's name, or a TOML file.")],
    train: Annotated[list[Path], typer.Option(help="Captions or fixations to train on. May be repeated.")],
    val: Annotated[Path, typer.Option(help="Captions or fixations that choose the best epoch.")],
    images: Annotated[list[Path], typer.Option(help="A folder with their images. May be repeated.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The checkpoint folder to write.")],
    start_from: Annotated[str | None, typer.Option(help="A model to train further.")] = None,
    saliency_from: Annotated[str | None, typer.Option(help="The model whose saliency a decoder reads.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
    ] = None,
    maps: Maps = None,
    cache: Cache = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Train a saliency predictor, a caption decoder or concepts. Run it again to resume."""
    from captioner.training.recipe import load_recipe, parse_override

    flags = {key: value for key, value in (("start_from", start_from), ("saliency_from", saliency_from)) if value}
    try:
        loaded = load_recipe(recipe, [flags, *map(parse_override, settings or [])])
    except InputError as error:
        raise typer.BadParameter(str(error)) from None

    from torch import OutOfMemoryError

    from captioner.training import run, tasks

    try:
        record = run.train(loaded, tasks.TrainingData(train, val, images, cache_folder(cache), maps or []), out, device)
    except OutOfMemoryError:
        raise DeviceError("the GPU ran out of memory: lower training.batch_size, with a new --out") from None
    if not is_first_process():
        return
    if as_json:
        print_json(record)
    else:
        print(f"{out}: validation {record['metric']} {record['best']:.3f}")
