"""How words and pictures weigh against each other. The weights are in units of cosine, tuned on COCO's val split."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from archive.search.backend import Backend, Clause
from archive.search.channels import (
    CAPTION,
    CORRECTION,
    LIKELIHOODS,
    PROMINENCES,
    SPEECH,
    SPEECH_AFTER,
    STATED,
    Phrase,
    joined,
    tagged,
)
from archive.search.query import Query, Reading, Words

FLOOR = 0.3  # a picture less like the query than this is noise
LIKE_FLOOR = 0.4  # and one less like another picture than this

# Each is shared out among the query's words, the rarer taking more.
CAPTION_WEIGHT = 0.03
CONCEPT_WEIGHTS = dict(zip(LIKELIHOODS, (0.07, 0.105, 0.13, 0.15), strict=True))
STATED_WEIGHT = 0.2
UNSEEN_WEIGHT = 0.75  # more for a stated word that the model seldom uses: no picture can stand in for a name

SUBJECT_WEIGHT = 0.4  # times the prominence
STATED_PHRASE_WEIGHT = 0.5
CAPTION_PHRASE_WEIGHT = 0.05
TRIFLE = 0.001

SEEN = (CAPTION, *LIKELIHOODS)


@dataclass(frozen=True)
class Word:
    terms: Words
    captioned: int  # shots in which the model's caption has it
    labelled: int  # or a concept does
    stated: int  # or people do
    shots: int

    @property
    def rarity(self) -> float:
        """BM25's inverse document frequency. A word that is nowhere counts as if it were in one shot."""
        holding = min(max(max(self.captioned, self.labelled) + self.stated, 1), self.shots)
        return math.log(1 + (self.shots - holding + 0.5) / (holding + 0.5))

    @property
    def unseen(self) -> float:
        """1 for a word that the model never uses, and near 0 for one that it often does."""
        seldom = 3 + self.shots / 1000
        return seldom / (seldom + max(self.captioned, self.labelled))


def clauses(query: Query, reading: Reading, backend: Backend) -> list[Clause]:
    allowed = query.channels()
    words = _look_up(reading.words, backend)
    found = list(_word_clauses(words, allowed)) if words else []
    if query.subject and allowed and words and not query.searches("concepts"):  # or prominence alone would make a hit
        found.append(Clause({tagged(c, word.terms): TRIFLE for c in allowed for word in words}, required=True))
    if allowed:
        found += [Clause(_phrase_weights(phrase, allowed), required=True) for phrase in reading.quoted]
    if reading.whole:
        found.append(Clause(_phrase_weights(reading.whole, allowed & _channels_with_all(words))))
    if query.subject:
        found += _subject_clauses(words)
    return [clause for clause in found if clause.weights or clause.required]


def _look_up(words: list[Words], backend: Backend) -> list[Word]:
    kinds = ((CAPTION,), LIKELIHOODS, STATED)
    shots, counts = backend.frequencies([[tagged(c, word) for c in kind] for word in words for kind in kinds])
    each = zip(words, counts[0::3], counts[1::3], counts[2::3], strict=True)
    return [Word(word, captioned, labelled, stated, shots) for word, captioned, labelled, stated in each]


def _word_clauses(words: list[Word], allowed: set[str]) -> Iterator[Clause]:
    """A concept is evidence of its own. The other channels say the same thing, so only the best of them counts."""
    total = sum(word.rarity for word in words)
    # One odd word in a description of a picture is no name, and a chance mention of it should count for little.
    naming = sum(word.rarity * word.unseen for word in words) / total / max(word.unseen for word in words)
    for word in words:
        said = dict.fromkeys(STATED if word.stated else (), STATED_WEIGHT + UNSEEN_WEIGHT * word.unseen * naming)
        said |= {CAPTION: CAPTION_WEIGHT} if word.captioned else {}
        share = word.rarity / total
        for weights in (said, CONCEPT_WEIGHTS if word.labelled else {}):
            yield Clause({tagged(c, word.terms): share * weight for c, weight in weights.items() if c in allowed})


def _channels_with_all(words: list[Word]) -> set[str]:
    """Where the words could stand in a row. It is slow to learn that a phrase of common words is nowhere."""
    return {*(STATED if all(w.stated for w in words) else ()), *([CAPTION] if all(w.captioned for w in words) else [])}


def _phrase_weights(phrase: Words, allowed: set[str]) -> dict[Phrase, float]:
    channels = dict.fromkeys(STATED, STATED_PHRASE_WEIGHT) | dict.fromkeys(SEEN, CAPTION_PHRASE_WEIGHT)
    weights = {tagged(channel, phrase): weight for channel, weight in channels.items() if channel in allowed}
    for cut in range(1, len(phrase)) if SPEECH in allowed else ():
        weights[tagged(SPEECH, phrase[:cut]) + tagged(SPEECH_AFTER, phrase[cut:])] = STATED_PHRASE_WEIGHT
    return weights


def _subject_clauses(words: list[Word]) -> list[Clause]:
    """One of the words must be a prominent concept, or a correction's. Words that name no concept can't be judged."""
    grades = PROMINENCES | {CORRECTION: 0.5}
    labels = [word.terms for word in words if word.labelled]
    labels += [joined(first + second) for first, second in pairwise(labels)]
    weights = {tagged(grade, label): SUBJECT_WEIGHT * least for label in labels for grade, least in grades.items()}
    return [Clause(weights, required=True)] if labels else []
