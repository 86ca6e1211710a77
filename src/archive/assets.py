"""Parses a sidecar's assets, trusting nothing in their headers, and finds those that are damaged."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from archive.errors import DamagedAsset
from archive.parallel import in_parallel
from archive.sidecar import SIGNATURE_SUFFIX, Sidecar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

MAX_PIXELS = 1 << 24  # ten times a keyframe's
MAX_LENGTH_ERROR = 0.05  # of a vector that should have length 1
SIGNATURE_SIDE = 16
SOUND_SUFFIX, SOUND_SHAPE = "/sound-1.npy", (2, 16)  # of each shot


class AssetKind(NamedTuple):
    stage: str  # the one to run again for a new file
    check: Callable[[bytes], object]  # raises `ValueError`


def parse_vectors(data: bytes, sidecar: Sidecar, width: int | None = None) -> "NDArray[np.float32]":
    """Parse a sidecar's vectors, a row for each `vector_row`. Raises `ValueError`."""
    import numpy as np

    rows = [keyframe.vector_row for keyframe in sidecar.keyframes() if keyframe.vector_row is not None]
    if min(rows, default=0) < 0:
        raise ValueError(f"its sidecar asks for row {min(rows)}")
    vectors = _parse_array(data, (max(rows, default=-1) + 1, width))
    if (np.abs(np.linalg.norm(vectors, axis=1) - 1) > MAX_LENGTH_ERROR).any():
        raise ValueError("its vectors don't have length 1")
    return vectors


def parse_picture(data: bytes, kind: str, at_least: tuple[int, int] | None = None) -> "Image":
    """Decode a `kind` of picture, JPEG or PNG. A JPEG may shrink as far as `at_least`. Raises `ValueError`."""
    with _open_picture(data, kind) as image:
        image.draft(None, at_least)
        image.load()
        return image


def picture_size(data: bytes, kind: str) -> tuple[int, int]:
    """Read a picture's width and height from its header. Raises `ValueError`."""
    with _open_picture(data, kind) as image:
        return image.size


def asset_kinds(sidecar: Sidecar) -> dict[str, AssetKind]:
    """Return the kind of each asset. One in an unknown field or format need only exist, and needs every stage."""
    kinds = dict.fromkeys(sidecar.assets(), AssetKind("shots", len))
    for keyframe in sidecar.keyframes():
        kinds[keyframe.image] = AssetKind("shots", partial(parse_picture, kind="JPEG", at_least=(1, 1)))
        if keyframe.saliency:
            kinds[keyframe.saliency.map] = AssetKind("captions", partial(parse_picture, kind="PNG"))
    for shot in sidecar.shots:
        if shot.signature and shot.signature.file.endswith(SIGNATURE_SUFFIX):
            kinds[shot.signature.file] = AssetKind("shots", _check_signature)
    if sidecar.vectors:
        kinds[sidecar.vectors.file] = AssetKind("concepts", partial(parse_vectors, sidecar=sidecar))
    if sidecar.sound and sidecar.sound.endswith(SOUND_SUFFIX):
        kinds[sidecar.sound] = AssetKind("scenes", partial(_parse_array, shape=(len(sidecar.shots), *SOUND_SHAPE)))
    return kinds


def check_asset(asset: str, kind: AssetKind, data: bytes | None) -> None:
    """Raise `DamagedAsset` if the asset's `data` is None or can't be used."""
    if data is None:
        raise DamagedAsset(asset)
    try:
        kind.check(data)
    except ValueError as error:
        raise DamagedAsset(asset, error) from error


def find_damaged_assets(sidecar: Sidecar, folder: Path) -> dict[str, str]:
    """Check a sidecar's assets as downloaded into `folder`, and return a message for each that is missing or bad."""
    kinds = asset_kinds(sidecar)

    def problem(asset: str) -> str:
        path = (folder / asset).resolve()
        is_there = path.is_relative_to(folder.resolve()) and path.is_file()
        try:
            check_asset(asset, kinds[asset], path.read_bytes() if is_there else None)
        except DamagedAsset as error:
            return str(error)
        return ""

    return {asset: text for asset, text in zip(kinds, in_parallel(problem, kinds), strict=True) if text}


@contextmanager
def _open_picture(data: bytes, kind: str) -> Iterator["Image"]:
    """Open a picture, and turn all that Pillow raises for a bad one, here or in the block, into `ValueError`."""
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(data), formats=[kind])
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it claims to be {image.width} by {image.height} pixels")
        yield image
    except UnidentifiedImageError as error:
        raise ValueError(f"it is no {kind} file" if data else "it is empty") from error
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(str(error)) from error


def _check_signature(data: bytes) -> None:
    width, height = parse_picture(data, "PNG").size
    if width != SIGNATURE_SIDE or height % SIGNATURE_SIDE:
        raise ValueError(f"it is {width} by {height} pixels")


def _parse_array(data: bytes, shape: tuple[int | None, ...]) -> "NDArray[np.float32]":
    """Parse a .npy file of finite numbers, whose `shape` has None where any size will do.

    `np.load` would allocate whatever the header claims.
    """
    import numpy as np

    file = io.BytesIO(data)
    try:
        np.lib.format.read_magic(file)
        found, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
    except Exception as error:  # the header is read as Python, so the tokenizer's and the parser's errors get out
        raise ValueError("it has no NumPy header" if data else "it is empty") from error
    if dtype.kind != "f":
        raise ValueError(f"it holds {dtype}, not floating-point numbers")
    if len(found) != len(shape) or any(size not in (None, actual) for size, actual in zip(shape, found, strict=True)):
        raise ValueError(f"its shape is {found}, not {shape}".replace("None", "any"))
    if (expected := file.tell() + math.prod(found) * dtype.itemsize) != len(data):
        raise ValueError(f"it has {len(data):,} bytes, not {expected:,}")
    array = np.frombuffer(data, dtype, offset=file.tell()).reshape(found, order="F" if is_fortran else "C")
    if not (np.abs(array) <= np.finfo(np.float16).max).all():
        raise ValueError("it holds numbers that aren't finite")
    return array.astype(np.float32)
