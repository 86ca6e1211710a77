"""Computes a video's identity, which is the SHA-256 of its whole file. A sample would miss a change in the middle."""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from archive.errors import Conflict
from archive.stores.base import CHUNK_BYTES, Entry, Store
from archive.stores.folder import FolderStore


def file_identity(path: Path, check: Callable[[], None] = lambda: None) -> str:
    """Hash a local file. `check` is called often, and can cancel by raising."""
    with path.open("rb") as file:
        return _hash(iter(partial(file.read, CHUNK_BYTES), b""), check)


def read_identity(videos: Store, entry: Entry, check: Callable[[], None] = lambda: None) -> str:
    """Hash one version of a video without using the disk. Raises `Conflict` if that version is gone."""
    if not isinstance(videos, FolderStore):
        return _hash(videos.stream(entry.key, version=entry.version), check)
    identity = file_identity(videos.fetch(entry, videos.root), check)  # unlike `stream`, it follows the owner's links
    if (current := videos.stat(entry.key)) is None or current.version != entry.version:
        raise Conflict(f"{videos.uri(entry.key)} changed while it was read")
    return identity


def _hash(chunks: Iterable[bytes], check: Callable[[], None]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        check()
        digest.update(chunk)
    return digest.hexdigest()
