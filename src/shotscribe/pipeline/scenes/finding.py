"""From a sidecar and its assets to its scenes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from archive.sidecar import Keyframe, Scene, Shot
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.boxes import pixel_box
from shotscribe.pipeline.scenes import naming
from shotscribe.pipeline.scenes.grouping import scene_starts
from shotscribe.pipeline.scenes.similarity import THUMBNAIL, Floats, ShotFeatures, layout, palette, texture, unit_length

LONGEST_CARD_S = 12


def find_scenes(context: StageContext) -> list[Scene]:
    """Black, bars and flat colours say nothing of a place, so they join the scene before them."""
    shots = context.sidecar.shots
    numbers = [number for number, shot in enumerate(shots) if not shot.poster_keyframe().blank]
    if not numbers:
        return [Scene(start_s=0, end_s=shots[-1].end_s, title="Scene 1", poster=shots[0].poster_keyframe().image)]
    pictured = [shots[number] for number in numbers]
    traits = _traits(context, numbers)
    scenes: list[Scene] = []
    for first, end in pairwise([*_with_cards(scene_starts(traits), pictured), len(pictured)]):
        poster = naming.poster(pictured[first:end], traits.palettes[first:end])
        scene = Scene(
            start_s=pictured[first].start_s if first else 0,
            end_s=pictured[end].start_s if end < len(pictured) else shots[-1].end_s,
            title=naming.title(pictured[first:end], poster) or f"Scene {len(scenes) + 1}",
            poster=poster.image,
        )
        scenes.append(scene)
    return scenes


def _with_cards(starts: list[int], shots: Sequence[Shot]) -> list[int]:
    """A title card looks like neither of the scenes beside it, but belongs to the one that it announces."""

    def is_card(number: int) -> bool:
        shot = shots[number]
        return shot.end_s - shot.start_s <= LONGEST_CARD_S and bool(naming.heading(shot.keyframes[0]))

    return sorted({start - 1 if start and is_card(start - 1) and not is_card(start) else start for start in starts})


def _traits(context: StageContext, numbers: list[int]) -> ShotFeatures:
    sidecar = context.sidecar
    shots = [sidecar.shots[number] for number in numbers]
    palettes, textures, layouts = [], [], []
    for shot in shots:
        thumbnails = [_thumbnail(context, keyframe) for keyframe in shot.keyframes]
        palettes.append(unit_length(np.sum([palette(thumbnail) for thumbnail in thumbnails], axis=0)))
        textures.append(unit_length(np.sum([texture(thumbnail) for thumbnail in thumbnails], axis=0)))
        layouts.append(layout(thumbnails[len(thumbnails) // 2]))
        context.progress(shot.end_s)
    sounds = np.load(context.file(sidecar.sound))[numbers] if sidecar.sound else np.full((len(shots), 1, 1), np.nan)
    return ShotFeatures(
        np.stack(palettes), np.stack(textures), np.stack(layouts), _vectors(context, shots), sounds.astype(np.float32)
    )


def _thumbnail(context: StageContext, keyframe: Keyframe) -> Image.Image:
    with Image.open(context.file(keyframe.image)) as image:
        image.draft("RGB", (2 * THUMBNAIL[0], 2 * THUMBNAIL[1]))
        small: Image.Image = image.resize(THUMBNAIL, Image.Resampling.BOX, pixel_box(keyframe.picture_box, image.size))
    return small


def _vectors(context: StageContext, shots: Sequence[Shot]) -> Floats:
    stored = np.load(context.file(context.sidecar.vectors.file)) if context.sidecar.vectors else np.empty((0, 1))
    vectors = np.full((len(shots), stored.shape[1]), np.nan, np.float32)
    for number, shot in enumerate(shots):
        rows = [keyframe.vector_row for keyframe in shot.keyframes if keyframe.vector_row is not None]
        if rows and len(stored):
            vectors[number] = unit_length(stored[rows].sum(0, dtype=np.float32))
    return vectors
