"""`captioner caption` and `captioner saliency`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

from captioner.commands.options import AsJson, Device, Model, print_json
from captioner.errors import InputError
from captioner.images import find_images, open_image
from captioner.progress import print_status, with_progress
from captioner.results import Description

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders of them.")]

MAX_DECODED_PIXELS = 64_000_000  # of decoded images at a time


class ImageFiles:
    """The image files under some paths. One that can't be read is reported and skipped, and sets `failed`."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.failed = False
        found: dict[Path, Path] = {}
        for path in paths:
            try:
                found |= {file.resolve(): file for file in find_images(path)}
            except InputError as error:
                self._report(error)
        self.files = list(found.values())

    def describe(self, model: str, device: str, *, captions: bool) -> Iterator[tuple[Path, Image.Image, Description]]:
        """Load the model, and yield each readable file with its image and description."""
        from captioner.inference import Captioner

        captioner = Captioner.load(model, device, captions=captions, contents=False)
        for batch in self._batches():
            yield from zip(batch, batch.values(), captioner.describe(list(batch.values())), strict=True)

    def _batches(self) -> Iterator[dict[Path, Image.Image]]:
        batch = {}
        for file in with_progress(self.files, "Images"):
            try:
                batch[file] = open_image(file)
            except InputError as error:
                self._report(error)
            if len(batch) == 64 or sum(image.width * image.height for image in batch.values()) > MAX_DECODED_PIXELS:
                yield batch
                batch = {}
        yield batch

    def _report(self, error: InputError) -> None:
        print_status(f"Error: {error}")
        self.failed = True


def caption(paths: Paths, model: Model = "default", device: Device = "auto", as_json: AsJson = False) -> None:
    """Caption images."""
    inputs, results = ImageFiles(paths), []
    for file, _, description in inputs.describe(model, device, captions=True):
        result = description.caption
        confidence = result and round(result.confidence, 3)
        results.append({"file": str(file), "caption": result and result.text, "confidence": confidence})
        if not as_json:
            typer.echo(f"{typer.format_filename(file)}\t{result.text if result else '(blank)'}")
    if as_json:
        print_json(results)
    raise typer.Exit(int(inputs.failed))


def saliency(
    paths: Paths,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the maps.")],
    model: Model = "default",
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Write each image's saliency map as a grey PNG of the same size."""
    inputs, results = ImageFiles(paths), []
    _check_output_names(inputs.files, out)
    out.mkdir(parents=True, exist_ok=True)
    for file, image, description in inputs.describe(model, device, captions=False):
        target, salient = out / f"{file.stem}.png", description.saliency
        (salient.render(image.size) if salient else Image.new("L", image.size, 255)).save(target)  # blank: uniform
        results.append({"file": str(file), "map": str(target)})
        if not as_json:
            typer.echo(typer.format_filename(target))
    if as_json:
        print_json(results)
    raise typer.Exit(int(inputs.failed))


def _check_output_names(files: list[Path], out: Path) -> None:
    """Refuse maps that would overwrite an input image or each other."""
    owners: dict[str, Path] = {}
    for file in files:
        target = out / f"{file.stem}.png"
        if target.resolve() == file.resolve():
            raise typer.BadParameter(f"the map of {file} would replace that image", param_hint="--out")
        if (first := owners.setdefault(file.stem.casefold(), file)) != file:  # some file systems ignore case
            raise typer.BadParameter(f"{first} and {file} would both be written to {target}", param_hint="PATH")
