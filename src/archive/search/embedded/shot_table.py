"""What a query needs to know of every shot, held in memory: its video, its attributes and its vectors' codes.

Videos are loaded in segments, and a change to one video reloads only its segment.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archive.catalogue.conditions import LAST_CHARACTER
from archive.search.embedded.neighbours import NeighbourIndex
from archive.search.embedded.postings import Integers
from archive.search.filters import FILTER_FIELDS

SEGMENT_BITS = 17  # a segment holds the videos whose first rows agree above these bits
NUMBER = np.dtype("<i4")  # of the stored attributes and counts

Mask = NDArray[np.bool_]


class Video(NamedTuple):
    """A video's shots are consecutive rows, and the first of those is its id."""

    nfc_key: str
    key: str
    first_row: int
    shots: int


class Keyframes(NamedTuple):
    """One encoder's vectors in a segment, and the row of each one's shot."""

    neighbours: NeighbourIndex
    rows: Integers


class Segment:
    """The videos of a range of rows. It never changes, so threads can share it."""

    def __init__(self, sql: sqlite3.Connection, number: int) -> None:
        stored = sql.execute(
            "SELECT nfc_key, key, first_row, shots, attributes, encoder, counts, codes "
            "FROM videos JOIN arrays ON video = first_row WHERE first_row >= ? AND first_row < ?",
            [number << SEGMENT_BITS, (number + 1) << SEGMENT_BITS],
        ).fetchall()
        self.videos = sorted(Video(*each[:4]) for each in stored)
        _, _, first_rows, shots, attributes, encoders, counts, codes = list(zip(*stored, strict=True)) or [()] * 8
        sizes = np.array(shots, np.int64)
        self.rows: Integers = np.repeat(np.array(first_rows, np.int64) - sizes.cumsum() + sizes, sizes)
        self.rows += np.arange(len(self.rows))
        self.attributes = np.frombuffer(b"".join(attributes), NUMBER).reshape(len(self.rows), len(FILTER_FIELDS))
        self.keyframes: dict[str, Keyframes] = {}
        vector_counts = np.frombuffer(b"".join(counts), NUMBER)
        for encoder in set(encoders) - {""}:
            rows = np.repeat(self.rows, vector_counts * np.repeat([each == encoder for each in encoders], sizes))
            own_codes = b"".join(blob for each, blob in zip(encoders, codes, strict=True) if each == encoder)
            index = NeighbourIndex(np.frombuffer(own_codes, np.uint8).reshape(len(rows), -1))
            self.keyframes[encoder] = Keyframes(index, rows)


class ShotTable:
    """All segments, as arrays by row. A row that a removed video has left belongs to no video, and no mask marks it."""

    def __init__(self, segments: Mapping[bytes, Segment]) -> None:
        """`segments` are keyed by their revisions."""
        self.segments = segments
        self.videos = sorted(video for segment in segments.values() for video in segment.videos)
        self.shots = sum(len(segment.rows) for segment in segments.values())
        self.encoders = {encoder for segment in segments.values() for encoder in segment.keyframes}
        self.size = max((video.first_row + video.shots for video in self.videos), default=0)
        self.video_places = np.full(self.size, len(self.videos))  # of each row's video in `videos`
        for place, video in enumerate(self.videos):
            self.video_places[video.first_row : video.first_row + video.shots] = place
        self.attributes = np.zeros((len(FILTER_FIELDS), self.size), np.int32)  # ids of strings, or 0
        for segment in segments.values():
            self.attributes[:, segment.rows] = segment.attributes.T
        self._with_vectors: dict[str, Mask] = {}
        self._excluded: tuple[frozenset[str], list[int]] = frozenset(), []

    @classmethod
    def current(cls, sql: sqlite3.Connection, earlier: "ShotTable | None") -> "ShotTable":
        """Return the table as this transaction sees it, loading only the segments that `earlier` lacks."""
        numbers = dict(sql.execute("SELECT revision, number FROM segments"))
        loaded = earlier.segments if earlier else {}
        if earlier and loaded.keys() == numbers.keys():
            return earlier
        return cls({revision: loaded.get(revision) or Segment(sql, number) for revision, number in numbers.items()})

    def visible(self, prefix: str, excluded_keys: frozenset[str]) -> Mask:
        """Mark the shots whose composed key starts with the prefix and isn't excluded."""
        videos = np.zeros(len(self.videos) + 1, bool)
        videos[slice(*(bisect_left(self.videos, (key,)) for key in (prefix, prefix + LAST_CHARACTER)))] = True
        if (excluded := self._excluded)[0] is not excluded_keys:  # a server gives the same many keys in every query
            places = [place for place, video in enumerate(self.videos) if video.nfc_key in excluded_keys]
            self._excluded = excluded = excluded_keys, places
        videos[excluded[1]] = False
        return self._shots_of(videos)

    def of_videos(self, first_rows: Integers) -> Mask:
        """Mark the shots of these videos."""
        videos = np.zeros(len(self.videos) + 1, bool)
        videos[self.video_places[first_rows]] = True
        return self._shots_of(videos)

    def with_attributes(self, field: str, ids: Integers) -> Mask:
        """Mark the shots whose own field has any of these strings."""
        wanted = np.zeros(ids.max(initial=0) + 2, bool)
        wanted[ids] = True
        return np.asarray(wanted.take(self.attributes[list(FILTER_FIELDS).index(field)], mode="clip"))

    def with_vectors(self, encoder: str) -> Mask:
        """Mark the shots that have this encoder's vectors."""
        if encoder not in self._with_vectors:
            marked = np.zeros(self.size, bool)
            for segment in self.segments.values():
                if keyframes := segment.keyframes.get(encoder):
                    marked[keyframes.rows] = True
            self._with_vectors[encoder] = marked
        return self._with_vectors[encoder]

    def best(self, scores: NDArray[np.float32], limit: int) -> Integers:
        """Return the rows of the highest scores above 0. Ties are ordered by key, then by time."""
        rows = np.flatnonzero(scores > 0)
        if len(rows) > limit:
            rows = rows[scores[rows] >= np.sort(scores[rows])[-limit]]
        in_order = np.sort(self.video_places[rows] << 32 | rows) & 0xFFFFFFFF
        best: Integers = in_order[np.argsort(-scores[in_order], kind="stable")[:limit]]
        return best

    def _shots_of(self, videos: Mask) -> Mask:
        marked: Mask = videos[self.video_places]
        return marked
