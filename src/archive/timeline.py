"""Looks up spans by time, and divides speech and labels among shots."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TypeVar

from archive.sidecar import Label, Span, Speech

MIN_OVERLAP_SHARE = 1 / 3

Line = TypeVar("Line", bound=Speech)


class Timeline:
    """Finds spans by time. They must be in order, with no gap or overlap."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = spans
        self._starts = [span.start_s for span in spans]

    def index_at(self, time_s: float) -> int:
        """Return the index of the span at a time. A time beyond either end gives the nearest span."""
        return max(bisect_right(self._starts, time_s) - 1, 0)

    def index_of(self, span: Span) -> int:
        """Return the index of the span that holds the midpoint of `span`."""
        return self.index_at((span.start_s + span.end_s) / 2)

    def overlapping(self, span: Span) -> range:
        """Return the indexes of the spans that share time with `span`, or of the one that holds a zero-length span."""
        first = self.index_at(span.start_s)
        return range(first, max(bisect_left(self._starts, span.end_s), first + 1))


def labels_by_shot(shots: Timeline, labels: Sequence[Label]) -> list[list[Label]]:
    """Return, for each shot, the labels that overlap it, earliest first."""
    by_shot: list[list[Label]] = [[] for _ in shots.spans]
    for label in sorted(labels, key=lambda label: label.start_s):
        for index in shots.overlapping(label):
            by_shot[index].append(label)
    return by_shot


def main_track(transcript: Sequence[Line]) -> list[Line]:
    """Return the lines for a format that holds one language: all, or else those in the first subtitle file's."""
    first = next((track[0] for track in _tracks(transcript) if track[0].file), None)
    return [line for line in transcript if first is None or line.language == first.language]


def _tracks(transcript: Sequence[Line]) -> list[list[Line]]:
    """Divide a transcript into the lines of each subtitle file, shortest name first, and then the rest."""
    by_file: dict[str | None, list[Line]] = {}
    for line in sorted(transcript, key=lambda line: line.start_s):
        by_file.setdefault(line.file, []).append(line)
    return [by_file[file] for file in sorted(by_file, key=lambda file: (file is None, len(file or ""), file))]


def speech_by_shot(shots: Timeline, transcript: Sequence[Speech]) -> list[str]:
    """Return the text that is spoken in each shot. Subtitles in several languages follow one another."""
    texts: list[list[str]] = [[] for _ in shots.spans]
    for speech in chain.from_iterable(_tracks(transcript)):
        for index, text in _by_words(shots, speech) if speech.words else _by_overlap(shots, speech):
            texts[index].append(text)
    return [" ".join(" ".join(parts).split()) for parts in texts]


def _by_words(shots: Timeline, speech: Speech) -> Iterator[tuple[int, str]]:
    """Split a line among shots by its word times. Slicing the text itself keeps its punctuation and spacing."""
    index, start, position = shots.index_of(speech.words[0]), 0, 0
    for word in speech.words:
        found = speech.text.find(word.text.strip(), position)
        if found < 0:
            continue
        if (next_index := shots.index_of(word)) != index:
            yield index, speech.text[start:found]
            index, start = next_index, found
        position = found + len(word.text.strip())
    yield index, speech.text[start:]


def _by_overlap(shots: Timeline, speech: Speech) -> Iterator[tuple[int, str]]:
    """Give a whole line to the shot at its middle, and to each that overlaps over a third of the shorter of the two."""
    middle = shots.index_of(speech)
    for index in range(shots.index_at(speech.start_s), shots.index_at(speech.end_s) + 1):
        shot = shots.spans[index]
        overlap_s = min(shot.end_s, speech.end_s) - max(shot.start_s, speech.start_s)
        shorter_s = min(shot.end_s - shot.start_s, speech.end_s - speech.start_s)
        if index == middle or overlap_s > MIN_OVERLAP_SHARE * shorter_s:
            yield index, speech.text
