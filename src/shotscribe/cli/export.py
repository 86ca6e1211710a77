"""`shotscribe export`."""

import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated, BinaryIO, cast
from urllib.parse import quote, urlsplit

import typer

from archive import exports
from archive.access import HiddenVideos, hidden_videos
from archive.annotated import AnnotatedVideo, read_video
from archive.errors import Forbidden, InvalidInput, UnusableObject
from archive.exports.base import urls_under, video_urls_under
from archive.library import Archive
from archive.paths import expand_home
from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, WRONG_USAGE, complain, count, note, plain, print_json
from shotscribe.settings import load_settings

STANDARD_OUTPUT = "-"


def _parse_format(name: str) -> str:
    if name.lower() not in exports.FORMATS:
        raise typer.BadParameter(f"{plain(name)} is none of {', '.join(exports.FORMATS)}")
    return name.lower()


def _parse_url(url: str | None) -> str | None:
    if url is None:
        return None
    with suppress(ValueError):
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.netloc and not {"?", "#"} & set(url):
            return quote(url, safe="%/:@[]!$&'()*+,;=")
    raise typer.BadParameter("give an address that starts with http:// or https://, with no ? or #")


Url = str | None


def export(
    name: Annotated[str, typer.Argument(metavar="FORMAT", callback=_parse_format, help=", ".join(exports.FORMATS))],
    out: Annotated[str, typer.Option(metavar="FILE", help="The file to write, or - for standard output.")],
    keys: Annotated[list[str] | None, typer.Argument(metavar="KEY...", help="Paths below the videos root.")] = None,
    prefix: Annotated[str | None, typer.Option(help="Every annotated video whose key starts with this.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every annotated video.")] = False,
    videos_url: Annotated[Url, typer.Option(callback=_parse_url, help="Where the videos root is served.")] = None,
    annotations_url: Annotated[Url, typer.Option(callback=_parse_url, help="Likewise the annotations root.")] = None,
    manifest_url: Annotated[Url, typer.Option(callback=_parse_url, help="Where a IIIF manifest will be.")] = None,
    index: Annotated[str | None, typer.Option(help="The OpenSearch index that a bulk file names.")] = None,
    include_embargoed: flags.IncludeEmbargoed = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Write videos' shots, with people's edits, in another program's format."""
    prefix = "" if everything else prefix
    if not keys and prefix is None:
        raise typer.BadParameter("name a video's key, or give --prefix or --all")
    _check_destination(out, name, json)
    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    named = [archive.resolve_key(key) for key in keys or []]
    listed = [] if prefix is None else sorted(key for key, _ in archive.list_sidecars(prefix))
    reader = _VideoReader(archive, hidden_videos(archive, include_embargoed))
    listed = reader.leave_out_hidden(listed)
    video = video_urls_under(videos_url, archive) if videos_url else None
    asset = urls_under(annotations_url) if annotations_url else None
    links = exports.Links(archive, video, asset, manifest_url)
    written = _write(name, exports.Export(reader.read([*named, *listed]), links, reader.warn, index), out)
    if json:
        done = {"out": out if written else None, "exported": reader.done if written else []}
        print_json(done | {"failed": reader.failed, "warnings": reader.warnings})
    elif written and out != STANDARD_OUTPUT:
        note(f"Wrote {count(len(reader.done), 'video')} to {out}")
    if reader.failed or not written:
        raise typer.Exit(FAILED)


class _VideoReader:
    """Reads videos as a format asks for them, and records successes, failures and warnings."""

    def __init__(self, archive: Archive, hidden: HiddenVideos) -> None:
        self._archive, self._hidden = archive, hidden
        self.done: list[str] = []
        self.failed: list[dict[str, str]] = []
        self.warnings: list[str] = []

    def leave_out_hidden(self, keys: list[str]) -> list[str]:
        visible = [key for key in keys if not self._hidden.hides(key)]
        if left_out := len(keys) - len(visible):
            self.warn(f"left out {count(left_out, 'embargoed video')}, which --include-embargoed would export")
        return visible

    def read(self, keys: Iterable[str]) -> Iterator[AnnotatedVideo]:
        for key in dict.fromkeys(keys):
            try:
                video = self._video(key)
            except (UnusableObject, Forbidden) as error:
                self.failed.append({"key": key, "reason": str(error)})
                complain(plain(f"{key}: {error}"))
            else:
                self.done.append(key)
                yield video

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        note(f"warning: {text}")

    def _video(self, key: str) -> AnnotatedVideo:
        video = read_video(self._archive, key)
        if video is None:
            root = self._archive.annotations.uri()
            raise UnusableObject(
                f"{root} has no sidecar for it. A key is an annotated video's path below the videos root"
            )
        if self._hidden.hides(key) or self._hidden.hides_source(video.sidecar.source):
            raise UnusableObject("it is embargoed. To export it all the same, give --include-embargoed")
        if aside := sum(len(view.set_aside) for view in video.shots):
            self.warn(f"{key} was replaced, which set {count(aside, 'edit')} aside. Only csv shows those")
        return video


def _check_destination(out: str, name: str, json: bool) -> None:
    if out == STANDARD_OUTPUT:
        if json:
            raise typer.BadParameter("--json needs standard output for itself, so give --out a file")
    elif out.endswith("/") or expand_home(out).is_dir():
        raise typer.BadParameter(f"--out names a file, such as export{exports.FORMATS[name].suffix}, not a folder")
    elif name == "coco" and out.lower().endswith(".json"):
        raise typer.BadParameter("coco is a ZIP of caption files and their images, so end --out with .zip")


def _write(name: str, job: exports.Export, out: str) -> bool:
    """Write the export, or print why not. Return whether it was written."""
    try:
        with _atomic_output(out) as file:
            exports.write(name, job, file)
    except exports.IncompatibleVideos as error:
        complain(plain(str(error)))
        raise typer.Exit(WRONG_USAGE) from None
    except InvalidInput as error:
        complain(str(error))
    except OSError as error:
        complain(plain(f"{out} can't be written: {error.strerror or error}"))
    else:
        return True
    return False


@contextmanager
def _atomic_output(out: str) -> Iterator[BinaryIO]:
    """Yield a file whose contents reach `out` only if the block succeeds."""
    path = expand_home(out)
    if out == STANDARD_OUTPUT or (path.exists() and not path.is_file()):  # a pipe or a device can't be replaced
        with tempfile.TemporaryFile() as spool, ExitStack() as stack:
            yield cast(BinaryIO, spool)
            spool.seek(0)
            stream = sys.stdout.buffer if out == STANDARD_OUTPUT else stack.enter_context(path.open("wb"))
            shutil.copyfileobj(spool, stream)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary.open("xb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
