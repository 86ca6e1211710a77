"""Save a chosen frame as a JPEG, and classify it."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from ingest.keyframes.blank import THUMBNAIL_SIZE, is_black, is_colour_bars, is_flat
from ingest.keyframes.borders import BorderFinder
from ingest.keyframes.candidates import Candidate
from ingest.keyframes.monochrome import picture_colour
from ingest.results import Keyframe, ShotKind


class KeyframeWriter:
    """Writes one video's keyframes into a folder, named by frame number."""

    def __init__(self, folder: Path, long_side: int, is_snow: Callable[[int], bool]) -> None:
        self.long_side = long_side
        self._folder = folder
        self._is_snow = is_snow  # by frame index
        self._borders = BorderFinder()

    def write(self, candidate: Candidate) -> tuple[ShotKind, Keyframe]:
        """Save a candidate, and return the kind of picture that it shows and its record."""
        jpeg = candidate.jpeg(self.long_side)
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / f"{candidate.index:08d}.jpg"
        path.write_bytes(jpeg)
        image = Image.open(io.BytesIO(jpeg))
        red, green, blue = np.asarray(image).transpose(2, 0, 1)
        box = x, y, width, height = self._borders.picture_box(np.maximum(np.maximum(red, green), blue))
        inside = x * image.width, y * image.height, min(x + width, 1) * image.width, min(y + height, 1) * image.height
        thumbnail = image.resize(THUMBNAIL_SIZE, Image.Resampling.BOX, inside)
        picture = np.asarray(thumbnail)
        kind: ShotKind = "black" if is_black(picture) else "bars" if is_colour_bars(picture) else "picture"
        if self._is_snow(candidate.index):
            kind = "snow"
        blank = kind != "picture" or is_flat(picture)
        colour = None if blank else picture_colour(thumbnail)
        return kind, Keyframe(candidate.time_s, candidate.index, path, box, blank, colour)
