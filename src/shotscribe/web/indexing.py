"""Keeps a server's search index up to date in the background."""

import time
from collections.abc import Callable

from archive.changes import FeedFollower
from archive.errors import StoreError
from archive.search import IndexReport
from shotscribe.searching import IndexedArchive
from shotscribe.web.background import PeriodicTask

FEED_INTERVAL_S = 1
FEED_WAIT_S = 5
FEED_BATCH_VIDEOS = 10  # an edit waits for the batch in progress
REBUILD_WAIT_S = 5  # a small archive is indexed again before a request need be refused


class Indexing(PeriodicTask[IndexReport]):
    """Compares the index with the whole archive now and then, and follows the change feed in between.

    Only the comparison finds a new catalogue, sidecars that were copied in, and the work of a release without a feed.
    """

    def __init__(self, source: IndexedArchive, on_change: Callable[[], None]) -> None:
        interval_s = source.settings.scan_interval_s
        super().__init__("index", self._update_all, interval_s, lambda report: bool(report.indexed or report.removed))
        self.feed = PeriodicTask("index from the change feed", self._follow_feed, FEED_INTERVAL_S, bool)
        self._source, self._index, self._on_change = source, source.index, on_change
        self._index.rebuild = lambda archive: self.require_built()
        self._follower: FeedFollower | None = None
        self._changed_keys: list[str] = []  # kept until they are indexed, as the index may be out of reach
        self._progress = ""

    def start(self) -> None:
        super().start()
        self.feed.start()

    def stop(self) -> None:
        super().stop()
        self.feed.stop()

    def note_request(self) -> None:
        super().note_request()
        self.feed.note_request()

    def wait(self, timeout_s: float) -> IndexReport | None:
        self.feed.wait_for_wake_up(FEED_WAIT_S)
        return super().wait(timeout_s)

    @property
    def unfinished(self) -> str:
        """Say that the index is being built, and how far it has got. Empty if it holds the whole archive."""
        if self.latest is None:  # an index from an earlier run serves, if catching up takes long
            is_unfinished = self.is_starting or self.last_error or not self._index.backend.is_built()
            return f"The index is still being built{self._progress}." if is_unfinished else ""
        if self._index.backend.is_built():
            return ""
        self.wake()
        return f"The index was lost, and is being rebuilt{self._progress}."

    def require_built(self) -> None:
        """Raise `StoreError` if the index lacks videos because it is being built, and isn't finished in a moment."""
        self.feed.wait_for_wake_up(FEED_WAIT_S)
        deadline = time.monotonic() + REBUILD_WAIT_S
        while unfinished := self.unfinished:
            if self.last_error or time.monotonic() > deadline:
                raise StoreError(self.last_error or unfinished)
            time.sleep(0.1)

    def _update_all(self) -> IndexReport:
        def note_progress(done: int, total: int) -> None:
            self._progress = f": {done:,} of {total:,} videos are done"
            self._on_change()

        self.feed.wait(FEED_WAIT_S)  # it finds the feed's end before the listing, so no change falls between the two
        try:
            return self._source.refresh(note_progress)
        finally:
            self._progress = ""

    def _follow_feed(self) -> bool:
        """Index the videos that the feed has named since the last run, and return whether there were any."""
        self._follower = self._follower or FeedFollower(self._source.archive)
        self._changed_keys = list(dict.fromkeys([*self._changed_keys, *(c.key for c in self._follower.new_changes())]))
        found_work = bool(self._changed_keys)
        while self._changed_keys:
            self._index.update_videos(self._source.archive, self._changed_keys[:FEED_BATCH_VIDEOS])
            del self._changed_keys[:FEED_BATCH_VIDEOS]
            self._on_change()
        return found_work
