"""Finding the same image in files that spell its name differently."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from captioner.errors import InputError
from captioner.images import SUFFIXES

Listing = tuple[Path, Sequence[str]]  # a file, and the names of its images


def join(listings: Sequence[Listing]) -> list[dict[Path, str]]:
    """Return, for each image that every file lists, its name in each file. The order is the first file's.

    Folders, case and the suffix are ignored as far as that leaves every file's images distinct.
    """
    for spelling in (_stem, _base_name, _normalised_path):
        indexes = {path: {spelling(name): name for name in names} for path, names in listings}
        if all(len(indexes[path]) == len(names) for path, names in listings):
            break
    else:
        path, names = next((path, names) for path, names in listings if len(indexes[path]) < len(names))
        raise InputError(f"{path}: lists {Counter(map(_normalised_path, names)).most_common(1)[0][0]} more than once")
    shared = [key for key in indexes[listings[0][0]] if all(key in index for index in indexes.values())]
    if not shared:
        examples = [f"{path} has {', '.join(names[:3]) or 'none'}" for path, names in listings]
        raise InputError("\n  ".join(["no image is in all of the files, which are joined by file name:", *examples]))
    return [{path: index[key] for path, index in indexes.items()} for key in shared]


def _normalised_path(name: str) -> str:
    return PurePosixPath(unicodedata.normalize("NFC", name.strip()).replace("\\", "/")).as_posix()


def _base_name(name: str) -> str:
    return PurePosixPath(_normalised_path(name)).name


def _stem(name: str) -> str:
    path = PurePosixPath(_normalised_path(name).casefold())
    return path.stem if path.suffix in SUFFIXES else path.name
