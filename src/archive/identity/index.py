"""Records which keys hold which content, in 256 shard files, so that one listing shows what has changed."""

from collections.abc import Callable
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from archive.documents import parse_document, retry_on_conflict
from archive.identity.paths import INDEX, shard_path
from archive.parallel import in_parallel
from archive.sidecar import Model, Source
from archive.stores.base import Store

SHARD_PATHS = frozenset(f"{INDEX}{number:02x}.json" for number in range(256))


class Shard(Model):
    """The sources whose identities begin with the file's name."""

    schema_version: Literal[1]
    current: list[Source]
    """Each has a sidecar, or is about to."""
    former: list[Source]
    """Each was replaced or pruned, and has left something under its key that it would need if it came back."""


Pairs = list[tuple[str, str]]  # of a key and an identity


class ShardPairs(NamedTuple):
    """What is cached of one version of a shard."""

    version: str
    current: Pairs
    former: Pairs
    renamed: Pairs  # the keys that its videos had before they were renamed
    sizes: frozenset[int]  # of its videos, in bytes


_caches: WeakKeyDictionary[Store, dict[str, ShardPairs]] = WeakKeyDictionary()


class Identities:
    """The index of identities in an annotations root. A damaged or newer shard raises `UnusableObject`."""

    def __init__(self, annotations: Store) -> None:
        self._store = annotations
        self._cache = _caches.setdefault(annotations, {})

    def sources(self, identity: str, *, former: bool = False) -> list[Source]:
        """Return the sources that have this identity, with or without the `former` ones."""
        shard, _ = self._read(shard_path(identity))
        return [each for each in shard.current + (shard.former if former else []) if each.identity == identity]

    def pairs(self, *, former: bool = False) -> Pairs:
        """Return every key with its identity. A key has two identities while its video is being replaced."""
        return [pair for each in self.shard_pairs() for pair in each.current + (each.former if former else [])]

    def shard_pairs(self) -> list[ShardPairs]:
        """Return the pairs of every shard. It costs one listing, and a read of each shard that has changed."""

        def cached(path: str) -> ShardPairs:
            if path not in self._cache or self._cache[path].version != versions[path]:
                shard, version = self._read(path)
                sources = shard.current + shard.former
                renamed = [(key, each.identity) for each in sources if each.identity for key in each.earlier_keys]
                pairs, sizes = (_pairs(shard.current), _pairs(shard.former)), frozenset(each.bytes for each in sources)
                self._cache[path] = ShardPairs(version or "", *pairs, renamed, sizes)
            return self._cache[path]

        versions = {entry.key: entry.version for entry in self._store.list(INDEX) if entry.key in SHARD_PATHS}
        return in_parallel(cached, versions)

    def has_size(self, size: int) -> bool:
        """Whether any current or former source has this many bytes."""
        return any(size in shard.sizes for shard in self.shard_pairs())

    def sources_at(self, key: str) -> list[Source]:
        """Return the current and former sources under a key."""
        identities = sorted({identity for found, identity in self.pairs(former=True) if found == key})
        return [source for each in identities for source in self.sources(each, former=True) if source.key == key]

    def add(self, source: Source) -> None:
        """Record a source as current."""
        self._replace(source, lambda shard: shard.current.append(source))

    def retire(self, source: Source) -> None:
        """Record a source as former."""
        self._replace(source, lambda shard: shard.former.append(source))

    def remove(self, source: Source) -> None:
        self._replace(source, lambda shard: None)

    def _replace(self, source: Source, insert: Callable[[Shard], None]) -> None:
        """Take out the entry with this source's key and identity, and let `insert` put one in."""
        if source.identity is None:
            return
        path, pair = shard_path(source.identity), (source.key, source.identity)

        def attempt() -> None:
            shard, version = self._read(path)
            before = shard.model_dump_json()
            shard.current = [each for each in shard.current if (each.key, each.identity) != pair]
            shard.former = [each for each in shard.former if (each.key, each.identity) != pair]
            insert(shard)
            shard.current.sort(key=lambda each: each.key)
            if (after := shard.model_dump_json()) != before:
                self._store.compare_and_swap(path, after.encode(), expected=version)

        retry_on_conflict(attempt)

    def _read(self, path: str) -> tuple[Shard, str | None]:
        if (blob := self._store.read(path)) is None:
            return Shard(schema_version=1, current=[], former=[]), None
        name = f"{self._store.uri(path)} (a part of the index of identities)"
        return parse_document(Shard, blob.data, name), blob.version


def _pairs(sources: list[Source]) -> Pairs:
    return [(source.key, source.identity) for source in sources if source.identity]
