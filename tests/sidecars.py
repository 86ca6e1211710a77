"""Realistic sidecars with small real assets, made without a video or a model.

archive = folder_archive(tmp_path)
add_video(archive, "news/a.mp4", ["A dog on a beach.", shot("A red bus.", speech="All aboard", seconds=3)])
"""

import io
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from archive import layout
from archive.annotated import read_video
from archive.edits import save_edit
from archive.library import Archive
from archive.sidecar import Keyframe, Label, Scene, Shot, Sidecar, Speech, SpokenWord, Vectors

COLOURS = ["#b5452f", "#2f6fb5", "#3f9150", "#c9a227", "#7a4fa3", "#2a9d9a", "#c2608e", "#666f7a"]
MIDDLE = (0.25, 0.25, 0.5, 0.5)


@dataclass
class ShotSpec:
    caption: str | None = None  # None: the stage never ran
    seconds: float = 2
    speech: str = ""  # spread evenly over the shot, with word times
    screen_text: list[str] = field(default_factory=list)
    concepts: dict[str, tuple[float, float]] = field(default_factory=dict)  # label: (score, prominence)
    labels: list[str] = field(default_factory=list)  # from a plugin, each over the whole shot
    scene: str | None = None  # the title of a scene that begins here
    vector: object = None  # as wide as the encoder's
    confidence: float = 0.6
    unsure: bool = False
    kind: str = "picture"
    image: bytes | None = None  # a JPEG, in place of a drawn one
    attributes: dict[str, str] = field(default_factory=dict)  # colour, motion and size
    more_keyframes: list["ShotSpec"] = field(default_factory=list)  # of which only the keyframe's fields count


shot = ShotSpec


def folder_archive(folder):
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    return Archive.open(str(folder / "videos"), str(folder / "annotations"))


def add_video(archive, key, shots, *, assets=True, encoder="test", **facts):
    """Store a sidecar, and unless `assets` is False its pictures and maps. `facts` are those of `make_sidecar`."""
    specs = _specs(shots)
    sidecar = make_sidecar(key, specs, uri=archive.videos.uri(key), encoder=encoder, **facts)
    size = (160, round(160 * sidecar.video.height / sidecar.video.width))
    keyframes = zip(_keyframe_specs(specs), sidecar.keyframes(), strict=True) if assets else []
    for number, (spec, keyframe) in enumerate(keyframes):
        colour = COLOURS[(zlib.crc32(key.encode()) + number) % len(COLOURS)]
        archive.annotations.write(keyframe.image, spec.image or _picture(size, colour, "white", "JPEG"))
        if keyframe.saliency:
            archive.annotations.write(keyframe.saliency.map, _picture(size, "black", "white", "PNG"))
    if sidecar.vectors:
        archive.annotations.write(sidecar.vectors.file, _vectors(specs))
    write_sidecar(archive, sidecar)
    return sidecar


def write_sidecar(archive, sidecar):
    archive.annotations.write(archive.sidecar_path(sidecar.source.key), sidecar.model_dump_json().encode())


def edit(archive, key, time_s, **fields):
    """As by somebody who has just opened the page."""
    return save_edit(archive, key, time_s, seen=read_video(archive, key).shot_at(time_s).revision, **fields)


