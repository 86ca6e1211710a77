"""Save the chosen frames as JPEGs, and classify them."""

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
        self._folder, self._long_side = folder, long_side
        self._is_snow = is_snow  # by frame index
        self._borders = BorderFinder()
        self._written: list[tuple[ShotKind, Keyframe]] = []  # of the current shot

    def write(self, candidate: Candidate) -> None:
        """Save the current shot's next keyframe."""
        jpeg = candidate.jpeg(self._long_side)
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
        self._written.append((kind, Keyframe(candidate.time_s, candidate.index, path, box, blank, colour)))

    def end_shot(self) -> tuple[ShotKind, tuple[Keyframe, ...]]:
        """Return the shot's kind and keyframes. A blank keyframe is kept only where there is no other."""
        written, self._written = self._written, []
        kept = [entry for entry in written if not entry[1].blank] or written[:1]
        for entry in written:
            if entry[1].blank and entry not in kept:
                entry[1].path.unlink()
        return kept[0][0], tuple(keyframe for _, keyframe in kept)
