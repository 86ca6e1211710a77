"""The presets on real keyframes, which have no reference captions, and so are rated by looking.

    python benchmarks/keyframe_ratings.py sheets OUT VIDEOS...
    python benchmarks/keyframe_ratings.py tally benchmarks/keyframe_ratings.csv

`sheets` takes keyframes evenly from the videos in each folder in turn. It draws each with captions A, B and C, in an
order drawn by chance, and writes OUT/ratings.csv, which alone says whose they are. Rate from the sheets, then fill in
that file's `rating` column: right, vague or wrong.
"""

import csv
import random
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import typer
from PIL import Image, ImageDraw, ImageOps

from archive.library import VIDEO_EXTENSIONS
from captioner.commands.options import Cache, Device
from captioner.evaluation.evaluators import ImageSource
from captioner.evaluation.scores import Scores, paired_differences
from captioner.images import open_image
from captioner.paths import cache_folder
from ingest.results import Keyframe
from ingest.video import ingest_video

MODELS, RATINGS = ("default", "vlm", "classic"), ("right", "vague", "wrong")
COLUMNS, ROWS, CELL_WIDTH, PICTURE_HEIGHT, CELL_HEIGHT = 3, 4, 520, 280, 400

app = typer.Typer()


def choose_keyframes(videos: Path, out: Path) -> list[tuple[str, Keyframe]]:
    """Take keyframes from each video in turn, in a fixed random order."""
    found = []
    for video in sorted(path for path in videos.iterdir() if path.suffix[1:] in VIDEO_EXTENSIONS):
        (folder := out / "videos" / video.stem).mkdir(parents=True, exist_ok=True)
        shown = [frame for shot in ingest_video(video, folder).shots for frame in shot.keyframes if not frame.blank]
        random.Random(video.name).shuffle(shown)
        found += [(place, video.name, keyframe) for place, keyframe in enumerate(shown)]
    return [(name, keyframe) for _, name, keyframe in sorted(found, key=lambda each: each[0])]


def save_picture(keyframe: Keyframe, path: Path) -> None:
    """Save a keyframe without black bars, as the worker shows it to a model."""
    image, (x, y, width, height) = open_image(keyframe.path), keyframe.picture_box
    image.crop((x * image.width, y * image.height, (x + width) * image.width, (y + height) * image.height)).save(path)


def draw_sheets(pictures: list[Path], pairs: list[list[str]], out: Path) -> None:
    for start in range(0, len(pictures), COLUMNS * ROWS):
        sheet = Image.new("RGB", (COLUMNS * CELL_WIDTH, ROWS * CELL_HEIGHT), "white")
        for cell, number in enumerate(range(start, min(start + COLUMNS * ROWS, len(pictures)))):
            left, top = cell % COLUMNS * CELL_WIDTH, cell // COLUMNS * CELL_HEIGHT
            sheet.paste(ImageOps.contain(open_image(pictures[number]), (CELL_WIDTH - 8, PICTURE_HEIGHT)), (left, top))
            lines = [
                textwrap.fill(f"{number}{side}: {text}", 64) for side, text in zip("ABC", pairs[number], strict=True)
            ]
            ImageDraw.Draw(sheet).text((left, top + PICTURE_HEIGHT + 2), "\n".join(lines), "black", font_size=16)
        sheet.save(out / f"sheet-{start:03}.png")


@app.command()
def sheets(out: Path, videos: list[Path], count: int = 100, cache: Cache = None, device: Device = "auto") -> None:
    keyframes = [keyframe for folder in videos for keyframe in choose_keyframes(folder, out)][:count]
    pictures = [out / f"{number:03}.png" for number in range(len(keyframes))]
    for (_, keyframe), path in zip(keyframes, pictures, strict=True):
        save_picture(keyframe, path)
    predictor = ImageSource([out], cache_folder(cache), device).predictor([path.name for path in pictures])
    generated = {model: [prediction.caption for prediction in predictor.captions(model)] for model in MODELS}
    orders = [random.Random(number).sample(MODELS, len(MODELS)) for number in range(len(pictures))]
    draw_sheets(
        pictures, [[generated[model][number].text for model in order] for number, order in enumerate(orders)], out
    )
    with (out / "ratings.csv").open("x", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["number", "side", "video", "time_s", "model", "caption", "confidence", "rating"])
        for number, ((video, keyframe), order) in enumerate(zip(keyframes, orders, strict=True)):
            for side, model in zip("ABC", order, strict=True):
                caption, time_s = generated[model][number], round(keyframe.time_s, 3)
                table.writerow([number, side, video, time_s, model, caption.text, round(caption.confidence, 3), ""])


@app.command()
def tally(ratings: Path) -> None:
    rated = defaultdict(list)
    with ratings.open(newline="", encoding="utf-8-sig") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: int(row["number"])):
            if (rating := row["rating"].strip().lower()) not in RATINGS:
                raise typer.BadParameter(f"{row['number']}{row['side']} is rated {rating!r}, not one of {RATINGS}")
            rated[row["model"]].append(rating)
    shares = {
        model: Scores({}, {rating: [100.0 * (given == rating) for given in rated[model]] for rating in RATINGS})
        for model in MODELS
    }
    print("| Model | Right | Vague | Wrong | Wrong less default's, 95% interval |\n" + "|---" * 5 + "|")
    for model in MODELS:
        gap = paired_differences(shares[model], shares["default"])["wrong"]
        counts = " | ".join(str(Counter(rated[model])[rating]) for rating in RATINGS)
        print(f"| {model} | {counts} | {gap.mean:+.0f} ({gap.low:+.0f} to {gap.high:+.0f}) |")


if __name__ == "__main__":
    app()
