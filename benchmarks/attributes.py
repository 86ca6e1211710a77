"""Precision and recall of shots' motion, colour and size, and the fitting of the size probe.

    python benchmarks/attributes.py sheets DATA OUT
    python benchmarks/attributes.py shots DATA
    python benchmarks/attributes.py photographs DATA
    python benchmarks/attributes.py cost DATA
    python benchmarks/attributes.py fit-size DATA

DATA holds video/archive, video/edited, fsa_owi, flickr8k and coco. `sheets` draws a strip of frames for each shot,
with no prediction, and writes the rows of attribute_labels.csv to fill in. An empty label is not scored.
"""

import csv
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import typer
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from safetensors.numpy import save_file
from scipy.optimize import minimize
from scipy.special import log_softmax

from captioner.commands.options import Cache, Device
from captioner.paths import cache_folder
from ingest.keyframes import writer
from ingest.keyframes.monochrome import picture_colour
from ingest.motion.classifier import MotionClassifier
from ingest.motion.estimation import MotionFrame
from ingest.reading.reader import open_video
from ingest.results import Keyframe, Shot
from ingest.video import ingest_video
from shotscribe.pipeline.boxes import pixel_box
from shotscribe.pipeline.shot_size import SIZES, WEIGHTS, shot_size

SHOT_LABELS = Path(__file__).with_name("attribute_labels.csv")
SIZE_TRAINING_LABELS = Path(__file__).with_name("shot_size_training.csv")
VIDEO_SETS = ("archive", "edited")
FIELDS = ("motion", "colour", "size")
STRIP_FRAMES, SHEET_ROWS, CELL = 5, 8, (256, 144)
L2_PENALTY, FOLDS = 0.1, 5
STYLES = (
    "a photograph",
    "a film still",
    "a television broadcast",
    "a cartoon",
    "a 3d animated film",
    "a video game",
    "an old black and white film",
    "a dark scene",
    "a blurry video frame",
    "a science fiction film",
)
FRAMINGS = {  # text: index into SIZES
    "a close-up of a face": 0,
    "a close-up of hands": 0,
    "an extreme close-up of an object": 0,
    "a medium shot of a person from the waist up": 1,
    "a medium shot of two people talking": 1,
    "a person sitting at a desk": 1,
    "a wide shot of a landscape": 2,
    "a full-length shot of a figure in the distance": 2,
    "a wide shot of a large hall": 2,
}

app = typer.Typer()


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def listed_images(captions: Path) -> list[Path]:
    return [captions.parent / "images" / image["file_name"] for image in json.loads(captions.read_bytes())["images"]]


def ingested_videos(data: Path, folder: Path) -> Iterator[tuple[str, tuple[Shot, ...]]]:
    """Yield each video's path below video/ and its shots, writing keyframes into `folder`."""
    for video_set in VIDEO_SETS:
        for clip in json.loads((data / "video" / video_set / "manifest.json").read_bytes())["clips"]:
            name = f"{video_set}/{clip['file']}"
            yield name, ingest_video(data / "video" / name, folder / name).shots


def image_vectors(paths: Sequence[Path], cache: Path | None, device: str) -> np.ndarray:
    from captioner.config import BACKBONES
    from captioner.data.features import ImageSet
    from captioner.devices import choose_device

    features = ImageSet([paths], cache_folder(cache), choose_device(device)).features(BACKBONES["siglip2"])
    return np.concatenate([chunk["summary"].float().numpy() for chunk in features.chunks])


def save_without_bars(keyframe: Keyframe) -> Path:
    with Image.open(keyframe.path) as image:
        image.crop(pixel_box(keyframe.picture_box, image.size)).save(path := keyframe.path.with_suffix(".bmp"))
    return path


def print_scores(title: str, pairs: Sequence[tuple[str, str | None]]) -> None:
    """Print each value's precision and recall from (label, prediction) pairs. No prediction counts as a miss."""
    labelled, predicted = (Counter(values) for values in zip(*pairs, strict=True))
    right = Counter(label for label, prediction in pairs if label == prediction)
    print(f"\n{title}: {right.total()} of {len(pairs)} right, {predicted[None]} with no value\n")
    print("| Value | Precision | Recall |\n|---|---|---|")
    for value in sorted(filter(None, labelled | predicted)):
        shares = (
            f"{right[value] / n:.2f} ({right[value]}/{n})" if n else "–" for n in (predicted[value], labelled[value])
        )
        print(f"| {value} | {' | '.join(shares)} |")
    print("\nMistakes:", dict(Counter(f"{label} as {found}" for label, found in pairs if label != found)))


