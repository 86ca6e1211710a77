"""Detect a video's scenes from its sidecar and assets."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from archive.sidecar import Keyframe, Scene, Shot
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.boxes import pixel_box
from shotscribe.pipeline.scenes import titles
from shotscribe.pipeline.scenes.grouping import scene_starts
from shotscribe.pipeline.scenes.similarity import (
    THUMBNAIL_SIZE,
    Floats,
    ShotFeatures,
    brightness_layout,
    colour_histogram,
    edge_histogram,
    unit_length,
)

MAX_TITLE_CARD_S = 12


def detect_scenes(context: StageContext) -> list[Scene]:
    """Return scenes that tile the video. Black, bars and flat colours show no place, so join the scene before them."""
    shots = context.sidecar.shots
    numbers = [number for number, shot in enumerate(shots) if not shot.poster_keyframe().blank]
    if not numbers:
        return [Scene(start_s=0, end_s=shots[-1].end_s, title="Scene 1", poster=shots[0].poster_keyframe().image)]
    visible = [shots[number] for number in numbers]
    features = _shot_features(context, numbers)
    scenes: list[Scene] = []
    for first, end in pairwise([*_move_starts_to_title_cards(scene_starts(features), visible), len(visible)]):
        poster = titles.choose_poster(visible[first:end], features.colours[first:end])
        scene = Scene(
            start_s=visible[first].start_s if first else 0,
            end_s=visible[end].start_s if end < len(visible) else shots[-1].end_s,
            title=titles.choose_title(visible[first:end], poster) or f"Scene {len(scenes) + 1}",
            poster=poster.image,
        )
        scenes.append(scene)
    return scenes


def _move_starts_to_title_cards(starts: list[int], shots: Sequence[Shot]) -> list[int]:
    """Start a scene one shot earlier if that shot is a title card, which looks like neither scene beside it."""

    def is_title_card(number: int) -> bool:
        shot = shots[number]
        return shot.end_s - shot.start_s <= MAX_TITLE_CARD_S and bool(titles.heading_text(shot.keyframes[0]))

    return sorted(
        {start - 1 if start and is_title_card(start - 1) and not is_title_card(start) else start for start in starts}
    )


def _shot_features(context: StageContext, numbers: list[int]) -> ShotFeatures:
    sidecar = context.sidecar
    shots = [sidecar.shots[number] for number in numbers]
    colours, edges, layouts = [], [], []
    for shot in shots:
        thumbnails = [_load_thumbnail(context, keyframe) for keyframe in shot.keyframes]
        colours.append(unit_length(np.sum([colour_histogram(thumbnail) for thumbnail in thumbnails], axis=0)))
        edges.append(unit_length(np.sum([edge_histogram(thumbnail) for thumbnail in thumbnails], axis=0)))
        layouts.append(brightness_layout(thumbnails[len(thumbnails) // 2]))
        context.progress(shot.end_s)
    sounds = np.load(context.file(sidecar.sound))[numbers] if sidecar.sound else np.full((len(shots), 1, 1), np.nan)
    vectors, encoder = _shot_vectors(context, shots), sidecar.vectors.encoder if sidecar.vectors else ""
    return ShotFeatures(
        np.stack(colours), np.stack(edges), np.stack(layouts), vectors, sounds.astype(np.float32), encoder
    )


def _load_thumbnail(context: StageContext, keyframe: Keyframe) -> Image.Image:
    with Image.open(context.file(keyframe.image)) as image:
        image.draft("RGB", (2 * THUMBNAIL_SIZE[0], 2 * THUMBNAIL_SIZE[1]))
        small: Image.Image = image.resize(
            THUMBNAIL_SIZE, Image.Resampling.BOX, pixel_box(keyframe.picture_box, image.size)
        )
    return small


def _shot_vectors(context: StageContext, shots: Sequence[Shot]) -> Floats:
    """Return the mean search vector of each shot, or NaN where it has none."""
    stored = np.load(context.file(context.sidecar.vectors.file)) if context.sidecar.vectors else np.empty((0, 1))
    vectors = np.full((len(shots), stored.shape[1]), np.nan, np.float32)
    for number, shot in enumerate(shots):
        rows = [keyframe.vector_row for keyframe in shot.keyframes if keyframe.vector_row is not None]
        if rows and len(stored):
            vectors[number] = unit_length(stored[rows].sum(0, dtype=np.float32))
    return vectors
