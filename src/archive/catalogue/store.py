"""Stores catalogue records in 256 shard files, so that a large import is few writes and one listing shows a change."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal
from weakref import WeakKeyDictionary

from archive import layout
from archive.catalogue.conditions import Condition
from archive.catalogue.records import Record, field_id, fold, merge
from archive.documents import parse_document, retry_on_conflict
from archive.errors import Forbidden, InvalidInput, UnusableObject
from archive.parallel import in_parallel
from archive.sidecar import Model
from archive.stores.base import Store
from archive.stores.names import compose

SHARD_PATHS = frozenset(f"{layout.CATALOGUE}{number:02x}.json" for number in range(256))
MAX_FIELDS_NAMED = 40


class UnknownField(InvalidInput):
    """No record has a field of this name."""


class Shard(Model):
    """One stored file. Its keys and names are those whose digests begin with the file's name."""

    schema_version: Literal[1]
    records: dict[str, Record]
    """By the video's key, in NFC. The video needn't exist yet."""
    waiting: dict[str, Record] = {}  # noqa: RUF012
    """By `video_name`: records for the first video of that name to arrive in any folder."""
    moved: dict[str, str] = {}  # noqa: RUF012
    """The new key of each record that has followed a renamed video, for imports that still give the old one."""


@dataclass
class _CachedShard:
    """One version of a shard. Records stay JSON text, which takes a third of the memory."""

    version: str = ""
    error: str = ""  # why it can't be read
    records: dict[str, str] = field(default_factory=dict)
    waiting: dict[str, Record] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    field_names: set[str] = field(default_factory=set)
    keys_by_condition: dict[Condition, list[str]] = field(default_factory=dict)

    def checked(self) -> "_CachedShard":
        if self.error:
            raise UnusableObject(self.error)
        return self

    def keys_where(self, condition: Condition) -> list[str]:
        if condition not in self.keys_by_condition:
            records = self.records.items()
            self.keys_by_condition[condition] = [key for key, text in records if condition.is_met_by(json.loads(text))]
        return self.keys_by_condition[condition]


_caches: WeakKeyDictionary[Store, dict[str, _CachedShard]] = WeakKeyDictionary()


def shard_path(name: str) -> str:
    """Return the path of the shard for a composed key or a video's name."""
    return f"{layout.CATALOGUE}{layout.digest(name)[:2]}.json"


def video_name(key: str) -> str:
    """Return what a video is called without its folders, extension and case."""
    name = key.rpartition("/")[2]
    return compose(fold(name.rpartition(".")[0] or name))


class Snapshot:
    """Shards as they were read. Its methods make no request, and raise `UnusableObject` for an unreadable shard."""

    def __init__(self, shards: dict[str, _CachedShard]) -> None:
        self._shards = shards

    def read(self, key: str) -> Record:
        record: Record = json.loads(self._text(key) or "{}")
        return record

    def digest(self, key: str) -> str:
        """Return a value that changes whenever the video's record does. It is empty if there is none."""
        return (text := self._text(key)) and layout.digest(text)

    def waiting(self, name: str) -> Record:
        return self._shard(name).waiting.get(name, {})

    def later_keys(self, key: str) -> Iterator[str]:
        """Yield each key that a record has moved to, in turn."""
        seen = {key}
        while (key := self._shard(key).moved.get(key, key)) not in seen:
            seen.add(key)
            yield key

    def _text(self, key: str) -> str:
        return self._shard(compose(key)).records.get(compose(key), "")

    def _shard(self, name: str) -> _CachedShard:
        return self._shards.get(shard_path(name), _EMPTY).checked()


_EMPTY = _CachedShard()


