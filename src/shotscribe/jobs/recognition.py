"""Finds out whether an attempt's video is known already, under its own key or another, and carries over what it has."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from archive.carry_over import Belongings, carry_to, find_belongings, finish_moves, keep_replaced
from archive.catalogue import Catalogue
from archive.erased import erasures_covering, has_erasure_of_size
from archive.errors import Conflict
from archive.identity import Identities, compare, is_same
from archive.identity.backfill import UnidentifiedVideos
from archive.identity.content import file_identity
from archive.library import Archive
from archive.sidecar import Sidecar, Source
from archive.stores.base import Entry, Store
from shotscribe.errors import Interrupted

SOURCE_CHANGED = "the source was replaced or deleted"
LARGE_BYTES = 64 << 20  # hashing less takes no longer than finding out whether it can wait


class Erased(Exception):
    """The video has been erased, and is not to be annotated again."""


def check_source(videos: Store, entry: Entry) -> None:
    """Raise if the video has changed. The whole entry is compared, to catch a change that was undone."""
    if videos.stat(entry.key) != entry:
        raise Interrupted(SOURCE_CHANGED)


class Recognition:
    """One version of one video, given the sidecar that is `stored` under its key. Each method can be called again."""

    def __init__(
        self,
        archive: Archive,
        videos: Store,
        entry: Entry,
        stored: Sidecar | None,
        scratch: Path,
        check: Callable[[], None],
    ) -> None:
        self.source = Source(key=entry.key, uri=videos.uri(entry.key), version=entry.version, bytes=entry.size)
        self._archive, self._videos, self._entry, self._stored = archive, videos, entry, stored
        self._scratch, self._check = scratch, check
        self._file: Path | None = None
        self._is_new_here = True  # the stored sidecar, if any, is of other content
        self._original: Belongings | None = None
        self._identifying: Future[object] | None = None

    @property
    def was_read(self) -> bool:
        return self._file is not None

    def download(self) -> Path:
        """Return the local file."""
        with _as_interruption():
            self._file = self._file or self._videos.fetch(self._entry, self._scratch, self._check)
        return self._file

    def fetch(self) -> Path:
        """Return the local file. The source has its identity from then on, unless that is found meanwhile."""
        if not self._identifying:
            self._identity()
        return self.download()

    def discard_download(self) -> None:
        """Free the scratch space that the file takes, once the stages have read it."""
        self.close()
        if self._file and self._file.is_relative_to(self._scratch):
            self._file.unlink(missing_ok=True)

    def close(self) -> None:
        if self._identifying:
            wait([self._identifying])

    def check_source(self) -> None:
        check_source(self._videos, self._entry)

    def is_large_and_new(self, unidentified: UnidentifiedVideos) -> bool:
        """Whether the file takes long to hash, and is no known or erased video, since none of those has its size."""
        size = self._entry.size
        return not (
            self._stored
            or size < LARGE_BYTES
            or Identities(self._archive.annotations).has_size(size)
            or unidentified.keys_of_size(size)
            or has_erasure_of_size(self._archive, size)
        )

    def identify_meanwhile(self, find_results: Callable[[], object]) -> None:
        """Call `find_results` on a thread, for a video that is expected to have none."""
        thread = ThreadPoolExecutor(1)
        self._identifying = thread.submit(find_results)
        thread.shutdown(wait=False)

    def identified_source(self) -> Source:
        """Return the source to store, once any `identify_meanwhile` has confirmed that the video is new."""
        if self._identifying:
            self._identifying.result()
            if self._original:
                raise Interrupted("a copy of it was annotated meanwhile")  # the next attempt builds on that
        return self.source

    def find_results(self, unidentified: UnidentifiedVideos, asset_folder: str, *, was_lost: bool) -> Sidecar | None:
        """Return a sidecar of this content, made over to this source, or None if there is none. Raises `Erased`.

        The file is read unless the stored sidecar is of this very version. If the key's sidecar `was_lost`, the
        source gets its history from the index of identities, so that shot ids, edits and slides still hold.
        """
        if (stored := self._stored) and is_same(stored.source, self._entry, lambda _: self._identity()):
            self._is_new_here = False
            self._inherit(stored.source, was_renamed=False)
            self._refuse_if_erased(has_own_results=True)
            stored.source = self.source
            return stored
        with ThreadPoolExecutor(1) as thread:  # during the download, which saves a round trip
            candidates = thread.submit(unidentified.keys_of_size, self._entry.size)
            identity = self._identity()
        if candidates.result():
            unidentified.recognise(self._videos, self._entry, identity, self._check)
        self._original, was_renamed = self._find_original()
        self._refuse_if_erased(has_own_results=was_renamed and bool(self._original and self._original.sidecar))
        known = Identities(self._archive.annotations).sources(identity) if was_lost else []
        if own := next((source for source in known if source.key == self.source.key), None):
            self._inherit(own, was_renamed=False)
        elif self._original:
            self._inherit(self._original.source, was_renamed=was_renamed)
        return self._original.sidecar_for(self.source, self._scratch, asset_folder) if self._original else None

    def prepare_key(self) -> None:
        """Store all that must be there before the sidecar is."""
        archive = self._archive
        if self._is_new_here and self._stored:
            keep_replaced(archive, self._stored, self._scratch)
        identities = Identities(archive.annotations)
        identities.add(self.source)
        if self._original:
            had_another = any(each.identity != self.source.identity for each in identities.sources_at(self.source.key))
            carry_to(archive, self._original, self.source, replaces=had_another or self._stored is not None)
        if self._stored is None:
            Catalogue(archive.annotations).claim(self.source.key)

    def finish(self) -> None:
        """Clear up after any rename, once the sidecar is published."""
        finish_moves(self._archive, self.source, self._videos, self._scratch)

    def _identity(self) -> str:
        if self.source.identity is None:
            with _as_interruption():
                self.source.identity = file_identity(self.download(), self._check)
        return self.source.identity

    def _find_original(self) -> tuple[Belongings | None, bool]:
        """Gather the belongings of another source of this content, and say whether the video has left that key.

        One that it has left comes first. Where that has no sidecar any more, a copy may lend its own.
        """
        others = Identities(self._archive.annotations).sources(self._identity(), former=True)
        left = {other.key for other in others if self._has_left(other)}
        best: Belongings | None = None
        for other in sorted(others, key=lambda other: (other.key not in left, other.key != self.source.key)):
            if found := find_belongings(self._archive, other, self._scratch):
                if found.sidecar or other.key in left:
                    best = best or found
                if best and found.sidecar:
                    best.sidecar = found.sidecar
                    break
        return best, best is not None and best.source.key in left

    def _has_left(self, other: Source) -> bool:
        """Whether another key no longer holds this content. That is unknown for a file in another store."""
        if other.key == self.source.key or other.uri != self._videos.uri(other.key):
            return False
        return compare(self._archive, other, self._videos, at_once=False).state != "same"

    def _inherit(self, earlier: Source, *, was_renamed: bool) -> None:
        """Give the source the history of an earlier source of its content."""
        source = self.source
        is_same_key = earlier.key == source.key
        versions = earlier.earlier_versions if earlier.version == source.version else earlier.versions
        keys = [*earlier.earlier_keys, earlier.key] if was_renamed else earlier.earlier_keys if is_same_key else []
        history = {
            "identity": source.identity or earlier.identity,
            "earlier_versions": list(dict.fromkeys(versions)),
            "earlier_keys": [key for key in dict.fromkeys(keys) if key != source.key],
        }
        self.source = earlier.model_copy(update=dict(source) | history)

    def _refuse_if_erased(self, *, has_own_results: bool) -> None:
        """A copy that had its own results when the video was erased stays, until it is erased too."""
        for erasure in erasures_covering(self._archive, self.source):
            if erasure.source.key == self.source.key or not has_own_results:
                key, day = erasure.source.key, erasure.erased_at.date()
                raise Erased(f"it was erased on {day}, as {key}. `shotscribe erase --undo` lets it be annotated again")


@contextmanager
def _as_interruption() -> Iterator[None]:
    try:
        yield
    except (Conflict, FileNotFoundError) as error:
        raise Interrupted(SOURCE_CHANGED) from error
