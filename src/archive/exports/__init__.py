"""Exports annotated videos and decks in other programs' formats. docs/formats.md describes each.

To add a format, write a module with a `write(export, file)` function and list it in `FORMATS`. Every command imports
this package, so a format imports its library only when it writes.
"""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import BinaryIO

from archive.annotated import AnnotatedVideo
from archive.errors import InvalidInput
from archive.exports import bulk, coco, edl, iiif, otio, shot_list, subtitles
from archive.exports.base import Export, IncompatibleVideos, Links
from archive.exports.deck_edl import deck_as_edl
from archive.exports.fcpxml import deck_as_fcpxml
from archive.exports.hand_off import HandOff
from archive.exports.otio import deck_as_otio
from archive.exports.slides import deck_as_pptx

__all__ = [
    "FORMATS",
    "Export",
    "Format",
    "HandOff",
    "IncompatibleVideos",
    "Links",
    "deck_as_edl",
    "deck_as_fcpxml",
    "deck_as_otio",
    "deck_as_pptx",
    "export",
    "write",
]


@dataclass(frozen=True)
class Format:
    """An export format: its display name, file suffix, media type and writer."""

    title: str
    suffix: str
    media_type: str
    writer: Callable[[Export, BinaryIO], None]
    allows_several_videos: bool = True  # whether one file can hold several videos


FORMATS = {
    "bulk": Format("OpenSearch bulk", ".ndjson", "application/x-ndjson", bulk.write),
    "csv": Format("Shot list", ".csv", "text/csv", shot_list.write),
    "subtitles": Format("Subtitles", ".vtt", "text/vtt", subtitles.write_speech, allows_several_videos=False),
    "descriptions": Format(
        "Descriptions", ".vtt", "text/vtt", subtitles.write_descriptions, allows_several_videos=False
    ),
    "chapters": Format("Chapters", ".vtt", "text/vtt", subtitles.write_chapters, allows_several_videos=False),
    "otio": Format("OpenTimelineIO", ".otio", "application/vnd.pixar.opentimelineio+json", otio.write),
    "edl": Format("CMX 3600 EDL", ".edl", "text/plain", edl.write),
    "iiif": Format("IIIF manifest", ".json", f'application/ld+json;profile="{iiif.CONTEXT}"', iiif.write),
    "coco": Format("Corrections for training", ".zip", "application/zip", coco.write),
}


def export(name: str, videos: Iterable[AnnotatedVideo], links: Links) -> bytes:
    """Return the videos in the named format."""
    write(name, Export(videos, links), file := io.BytesIO())
    return file.getvalue()


def write(name: str, job: Export, file: BinaryIO) -> None:
    """Write the named format. Raises `InvalidInput` for no videos, and `IncompatibleVideos` for a bad mix."""
    remaining = iter(job.videos)
    first = list(islice(remaining, 2))
    if not first:
        raise InvalidInput("there is no video to export, so nothing was written")
    if len(first) > 1 and not FORMATS[name].allows_several_videos:
        raise IncompatibleVideos(f"a {name} file follows one video's clock, so export one key at a time")
    FORMATS[name].writer(replace(job, videos=chain(first, remaining)), file)
