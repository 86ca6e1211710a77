"""Groups the hits that are copies of one shot in several videos.

Vectors only propose pairs, as they can't tell a copy from another take or a similar title card. The stored signatures
and keyframes of each pair then decide.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from archive.errors import ArchiveError
from archive.parallel import in_parallel
from archive.search.backend import IndexedShot
from archive.search.embeddings import unit_length
from archive.search.same_footage import Thumbnails, is_same_footage, make_thumbnails
from archive.search.signatures import Alignment, Samples, align, decode_signature
from archive.sidecar import Box
from archive.stores.base import Store

CANDIDATES_PER_KEYFRAME = 12  # other takes in one studio can be more alike than a recompressed copy
MAX_LENGTH_DIFFERENCE_S = 0.1  # between shots that count as equally long
BATCH_SHOTS = 32
MAX_CACHED_KEYFRAMES = MAX_CACHED_SIGNATURES = 512


@dataclass
class Group:
    """The best-scoring shot of a group, and its copies. No two are in the same video."""

    score: float
    best: IndexedShot
    copies: list[IndexedShot] = field(default_factory=list)

    def has_video(self, key: str) -> bool:
        return any(shot.document.key == key for shot in (self.best, *self.copies))


class RankedKeyframe(NamedTuple):
    rank: int  # of its shot among the hits
    image: str
    picture_box: Box


class CopyFinder:
    """Groups ranked hits. `floors` gives, for each encoder, the cosine from which two keyframes are compared."""

    def __init__(self, annotations: Store, floors: Mapping[str, float], on_unusable: Callable[[str], None]) -> None:
        """`on_unusable` is called with the path of a keyframe or signature that may be damaged."""
        self._annotations, self._floors, self._on_unusable = annotations, floors, on_unusable
        self._cached_thumbnails = lru_cache(MAX_CACHED_KEYFRAMES)(self._read_thumbnails)
        self._cached_samples = lru_cache(MAX_CACHED_SIGNATURES)(self._read_samples)
        self._compared_keys: set[str] = set()

    @property
    def compared_keys(self) -> set[str]:
        """The keys of the videos whose pictures may be cached."""
        return self._compared_keys.copy()

    def forget(self) -> None:
        """Drop the cached pictures, as some may be of a video that has been erased."""
        self._compared_keys.clear()
        self._cached_thumbnails.cache_clear()
        self._cached_samples.cache_clear()

    def group(self, ranked: Sequence[tuple[float, IndexedShot]], count: int) -> list[Group]:
        """Return the first `count` groups. A shot can only join a better one, so more hits never reorder them."""
        shots = [shot for _, shot in ranked]
        tables = [KeyframeTable(shots, encoder, floor) for encoder, floor in self._floors.items()]
        groups: list[Group] = []
        group_of: dict[int, Group] = {}  # by rank
        for start in range(0, len(shots), BATCH_SHOTS):
            ranks = range(start, min(start + BATCH_SHOTS, len(shots)))
            pairs = [pair for table in tables for pair in table.similar_pairs(ranks)]
            originals = self._confirm(
                [pair for pair in pairs if pair[1].rank in group_of or pair[1].rank in ranks], shots
            )
            for rank in ranks:
                joinable = (group_of[better] for better in originals.get(rank, ()) if better in group_of)
                if group := next((each for each in joinable if not each.has_video(shots[rank].document.key)), None):
                    group.copies.append(shots[rank])
                    group_of[rank] = group
                elif len(groups) < count:
                    groups.append(group_of.setdefault(rank, Group(*ranked[rank])))
        return groups

    def _confirm(
        self, pairs: list[tuple[RankedKeyframe, RankedKeyframe]], shots: list[IndexedShot]
    ) -> dict[int, list[int]]:
        """Compare each pair. Return, by a shot's rank, the ranks of the better shots that it copies."""
        keyframes = list({keyframe for pair in pairs for keyframe in pair})
        thumbnails = dict(zip(keyframes, in_parallel(self._thumbnails, keyframes), strict=True))
        alignments = self._align({(worse.rank, better.rank) for worse, better in pairs}, shots)
        self._compared_keys.update([shots[keyframe.rank].document.key for keyframe in keyframes])
        originals: dict[int, list[int]] = {}
        for worse, better in pairs:
            one, other = thumbnails[worse], thumbnails[better]
            equal_length = abs(_length_s(shots[worse.rank]) - _length_s(shots[better.rank])) <= MAX_LENGTH_DIFFERENCE_S
            alignment = alignments.get((worse.rank, better.rank))
            if one and other and is_same_footage(one, other, equal_length=equal_length, alignment=alignment):
                originals.setdefault(worse.rank, []).append(better.rank)
        return originals

    def _align(self, pairs: set[tuple[int, int]], shots: list[IndexedShot]) -> dict[tuple[int, int], Alignment | None]:
        """Align the signatures of those pairs of ranks whose shots both have one."""
        ranks = list({rank for pair in pairs for rank in pair})
        read = zip(ranks, in_parallel(self._samples, [shots[rank] for rank in ranks]), strict=True)
        samples = {rank: each for rank, each in read if each}
        return {pair: align(samples[pair[0]], samples[pair[1]]) for pair in pairs if samples.keys() >= set(pair)}

    def _samples(self, shot: IndexedShot) -> Samples | None:
        if signature := shot.document.signature:
            with suppress(ArchiveError):  # without it, the keyframes alone decide
                return self._cached_samples(signature.file, signature.step_s)
        return None

    def _read_samples(self, file: str, step_s: float) -> Samples | None:
        blob = self._annotations.read(file)
        if (samples := decode_signature(blob.data, step_s) if blob else None) is None:
            self._on_unusable(file)
        return samples

    def _thumbnails(self, keyframe: RankedKeyframe) -> Thumbnails | None:
        with suppress(ArchiveError):  # without its picture, a shot is a hit of its own
            return self._cached_thumbnails(keyframe.image, keyframe.picture_box)
        return None

    def _read_thumbnails(self, image: str, picture_box: Box) -> Thumbnails | None:
        blob = self._annotations.read(image)
        if (thumbnails := make_thumbnails(blob.data, picture_box) if blob else None) is None:
            self._on_unusable(image)
        return thumbnails


