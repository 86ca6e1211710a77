"""An index of shots. All that decides an answer is here or shared, so the backends agree."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from archive.errors import InvalidInput
from archive.library import Archive
from archive.search import ranking
from archive.search.backend import Backend, IndexLost, Plan
from archive.search.documents import Document
from archive.search.embeddings import Encoder
from archive.search.query import DEEPEST, QUERY_TERMS, Query, read
from archive.search.reasons import matches
from archive.search.results import Counts, DoubtfulHit, Hit, Report, VideoSummary
from archive.search.updating import Progress, Update

Result = TypeVar("Result")


class Index:
    """Safe to use from several threads, and while another process updates it."""

    def __init__(self, backend: Backend, encoder: Encoder) -> None:
        self.backend, self.encoder = backend, encoder
        self._archive: Archive | None = None
        self._edited: deque[str] = deque(maxlen=1000)  # lately, while an update may hold an older copy of them

    def update(self, archive: Archive, progress: Progress = lambda done, due: None) -> Report:
        def after_batch(done: int, due: int) -> None:
            for key in set(self._edited.copy()):
                Update(archive, self.backend, self.encoder).one(key)
            progress(done, due)

        self._archive = archive
        self._edited.clear()
        try:
            return Update(archive, self.backend, self.encoder).everything(after_batch)
        except IndexLost:
            return Update(archive, self.backend, self.encoder).everything(after_batch)

    def update_video(self, archive: Archive, key: str) -> Report:
        self._archive = archive
        self._edited.append(key)
        return self._mending(lambda: Update(archive, self.backend, self.encoder).one(key))

    def search(self, query: Query) -> list[Hit]:
        """Best first. Raises `InvalidInput` if `like` names no shot."""
        return self._mending(lambda: self._search(query))

    def doubtful(self, prefix: str = "", limit: int = 20, offset: int = 0) -> list[DoubtfulHit]:
        """The captions that nobody has corrected, the likeliest to be wrong first."""
        if (limit := min(limit, DEEPEST - offset)) <= 0:
            return []
        return [
            DoubtfulHit(**_facts(shot), score=shot.doubt, matches=[], doubt=shot.doubt, reasons=shot.doubt_reasons)
            for shot in self._mending(lambda: self.backend.doubtful(_encodable(prefix), limit, offset))
            if shot.doubt is not None
        ]

    def videos(self, keys: Iterable[str]) -> dict[str, VideoSummary]:
        """Of those that are indexed."""
        wanted = [_encodable(key) for key in keys]
        return self._mending(lambda: self.backend.summaries(wanted)) if wanted else {}

    def counts(self) -> Counts:
        return self._mending(self.backend.counts)

    def _search(self, query: Query) -> list[Hit]:
        plan = self._plan(query)
        limit = min(query.limit, DEEPEST - query.offset)
        if limit <= 0 or not (plan.clauses or plan.vector is not None):
            return []
        return [
            Hit(**_facts(entry.document), score=round(score, 4), matches=matches(entry, plan))
            for score, entry in self.backend.best(plan, limit, query.offset)
        ]

    def _plan(self, query: Query) -> Plan:
        if not query.like:
            reading = read(query.text)
            vector = self.encoder.vector(reading.sentence) if reading.sentence and query.searches("picture") else None
            clauses = ranking.clauses(query, reading, self.backend)
            return Plan(clauses, vector, ranking.FLOOR, _encodable(query.prefix))
        example = self.backend.entry(_encodable(query.like))
        if example is None:
            raise InvalidInput(f"no shot has the id {_encodable(query.like)}; its video may have been replaced")
        reading = read(query.text)
        if example.vector is None:  # the words of its caption must do
            reading = replace(reading, words=(reading.words + read(example.document.caption).words)[:QUERY_TERMS])
        clauses = ranking.clauses(query, reading, self.backend)
        return Plan(clauses, example.vector, ranking.LIKE_FLOOR, _encodable(query.prefix), example.document.id)

    def _mending(self, use: Callable[[], Result]) -> Result:
        try:
            return use()
        except IndexLost:
            if self._archive is None:
                raise
            self.update(self._archive)
            return use()


def _encodable(text: str) -> str:
    """Neither SQLite nor JSON takes half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()


def _facts(shot: Document) -> dict[str, Any]:
    return shot.model_dump(include={"id", "key", "start_s", "end_s", "caption", "image"})
