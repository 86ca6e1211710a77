"""Splits captions into words, and maps words to token ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

# END also starts a caption, and pads it.
END, UNKNOWN = 0, 1
SPECIAL_WORDS = ("<end>", "<unknown>")

# Only these may come twice in a caption, and none of them may close it.
FUNCTION_WORDS = frozenset(
    {"a", "an", "the", "its", "his", "their", "some", "another", "and", "or", "that", "while", "as", "is", "are"}
    | {"has", "at", "by", "for", "from", "in", "into", "near", "next", "of", "on", "onto", "to", "under", "with"}
)

_WORD = re.compile(r"[^ '-]+(?:['-][^ '-]+)*")


def tokenise(caption: str) -> list[str]:
    """Split a caption into lower-case words, without punctuation."""
    text = unicodedata.normalize("NFKC", caption).lower().replace("’", "'")
    # Letters, marks and numbers: `\w` leaves out the marks that are vowels in many scripts.
    return _WORD.findall("".join(c if c in "'-" or unicodedata.category(c)[0] in "LMN" else " " for c in text))


class Vocabulary:
    """A decoder's words. A word's token id is its index."""

    def __init__(self, words: Sequence[str] = SPECIAL_WORDS) -> None:
        self.words = tuple(words)
        self._numbers = {word: number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def extended(self, captions: Iterable[str], min_count: int) -> Self:
        """Return a copy with the new words that occur `min_count` times. Known words keep their ids."""
        counts = Counter(word for caption in captions for word in tokenise(caption))
        new = [word for word, count in counts.most_common() if count >= min_count and word not in self._numbers]
        return type(self)([*self.words, *new])

    def encode(self, caption: str) -> list[int]:
        return [self._numbers.get(word, UNKNOWN) for word in tokenise(caption)]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.words[number] for number in numbers if number != END]
