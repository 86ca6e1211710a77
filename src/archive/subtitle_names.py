"""Tells from names alone which subtitle files belong to a video, and in which language they are.

Beside `a.mp4`, those are `a.srt`, `a.mp4.srt`, and either with a language or a mark before the extension, as in
`a.de.srt` or `a.en.sdh.vtt`. Any other name, such as `a.old.srt` or `a.chapters.vtt`, may hold anything.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from archive.stores.base import Entry
from archive.stores.names import compose

EXTENSIONS = (".srt", ".stl", ".vtt")
MARKS = {"cc", "default", "hoh", "sdh"}  # not "forced", whose few lines are no transcript
# Of the codes of three letters only these and those with a shorter form count, since "old" and "new" are codes too.
LONG_CODES = {"cmn", "fil", "gsw", "haw", "nds", "sco", "sma", "smj", "smn", "sms", "yue"}


def is_subtitle_file(key: str) -> bool:
    return key[-4:].lower() in EXTENSIONS


def sibling_prefix(prefix: str) -> str:
    """Shorten a prefix of videos' keys, so that it takes in their subtitle files and any other video that has those."""
    start, dot, _ = file_name(prefix).partition(".")
    return prefix.removesuffix(file_name(prefix)) + start + dot


def file_name(key: str) -> str:
    return key.rpartition("/")[2]


def versions_by_name(files: Iterable[Entry]) -> dict[str, str]:
    """Describe a video's subtitle files as its job record does."""
    return {file_name(entry.key): entry.version for entry in files}


def match_subtitle_files(videos: Iterable[str], files: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Return the subtitle files of each video that has any. `a.de.srt` is `a.de.mp4`'s if there is such a video."""
    matched: dict[str, list[Entry]] = defaultdict(list)
    by_name: dict[str, list[str]] = defaultdict(list)
    files = sorted(files, key=lambda entry: entry.key)
    for key in videos if files else ():
        by_name[compose(_stem(key))].append(key)
        by_name[_with_lower_extension(key)].append(key)
    for entry in files:
        names = (form for name, _ in _readings(entry.key) for form in (name, _with_lower_extension(name)))
        for key in next((by_name[name] for name in names if name in by_name), []):
            matched[key].append(entry)
    return dict(matched)


def may_share_subtitle_files(one: str, other: str) -> bool:
    """Whether some subtitle file's name would fit both videos, as `a.de.srt` fits `a.mp4` and `a.de.mov`."""

    def fits(video: str, named_after: str) -> bool:
        files = [Entry(f"{name}.srt", "", 0, 0) for name in (_stem(named_after), named_after)]
        return bool(match_subtitle_files([video], files))

    return compose(sibling_prefix(one)) == compose(sibling_prefix(other)) and (fits(one, other) or fits(other, one))


def language_of(video: str, file: str) -> str | None:
    """Return the language that the name of a video's subtitle file gives, as a BCP 47 tag."""
    names = (compose(_stem(video)).lower(), compose(video).lower())
    return next((language for name, language in _readings(file) if name.lower() in names), None)


def _readings(key: str) -> Iterator[tuple[str, str | None]]:
    """Yield each name that a subtitle file's video could have, longest first, with the language that is then left."""
    name, language = compose(_stem(key)), None
    while True:
        yield name, language
        name, _, suffix = name.rpartition(".")
        if suffix.lower() in MARKS:
            continue
        # After a language, "hi" isn't Hindi but a mark: for the hearing impaired.
        if language not in (None, "hi") or not (language := _language(suffix.lower())):
            return


@lru_cache(1000)
def _language(suffix: str) -> str | None:
    """Read de, ger, deu, German, pt-BR or pt_BR as a language."""
    import langcodes
    from stop_words import LANGUAGE_MAPPING

    suffix = next((code for code, name in LANGUAGE_MAPPING.items() if name == suffix), suffix)
    if not re.fullmatch(r"[a-z]{2,3}([-_][a-z0-9]{2,4})*", suffix) or not langcodes.tag_is_valid(suffix):
        return None
    tag = langcodes.standardize_tag(suffix)
    code = tag.partition("-")[0]
    return tag if len(code) == 2 or code in LONG_CODES else None


def _stem(key: str) -> str:
    return key.rpartition(".")[0] if "." in file_name(key) else key


def _with_lower_extension(key: str) -> str:
    name, dot, extension = compose(key).rpartition(".")
    return f"{name}.{extension.lower()}" if dot and "/" not in extension else key
