"""Pack the pictures that shots are rendered from into one small file, which needs no video decoder to read."""

import io
import json
import random
import zipfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

TEXTURE_SIZE = (192, 144)
FRAMES_PER_CLIP = 400
FORMAT = b"shotscribe shot material 1"


@dataclass(frozen=True)
class TextureSet:
    """Photographs and clip frames, all scaled to `TEXTURE_SIZE`."""

    textures: torch.Tensor  # N 3 H W, uint8: the photographs, then each clip's frames
    photographs: int
    clips: torch.Tensor  # C 2: each clip's first texture and its length


def pack(clips: Path, photographs: Path, count: int, out: Path) -> None:
    """Write `count` photographs and the clips to a zip file.

    Every fourth clip and every tenth photograph is held out. Excerpts of the edited test clips are left out.
    """
    manifest = json.loads((clips / "manifest.json").read_text(encoding="utf-8-sig"))
    names = sorted(clip["file"] for clip in manifest["clips"] if not clip["excerpt_of_edited"])
    files = sorted(file for file in photographs.iterdir() if file.suffix.lower() in Image.registered_extensions())
    with zipfile.ZipFile(out, "w") as archive:
        archive.comment = FORMAT
        for n, file in enumerate(random.Random(0).sample(files, min(count, len(files)))):
            with Image.open(file) as image:
                archive.writestr(f"{'val' if n % 10 == 1 else 'train'}/photographs/{n:06d}", _texture(image))
        for n, name in enumerate(names):
            for index, texture in enumerate(_clip_textures(clips / name)):
                archive.writestr(f"{'val' if n % 4 == 1 else 'train'}/clip {name}/{index:06d}", texture)


def load(path: Path, split: str, device: torch.device) -> TextureSet:
    """Load the `train` or `val` split of a packed file onto a device."""
    groups: dict[str, list[torch.Tensor]] = {"photographs": []}
    with zipfile.ZipFile(path) as archive:
        if archive.comment != FORMAT:
            raise ValueError(f"{path} was not written by this release's `pack`")
        for name in archive.namelist():
            if name.startswith(f"{split}/"):
                pixels = np.array(Image.open(io.BytesIO(archive.read(name))))
                groups.setdefault(name.split("/")[1], []).append(torch.from_numpy(pixels).permute(2, 0, 1))
    lengths = torch.tensor([len(group) for group in groups.values()])
    if len(lengths) < 2 or not lengths[0]:
        raise ValueError(f"{path} needs at least two photographs and two clips, so that one of each is held out")
    textures = torch.stack([texture for group in groups.values() for texture in group])
    clips = torch.stack([lengths.cumsum(0)[:-1], lengths[1:]], 1)
    return TextureSet(textures.to(device), int(lengths[0]), clips.to(device))


def _clip_textures(path: Path) -> list[bytes]:
    from ingest.reading.reader import open_video  # fitting must work where PyAV is absent

    with open_video(path) as reader:
        return [_texture(frame.picture.image(2 * TEXTURE_SIZE[0])) for frame in islice(reader, FRAMES_PER_CLIP)]


def _texture(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.convert("RGB").resize(TEXTURE_SIZE, Image.Resampling.BICUBIC).save(buffer, "WEBP", quality=65, method=2)
    return buffer.getvalue()
