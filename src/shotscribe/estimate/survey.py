"""Finds the videos that still need work, reads the headers of a sample of them, and chooses excerpts of those."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from archive.errors import Conflict, Forbidden, UnusableObject
from archive.library import Archive
from archive.object_files import open_object
from archive.parallel import in_parallel
from archive.status import StatusScanner, VideoStatus
from archive.stores.base import Entry, Store
from ingest.errors import UnreadableVideo
from shotscribe.jobs.inputs import find_videos
from shotscribe.pipeline import registry
from shotscribe.settings import Settings

if TYPE_CHECKING:
    from ingest.excerpt import Outline

MAX_SAMPLES = 300
EXCERPT_S = 45
MAX_EXCERPT_BYTES = 256 << 20
MAX_EXCERPTS_OF_A_VIDEO = 40
UNREADABLE = (UnreadableVideo, UnusableObject, Forbidden, Conflict)


@dataclass
class Sample:
    """A video that stands for `weight` videos of the archive."""

    entry: Entry
    stages: list[str]  # that it needs
    weight: float
    outline: "Outline | None" = None
    problem: str = ""  # why it can't be read

    @property
    def duration_s(self) -> float:
        return self.outline.duration_s if self.outline and not self.problem else 0

    @property
    def format(self) -> tuple[str, int, int]:
        """What it shares with videos that cost about the same a second: codec, size, and bit rate to a factor of 4."""
        assert self.outline
        pixels, rate = self.outline.width * self.outline.height, self.entry.size / self.outline.duration_s
        return self.outline.codec, round(math.log2(pixels or 1)), round(math.log(rate, 4))


class Excerpt(NamedTuple):
    sample: Sample
    start_s: float
    length_s: float


@dataclass
class Survey:
    """The videos of one store that still need work."""

    store: Store
    videos: int = 0
    bytes: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # by state
    samples: list[Sample] = field(default_factory=list)

    @property
    def stages(self) -> list[str]:
        """Those that any sample needs, and `shots`, in running order."""
        return registry.resolve({name for sample in self.samples for name in sample.stages})


def survey_videos(settings: Settings, location: str | None) -> Survey:
    """Count and sample the videos at a location, or else under the videos root, that lack any of the chosen stages."""
    archive, wanted = settings.open_archive(), registry.fingerprints(settings)
    archive, statuses = _scan_location(archive, location) if location is not None else (archive, _scan(archive))
    survey, due = Survey(archive.videos), []
    for status in statuses:
        if status.entry and (stages := _stages_needed(status, wanted)):
            due.append(Sample(status.entry, stages, 1))
        elif status.entry:
            survey.left_out[status.state] += 1
    survey.videos, survey.bytes = len(due), sum(video.entry.size for video in due)
    survey.samples = _draw(due) if len(due) > MAX_SAMPLES else due
    in_parallel(lambda sample: _read_outline(archive.videos, sample), survey.samples)
    return survey


def choose_excerpts(samples: list[Sample]) -> list[Excerpt]:
    """Cut the samples into excerpts, and put those in a random order that favours no part of the archive.

    One of each format comes first, the format with the most pixels to decode before the others.
    """
    chance, drawn, pixels = random.Random(0), [], Counter[object]()
    for sample in samples:
        if sample.outline and (duration_s := sample.duration_s):
            pixels[sample.format] += round(sample.weight * duration_s * sample.outline.width * sample.outline.height)
            count = math.ceil(max(duration_s / EXCERPT_S, sample.entry.size / MAX_EXCERPT_BYTES))
            numbers = chance.sample(range(count), min(count, MAX_EXCERPTS_OF_A_VIDEO))
            for number in numbers:
                excerpt = Excerpt(sample, number * duration_s / count, duration_s / count)
                drawn.append((chance.expovariate(sample.weight * count / len(numbers)), excerpt))
    excerpts = [excerpt for _, excerpt in sorted(drawn, key=lambda pair: pair[0])]
    first = {excerpt.sample.format: excerpt for excerpt in reversed(excerpts)}
    others = [excerpt for excerpt in excerpts if excerpt is not first[excerpt.sample.format]]
    return sorted(first.values(), key=lambda excerpt: -pixels[excerpt.sample.format]) + others


def _scan(archive: Archive) -> Iterator[VideoStatus]:
    return StatusScanner(archive).scan()


def _scan_location(archive: Archive, location: str) -> tuple[Archive, Iterator[VideoStatus]]:
    """Scan the videos at a location under the keys that they have in the videos root, or else would get."""
    inputs = find_videos(location, archive)
    store, uris = inputs[0].store, {video.store.uri(video.key) for video in inputs}
    if not inputs[0].store.uri(inputs[0].key).startswith(archive.videos.uri().removesuffix("/") + "/"):
        archive = Archive(store, archive.annotations, {video.key.rpartition(".")[2].lower() for video in inputs})
    return archive, (status for status in _scan(archive) if status.entry and archive.videos.uri(status.key) in uris)


def _stages_needed(status: VideoStatus, wanted: dict[str, str]) -> list[str]:
    """Return the wanted stages that a video lacks or has out of date. One that has failed as a whole needs none."""
    job = status.job
    if job is None or status.entry is None or job.version != status.entry.version or job.damaged:
        return list(wanted)
    if job.erased or job.state == "failed":
        return []
    if job.pending_stages:
        return [name for name in wanted if name in job.pending_stages]
    return [name for name in registry.outdated(job.fingerprints, wanted) if name in wanted]


def _draw(videos: list[Sample]) -> list[Sample]:
    """Take videos at even steps through the list by extension and size, half by their number and half by their bytes.

    Both are needed, since a video's cost lies somewhere between being fixed and following its size.
    """
    total_bytes, position, drawn = sum(video.entry.size for video in videos) or 1, 0.5, []
    for video in sorted(videos, key=lambda video: (PurePosixPath(video.entry.key).suffix.lower(), video.entry.size)):
        chance = min(MAX_SAMPLES * (1 / len(videos) + video.entry.size / total_bytes) / 2, 1)
        if int(position + chance) > int(position):
            drawn.append(Sample(video.entry, video.stages, 1 / chance))
        position += chance
    return drawn


def _read_outline(store: Store, sample: Sample) -> None:
    from ingest.excerpt import read_outline

    try:
        with open_object(store, sample.entry) as file:
            sample.outline = read_outline(file, sample.entry.size)
    except UNREADABLE as error:
        sample.problem = str(error)
