"""Makes the subtitle files beside a video its transcript. This needs no model, and not the video itself."""

import tempfile
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

from archive.documents import sanitize_line
from archive.errors import Conflict, UnusableObject
from archive.jobs.record import Job
from archive.sidecar import Sidecar, Speech, Video
from archive.stores.base import Entry, Store
from archive.subtitle_names import file_name, language_of
from ingest.errors import UnreadableSubtitles

MAX_FILE_BYTES = 10 << 20
MIN_SHARED_WORDS = 0.5  # of the shorter of two files, for both to be in one language
WARNING = "subtitle file "


def find_subtitle_files(videos: Store, key: str, names: Iterable[str] | None, job: Job | None) -> list[Entry]:
    """Return those of the named files that are beside the video now. Without `names`, the job's record gives them."""
    if names is None:
        names = job.subtitle_files if job else ()
    folder = key.removesuffix(file_name(key))
    return [entry for name in sorted(set(names)) if (entry := videos.stat(folder + name))]


def apply_subtitle_files(
    sidecar: Sidecar, videos: Store, files: Sequence[Entry], earlier: Sequence[Speech], scratch: Path
) -> None:
    """Put the files' lines in the transcript, in place of those of any earlier files and of other speech.

    A file that can't be read gives a warning, and keeps the lines that it has in the `earlier` transcript. A renamed or
    copied video keeps its original's subtitles until it has some of its own.
    """
    tracks, warnings = [], []
    for entry in files:
        name = file_name(entry.key)
        try:
            lines, problems = _read(videos, entry, language_of(sidecar.source.key, entry.key), sidecar.video, scratch)
        except (UnreadableSubtitles, UnusableObject, Conflict) as error:
            lines = [line for line in earlier if line.file == name]
            problems = [f"{'its earlier lines stay' if lines else 'not used'}, as {error}"]
        tracks += [lines] if lines else []
        warnings += [f"{WARNING}{name}: {problem}" for problem in problems]
    chosen: list[list[Speech]] = []
    for track in sorted(tracks, key=lambda track: -sum(len(line.text) for line in track)):
        if rival := next((other for other in chosen if _in_one_language(track, other)), None):
            warnings.append(f"{WARNING}{track[0].file}: not used, as {rival[0].file} is in the same language")
        else:
            chosen.append(track)
    sidecar.warnings = [text for text in sidecar.warnings if not text.startswith(WARNING)] + warnings
    inherited = [line for line in earlier if line.is_inherited]
    _replace_speech(sidecar, [line for track in chosen for line in track] or inherited)


def _read(
    videos: Store, entry: Entry, language: str | None, video: Video, scratch: Path
) -> tuple[list[Speech], list[str]]:
    from ingest.sound.subtitle_files import read_subtitle_file
    from ingest.sound.subtitle_files.timing import VideoTiming

    if entry.size > MAX_FILE_BYTES:
        raise UnreadableSubtitles(f"it is over {MAX_FILE_BYTES >> 20} MiB")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        data = videos.fetch(entry, Path(folder)).read_bytes()
    frames, seconds = map(int, video.frame_rate.split("/"))
    timing = VideoTiming(video.duration_s, Fraction(frames, seconds or 1), video.start_timecode)
    subtitles = read_subtitle_file(data, timing, language)
    lines = [
        Speech(
            start_s=min(round(line.start_s, 3), video.duration_s),
            end_s=min(round(line.end_s, 3), video.duration_s),
            text=text,
            language=line.language,
            origin="subtitles",
            file=file_name(entry.key),
        )
        for line in subtitles.lines
        if (text := sanitize_line(line.text))
    ]
    return lines, subtitles.warnings


def _in_one_language(first: list[Speech], second: list[Speech]) -> bool:
    """Compare two files' languages or, where either names none, their words."""
    if first[0].language and second[0].language:
        return first[0].language == second[0].language
    words = [{word for line in track for word in line.text.casefold().split()} for track in (first, second)]
    return len(words[0] & words[1]) > MIN_SHARED_WORDS * min(map(len, words))


def _replace_speech(sidecar: Sidecar, lines: list[Speech]) -> None:
    """Set aside the video's own speech for these lines, unless that is known to be in another language."""
    own = [line for line in sidecar.transcript if line.file is None]
    if len(own) < len(sidecar.transcript):  # otherwise the speech stage has just written the whole transcript anew
        own += sidecar.replaced_transcript
    languages = {_base_language(line) for line in lines}

    def is_replaced(line: Speech) -> bool:
        return bool(lines) and (None in languages or _base_language(line) in (None, *languages))

    sidecar.replaced_transcript = [line for line in own if is_replaced(line)]
    sidecar.transcript = sorted(lines + [line for line in own if not is_replaced(line)], key=lambda line: line.start_s)


def _base_language(line: Speech) -> str | None:
    return line.language.partition("-")[0] if line.language else None
