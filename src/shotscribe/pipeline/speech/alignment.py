"""Word times from where Whisper's attention lay as it wrote each token."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from ingest.sound.transcript import Word

STEP_S = 0.02  # between the encoder's outputs
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese, where each piece counts as a word


def timed_words(tokens: list[int], attention: NDArray[np.float32], decode: Callable[[list[int]], str]) -> list[Word]:
    """`attention` is [heads, tokens and the end mark if it was reached, steps]."""
    standardised = (attention - attention.mean(1, keepdims=True)) / (attention.std(1, keepdims=True) + 1e-9)
    starts_s = token_starts(median_filter(standardised.mean(0), (1, 7))) * STEP_S
    words: list[Word] = []
    for first, end, text in _pieces(tokens, decode):
        piece = Word(float(starts_s[first]), float(starts_s[end]), text)
        if not words or text.startswith(" ") or _UNSPACED.match(text):
            words.append(piece)
        else:  # punctuation takes up the pause after a word, which is no part of it
            end_s = piece.end_s if any(map(str.isalnum, text)) else words[-1].end_s
            words[-1] = replace(words[-1], end_s=end_s, text=words[-1].text + text)
    return [word for word in words if word.text.strip()]


def token_starts(affinity: NDArray[np.float32]) -> NDArray[np.int_]:
    """Shares the steps among the tokens, in order, for the most affinity. Gives each one's first, then the count."""
    tokens, steps = affinity.shape
    totals = np.pad(affinity.cumsum(1), ((0, 0), (1, 0)))
    gains = np.empty_like(totals)  # [token, step]: the best score if it starts there, less its own total until there
    best = np.where(np.arange(steps + 1), -np.inf, 0)
    for token in range(tokens):
        gains[token] = best - totals[token]
        best = np.maximum.accumulate(gains[token]) + totals[token]
    starts = np.full(tokens + 1, steps)
    for token in reversed(range(tokens)):
        starts[token] = gains[token, : starts[token + 1] + 1].argmax()
    return starts


def _pieces(tokens: list[int], decode: Callable[[list[int]], str]) -> Iterator[tuple[int, int, str]]:
    """Runs of tokens that spell whole characters, since a token can hold part of one."""
    first = 0
    for end in range(1, len(tokens) + 1):
        text = decode(tokens[first:end])
        if not text.endswith("\ufffd"):
            yield first, end, text.replace("\ufffd", "")
            first = end