class KeyframeTable:
    """The keyframes of those hits that have one encoder's vectors, in the order of the hits."""

    def __init__(self, shots: list[IndexedShot], encoder: str, floor: float) -> None:
        own = {rank: shot for rank, shot in enumerate(shots) if shot.encoder == encoder}
        self._keyframes = [
            RankedKeyframe(rank, keyframe.image, keyframe.picture_box)
            for rank, shot in own.items()
            for keyframe in shot.document.keyframes
        ]
        self._ranks = np.array([keyframe.rank for keyframe in self._keyframes])
        self._videos = np.unique([shots[each.rank].document.key for each in self._keyframes], return_inverse=True)[1]
        self._vectors = unit_length(np.array([vector for shot in own.values() for vector in shot.vectors], ndmin=2))
        self._floor = floor

    def similar_pairs(self, ranks: range) -> list[tuple[RankedKeyframe, RankedKeyframe]]:
        """Pair each keyframe of these hits with its most similar among the better hits of other videos."""
        first, end = np.searchsorted(self._ranks, [ranks.start, ranks.stop])
        pairs = []
        for row, cosines in enumerate(self._vectors[first:end] @ self._vectors[:end].T, first):
            is_better = (self._ranks[:end] < self._ranks[row]) & (self._videos[:end] != self._videos[row])
            similar = np.flatnonzero(is_better & (cosines >= self._floor))
            nearest = similar[np.argsort(-cosines[similar].round(4), kind="stable")[:CANDIDATES_PER_KEYFRAME]]
            pairs += [(self._keyframes[row], self._keyframes[other]) for other in nearest]
        return pairs


def _length_s(shot: IndexedShot) -> float:
    return shot.document.end_s - shot.document.start_s
