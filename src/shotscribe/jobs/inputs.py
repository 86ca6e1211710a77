"""Resolves the paths that a person gives to stores and keys."""

import filecmp
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from archive.errors import UnusableObject
from archive.identity import read_identity
from archive.library import Archive
from archive.paths import expand_home
from archive.sidecar import Source
from archive.stores import S3_SCHEME, open_store, split_s3
from archive.stores.base import Entry, Store
from archive.stores.names import name_to_key


def find_videos(location: str, archive: Archive) -> list[tuple[Store, str]]:
    """List each video in a file, folder or `s3://` address, as its store and key. A lone file's key is its name."""
    if not location:
        raise UnusableObject("the path is empty")  # an unset shell variable, which mustn't mean the working folder
    if location.startswith(S3_SCHEME):
        bucket, key = split_s3(location)
        folder, _, name = key.rpartition("/")
        parent = open_store(f"{S3_SCHEME}{bucket}/{folder}")
    else:
        path = expand_home(location).absolute()
        parent, name = open_store(str(path.parent)), "" if path.is_dir() else name_to_key(path.name)
    if name and parent.stat(name):
        return [(parent, name)]
    root = open_store(location)
    if root.uri() == archive.annotations.uri():
        raise UnusableObject("it is also where the annotations go, and the two must differ; choose other --annotations")
    keys = sorted(entry.key for entry in archive.list_videos(root=root))
    if not keys:
        missing = name and not location.startswith(S3_SCHEME)
        raise UnusableObject("there is no such file or folder" if missing else "there are no videos there")
    return [(root, key) for key in keys]


def may_replace_sidecar(source: Source, videos: Store, entry: Entry) -> bool:
    """Whether this video may take over the sidecar of `source`.

    It may if it is a new version from the same place, or the same video from another.
    """
    uri = videos.uri(entry.key)
    if source.uri == uri:
        return True
    if source.identity and not (uri.startswith(S3_SCHEME) and source.version == entry.version):
        return source.bytes == entry.size and read_identity(videos, entry) == source.identity
    paths = [_path_of(each) for each in (source.uri, uri) if each.startswith("file:")]
    if len(paths) == 2 and source.bytes == entry.size:
        with suppress(OSError):
            return _same_content(*paths)
    return source.version == entry.version  # moved, or copied within S3


def _path_of(file_uri: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(file_uri).path)))


def _same_content(first: Path, second: Path) -> bool:
    return first.samefile(second) or filecmp.cmp(first, second, shallow=False)
