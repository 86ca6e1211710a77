"""Cutting text into pieces for a template to mark: a hit's matches, and the words of a caption."""

from collections.abc import Iterable, Iterator

from archive.search import Hit, Match
from archive.sidecar import Box, Caption

MOST_REASONS = 3


def pieces(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """The text in order, each piece with whether it is to be marked."""
    position = 0
    for start, end in sorted(spans):
        if end > (start := max(start, position)):
            yield from ((text[position:start], False), (text[start:end], True))
            position = end
    yield text[position:], False


def looks(caption: Caption) -> Iterator[tuple[str, Box | None]]:
    """The caption's own text in order, each word with where the model looked."""
    position, lowered = 0, caption.text.lower()
    for word in caption.words:
        if word.text and (start := lowered.find(word.text.lower(), position)) >= 0:
            end = start + len(word.text)
            yield from ((caption.text[position:start], None), (caption.text[start:end], word.box))
            position = end
    yield caption.text[position:], None


def caption_spans(hit: Hit) -> list[tuple[int, int]]:
    return [span for match in hit.matches if match.text == hit.caption for span in match.spans]


def further_reasons(hit: Hit) -> dict[str, list[Match]]:
    """By field, the matches that show a word which the hit's card doesn't mark already."""
    shown = {hit.caption[start:end].casefold() for start, end in caption_spans(hit)}
    reasons: dict[str, list[Match]] = {}
    for match in sorted(hit.matches, key=lambda match: (match.field == "picture", match.field == "caption")):
        words = {match.text[start:end].casefold() for start, end in match.spans}
        is_a_guess = match.field in ("caption", "concepts", "picture")  # what was said or written is always news
        if match.text != hit.caption and not (is_a_guess and shown and words <= shown):
            reasons.setdefault(match.field, []).append(match)
            shown |= words
    return dict(list(reasons.items())[:MOST_REASONS])
