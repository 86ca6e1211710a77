"""The nouns that a set of English captions names, found from how the captions use them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from captioner.vocabulary import FUNCTION_WORDS, tokenise

DETERMINERS = frozenset({"a", "an", "the", "some", "two", "three", "several", "many", "its", "his", "her", "their"})
GRAMMAR = FUNCTION_WORDS | DETERMINERS
PHRASE_ENDS = GRAMMAR - DETERMINERS - {"and", "or", "of"}  # "a black and white…", "a bunch of…"
NOUN_SHARE = 0.15  # of a word's uses are where a noun ends its phrase,
DETERMINED_SHARE = 0.1  # and closely after a determiner

ENDINGS = (("'s", ""), ("ies", "y"), ("s", ""), ("es", ""), ("ses", ""))
IRREGULAR = {"men": "man", "women": "woman", "children": "child", "people": "person", "knives": "knife"}
IRREGULAR |= {"shelves": "shelf", "leaves": "leaf", "feet": "foot", "teeth": "tooth", "geese": "goose"}
OWN_PLURALS = frozenset({"glasses", "shorts", "woods", "goods", "greens"})  # not several of their singular
# A hot dog is no dog.
COMPOUNDS = frozenset(
    {"hot dog", "teddy bear", "fire hydrant", "stop sign", "traffic light", "parking meter", "parking lot"}
    | {"living room", "dining room", "video game", "home plate", "wet suit", "power line", "trash can", "ice cream"}
)
# They stand where nouns do, but say where a thing is, or speak of the picture itself.
NOT_THINGS = frozenset(
    "about above action air alone along area around away back background behind below bottom camera center close-up "  # noqa: SIM905
    "closeup corner couple day direction distance down edge else end foreground front fun group him himself herself "
    "here image indoors inside it item itself kind left middle nearby not object off one other out outdoors outside "
    "overhead past photo photograph picture place position right same scene setting shot side someone something sort "
    "them there thing through time together top underneath up view way".split()
)


class Labels:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._known = {word for name in self.names for word in name.split()}

    def named_in(self, caption: str) -> set[int]:
        return {self._numbers[term] for term in _terms(caption, self._known) if term in self._numbers}


def find_labels(captions: Sequence[str], min_count: int) -> Labels:
    """Commonest first."""
    known = {word for word, count in _counts(map(tokenise, captions)).items() if count >= min_count / 4}
    sentences = [_terms(caption, known) for caption in captions]
    closing, determined = _counts(map(_closing, sentences)), _counts(map(_determined, sentences))
    return Labels(
        [
            term
            for term, count in _counts(sentences).most_common()
            if count >= min_count and term not in NOT_THINGS | GRAMMAR
            if closing[term] >= NOUN_SHARE * count and determined[term] >= DETERMINED_SHARE * count
        ]
    )


def _terms(caption: str, known: Collection[str]) -> list[str]:
    """The words in the singular, with each compound as one."""
    terms: list[str] = []
    for word in (_singular(word, known) for word in tokenise(caption)):
        if terms and f"{terms[-1]} {word}" in COMPOUNDS:
            terms[-1] += f" {word}"
        else:
            terms.append(word)
    return terms


def _singular(word: str, known: Collection[str]) -> str:
    if word in OWN_PLURALS or word in GRAMMAR or word.endswith("ss"):
        return word
    forms = (word.removesuffix(ending) + stem for ending, stem in ENDINGS if word.endswith(ending))
    return IRREGULAR.get(word) or next((form for form in forms if len(form) > 1 and form in known), word)


def _closing(terms: list[str]) -> list[str]:
    """As in "a man on", "tennis player swinging" and "the street." """
    return terms[-1:] + [
        term
        for before, term, after in zip(terms, terms[1:], terms[2:], strict=False)
        if (before in DETERMINERS and after in PHRASE_ENDS) or (before not in GRAMMAR and after.endswith("ing"))
    ]


def _determined(terms: list[str]) -> list[str]:
    return [term for place, term in enumerate(terms) if DETERMINERS.intersection(terms[max(place - 2, 0) : place])]


def _counts(sentences: Iterable[list[str]]) -> Counter[str]:
    return Counter(chain.from_iterable(sentences))
