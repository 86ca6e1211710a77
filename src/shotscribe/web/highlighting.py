"""Splits text for templates to highlight: a hit's matches, and the words of a caption."""

from collections.abc import Iterable, Iterator

from archive.search import Hit, Match
from archive.sidecar import Box, Caption

MAX_MATCH_FIELDS = 3
MAX_LABELS = 4


def split_at_spans(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """Yield the pieces of a text in order, each with whether it lies in a span."""
    position = 0
    for start, end in sorted(spans):
        if end > (start := max(start, position)):
            yield from ((text[position:start], False), (text[start:end], True))
            position = end
    yield text[position:], False


def caption_words(caption: Caption) -> Iterator[tuple[str, Box | None]]:
    """Yield the pieces of a caption in order: each word with the box that the model attended to, the rest with None."""
    position, lowered = 0, caption.text.lower()
    for word in caption.words:
        if word.text and (start := lowered.find(word.text.lower(), position)) >= 0:
            end = start + len(word.text)
            yield from ((caption.text[position:start], None), (caption.text[start:end], word.box))
            position = end
    yield caption.text[position:], None


def spans_in(hit: Hit, text: str) -> list[tuple[int, int]]:
    """Return the spans that matched in one of a hit's texts, such as its caption."""
    return [span for match in hit.matches if match.text == text for span in match.spans]


def shown_labels(hit: Hit) -> list[str]:
    """Return as many of a hit's labels as it has room for, those that matched first."""
    return sorted(hit.labels, key=lambda label: not spans_in(hit, label))[:MAX_LABELS]


def extra_matches(hit: Hit) -> dict[str, list[Match]]:
    """Return, by field, the matches that add something to the hit's highlighted caption, title and labels."""
    shown = {hit.caption[start:end].casefold() for start, end in spans_in(hit, hit.caption)}
    in_place = {("title", hit.title), *(("labels", label) for label in shown_labels(hit))}
    reasons: dict[str, list[Match]] = {}
    for match in sorted(hit.matches, key=lambda match: (match.field == "picture", match.field == "caption")):
        words = {match.text[start:end].casefold() for start, end in match.spans}
        is_from_model = match.field in ("caption", "concepts", "picture")  # other fields are always shown
        is_in_place = match.text == hit.caption or (match.field, match.text) in in_place
        if not is_in_place and not (is_from_model and shown and words <= shown):
            reasons.setdefault(match.field, []).append(match)
            shown |= words
    return dict(list(reasons.items())[:MAX_MATCH_FIELDS])
