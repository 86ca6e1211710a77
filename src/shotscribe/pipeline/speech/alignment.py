"""Group Whisper's timed tokens into timed words."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import regex
from icu4py.breakers import WordBreaker

from ingest.sound.transcript import Word

_UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def timed_words(tokens: list[int], starts_s: Sequence[float], decode: Callable[[list[int]], str]) -> list[Word]:
    """Return the words that `tokens` spell. `starts_s` holds each token's start, and then the end of the last."""
    text, spans_s = "", []  # a span for each character
    for first, end, piece in _whole_characters(tokens, decode):
        step_s = (starts_s[end] - starts_s[first]) / max(len(piece), 1)
        spans_s += [(starts_s[first] + n * step_s, starts_s[first] + (n + 1) * step_s) for n in range(len(piece))]
        text += piece
    texts = split_words(text)
    words = []
    for first, word in zip(accumulate(map(len, texts), initial=0), texts, strict=False):
        # Punctuation takes up the pause after a word, which is no part of the word.
        last = regex.search(r"(?r)[\p{L}\p{M}\p{N}]", word)
        words.append(Word(spans_s[first][0], spans_s[first + (last.start() if last else 0)][1], word))
    return words


def split_words(text: str) -> list[str]:
    """Split text before each space, and by ICU's dictionaries in scripts without spaces. Punctuation stays attached."""
    words: list[str] = []
    for chunk in regex.findall(r"\s*\S+", text):
        word = ""
        for piece in WordBreaker(chunk, "und") if _UNSPACED_SCRIPT.search(chunk) else [chunk]:
            if any(map(str.isalnum, word)) and any(map(str.isalnum, piece)):
                words.append(word)
                word = ""
            word += piece
        words.append(word)
    return words


def _whole_characters(tokens: list[int], decode: Callable[[list[int]], str]) -> Iterator[tuple[int, int, str]]:
    """Yield (first, end, text) for each run of tokens that spells whole characters. A token can hold part of one."""
    first = 0
    for end in range(1, len(tokens) + 1):
        text = decode(tokens[first:end])
        if not text.endswith("\ufffd") or end == len(tokens):
            yield first, end, text.replace("\ufffd", "")
            first = end
