"""Reads and encodes keyframe images for the exports that embed them."""

import io
from contextlib import suppress
from typing import TYPE_CHECKING

from archive.library import Archive
from archive.sidecar import Keyframe

if TYPE_CHECKING:
    from PIL.Image import Image


def read_picture(archive: Archive, keyframe: Keyframe) -> "Image | None":
    """Read a keyframe as RGB. Return None if it is damaged or gone, as when its video was just annotated again."""
    from PIL import Image

    if blob := archive.annotations.read(keyframe.image):
        with suppress(OSError):
            return Image.open(io.BytesIO(blob.data)).convert("RGB")
    return None


def as_jpeg(picture: "Image") -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()
