"""Chooses the font size at which text fits a box. Widths are generous estimates, as the reader's fonts are unknown."""

import re
import unicodedata
from collections.abc import Iterator

LINE_HEIGHT = 1.25


def fit_text(text: str, width_pt: float, height_pt: float, sizes_pt: range) -> tuple[int, str, str]:
    """Return the first size at which the text fits (or else the last size), the part that fits, and the rest."""
    for size_pt in sizes_pt:
        starts = list(_line_starts(text, width_pt / size_pt))
        room = max(int(height_pt / (size_pt * LINE_HEIGHT)), 1)
        if len(starts) <= room:
            return size_pt, text, ""
    return size_pt, text[: starts[room]].rstrip(), text[starts[room] :].strip()


def _line_starts(text: str, width_em: float) -> Iterator[int]:
    """Yield the offset at which each line begins when the text is wrapped to a width."""
    yield 0
    used_em = 0.0
    for word in re.finditer(r"\n|[^ \n]+ *| +", text):
        if word[0] == "\n":
            yield word.end()
            used_em = 0
            continue
        if used_em and used_em + sum(map(_width_em, word[0].rstrip())) > width_em:
            yield word.start()
            used_em = 0
        for offset, character in enumerate(word[0]):  # a word longer than a line is broken
            if character != " " and used_em and used_em + _width_em(character) > width_em:
                yield word.start() + offset
                used_em = 0
            used_em += _width_em(character)


def _width_em(character: str) -> float:
    if character == "\t":
        return 6
    if unicodedata.combining(character):
        return 0
    if unicodedata.east_asian_width(character) in "WF" or character in "MWmw@%—…":
        return 1.05
    if character in " fijlrtI.,:;!'|()":
        return 0.4
    return 0.65 if character.isascii() and not character.isupper() else 0.8
