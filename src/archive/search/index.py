"""The search index's public face. Parsing and ranking happen outside the backends, so that both give the same hits."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from archive.errors import InvalidInput
from archive.library import Archive
from archive.search import ranking
from archive.search.backend import MAX_PHRASES, Backend, IndexLost, SearchPlan
from archive.search.documents import Document
from archive.search.embeddings import QueryEncoder
from archive.search.query import MAX_QUERY_WORDS, MAX_RESULT_WINDOW, Query, parse_query
from archive.search.reasons import find_matches
from archive.search.results import Hit, IndexCounts, IndexReport, ReviewHit, VideoSummary
from archive.search.updater import IndexUpdater, Progress
from archive.stores import names

Result = TypeVar("Result")


class Index:
    """Searches and updates a backend. Safe to use from several threads, and while another process updates it."""

    def __init__(self, backend: Backend, encoder: QueryEncoder) -> None:
        self.backend, self.encoder = backend, encoder
        self._archive: Archive | None = None
        self._edited: deque[str] = deque(maxlen=1000)  # keys that a running update may hold stale

    def update(self, archive: Archive, progress: Progress = lambda done, outdated: None) -> IndexReport:
        """Index new and changed videos, and remove those whose sidecars have gone."""

        def after_batch(done: int, outdated: int) -> None:
            for key in set(self._edited.copy()):
                IndexUpdater(archive, self.backend, self.encoder).update_one(key)
            progress(done, outdated)

        self._archive = archive
        self._edited.clear()
        try:
            return IndexUpdater(archive, self.backend, self.encoder).update_all(after_batch)
        except IndexLost:
            return IndexUpdater(archive, self.backend, self.encoder).update_all(after_batch)

    def update_video(self, archive: Archive, key: str) -> IndexReport:
        """Bring one video up to date, as after an edit."""
        self._archive = archive
        self._edited.append(key)
        return self._rebuild_if_lost(lambda: IndexUpdater(archive, self.backend, self.encoder).update_one(key))

    def search(self, query: Query) -> list[Hit]:
        """Return the hits, best first. Raises `InvalidInput` if `like` names no shot."""
        return self._rebuild_if_lost(lambda: self._search(query))

    def most_uncertain(self, prefix: str = "", limit: int = 20, offset: int = 0) -> list[ReviewHit]:
        """Return the uncorrected captions, the likeliest to be wrong first."""
        if (limit := min(limit, MAX_RESULT_WINDOW - offset)) <= 0:
            return []
        return [
            ReviewHit(**_hit_fields(shot), score=shot.doubt, matches=[], doubt=shot.doubt, reasons=shot.doubt_reasons)
            for shot in self._rebuild_if_lost(lambda: self.backend.most_uncertain(_key_prefix(prefix), limit, offset))
            if shot.doubt is not None
        ]

    def videos(self, keys: Iterable[str]) -> dict[str, VideoSummary]:
        """Return the summaries of those videos that are indexed, by key."""
        wanted = [_encodable(key) for key in keys]
        return self._rebuild_if_lost(lambda: self.backend.summaries(wanted)) if wanted else {}

    def counts(self) -> IndexCounts:
        return self._rebuild_if_lost(self.backend.counts)

    def _search(self, query: Query) -> list[Hit]:
        plan = self._plan(query)
        limit = min(query.limit, MAX_RESULT_WINDOW - query.offset)
        if limit <= 0 or not (plan.clauses or plan.vector is not None):
            return []
        return [
            Hit(**_hit_fields(entry.document), score=round(score, 4), matches=find_matches(entry, plan))
            for score, entry in self.backend.top_hits(plan, limit, query.offset)
        ]

    def _plan(self, query: Query) -> SearchPlan:
        """Plan for as many of the query's first words as OpenSearch can take, so that both backends answer alike."""
        max_words = MAX_QUERY_WORDS
        while (plan := self._plan_words(query, max_words)).phrase_count > MAX_PHRASES:
            max_words = min(max_words - 1, max_words * MAX_PHRASES // plan.phrase_count)
        return plan

    def _plan_words(self, query: Query, max_words: int) -> SearchPlan:
        if not query.like:
            parsed = parse_query(query.text, max_words)
            vector = self.encoder.vector(parsed.sentence) if parsed.sentence and query.searches("picture") else None
            clauses = ranking.build_clauses(query, parsed, self.backend)
            return SearchPlan(clauses, vector, ranking.MIN_SIMILARITY, _key_prefix(query.prefix))
        example = self.backend.shot_by_id(_encodable(query.like))
        if example is None:
            raise InvalidInput(f"no shot has the id {_encodable(query.like)}; its video may have been replaced")
        parsed = parse_query(query.text, max_words)
        if example.vector is None:  # match by the words of its caption instead
            parsed = replace(parsed, words=(parsed.words + parse_query(example.document.caption).words)[:max_words])
        clauses = ranking.build_clauses(query, parsed, self.backend)
        return SearchPlan(
            clauses, example.vector, ranking.MIN_LIKE_SIMILARITY, _key_prefix(query.prefix), example.document.id
        )

    def _rebuild_if_lost(self, use: Callable[[], Result]) -> Result:
        """Call `use`. If the index is lost and an earlier update named the archive, rebuild it and call again."""
        try:
            return use()
        except IndexLost:
            if self._archive is None:
                raise
            self.update(self._archive)
            return use()


def _encodable(text: str) -> str:
    """Escape lone surrogates, which neither SQLite nor JSON accepts."""
    return text.encode(errors="backslashreplace").decode()


def _key_prefix(text: str) -> str:
    """Return a typed prefix in the form that backends compare with keys: escaped, and with its accents composed."""
    return names.compose(_encodable(names.input_to_key(text)))


def _hit_fields(shot: Document) -> dict[str, Any]:
    return shot.model_dump(include={"id", "key", "start_s", "end_s", "caption", "image"})