class Catalogue:
    """The records in an annotations root. Keys match whether their accents are composed or decomposed.

    Every call asks the store for versions, and reads only the shards that have changed. All instances on one store
    share what was read. A damaged or newer shard raises `UnusableObject`, and is never written.
    """

    def __init__(self, annotations: Store) -> None:
        self._store = annotations
        self._cache = _caches.setdefault(annotations, {})

    def read(self, key: str) -> Record:
        """Return a video's record, which is empty if it has none."""
        return self.snapshot(key).read(key)

    def snapshot(self, key: str | None = None) -> Snapshot:
        """Read the whole catalogue, or only the shard of one key."""
        if key is None:
            return Snapshot(self._all_shards())
        path = shard_path(compose(key))
        entry = self._store.stat(path)
        return Snapshot({path: self._cached(path, entry.version)} if entry else {})

    def keys_where(self, *conditions: Condition) -> list[set[str]]:
        """Return, for each condition, the composed keys whose records meet it. Some may be no video's."""
        shards = [shard.checked() for shard in self._all_shards().values()] if conditions else []
        return [{key for shard in shards for key in shard.keys_where(condition)} for condition in conditions]

    def check_fields(self, names: Iterable[str], also: Iterable[str] = ()) -> None:
        """Raise `UnknownField` for a name that no record has. Its message offers the fields, after those in `also`."""
        shards = self._all_shards().values()
        known = {field_id(name): name for shard in shards for name in sorted(shard.field_names)}
        for name in names:
            if field_id(name) not in known:
                choices = ", ".join([*also, *sorted(known.values(), key=fold)[:MAX_FIELDS_NAMED]])
                advice = f"choose from {choices}" if choices else "no catalogue has been imported"
                raise UnknownField(f"{name!r} is no field to filter by; {advice}")

    def copy(self, key: str, new_key: str) -> None:
        """Give a video the record of another. Any fields that it has already stay as they are."""
        self._add(self.read(key), new_key)

    def move(self, key: str, new_key: str) -> None:
        """Move a record to a renamed video. Imports that still give the old key will update the new one."""

        def leave(shard: Shard) -> None:
            shard.records.pop(compose(key), None)
            shard.moved[compose(key)] = compose(new_key)

        if compose(key) != compose(new_key) and (record := self.read(key)):
            self._add(record, new_key)
            self.change(shard_path(compose(key)), leave)

    def claim(self, key: str) -> None:
        """Give a new video the record that waits for a video of its name, if any."""
        name = video_name(key)
        if record := self.snapshot(name).waiting(name):
            self._add(record, key)
            self.change(shard_path(name), lambda shard: shard.waiting.pop(name, None))

    def remove(self, key: str) -> None:
        """Remove a video's record, and any that waits for its name."""
        name = video_name(key)
        self.change(shard_path(compose(key)), lambda shard: shard.records.pop(compose(key), None))
        self.change(shard_path(name), lambda shard: shard.waiting.pop(name, None))

    def change(self, path: str, edit: Callable[[Shard], object]) -> None:
        """Edit a shard and store it if it then differs. `edit` is called again whenever another writer intervenes."""

        def attempt() -> None:
            shard, version = self._read_shard(path)
            before = shard.model_dump_json()
            edit(shard)
            if (after := shard.model_dump_json()) != before:
                self._store.compare_and_swap(path, after.encode(), expected=version)
                self._cache.pop(path, None)

        retry_on_conflict(attempt)

    def _add(self, record: Record, key: str) -> None:
        def add(key: str, shard: Shard) -> None:
            shard.records[key] = merge(record, shard.records.get(key, {}))

        if record:
            self.change(shard_path(compose(key)), partial(add, compose(key)))

    def _all_shards(self) -> dict[str, _CachedShard]:
        versions = {each.key: each.version for each in self._store.list(layout.CATALOGUE) if each.key in SHARD_PATHS}
        return dict(zip(versions, in_parallel(lambda path: self._cached(path, versions[path]), versions), strict=True))

    def _cached(self, path: str, version: str) -> _CachedShard:
        if (cached := self._cache.get(path)) and cached.version == version:
            return cached
        try:
            shard, read_version = self._read_shard(path)
        except (UnusableObject, Forbidden) as error:
            return _CachedShard(error=str(error))
        texts = {key: json.dumps(record, ensure_ascii=False) for key, record in shard.records.items()}
        names = {name for record in (*shard.records.values(), *shard.waiting.values()) for name in record}
        self._cache[path] = cached = _CachedShard(read_version or "", "", texts, shard.waiting, shard.moved, names)
        return cached

    def _read_shard(self, path: str) -> tuple[Shard, str | None]:
        if (blob := self._store.read(path)) is None:
            return Shard(schema_version=1, records={}), None
        return parse_document(Shard, blob.data, f"{self._store.uri(path)} (a part of the catalogue)"), blob.version
