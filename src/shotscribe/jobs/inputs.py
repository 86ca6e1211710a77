"""Resolves the paths that a person gives to stores and keys."""

import filecmp
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from archive.errors import Forbidden, UnusableObject
from archive.identity import read_identity
from archive.library import Archive
from archive.paths import expand_home
from archive.sidecar import Source
from archive.stores import S3_SCHEME, open_store, split_s3
from archive.stores.base import Entry, Store
from archive.stores.names import from_os, listing_prefix, name_to_key
from archive.subtitle_names import is_subtitle_file, match_subtitle_files, sibling_prefix, versions_by_name


class Input(NamedTuple):
    """A video to annotate."""

    store: Store
    key: str
    subtitle_files: Sequence[str] | None = None  # their names; None if unknown, which keeps those on record


def find_videos(location: str, archive: Archive) -> list[Input]:
    """List each video in a file, folder or `s3://` address. A lone file's key is its name."""
    if not location:
        raise UnusableObject("the path is empty")  # an unset shell variable, which mustn't mean the working folder
    if location.startswith(S3_SCHEME):
        bucket, key = split_s3(location)
        folder, _, name = key.rpartition("/")
        parent = open_store(f"{S3_SCHEME}{bucket}/{folder}")
    else:
        path = expand_home(location).absolute()
        parent, name = open_store(str(path.parent)), "" if path.is_dir() else name_to_key(from_os(path.name))
    if name and parent.stat(name):
        return [Input(parent, name, _subtitle_files_beside(parent, name, archive))]
    root = open_store(location)
    if root.uri() == archive.annotations.uri():
        raise UnusableObject("it is also where the annotations go, and the two must differ; choose other --annotations")
    videos = archive.list_with_subtitles(root=root)
    if not videos:
        missing = name and not location.startswith(S3_SCHEME)
        raise UnusableObject("there is no such file or folder" if missing else "there are no videos there")
    inputs = [Input(root, entry.key, list(versions_by_name(files))) for entry, files in videos]
    return sorted(inputs, key=lambda video: video.key)


def _subtitle_files_beside(folder: Store, name: str, archive: Archive) -> list[str] | None:
    """Name a lone video's subtitle files. It needn't have a video's extension, nor a folder that may be listed."""
    try:
        siblings = list(folder.list(listing_prefix(sibling_prefix(name))))
    except Forbidden:
        return None
    videos = {name, *(entry.key for entry in siblings if archive.is_video(entry.key))}
    matched = match_subtitle_files(videos, (entry for entry in siblings if is_subtitle_file(entry.key)))
    return list(versions_by_name(matched.get(name, [])))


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
