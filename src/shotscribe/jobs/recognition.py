"""Finds out whether an attempt's video is known already, under its own key or another, and carries over what it has."""

from collections.abc import Callable
from pathlib import Path

from archive.carry_over import Belongings, carry_to, find_belongings, finish_moves, keep_replaced
from archive.catalogue import Catalogue
from archive.erased import erasures_covering
from archive.errors import Conflict
from archive.identity import Identities, compare, is_same
from archive.identity.backfill import UnidentifiedVideos
from archive.identity.content import file_identity
from archive.library import Archive
from archive.sidecar import Sidecar, Source
from archive.stores.base import Entry, Store
from shotscribe.errors import Interrupted

SOURCE_CHANGED = "the source was replaced or deleted"


class Erased(Exception):
    """The video has been erased, and is not to be annotated again."""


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

    def fetch(self) -> Path:
        """Return the local file. The source has its identity from then on."""
        if self._file is None:
            try:
                file = self._videos.fetch(self._entry, self._scratch, self._check)
                self.source.identity = self.source.identity or file_identity(file, self._check)
            except (Conflict, FileNotFoundError) as error:
                raise Interrupted(SOURCE_CHANGED) from error
            self._file = file
        return self._file

    def find_results(self, unidentified: UnidentifiedVideos, asset_folder: str) -> Sidecar | None:
        """Return a sidecar of this content, made over to this source, or None if there is none. Raises `Erased`.

        The file is read unless the stored sidecar is of this very version.
        """
        if (stored := self._stored) and is_same(stored.source, self._entry, lambda _: self._identity()):
            self._is_new_here = False
            self._inherit(stored.source, was_renamed=False)
            self._refuse_if_erased(has_own_results=True)
            stored.source = self.source
            return stored
        unidentified.recognise(self._videos, self._entry, self._identity(), self._check)
        self._original, was_renamed = self._find_original()
        self._refuse_if_erased(has_own_results=was_renamed and bool(self._original and self._original.sidecar))
        if self._original is None:
            return None
        self._inherit(self._original.source, was_renamed=was_renamed)
        return self._original.sidecar_for(self.source, self._scratch, asset_folder)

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
        self.fetch()
        assert self.source.identity is not None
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
