"""The interface of a search backend. tests/archive/search/contract/ tests every backend against it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from archive.catalogue import Condition
from archive.errors import StoreError
from archive.search.channels import Phrase
from archive.search.documents import Document
from archive.search.embeddings import NO_VECTORS, Vectors, cosines
from archive.search.results import IndexCounts, VideoSummary
from archive.search.review import ReviewPlan

INDEX_VERSION = 7  # raise it when documents, terms, encoders or uncertainties change; every index then rebuilds itself
MAX_NEIGHBOURS = 5000  # the shots of this many of the most similar keyframes score by their similarity; others may not
MAX_COUNTED_STRINGS = 10_000  # only this many of the commonest attribute strings are counted
MAX_CLAUSES = 1000  # OpenSearch refuses a query of over 1,024 clauses in all, and its fixed parts take a few


class IndexLost(StoreError):
    """The index is missing, damaged or of another version. An update rebuilds it."""


class IndexOutdated(IndexLost):
    """The index exists, but an earlier release built it."""


class IndexedShot(NamedTuple):
    """A shot's search document, and a vector for each of the document's `keyframes` if `encoder` isn't empty."""

    document: Document
    encoder: str = ""
    vectors: Vectors = NO_VECTORS


@dataclass(frozen=True)
class IndexedVideo:
    """All that the index stores for one video."""

    key: str
    stamp: str  # the versions of the sidecar, edits and catalogue record that it was read from
    summary: VideoSummary
    entries: list[IndexedShot]
    attributes: list[str]  # the strings that all its shots have, besides their own

    @property
    def encoder(self) -> str:
        """The name of the encoder that made the video's vectors. Empty if it has none."""
        return next((entry.encoder for entry in self.entries if entry.encoder), "")


@dataclass(frozen=True)
class Clause:
    """Alternative phrases with their weights. A shot scores the highest weight among those that it contains."""

    weights: dict[Phrase, float]
    required: bool = False


@dataclass(frozen=True)
class Bonus:
    """A weight that a shot scores only if it contains a phrase of every group."""

    groups: list[list[Phrase]]
    weight: float


@dataclass(frozen=True)
class VectorQuery:
    """Scores the shots that have one encoder's vectors: `weight` times the excess of their similarity over `floor`."""

    encoder: str
    vector: Vectors
    floor: float
    weight: float
    mean_share: float  # of the similarity is the mean cosine over a shot's keyframes; the rest is the highest

    def similarity(self, keyframe_vectors: Vectors) -> float:
        found = cosines(keyframe_vectors, self.vector)
        return float(self.mean_share * found.mean() + (1 - self.mean_share) * found.max())


@dataclass(frozen=True)
class SearchPlan:
    """A query as a backend runs it.

    A shot's score is the sum over the clauses, bonuses and vectors. It is a hit if that is above 0 and it meets the
    prefix, every filter and every required clause, and its video isn't excluded. Ties are ordered by key, then by time.
    """

    clauses: list[Clause] = field(default_factory=list)
    bonuses: list[Bonus] = field(default_factory=list)
    vectors: list[VectorQuery] = field(default_factory=list)
    prefix: str = ""  # of a key in NFC, so that it finds decomposed names too
    filters: list[Condition] = field(default_factory=list)
    excluded_keys: frozenset[str] = frozenset()  # in NFC
    excluded_id: str = ""  # a shot's id
    lists_all: bool = False  # every shot scores 1

    @property
    def is_empty(self) -> bool:
        return not (self.clauses or self.bonuses or self.vectors or self.lists_all)

    @property
    def clause_count(self) -> int:
        """How many clauses OpenSearch counts. Whatever is required also filters each vector's nearest neighbours."""
        required = sum(len(each.ranges) for each in self.filters)
        required += sum(max(len(each.weights), 1) for each in self.clauses if each.required)
        optional = sum(len(each.weights) for each in self.clauses if not each.required)
        in_bonuses = sum(len(group) for bonus in self.bonuses for group in bonus.groups)
        return optional + in_bonuses + required * (1 + len(self.vectors))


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

    def amend(self, key: str, expected_stamp: str, stamp: str, documents: Sequence[Document]) -> bool:
        """Replace some of a video's documents, whose vectors and attributes stay, and then its stamp.

        Return False, changing nothing, unless its stamp is `expected_stamp`.
        """

    def erase(self, key: str) -> None:
        """Remove a video, and what removed videos have left in the index's files, as far as the backend can."""

    def finish_update(self, erasures: Callable[[], str]) -> None:
        """Do the slow work that is due after an update of the whole archive. `erasures()` changes with each erasure."""

    def mark_built(self) -> None:
        """Record that an update has gone through the whole archive."""

    def is_built(self) -> bool:
        """Return whether `mark_built` has been called since the index was made. A lost index isn't built."""

    def document_frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        """Return the number of shots and, for each group, the number that contain any of its phrases."""

    def encoders(self) -> set[str]:
        """Return the names of the encoders whose vectors the index holds."""

    def top_hits(self, plan: SearchPlan, limit: int) -> list[tuple[float, IndexedShot]]:
        """Return the best hits with their scores, best first."""

    def count_attributes(self, plan: SearchPlan, prefixes: Sequence[str]) -> dict[str, int]:
        """Return the number of hits that have each attribute string that starts with one of the prefixes."""

    def shot_by_id(self, shot_id: str) -> IndexedShot | None: ...

    def most_uncertain(self, plan: ReviewPlan, limit: int, offset: int) -> list[Document]:
        """Return a page of the shots that have a caption to review, in the order of `ReviewCursor`."""

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]: ...

    def counts(self, excluded_keys: frozenset[str]) -> IndexCounts: ...
