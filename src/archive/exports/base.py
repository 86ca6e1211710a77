"""The inputs and helpers that all export formats share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

from archive.annotated import AnnotatedVideo, ShotView
from archive.documents import sanitize_line
from archive.errors import InvalidInput
from archive.library import Archive
from archive.sidecar import Source
from archive.stores import S3_SCHEME
from archive.stores.names import key_to_name


class IncompatibleVideos(InvalidInput):
    """These videos can't share one file of this format."""


@dataclass(frozen=True)
class Links:
    """The absolute URLs that an export gives for videos, assets and itself. Each format has defaults for the rest."""

    archive: Archive
    video: Callable[[str], str] | None = None  # of a key
    asset: Callable[[str], str] | None = None
    document: str | None = None  # of the export itself

    def media_url(self, source: Source) -> str:
        if self.video:
            return self.video(source.key)
        return quote(source.uri, safe=":/") if source.uri.startswith(S3_SCHEME) else source.uri


@dataclass(frozen=True)
class Export:
    """The videos and options of one export."""

    videos: Iterable[AnnotatedVideo]  # read once, so that a whole archive needn't fit in memory
    links: Links
    warn: Callable[[str], None] = lambda _: None  # told of whatever the file leaves out
    index: str | None = None  # for OpenSearch


def urls_under(base_url: str) -> Callable[[str], str]:
    """Return a function from a relative path to its percent-encoded URL under `base_url`."""
    return lambda path: f"{base_url.rstrip('/')}/{quote(path, errors='surrogateescape')}"


def video_urls_under(base_url: str, archive: Archive) -> Callable[[str], str]:
    """Return a function from a key to its video's URL. A web server knows a folder's files by their raw names."""
    url_of = urls_under(base_url)
    return url_of if archive.videos.uri().startswith(S3_SCHEME) else lambda key: url_of(key_to_name(key))


def file_name(key: str) -> str:
    return sanitize_line(PurePosixPath(key).name)


def export_title(videos: list[AnnotatedVideo]) -> str:
    """Return the first video's title or file name, with a count of the others."""
    title = sanitize_line(videos[0].sidecar.video.title or "") or file_name(videos[0].key)
    return title if len(videos) == 1 else f"{title} and {len(videos) - 1:,} more"


def shot_title(view: ShotView) -> str:
    """Return the shot's caption on one line, or else "Shot N"."""
    return sanitize_line(view.caption) or f"Shot {view.number}"
