"""Brings an index up to date by comparing each video's stamp, the versions of what it was read from, with a listing."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping
from typing import NamedTuple

from archive import layout
from archive.annotated import AnnotatedVideo
from archive.catalogue import Catalogue, Record
from archive.catalogue.store import Snapshot
from archive.edits import Edits, edits_path, read_edits
from archive.erased import erased_keys, erasures_digest
from archive.errors import DamagedAsset, DamagedSidecar, Forbidden, StoreError, UnusableObject
from archive.library import Archive
from archive.parallel import in_parallel
from archive.repair import report_damage
from archive.search.backend import Backend, IndexedShot, IndexedVideo
from archive.search.documents import Document, documents
from archive.search.embeddings import NO_VECTORS, QueryEncoder, keyframe_vectors
from archive.search.facets import video_strings
from archive.search.folders import folder_strings
from archive.search.results import IndexFailure, IndexReport, VideoSummary
from archive.search.stamps import Stamp, edited_shots
from archive.stores import base
from archive.stores.names import compose

MAX_VIDEOS_LOST_AT_ONCE = 10  # an empty root that would remove more than this is taken for a missing disk
BATCH_VIDEOS = 200
BATCH_BYTES = 8 << 20  # of sidecars

Listing = dict[str, tuple[base.Entry, base.Entry | None]]  # by key, the sidecar and the edits
Progress = Callable[[int, int], object]  # called with the videos indexed so far, and the total
AfterBatch = Callable[[list[str], int, int], object]  # the same, after the batch's keys


class Reading(NamedTuple):
    """A video as an update has read it."""

    video: AnnotatedVideo
    edits: Edits | None
    stamp: Stamp


class IndexUpdater:
    """Runs one update."""

    def __init__(self, archive: Archive, backend: Backend, encoders: Mapping[str, QueryEncoder]) -> None:
        self._archive, self._backend, self._encoders = archive, backend, encoders
        self._report = IndexReport()
        self._records: dict[str, Snapshot] = {}  # by key, a snapshot that holds the video's record

    def update_all(self, after_batch: AfterBatch, taken: Container[str]) -> IndexReport:
        """Keys that another thread has `taken` by the time of their batch are left to `after_batch`."""
        indexed_stamps = self._backend.stamps()
        edits = {entry.key: entry for entry in self._archive.annotations.list(layout.EDITS)}
        listed = {key: (entry, edits.get(edits_path(key))) for key, entry in self._archive.list_sidecars()}
        if not listed and len(indexed_stamps) > MAX_VIDEOS_LOST_AT_ONCE and not any(self._archive.annotations.list()):
            raise StoreError(
                f"{self._archive.annotations.uri()} is empty, which looks like a missing disk, so the index keeps its "
                f"{len(indexed_stamps):,} videos. If it is meant to be, annotate a video there"
            )
        self._records = dict.fromkeys(listed, Catalogue(self._archive.annotations).snapshot())
        self._reconcile(indexed_stamps, listed, after_batch, taken)
        if not self._backend.is_built():
            readable = listed.keys() - {failure.key for failure in self._report.failed}
            if readable <= self._backend.stamps().keys():  # the index may have been lost while this update ran
                self._backend.mark_built()
        self._backend.finish_update(lambda: erasures_digest(self._archive))
        return self._report

    def update_some(self, keys: Collection[str]) -> IndexReport:
        indexed_stamps = {key: stamp for key in keys if (stamp := self._backend.stamp(key)) is not None}
        store, catalogue = self._archive.annotations, Catalogue(self._archive.annotations)
        listed: Listing = {}

        def look_up(key: str) -> None:
            if sidecar := store.stat(self._archive.sidecar_path(key)):
                listed[key], self._records[key] = (sidecar, store.stat(edits_path(key))), catalogue.snapshot(key)

        in_parallel(look_up, list(keys))
        self._reconcile(indexed_stamps, listed, lambda keys, done, outdated: None, taken=())
        return self._report

    def _reconcile(
        self, indexed_stamps: dict[str, str], listed: Listing, after_batch: AfterBatch, taken: Container[str]
    ) -> None:
        stamps = {key: Stamp.of(*entries, self._record_digest(key)) for key, entries in listed.items()}
        current = {key for key in listed if stamps[key].has_versions_of(Stamp.parse(indexed_stamps.get(key, "")))}
        outdated = {key: listed[key][0].size for key in sorted(listed.keys() - current)}
        self._report.unchanged = len(current)
        self._remove(sorted(indexed_stamps.keys() - listed.keys()))
        for batch in _batches(outdated):
            self._index({key: stamps[key] for key in batch if key not in taken}, indexed_stamps)
            after_batch(batch, self._report.indexed, len(outdated))
        self._report.failed.sort(key=lambda failure: failure.key)

    def _index(self, stamps: dict[str, Stamp], indexed_stamps: dict[str, str]) -> None:
        """Index a batch of videos, and remove those whose sidecars can't be read."""
        found = zip(stamps, in_parallel(lambda key: self._read(key, stamps[key]), list(stamps)), strict=True)
        read = {key: reading for key, reading in found if reading}
        whole = [key for key in read if not self._amend(key, read[key], Stamp.parse(indexed_stamps.get(key, "")))]
        videos = in_parallel(lambda key: self._prepare(key, read[key]), whole)
        changed = [video for video in videos if video.stamp != indexed_stamps.get(video.key)]
        self._write(changed, [key for key in stamps if key not in read and key in indexed_stamps])

    def _remove(self, keys: list[str]) -> None:
        """Remove videos. Another machine may have erased one, and it can't reach this machine's index."""
        for batch in _batches(dict.fromkeys(keys, 0)):
            self._write([], batch)
        try:
            erased = erased_keys(self._archive) if keys else set()
        except (UnusableObject, Forbidden):
            erased = set(map(compose, keys))
        if key := next((key for key in keys if compose(key) in erased), None):
            self._backend.erase(key)  # which clears what the others have left too

    def _record_digest(self, key: str) -> str:
        try:
            return self._records[key].digest(key)
        except UnusableObject:
            return "unreadable"

    def _write(self, videos: list[IndexedVideo], removed_keys: list[str]) -> None:
        refused = self._backend.write(videos, removed_keys) if videos or removed_keys else {}
        self._report.indexed += sum(video.key not in refused for video in videos)
        self._report.removed += sum(key not in refused for key in removed_keys)
        for key, reason in refused.items():
            self._fail(key, reason)

    def _read(self, key: str, stamp: Stamp) -> Reading | None:
        """Read a video for indexing. Return None, and record any failure, if it has no readable sidecar."""
        try:
            sidecar = self._archive.read_sidecar(key)
        except (UnusableObject, Forbidden) as error:
            self._fail(key, str(error))
            if isinstance(error, DamagedSidecar):
                report_damage(self._archive, key)
            return None
        try:
            edits = read_edits(self._archive, key)
        except (UnusableObject, Forbidden) as error:
            self._fail(key, f"found without its edits, as {error}")
            edits, stamp = None, stamp.without("edits")
        try:
            record: Record = self._records[key].read(key)
        except UnusableObject as error:
            self._fail(key, f"found without its catalogue record, as {error}")
            record, stamp = {}, stamp.without("record")
        return Reading(AnnotatedVideo.of(sidecar, edits, record), edits, stamp.with_history(edits)) if sidecar else None

    def _amend(self, key: str, reading: Reading, indexed: Stamp) -> bool:
        """Index only the shots that new edits have changed. Return False if the whole video must be indexed."""
        video, edits, stamp = reading
        if (shots := edited_shots(video, edits, indexed, stamp)) is None or stamp == indexed:
            return False
        changed = [_under_key(key, document) for document in documents(video, shots)]
        is_amended = self._backend.amend(key, str(indexed), str(stamp), changed)
        self._report.indexed += is_amended
        return is_amended

    def _prepare(self, key: str, reading: Reading) -> IndexedVideo:
        video, _, stamp = reading
        summary = _summary(video)
        encoder = video.sidecar.vectors.encoder if video.sidecar.vectors else ""
        vectors = [NO_VECTORS] * len(video.shots)
        if encoder in self._encoders:
            try:
                vectors = keyframe_vectors(self._archive, video, self._encoders[encoder].width)
            except (UnusableObject, Forbidden) as error:
                self._fail(key, f"found by words alone, as {error}")
                stamp = stamp.without("vectors")
                if isinstance(error, DamagedAsset):
                    report_damage(self._archive, key, error.asset, str(error))
        elif encoder:
            summary.warnings.append(f"found by words alone, as its vectors are {encoder}'s: annotate it again")
        entries = [
            IndexedShot(_under_key(key, document), encoder if len(rows) else "", rows)
            for document, rows in zip(documents(video), vectors, strict=True)
        ]
        return IndexedVideo(key, str(stamp), summary, entries, [*video_strings(video.catalogue), *folder_strings(key)])

    def _fail(self, key: str, reason: str) -> None:
        self._report.failed.append(IndexFailure(key=key, reason=reason))


def _under_key(key: str, document: Document) -> Document:
    """Give the shot of a copied or moved sidecar its new key, and a new id, as the old one may still be in use."""
    if document.key != key:
        document.key, document.id = key, f"{layout.digest(key)[:8]}-{document.id}"
    return document


def _batches(sizes: dict[str, int]) -> Iterator[list[str]]:
    """Group keys into batches of bounded count and bounded total size in bytes."""
    batch: list[str] = []
    total = 0
    for key, size in sizes.items():
        batch.append(key)
        total += size
        if len(batch) >= BATCH_VIDEOS or total >= BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _summary(video: AnnotatedVideo) -> VideoSummary:
    return VideoSummary(
        duration_s=video.sidecar.video.duration_s,
        shots=len(video.shots),
        poster=video.cover.image,
        title=video.title,
        warnings=video.sidecar.warnings,
    )
