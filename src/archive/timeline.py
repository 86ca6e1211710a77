"""Finding what lies at a time, and sharing speech out among shots."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from archive.sidecar import Span, Speech

NOTABLE_OVERLAP = 1 / 3


class Timeline:
    """Spans in order, with no gap or overlap."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = spans
        self._starts = [span.start_s for span in spans]

    def index_at(self, time_s: float) -> int:
        """A time beyond either end belongs to the nearest span."""
        return max(bisect_right(self._starts, time_s) - 1, 0)

    def index_of(self, span: Span) -> int:
        return self.index_at((span.start_s + span.end_s) / 2)


def speech_by_shot(shots: Timeline, transcript: Sequence[Speech]) -> list[str]:
    heard: list[list[str]] = [[] for _ in shots.spans]
    for speech in sorted(transcript, key=lambda speech: speech.start_s):
        for index, text in _by_words(shots, speech) if speech.words else _by_overlap(shots, speech):
            heard[index].append(text)
    return [" ".join(" ".join(parts).split()) for parts in heard]


def _by_words(shots: Timeline, speech: Speech) -> Iterator[tuple[int, str]]:
    """Cuts the text itself before a shot's first word, which keeps its punctuation and its language's spacing."""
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
    """Without word times a line stays whole, in each shot that holds a fair part of it or is fairly filled by it."""
    middle = shots.index_of(speech)
    for index in range(shots.index_at(speech.start_s), shots.index_at(speech.end_s) + 1):
        shot = shots.spans[index]
        overlap_s = min(shot.end_s, speech.end_s) - max(shot.start_s, speech.start_s)
        shorter_s = min(shot.end_s - shot.start_s, speech.end_s - speech.start_s)
        if index == middle or overlap_s > NOTABLE_OVERLAP * shorter_s:
            yield index, speech.text
