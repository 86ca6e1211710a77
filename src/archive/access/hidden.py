"""The set of videos that embargoes hide at one moment."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from archive import layout
from archive.sidecar import Source
from archive.stores.names import compose, input_to_key

MAX_MIXED_PARTS = 6  # of a path, which then has 64 spellings


@dataclass(frozen=True)
class HiddenVideos:
    """Says whether a video is hidden, given its key, its sidecar or one of its assets. By default none is."""

    keys: frozenset[str] = frozenset()
    identities: frozenset[str] = frozenset()
    earlier_keys: frozenset[str] = frozenset()  # that those videos were renamed from, and no other has taken

    @cached_property
    def composed_keys(self) -> frozenset[str]:
        return frozenset(map(compose, self.keys))

    def hides(self, key: str) -> bool:
        return (key if key.isascii() else compose(input_to_key(key))) in self.composed_keys

    def hides_name(self, key: str) -> bool:
        """Judge a key in a record of the past, such as the change feed."""
        return self.hides(key) or key in self.earlier_keys

    def hides_source(self, source: Source) -> bool:
        """Judge by what a sidecar says of its video, since some stores answer to several spellings of one key."""
        return self.hides(source.key) or source.identity in self.identities

    def hides_asset(self, path: str) -> bool:
        """Judge a path below the annotations root."""
        return path.removeprefix(layout.ASSETS).partition("/")[0] in self._digests

    @cached_property
    def _digests(self) -> frozenset[str]:
        spellings = self.keys.union(*(_spellings(key) for key in self.keys if not key.isascii()))
        return frozenset(map(layout.digest, spellings))


def _spellings(key: str) -> Iterator[str]:
    """Yield the key with each folder's and the file's accents composed or decomposed, as each was named apart."""
    forms = [{compose(part), unicodedata.normalize("NFD", part)} for part in key.split("/")]
    if sum(len(each) > 1 for each in forms) > MAX_MIXED_PARTS:
        forms = [{compose(key), unicodedata.normalize("NFD", key)}]
    return map("/".join, product(*forms))
