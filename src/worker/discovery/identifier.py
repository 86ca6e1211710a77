"""Gives identities to the first release's sidecars while the lister has time, if that takes little reading."""

import logging
from collections import deque

from archive.errors import Forbidden, UnusableObject
from archive.identity import identify_video
from archive.identity.backfill import UnidentifiedVideos, can_be_identified
from archive.library import Archive
from archive.status import VideoStatus

MAX_UNASKED_BYTES = 100 * 10**9  # reading more may cost real money, so it is left to `shotscribe identify`

logger = logging.getLogger(__name__)


class Identifier:
    """Tries each video once in the lister's life."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._seen: set[str] = set()
        self._waiting: deque[str] = deque()

    def set_listed(self, unidentified: list[VideoStatus]) -> None:
        """Take note of the annotated videos that a listing found without an identity."""
        new = [video for video in unidentified if video.key not in self._seen]
        if not new:
            return
        UnidentifiedVideos(self._archive).rebuild()
        self._seen.update(video.key for video in new)
        sizes = [video.entry.size for video in unidentified if video.entry and can_be_identified(video)]
        if sum(sizes) <= MAX_UNASKED_BYTES:
            self._waiting.extend(video.key for video in new if video.entry)
        else:
            facts = {"videos": len(sizes), "bytes": sum(sizes)}
            logger.warning("run `shotscribe identify` to give older videos their identities", extra=facts)

    def identify_next(self) -> bool:
        """Identify one video. Returns False if none is waiting."""
        if not self._waiting:
            return False
        key = self._waiting[0]
        try:
            if identify_video(self._archive, key):
                logger.info("identified", extra={"key": key})
        except (Forbidden, UnusableObject) as error:
            logger.warning("can't identify", extra={"key": key, "reason": str(error)})
        self._waiting.popleft()  # not after an outage, which is waited out
        return True
