"""Stores embargoes, and works out which videos they hide."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import AwareDatetime

from archive import layout
from archive.access.files import SharedFile
from archive.access.hidden import HiddenVideos
from archive.catalogue import Catalogue, parse_condition
from archive.documents import MAX_INPUT_CHARACTERS, sanitize_line
from archive.errors import InvalidInput, UnusableObject
from archive.identity import Identities
from archive.library import Archive
from archive.sidecar import Model
from archive.stores.names import compose

PATH = f"{layout.ACCESS}embargoes.json"
MAX_REASON_CHARACTERS = 500


class Embargo(Model):
    """Hides one video, or those whose catalogue records meet some conditions, and every copy of them."""

    key: str = ""
    identity: str = ""
    """The content that the key had when it was embargoed. Empty if that wasn't known yet."""
    where: list[str] = []  # noqa: RUF012
    """Conditions such as rights=restricted, all of which a record must meet."""
    until: AwareDatetime | None = None
    reason: str = ""
    made_at: AwareDatetime

    @property
    def is_active(self) -> bool:
        return self.until is None or datetime.now(UTC) <= self.until


class EmbargoList(Model):
    schema_version: Literal[1]
    embargoes: list[Embargo]


class Embargoes:
    """An archive's embargoes. Keep one for repeated use, as it reads again only what has changed."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._file = SharedFile(archive.annotations, PATH, EmbargoList(schema_version=1, embargoes=[]))
        self._catalogue, self._identities = Catalogue(archive.annotations), Identities(archive.annotations)
        self._latest = HiddenVideos()

    def read(self) -> list[Embargo]:
        """Return every embargo, ended or not, oldest first."""
        return self._file.read().embargoes

    def hidden(self) -> HiddenVideos:
        """Return the videos that are hidden now. Raises `ArchiveError` if anything that decides it can't be read."""
        hidden = self.hidden_by(embargo for embargo in self.read() if embargo.is_active)
        if hidden != self._latest:  # the old one keeps what it has worked out
            self._latest = hidden
        return self._latest

    def hidden_by(self, embargoes: Iterable[Embargo]) -> HiddenVideos:
        embargoes = list(embargoes)
        keys = {embargo.key for embargo in embargoes if embargo.key} | self._keys_by_record(embargoes)
        identities = {embargo.identity for embargo in embargoes if embargo.identity}
        return self._with_copies(keys, identities)

    def on(self, *keys: str) -> list[Embargo]:
        """Return the embargoes that hide a video now, be it by its key, its record, or a copy's."""
        video = self._with_copies(set(keys), set())
        return [each for each in self.read() if each.is_active and self._applies_to(each, video)]

    def add_key(self, key: str, until: datetime | None = None, reason: str = "", identity: str = "") -> Embargo:
        """Embargo a video. The new terms replace those of any embargo on it or its copies.

        Without an `identity`, the video's is looked up among those that workers have recorded.
        """
        video, terms = self._with_copies({key}, {identity} - {""}), _terms(until, reason)
        new = Embargo(key=key, identity=identity or self._identity_of(key), **terms)

        def add(stored: EmbargoList) -> None:
            others = [each for each in stored.embargoes if each.key != key or each.identity not in ("", new.identity)]
            updated = [
                each.model_copy(update=terms) if each.is_active and _names(each, video) else each for each in others
            ]
            stored.embargoes = [*updated, new]

        self._file.update(add)
        return new

    def add_where(self, where: list[str], until: datetime | None = None, reason: str = "") -> Embargo:
        """Embargo the videos whose records meet all the conditions, now or later."""
        new = Embargo(
            where=[sanitize_line(text, "A condition", MAX_INPUT_CHARACTERS) for text in where], **_terms(until, reason)
        )
        meaning = _meaning(where)

        def add(stored: EmbargoList) -> None:
            stored.embargoes = [*(each for each in stored.embargoes if _meaning(each.where) != meaning), new]

        self._file.update(add)
        return new

    def lift_key(self, key: str) -> list[Embargo]:
        """Remove the embargoes that name a video or its copies, and return them. Those by record stay."""
        video = self._with_copies({key}, set())
        return self._replace([each for each in self.read() if _names(each, video)], [])

    def lift_where(self, where: list[str]) -> list[Embargo]:
        """Remove the embargo with these conditions, however they are spelled, and return it."""
        meaning = _meaning(where)
        return self._replace([each for each in self.read() if each.where and _meaning(each.where) == meaning], [])

    def carry(self, key: str, new_key: str) -> None:
        """Give a renamed or copied video the embargoes that name its original."""
        own = [each for each in self.read() if each.is_active and compose(each.key) == compose(key)]
        identity = self._identity_of(key) if not all(each.identity for each in own) else ""
        carried = [each.model_copy(update={"key": new_key, "identity": each.identity or identity}) for each in own]
        self._replace([], carried)

    def forget(self, keys: list[str]) -> None:
        """Keep a video that is being erased hidden by its keys alone, with no reason, and its copies by theirs.

        Call it while the video still has its identity and its record.
        """
        composed = set(map(compose, keys))
        own = [each for each in self.read() if compose(each.key) in composed]
        new = []
        for embargo in self.on(*keys):
            by_record = self._keys_by_record([embargo])
            new += [Embargo(key=key, until=embargo.until, made_at=embargo.made_at) for key in keys]
            if embargo in own or by_record & composed:
                for identity in sorted({embargo.identity, *map(self._identity_of, keys)} - {""}):
                    copies = [each.key for each in self._identities.sources(identity)]
                    change = {"identity": identity, "where": []}
                    uncovered = [copy for copy in copies if compose(copy) not in by_record | composed]
                    new += [embargo.model_copy(update=change | {"key": copy}) for copy in uncovered]
        self._replace(own, new)

    def _replace(self, old: list[Embargo], new: list[Embargo]) -> list[Embargo]:
        def replace(stored: EmbargoList) -> None:
            stored.embargoes = [each for each in stored.embargoes if each not in old]
            for each in new:
                if each not in stored.embargoes:
                    stored.embargoes.append(each)

        if old or new:
            self._file.update(replace)
        return old

    def _applies_to(self, embargo: Embargo, video: HiddenVideos) -> bool:
        return _names(embargo, video) or not self._keys_by_record([embargo]).isdisjoint(video.composed_keys)

    def _keys_by_record(self, embargoes: list[Embargo]) -> set[str]:
        try:
            rules = [[parse_condition(text) for text in each.where] for each in embargoes if each.where]
        except InvalidInput as error:
            raise UnusableObject(f"{self._archive.annotations.uri(PATH)} is damaged: {error}") from error
        conditions = [condition for rule in rules for condition in rule]
        keys = dict(zip(conditions, self._catalogue.keys_where(*conditions), strict=True))
        return {key for rule in rules for key in set.intersection(*(keys[condition] for condition in rule))}

    def _with_copies(self, keys: set[str], identities: set[str]) -> HiddenVideos:
        """Add the identities of the keys, and then every key that has one of the identities, or had it last."""
        named = HiddenVideos(frozenset(keys), frozenset(identities))
        if not keys and not identities:
            return named
        shards = self._identities.shard_pairs()
        current = [pair for shard in shards for pair in shard.current]
        known = current + [pair for shard in shards for pair in shard.former]
        found = named.identities | {identity for key, identity in known if named.hides(key)}
        copies = {key for key, identity in current if identity in found}
        former = {key for shard in shards for key, identity in shard.former if identity in found}
        renamed = {key for shard in shards for key, identity in shard.renamed if identity in found}
        taken = {key for key, _ in current if key in former or key in renamed}
        return HiddenVideos(named.keys | copies | (former - taken), found, frozenset(renamed - taken))

    def _identity_of(self, key: str) -> str:
        """Return a video's identity, or an empty string if none is recorded or its video is being replaced."""
        identities = [identity for found, identity in self._identities.pairs() if found == key]
        return identities[0] if len(identities) == 1 else ""


def hidden_videos(archive: Archive, include_embargoed: bool = False) -> HiddenVideos:
    """Return the videos that are hidden now, which are none for a caller who asks to include the embargoed."""
    return HiddenVideos() if include_embargoed else Embargoes(archive).hidden()


def _names(embargo: Embargo, video: HiddenVideos) -> bool:
    return bool(embargo.key) and (video.hides(embargo.key) or embargo.identity in video.identities)


def _meaning(where: list[str]) -> set[object]:
    return {parse_condition(text).ranges for text in where}


def _terms(until: datetime | None, reason: str) -> dict[str, Any]:
    reason = sanitize_line(reason, "A reason", MAX_REASON_CHARACTERS)
    return {"until": until, "reason": reason, "made_at": datetime.now(UTC)}
