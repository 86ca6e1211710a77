"""A made-up archive of any size, whose words and vectors are distributed like real ones.

Each scene starts from a real picture, of MSR-VTT's validation clips or COCO's training set. Its shots take that
picture's concepts and people's descriptions of it. A keyframe's vector mixes the picture's with its video's theme and
with noise that has the real vectors' covariance. Two shots of one scene then have a cosine of about 0.87, as two frames
of one clip do. Speech is more of COCO's captions, so it shares words with every query, with made-up names among them.
"""

import io
import json
import random
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from archive import layout
from archive.sidecar import Sidecar
from benchmarks.search_data import analyse_frames
from captioner.config import SIGLIP
from captioner.data.captions import read_captions
from tests.sidecars import ShotSpec, make_sidecar

VIDEO_SHOTS = 200
SCENE_SHOTS = 8
COCO_PICTURES = 1024
USED_DESCRIPTIONS = 10  # of a clip's 20; the others are queries
# The shares of a vector's variance. Each level's part is common to everything below it.
THEME, PICTURE, SCENE, SHOT, KEYFRAME = np.sqrt([0.15, 0.47, 0.1, 0.18, 0.1])
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
MOTIONS = ("static", "static", "pan", "tilt", "zoom")


def name(rank: int) -> str:
    """Return one of 343,000 made-up names. The lower its rank, the more often it is spoken."""
    return "".join(SYLLABLES[rank // 70**place % 70] for place in range(3)).title()


class Corpus:
    """Makes the videos of the archive, each from its number alone, and queries for it."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._clips = read_captions(data / "msrvtt/val.json", "test")

    def queries(self, count: int) -> list[str]:
        """Return descriptions that no shot has. Half are of the archive's own clips, and half of other photographs."""
        others = read_captions(self._data / "coco/val.json", "test")
        own = [text for clip in self._clips for text in clip.captions[USED_DESCRIPTIONS:]]
        rng = random.Random(0)
        pools = own, [text.strip() for image in others for text in image.captions]
        return [rng.choice(pools[number % 2]) for number in range(count)]

    def write(self, annotations: Path, numbers: range) -> None:
        """Store these videos' sidecars and vectors, but for those that are there."""
        for number in numbers:
            if not (annotations / layout.sidecar(self.key(number))).exists():
                for path, contents in self.files(number).items():
                    (annotations / path).parent.mkdir(parents=True, exist_ok=True)
                    (annotations / path).write_bytes(contents)

    def files(self, number: int, shots: int = VIDEO_SHOTS) -> dict[str, bytes]:
        """Return a video's vectors and then its sidecar, by path."""
        sidecar, vectors = self.video(number, shots)
        np.save(file := io.BytesIO(), vectors.astype(np.float16))
        return {
            sidecar.vectors.file: file.getvalue(),
            layout.sidecar(sidecar.source.key): sidecar.model_dump_json().encode(),
        }

    @staticmethod
    def key(number: int) -> str:
        return f"collection-{number % 10}/programme-{number:05}.mxf"

    def video(self, number: int, shots: int = VIDEO_SHOTS) -> tuple[Sidecar, np.ndarray]:
        """Return a video's sidecar, and its keyframes' vectors. One shot in five has two keyframes."""
        rng, draws = random.Random(number), np.random.default_rng(number)
        pictures = draws.integers(len(self._pictures), size=shots // SCENE_SHOTS + 1)
        colour = "monochrome" if rng.random() < 0.3 else "colour"
        specs = [self._shot(*self._pictures[pictures[shot // SCENE_SHOTS]], colour, rng) for shot in range(shots)]
        shot_of = np.repeat(np.arange(shots), [1 + len(spec.more_keyframes) for spec in specs])
        scene_of = shot_of // SCENE_SHOTS
        mean, departures, spread = self._statistics

        def noise(count: int) -> np.ndarray:
            return draws.standard_normal((count, len(mean)), np.float32)

        mixed = SCENE * noise(len(pictures))[scene_of] + SHOT * noise(shots)[shot_of] + KEYFRAME * noise(len(shot_of))
        vectors = mean + THEME * draws.choice(departures) + PICTURE * departures[pictures[scene_of]]
        vectors += mixed.astype(np.float32) @ spread
        sidecar = make_sidecar(self.key(number), specs, encoder=SIGLIP)
        return sidecar, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _shot(self, picture: ShotSpec, descriptions: tuple[str, ...], colour: str, rng: random.Random) -> ShotSpec:
        def keyframe() -> ShotSpec:
            kept = (each for each in picture.concepts.items() if rng.random() < 0.8)
            concepts = {label: (score, round(rng.random() ** 3, 2)) for label, (score, _) in kept}
            return ShotSpec(rng.choice(descriptions), concepts=concepts, vector=True, confidence=round(rng.random(), 3))

        spoken_name = name(int(343_000 ** rng.random())) if rng.random() < 0.3 else ""
        return replace(
            keyframe(),
            seconds=rng.lognormvariate(1.3, 0.8),
            speech=f"{rng.choice(self._sentences)} {spoken_name}".strip() if rng.random() < 0.6 else "",
            screen_text=[rng.choice(self._sentences).upper()] if rng.random() < 0.1 else [],
            attributes={"colour": colour, "motion": rng.choice(MOTIONS)},
            more_keyframes=[keyframe()] if rng.random() < 0.2 else [],
        )

    @cached_property
    def _pictures(self) -> list[tuple[ShotSpec, tuple[str, ...]]]:
        """Each real picture's vector and concepts, and its descriptions."""
        clips = json.loads((self._data / "msrvtt/val.json").read_bytes())["images"]
        photographs = read_captions(self._data / "coco/train.json", "test")[:COCO_PICTURES]
        described = {clip.file_name: clip.captions[:USED_DESCRIPTIONS] for clip in self._clips}
        frames, photos = self._data / "msrvtt/images", self._data / "coco/images"
        groups = [
            {frames / clip["file_name"]: described[clip["file_name"]] for clip in clips},
            {
                frames / frame: described[clip["file_name"]]
                for clip in clips
                for frame in clip["frames"]
                if frame != clip["file_name"]
            },
            {photos / each.file_name: each.captions for each in photographs},
        ]
        analysed = analyse_frames([list(group) for group in groups])
        return [(analysed[path], descriptions) for group in groups for path, descriptions in group.items()]

    @cached_property
    def _statistics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The real vectors' mean, their departures from it, and the matrix that gives white noise their covariance."""
        vectors = np.array([picture.vector for picture, _ in self._pictures])
        departures = vectors - vectors.mean(axis=0)
        _, sizes, directions = np.linalg.svd(departures, full_matrices=False)
        return vectors.mean(axis=0), departures, sizes[:, None] * directions / len(vectors) ** 0.5

    @cached_property
    def _sentences(self) -> list[str]:
        return [image.captions[0].strip() for image in read_captions(self._data / "coco/train_extra.json", "test")]
