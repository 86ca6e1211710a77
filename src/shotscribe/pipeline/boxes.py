"""Converts boxes between a keyframe's picture, which models see without black bars, and its whole frame."""

from archive.sidecar import Box

DECIMALS = 4


def pixel_box(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Convert a box to left, top, right and bottom in an image of `size`, at least one pixel apart."""
    x, y, box_width, box_height = box
    width, height = size
    left, top = min(round(x * width), width - 1), min(round(y * height), height - 1)
    right, bottom = min(round((x + box_width) * width), width), min(round((y + box_height) * height), height)
    return left, top, max(right, left + 1), max(bottom, top + 1)


def in_frame(box: Box, picture_box: Box) -> Box:
    """Convert a box in 0–1 of the picture to 0–1 of the whole frame."""
    x, y, width, height = box
    left, top, across, down = picture_box
    return unit(left + x * across), unit(top + y * down), unit(width * across), unit(height * down)


def unit(value: float) -> float:
    """Round a value for the sidecar and clamp it to 0–1, which a sum of floats can overshoot."""
    return round(min(max(float(value), 0.0), 1.0), DECIMALS)
