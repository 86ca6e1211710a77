"""Explains a hit by finding the query's phrases again in the shot's texts."""

from collections.abc import Iterable

from archive.search.backend import IndexedShot, SearchPlan
from archive.search.channels import SPEECH, SPEECH_AFTER, Passage, Phrase, passages, tag_terms
from archive.search.documents import Document
from archive.search.embeddings import cosine
from archive.search.results import Match
from archive.search.words import terms, tokens

EXCERPT_CHARACTERS = 240
LEAD_IN_CHARACTERS = 60

Span = tuple[int, int]


def find_matches(entry: IndexedShot, plan: SearchPlan) -> list[Match]:
    """Return the texts that matched, with their spans, and the picture's similarity if that added to the score."""
    phrases: dict[str, set[Phrase]] = {}  # by their first term
    for clause in plan.clauses:
        for phrase in clause.weights:
            phrases.setdefault(phrase[0], set()).add(phrase)
    found = (_match(entry.document, passage, phrases) for passage in passages(entry.document))
    reasons = list({(match.field, match.text): match for match in found if match}.values())
    if plan.vector is not None and entry.vector is not None:
        similarity = cosine(plan.vector, entry.vector)
        if similarity > plan.min_similarity or not reasons:
            reasons.append(Match(field="picture", text=f"similarity {similarity:.2f}", spans=[]))
    return reasons


def _match(document: Document, passage: Passage, phrases: dict[str, set[Phrase]]) -> Match | None:
    if phrases.keys().isdisjoint(tag_terms(passage.channel, terms(passage.text))):
        return None
    text = f"{passage.text} {document.speech_after}" if passage.channel == SPEECH else passage.text
    found = list(tokens(text))
    own = sum(token.start < len(passage.text) for token in found)
    words = [token.term for token in found]
    line = tag_terms(passage.channel, words[:own]) + tag_terms(SPEECH_AFTER, words[own:])
    spans = _merge_spans(
        (found[place].start, found[place + len(phrase) - 1].end)
        for place, term in enumerate(line)
        for phrase in phrases.get(term, ())
        if line[place : place + len(phrase)] == phrase
    )
    return _excerpt(passage.field, text[: max(len(passage.text), spans[-1][1])], spans) if spans else None


def _merge_spans(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _excerpt(field: str, text: str, spans: list[Span]) -> Match:
    """Make a match, shortening a long text to the part around its longest span. The text is cut at spaces if any."""
    if len(text) <= EXCERPT_CHARACTERS:
        return Match(field=field, text=text, spans=spans)
    first, last = max(spans, key=lambda span: span[1] - span[0])
    start = max(first - LEAD_IN_CHARACTERS, 0)
    start = start and max(text.find(" ", start, first) + 1, start)
    end = max(start + EXCERPT_CHARACTERS, last)
    if end < len(text) and (space := text.rfind(" ", last, end + 1)) >= 0:
        end = space
    before, after = "…" * (start > 0), "…" * (end < len(text))
    shift = len(before) - start
    inside = [(a + shift, b + shift) for a, b in spans if start <= a and b <= end]
    return Match(field=field, text=before + text[start:end] + after, spans=inside)
