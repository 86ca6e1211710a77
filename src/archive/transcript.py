"""Lays people's corrections over a transcript, whose lines may have been heard or divided anew since they were made.

A correction records the times and words of the line that it was made on. It takes the place of the run of words that
fits those best, and what is left of the lines around that run stays.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from math import inf

import regex

from archive import layout
from archive.sidecar import Sidecar, Span, Speech, SpokenWord

MAX_SHIFT_S = 1.0  # between two hearings of one word
MAX_RETIMING_S = 60.0  # of a whole line, as when a subtitle file is put in step
MIN_RETIMED_WORDS = 4  # a shorter line may well be said twice
EDGE_WORDS = 3  # at each end of a run, which are compared with the correction's
# What a run's end gains by the right words, and by ending a line, against its distance in time.
SAME_WORDS_WORTH_S = 3.0
LINE_EDGE_WORTH_S = 0.3

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}][\p{{M}}\p{{P}}]*|[^\s{_UNSPACED}]+")


class Correction(Span):
    """One person's text for one line."""

    id: str
    text: str
    """Empty where the line was given back to the machine."""
    original: str
    """What the sidecar had there."""
    language: str | None = None
    source_version: str
    author: str = ""
    made_at: datetime
    replaces: list[str]
    """The ids of the corrections that its author saw and wrote over."""


class Line(Speech):
    """A line as people see it. The origin of a corrected one is `person`."""

    original: str
    """What the sidecar has there."""
    correction: Correction | None = None

    @property
    def revision(self) -> str:
        """A digest of the line, which `correct_line` takes as `seen`."""
        return layout.digest(repr((self.start_s, self.end_s, self.text, self.correction and self.correction.id)))[:16]


@dataclass(eq=False)
class _Word:
    """A word of a line, or a character of a script without spaces."""

    line: Speech
    start: int  # in the line's text
    end: int
    start_s: float
    end_s: float
    is_corrected: bool = False

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]


def corrected_transcript(sidecar: Sidecar, corrections: Sequence[Correction]) -> list[Line]:
    """Return the transcript in order of time, with the corrections that stand and still apply."""
    replaced = {earlier for correction in corrections for earlier in correction.replaces}
    transcript, lines = _Transcript(sidecar.transcript), []
    for correction in reversed(corrections):
        if correction.text and correction.id not in replaced:
            run, same_words = transcript.find(correction)
            if same_words or _applies_by_time(correction, run, sidecar):
                for word in run:
                    word.is_corrected = True
                lines.append(_corrected_line(correction, run))
    return sorted([*transcript.uncorrected_lines(), *lines], key=lambda line: line.start_s)


class _Transcript:
    """The sidecar's lines. Only those near a correction are divided into words."""

    def __init__(self, lines: Sequence[Speech]) -> None:
        self._lines = sorted(lines, key=lambda line: line.start_s)
        self._starts = [line.start_s for line in self._lines]
        self._longest_s = max((line.end_s - line.start_s for line in lines), default=0)
        self._words: dict[int, list[_Word]] = {}

    def find(self, correction: Correction) -> tuple[list[_Word], bool]:
        """Return the words that a correction stands for, if any, and whether their text bears that out."""
        near = [word for index in self._near(correction, MAX_SHIFT_S) for word in self._free_words(index)]
        same_language = [word for word in near if word.line.language == correction.language]
        run, same_words = _best_run(same_language or near, correction)
        if not same_words and (retimed := self._retimed(correction)):
            return retimed, True
        return run, same_words

    def uncorrected_lines(self) -> Iterator[Line]:
        """Yield the lines that no correction touches, and the rest of those that one covers in part."""
        for index, line in enumerate(self._lines):
            words = self._words.get(index, [])
            if not any(word.is_corrected for word in words):
                yield _as_line(line)
                continue
            for is_corrected, run in groupby(words, lambda word: word.is_corrected):
                if not is_corrected:
                    yield _as_line(_part_of_line(list(run)))

    def _retimed(self, correction: Correction) -> list[_Word]:
        """Return the words of the nearest line that has just the correction's original text."""
        same = [
            index for index in self._near(correction, MAX_RETIMING_S) if self._lines[index].text == correction.original
        ]
        same.sort(key=lambda index: abs(self._starts[index] - correction.start_s))
        return next((words for words in map(self._free_words, same) if len(words) >= MIN_RETIMED_WORDS), [])

    def _near(self, span: Span, within_s: float) -> list[int]:
        start_s, end_s = span.start_s - within_s, span.end_s + within_s
        indexes = range(bisect_left(self._starts, start_s - self._longest_s), bisect_left(self._starts, end_s))
        return [index for index in indexes if self._lines[index].end_s > start_s]

    def _free_words(self, index: int) -> list[_Word]:
        if index not in self._words:
            self._words[index] = _split(self._lines[index])
        return [word for word in self._words[index] if not word.is_corrected]


