"""The interface of a search backend. tests/archive/search/contract.py tests both backends against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from archive.errors import StoreError
from archive.search.channels import Phrase
from archive.search.documents import Document
from archive.search.results import IndexCounts, VideoSummary

INDEX_VERSION = 2  # raise it when documents, terms or uncertainties change; every index then rebuilds itself
MAX_NEIGHBOURS = 5000  # only this many of the most similar pictures score by their similarity
MAX_PHRASES = 1000  # OpenSearch refuses a query of over 1,024 clauses in all, and the filters take a few

Vector = NDArray[np.int8]


class IndexLost(StoreError):
    """The index is missing, damaged or of another version. An update rebuilds it."""


class IndexOutdated(IndexLost):
    """The index exists, but an earlier release or another sentence encoder built it."""


class IndexedShot(NamedTuple):
    """A shot's search document and its picture vector, if it has one."""

    document: Document
    vector: Vector | None


@dataclass(frozen=True)
class IndexedVideo:
    """All that the index stores for one video."""

    key: str
    stamp: str  # the versions of the sidecar and the edits that it was read from
    summary: VideoSummary
    entries: list[IndexedShot]


@dataclass(frozen=True)
class Clause:
    """Alternative phrases with their weights. A shot scores the highest weight among those that it contains."""

    weights: dict[Phrase, float]
    required: bool = False


@dataclass(frozen=True)
class SearchPlan:
    """A query as a backend runs it.

    A shot's score is the sum of its clause scores, plus the amount by which its cosine with `vector` exceeds
    `min_similarity`. It is a hit if the score is above 0 and it matches every required clause. Ties are ordered by key,
    then by time.
    """

    clauses: list[Clause]
    vector: Vector | None
    min_similarity: float
    prefix: str  # of a key in NFC, so that it finds decomposed names too
    excluded_id: str = ""  # a shot's id

    @property
    def phrase_count(self) -> int:
        """How many clauses OpenSearch counts for these phrases. Required ones also filter the nearest neighbours."""
        return sum(max(len(clause.weights), 1) * (2 if clause.required else 1) for clause in self.clauses)


class Backend(Protocol):
    """Stores indexed videos and runs search plans."""

    def stamps(self) -> dict[str, str]:
        """Return each indexed video's stamp by key. An update calls this first, so it may create the index."""

    def stamp(self, key: str) -> str | None:
        """Return one video's stamp, or None if it isn't indexed."""

    def write(self, videos: Sequence[IndexedVideo], removed_keys: Sequence[str]) -> dict[str, str]:
        """Replace and remove videos, and return the reason for each that was refused, by key.

        A video's stamp is stored only after its shots, so that an interrupted write is repeated.
        """

    def document_frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        """Return the number of shots and, for each group, the number that contain any of its phrases."""

    def top_hits(self, plan: SearchPlan, limit: int, offset: int) -> list[tuple[float, IndexedShot]]:
        """Return a page of hits with their scores, best first."""

    def shot_by_id(self, shot_id: str) -> IndexedShot | None: ...

    def most_uncertain(self, prefix: str, limit: int, offset: int) -> list[Document]:
        """Return a page of the shots that have an uncorrected caption, the most uncertain first."""

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]: ...

    def counts(self) -> IndexCounts: ...
