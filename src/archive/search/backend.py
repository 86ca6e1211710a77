"""The little that a search engine must do. tests/archive/search/contract.py holds both to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from archive.errors import StoreError
from archive.search.channels import Phrase
from archive.search.documents import Document
from archive.search.results import Counts, VideoSummary

FORMAT = 1  # raise it when documents, terms or doubts change, and every index rebuilds itself
NEAREST = 5000  # pictures, beyond which likeness adds nothing to a score

Vector = NDArray[np.int8]


class IndexLost(StoreError):
    """The index was found gone, damaged or of another version. An update makes it anew."""


class Entry(NamedTuple):
    document: Document
    vector: Vector | None


@dataclass(frozen=True)
class IndexedVideo:
    key: str
    stamp: str  # of the sidecar and the edits that it was read from
    summary: VideoSummary
    entries: list[Entry]


@dataclass(frozen=True)
class Clause:
    """A shot earns the weight of the best of these phrases that it holds."""

    weights: dict[Phrase, float]
    required: bool = False


@dataclass(frozen=True)
class Plan:
    """A shot's score is the sum of its clauses and of how far its cosine with `vector` passes `floor`.

    It is a hit if that is above 0 and it meets every required clause. Ties go by key, then time.
    """

    clauses: list[Clause]
    vector: Vector | None
    floor: float
    prefix: str
    without: str = ""  # a shot's id


class Backend(Protocol):
    def stamps(self) -> dict[str, str]:
        """By key. An update begins here, so this may make the index."""

    def stamp(self, key: str) -> str | None: ...

    def write(self, videos: Sequence[IndexedVideo], gone: Sequence[str]) -> dict[str, str]:
        """Replace and remove videos. Returns why any were refused, by key. No stamp is kept before its shots are."""

    def frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        """How many shots there are, and how many hold a phrase of each group."""

    def best(self, plan: Plan, limit: int, offset: int) -> list[tuple[float, Entry]]: ...

    def entry(self, shot_id: str) -> Entry | None: ...

    def doubtful(self, prefix: str, limit: int, offset: int) -> list[Document]: ...

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]: ...

    def counts(self) -> Counts: ...
