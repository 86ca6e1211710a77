"""Finds the words of a query that carry no meaning alone, in English and in the languages of the stop-words package."""

import unicodedata
from collections.abc import Sequence
from functools import cache

from stop_words import AVAILABLE_LANGUAGES, get_stop_words

ENGLISH_STOP_WORDS = frozenset(
    "a an and are as at be been being but by d for from had has have he her his i in into is it its ll m of on onto "  # noqa: SIM905
    "or re she so some than that the their them then there these they this those to ve was we were while with you "
    "your".split()
)
# Stop words of some other language that people search for in English.
ENGLISH_HOMOGRAPHS = frozenset(
    "asian bare bin bra car care cat dice dig dock dog door end era face fan fin force god ham hat hay hit hoe inn "  # noqa: SIM905
    "man mare mayor men mine mint nun pan point sale sea sedan sex sit son soy stare sub tan tin van vase war".split()
)
MAX_STOP_WORD_LETTERS = 5  # the longer words in the package's lists are often nouns and verbs
UNLISTED_LANGUAGES = ("english", "chinese", "japanese", "korean")  # the last three are matched by characters


def foreign_stop_words(words: Sequence[str]) -> set[str]:
    """Return those of a query's words that are stop words in its language, if that isn't English.

    Its language is the one whose list has most of its words, and English among equals. A capital inside the query
    marks a name.
    """
    lowered = {word: unicodedata.normalize("NFC", word).lower() for word in words}
    candidates = [word for place, word in enumerate(words) if place == 0 or not word.istitle()]
    found = max(({word for word in candidates if lowered[word] in listed} for listed in _lists()), key=len)
    return found if len(found) > sum(word in ENGLISH_STOP_WORDS for word in lowered.values()) else set()


@cache
def _lists() -> list[set[str]]:
    return [
        {word for word in get_stop_words(language) if len(word) <= MAX_STOP_WORD_LETTERS and not word.isdigit()}
        - ENGLISH_HOMOGRAPHS
        for language in AVAILABLE_LANGUAGES
        if language not in UNLISTED_LANGUAGES
    ]
