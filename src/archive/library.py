"""An archive: a store of videos, and a store of their annotations."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from pydantic import ValidationError

from archive import layout
from archive.errors import Conflict, DamagedSidecar, Forbidden, UnsafeOperation, UnusableObject
from archive.jobs.store import JobStore
from archive.sidecar import Sidecar
from archive.stores import names, open_store
from archive.stores.base import Entry, Store
from archive.subtitle_names import is_subtitle_file, match_subtitle_files, sibling_prefix

VIDEO_EXTENSIONS = frozenset(
    "3g2 3gp asf avi dif divx dv f4v flv gxf lxf m1v m2p m2t m2ts m2v m4v mj2 mkv mod mov mp4 mpe mpeg mpg mts mxf "  # noqa: SIM905
    "nut ogm ogv qt rm rmvb tod ts vob webm wmv wtv y4m".split()
)


class Archive:
    """Lists videos and reads sidecars. A `prefix` matches keys whether their accents are composed or decomposed."""

    def __init__(self, videos: Store, annotations: Store, extra_extensions: Iterable[str] = ()) -> None:
        self.videos = videos
        self.annotations = annotations
        self.jobs = JobStore(annotations)
        self._extensions = VIDEO_EXTENSIONS.union(extra_extensions)
        self._long_keys: dict[str, str] = {}  # by the path of the sidecar
        # Gives a current sidecar that is parsed already. Only a process that changes no sidecar may set it.
        self.cached_sidecar: Callable[[str], Sidecar | None] = lambda key: None

    @classmethod
    def open(cls, videos: str, annotations: str, extra_extensions: Iterable[str] = ()) -> "Archive":
        """Open the two roots, each a folder or `s3://bucket/prefix`."""
        annotation_store = open_store(annotations, housekeeping=layout.FOLDER_HOUSEKEEPING, escape_names=False)
        return cls(open_store(videos), annotation_store, extra_extensions)

    def is_video(self, key: str) -> bool:
        """Whether the key has a video's extension and isn't hidden, as resource forks (`._a.mp4`) and trash are."""
        _, dot, extension = key.rpartition(".")
        return bool(dot) and extension.lower() in self._extensions and not key.startswith(".") and "/." not in key

    def list_videos(self, prefix: str = "", *, root: Store | None = None) -> Iterator[Entry]:
        """List the videos under the videos root, or under another `root`."""
        entries = (root or self.videos).list(names.listing_prefix(prefix), skip=self.annotations)
        return (entry for entry in entries if self.is_video(entry.key) and names.has_prefix(entry.key, prefix))

    def list_with_subtitles(self, prefix: str = "", *, root: Store | None = None) -> list[tuple[Entry, list[Entry]]]:
        """List videos as `list_videos` does, each with the subtitle files that the same listing shows beside it."""
        videos, files = [], []
        for entry in (root or self.videos).list(names.listing_prefix(sibling_prefix(prefix)), skip=self.annotations):
            if self.is_video(entry.key):
                videos.append(entry)
            elif is_subtitle_file(entry.key):
                files.append(entry)
        matched = match_subtitle_files((entry.key for entry in videos), files)
        return [(entry, matched.get(entry.key, [])) for entry in videos if names.has_prefix(entry.key, prefix)]

    def is_under_videos_root(self, key: str, uri: str) -> bool:
        """Whether `uri` is this key under the videos root. `shotscribe annotate` also takes videos from elsewhere."""
        return uri == self.videos.uri(key)

    def sidecar_path(self, key: str) -> str:
        """Where the video's sidecar is, or would go, below the annotations root.

        That is `sidecars/<key>.json`, unless the store may find that path too long and holds nothing there already.
        """
        path = layout.sidecar(key)
        with suppress(UnusableObject):
            if self.annotations.fits(path) or self.annotations.stat(path):
                return path
        return layout.long_key_sidecar(key)

    def list_sidecars(self, prefix: str = "") -> Iterator[tuple[str, Entry]]:
        """Yield the key of each annotated video, with its sidecar's entry, whose version changes with every write."""
        start = layout.SIDECARS + names.listing_prefix(prefix)
        entries = self.annotations.list(start)
        if not layout.LONG_KEY_SIDECARS.startswith(start):
            entries = chain(entries, self.annotations.list(layout.LONG_KEY_SIDECARS))
        for entry in entries:
            is_long = layout.is_long_key_sidecar(entry.key)
            key = self._read_long_key(entry.key) if is_long else layout.key_of_sidecar(entry.key)
            if key and names.has_prefix(key, prefix):
                yield key, entry

    def resolve_key(self, text: str) -> str:
        """Find the key of the annotated video that a person means by `text`.

        An exact match wins. Otherwise accents may be composed or decomposed, and bytes that aren't UTF-8 may be raw.
        The text comes back as a key even if no video, or more than one, matches.
        """
        key = names.input_to_key(text)
        if names.listing_prefix(key) == key or self.annotations.stat(self.sidecar_path(key)):
            return key
        matches = {found for found, _ in self.list_sidecars(key) if names.compose(found) == names.compose(key)}
        return matches.pop() if len(matches) == 1 else key

    def read_sidecar(self, key: str) -> Sidecar | None:
        """The video's sidecar, or None if it has none.

        Raises `DamagedSidecar`, or a plain `UnusableObject` for one from a later release.
        """
        if cached := self.cached_sidecar(key):
            return cached
        path = self.sidecar_path(key)
        blob = self.annotations.read(path)
        try:
            return Sidecar.model_validate_json(blob.data) if blob else None
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("schema_version",) and isinstance(problem["input"], int) and problem["input"] > 1:
                cause = f"is in format {problem['input']}, from a later release. Upgrade shotscribe to open it"
                raise UnusableObject(f"{path} {cause}") from error
            where = ".".join(map(str, problem["loc"])) or "the file"
            raise DamagedSidecar(f"{path} is no version 1 sidecar ({where}: {problem['msg']})") from error

    def bind_root(self) -> None:
        """Record which videos root these annotations belong to. Raises `UnsafeOperation` if they belong to another."""
        if self.annotations.stat(layout.ROOT) is None:
            with suppress(Conflict):
                record = {"schema_version": 1, "videos": self.videos.uri()}
                self.annotations.compare_and_swap(layout.ROOT, json.dumps(record).encode(), expected=None)
        self.check_root()

    def check_root(self) -> None:
        """Raise `UnsafeOperation` if these annotations are recorded as belonging to another videos root."""
        blob = self.annotations.read(layout.ROOT)
        recorded = self.videos.uri()
        if blob:
            try:
                recorded = json.loads(blob.data)["videos"]
            except (ValueError, KeyError, TypeError):
                recorded = "an unreadable root"
        if recorded != self.videos.uri():
            raise UnsafeOperation(
                f"{self.annotations.uri()} holds the annotations of {recorded}, not of {self.videos.uri()}, and their "
                "keys would collide. Give each videos root a SHOTSCRIBE_ANNOTATIONS of its own or, if the videos "
                f"have only moved or the first root was a mistake, delete {self.annotations.uri(layout.ROOT)}"
            )

    def _read_long_key(self, path: str) -> str | None:
        """Read the video's key from a sidecar that is named by its digest. None if it is damaged or misplaced."""
        if path not in self._long_keys:
            with suppress(Forbidden, ValidationError):
                blob = self.annotations.read(path)
                if blob and self.sidecar_path(key := Sidecar.model_validate_json(blob.data).source.key) == path:
                    self._long_keys[path] = key
        return self._long_keys.get(path)
