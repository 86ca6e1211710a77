"""Keeps an index in step with an archive, by comparing a stamp for each video with listings."""

from collections.abc import Callable, Iterator

from archive import layout
from archive.annotated import AnnotatedVideo
from archive.edits import edits_path, read_edits
from archive.errors import Forbidden, StoreError, Unusable
from archive.jobs.status import printable
from archive.library import Archive
from archive.parallel import in_parallel
from archive.prune import FEW
from archive.search.backend import Backend, Entry, IndexedVideo, Vector
from archive.search.documents import Document, documents
from archive.search.embeddings import Encoder, picture_vectors
from archive.search.query import read
from archive.search.results import Problem, Report, VideoSummary
from archive.stores import base

BATCH_VIDEOS = 200
BATCH_BYTES = 8 << 20  # of sidecars

Listing = dict[str, tuple[base.Entry, base.Entry | None]]  # by key, the sidecar and the edits
Progress = Callable[[int, int], object]  # told how many videos have been indexed, of how many


class Update:
    """Stamps are taken before what they stand for is read, so whatever a race leaves stale, the next update mends.

    The stamp of a video that is indexed in part says so. It then matches no listing, and the video is read again.
    """

    def __init__(self, archive: Archive, backend: Backend, encoder: Encoder) -> None:
        self._archive, self._backend, self._encoder = archive, backend, encoder
        self._report = Report()

    def everything(self, progress: Progress) -> Report:
        held = self._backend.stamps()
        edits = {entry.key: entry for entry in self._archive.annotations.list(layout.EDITS)}
        listed = {key: (entry, edits.get(edits_path(key))) for key, entry in self._archive.list_sidecars()}
        if not listed and len(held) > FEW and not any(self._archive.annotations.list()):
            raise StoreError(
                f"{self._archive.annotations.uri()} is empty, which looks like a missing disk, so the index keeps its "
                f"{len(held):,} videos. If it is meant to be, annotate a video there"
            )
        return self._reconcile(held, listed, progress)

    def one(self, key: str) -> Report:
        held, store = self._backend.stamp(printable(key)), self._archive.annotations
        sidecar = store.stat(layout.sidecar(key))
        listed = {key: (sidecar, store.stat(edits_path(key)))} if sidecar else {}
        return self._reconcile({} if held is None else {key: held}, listed, lambda done, due: None)

    def _reconcile(self, held: dict[str, str], listed: Listing, progress: Progress) -> Report:
        stamps = {key: _stamp(*entries) for key, entries in listed.items()}
        due = {key: listed[key][0].size for key in sorted(stamps) if stamps[key] != held.get(key)}
        self._report.unchanged = len(stamps) - len(due)
        for batch in _batches(dict.fromkeys(sorted(held.keys() - stamps.keys()), 0)):
            self._write([], batch)
        for batch in _batches(due):
            videos = dict(zip(batch, in_parallel(lambda key: self._read(key, stamps[key]), batch), strict=True))
            changed = [video for video in videos.values() if video and video.stamp != held.get(video.key)]
            self._write(changed, [key for key, video in videos.items() if video is None and key in held])
            progress(self._report.indexed, len(due))
        self._report.failed.sort(key=lambda problem: problem.key)
        return self._report

    def _write(self, videos: list[IndexedVideo], gone: list[str]) -> None:
        refused = self._backend.write(videos, gone) if videos or gone else {}
        self._report.indexed += sum(video.key not in refused for video in videos)
        self._report.removed += sum(key not in refused for key in gone)
        for key, reason in refused.items():
            self._fail(key, reason)

    def _read(self, key: str, stamp: str) -> IndexedVideo | None:
        try:
            if key != printable(key):
                raise Unusable("its name is not UTF-8")
            sidecar = self._archive.read_sidecar(key)
        except (Unusable, Forbidden) as error:
            self._fail(key, str(error))
            return None
        try:
            edits = read_edits(self._archive, key)
        except (Unusable, Forbidden) as error:
            self._fail(key, f"found without its edits, as {error}")
            edits, stamp = None, f"without edits: {stamp}"
        return self._prepare(key, stamp, AnnotatedVideo.of(sidecar, edits)) if sidecar else None

    def _prepare(self, key: str, stamp: str, video: AnnotatedVideo) -> IndexedVideo:
        summary = _summary(video)
        vectors: list[Vector | None] = [None] * len(video.shots)
        if (stored := video.sidecar.vectors) and stored.encoder != self._encoder.name:
            summary.warnings.append(f"found by words alone, as its vectors are {stored.encoder}'s: annotate it again")
        elif stored:
            try:
                vectors = picture_vectors(self._archive, video)
            except (Unusable, Forbidden) as error:
                self._fail(key, f"found by words alone, as {error}")
                stamp = f"without vectors: {stamp}"
        entries = [self._entry(key, *pair) for pair in zip(documents(video), vectors, strict=True)]
        if self._encoder.problem and any(view.corrected for view in video.shots):
            stamp = f"without the encoder: {stamp}"
        return IndexedVideo(key, stamp, summary, entries)

    def _entry(self, key: str, document: Document, vector: Vector | None) -> Entry:
        if document.key != key:  # a copied or moved sidecar, whose ids may still be in use
            document.key, document.id = key, f"{layout.digest(key)[:8]}-{document.id}"
        if document.corrected and vector is not None:  # the vector made the same mistake as the caption
            sentence = read(document.caption).sentence
            vector = self._encoder.vector(sentence) if sentence else None
        return Entry(document, vector)

    def _fail(self, key: str, reason: str) -> None:
        self._report.failed.append(Problem(key=printable(key), reason=printable(reason)))


def _stamp(sidecar: base.Entry, edits: base.Entry | None) -> str:
    """With the time, as an ETag comes round again when old content does; in seconds, as S3's HEAD has no more."""
    return f"{sidecar.version} {int(sidecar.changed_at)} {edits.version if edits else ''}"


def _batches(sizes: dict[str, int]) -> Iterator[list[str]]:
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
    facts = video.sidecar.video
    return VideoSummary(
        duration_s=facts.duration_s,
        shots=len(video.shots),
        poster=video.cover.image,
        title=facts.title,
        warnings=video.sidecar.warnings,
    )