def _split(line: Speech) -> list[_Word]:
    """Divide a line into words. Their times are interpolated between those that are known."""
    known, position = [(0, line.start_s)], 0  # places in the text, with their times
    for spoken in line.words:
        if (found := line.text.find(spoken.text, position)) >= 0:
            position = found + len(spoken.text)
            known += [(found, spoken.start_s), (position, spoken.end_s)]
    known.append((len(line.text), line.end_s))

    def time_at(place: float) -> float:
        after = bisect_left(known, (place,))
        (start, start_s), (end, end_s) = known[after - 1], known[after]
        return round(start_s + (end_s - start_s) * (place - start) / (end - start), 3)

    nudge = 1e-6  # into the word, since one place may both end a word and begin the next
    spans = (match.span() for match in _WORD.finditer(line.text))
    words = [_Word(line, start, end, time_at(start + nudge), time_at(end - nudge)) for start, end in spans]
    if words:
        words[0].start_s, words[-1].end_s = line.start_s, line.end_s
    return words


def _best_run(words: list[_Word], correction: Correction) -> tuple[list[_Word], bool]:
    """Choose a run's first word and then its last. Also return whether either end has the correction's words.

    An end that lacks them doesn't reach beyond the correction's time.
    """
    if not words:
        return [], False
    heard = [_letters(word.text) for word in words]
    # A better model may now hear what the person typed.
    texts = [list(map(_letters, _WORD.findall(text))) for text in (correction.original, correction.text)]

    def same_start(at: int) -> float:
        return max(_share_equal(heard[at:], text[:EDGE_WORDS]) for text in texts)

    def same_end(at: int) -> float:
        return max(_share_equal(heard[at::-1], text[::-1][:EDGE_WORDS]) for text in texts)

    def start_score(at: int) -> float:
        distance_s = abs(words[at].start_s - correction.start_s)
        return SAME_WORDS_WORTH_S * same_start(at) + LINE_EDGE_WORTH_S * (words[at].start == 0) - distance_s

    def end_score(at: int) -> float:
        distance_s, ends_line = abs(words[at].end_s - correction.end_s), words[at].end == len(words[at].line.text)
        return SAME_WORDS_WORTH_S * same_end(at) + LINE_EDGE_WORTH_S * ends_line - distance_s

    first = max(range(len(words)), key=start_score)
    last = max(range(first, len(words)), key=end_score)
    starts_alike, ends_alike = same_start(first) > 1 / 2, same_end(last) > 1 / 2
    start_s, end_s = -inf if starts_alike else correction.start_s, inf if ends_alike else correction.end_s
    run = [word for word in words[first : last + 1] if start_s <= (word.start_s + word.end_s) / 2 <= end_s]
    return run, starts_alike or ends_alike


def _share_equal(heard: list[str], wanted: list[str]) -> float:
    return sum(first == second for first, second in zip(heard, wanted, strict=False)) / max(len(wanted), 1)


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def _applies_by_time(correction: Correction, run: list[_Word], sidecar: Sidecar) -> bool:
    """Whether a correction holds although its words are gone: not in another video, or in another language."""
    languages = {tag.partition("-")[0] for tag in (correction.language, *(word.line.language for word in run)) if tag}
    return correction.source_version in sidecar.source.versions and len(languages) <= 1


def _corrected_line(correction: Correction, run: list[_Word]) -> Line:
    parts = [_part_of_line(list(words)) for _, words in groupby(run, lambda word: id(word.line))]
    return Line(
        start_s=min((part.start_s for part in parts), default=correction.start_s),
        end_s=max((part.end_s for part in parts), default=correction.end_s),
        text=correction.text,
        language=correction.language,
        origin="person",
        file=parts[0].file if parts else None,
        original=" ".join(part.text for part in parts),
        correction=correction,
    )


def _part_of_line(words: list[_Word]) -> Speech:
    first, last = words[0], words[-1]
    spoken = [SpokenWord(start_s=word.start_s, end_s=word.end_s, text=word.text) for word in words if word.line.words]
    text = first.line.text[first.start : last.end]
    return first.line.model_copy(update={"start_s": first.start_s, "end_s": last.end_s, "text": text, "words": spoken})


def _as_line(speech: Speech) -> Line:
    return Line.model_validate(dict(speech) | {"original": speech.text, "correction": None})