def draw_strips(video: Path, shots: Sequence[Shot]) -> list[Image.Image]:
    """Draw evenly spaced frames of each shot, and then its first keyframe. Ticks make a shift easier to see."""
    strips = [Image.new("RGB", ((STRIP_FRAMES + 1) * CELL[0], CELL[1]), "white") for _ in shots]
    wanted = defaultdict(list)
    for shot, strip in zip(shots, strips, strict=True):
        length = shot.end_frame - shot.start_frame
        for place, share in enumerate(np.linspace(0.06, 0.94, STRIP_FRAMES)):
            wanted[shot.start_frame + int(share * length)].append((strip, place))
        with Image.open(shot.keyframes[0].path) as keyframe:
            strip.paste(ImageOps.contain(keyframe, (CELL[0] - 40, CELL[1])), (STRIP_FRAMES * CELL[0] + 40, 0))
    with open_video(video) as reader:
        for frame in reader:
            for strip, place in wanted.get(frame.index, []):
                picture = frame.picture.image(CELL[0]).resize((CELL[0] - 4, CELL[1] - 4))
                ticks = [(x * picture.width // 4, y * picture.height // 4) for x in (1, 2, 3) for y in (1, 2, 3)]
                for tick in ticks:
                    ImageDraw.Draw(picture).circle(tick, 1, "red")
                strip.paste(picture, (place * CELL[0], 0))
    return strips


@app.command()
def sheets(data: Path, out: Path) -> None:
    """Draw every shot that isn't blank, for labelling."""
    rows, strips = [], []
    for name, found in ingested_videos(data, out / "keyframes"):
        shown = [shot for shot in found if not shot.keyframes[0].blank]
        for shot, strip in zip(shown, draw_strips(data / "video" / name, shown), strict=True):
            text = f"{len(rows)}\n{shot.end_s - shot.start_s:.1f}s"
            ImageDraw.Draw(strip).text((STRIP_FRAMES * CELL[0], 0), text, "black", font_size=16)
            rows.append([name, f"{(shot.start_s + shot.end_s) / 2:.2f}", "", "", ""])
            strips.append(strip)
    for start in range(0, len(strips), SHEET_ROWS):
        Image.fromarray(np.vstack(strips[start : start + SHEET_ROWS])).save(out / f"sheet-{start:03}.png")
    with (out / SHOT_LABELS.name).open("x", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([["video", "time_s", *FIELDS], *rows])


@app.command()
def shots(data: Path, cache: Cache = None, device: Device = "auto") -> None:
    """Score the shots that hold the labelled moments. Size is that of a shot's first keyframe."""
    rows = read_rows(SHOT_LABELS)
    with TemporaryDirectory() as folder:
        videos = dict(ingested_videos(data, Path(folder)))
        found = [next(shot for shot in videos[row["video"]] if shot.end_s > float(row["time_s"])) for row in rows]
        vectors = image_vectors([save_without_bars(shot.keyframes[0]) for shot in found], cache, device)
    predictions = {
        "motion": [shot.motion for shot in found],
        "colour": [shot.colour for shot in found],
        "size": [shot_size(vector) for vector in vectors],
    }
    for field in FIELDS:
        for video_set in VIDEO_SETS:
            pairs = [
                (row[field], prediction)
                for row, prediction in zip(rows, predictions[field], strict=True)
                if row[field] and row["video"].startswith(video_set)
            ]
            print_scores(f"{field}, {video_set}", pairs)


@app.command()
def photographs(data: Path) -> None:
    """Score colour on FSA/OWI, which is all monochrome, and on Flickr8k, which is all colour."""
    pairs = []
    for name, label in (("fsa_owi", "monochrome"), ("flickr8k", "colour")):
        for path in listed_images(data / name / "test.json"):
            with Image.open(path) as image:
                pairs.append((label, picture_colour(image)))
    print_scores("colour, photographs", pairs)


@app.command()
def cost(data: Path) -> None:
    """Print the CPU time that motion and colour add to the rest of ingest."""
    spent_s: Counter[str] = Counter()

    def timed(owner: object, name: str, part: str):
        function = getattr(owner, name)

        def wrapper(*arguments):
            began_s = time.thread_time()  # the decoder's threads run meanwhile
            result = function(*arguments)
            spent_s[part] += time.thread_time() - began_s
            return result

        return patch.object(owner, name, wrapper)

    with (
        TemporaryDirectory() as folder,
        timed(MotionFrame, "of", "motion"),
        timed(MotionClassifier, "add", "motion"),
        timed(MotionClassifier, "finish", "motion"),
        timed(writer, "picture_colour", "colour"),
    ):
        totals: Counter[str] = Counter()
        began_s = time.process_time()
        for name, found in ingested_videos(data, Path(folder)):
            spent_s["rest"] = time.process_time() - began_s - spent_s.total()
            print(name, *(f"{part} +{spent_s[part] / spent_s['rest']:.1%}" for part in ("motion", "colour")))
            totals.update(spent_s, video=found[-1].end_s)
            spent_s.clear()
            began_s = time.process_time()
    print("Seconds in all:", {part: round(seconds, 2) for part, seconds in totals.items()})


def save_as_footage(photograph: Path, path: Path, seed: int) -> Path:
    """Save a photograph with the look of a video frame, and the same framing: wide, soft, and often dim or grey."""
    rng = np.random.default_rng(seed)
    with Image.open(photograph) as opened:
        image = opened.convert("RGB")
    height = int(rng.integers(70, 200))
    subject = image.resize((height * image.width // image.height, height))
    frame = image.resize((6, 4)).resize((max(int(height * rng.uniform(1.3, 2)), subject.width), height))
    frame.paste(subject, ((frame.width - subject.width) // 2, 0))
    frame = ImageEnhance.Color(frame).enhance(rng.choice([0, 0.5, 1]))
    frame = ImageEnhance.Brightness(frame).enhance(rng.uniform(0.35, 1.1))
    frame.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8))).save(path, quality=int(rng.integers(35, 90)))
    return path


def prompt_examples() -> tuple[np.ndarray, np.ndarray]:
    """Return the text vector of each framing in each style, less that style's mean, and its class."""
    from captioner.text_encoder import TextEncoder

    vectors = TextEncoder.load()([f"{style}, {framing}" for style in STYLES for framing in FRAMINGS]).numpy()
    by_style = vectors.reshape(len(STYLES), len(FRAMINGS), -1)
    offsets = by_style - by_style.mean(1, keepdims=True)
    return offsets.reshape(vectors.shape), np.tile(list(FRAMINGS.values()), len(STYLES))


def fit_probe(vectors: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit softmax regression with an L2 penalty and classes weighted equally. Return its weight and bias."""
    targets, mean = np.eye(len(SIZES))[classes], vectors.mean(0)
    weights = (len(classes) / len(SIZES) / targets.sum(0))[classes, None]
    inputs = np.c_[vectors - mean, np.ones(len(vectors))]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(inputs @ flat.reshape(-1, len(SIZES)), axis=1)
        gradient = inputs.T @ (weights * (np.exp(log_p) - targets))
        return L2_PENALTY / 2 * flat @ flat - (weights * targets * log_p).sum(), gradient.ravel() + L2_PENALTY * flat

    start = np.zeros(inputs.shape[1] * len(SIZES))
    fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x.reshape(-1, len(SIZES))
    return fitted[:-1].T, fitted[-1] - mean @ fitted[:-1]


@app.command()
def fit_size(data: Path, out: Path = WEIGHTS, cache: Cache = None, device: Device = "auto") -> None:
    """Fit the size probe to the labelled COCO training photographs, their copies as footage, and the prompts."""
    labels = {row["file"]: SIZES.index(row["size"]) for row in read_rows(SIZE_TRAINING_LABELS)}
    paths = listed_images(data / "coco" / "train.json")  # all of them, to share the features that training caches
    vectors = image_vectors(paths, cache, device)[[path.name in labels for path in paths]]
    paths = [path for path in paths if path.name in labels]
    classes = np.array([labels[path.name] for path in paths])
    with TemporaryDirectory() as folder:
        copies = [save_as_footage(path, Path(folder, f"{seed}.jpg"), seed) for seed, path in enumerate(paths)]
        copy_vectors = image_vectors(copies, cache, device)
    prompt_offsets, prompt_classes = prompt_examples()

    def fit(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pictures = np.r_[vectors[chosen], copy_vectors[chosen]]
        examples = np.r_[pictures, pictures.mean(0) + prompt_offsets]
        return fit_probe(examples, np.r_[classes[chosen], classes[chosen], prompt_classes])

    pairs = []
    for fold in range(FOLDS):
        held = np.arange(len(classes)) % FOLDS == fold
        weight, bias = fit(~held)
        predicted = (vectors[held] @ weight.T + bias).argmax(1)
        pairs += [(SIZES[label], SIZES[found]) for label, found in zip(classes[held], predicted, strict=True)]
    print_scores("size, cross-validated", pairs)
    weight, bias = fit(np.ones(len(classes), bool))
    save_file({"weight": weight.astype(np.float32, order="C"), "bias": bias.astype(np.float32)}, out)


if __name__ == "__main__":
    app()