def make_sidecar(key, shots, *, version="v1", rate="25/1", timecode=None, uri=None, encoder="test", **video):
    """Each of `shots` is a caption or a `shot(...)`. `video` overrides fields of `Sidecar.video`."""
    specs, fps, made, frame = _specs(shots), Fraction(rate), [], 0
    for number, spec in enumerate(specs):
        end = frame + max(round(spec.seconds * fps), 1)
        made.append(_shot(key, version, number, spec, frame, end, fps))
        frame = end
    keyframes = zip(_keyframe_specs(specs), (keyframe for each in made for keyframe in each.keyframes), strict=True)
    embedded = [keyframe for spec, keyframe in keyframes if spec.vector is not None]
    for row, keyframe in enumerate(embedded):
        keyframe.vector_row = row
    facts = {"duration_s": made[-1].end_s, "frame_count": frame, "frame_rate": rate, "width": 640, "height": 360}
    stages = ["shots", "captions"] if any(spec.caption for spec in specs) else ["shots"]
    return Sidecar(
        schema_version=1,
        source={"key": key, "uri": uri or f"s3://films/{key}", "version": version, "bytes": 4096},
        video=facts | {"start_timecode": timecode, "complete": True} | video,
        provenance={
            "generator": "shotscribe 0.1.0",
            "created_at": datetime(2026, 1, 1, tzinfo=UTC),
            "stages": {name: {"fingerprint": "0" * 8, "elapsed_s": 0.1} for name in stages},
        },
        warnings=[],
        shots=made,
        scenes=_scenes(specs, made),
        transcript=[spoken(p.speech, s.start_s, s.end_s) for p, s in zip(specs, made, strict=True) if p.speech],
        labels=[
            Label(start_s=s.start_s, end_s=s.end_s, text=text, stage="plugin")
            for p, s in zip(specs, made, strict=True)
            for text in p.labels
        ],
        vectors=Vectors(file=f"{layout.assets(key)}{version}/vectors.npy", encoder=encoder) if embedded else None,
    )


def spoken(text, start_s, end_s):
    step_s = (end_s - start_s) / len(text.split())
    words = [
        SpokenWord(text=word, start_s=start_s + number * step_s, end_s=start_s + (number + 1) * step_s)
        for number, word in enumerate(text.split())
    ]
    return Speech(text=text, start_s=start_s, end_s=end_s, language="en", words=words)


def _specs(shots):
    return [each if isinstance(each, ShotSpec) else ShotSpec(each) for each in shots]


def _keyframe_specs(specs):
    return [each for spec in specs for each in (spec, *spec.more_keyframes)]


def _keyframe(key, version, spec, frame, fps):
    stem = f"{layout.assets(key)}{version}/{frame:08}"
    words = [{"text": word, "box": MIDDLE, "salient_share": 0.7} for word in (spec.caption or "").rstrip(".").split()]
    caption = {"text": spec.caption, "confidence": spec.confidence, "unsure": spec.unsure, "words": words}
    return Keyframe(
        time_s=round(float(frame / fps), 6),
        frame=frame,
        image=f"{stem}.jpg",
        picture_box=(0, 0, 1, 1),
        blank=spec.kind != "picture",
        caption=caption if spec.caption else None,
        saliency={"map": f"{stem}.png", "regions": [{"box": MIDDLE, "mass": 0.8}]} if spec.caption else None,
        concepts=[{"label": label, "score": s, "prominence": p} for label, (s, p) in spec.concepts.items()],
        screen_text=[{"text": text, "box": (0.1, 0.8, 0.8, 0.1)} for text in spec.screen_text],
    )


def _shot(key, version, number, spec, start, end, fps):
    return Shot(
        id=f"{layout.digest(key + version)[:16]}-{number:05}",
        start_s=round(float(start / fps), 6),
        end_s=round(float(end / fps), 6),
        start_frame=start,
        end_frame=end,
        transition="cut" if number else "start",
        kind=spec.kind,
        keyframes=[
            _keyframe(key, version, each, (start + end) // 2 + later, fps)
            for later, each in enumerate(_keyframe_specs([spec]))
        ],
        **spec.attributes,
    )


def _scenes(specs, shots):
    scenes = []
    for spec, made in zip(specs, shots, strict=True) if any(spec.scene for spec in specs) else []:
        if spec.scene or not scenes:
            poster = made.keyframes[0].image
            scenes.append(Scene(start_s=made.start_s, end_s=made.end_s, title=spec.scene or "Opening", poster=poster))
        scenes[-1].end_s = made.end_s
    return scenes


@cache
def _picture(size, background, figure, kind):
    image = Image.new("RGB" if kind == "JPEG" else "L", size, background)
    ImageDraw.Draw(image).ellipse([size[0] / 4, size[1] / 4, size[0] * 3 / 4, size[1] * 3 / 4], figure)
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def _vectors(specs):
    rows = np.array([spec.vector for spec in _keyframe_specs(specs) if spec.vector is not None], dtype=np.float32)
    np.save(file := io.BytesIO(), (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float16))
    return file.getvalue()
