"""Timed words and lines of a transcript, and the grouping of words into lines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

MAX_PAUSE_S = 1.0
MAX_LINE_S = 7.0
MAX_LINE_LENGTH = 84  # in characters: two rows of a subtitle
_SENTENCE_ENDS = tuple(".?!…。？！।؟။។")
_CLAUSE_ENDS = tuple(",;:，、；،၊")


@dataclass(frozen=True)
class Word:
    """A spoken word, or a short piece of text in a script without spaces."""

    start_s: float
    end_s: float
    text: str  # with the space before it, in languages that have one


@dataclass(frozen=True)
class Line:
    """A line of a transcript. Lines from subtitles have no words."""

    start_s: float
    end_s: float
    text: str
    language: str | None
    words: tuple[Word, ...] = ()


def words_to_lines(words: Iterable[Word], language: str) -> Iterator[Line]:
    """Yield a line for each sentence, or several if it is too long for a subtitle."""
    for sentence in _split_sentences(words):
        for part in _split_to_fit(sentence):
            text = "".join(word.text for word in part).strip()
            yield Line(part[0].start_s, part[-1].end_s, text, language, tuple(part))


def _split_sentences(words: Iterable[Word]) -> Iterator[list[Word]]:
    sentence: list[Word] = []
    for word in words:
        if sentence and (_ends_sentence(sentence[-1], word) or word.start_s - sentence[-1].end_s > MAX_PAUSE_S):
            yield sentence
            sentence = []
        sentence.append(word)
    if sentence:
        yield sentence


def _ends_sentence(word: Word, following: Word) -> bool:
    text = word.text.strip().rstrip("\"'”’»)")
    is_abbreviation = text.endswith(".") and len(text) <= 4 and text[:1].isupper()  # Dr., Mrs., J.
    return text.endswith(_SENTENCE_ENDS) and (not is_abbreviation or following.start_s - word.end_s > 0.3)


def _split_to_fit(words: list[Word]) -> list[list[Word]]:
    """Halve a sentence until each part fits a line, at a comma, pause or space near the middle."""
    fits = words[-1].end_s - words[0].start_s <= MAX_LINE_S and sum(len(w.text) for w in words) <= MAX_LINE_LENGTH
    if fits or len(words) == 1:
        return [words]

    def break_score(at: int) -> float:
        pause_s = words[at].start_s - words[at - 1].end_s
        ends_clause = words[at - 1].text.endswith(_CLAUSE_ENDS)
        has_space = words[at].text.startswith(" ")  # Thai, Lao and Burmese put spaces between phrases
        return min(pause_s, 0.4) + 0.3 * ends_clause + 0.5 * has_space - 4 * (at / len(words) - 0.5) ** 2

    at = max(range(1, len(words)), key=break_score)
    return _split_to_fit(words[:at]) + _split_to_fit(words[at:])
