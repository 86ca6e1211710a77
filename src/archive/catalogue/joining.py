"""Finds the videos that a table's rows describe."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from archive.catalogue.records import fold
from archive.catalogue.store import Snapshot, video_name
from archive.catalogue.tables import Row
from archive.erased import erased_keys
from archive.library import Archive
from archive.stores.names import compose


class Target(NamedTuple):
    """Where a row is stored: under a composed key, or under the name of a video that is still to come."""

    name: str
    is_key: bool = True


class Joiner:
    """Joins rows by key or, with `by_name`, by the file's name in any folder, case and extension."""

    def __init__(self, archive: Archive, stored: Snapshot, rows: Iterable[Row], *, by_name: bool) -> None:
        self._archive, self._stored, self._by_name = archive, stored, by_name
        root = archive.videos.uri().rstrip("/") + "/"
        self._roots = (root, compose(unquote(root.removeprefix("file://"))))
        self._sources = {compose(entry.key) for entry in archive.list_videos()}
        self._annotated = {compose(key) for key, _ in archive.list_sidecars()}
        self._videos, self._erased = self._sources | self._annotated, erased_keys(archive)
        self._erased_names = set(map(video_name, self._erased))
        self._keys_by_name: dict[str, list[str]] = {}
        for key in sorted(self._videos):
            self._keys_by_name.setdefault(video_name(key), []).append(key)
        self._named = {self._key(text) for row in rows for text in row.keys}

    def targets(self, row: Row) -> list[Target]:
        """Return the row's videos, and any files that it names which are still to come. Else return its first key."""
        found = [(text, target) for text in row.keys for target in self._resolve(text)]
        likely = [target for text, target in found if self.is_present(target) or self._archive.is_video(text)]
        return list(dict.fromkeys(likely or [found[0][1]]))

    def is_present(self, target: Target) -> bool:
        return target.is_key and target.name in self._videos

    def is_erased(self, target: Target) -> bool:
        """Whether its video was erased, and no other has been annotated under that key since."""
        if not target.is_key:
            return target.name in self._erased_names
        return target.name not in self._annotated and target.name in self._erased

    def names_of(self, row: Row) -> list[str]:
        """Return those of the row's keys that are the names of videos, as `video_name` writes them."""
        return [name for name in map(self._name, row.keys) if name in self._keys_by_name]

    def _resolve(self, text: str) -> list[Target]:
        if self._by_name:
            name = self._name(text)
            return [Target(key) for key in self._keys_by_name.get(name, ())] or [Target(name, is_key=False)]
        key = self._key(text)
        later = () if key in self._sources else self._stored.later_keys(key)
        renamed = next((each for each in later if each in self._sources), key)
        return [Target(key if renamed in self._named else renamed)]

    def _key(self, text: str) -> str:
        """Read a key, which may be written as Windows does, or as the video's full path or address."""
        if (key := compose(text)) in self._videos:
            return key
        key = key.replace("\\", "/")
        root = next((root for root in self._roots if key.startswith(root)), "")
        key = compose(unquote(key[len(root) :])) if root.startswith("file:") else key.removeprefix(root)
        return key.removeprefix("./").lstrip("/")

    def _name(self, text: str) -> str:
        name = text.replace("\\", "/").rpartition("/")[2]
        return video_name(name) if self._archive.is_video(name) else compose(fold(name))
