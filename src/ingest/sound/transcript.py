"""What was said, and how timed words become lines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

LONGEST_PAUSE_S = 1.0
LONGEST_LINE_S = 7.0
LONGEST_LINE = 84  # characters: two rows of a subtitle
_SENTENCE_ENDS = tuple(".?!…。？！।؟")
_CLAUSE_ENDS = tuple(",;:，、；،")


@dataclass(frozen=True)
class Word:
    start_s: float
    end_s: float
    text: str  # with the space before it, in languages that have one


@dataclass(frozen=True)
class Line:
    start_s: float
    end_s: float
    text: str
    language: str | None
    words: tuple[Word, ...] = ()


def lines(words: Iterable[Word], language: str) -> Iterator[Line]:
    """A sentence to a line, unless it is too long for a subtitle."""
    for sentence in _sentences(words):
        for part in _parts(sentence):
            text = "".join(word.text for word in part).strip()
            yield Line(part[0].start_s, part[-1].end_s, text, language, tuple(part))


def _sentences(words: Iterable[Word]) -> Iterator[list[Word]]:
    sentence: list[Word] = []
    for word in words:
        if sentence and (_ends_sentence(sentence[-1], word) or word.start_s - sentence[-1].end_s > LONGEST_PAUSE_S):
            yield sentence
            sentence = []
        sentence.append(word)
    if sentence:
        yield sentence


def _ends_sentence(word: Word, following: Word) -> bool:
    text = word.text.strip().rstrip("\"'”’»)")
    is_abbreviation = text.endswith(".") and len(text) <= 4 and text[:1].isupper()  # Dr., Mrs., J.
    return text.endswith(_SENTENCE_ENDS) and (not is_abbreviation or following.start_s - word.end_s > 0.3)


def _parts(words: list[Word]) -> list[list[Word]]:
    """Halved until it fits, at a comma or a breath near the middle."""
    fits = words[-1].end_s - words[0].start_s <= LONGEST_LINE_S and sum(len(w.text) for w in words) <= LONGEST_LINE
    if fits or len(words) == 1:
        return [words]

    def merit(at: int) -> float:
        pause_s = words[at].start_s - words[at - 1].end_s
        return min(pause_s, 0.4) + 0.3 * words[at - 1].text.endswith(_CLAUSE_ENDS) - 4 * (at / len(words) - 0.5) ** 2

    at = max(range(1, len(words)), key=merit)
    return _parts(words[:at]) + _parts(words[at:])
