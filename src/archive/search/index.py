"""The search index's public face. Parsing and ranking happen outside the backends, so that all give the same hits."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from archive.catalogue import Catalogue
from archive.errors import InvalidInput
from archive.library import Archive
from archive.repair import report_asset
from archive.search.backend import Backend, IndexLost, SearchPlan
from archive.search.copies import CopyFinder, Group
from archive.search.documents import Document
from archive.search.embeddings import QueryEncoder
from archive.search.facets import COUNTED_PREFIXES, group_by_field
from archive.search.filters import FILTER_FIELDS, catalogue_fields
from archive.search.folders import folder_conditions
from archive.search.planning import composed_keys, encodable, find_shot, key_prefix, plan_search, still_vectors
from archive.search.query import MAX_RESULT_WINDOW, Query
from archive.search.reasons import find_matches
from archive.search.results import Copy, FieldValues, Hit, IndexCounts, IndexReport, ReviewHit, VideoSummary
from archive.search.review import ReviewCursor, ReviewPlan
from archive.search.stills import encode_still
from archive.search.updater import IndexUpdater, Progress
from archive.stores.base import Store
from archive.stores.names import compose

if TYPE_CHECKING:
    from PIL.Image import Image

COPY_LOOKAHEAD = 100  # how many shots past the end of a page are checked for copies of its hits

Result = TypeVar("Result")


class Index:
    """Searches and updates a backend. Safe to use from several threads, and while another process updates it."""

    def __init__(self, backend: Backend, encoders: Iterable[QueryEncoder], annotations: Store) -> None:
        """`annotations` holds the catalogue, and the keyframes and signatures that are compared to confirm copies."""
        self.backend, self.encoders = backend, {encoder.name: encoder for encoder in encoders}
        floors = {name: each.scale.copy_floor for name, each in self.encoders.items()}
        self._copies = CopyFinder(annotations, floors, self._report_damage)
        self._catalogue = Catalogue(annotations)
        self._archive: Archive | None = None
        self._updated_meanwhile: deque[str] = deque(maxlen=10_000)  # keys that a running update may hold stale
        self._updating_some = threading.Lock()
        self.rebuild: Callable[[Archive], object] = self.update  # a server does it in the background instead

    @property
    def encoder_error(self) -> str:
        """Why a text encoder couldn't be loaded, so that search uses words alone. Empty if none has failed."""
        return "\n".join(each.text_model.error for each in self.encoders.values() if each.text_model.error)

    def load_text_encoders(self) -> None:
        """Load the text encoders that the indexed vectors need, which otherwise delays the first query."""
        for name in self.backend.encoders() & self.encoders.keys():
            self.encoders[name].text_vector("warm-up")

    def update(self, archive: Archive, progress: Progress = lambda done, outdated: None) -> IndexReport:
        """Index new and changed videos, and remove those whose sidecars have gone."""

        def after_batch(keys: list[str], done: int, outdated: int) -> None:
            if overtaken := set(self._updated_meanwhile.copy()).intersection(keys):
                with self._updating_some:
                    IndexUpdater(archive, self.backend, self.encoders).update_some(overtaken)
            progress(done, outdated)

        def update_all() -> IndexReport:
            with self._updating_some:  # or a long video that another thread is indexing would be indexed twice at once
                self._updated_meanwhile.clear()
            return IndexUpdater(archive, self.backend, self.encoders).update_all(after_batch, self._updated_meanwhile)

        self._archive = archive
        try:
            report = update_all()
        except IndexLost:
            report = update_all()
        self._forget_pictures_of_lost_videos(report)
        return report

    def update_videos(self, archive: Archive, keys: Collection[str]) -> IndexReport:
        """Bring some videos up to date, as after an edit."""

        def update_some() -> IndexReport:
            with self._updating_some:  # or the slower of two updates of one video could write what it read first
                self._updated_meanwhile.extend(keys)
                return IndexUpdater(archive, self.backend, self.encoders).update_some(keys)

        self._archive = archive
        report = self._rebuild_if_lost(update_some)
        self._forget_pictures_of_lost_videos(report)
        return report

    def update_video(self, archive: Archive, key: str) -> IndexReport:
        return self.update_videos(archive, [key])

    def erase_video(self, archive: Archive, key: str) -> None:
        """Remove a video, leaving none of its text in the index's files. Delete its sidecar first, or it comes back."""
        self._archive = archive
        self._rebuild_if_lost(lambda: self.backend.erase(encodable(key)))
        self._copies.forget()

    def search(self, query: Query) -> list[Hit]:
        """Return the hits, best first. Raises `InvalidInput` if `like` names no shot, or a filter no field."""
        return self._rebuild_if_lost(lambda: self._search(query))

    def shot(self, shot_id: str, excluded: frozenset[str] = frozenset()) -> Hit:
        """Return one shot as a hit without a score. Raises `InvalidInput` if there is none with that id."""
        found = self._rebuild_if_lost(lambda: find_shot(shot_id, self.backend, composed_keys(excluded)))
        return Hit(**_hit_fields(found.document), score=0, matches=[])

    def encode_still(self, image: "Image") -> str:
        """Return the text that stands for a picture as `Query.still`."""
        if vectors := self._rebuild_if_lost(lambda: still_vectors(image, self.backend, self.encoders)):
            return encode_still(vectors)
        raise InvalidInput("no video can be searched by a picture yet, as none has been through the concepts stage")

    def field_values(self, query: Query, limit: int = 20) -> list[FieldValues]:
        """Count the values of each field among all of a query's shots. A query that asks for nothing counts all."""

        def count() -> dict[str, int]:
            plan = replace(plan_search(query, self.backend, self.encoders), lists_all=query.seeks_nothing)
            return {} if plan.is_empty else self.backend.count_attributes(plan, COUNTED_PREFIXES)

        return group_by_field(self._rebuild_if_lost(count), limit)

    def most_uncertain(
        self,
        prefix: str = "",
        limit: int = 20,
        offset: int = 0,
        excluded: frozenset[str] = frozenset(),
        *,
        folder: str = "",
        after: str = "",
    ) -> list[ReviewHit]:
        """Return the captions that nobody has reviewed, the likeliest to be wrong first. `after` is a hit's cursor."""
        if (limit := min(limit, MAX_RESULT_WINDOW - offset)) <= 0:
            return []
        cursor = ReviewCursor.decode(after) if after else None
        plan = ReviewPlan(key_prefix(prefix), folder_conditions(key_prefix(folder)), composed_keys(excluded), cursor)
        shots = self._rebuild_if_lost(lambda: self.backend.most_uncertain(plan, limit, offset))
        return [_review_hit(shot, shot.doubt) for shot in shots if shot.doubt is not None]

    def videos(self, keys: Iterable[str], excluded: frozenset[str] = frozenset()) -> dict[str, VideoSummary]:
        """Return the summaries of those videos that are indexed, by key."""
        excluded_keys = composed_keys(excluded)
        wanted = [key for key in map(encodable, keys) if compose(key) not in excluded_keys]
        return self._rebuild_if_lost(lambda: self.backend.summaries(wanted)) if wanted else {}

    def counts(self, excluded: frozenset[str] = frozenset()) -> IndexCounts:
        return self._rebuild_if_lost(lambda: self.backend.counts(composed_keys(excluded)))

    def _search(self, query: Query) -> list[Hit]:
        plan = plan_search(query, self.backend, self.encoders)
        end = min(query.offset + query.limit, MAX_RESULT_WINDOW)
        groups = [] if end <= query.offset or plan.is_empty else self._top_groups(plan, end)
        if not groups and (names := catalogue_fields(plan.filters)):  # a hit would have proved that the fields exist
            self._catalogue.check_fields(names, also=FILTER_FIELDS)
        return [_hit(group, plan) for group in groups[query.offset :]]

    def _top_groups(self, plan: SearchPlan, count: int) -> list[Group]:
        """Return the best `count` groups of copies. They are formed from the top down, so that pages join up."""
        depth = count + COPY_LOOKAHEAD
        while True:
            ranked = self.backend.top_hits(plan, min(depth, MAX_RESULT_WINDOW))
            groups = self._copies.group(ranked, count)
            needed = sum(1 + len(group.copies) for group in groups) + COPY_LOOKAHEAD // 2
            if needed <= depth or len(ranked) < depth:
                return groups
            depth *= 2

    def _report_damage(self, asset: str) -> None:
        if self._archive:
            report_asset(self._archive, asset)

    def _forget_pictures_of_lost_videos(self, report: IndexReport) -> None:
        """Drop the cached pictures if a video may have been replaced, or has left the index through any process."""
        keys = self._copies.compared_keys
        if report.indexed or len(self.videos(keys)) < len(keys):
            self._copies.forget()

    def _rebuild_if_lost(self, use: Callable[[], Result]) -> Result:
        """Call `use`. If the index is lost and an earlier update named the archive, rebuild it and call again."""
        try:
            return use()
        except IndexLost:
            if self._archive is None:
                raise
            self.rebuild(self._archive)
            return use()


def _hit(group: Group, plan: SearchPlan) -> Hit:
    copies = [Copy.model_validate(copy.document, from_attributes=True) for copy in group.copies]
    matches = find_matches(group.best, plan)
    return Hit(**_hit_fields(group.best.document), score=round(group.score, 4), matches=matches, copies=copies)


def _review_hit(shot: Document, doubt: float) -> ReviewHit:
    cursor = ReviewCursor(doubt, shot.key, shot.number).encode()
    return ReviewHit(
        **_hit_fields(shot), score=doubt, matches=[], doubt=doubt, reasons=shot.doubt_reasons, cursor=cursor
    )


def _hit_fields(shot: Document) -> dict[str, Any]:
    """Return what a hit takes from its shot: all but what depends on the query."""
    return {name: getattr(shot, name) for name in Hit.model_fields.keys() - {"score", "matches", "copies"}}
