"""Reads and encodes keyframe images for the exports that embed them."""

import io
from contextlib import suppress
from typing import TYPE_CHECKING

from archive.assets import parse_picture
from archive.library import Archive
from archive.repair import report_asset
from archive.sidecar import Keyframe

if TYPE_CHECKING:
    from PIL.Image import Image


def read_picture(archive: Archive, keyframe: Keyframe) -> "Image | None":
    """Read a keyframe as RGB. Return None if it is damaged or gone, and report that unless it was just replaced."""
    if blob := archive.annotations.read(keyframe.image):
        with suppress(ValueError):
            return parse_picture(blob.data, "JPEG").convert("RGB")
    report_asset(archive, keyframe.image)
    return None


def as_jpeg(picture: "Image") -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()
