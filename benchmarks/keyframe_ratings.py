"""Both presets on real keyframes, which have no reference captions, and so are rated by looking.

    python benchmarks/keyframe_ratings.py sheets VIDEOS OUT
    python benchmarks/keyframe_ratings.py tally benchmarks/keyframe_ratings.csv

VIDEOS holds edited/ and single/, each with a manifest.json. `sheets` draws each keyframe with captions A and B, in an
order drawn by chance, and writes OUT/ratings.csv, which alone says whose they are. Rate from the sheets, then fill in
that file's `rating` column: right, vague or wrong.
"""

import csv
import json
import random
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import typer
from PIL import Image, ImageDraw, ImageOps

from captioner.commands.options import Cache, Device, cache_folder
from captioner.evaluation.evaluators import ImageSource
from captioner.evaluation.scores import Scores, paired_differences
from captioner.images import open_image
from ingest.results import Keyframe
from ingest.video import ingest_video

MODELS, RATINGS = ("default", "vlm"), ("right", "vague", "wrong")
COLUMNS, ROWS, CELL_WIDTH, PICTURE_HEIGHT, CELL_HEIGHT = 3, 4, 520, 280, 370

app = typer.Typer()


def distinct_videos(videos: Path) -> list[Path]:
    return [
        videos / folder / clip["file"]
        for folder in ("edited", "single")
        for clip in json.loads((videos / folder / "manifest.json").read_bytes())["clips"]
        if not clip.get("excerpt_of_edited")
    ]


def choose_keyframes(videos: Path, out: Path, count: int) -> list[tuple[str, Keyframe]]:
    """Take every shot's first keyframe, then its second, and so on until there are `count`."""
    found = []
    for video in distinct_videos(videos):
        (folder := out / "videos" / video.stem).mkdir(parents=True, exist_ok=True)
        for shot in ingest_video(video, folder).shots:
            shown = [keyframe for keyframe in shot.keyframes if not keyframe.blank]
            found += [(place, video.name, keyframe) for place, keyframe in enumerate(shown)]
    return [(name, keyframe) for _, name, keyframe in sorted(found, key=lambda each: each[0])[:count]]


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
                textwrap.fill(f"{number}{side}: {text}", 64) for side, text in zip("AB", pairs[number], strict=True)
            ]
            ImageDraw.Draw(sheet).text((left, top + PICTURE_HEIGHT + 2), "\n".join(lines), "black", font_size=16)
        sheet.save(out / f"sheet-{start:03}.png")


@app.command()
def sheets(videos: Path, out: Path, count: int = 100, cache: Cache = None, device: Device = "auto") -> None:
    keyframes = choose_keyframes(videos, out, count)
    pictures = [out / f"{number:03}.png" for number in range(len(keyframes))]
    for (_, keyframe), path in zip(keyframes, pictures, strict=True):
        save_picture(keyframe, path)
    predictor = ImageSource([out], cache_folder(cache), device).predictor([path.name for path in pictures])
    generated = {model: [prediction.caption for prediction in predictor.captions(model)] for model in MODELS}
    orders = [random.Random(number).sample(MODELS, 2) for number in range(len(pictures))]
    draw_sheets(
        pictures, [[generated[model][number].text for model in order] for number, order in enumerate(orders)], out
    )
    with (out / "ratings.csv").open("x", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["number", "side", "video", "time_s", "model", "caption", "confidence", "rating"])
        for number, ((video, keyframe), order) in enumerate(zip(keyframes, orders, strict=True)):
            for side, model in zip("AB", order, strict=True):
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
    print("| Rating | `default` | `vlm` | Difference in points, 95% interval |\n" + "|---" * 4 + "|")
    for rating, gap in paired_differences(shares["vlm"], shares["default"]).items():
        counts = " | ".join(str(Counter(rated[model])[rating]) for model in MODELS)
        print(f"| {rating} | {counts} | {gap.mean:+.0f} ({gap.low:+.0f} to {gap.high:+.0f}) |")


if __name__ == "__main__":
    app()
