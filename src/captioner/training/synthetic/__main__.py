"""Writes synthetic pictures into a folder, with their captions in `captions.csv`, for `captioner train`."""

import csv
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import typer
from PIL import Image

from captioner.data.captions import read_captions
from captioner.data.files import find_files
from captioner.images import open_image
from captioner.progress import with_progress
from captioner.training.siglip_tasks import BUILT_IN_DATA
from captioner.training.synthetic.cards import draw_card
from captioner.training.synthetic.degrade import degrade
from captioner.training.synthetic.frames import as_frame

app = typer.Typer(add_completion=False)


@app.command()
def degraded(captions: Path, images: Path, out: Path, count: int = 5120) -> None:
    """Write copies of the last COUNT pictures of CAPTIONS that look like old film and tape."""
    chosen = read_captions(captions, "train")[::-1][:count]
    paths = find_files([image.file_name for image in chosen], [images])
    _write(
        out,
        (
            (
                f"degraded_{path.stem}.png",
                degrade(open_image(path), image.captions, random.Random(path.name)),
                image.captions,
            )
            for image, path in zip(chosen, with_progress(paths, "Pictures"), strict=True)
        ),
    )


@app.command()
def cards(out: Path, count: int = 384) -> None:
    """Write title cards, credits and slides. Half of them are degraded."""
    sentences, rng = (BUILT_IN_DATA / "sentences.txt").read_text("utf-8").splitlines(), random.Random(0)
    drawn = (draw_card(sentences, rng) for _ in range(count))
    _write(
        out,
        (
            (f"card_{number}.png", degrade(card, [caption], rng) if number % 2 else card, [caption])
            for number, (card, caption) in enumerate(drawn)
        ),
    )


@app.command()
def frames(out: Path, images: list[Path]) -> None:
    """Write the frames that the built-in frames.csv describes, from the pictures in the IMAGES folders."""
    captioned = read_captions(BUILT_IN_DATA / "frames.csv", "train")
    paths = find_files([image.file_name.removeprefix("frame_").removesuffix(".png") for image in captioned], images)
    words = (BUILT_IN_DATA / "labels.txt").read_text("utf-8").splitlines()
    _write(
        out,
        (
            (image.file_name, as_frame(open_image(path), words, random.Random(path.name)), image.captions)
            for image, path in zip(captioned, with_progress(paths, "Pictures"), strict=True)
        ),
    )


def _write(folder: Path, pictures: Iterable[tuple[str, Image.Image, Sequence[str]]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "caption"])
        for name, picture, captions in pictures:
            picture.save(folder / name, compress_level=1)
            table.writerows([name, caption] for caption in captions)


if __name__ == "__main__":
    app()
