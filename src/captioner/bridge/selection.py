"""Chooses among a picture's candidate captions, and cuts off a last phrase that the picture doesn't support.

A language model likes to end a caption with something plausible, such as "holding a cell phone".
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit

from captioner.config import BridgeConfig
from captioner.vocabulary import FUNCTION_WORDS

MIN_WORDS = 3
PHRASE_STARTS = frozenset(
    "across against along around at behind beside by down during for from holding in into near next on over that "  # noqa: SIM905
    "through under wearing while with".split()
)
NEVER_LAST = FUNCTION_WORDS | PHRASE_STARTS | {"up", "out", "look", "looks", "looking"}
POSTURES = re.compile(r"( is| are)? (stands?|standing|sits?|sitting|lies?|lying|rests?|resting)$")


@dataclass(frozen=True)
class Candidate:
    """One caption of the beam search."""

    words: Sequence[str]
    # For each word: its log-probability, its best cosine with a region, its cosine with an average picture (high for
    # a general word such as "standing"), its position, whether it is a colour, and 1.
    word_features: NDArray[np.float32]
    score: float  # of the whole caption, from its likelihood and its match with the picture
    finished: bool  # the language model ended it


def select_caption(candidates: Sequence[Candidate], config: BridgeConfig) -> tuple[Sequence[str], float]:
    """Return the words of the best candidate or beginning of one, and the chance that all of them are true.

    A word's support, the chance that it is true, is a logistic score of its features. Each content word earns
    `word_reward` plus the logarithm of its support, so a phrase is kept only if it is likely enough to be true.
    """
    options = []
    for candidate in candidates:
        is_content = np.array([word not in FUNCTION_WORDS for word in candidate.words])
        log_support = log_expit(candidate.word_features @ config.word_weights)
        for length in _endings(candidate):
            kept = log_support[:length][is_content[:length]]
            value = (kept + config.word_reward).sum() + config.beam_weight * candidate.score
            options.append((value, candidate.words[:length], float(np.exp(kept.sum())) if len(kept) else 0.0))
    _, words, confidence = max(options)
    return words, confidence


def _endings(candidate: Candidate) -> list[int]:
    """Return the lengths at which a candidate is a whole sentence."""
    words = candidate.words

    def starts_phrase(place: int) -> bool:
        return words[place] in PHRASE_STARTS or " ".join(words[place : place + 2]) in ("and a", "and an")

    def may_end(word: str) -> bool:
        return word not in NEVER_LAST and not word.endswith("ed")  # as in "a table covered"

    def without_posture(length: int) -> int:
        return len(POSTURES.sub("", " ".join(words[:length])).split())  # "a statue stands" needs its place

    cuts = [without_posture(place) for place in range(len(words)) if starts_phrase(place)]
    lengths = [length for length in cuts if length >= MIN_WORDS and may_end(words[length - 1])]
    return [*lengths, len(words)] if candidate.finished or not lengths else lengths
