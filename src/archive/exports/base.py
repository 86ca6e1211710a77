"""What every format is given."""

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


class Unmixable(InvalidInput):
    """These videos can't share one file of this format."""


@dataclass(frozen=True)
class Links:
    """Where an export's readers will find things, as absolute URLs. Each format has a default for those not given."""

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
    videos: Iterable[AnnotatedVideo]  # read once, so that a whole archive needn't fit in memory
    links: Links
    warn: Callable[[str], None] = lambda _: None  # told of whatever the file leaves out
    index: str | None = None  # for OpenSearch


def below(base_url: str) -> Callable[[str], str]:
    return lambda path: f"{base_url.rstrip('/')}/{quote(path)}"


def file_name(key: str) -> str:
    return sanitize_line(PurePosixPath(key).name)


def title_of(videos: list[AnnotatedVideo]) -> str:
    title = sanitize_line(videos[0].sidecar.video.title or "") or file_name(videos[0].key)
    return title if len(videos) == 1 else f"{title} and {len(videos) - 1:,} more"


def label_of(view: ShotView) -> str:
    return sanitize_line(view.caption) or f"Shot {view.number}"
