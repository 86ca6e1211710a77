"""Reads the lettering in a picture, with the PP-OCR models that come in rapidocr's wheel."""

import os
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from captioner.results import Box

MODELS = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
# The detector's cost goes by area. The first pass finds letters of a 36th of the height or more.
FIRST_PASS_PIXELS = 512 * 288
SECOND_PASS_PIXELS = 1024 * 576
SMALL_PRINT = 0.055  # of the picture's height; in the first pass, the smallest line measures 0.045
MAX_LINES = 120
MIN_CONTRAST = 20  # grey levels
MIN_CONFIDENCE = {2: 0.97, 3: 0.9, 4: 0.8}  # by the count of letters and digits: textures pass for short words

Corners = NDArray[np.float32]  # [4, 2] in pixels, clockwise from the top left


@dataclass(frozen=True)
class TextLine:
    text: str
    box: Box
    confidence: float


class TextReader:
    """Detects and recognises on-screen text."""

    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        from rapidocr import RapidOCR

        threads = os.environ.get("OMP_NUM_THREADS", "")
        options: dict[str, Any] = {
            # Given its files, rapidocr never downloads; given a size, it doesn't enlarge pictures to 736 rows.
            **{f"{part}.model_path": str(files("rapidocr") / "models" / name) for part, name in MODELS.items()},
            "Det.limit_type": "max",
            "Det.limit_side_len": 4096,
            "Rec.rec_img_shape": [3, 48, 128],  # the width to which short words are padded
            "Global.use_cls": False,
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            "EngineConfig.onnxruntime.intra_op_num_threads": int(threads) if threads.isdecimal() else -1,
        }
        self._engine = RapidOCR(params=options)
        self._detect(Image.new("RGB", (32, 32)), 32 * 32)  # models load on first use, and a broken one should show now
        self._engine.recognize_txt([np.zeros((48, 48, 3), np.uint8)])

    def read(self, image: Image.Image) -> list[TextLine]:
        """Return the lines of text in an image, in reading order."""
        darkest, lightest = np.array([band.getextrema() for band in image.convert("RGB").split()]).T
        if (lightest - darkest).max() < MIN_CONTRAST:
            return []
        image = image.convert("RGB")
        found = self._detect(image, FIRST_PASS_PIXELS)
        small = sum(_size(corners)[1] < SMALL_PRINT * image.height for corners in found)
        if small >= 2 and image.width * image.height > 1.5 * FIRST_PASS_PIXELS:  # a slide or credits, not just a logo
            found = self._detect(image, SECOND_PASS_PIXELS)
        lines = (self._recognise(image, corners) for corners in found[:MAX_LINES])
        return in_reading_order([line for line in lines if line and _is_lettering(line)])

    def _detect(self, image: Image.Image, pixels: int) -> list[Corners]:
        scale = (pixels / (image.width * image.height)) ** 0.5
        scale = min(scale, max(1, (FIRST_PASS_PIXELS / (image.width * image.height)) ** 0.5))
        width, height = (max(round(side * scale / 32), 1) * 32 for side in image.size)
        small = _bgr(image.resize((width, height), Image.Resampling.BILINEAR))
        boxes = getattr(self._engine(small, use_det=True, use_rec=False), "boxes", None)
        return [] if boxes is None else list((boxes * [image.width / width, image.height / height]).astype(np.float32))

    def _recognise(self, image: Image.Image, corners: Corners) -> TextLine | None:
        """Read one detected line, from the picture at its full size, however small it was for the detector."""
        width, height = _size(corners)
        if height < 5 or width < 0.8 * height:  # too small to read, or narrower than any word of two letters
            return None
        quad = corners[[0, 3, 2, 1]].ravel().tolist()
        strip = image.transform((round(width), round(height)), Image.Transform.QUAD, quad, Image.Resampling.BILINEAR)
        strip = strip.resize((round(48 * width / height), 48), Image.Resampling.BICUBIC)
        result = self._engine.recognize_txt([_bgr(strip)])
        if not result.txts:
            return None
        (left, top), (right, bottom) = (
            (end / image.size).clip(0, 1).tolist() for end in (corners.min(0), corners.max(0))
        )
        return TextLine(" ".join(result.txts[0].split()), (left, top, right - left, bottom - top), result.scores[0])


def in_reading_order(lines: list[TextLine]) -> list[TextLine]:
    """Sort lines from the top and then from the left, joining neighbours that are a word's space apart."""
    rows: list[list[TextLine]] = []
    for line in sorted(lines, key=_middle):
        if rows and _middle(line) - _middle(rows[-1][0]) < min(line.box[3], rows[-1][0].box[3]) / 2:
            rows[-1].append(line)
        else:
            rows.append([line])
    ordered: list[TextLine] = []
    for row in rows:
        for place, line in enumerate(sorted(row, key=lambda line: line.box[0])):
            follows = place and line.box[0] - ordered[-1].box[0] - ordered[-1].box[2] < line.box[3] / 3
            ordered.append(_joined(ordered.pop(), line) if follows else line)
    return ordered


def _joined(one: TextLine, two: TextLine) -> TextLine:
    left, top = one.box[0], min(one.box[1], two.box[1])
    right, bottom = (max(line.box[axis] + line.box[axis + 2] for line in (one, two)) for axis in (0, 1))
    box = left, top, right - left, bottom - top
    return TextLine(f"{one.text} {two.text}", box, min(one.confidence, two.confidence))


def _is_lettering(line: TextLine) -> bool:
    count = sum(map(str.isalnum, line.text))
    return count >= 2 and line.confidence >= MIN_CONFIDENCE[min(count, 4)]


def _middle(line: TextLine) -> float:
    return line.box[1] + line.box[3] / 2


def _size(corners: Corners) -> tuple[float, float]:
    width, height = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1).clip(min=1).tolist()
    return width, height


def _bgr(image: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(image)[:, :, ::-1])
