"""An archive: a root of videos, and a root for what is known of them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pydantic import ValidationError

from archive import layout
from archive.errors import Conflict, Refused, Unusable
from archive.jobs.store import JobStore
from archive.sidecar import Sidecar
from archive.stores import open_store
from archive.stores.base import Entry, Store

VIDEO_EXTENSIONS = frozenset(
    "3g2 3gp asf avi dif divx dv f4v flv gxf lxf m1v m2p m2t m2ts m2v m4v mj2 mkv mod mov mp4 mpe mpeg mpg mts mxf "  # noqa: SIM905
    "nut ogm ogv qt rm rmvb tod ts vob webm wmv wtv y4m".split()
)


class Archive:
    def __init__(self, videos: Store, annotations: Store, extra_extensions: Iterable[str] = ()) -> None:
        self.videos = videos
        self.annotations = annotations
        self.jobs = JobStore(annotations)
        self._extensions = VIDEO_EXTENSIONS.union(extra_extensions)

    @classmethod
    def open(cls, videos: str, annotations: str, extra_extensions: Iterable[str] = ()) -> "Archive":
        housekeeping = layout.FOLDER_HOUSEKEEPING
        return cls(open_store(videos), open_store(annotations, housekeeping=housekeeping), extra_extensions)

    def is_video(self, key: str) -> bool:
        """By name alone. Hidden files and folders hold resource forks (`._a.mp4`), trash and unfinished copies."""
        _, dot, extension = key.rpartition(".")
        return bool(dot) and extension.lower() in self._extensions and not key.startswith(".") and "/." not in key

    def list_videos(self, prefix: str = "", *, root: Store | None = None) -> Iterator[Entry]:
        """The videos under the videos root, or under another `root`."""
        entries = (root or self.videos).list(prefix, skip=self.annotations)
        return (entry for entry in entries if self.is_video(entry.key))

    def watches(self, key: str, uri: str) -> bool:
        """False for a video from elsewhere, which `shotscribe annotate` filed under this key."""
        return uri == self.videos.uri(key)

    def list_sidecars(self, prefix: str = "") -> Iterator[tuple[str, Entry]]:
        """The key of each annotated video, with its sidecar's entry, whose version changes with every write."""
        for entry in self.annotations.list(layout.SIDECARS + prefix):
            if key := layout.video_of(entry.key):
                yield key, entry

    def read_sidecar(self, key: str) -> Sidecar | None:
        blob = self.annotations.read(layout.sidecar(key))
        try:
            return Sidecar.model_validate_json(blob.data) if blob else None
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "the file"
            raise Unusable(f"{layout.sidecar(key)} is no version 1 sidecar ({where}: {problem['msg']})") from error

    def bind_root(self) -> None:
        """Note which videos root these annotations serve, or refuse if they serve another."""
        if self.annotations.stat(layout.ROOT) is None:
            with suppress(Conflict):
                note = {"schema_version": 1, "videos": self.videos.uri()}
                self.annotations.swap(layout.ROOT, json.dumps(note).encode(), expected=None)
        self.check_root()

    def check_root(self) -> None:
        blob = self.annotations.read(layout.ROOT)
        served = self.videos.uri()
        if blob:
            try:
                served = json.loads(blob.data)["videos"]
            except (ValueError, KeyError, TypeError):
                served = "an unreadable root"
        if served != self.videos.uri():
            raise Refused(
                f"{self.annotations.uri()} holds the annotations of {served}, not of {self.videos.uri()}, and their "
                "keys would collide. Give each videos root a SHOTSCRIBE_ANNOTATIONS of its own or, if the videos "
                f"have only moved or the first root was a mistake, delete {self.annotations.uri(layout.ROOT)}"
            )
