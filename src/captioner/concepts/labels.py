"""Finds the nouns in a set of English captions, from how the captions use them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from captioner.vocabulary import FUNCTION_WORDS, tokenise

DETERMINERS = frozenset({"a", "an", "the", "some", "two", "three", "several", "many", "its", "his", "her", "their"})
GRAMMAR_WORDS = FUNCTION_WORDS | DETERMINERS
PHRASE_ENDS = GRAMMAR_WORDS - DETERMINERS - {"and", "or", "of"}  # "a black and white…", "a bunch of…"
NOUN_SHARE = 0.15  # the least share of a noun's uses that end a noun phrase
DETERMINED_SHARE = 0.1  # the least share that come within two words after a determiner

PLURAL_ENDINGS = (("'s", ""), ("ies", "y"), ("s", ""), ("es", ""), ("ses", ""))
IRREGULAR_PLURALS = {"men": "man", "women": "woman", "children": "child", "people": "person", "knives": "knife"}
IRREGULAR_PLURALS |= {"shelves": "shelf", "leaves": "leaf", "feet": "foot", "teeth": "tooth", "geese": "goose"}
PLURAL_ONLY_NOUNS = frozenset({"glasses", "shorts", "woods", "goods", "greens"})  # not several of their singular
# Each is one label, so that "hot dog" isn't counted as "dog".
COMPOUNDS = frozenset(
    {"hot dog", "teddy bear", "fire hydrant", "stop sign", "traffic light", "parking meter", "parking lot"}
    | {"living room", "dining room", "video game", "home plate", "wet suit", "power line", "trash can", "ice cream"}
)
# These are used like nouns, but name a position or the picture itself.
STOP_NOUNS = frozenset(
    "about above action air alone along area around away back background behind below bottom camera center close-up "  # noqa: SIM905
    "closeup corner couple day direction distance down edge else end foreground front fun group him himself herself "
    "here image indoors inside it item itself kind left middle nearby not object off one other out outdoors outside "
    "overhead past photo photograph picture place position right same scene setting shot side someone something sort "
    "them there thing through time together top underneath up view way".split()
)


class Labels:
    """The concepts head's nouns. A label's id is its index in `names`."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._known = {word for name in self.names for word in name.split()}

    def ids_in_caption(self, caption: str) -> set[int]:
        """Return the ids of the labels that a caption mentions, in the singular or plural."""
        return {self._numbers[term] for term in _terms(caption, self._known) if term in self._numbers}


def named_labels(labels: Sequence[str], captions: Sequence[Sequence[str]]) -> list[set[int]]:
    """Return, for each image's captions, the indexes of the labels that they contain, in the singular or plural."""
    known = {word for label in labels for word in tokenise(label)}

    def singular_words(text: str) -> tuple[str, ...]:
        return tuple(_singular(word, known) for word in tokenise(text))

    numbers = {singular_words(label): number for number, label in enumerate(labels)}
    longest = max(map(len, numbers))
    return [
        {
            numbers[phrase]
            for words in map(singular_words, of_image)
            for start in range(len(words))
            for length in range(1, longest + 1)
            if (phrase := words[start : start + length]) in numbers
        }
        for of_image in captions
    ]


def find_labels(captions: Sequence[str], min_count: int) -> Labels:
    """Return the nouns that occur at least `min_count` times, commonest first."""
    known = {word for word, count in _counts(map(tokenise, captions)).items() if count >= min_count / 4}
    sentences = [_terms(caption, known) for caption in captions]
    closing, determined = _counts(map(_phrase_final_terms, sentences)), _counts(map(_terms_after_determiner, sentences))
    return Labels(
        [
            term
            for term, count in _counts(sentences).most_common()
            if count >= min_count and term not in STOP_NOUNS | GRAMMAR_WORDS
            if closing[term] >= NOUN_SHARE * count and determined[term] >= DETERMINED_SHARE * count
        ]
    )


def _terms(caption: str, known: Collection[str]) -> list[str]:
    """Split a caption into singular words, with each compound as one term."""
    terms: list[str] = []
    for word in (_singular(word, known) for word in tokenise(caption)):
        if terms and f"{terms[-1]} {word}" in COMPOUNDS:
            terms[-1] += f" {word}"
        else:
            terms.append(word)
    return terms


def _singular(word: str, known: Collection[str]) -> str:
    if word in PLURAL_ONLY_NOUNS or word in GRAMMAR_WORDS or word.endswith("ss"):
        return word
    forms = (word.removesuffix(ending) + stem for ending, stem in PLURAL_ENDINGS if word.endswith(ending))
    return IRREGULAR_PLURALS.get(word) or next((form for form in forms if len(form) > 1 and form in known), word)


def _phrase_final_terms(terms: list[str]) -> list[str]:
    """Return the terms that end a noun phrase, as in "a man on" or "tennis player swinging"."""
    return terms[-1:] + [
        term
        for before, term, after in zip(terms, terms[1:], terms[2:], strict=False)
        if (before in DETERMINERS and after in PHRASE_ENDS) or (before not in GRAMMAR_WORDS and after.endswith("ing"))
    ]


def _terms_after_determiner(terms: list[str]) -> list[str]:
    return [term for place, term in enumerate(terms) if DETERMINERS.intersection(terms[max(place - 2, 0) : place])]


def _counts(sentences: Iterable[list[str]]) -> Counter[str]:
    return Counter(chain.from_iterable(sentences))
